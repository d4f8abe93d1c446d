//! The database sink: restores entries from any source into a database, over many connections.
//!
//! [`plan`] makes a graph of the entries and the scheduler hands it to [`worker`]s. Small entries
//! go in a [`batch`]; the others, and those of a batch that failed, go [`alone`]. Large data is a
//! [`load`], which several workers can share. The result and the errors are those of a serial
//! restore, but for the physical order of rows in a table that was split.

mod alone;
mod batch;
mod copy;
mod error;
mod feed;
mod inserts;
mod large_objects;
mod load;
mod method;
mod plan;
mod relations;
mod resume;
mod run;
mod server;
mod settings;
mod share;
mod stages;
mod tables;
mod weight;
mod worker;

pub use error::LoadError;
use foldhash::HashMap;
use pg::Connector;
use run::Run;
pub use settings::LoadSettings;
use toc::{DumpId, Renderer, Selected, Selection, Transactions};

use crate::source::Source;
use crate::source::database::session::major_of;
use crate::{Context, Error, Jobs, Resources, Result};

/// What to load, and how.
pub(crate) struct LoadJob<'a> {
    pub(crate) selection: &'a Selection,
    pub(crate) selected: &'a Selected,
    pub(crate) settings: &'a LoadSettings,
    pub(crate) resources: Resources,
    /// Makes the run resumable. The number stands for the source's header and entries.
    pub(crate) resume: Option<u32>,
    /// Whether large objects have no entries that create them, as before archive version 1.12.
    pub(crate) data_creates_objects: bool,
}

/// How a restore into a database went.
#[derive(Debug, Default)]
pub struct Loaded {
    /// How many errors it went on after. Any at all make it a failure.
    pub errors: u64,
    /// The rows that the server took for each entry with COPY data that was loaded.
    pub(crate) rows: HashMap<DumpId, u64>,
}

/// Restores the selected entries of `source`. Unless there were errors, they are durable by then.
pub(crate) fn load_database(
    context: &Context,
    source: &dyn Source,
    connector: &Connector,
    job: &LoadJob<'_>,
) -> Result<Loaded> {
    job.check()?;
    context.info(format_args!("connecting to database for restore"));
    let connection = context.connect(connector)?;
    let connector = connector.beside(&connection);
    let renderer = Renderer::new(source.toc(), &job.settings.options, major_of(&connection))?;
    source.expect(&job.selected.data_entries(source.toc()));
    let run = Run::new(context, source, job, &renderer);
    match stages::restore(&run, connector, connection) {
        Ok(()) => Ok(run.into_loaded()),
        Err(Error::Server(cause @ pg::Error::Lost(_))) => Err(LoadError::Lost(cause).into()),
        Err(error) => Err(error),
    }
}

impl LoadJob<'_> {
    fn check(&self) -> Result<(), LoadError> {
        let conflicts = [
            (self.selection.create_database, "-C/--create"),
            (self.resume.is_some(), "--resume"),
            (self.resources.jobs != Jobs::Auto && self.resources.jobs != Jobs::ONE, "-j/--jobs"),
        ];
        match conflicts.into_iter().find(|&(given, _)| given) {
            Some((_, option)) if self.settings.transactions == Transactions::Single => {
                Err(LoadError::NotInOneTransaction(option))
            }
            _ => Ok(()),
        }
    }

    /// The most connections that may load at once.
    fn connections(&self) -> usize {
        let order_is_the_users = self.settings.transactions == Transactions::Single
            || self.selection.list.is_some()
            || self.selected.is_data_only(self.selection);
        match self.resources.jobs {
            Jobs::Auto if order_is_the_users => 1,
            jobs => jobs.limit(),
        }
    }
}
