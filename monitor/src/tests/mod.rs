//! Tests over HTTP on loopback, against a ledger that each test fills for itself.

mod api;
mod categories;
mod commands;
mod compare;
mod conversation;
mod crawl;
mod deliveries;
mod fixture;
mod ledger_only;
mod privacy;
mod problems;
mod reruns;
mod results;
mod schema;
mod search;
mod states;
mod trends;
