//! Turns the ledger's values into the text, colours and shapes that the pages show. Nothing here
//! reads the ledger or the clock.

pub mod badge;
pub mod chart;
pub mod commands;
pub mod finding;
pub mod format;
pub mod heading;
pub mod json;
pub mod links;
pub mod notice;
pub mod problem;
pub mod tile;
pub mod verdict;
