//! Why a row of a file cannot be taken in.

use std::io;

use af_model::fault::Fault;

use super::input::bad_input;
use super::spool::temporary_file_fault;

/// Why a row cannot be taken in.
#[derive(Debug)]
pub enum RowError {
    /// The row or its file is broken. The text says how and gives the remedy. It quotes nothing of
    /// the row, which may be part of a conversation.
    Broken(String),
    /// The spool's temporary file cannot be written.
    Spool(io::Error),
}

impl RowError {
    /// Makes a [`RowError::Broken`].
    pub fn broken(problem: impl ToString) -> Self {
        Self::Broken(problem.to_string())
    }

    /// Returns the fault for this error in a file's row, counted from 1 below any header.
    pub fn into_fault(self, file_name: &str, row_number: u64) -> Fault {
        match self {
            Self::Broken(problem) => bad_input(file_name, format!("row {row_number}: {problem}")),
            Self::Spool(error) => temporary_file_fault(error),
        }
    }
}
