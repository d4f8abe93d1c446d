//! The three checks against stock, on real databases and on every case.

use testkit::{case, case_names, check, corpus};

/// Small enough to split the tables of every sample.
const TINY_RANGES: &[&str] = &["-j3", "--huge-table-chunk-pages=3"];

#[test]
fn every_case() {
    for name in case_names() {
        println!("case {name}");
        check::all(case(&name), TINY_RANGES);
    }
}

#[test]
fn pagila() {
    let Some(db) = corpus("pagila") else { return };
    check::all(db, &[]);
    check::same_text(db, &[], TINY_RANGES);
    check::both_directions(db, &["-Fd"], TINY_RANGES, &["-j3"]);
}

#[test]
fn chinook() {
    let Some(db) = corpus("chinook") else { return };
    check::all(db, TINY_RANGES);
    check::both_directions(db, &["-Ft"], &[], &[]);
}

#[test]
fn gitlab() {
    let Some(db) = corpus("gitlab") else { return };
    check::all(db, TINY_RANGES);
}
