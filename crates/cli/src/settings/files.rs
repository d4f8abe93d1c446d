//! Options whose values come from files: `--filter` and `-L`.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;

use crate::failure::{Failure, Result};
use crate::filter::{self, Action, SyntaxError};
use crate::options::flags::FILTER;
use crate::options::{Arguments, Flag};

/// Far above the listing of any archive. It stops a device or a dump from being read as a list.
const SIZE_LIMIT: u64 = 1 << 30;

/// A rule that a command allows in a filter file, and the option that it stands for.
pub(crate) type FilterRule = (Action, &'static str, Flag);

/// Adds the rules of all `--filter` files to `arguments`, as the options that they stand for.
pub(crate) fn apply_filters(
    arguments: &mut Arguments,
    allowed: &'static [FilterRule],
) -> Result<()> {
    let paths: Vec<OsString> = arguments.all(&FILTER).map(OsStr::to_owned).collect();
    for path in paths {
        let (text, source) = if path == "-" {
            (read_all(io::stdin(), "standard input")?, "standard input".to_owned())
        } else {
            (read_file(&path, "filter")?, format!("file \"{}\"", path.display()))
        };
        let invalid = |SyntaxError { line, message }| {
            Failure::new(format!(
                "invalid format in filter read from {source} on line {line}: {message}"
            ))
        };
        for rule in filter::parse(&text).map_err(invalid)? {
            let flag = option_for(&rule, allowed).map_err(invalid)?;
            arguments.push(flag, OsString::from_vec(rule.pattern));
        }
    }
    Ok(())
}

fn option_for(
    rule: &filter::Rule,
    allowed: &'static [FilterRule],
) -> Result<&'static Flag, SyntaxError> {
    let found = allowed.iter().find(|known| (known.0, known.1) == (rule.action, rule.object_type));
    found.map(|(_, _, flag)| flag).ok_or_else(|| {
        let action = if rule.action == Action::Include { "include" } else { "exclude" };
        let objects = rule.object_type.replace('_', " ");
        let message = format!("{action} filter for \"{objects}\" is not allowed");
        SyntaxError { line: rule.line, message }
    })
}

/// The bytes of the file at `path`, which messages call a `kind` file.
pub(crate) fn read_file(path: &OsStr, kind: &str) -> Result<Vec<u8>> {
    let name = format!("{kind} file \"{}\"", path.display());
    let file = File::open(path).map_err(|error| Failure::system(format!("open {name}"), &error))?;
    read_all(file, &name)
}

fn read_all(source: impl Read, name: &str) -> Result<Vec<u8>> {
    let mut text = Vec::new();
    match source.take(SIZE_LIMIT).read_to_end(&mut text) {
        Err(error) => Err(Failure::system(format!("read from {name}"), &error)),
        Ok(size) if size as u64 == SIZE_LIMIT => Err(Failure::new(format!("{name} is too large"))),
        Ok(_) => match misleading_form(&text) {
            Some(form) => Err(Failure::new(format!("{name} {form}"))
                .hint("Save it as UTF-8, with LF or CRLF line ends.")),
            None => Ok(text),
        },
    }
}

/// Such a file would be read as one long comment, or as other names and numbers than it shows.
fn misleading_form(text: &[u8]) -> Option<&'static str> {
    if text.contains(&0) {
        Some("is UTF-16 or binary")
    } else if text.trim_ascii_end().contains(&b'\r') && !text.contains(&b'\n') {
        Some("has lines that end in CR alone")
    } else {
        None
    }
}
