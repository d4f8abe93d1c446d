//! Seeded bit flips and truncations. `PGHAUL_DAMAGE_ROUNDS` asks for more of them.

use std::fs;
use std::path::Path;

use pghaul_archive::{Archive, Error, Format, Method};

use crate::sample::{Dump, Shape, files, id, open, open_piped, read_entry, scratch};

/// Damages one file of each shape at a time, and gives `check` the archive and what was done.
fn for_each_damage(
    damage: impl Fn(&mut Vec<u8>, &mut fastrand::Rng),
    check: impl Fn(&Path, &Dump, &str),
) {
    let rounds = std::env::var("PGHAUL_DAMAGE_ROUNDS").map_or(150, |text| text.parse().unwrap());
    let dump = Dump::sample(400);
    for shape in Shape::all() {
        let (_directory, path) = scratch();
        dump.write(&path, shape, 120).unwrap();
        let files = files(&path);
        for seed in 0..rounds {
            let mut random = fastrand::Rng::with_seed(seed);
            let file = random.choice(&files).unwrap();
            let original = fs::read(file).unwrap();
            if !original.is_empty() {
                let mut damaged = original.clone();
                damage(&mut damaged, &mut random);
                fs::write(file, damaged).unwrap();
                check(&path, &dump, &format!("{shape:?}, seed {seed}, {file:?}"));
                fs::write(file, original).unwrap();
            }
        }
    }
}

fn is_right_or_refused(path: &Path, dump: &Dump, what: &str) {
    let check = |archive: Result<Archive, Error>, part_bytes| {
        let read = archive.and_then(|archive| Dump::read(&archive, part_bytes));
        assert!(read.as_ref().map_or(true, |read| read.equals(dump)), "{what}");
        read.is_ok()
    };
    assert_eq!(check(open(path), 1), check(open(path), u64::MAX), "{what}");
    if path.is_file() {
        check(open_piped(path), 1);
    }
}

fn truncate(bytes: &mut Vec<u8>, random: &mut fastrand::Rng) {
    bytes.truncate(random.usize(..bytes.len()));
}

#[test]
fn a_flipped_bit_changes_nothing_or_is_refused() {
    let flip = |bytes: &mut Vec<u8>, random: &mut fastrand::Rng| {
        let at = random.usize(..bytes.len());
        bytes[at] ^= 1 << random.u8(..8);
    };
    for_each_damage(flip, is_right_or_refused);
}

#[test]
fn a_cut_changes_nothing_or_is_refused() {
    for_each_damage(truncate, is_right_or_refused);
}

#[test]
fn what_is_called_complete_after_a_cut_can_be_read() {
    for_each_damage(truncate, |path, dump, what| {
        let Ok(archive) = open(path) else { return };
        for (id, data) in &dump.data {
            let is_complete = archive.check_complete(*id).is_ok();
            assert_eq!(
                is_complete,
                read_entry(&archive, *id, 1).is_ok_and(|read| read == *data),
                "{what}"
            );
        }
    });
}

#[test]
fn without_an_index_every_cut_of_a_table_is_noticed() {
    let dump = Dump::sample(100);
    for method in Method::ALL {
        let (_directory, path) = scratch();
        dump.write(&path, Shape::standard(Format::Directory, method), 30).unwrap();
        fs::remove_file(path.join("pghaul.index")).unwrap();
        let archive = open(&path).unwrap();
        for (id, data) in &dump.data[..3] {
            let file = path.join(format!("{id}.dat{}", method.suffix()));
            let bytes = fs::read(&file).unwrap();
            for length in 0..bytes.len() {
                fs::write(&file, &bytes[..length]).unwrap();
                // Only the blank lines after `\.` can go unmissed.
                let read = read_entry(&archive, *id, 1);
                assert!(
                    read.map_or(true, |read| read == *data && length + 2 >= bytes.len()),
                    "{file:?} {length}"
                );
            }
        }
    }
}

#[test]
fn one_damaged_entry_leaves_the_others_readable() {
    let dump = Dump::sample(400);
    for format in [Format::Custom, Format::Tar] {
        let (_directory, path) = scratch();
        dump.write(&path, Shape::standard(format, Method::None), 120).unwrap();
        let mut bytes = fs::read(&path).unwrap();
        let rows = memchr::memmem::find(&bytes, &dump.data[0].1[0].1[..50]).unwrap();
        bytes[rows - if format == Format::Tar { 400 } else { 11 }..rows].fill(0xff);
        fs::write(&path, bytes).unwrap();
        let archive = open(&path).unwrap();
        assert!(read_entry(&archive, id(30), 1).is_err());
        for (id, data) in &dump.data[1..] {
            assert!(read_entry(&archive, *id, 1).unwrap() == *data, "{format:?} {id}");
        }
    }
}

#[test]
fn on_a_pipe_a_block_whose_id_is_lost_is_not_taken_for_the_index() {
    let (dump, (_directory, path)) = (Dump::sample(400), scratch());
    dump.write(&path, Shape::standard(Format::Custom, Method::None), 120).unwrap();
    let mut bytes = fs::read(&path).unwrap();
    let rows = memchr::memmem::find(&bytes, &dump.data[0].1[0].1[..50]).unwrap();
    bytes[rows - 9] = 0;
    fs::write(&path, bytes).unwrap();
    let archive = open_piped(&path).unwrap();
    assert!(read_entry(&archive, id(30), 1).is_err());
    for (id, data) in &dump.data[1..] {
        assert!(read_entry(&archive, *id, 1).unwrap() == *data, "{id}");
    }
}
