//! Where entries and their data go: an archive, a script or a database.

mod archive;
pub(crate) mod database;
mod destination;
pub(crate) mod script;

pub(crate) use destination::Destination;
pub use destination::OutputSettings;
