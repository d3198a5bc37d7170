//! The Oracle database that tests may use, and a link to it that can be cut.

use std::collections::BTreeMap;
use std::io;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use crate::http::lock;

/// The `ADB_*` settings that the `AF_TEST_ADB_*` variables give, with a table prefix that nobody else has.
pub fn settings() -> Option<BTreeMap<String, String>> {
    let given = std::env::vars()
        .filter_map(|(name, value)| Some((format!("ADB_{}", name.strip_prefix("AF_TEST_ADB_")?), value)));
    let mut settings: BTreeMap<_, _> = given.collect();
    if !settings.contains_key("ADB_DSN") {
        crate::skip_unless_ci(
            "there is no Oracle database or emulator; `tests/run` starts one where PostgreSQL 16 can be had",
        );
        return None;
    }
    settings.insert("ADB_TABLE_PREFIX".into(), format!("T{:08X}", fastrand::u32(..)));
    Some(settings)
}

/// Relays connections, and can drop them or fall silent.
pub struct Link {
    pub dsn: String,
    open: Arc<Mutex<Vec<TcpStream>>>,
    silent: Arc<Mutex<Vec<Arc<AtomicBool>>>>,
}

impl Link {
    /// `None` unless `dsn` is `127.0.0.1:port/service`: an encrypted connection cannot be relayed under another name.
    pub fn to(dsn: &str) -> Option<Self> {
        let (server, service) = dsn.split_once('/').filter(|(server, _)| server.starts_with("127.0.0.1:"))?;
        let listener = TcpListener::bind("127.0.0.1:0").expect("a free loopback port");
        let link = Self {
            dsn: format!("{}/{service}", listener.local_addr().ok()?),
            open: Arc::default(),
            silent: Arc::default(),
        };
        let (server, open, silent) = (server.to_owned(), Arc::clone(&link.open), Arc::clone(&link.silent));
        thread::spawn(move || -> io::Result<()> {
            for near in listener.incoming() {
                let (near, far, mute) =
                    (near?, TcpStream::connect(&server)?, Arc::new(AtomicBool::new(false)));
                lock(&open).extend([near.try_clone()?, far.try_clone()?]);
                lock(&silent).push(Arc::clone(&mute));
                for (from, to) in [(near.try_clone()?, far.try_clone()?), (far, near)] {
                    let mute = Arc::clone(&mute);
                    thread::spawn(move || relay(from, to, &mute));
                }
            }
            Ok(())
        });
        Some(link)
    }

    /// Closes every connection. New ones work.
    pub fn cut(&self) {
        for stream in lock(&self.open).drain(..) {
            let _ = stream.shutdown(Shutdown::Both);
        }
    }

    /// Swallows all that the open connections send, as a NAT that has forgotten them does.
    pub fn go_silent(&self) {
        lock(&self.silent).drain(..).for_each(|mute| mute.store(true, Ordering::Relaxed));
    }
}

fn relay(mut from: TcpStream, mut to: TcpStream, mute: &AtomicBool) -> io::Result<()> {
    use std::io::{Read, Write};

    to.set_nodelay(true)?;
    let mut buffer = vec![0; 64 * 1024];
    loop {
        match from.read(&mut buffer) {
            Ok(0) | Err(_) => return to.shutdown(Shutdown::Both),
            Ok(_) if mute.load(Ordering::Relaxed) => {}
            Ok(length) => to.write_all(&buffer[..length])?,
        }
    }
}
