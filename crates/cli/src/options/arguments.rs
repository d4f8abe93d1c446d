//! What a command line said, with getters that check each value.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::num::IntErrorKind;
use std::ops::RangeInclusive;
use std::os::unix::ffi::OsStrExt;

use super::Flag;
use crate::failure::{Failure, Result};

/// The options in the order given, and the operands. Values are bytes, as names and paths may be.
#[derive(Default)]
pub(crate) struct Arguments {
    options: Vec<(&'static Flag, OsString)>,
    operands: Vec<OsString>,
}

impl Arguments {
    pub(crate) fn push(&mut self, flag: &'static Flag, value: OsString) {
        self.options.push((flag, value));
    }

    pub(super) fn push_operand(&mut self, operand: OsString) {
        self.operands.push(operand);
    }

    /// The operands, of which there may be at most `limit`.
    pub(crate) fn operands(&self, limit: usize) -> Result<&[OsString]> {
        match self.operands.get(limit) {
            Some(extra) => Err(Failure::usage(format!(
                "too many command-line arguments (first is \"{}\")",
                extra.display()
            ))),
            None => Ok(&self.operands),
        }
    }

    /// The one operand, if it was given.
    pub(crate) fn operand(&self) -> Result<Option<&OsStr>> {
        Ok(self.operands(1)?.first().map(OsString::as_os_str))
    }

    /// Every value of a repeatable option.
    pub(crate) fn all(&self, flag: &Flag) -> impl Iterator<Item = &OsStr> + use<'_> {
        let long = flag.long;
        self.options.iter().filter(move |(given, _)| given.long == long).map(|(_, value)| &**value)
    }

    pub(crate) fn all_bytes(&self, flag: &Flag) -> Vec<Vec<u8>> {
        self.all(flag).map(|value| value.as_bytes().to_vec()).collect()
    }

    pub(crate) fn has(&self, flag: &Flag) -> bool {
        self.get(flag).is_some()
    }

    /// Which of these options was given last.
    pub(crate) fn last_of(&self, flags: &[Flag]) -> Option<&'static str> {
        let given = self.options.iter().rev().map(|(given, _)| given.long);
        given.into_iter().find(|long| flags.iter().any(|flag| flag.long == *long))
    }

    /// The option's value; the last one wins.
    pub(crate) fn get(&self, flag: &Flag) -> Option<&OsStr> {
        self.all(flag).last()
    }

    pub(crate) fn required(&self, flag: &Flag) -> Result<&OsStr> {
        self.get(flag).ok_or_else(|| Failure::usage(format!("option {flag} is required")))
    }

    pub(crate) fn bytes(&self, flag: &Flag) -> Option<Vec<u8>> {
        self.get(flag).map(|value| value.as_bytes().to_vec())
    }

    /// The value of an option that takes keywords or numbers.
    pub(crate) fn text(&self, flag: &Flag) -> Option<Cow<'_, str>> {
        self.get(flag).map(OsStr::to_string_lossy)
    }

    /// The value as `convert` reads it, where `None` means that it is not valid.
    pub(crate) fn parsed<T>(
        &self,
        flag: &Flag,
        convert: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let Some(text) = self.text(flag) else { return Ok(None) };
        convert(&text).map(Some).ok_or_else(|| invalid(flag, &text))
    }

    pub(crate) fn integer<T: TryFrom<i64>>(
        &self,
        flag: &Flag,
        range: RangeInclusive<i64>,
    ) -> Result<Option<T>> {
        let Some(text) = self.text(flag) else { return Ok(None) };
        let number = match text.trim().parse::<i64>() {
            Ok(number) => Some(number).filter(|number| range.contains(number)),
            Err(error) => match error.kind() {
                IntErrorKind::PosOverflow | IntErrorKind::NegOverflow => None,
                _ => return Err(invalid(flag, &text)),
            },
        };
        number.and_then(|number| T::try_from(number).ok()).map(Some).ok_or_else(|| {
            Failure::new(format!("{flag} must be in range {}..{}", range.start(), range.end()))
        })
    }

    /// Fails on the first of these pairs whose two options were both given.
    pub(crate) fn refuse_together(&self, pairs: &[(Flag, Flag)]) -> Result<()> {
        match pairs.iter().find(|(a, b)| self.has(a) && self.has(b)) {
            Some((a, b)) => {
                Err(Failure::new(format!("options {a} and {b} cannot be used together")))
            }
            None => Ok(()),
        }
    }

    /// Fails if `flag` was given without `needed`.
    pub(crate) fn refuse_without(&self, flag: &Flag, needed: &Flag) -> Result<()> {
        if self.has(flag) && !self.has(needed) {
            return Err(Failure::new(format!("option {flag} requires option {needed}")));
        }
        Ok(())
    }
}

fn invalid(flag: &Flag, text: &str) -> Failure {
    let failure = Failure::new(format!("invalid value \"{text}\" for option {flag}"));
    match flag.value.map(|value| value.completion) {
        Some(super::Completion::Words(words)) => {
            failure.hint(format!("Examples of valid values: {}.", words.join(", ")))
        }
        _ => failure,
    }
}
