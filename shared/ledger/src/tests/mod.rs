//! The ledger's tests. The contract runs on SQLite, and on whichever Oracle the `AF_TEST_ADB_*`
//! variables name.

#[macro_use]
mod contract;
mod fixtures;
mod lint;
mod problems;
mod round_trips;
