//! A real S3 server on loopback.

mod faulty;

use std::io::{self, PipeWriter};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, thread};

pub use faulty::{Fault, FaultyProxy, Request};
use parking_lot::Mutex;

use crate::cluster::free_port;
use crate::install::minio;
use crate::{Command, Running, Scratch};

/// Runs the server until standard input closes, which happens however the test process ends.
const SUPERVISOR: &str = r#""$@" >log 2>&1 & echo $! >pid; read -r _; kill -s KILL $!"#;

/// A running MinIO server with one bucket. It is stopped on drop.
pub struct S3Server {
    port: u16,
    home: Scratch,
    /// Locked only so that tests can share the server.
    running: Mutex<Option<(PipeWriter, Running)>>,
}

impl S3Server {
    /// The bucket that exists.
    pub const BUCKET: &str = "backups";
    /// The id of the key that the server accepts.
    pub const KEY_ID: &str = "pghaul-test";
    /// Its secret.
    pub const SECRET: &str = "not-a-real-secret";

    /// Starts a server, installing it first if need be. Returns `None` if that cannot be done.
    pub fn start() -> Option<Self> {
        let (port, home) = (free_port(), Scratch::new());
        fs::create_dir_all(home.dir().join("store").join(Self::BUCKET)).expect("make the bucket");
        let (stdin, lifeline) = io::pipe().expect("make a pipe");
        let supervisor = Command::new("sh")
            .args(["-c", SUPERVISOR, "supervisor"])
            .arg(minio()?)
            .args(["server", "--quiet", "--address", &format!("127.0.0.1:{port}"), "store"])
            .current_dir(home.dir())
            .env("HOME", home.dir())
            .env("MINIO_ROOT_USER", Self::KEY_ID)
            .env("MINIO_ROOT_PASSWORD", Self::SECRET)
            .env("MINIO_BROWSER", "off")
            .env("MINIO_UPDATE", "off")
            .time_limit(Duration::from_secs(24 * 3600))
            .stdin(stdin)
            .spawn();
        let server = Self { port, home, running: Mutex::new(Some((lifeline, supervisor))) };
        let deadline = Instant::now() + Duration::from_secs(120);
        while !server.curl("").run().is_success() {
            let log = || fs::read_to_string(server.home.path("log")).unwrap_or_default();
            assert!(Instant::now() < deadline, "the S3 server did not start:\n{}", log());
            thread::sleep(Duration::from_millis(50));
        }
        Some(server)
    }

    /// The server's port on 127.0.0.1.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// The server's process id.
    pub fn process_id(&self) -> u32 {
        let text = fs::read_to_string(self.home.path("pid")).expect("read the server's id");
        text.trim().parse().expect("a process id is a number")
    }

    /// The address of `key` in the bucket.
    pub fn url(key: &str) -> String {
        format!("s3://{}/{key}", Self::BUCKET)
    }

    /// Gives `command` this server's endpoint and static credentials.
    pub fn connect(&self, command: Command) -> Command {
        connect_to(self.port, command)
    }

    /// The bytes of the object `key`, fetched by other means than pghaul's.
    #[track_caller]
    pub fn get(&self, key: &str) -> Vec<u8> {
        self.curl(key).succeeds().stdout
    }

    /// Stores the file at `path` as `key`.
    #[track_caller]
    pub fn put(&self, key: &str, path: &str) {
        self.curl(key).args(["--upload-file", path]).succeeds();
    }

    /// The keys of the objects under `prefix`, which is a whole path segment, sorted.
    pub fn keys(&self, prefix: &str) -> Vec<String> {
        let listing = self.curl(&format!("?list-type=2&prefix={prefix}")).succeeds().text();
        let elements = listing.split("<Key>").skip(1);
        elements.filter_map(|rest| Some(rest.split_once("</Key>")?.0.to_owned())).collect()
    }

    /// How many multipart uploads are neither completed nor aborted.
    pub fn unfinished_uploads(&self) -> usize {
        let inside = |dir: &Path| -> Vec<PathBuf> {
            fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
        };
        let objects = inside(&self.home.dir().join("store/.minio.sys/multipart"));
        objects.iter().map(|object| inside(object).len()).sum()
    }

    fn curl(&self, path: &str) -> Command {
        Command::new("curl")
            .args(["--silent", "--show-error", "--fail", "--aws-sigv4", "aws:amz:us-east-1:s3"])
            .args(["--user", &format!("{}:{}", Self::KEY_ID, Self::SECRET)])
            .args(["--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD"])
            .arg(format!("http://127.0.0.1:{}/{}/{path}", self.port, Self::BUCKET))
    }
}

impl Drop for S3Server {
    fn drop(&mut self) {
        if let Some((lifeline, supervisor)) = self.running.get_mut().take() {
            drop(lifeline);
            supervisor.wait();
        }
    }
}

fn connect_to(port: u16, command: Command) -> Command {
    command
        .env("AWS_ENDPOINT_URL", format!("http://127.0.0.1:{port}"))
        .env("AWS_REGION", "us-east-1")
        .env("AWS_ACCESS_KEY_ID", S3Server::KEY_ID)
        .env("AWS_SECRET_ACCESS_KEY", S3Server::SECRET)
        .env("AWS_EC2_METADATA_DISABLED", "true")
}
