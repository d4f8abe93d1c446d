//! Finds the programs of a PostgreSQL major, through the script that installs missing ones.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::memo::Memo;

/// The major whose tools are the oracle.
pub const NEWEST: u32 = 18;

/// Every major that pghaul dumps.
pub const MAJORS: RangeInclusive<u32> = 12..=NEWEST;

/// The root of the checkout.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("this is crates/testkit")
}

/// The directory that holds `initdb`, `pg_dump` and the rest for `major`.
pub fn bin_dir(major: u32) -> &'static Path {
    static FOUND: Memo<u32, PathBuf> = Memo::new();
    FOUND.get(major, || {
        let output = Command::new(repository().join("scripts/postgres"))
            .arg(major.to_string())
            .stderr(Stdio::inherit())
            .output()
            .expect("run scripts/postgres");
        assert!(output.status.success(), "PostgreSQL {major} could not be installed");
        PathBuf::from(String::from_utf8_lossy(&output.stdout).trim_end())
    })
}
