//! Turns raw arguments into the engine's checked settings, where several commands do so alike.

mod compression;
mod connection;
mod contents;
mod files;
mod loading;
mod output;
mod reading;
mod resources;
mod sql;

pub(crate) use connection::*;
pub(crate) use contents::*;
pub(crate) use files::*;
pub(crate) use loading::*;
pub(crate) use output::*;
pub(crate) use reading::*;
pub(crate) use resources::*;
pub(crate) use sql::*;
