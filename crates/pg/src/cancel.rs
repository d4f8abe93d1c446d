//! Stops a connection's work from another thread.

use std::ffi::{c_char, c_int};
use std::net::{Shutdown, TcpStream};
use std::ptr::NonNull;
use std::sync::Arc;

use parking_lot::Mutex;
use pq_sys::PGcancel;

use crate::Connection;

/// Aborts one connection, from any thread. It does nothing once the connection is closed.
#[derive(Clone, Default)]
pub struct Canceller(Arc<Mutex<Option<Target>>>);

struct Target {
    request: NonNull<PGcancel>,
    /// A second descriptor of the connection's socket, whatever its address family.
    socket: Option<TcpStream>,
}

// SAFETY: a cancel object is independent of its connection and is never changed.
unsafe impl Send for Target {}

impl Drop for Target {
    fn drop(&mut self) {
        // SAFETY: this is the cancel object's one owner.
        unsafe { pq_sys::PQfreeCancel(self.request.as_ptr()) }
    }
}

impl Canceller {
    pub(crate) fn new(connection: &Connection) -> Canceller {
        // SAFETY: the connection is live.
        let request = unsafe { pq_sys::PQgetCancel(connection.raw()) };
        let socket = connection.socket().and_then(|socket| socket.try_clone_to_owned().ok());
        let socket = socket.map(TcpStream::from);
        let target = NonNull::new(request).map(|request| Target { request, socket });
        Canceller(Arc::new(Mutex::new(target)))
    }

    /// Lets go of the socket, so that the server sees it close.
    pub(crate) fn release(&self) {
        self.0.lock().take();
    }

    /// Whether there is nothing left to abort.
    pub fn is_spent(&self) -> bool {
        self.0.lock().is_none()
    }

    /// Makes the connection's thread fail at once, and asks the server to stop the command.
    pub fn abort(&self) {
        let Some(target) = self.0.lock().take() else { return };
        // A cancel request alone is lost if it arrives between two commands, and a dead network
        // would keep the connection's thread waiting. Both steps are the best that can be done.
        if let Some(socket) = &target.socket {
            let _ = socket.shutdown(Shutdown::Both);
        }
        let mut error: [c_char; 256] = [0; 256];
        // SAFETY: the cancel object is live, and the buffer has the length given.
        unsafe {
            pq_sys::PQcancel(target.request.as_ptr(), error.as_mut_ptr(), error.len() as c_int)
        };
    }
}
