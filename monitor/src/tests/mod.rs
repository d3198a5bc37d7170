//! Tests over HTTP on loopback, against a ledger that each test fills for itself.

mod fixture;
mod reruns;
mod results;
mod schema;
mod states;
