//! `verify`: an archive joined to nothing, and perhaps compared with a database.

mod compare;
mod forgiving;
mod report;
mod rows;
mod summary;

use archive::{Findings, Method};
use pg::ConnectOptions;
use toc::DumpId;

use self::compare::Comparison;
use self::forgiving::Forgiving;
pub use self::report::{Problem, Report};
use self::summary::summarize;
use crate::ordered::Limits;
use crate::source::Source;
use crate::source::archive::{ArchiveSource, Purpose};
use crate::{Context, InputSettings, Resources, Result};

/// What [`verify`] does.
#[derive(Clone, Debug, Default)]
pub struct VerifySettings {
    /// The archive.
    pub input: InputSettings,
    /// A database whose rows and large objects must equal the archive's.
    pub database: Option<ConnectOptions>,
    /// Threads, connections and memory.
    pub resources: Resources,
}

/// Reads and checks all of an archive. Damage to its data is in the report; an archive whose table
/// of contents cannot be trusted is an error.
pub fn verify(settings: &VerifySettings, context: &Context) -> Result<Report> {
    context.command(|| {
        let source = ArchiveSource::open(context, &settings.input, Purpose::Verifying)?;
        let toc = source.toc();
        let comparison = settings
            .database
            .as_ref()
            .map(|database| Comparison::new(toc, context.connector(database)));
        if let Some(comparison) = &comparison {
            // A wrong name or password should not wait until the archive has been read.
            context.connect(&comparison.connector)?;
        }
        let entries: Vec<DumpId> =
            toc.iter().filter(|entry| entry.has_data).map(|entry| entry.id).collect();
        let Resources { jobs, max_memory: memory } = settings.resources;
        let forgiving = Forgiving::new(&source);
        let hashing = comparison.as_ref().map(|comparison| comparison.hashing(toc));
        let limits = Limits { readers: jobs.limit(), memory };
        let mut summaries = summarize(context, &forgiving, &entries, hashing.as_ref(), limits)?;

        let mut report = Report::new(source.header().format, toc.len(), &summaries);
        let mut failures = forgiving.into_failures();
        let findings = source.archive.finish_strictly();
        context.check()?;
        let findings = findings.unwrap_or_else(|error| {
            report.problems.push(Problem::new(None, &error.into()));
            Findings::default()
        });
        failures
            .extend(findings.damaged.into_iter().map(|(id, error)| (id, source.blame(id, error))));
        for entry in toc.iter() {
            if let Some(error) = failures.get(&entry.id) {
                report.problems.push(Problem::new(Some(entry), error));
                summaries.remove(&entry.id);
            }
        }
        note_index(&mut report, &source, findings.indexed);
        if let Some(comparison) = comparison {
            comparison.run(context, &summaries, settings.resources, &mut report)?;
        }
        Ok(report)
    })
}

fn note_index(report: &mut Report, source: &ArchiveSource<'_>, indexed: bool) {
    let fault = source.archive.index_fault();
    report.checksums = indexed && fault.is_none();
    if let Some(fault) = fault {
        let message = "the archive has lost its index".into();
        report.problems.push(Problem { entry: None, message, detail: Some(fault.into()) });
    }
    if !indexed && (fault.is_some() || report.problems.is_empty()) {
        let unchecked = match source.header().method {
            Method::Gzip => {
                "the table of contents could not be checked for changed bytes; the data was checked by gzip's checksums"
            }
            Method::None => {
                "the table of contents and the data could not be checked for changed bytes"
            }
            Method::Lz4 | Method::Zstd => {
                "the table of contents could not be checked for changed bytes, nor could data whose frames have no checksum, as pg_dump's have not"
            }
        };
        report.notes.push(format!("there is no index, so {unchecked}"));
    }
}
