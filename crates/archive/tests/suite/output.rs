//! Output takes its place only when it is whole, and respects what was there.

use std::fs::{self, File, Permissions};
use std::io::Read;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::Path;

use pghaul_archive::{Format, Location, Method, Output, SyncMode};

use crate::sample::{Dump, Shape, files, path_of, scratch};

fn start(path: &Path) -> Output {
    let mut output = Output::create(&Location::Path(path.into()), SyncMode::Fsync).unwrap();
    output.write(b"new").and_then(|()| output.flush()).unwrap();
    output
}

#[test]
fn an_older_file_stays_until_the_commit_and_passes_on_its_permissions() {
    let (directory, path) = scratch();
    fs::write(&path, "old").unwrap();
    fs::set_permissions(&path, Permissions::from_mode(0o640)).unwrap();
    drop(start(&path));
    assert_eq!(files(directory.path()), [path.as_path()]);
    let output = start(&path);
    assert_eq!(fs::read(&path).unwrap(), b"old");
    let modes = || {
        files(directory.path())
            .iter()
            .map(|file| file.metadata().unwrap().mode() & 0o777)
            .collect::<Vec<_>>()
    };
    assert_eq!(modes(), [0o640, 0o640]);
    output.commit().unwrap();
    assert_eq!((fs::read(&path).unwrap(), modes()), (b"new".into(), vec![0o640]));
}

#[test]
fn a_symbolic_link_is_followed_even_to_nothing() {
    let (directory, link) = scratch();
    symlink("target", &link).unwrap();
    for _ in 0..2 {
        start(&link).commit().unwrap();
        assert!(link.is_symlink());
        assert_eq!(fs::read(directory.path().join("target")).unwrap(), b"new");
    }
}

#[test]
fn an_open_descriptor_is_written_and_not_replaced() {
    let (_directory, path) = scratch();
    let file = File::create(&path).unwrap();
    start(&path_of(&file)).commit().unwrap();
    assert_eq!((file.metadata().unwrap().len(), file.metadata().unwrap().nlink()), (3, 1));
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_fails_even_the_last_write() {
    for format in [Format::Custom, Format::Tar] {
        let written = Dump::sample(10).write(
            Path::new("/dev/full"),
            Shape::standard(format, Method::None),
            10,
        );
        assert!(written.unwrap_err().to_string().ends_with("No space left on device"));
    }
}

#[test]
fn a_reader_may_leave_after_the_data_and_no_sooner() {
    // So many frames that the index cannot fit in the pipe's buffer.
    let dump = Dump::sample(150_000);
    for (format, after_data) in
        [(Format::Custom, &b"\x01\0\0\0\0\0\0"[..]), (Format::Tar, b"7 blob_7.dat")]
    {
        let (_directory, path) = scratch();
        let shape = Shape::standard(format, Method::None);
        dump.write(&path, shape, 1).unwrap();
        let bytes = fs::read(&path).unwrap();
        let end = match format {
            Format::Custom => {
                bytes.len()
                    - 5
                    - 11
                    - u64::from_le_bytes(*bytes[bytes.len() - 37..].first_chunk().unwrap()) as usize
            }
            _ => memchr::memmem::rfind(&bytes, after_data).unwrap(),
        };
        assert!(bytes[end..].starts_with(after_data) && bytes.len() - end > 128 << 10);
        for (wanted, succeeds) in [(1, false), (end - 100_000, false), (end, true)] {
            let (mut reader, writer) = std::io::pipe().unwrap();
            let reading = std::thread::spawn(move || reader.read_exact(&mut vec![0; wanted]));
            let written = dump.write(&path_of(&writer), shape, 1);
            reading.join().unwrap().unwrap();
            assert_eq!(written.is_ok(), succeeds, "{format:?} {wanted}: {written:?}");
        }
    }
}

#[test]
fn an_unfinished_directory_is_removed_and_a_used_one_refused() {
    let (directory, path) = scratch();
    let shape = Shape::standard(Format::Directory, Method::Gzip);
    let mut unfinished = Dump::sample(10);
    unfinished.data.pop();
    assert!(unfinished.write(&path, shape, 10).is_err());
    assert!(!path.exists());
    assert!(unfinished.write(directory.path(), shape, 10).is_err());
    assert!(directory.path().exists() && files(directory.path()).is_empty());

    Dump::sample(10).write(&path, shape, 10).unwrap();
    let before = files(&path);
    assert!(
        Dump::sample(10).write(&path, shape, 10).unwrap_err().to_string().ends_with("File exists")
    );
    assert_eq!(files(&path), before);
}
