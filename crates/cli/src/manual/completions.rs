//! Completion scripts for bash, zsh and fish.

use crate::commands::{COMMANDS, Command};
use crate::options::{Completion, Flag, Value};

/// The shells that [`script`] knows.
pub(crate) const SHELLS: &[&str] = &["bash", "zsh", "fish"];

/// The script for `shell`.
pub(crate) fn script(shell: &str) -> Option<String> {
    type Part = fn(&Command) -> String;
    let (frame, commands, options): (_, Part, Part) = match shell {
        "bash" => (include_str!("frame.bash"), |c| format!(" {}", c.name), bash_case),
        "zsh" => (include_str!("frame.zsh"), zsh_command, zsh_case),
        "fish" => (include_str!("frame.fish"), fish_command, fish_options),
        _ => return None,
    };
    let for_all = |part: Part| COMMANDS.iter().map(|c| part(c)).collect();
    let (commands, options): (String, String) = (for_all(commands), for_all(options));
    Some(frame.replace("@COMMANDS@", commands.trim()).replace("@OPTIONS@", options.trim()))
}

/// Every way to write the option, with its dashes.
fn spellings(flag: &Flag) -> Vec<String> {
    let short = flag.short.map(|letter| format!("-{letter}"));
    short.into_iter().chain(flag.long_names().map(|name| format!("--{name}"))).collect()
}

/// `text` in single quotes, for bash and zsh.
fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

fn bash_case(command: &Command) -> String {
    let offer = |completion| match completion {
        Completion::Nothing => "words=".to_owned(),
        Completion::Paths => "paths=yes".to_owned(),
        Completion::Words(words) => format!("words={}", quoted(&words.join(" "))),
    };
    let mut text = format!("    {})\n        case $option in\n", command.name);
    for flag in command.flags() {
        if let Some(value) = flag.value {
            let spellings = spellings(flag).join("|");
            text += &format!("        {spellings}) {} ;;\n", offer(value.completion));
        }
    }
    let longs = command.flags().flat_map(Flag::long_names).map(|name| format!("--{name}"));
    let longs = quoted(&longs.collect::<Vec<_>>().join(" "));
    let operand = offer(command.operand);
    text +=
        &format!("        *) if [[ $word == -* ]]; then words={longs}; else {operand}; fi ;;\n");
    text + "        esac\n        ;;\n"
}

fn zsh_command(command: &Command) -> String {
    format!("        {}\n", quoted(&format!("{}:{}", command.name, command.summary)))
}

fn zsh_case(command: &Command) -> String {
    let action = |completion| match completion {
        Completion::Nothing => " ".to_owned(),
        Completion::Paths => "_files".to_owned(),
        Completion::Words(words) => format!("({})", words.join(" ")),
    };
    let mut text = format!("    {})\n        _arguments -s -S \\\n", command.name);
    for flag in command.flags() {
        let help = flag.help.replace('\\', r"\\").replace(':', r"\:");
        for spelling in spellings(flag) {
            let specification = match flag.value {
                None => format!("{spelling}[{help}]"),
                Some(Value { name, completion }) => {
                    let joiner = if spelling.starts_with("--") { '=' } else { '+' };
                    let name = name.replace(':', r"\:");
                    format!("*{spelling}{joiner}[{help}]:{name}:{}", action(completion))
                }
            };
            text += &format!("            {} \\\n", quoted(&specification));
        }
    }
    text + &format!("            '::operand:{}'\n        ;;\n", action(command.operand))
}

fn fish_quoted(text: &str) -> String {
    format!("'{}'", text.replace('\\', r"\\").replace('\'', r"\'"))
}

fn fish_command(command: &Command) -> String {
    let summary = fish_quoted(command.summary);
    format!("complete -c pghaul -n __fish_use_subcommand -a {} -d {summary}\n", command.name)
}

fn fish_options(command: &Command) -> String {
    let offer = |completion| match completion {
        Completion::Nothing => " -f".to_owned(),
        Completion::Paths => " -F".to_owned(),
        Completion::Words(words) => format!(" -f -a {}", fish_quoted(&words.join(" "))),
    };
    let start = format!("complete -c pghaul -n '__fish_seen_subcommand_from {}'", command.name);
    let mut text = format!("{start}{}\n", offer(command.operand));
    for flag in command.flags() {
        text += &start;
        text.extend(flag.short.map(|letter| format!(" -s '{letter}'")));
        text.extend(flag.long_names().map(|name| format!(" -l {name}")));
        text.extend(flag.value.map(|value| format!(" -r{}", offer(value.completion))));
        text += &format!(" -d {}\n", fish_quoted(flag.help));
    }
    text
}
