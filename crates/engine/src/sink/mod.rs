//! Where entries and their data go: an archive, a script or a database.

pub(crate) mod script;
