//! Finds, starts, waits for and stops other programs.

use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::project;

const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// This is long enough for a machine that other tests keep busy.
const WAIT_TIMEOUT: Duration = Duration::from_secs(120);
/// A server that has not ended this long after SIGTERM is killed.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(10);

/// What a program that has ended left behind.
pub struct Ran {
    /// This is -1 if a signal ended the program.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    /// Waits for the program to end.
    pub fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    /// Asserts the exit status.
    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        assert_eq!(self.code, code, "{}\n{}", self.stdout, self.stderr);
        self
    }

    /// Asserts the exit status, and parses the standard output.
    #[track_caller]
    pub fn json(&self, code: i32) -> Value {
        serde_json::from_str(&self.exits(code).stdout).unwrap()
    }

    /// Returns the standard output and then the standard error.
    pub fn output(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }
}

/// Returns the path of one of the workspace's programs.
pub fn binary(name: &str) -> PathBuf {
    Path::new(env!("CARGO_BIN_EXE_af-evaluator")).with_file_name(name)
}

/// Finds a program that `tests/tools` installs. Without it a test is skipped, but never in CI.
pub fn tool(relative: &str) -> Option<PathBuf> {
    let path = project("target/tools").join(relative);
    if !path.exists() {
        let why = format!("{} is not installed; `tests/run` does that", path.display());
        af_standins::skip_unless_ci(&why);
        return None;
    }
    Some(path)
}

/// A server that is another program. It ends with the test.
pub struct Service {
    child: Child,
    pub port: u16,
}

impl Service {
    /// Starts the server and waits until it listens. `command` is given a free loopback port.
    pub fn start(command: impl FnOnce(u16) -> Command) -> Self {
        let port = free_port();
        let mut child = command(port)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        wait_until("the server listens", || {
            assert_eq!(child.try_wait().unwrap(), None, "the server ended");
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        Self { child, port }
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }
}

impl Drop for Service {
    /// Sends SIGTERM first, so that the server ends what it has started.
    fn drop(&mut self) {
        terminate(&self.child);
        let asked = Instant::now();
        while is_running(&mut self.child) && asked.elapsed() < SHUTDOWN_TIMEOUT {
            std::thread::sleep(POLL_INTERVAL);
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn free_port() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.local_addr().unwrap().port()
}

pub fn is_running(child: &mut Child) -> bool {
    child.try_wait().unwrap().is_none()
}

/// Kills the program and waits until it is gone.
pub fn kill(child: &mut Child) {
    child.kill().unwrap();
    child.wait().unwrap();
}

pub fn terminate(child: &Child) {
    signal(child.id(), "TERM");
}

pub fn signal(process: u32, name: &str) {
    Command::new("sh")
        .args(["-c", &format!("kill -{name} {process}")])
        .status()
        .unwrap();
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(
            started.elapsed() < WAIT_TIMEOUT,
            "gave up waiting until {what}"
        );
        std::thread::sleep(POLL_INTERVAL);
    }
}
