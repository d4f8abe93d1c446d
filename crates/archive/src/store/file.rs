//! A local output file: written beside its target, synced, and renamed over it.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, Seek, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use rustix::fs::OFlags;
use tempfile::TempPath;

use super::NewObject;
use crate::SyncMode;
use crate::error::{Error, Result};

/// Write-back is started after this many bytes, so that the final sync has little left to do.
const WRITE_BACK_STEP: u64 = 8 << 20;

pub(super) struct NewFile {
    file: File,
    name: String,
    /// The file's name while it is written, and the name it is to take.
    rename: Option<(TempPath, PathBuf)>,
    sync: SyncMode,
    written: u64,
    written_back: u64,
}

impl NewFile {
    /// A file that stays where it is. Syncing it is left to the caller.
    pub(super) fn in_place(file: File, name: String, sync: SyncMode) -> NewFile {
        NewFile { file, name, rename: None, sync, written: 0, written_back: 0 }
    }

    pub(super) fn standard() -> Result<NewFile> {
        let name = "standard output";
        let descriptor = io::stdout().as_fd().try_clone_to_owned();
        let file = descriptor.map_err(Error::io("open output file", name))?.into();
        Ok(NewFile::in_place(file, name.into(), SyncMode::Off))
    }

    pub(super) fn create(path: &Path, sync: SyncMode) -> Result<NewFile> {
        let name = path.display().to_string();
        NewFile::open(path, name.clone(), sync).map_err(Error::io("open output file", &name))
    }

    fn open(path: &Path, name: String, sync: SyncMode) -> io::Result<NewFile> {
        let old = match fs::metadata(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            found => Some(found?),
        };
        let replaceable = old.as_ref().is_none_or(Metadata::is_file);
        let Some(target) = final_target(path).filter(|_| replaceable) else {
            return Ok(NewFile::in_place(File::create(path)?, name, SyncMode::Off));
        };
        // Renaming would get round a file's own write protection, so open it to find out.
        let old = old.map(|_| File::options().write(true).open(&target)).transpose()?;
        let mode = if old.is_some() { 0o600 } else { 0o666 };
        let (file, temporary) = tempfile::Builder::new()
            .prefix(".pghaul-")
            .suffix(".partial")
            .make_in(parent(&target), |path| create_new(path, mode))?
            .into_parts();
        if let Some(old) = old {
            copy_access(&old, &file)?;
        }
        Ok(NewFile { rename: Some((temporary, target)), ..NewFile::in_place(file, name, sync) })
    }

    /// Whether offset 0 is where our first byte went, and a write there would stay there.
    fn can_go_back(&mut self) -> bool {
        self.file.metadata().is_ok_and(|metadata| metadata.is_file())
            && self.file.stream_position().is_ok_and(|position| position == self.written)
            && rustix::fs::fcntl_getfl(&self.file)
                .is_ok_and(|flags| !flags.contains(OFlags::APPEND))
    }
}

impl NewObject for NewFile {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.file.write_all(bytes).map_err(Error::io("write to output file", &self.name))?;
        self.written += bytes.len() as u64;
        if self.sync != SyncMode::Off && self.written - self.written_back >= WRITE_BACK_STEP {
            start_write_back(&self.file, self.written_back);
            self.written_back = self.written;
        }
        Ok(())
    }

    fn rewrite_start(&mut self, bytes: &[u8]) -> Result<bool> {
        if !self.can_go_back() {
            return Ok(false);
        }
        self.file.write_all_at(bytes, 0).map_err(Error::io("write to output file", &self.name))?;
        Ok(true)
    }

    fn commit(self: Box<Self>) -> Result<()> {
        let Some((temporary, target)) = self.rename else { return Ok(()) };
        if self.sync != SyncMode::Off {
            self.file.sync_all().map_err(Error::io("fsync file", &self.name))?;
        }
        let renamed = temporary.persist(&target).map_err(|failure| failure.error);
        renamed.map_err(Error::io("rename the finished output to", &self.name))?;
        match self.sync {
            SyncMode::Off => Ok(()),
            SyncMode::Fsync | SyncMode::Syncfs => sync_directory(parent(&target)),
        }
    }
}

pub(super) fn create_new(path: &Path, mode: u32) -> io::Result<File> {
    use std::os::unix::fs::OpenOptionsExt;
    File::options().write(true).create_new(true).mode(mode).open(path)
}

pub(super) fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

pub(super) fn sync_directory(path: &Path) -> Result<()> {
    use io::ErrorKind::{InvalidInput, PermissionDenied, Unsupported};
    match File::open(path).and_then(|directory| directory.sync_all()) {
        // A drop box cannot be opened, and some file systems cannot sync a directory.
        Err(error) if matches!(error.kind(), PermissionDenied | InvalidInput | Unsupported) => {
            Ok(())
        }
        synced => synced.map_err(Error::io("fsync directory", &path.display().to_string())),
    }
}

/// Follows symbolic links to the name that is to be replaced, which need not exist. Returns `None`
/// if the path stands for an open descriptor, as `/dev/stdout` does.
fn final_target(path: &Path) -> Option<PathBuf> {
    const MOST_LINKS: usize = 40;
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        let directory = fs::canonicalize(parent(&path)).ok()?;
        if directory.starts_with("/proc") || directory.starts_with("/dev/fd") {
            return None;
        }
        match fs::read_link(&path) {
            Ok(link) => path = directory.join(link),
            Err(_) => return path.file_name().is_some().then_some(path),
        }
    }
    None
}

/// Gives `new` the owner and permissions of `old`, or narrower ones where that is not allowed.
fn copy_access(old: &File, new: &File) -> io::Result<()> {
    let metadata = old.metadata()?;
    let (owner, group) = (Some(metadata.uid()), Some(metadata.gid()));
    let same_group = fchown(new, owner, group).or_else(|_| fchown(new, None, group)).is_ok();
    let mask = if same_group && copy_acl(old, new) { 0o777 } else { 0o700 };
    // A file system that refuses has no permissions to widen, and the file stays private otherwise.
    let _ = new.set_permissions(Permissions::from_mode(metadata.mode() & mask));
    Ok(())
}

/// Returns whether `new` now has the access control list of `old`, or like it has none.
#[cfg(target_os = "linux")]
fn copy_acl(old: &File, new: &File) -> bool {
    use rustix::fs::{XattrFlags, fgetxattr, fremovexattr, fsetxattr};
    use rustix::io::Errno;
    const ACL: &str = "system.posix_acl_access";
    let mut acl = vec![0; 64 << 10];
    match fgetxattr(old, ACL, &mut acl[..]) {
        Ok(length) => fsetxattr(new, ACL, &acl[..length], XattrFlags::empty()).is_ok(),
        Err(Errno::NODATA) => matches!(fremovexattr(new, ACL), Ok(()) | Err(Errno::NODATA)),
        Err(error) => error == Errno::NOTSUP,
    }
}

#[cfg(not(target_os = "linux"))]
fn copy_acl(_old: &File, _new: &File) -> bool {
    true
}

/// Linux answers this advice by queueing the dirty pages for the disk, without waiting.
#[cfg(target_os = "linux")]
fn start_write_back(file: &File, from: u64) {
    // Only advice: a real fault shows in the sync that follows.
    let _ = rustix::fs::fadvise(file, from, None, rustix::fs::Advice::DontNeed);
}

#[cfg(not(target_os = "linux"))]
fn start_write_back(_file: &File, _from: u64) {}
