//! End-to-end tests: the real binary against stand-in servers on loopback.

#![expect(
    clippy::unwrap_used,
    clippy::panic,
    reason = "a test's helpers fail by panicking"
)]

mod agent_judges;
mod alarms;
mod alert_rules;
mod aws;
mod backfill;
mod captured;
mod commands;
mod compare;
mod deployment;
mod digest;
mod dimensions;
mod docs;
#[cfg(unix)]
mod faults;
mod files;
mod framework;
mod judge;
mod labels;
mod langfuse;
mod langfuse_servers;
#[cfg(unix)]
mod limits;
mod missed_days;
mod monitor;
mod monitor_commands;
mod nightly;
mod numbers;
mod periods;
mod precision;
mod privacy;
mod problems;
mod prompts;
mod providers;
mod quota;
mod reading;
mod released;
mod reruns;
mod resuming;
mod reuse;
mod shared_project;
mod unanswered;
mod world;
