//! Turns the ledger's values into the text, colours and shapes that the pages show. Nothing here
//! reads the ledger or the clock.

pub mod badge;
pub mod chart;
pub mod format;
pub mod heading;
pub mod links;
pub mod tile;
pub mod verdict;
