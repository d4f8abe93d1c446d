//! `dump`: a database joined to a script or an archive.

use archive::Header;
use pg::{ConnectOptions, Connector};
use toc::{Major, Selection};

use crate::ordered::Limits;
use crate::sink::Destination;
use crate::sink::script::ScriptJob;
use crate::source::database::DatabaseSource;
use crate::{Context, Error, OutputSettings, ReadSettings, Resources, Result, ScriptSettings};

/// What [`dump`] does.
#[derive(Clone, Debug, Default)]
pub struct DumpSettings {
    /// The database.
    pub connect: ConnectOptions,
    /// What to read of it.
    pub read: ReadSettings,
    /// Where to write, and in which format.
    pub output: OutputSettings,
    /// How a script is worded: the plain format, or a tar archive's `restore.sql`.
    pub script: ScriptSettings,
    /// The major that must accept the output. By default the server's, or the oldest that the
    /// other settings allow.
    pub target: Option<Major>,
    /// Connections and memory.
    pub resources: Resources,
}

/// Dumps one database. If it fails, nothing is left that looks like a finished dump.
pub fn dump(settings: &DumpSettings, context: &Context) -> Result<()> {
    context.command(|| {
        settings.check_target()?;
        let mut destination = Destination::create(&settings.output)?;
        write_database(context, &context.connector(&settings.connect), settings, &mut destination)?;
        destination.commit(context)
    })
}

pub(crate) fn write_database(
    context: &Context,
    connector: &Connector,
    settings: &DumpSettings,
    destination: &mut Destination,
) -> Result<()> {
    let mut read = settings.read.clone();
    // An archive always describes its database, and the restore chooses whether to create it.
    read.objects.create |= settings.output.format.is_some();
    let target = |server| settings.target_for(server);
    let source = DatabaseSource::open(context, connector, &read, settings.resources.jobs, target)?;
    let origin = &source.origin;
    let job = ScriptJob {
        header: &Header::new(origin.target, &origin.database, &origin.version),
        selection: &selection_of(&read.objects),
        settings: &settings.script,
        target: origin.target,
    };
    let limits = Limits { readers: source.connections(), memory: settings.resources.max_memory };
    destination.write(context, &source, &job, limits)
}

impl DumpSettings {
    /// The settings that older majors cannot follow, each with the oldest that can.
    fn requirements(&self) -> impl Iterator<Item = (&'static str, Major)> {
        let (objects, method) = (&self.read.objects, self.output.compression.method);
        [
            self.output.format.map(|_| (method.name(), method.oldest_major())),
            objects.content.statistics.then_some(("--statistics", Major(18))),
            objects.binary_upgrade.then_some(("--binary-upgrade", Major(18))),
        ]
        .into_iter()
        .flatten()
    }

    pub(crate) fn check_target(&self) -> Result<()> {
        let Some(target) = self.target else { return Ok(()) };
        match self.requirements().find(|&(_, oldest)| target < oldest) {
            Some((feature, oldest)) => Err(Error::TargetTooOld { feature, oldest, target }),
            None => Ok(()),
        }
    }

    pub(crate) fn target_for(&self, server: Major) -> Major {
        let needed = self.requirements().map(|(_, oldest)| oldest);
        self.target.unwrap_or_else(|| needed.fold(server, Major::max))
    }
}

/// The catalog has left out what is not wanted. This tells a sink what that makes of the dump.
pub(crate) fn selection_of(objects: &catalog::Options) -> Selection {
    Selection {
        no_schema: !objects.content.schema,
        no_data: !objects.content.data,
        no_statistics: !objects.content.statistics,
        sequence_data: objects.content.sequence_data,
        binary_upgrade: objects.binary_upgrade,
        create_database: objects.create,
        ..Selection::default()
    }
}
