//! Runs pghaul and stock tools with a clean environment and a time limit.

use std::ffi::OsStr;
use std::io::{Read, Write};
use std::os::unix::fs::symlink;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{self, Child, Stdio};
use std::sync::LazyLock;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};
use std::{env, thread};

use crate::{Scratch, bin_dir, scratch};

/// Far above what any test needs on a busy machine: it only turns a hang into a failure.
const TIME_LIMIT: Duration = Duration::from_secs(300);

/// The binary that cargo built for this test run, unless `PGHAUL_BINARY` names another.
pub fn pghaul_binary() -> PathBuf {
    let named = env::var_os("PGHAUL_BINARY").or_else(|| env::var_os("CARGO_BIN_EXE_pghaul"));
    named.map(PathBuf::from).unwrap_or_else(|| {
        let test = env::current_exe().expect("find the test binary");
        test.ancestors().nth(2).expect("tests are built in target/PROFILE/deps").join("pghaul")
    })
}

/// pghaul, with no server to connect to.
pub fn pghaul(args: &[&str]) -> Command {
    Command::new(pghaul_binary()).args(args)
}

/// pghaul, called through a link named `tool`, with no server to connect to.
pub fn drop_in(tool: &str, args: &[&str]) -> Command {
    static LINKS: LazyLock<Scratch> = LazyLock::new(|| {
        let dir = Scratch::new();
        for name in ["pg_dump", "pg_restore", "pg_dumpall"] {
            symlink(pghaul_binary(), dir.path(name)).expect("link to pghaul");
        }
        dir
    });
    Command::new(LINKS.path(tool)).args(args)
}

/// The stock program `tool` of `major`, with no server to connect to.
pub fn stock(major: u32, tool: &str, args: &[&str]) -> Command {
    Command::new(bin_dir(major).join(tool)).args(args)
}

/// A program that has not been started yet.
#[must_use = "a command does nothing until it is run"]
pub struct Command {
    inner: process::Command,
    input: Option<Vec<u8>>,
    time_limit: Duration,
}

impl Command {
    /// Any program. Its `PGHOST` has no socket, so it cannot reach the machine's own server.
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        let mut inner = process::Command::new(program);
        inner.env_clear().env("PATH", env::var_os("PATH").unwrap_or_default());
        inner.envs([("LC_ALL", "C"), ("TZ", "UTC")]);
        inner.envs(["HOME", "PGHOST", "PGSYSCONFDIR"].map(|name| (name, scratch::root())));
        inner.current_dir(scratch::root());
        inner.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Self { inner, input: None, time_limit: TIME_LIMIT }
    }

    /// Adds one argument, which need not be UTF-8.
    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.inner.arg(arg);
        self
    }

    /// Adds arguments.
    pub fn args(mut self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.inner.args(args);
        self
    }

    /// Sets a variable.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.inner.env(name, value);
        self
    }

    /// Sets the working directory.
    pub fn current_dir(mut self, dir: impl AsRef<Path>) -> Self {
        self.inner.current_dir(dir);
        self
    }

    /// Feeds `input` to standard input through a pipe.
    pub fn input(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.input = Some(input.into());
        self.stdin(Stdio::piped())
    }

    /// Reads standard input from a file or pipe of the caller's.
    pub fn stdin(mut self, source: impl Into<Stdio>) -> Self {
        self.inner.stdin(source);
        self
    }

    /// Sends standard output to a file or pipe of the caller's, instead of capturing it.
    pub fn stdout(mut self, target: impl Into<Stdio>) -> Self {
        self.inner.stdout(target);
        self
    }

    /// The same for standard error.
    pub fn stderr(mut self, target: impl Into<Stdio>) -> Self {
        self.inner.stderr(target);
        self
    }

    /// Changes how long the program may run before the test fails.
    pub fn time_limit(mut self, limit: Duration) -> Self {
        self.time_limit = limit;
        self
    }

    pub(crate) fn run_as(mut self, user: u32, group: u32) -> Self {
        self.inner.uid(user).gid(group);
        self
    }

    /// Starts the program and returns at once.
    pub fn spawn(mut self) -> Running {
        let words = std::iter::once(self.inner.get_program()).chain(self.inner.get_args());
        let line = words.map(OsStr::to_string_lossy).collect::<Vec<_>>().join(" ");
        let mut child = self.inner.spawn().unwrap_or_else(|e| panic!("cannot start {line}: {e}"));
        if let (Some(input), Some(mut stdin)) = (self.input, child.stdin.take()) {
            // A program may rightly stop reading early.
            thread::spawn(move || stdin.write_all(&input));
        }
        let (stdout, stderr) = (capture(child.stdout.take()), capture(child.stderr.take()));
        Running { child, line, stdout, stderr, deadline: Instant::now() + self.time_limit }
    }

    /// Runs the program to its end, whatever its status.
    pub fn run(self) -> Outcome {
        self.spawn().wait()
    }

    /// Runs the program, which must exit 0.
    #[track_caller]
    pub fn succeeds(self) -> Outcome {
        self.run().assert_success()
    }

    /// Runs the program, which must exit 1 with `message` on standard error.
    #[track_caller]
    pub fn fails_with(self, message: &str) -> Outcome {
        self.run().assert_failure(message)
    }
}

fn capture(pipe: Option<impl Read + Send + 'static>) -> Receiver<Vec<u8>> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut bytes = Vec::new();
        if let Some(mut pipe) = pipe {
            pipe.read_to_end(&mut bytes).expect("read a program's output");
        }
        sender.send(bytes)
    });
    receiver
}

/// A started program. It is killed if it is dropped while it runs.
pub struct Running {
    child: Child,
    line: String,
    stdout: Receiver<Vec<u8>>,
    stderr: Receiver<Vec<u8>>,
    deadline: Instant,
}

impl Running {
    /// The process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Whether the program has ended.
    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().expect("poll a program").is_some()
    }

    /// Sends the signal with this name, such as `INT` or `KILL`, unless the program has ended.
    pub fn signal(&mut self, name: &str) {
        if !self.has_ended() {
            Command::new("sh").arg("-c").arg(format!("kill -s {name} {}", self.id())).succeeds();
        }
    }

    /// Waits for the end, and fails the test if the time limit comes first.
    pub fn wait(mut self) -> Outcome {
        let [stdout, stderr] = [&self.stdout, &self.stderr].map(|output| {
            let left = self.deadline.saturating_duration_since(Instant::now());
            output.recv_timeout(left).unwrap_or_else(|_| panic!("{} ran out of time", self.line))
        });
        let code = self.child.wait().expect("wait for a program").code();
        let stderr = String::from_utf8_lossy(&stderr).into_owned();
        Outcome { line: std::mem::take(&mut self.line), code, stdout, stderr }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// What a program left behind.
pub struct Outcome {
    /// The command line, for messages.
    pub line: String,
    /// The exit status; `None` after a signal.
    pub code: Option<i32>,
    /// Standard output.
    pub stdout: Vec<u8>,
    /// Standard error.
    pub stderr: String,
}

impl Outcome {
    /// Whether the status is 0.
    pub fn is_success(&self) -> bool {
        self.code == Some(0)
    }

    /// Standard output as text.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).into_owned()
    }

    /// Fails the test unless the status is 0.
    #[track_caller]
    pub fn assert_success(self) -> Self {
        assert!(self.is_success(), "{self}");
        self
    }

    /// Fails the test unless the status is 1 and standard error holds `message`.
    #[track_caller]
    pub fn assert_failure(self, message: &str) -> Self {
        let as_expected = self.code == Some(1) && self.stderr.contains(message);
        assert!(as_expected, "expected status 1 and {message:?}, but {self}");
        self
    }
}

impl std::fmt::Display for Outcome {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.code {
            Some(code) => write!(f, "`{}` ended with status {code}", self.line)?,
            None => write!(f, "`{}` was ended by a signal", self.line)?,
        }
        self.stderr.lines().take(40).try_for_each(|line| write!(f, "\n  {line}"))
    }
}
