//! One module for each table.

pub mod day;
pub mod event;
pub mod finding;
pub mod grouping;
pub mod instructions;
pub mod item;
pub mod metric;
pub mod naming_lease;
pub mod occurrence;
pub mod problem;
pub mod result;
pub mod run;
pub mod run_row;
mod sample;
pub mod spend;
