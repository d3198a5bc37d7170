//! A database's errors, named for what the caller should do next.

use af_model::fault::{Fault, FaultKind};

/// Why a statement failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// What was to be created exists already.
    #[error("that key, table, column or index exists already")]
    Duplicate,
    /// The database cannot be reached or is busy. Trying again may help.
    #[error("{0}")]
    Unavailable(String),
    /// The database refused. Trying again will not help.
    #[error("{0}")]
    Refused(String),
    /// A row does not hold what was expected. The message never quotes the value, which may be
    /// part of a conversation.
    #[error(
        "the column {column} {problem}. If a newer af-evaluator wrote it, upgrade this one; \
         otherwise correct the row"
    )]
    Unreadable {
        /// The column's name.
        column: String,
        /// What is wrong, as the rest of a sentence about the column.
        problem: String,
    },
}

/// The result of work on a connection.
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// Makes an [`Error::Unreadable`].
    pub fn unreadable(column: &str, problem: impl Into<String>) -> Self {
        Self::Unreadable {
            column: column.to_owned(),
            problem: problem.into(),
        }
    }
}

/// Treats a duplicate as success, for a write that another runner or an earlier try may have done.
pub fn ignore_duplicate<T>(result: Result<T>) -> Result<()> {
    match result {
        Ok(_) | Err(Error::Duplicate) => Ok(()),
        Err(error) => Err(error),
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        let kind = match error {
            Error::Refused(_) | Error::Unreadable { .. } => FaultKind::Misconfigured,
            Error::Duplicate | Error::Unavailable(_) => FaultKind::Outage,
        };
        kind.because(format!("the ledger cannot be used: {error}"))
    }
}
