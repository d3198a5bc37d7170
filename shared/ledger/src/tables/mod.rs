//! One module for each table.

pub mod day;
pub mod event;
pub mod finding;
pub mod instructions;
pub mod item;
pub mod metric;
pub mod result;
pub mod run;
pub mod run_row;
mod sample;
pub mod spend;
