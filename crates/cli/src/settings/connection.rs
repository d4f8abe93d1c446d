//! Where to connect, and how to get a password.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use engine::{ConnectOptions, PasswordPrompt, PasswordUse};

use crate::invocation::Invocation;
use crate::options::flags::{HOST, NO_PASSWORD, PASSWORD, PORT, USERNAME};
use crate::terminal::password;

/// The connection options of a command that uses one server.
pub(crate) fn connection(call: &Invocation, dbname: Option<&OsStr>) -> ConnectOptions {
    connection_asking(call, dbname, "Password: ")
}

/// As [`connection`], with a prompt that says which password is wanted.
pub(crate) fn connection_asking(
    call: &Invocation,
    dbname: Option<&OsStr>,
    prompt: &'static str,
) -> ConnectOptions {
    let (arguments, reporter) = (&call.arguments, Arc::clone(&call.reporter));
    let ask: PasswordPrompt = Arc::new(move || reporter.suspend(|| password::ask(prompt)));
    ConnectOptions {
        dbname: dbname.map(|dbname| dbname.as_bytes().to_vec()),
        host: arguments.bytes(&HOST),
        port: arguments.bytes(&PORT),
        user: arguments.bytes(&USERNAME),
        application_name: call.persona.program().to_owned(),
        password: match arguments.last_of(&[NO_PASSWORD, PASSWORD]) {
            None => PasswordUse::AskIfNeeded(ask),
            Some(last) if last == PASSWORD.long => PasswordUse::AskFirst(ask),
            Some(_) => PasswordUse::NeverAsk,
        },
    }
}
