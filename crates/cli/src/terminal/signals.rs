//! Turns SIGINT, SIGTERM and SIGHUP into an orderly stop.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{fs, io, thread};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::flag::register_conditional_shutdown;
use signal_hook::iterator::Signals;

/// How long a cancelled command may take to clean up. One that is stuck on a pipe never would.
const GRACE: Duration = Duration::from_secs(5);

static ARRIVED: AtomicBool = AtomicBool::new(false);

/// Whether the user has asked the program to stop.
pub(super) fn has_arrived() -> bool {
    ARRIVED.load(Ordering::SeqCst)
}

/// Calls `cancel` at the first signal, and `give_up` if the program still runs well after that.
/// A further SIGINT, once the queries are cancelled, ends the program at once.
pub(crate) fn watch(
    cancel: impl FnOnce() + Send + 'static,
    give_up: impl FnOnce() + Send + 'static,
) -> io::Result<()> {
    let cancelled = Arc::new(AtomicBool::new(false));
    register_conditional_shutdown(SIGINT, 1, Arc::clone(&cancelled))?;
    let hangup = (!may_ignore_hangups()).then_some(SIGHUP);
    let mut signals = Signals::new([SIGINT, SIGTERM].into_iter().chain(hangup))?;
    thread::Builder::new().spawn(move || {
        signals.forever().next();
        // Cancelling waits for the server, which may be the very thing that hangs.
        let _ = thread::Builder::new().spawn(move || {
            thread::sleep(GRACE);
            give_up();
        });
        cancel();
        ARRIVED.store(true, Ordering::SeqCst);
        cancelled.store(true, Ordering::SeqCst);
    })?;
    Ok(())
}

/// Whether `nohup` may have started us, in which case a hangup must stay ignored.
fn may_ignore_hangups() -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
    mask.is_none_or(|mask| mask & (1 << (SIGHUP - 1)) != 0)
}
