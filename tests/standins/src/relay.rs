//! A TCP proxy between the product and any server on loopback, which injects network faults.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::Duration;

use crate::http::lock;

const LOOPBACK: &str = "127.0.0.1:";

/// What goes wrong with one request. Every fault but `Delay` then closes the connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NetworkFault {
    /// The server never gets the request, and the client gets these bytes.
    Reply(&'static str),
    /// Neither side gets anything, for this long or until the client gives up.
    Hang(Duration),
    /// The request reaches the server this much later.
    Delay(Duration),
    /// The server does its work, and the client gets half of what it first sends.
    TruncateReply,
    /// The server does its work, and the client gets nothing.
    DropReply,
}

type Script = Box<dyn FnMut(&[u8]) -> Option<NetworkFault> + Send>;

pub struct Relay {
    /// The address that the relay was given, with the relay's own port in it.
    pub address: String,
    port: u16,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    script: Mutex<Option<Script>>,
    connections: Mutex<Vec<Weak<Connection>>>,
}

struct Connection {
    client: TcpStream,
    server: TcpStream,
    /// This is set from a request's first bytes until its reply's.
    request: Mutex<Option<OpenRequest>>,
    silent: AtomicBool,
}

struct OpenRequest {
    fault: Option<NetworkFault>,
}

impl Relay {
    /// Starts a relay to a URL or a connect string. Returns `None` unless that names 127.0.0.1,
    /// since an encrypted connection cannot be relayed under another name.
    pub fn to(address: &str) -> Option<Self> {
        let (start, rest) = address.split_once(LOOPBACK)?;
        let end = rest.trim_start_matches(|c: char| c.is_ascii_digit());
        let server = format!("{LOOPBACK}{}", rest.strip_suffix(end)?);
        let listener = TcpListener::bind("127.0.0.1:0").expect("a free loopback port");
        let port = listener.local_addr().ok()?.port();
        let state = Arc::<State>::default();
        let shared = Arc::downgrade(&state);
        thread::spawn(move || accept_all(&listener, &server, &shared));
        Some(Self {
            address: format!("{start}{LOOPBACK}{port}{end}"),
            port,
            state,
        })
    }

    /// Sets the script, which is shown the first bytes of each request and may choose a fault.
    pub fn script(&self, script: impl FnMut(&[u8]) -> Option<NetworkFault> + Send + 'static) {
        *lock(&self.state.script) = Some(Box::new(script));
    }

    /// Closes every connection. New ones work.
    pub fn cut(&self) {
        for connection in self.open_connections() {
            connection.close();
        }
    }

    /// Drops all that the open connections send, as a NAT that has forgotten them does.
    pub fn go_silent(&self) {
        for connection in self.open_connections() {
            connection.silent.store(true, Ordering::Relaxed);
        }
    }

    fn open_connections(&self) -> Vec<Arc<Connection>> {
        let connections = lock(&self.state.connections);
        connections.iter().filter_map(Weak::upgrade).collect()
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.cut();
        self.state = Arc::default();
        // A connection wakes the listener, which then finds its state gone.
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

/// Relays each new connection, until the relay is dropped.
fn accept_all(listener: &TcpListener, server: &str, state: &Weak<State>) {
    for client in listener.incoming().flatten() {
        let Some(state) = state.upgrade() else {
            return;
        };
        let _ = Connection::open(client, server, &state);
    }
}

impl Connection {
    fn open(client: TcpStream, server: &str, state: &Arc<State>) -> io::Result<()> {
        let server = TcpStream::connect(server)?;
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        let up = Arc::new(Self {
            client,
            server,
            request: Mutex::default(),
            silent: false.into(),
        });
        lock(&state.connections).push(Arc::downgrade(&up));
        let down = Arc::clone(&up);
        let state = Arc::downgrade(state);
        thread::spawn(move || up.pump(&up.client, |bytes| up.forward_request(bytes, &state)));
        thread::spawn(move || down.pump(&down.server, |bytes| down.forward_reply(bytes)));
        Ok(())
    }

    /// Gives all that is read to `forward`, which returns whether the connection stays open.
    fn pump(&self, mut from: &TcpStream, forward: impl Fn(&[u8]) -> bool) {
        let mut buffer = vec![0; 64 * 1024];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            if self.silent.load(Ordering::Relaxed) {
                continue;
            }
            let stays_open = forward(&buffer[..length]);
            if !stays_open {
                break;
            }
        }
        self.close();
    }

    /// Asks the script for a fault if these bytes begin a request.
    fn choose_fault(&self, bytes: &[u8], state: &Weak<State>) -> Option<NetworkFault> {
        let mut request = lock(&self.request);
        if request.is_some() {
            return None;
        }
        let fault = state.upgrade().and_then(|state| state.run_script(bytes));
        *request = Some(OpenRequest { fault });
        fault
    }

    fn forward_request(&self, bytes: &[u8], state: &Weak<State>) -> bool {
        match self.choose_fault(bytes, state) {
            Some(NetworkFault::Reply(reply)) => {
                let _ = (&self.client).write_all(reply.as_bytes());
                return false;
            }
            Some(NetworkFault::Hang(wait)) => {
                let _ = self.client.set_read_timeout(Some(wait));
                let _ = io::copy(&mut &self.client, &mut io::sink());
                return false;
            }
            Some(NetworkFault::Delay(wait)) => thread::sleep(wait),
            _ => {}
        }
        (&self.server).write_all(bytes).is_ok()
    }

    fn forward_reply(&self, bytes: &[u8]) -> bool {
        let request = lock(&self.request).take();
        let passed = match request.and_then(|request| request.fault) {
            Some(NetworkFault::TruncateReply) => &bytes[..bytes.len() / 2],
            Some(NetworkFault::DropReply) => &[],
            _ => bytes,
        };
        let is_written = (&self.client).write_all(passed).is_ok();
        is_written && passed.len() == bytes.len()
    }

    fn close(&self) {
        for stream in [&self.client, &self.server] {
            let _ = stream.shutdown(Shutdown::Both);
        }
    }
}

impl State {
    fn run_script(&self, request: &[u8]) -> Option<NetworkFault> {
        let mut script = lock(&self.script);
        script.as_mut().and_then(|script| script(request))
    }
}
