//! Tests over HTTP on loopback, against a ledger that each test fills for itself.

mod api;
mod commands;
mod compare;
mod conversation;
mod crawl;
mod deliveries;
mod fixture;
mod privacy;
mod problems;
mod reruns;
mod results;
mod schema;
mod search;
mod states;
mod trends;
