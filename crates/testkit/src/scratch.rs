//! Temporary directories, and the watchdog that cleans up after the test process.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use tempfile::TempDir;

/// Waits for its standard input to close, which happens however the test process ends, then stops
/// every server under `$1` and removes that directory.
const WATCHDOG: &str = r#"
read -r _
for file in "$1"/*/data/postmaster.pid; do
    read -r pid <"$file" && kill -s QUIT "$pid"
done
for _ in 1 2 3 4 5; do
    set -- "$1" "$1"/*/data/postmaster.pid
    [ -e "$2" ] && sleep 1
done
rm -rf "$1"
"#;

struct Root {
    path: PathBuf,
    _watchdog: Child,
}

static ROOT: LazyLock<Root> = LazyLock::new(|| {
    let path = open_directory(&std::env::temp_dir(), "pghaul-test-").keep();
    let watchdog = Command::new("sh")
        .args(["-c", WATCHDOG, "watchdog"])
        .arg(&path)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        // Its own group, so that the Ctrl-C that ends the tests does not end it too.
        .process_group(0)
        .spawn()
        .expect("start the watchdog");
    Root { path, _watchdog: watchdog }
});

/// The directory under which this process keeps everything. It holds no socket and no dot file.
pub(crate) fn root() -> &'static Path {
    &ROOT.path
}

/// Makes a directory that the server's user can enter.
fn open_directory(parent: &Path, prefix: &str) -> TempDir {
    let dir = TempDir::with_prefix_in(prefix, parent).expect("make a temporary directory");
    fs::set_permissions(dir.path(), Permissions::from_mode(0o755)).expect("open the directory");
    dir
}

/// An empty directory that is removed on drop.
pub struct Scratch(TempDir);

impl Scratch {
    /// Makes the directory.
    pub fn new() -> Self {
        Self(open_directory(root(), "d"))
    }

    /// The directory itself.
    pub fn dir(&self) -> &Path {
        self.0.path()
    }

    /// The path of `name` in the directory, as text so that it fits in a list of arguments.
    pub fn path(&self, name: &str) -> String {
        self.dir().join(name).into_os_string().into_string().expect("TMPDIR is UTF-8")
    }

    /// Writes the file `name` and returns its path.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.path(name);
        fs::write(&path, content).expect("write a scratch file");
        path
    }
}

impl Default for Scratch {
    fn default() -> Self {
        Self::new()
    }
}
