//! Dump, restore, verify, convert and clone: a source of entries and data joined to a sink.
//!
//! Each command is one function that takes checked settings and a [`Context`]. The engine knows
//! nothing of arguments or terminals, and prints nothing: it reports [`Event`]s.

mod blockers;
mod clone;
mod context;
mod convert;
mod dump;
mod dumpall;
mod error;
mod event;
mod list;
mod ordered;
mod resources;
mod restore;
mod restore_script;
mod schedule;
mod select;
mod sink;
mod source;
mod target;
mod verify;

pub use clone::{CloneSettings, clone};
pub use context::Context;
pub use convert::{ConvertSettings, convert};
pub use dump::{DumpSettings, dump};
pub use dumpall::{DumpAllSettings, dumpall};
pub use error::Error;
pub use event::{Activity, Event, Phase, TaskId};
pub use list::{ListSettings, list};
pub use pg::{ConnectOptions, PasswordPrompt, PasswordUse};
pub use resources::{Jobs, Resources};
pub use restore::{RestoreSettings, restore};
pub use restore_script::{RestoreScriptSettings, restore_script};
pub use sink::OutputSettings;
pub use sink::database::{LoadError, LoadSettings, Loaded};
pub use sink::script::ScriptSettings;
pub use source::archive::InputSettings;
pub use source::database::{InsertStyle, ReadSettings, SessionSettings, Splitting};
pub use verify::{Problem, Report, VerifySettings, verify};

use error::Result;
