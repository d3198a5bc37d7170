//! The ledger's tests. The contract runs on SQLite, and on whichever Oracle the `AF_TEST_ADB_*`
//! variables name.

mod contract;
mod fixtures;
mod lint;
mod round_trips;
