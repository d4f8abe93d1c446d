//! Everything that describes the commands, all made from their option tables.

pub(crate) mod completions;
pub(crate) mod help;
pub(crate) mod man;
#[cfg(test)]
mod markdown;

use crate::options::Flag;

/// What pghaul is, in one line.
const SUMMARY: &str = env!("CARGO_PKG_DESCRIPTION");

/// How an option is written: `-f, --file=PATH`.
fn synopsis(flag: &Flag) -> String {
    let short = flag.short.map(|letter| format!("-{letter}, ")).unwrap_or_default();
    let value = flag.value.map(|value| format!("={}", value.name)).unwrap_or_default();
    format!("{short}--{}{value}", flag.long)
}

/// What an option does, and its other names.
fn description(flag: &Flag) -> String {
    let aliases: String = flag.aliases.iter().map(|alias| format!(" (also --{alias})")).collect();
    format!("{}{aliases}", flag.help)
}
