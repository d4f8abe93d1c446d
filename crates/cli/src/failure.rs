//! Why the program ends with status 1.

use std::fmt;

pub(crate) type Result<T, E = Failure> = std::result::Result<T, E>;

/// An error as the user reads it: one line, then more facts, then what to do.
#[derive(Debug)]
pub(crate) struct Failure {
    pub(crate) message: String,
    pub(crate) detail: Option<String>,
    pub(crate) hint: Option<String>,
    /// Whether `--help` would help.
    is_usage: bool,
}

impl Failure {
    pub(crate) fn new(message: impl fmt::Display) -> Self {
        Self { message: message.to_string(), detail: None, hint: None, is_usage: false }
    }

    pub(crate) fn usage(message: impl fmt::Display) -> Self {
        Self { is_usage: true, ..Self::new(message) }
    }

    /// A failed call to the system, worded as C programs do: without "(os error 2)".
    pub(crate) fn system(attempt: impl fmt::Display, error: &std::io::Error) -> Self {
        let cause = error.to_string();
        let cause = cause.split_once(" (os error").map_or(&*cause, |(cause, _)| cause);
        Self::new(format!("could not {attempt}: {cause}"))
    }

    pub(crate) fn detail(self, detail: Option<String>) -> Self {
        Self { detail, ..self }
    }

    pub(crate) fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// Gives a mistake in the command line its hint, unless it has a better one.
    pub(crate) fn pointing_to_help(self, called: &str) -> Self {
        match self.hint {
            None if self.is_usage => {
                self.hint(format!("Try \"{called} --help\" for more information."))
            }
            _ => self,
        }
    }

    pub(crate) fn suggest(self, meant: Option<impl fmt::Display>) -> Self {
        Self { hint: meant.map(|meant| format!("Did you mean \"{meant}\"?")), ..self }
    }
}

impl From<&engine::Error> for Failure {
    fn from(error: &engine::Error) -> Self {
        Self { detail: error.detail(), hint: error.hint(), ..Self::new(error) }
    }
}

impl From<engine::Error> for Failure {
    fn from(error: engine::Error) -> Self {
        Self::from(&error)
    }
}

impl From<archive::Error> for Failure {
    fn from(error: archive::Error) -> Self {
        engine::Error::from(error).into()
    }
}
