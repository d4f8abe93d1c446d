//! Loopback proxies, and among them one that simulates a slow or distant network.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

const PACKET_BYTES: usize = 32 << 10;
/// How many packets may be under way in one direction.
const WINDOW: usize = 32;
/// How far a link may catch up after oversleeping. A longer pause earns it nothing.
const BURST: Duration = Duration::from_millis(5);

/// What the network does to each connection, in each direction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Link {
    /// A cap on the rate.
    pub bytes_per_second: Option<u32>,
    /// Half of this is added each way.
    pub round_trip: Duration,
}

/// A port on 127.0.0.1 that leads to another. It stops listening on drop.
pub struct Proxy {
    port: u16,
    stopped: Arc<AtomicBool>,
}

impl Proxy {
    /// Passes connections on to `server_port` over a simulated `link`.
    pub fn start(server_port: u16, link: Link) -> Self {
        Self::serve(move |client| {
            let Ok(server) = connect(server_port) else { return };
            thread::scope(|scope| {
                scope.spawn(|| carry(&client, &server, link));
                carry(&server, &client, link);
            });
        })
    }

    /// Gives each connection to `handle`, on a thread of its own.
    pub(crate) fn serve(handle: impl Fn(TcpStream) + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("bind a loopback port");
        let port = listener.local_addr().expect("read the bound port").port();
        let proxy = Self { port, stopped: Arc::default() };
        let (stopped, handle) = (Arc::clone(&proxy.stopped), Arc::new(handle));
        thread::spawn(move || {
            let clients = listener.incoming().flatten();
            for client in clients.take_while(|_| !stopped.load(Ordering::SeqCst)) {
                let handle = Arc::clone(&handle);
                thread::spawn(move || client.set_nodelay(true).map(|()| handle(client)));
            }
        });
        proxy
    }

    /// The port to connect to.
    pub fn port(&self) -> u16 {
        self.port
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::SeqCst);
        // Only a connection wakes the listener.
        let _ = connect(self.port);
    }
}

pub(crate) fn connect(port: u16) -> std::io::Result<TcpStream> {
    let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
    stream.set_nodelay(true)?;
    Ok(stream)
}

/// Moves one direction's bytes until either end closes.
fn carry(mut from: &TcpStream, mut to: &TcpStream, link: Link) {
    let (sender, packets) = mpsc::sync_channel::<(Instant, Vec<u8>)>(WINDOW);
    thread::scope(|scope| {
        scope.spawn(move || {
            let mut buffer = vec![0; PACKET_BYTES];
            while let Ok(length @ 1..) = from.read(&mut buffer) {
                if sender.send((Instant::now(), buffer[..length].to_vec())).is_err() {
                    break;
                }
            }
        });
        let mut busy_until = Instant::now();
        for (sent, packet) in packets {
            let seconds = link.bytes_per_second.map(|rate| packet.len() as f64 / f64::from(rate));
            let start = busy_until.max(sent).max(Instant::now() - BURST - link.round_trip / 2);
            busy_until = start + Duration::from_secs_f64(seconds.unwrap_or(0.0));
            let arrival = busy_until + link.round_trip / 2;
            thread::sleep(arrival.saturating_duration_since(Instant::now()));
            if to.write_all(&packet).is_err() {
                let _ = from.shutdown(Shutdown::Both);
                break;
            }
        }
        let _ = to.shutdown(Shutdown::Write);
    });
}
