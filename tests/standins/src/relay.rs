//! Stands between the product and any server on loopback, and makes things go wrong on the way.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::Duration;

use crate::http::lock;

const LOOPBACK: &str = "127.0.0.1:";

/// What becomes of one request. All but `Late` then close the connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mishap {
    /// The server never hears of it, and the client gets these bytes.
    Reply(&'static str),
    /// Neither side hears anything, for so long or until the client gives up.
    Hang(Duration),
    /// It reaches the server this much later.
    Late(Duration),
    /// The server does its work, and the client gets half of what it first sends.
    Truncate,
    /// The server does its work, and the client gets nothing.
    Swallow,
}

type Script = Box<dyn FnMut(&[u8]) -> Option<Mishap> + Send>;

pub struct Relay {
    /// The address that it was given, with its own port.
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
    /// Set from a request's first bytes until its reply's.
    request: Mutex<Option<Option<Mishap>>>,
    silent: AtomicBool,
}

impl Relay {
    /// `address` is a URL or a connect string. `None` unless it names 127.0.0.1, since an encrypted connection
    /// cannot be relayed under another name.
    pub fn to(address: &str) -> Option<Self> {
        let (start, rest) = address.split_once(LOOPBACK)?;
        let end = rest.trim_start_matches(|c: char| c.is_ascii_digit());
        let server = format!("{LOOPBACK}{}", rest.strip_suffix(end)?);
        let listener = TcpListener::bind("127.0.0.1:0").expect("a free loopback port");
        let (port, state) = (listener.local_addr().ok()?.port(), Arc::<State>::default());
        let shared = Arc::downgrade(&state);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Some(state) = shared.upgrade() else {
                    return;
                };
                let _ = Connection::open(client, &server, &state);
            }
        });
        Some(Self {
            address: format!("{start}{LOOPBACK}{port}{end}"),
            port,
            state,
        })
    }

    /// The script is shown the first bytes of each request.
    pub fn script(&self, script: impl FnMut(&[u8]) -> Option<Mishap> + Send + 'static) {
        *lock(&self.state.script) = Some(Box::new(script));
    }

    /// Closes every connection. New ones work.
    pub fn cut(&self) {
        self.open().for_each(|connection| connection.close());
    }

    /// Swallows all that the open connections send, as a NAT that has forgotten them does.
    pub fn go_silent(&self) {
        self.open()
            .for_each(|connection| connection.silent.store(true, Ordering::Relaxed));
    }

    fn open(&self) -> impl Iterator<Item = Arc<Connection>> {
        lock(&self.state.connections)
            .clone()
            .into_iter()
            .filter_map(|connection| connection.upgrade())
    }
}

impl Drop for Relay {
    /// A connection wakes the listener, which then finds its state gone.
    fn drop(&mut self) {
        self.cut();
        self.state = Arc::default();
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

impl Connection {
    fn open(client: TcpStream, server: &str, state: &Arc<State>) -> io::Result<()> {
        let server = TcpStream::connect(server)?;
        client
            .set_nodelay(true)
            .and_then(|()| server.set_nodelay(true))?;
        let up = Arc::new(Self {
            client,
            server,
            request: Mutex::default(),
            silent: false.into(),
        });
        lock(&state.connections).push(Arc::downgrade(&up));
        let (down, state) = (Arc::clone(&up), Arc::downgrade(state));
        thread::spawn(move || up.pump(&up.client, |bytes| up.ask(bytes, &state)));
        thread::spawn(move || down.pump(&down.server, |bytes| down.answer(bytes)));
        Ok(())
    }

    /// `pass` says whether the connection goes on.
    fn pump(&self, mut from: &TcpStream, pass: impl Fn(&[u8]) -> bool) {
        let mut buffer = vec![0; 64 * 1024];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            if !self.silent.load(Ordering::Relaxed) && !pass(&buffer[..length]) {
                break;
            }
        }
        self.close();
    }

    fn ask(&self, bytes: &[u8], state: &Weak<State>) -> bool {
        let mut fate = None;
        lock(&self.request).get_or_insert_with(|| {
            fate = state
                .upgrade()
                .and_then(|state| lock(&state.script).as_mut()?(bytes));
            fate
        });
        match fate {
            Some(Mishap::Reply(reply)) => drop((&self.client).write_all(reply.as_bytes())),
            Some(Mishap::Hang(wait)) => {
                let _ = self.client.set_read_timeout(Some(wait));
                let _ = io::copy(&mut &self.client, &mut io::sink());
            }
            _ => {
                if let Some(Mishap::Late(wait)) = fate {
                    thread::sleep(wait);
                }
                return (&self.server).write_all(bytes).is_ok();
            }
        }
        false
    }

    fn answer(&self, bytes: &[u8]) -> bool {
        let passed = match lock(&self.request).take().flatten() {
            Some(Mishap::Truncate) => &bytes[..bytes.len() / 2],
            Some(Mishap::Swallow) => &[],
            _ => bytes,
        };
        (&self.client).write_all(passed).is_ok() && passed.len() == bytes.len()
    }

    fn close(&self) {
        for stream in [&self.client, &self.server] {
            let _ = stream.shutdown(Shutdown::Both);
        }
    }
}
