//! Stand-ins for the services that the evaluator talks to, and invented days of traces to feed them.
//!
//! Each server runs on its own thread, listens on loopback and stops when dropped, so plain and
//! async tests can both use it.
#![expect(clippy::expect_used, clippy::panic, reason = "a broken fixture should stop the test that made it")]

pub mod aws;
pub mod days;
pub mod http;
pub mod lambda;
pub mod langfuse;
pub mod llm;

mod values;
