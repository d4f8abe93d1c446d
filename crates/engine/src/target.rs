//! Which major version the output is written for.

use archive::Method;
use toc::Major;

use crate::{Error, Result};

/// The settings in use that older majors cannot follow, each with the oldest that can.
pub(crate) struct Needs(Vec<(&'static str, Major)>);

impl Needs {
    pub(crate) fn of_objects(objects: &catalog::Options) -> Needs {
        let statistics = objects.content.statistics.then_some(("--statistics", Major(18)));
        let binary_upgrade = objects.binary_upgrade.then_some(("--binary-upgrade", Major(18)));
        Needs(statistics.into_iter().chain(binary_upgrade).collect())
    }

    /// Adds the compression method of an archive.
    pub(crate) fn with_method(mut self, method: Method) -> Needs {
        self.0.push((method.name(), method.oldest_major()));
        self
    }

    pub(crate) fn check(&self, target: Major) -> Result<()> {
        match self.0.iter().find(|&&(_, oldest)| target < oldest) {
            Some(&(feature, oldest)) => Err(Error::TargetTooOld { feature, oldest, target }),
            None => Ok(()),
        }
    }

    /// `major`, or the oldest after it that meets all needs.
    pub(crate) fn raise(&self, major: Major) -> Major {
        self.0.iter().map(|&(_, oldest)| oldest).fold(major, Major::max)
    }
}
