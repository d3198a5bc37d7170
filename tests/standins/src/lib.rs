//! Stand-ins for the services that the evaluator talks to, and invented traces to feed them.
//!
//! Each server runs on its own thread, listens on loopback and stops when dropped, so plain and
//! async tests can both use it.
#![expect(
    clippy::expect_used,
    clippy::panic,
    reason = "a broken fixture should stop the test that made it"
)]

pub mod aws;
pub mod days;
pub mod gcs;
pub mod http;
pub mod lambda;
pub mod langfuse;
pub mod llm;
pub mod network;
pub mod oracle;
pub mod relay;

mod values;

/// Says why a test is skipped, past the test runner's capture. In CI it fails the test instead.
pub fn skip_unless_ci(why: &str) {
    use std::io::Write;

    assert!(std::env::var("CI").as_deref() != Ok("true"), "{why}");
    let _ = writeln!(std::io::stderr(), "skipped: {why}");
}
