//! The pure core: what a turn, a sample, a prompt, a verdict, a run and a row of the file are.
//! Nothing here reads a clock, a file or a socket.
//!
//! The modules are listed in dependency order. Each uses only those above it, and a test checks
//! that.

#![warn(missing_docs)]

mod spelled;

pub mod text;

pub mod fault;

pub mod time;

pub mod mask;

pub mod conversation;

pub mod dialogue;

pub mod ids;

pub mod collection;

pub mod judging;

pub mod stats;

pub mod analysis;

pub mod comparison;

pub mod export;

pub mod run;

pub mod problems;

#[cfg(test)]
mod tests;
