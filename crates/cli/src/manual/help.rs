//! `--help`, for a terminal of 80 columns.

use super::{SUMMARY, description, synopsis};
use crate::commands::{COMMANDS, Command};
use crate::options::Flag;
use crate::persona::Persona;

const WIDTH: usize = 79;
const DESCRIPTION_COLUMN: usize = 32;

/// The list of commands.
pub(crate) fn overview() -> String {
    let mut text = format!("{SUMMARY}\n\n");
    text += "Usage:\n  pghaul COMMAND [OPTION]...\n\nCommands:\n";
    for command in COMMANDS {
        text += &format!("  {:<13}{}\n", command.name, command.summary);
    }
    text + "\n\"pghaul COMMAND --help\" lists a command's options. Through a link named\n\
            pg_dump, pg_restore or pg_dumpall, pghaul acts as that program.\n"
}

/// The options of `command`.
pub(crate) fn command(command: &Command, persona: Persona) -> String {
    let called = persona.calling(command);
    let mut text = format!("{called}: {}\n\n", command.summary);
    text += &format!("Usage:\n  {called} {}\n", command.usage);
    for (title, flags) in command.sections() {
        text += &format!("\n{title}:\n");
        text.extend(flags.into_iter().map(option));
    }
    text += &format!("\n{}\n\nExamples:\n", wrap(command.notes, WIDTH).join("\n"));
    text.extend(command.examples.iter().map(|example| format!("  {called} {example}\n")));
    text
}

fn option(flag: &Flag) -> String {
    let indent = if flag.short.is_some() { "  " } else { "      " };
    let name = format!("{indent}{}", synopsis(flag));
    let new_line = format!("\n{:DESCRIPTION_COLUMN$}", "");
    let lines = wrap(&description(flag), WIDTH - DESCRIPTION_COLUMN).join(&new_line);
    if name.len() + 2 > DESCRIPTION_COLUMN {
        format!("{name}{new_line}{lines}\n")
    } else {
        format!("{name:DESCRIPTION_COLUMN$}{lines}\n")
    }
}

/// Breaks ASCII `text` into lines at spaces.
pub(super) fn wrap(text: &str, width: usize) -> Vec<String> {
    let mut lines = Vec::<String>::new();
    for word in text.split_whitespace() {
        match lines.last_mut() {
            Some(line) if line.len() + 1 + word.len() <= width => line.extend([" ", word]),
            _ => lines.push(word.to_owned()),
        }
    }
    lines
}
