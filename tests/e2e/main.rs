//! End-to-end tests: the real binary against stand-in servers on loopback.

#![expect(
    clippy::unwrap_used,
    clippy::panic,
    reason = "a test's helpers fail by panicking"
)]

mod agent_judges;
mod aws;
mod captured;
mod commands;
mod compare;
mod deployment;
mod docs;
#[cfg(unix)]
mod faults;
mod files;
mod framework;
mod judge;
mod langfuse;
#[cfg(unix)]
mod limits;
mod monitor;
mod monitor_commands;
mod nightly;
mod numbers;
mod quota;
mod released;
mod reruns;
mod resuming;
mod unanswered;
mod world;
