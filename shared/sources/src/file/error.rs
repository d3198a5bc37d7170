//! Why a row of a file cannot be taken in.

use std::io;

use af_model::fault::Fault;

use super::input::bad_input;
use super::spool::temporary_file_fault;
use crate::shapes::{ShapeError, TimeError};

/// Why a row cannot be taken in.
#[derive(Debug)]
pub enum RowError {
    /// The row or its file is broken. The text says how and gives the remedy. It quotes nothing
    /// that was said.
    Broken(String),
    /// The date under this key could have its day or its month first.
    UnknownDateOrder(String),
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
        let problem = match self {
            Self::Broken(problem) => problem,
            Self::UnknownDateOrder(key) => format!(
                "its {key} could have the day or the month first, and no date in the file shows \
                 which. Set `files.date_order` in trace_profiles.yaml to day_first or month_first"
            ),
            Self::Spool(error) => return temporary_file_fault(error),
        };
        bad_input(file_name, format!("row {row_number}: {problem}"))
    }
}

impl From<ShapeError> for RowError {
    fn from(error: ShapeError) -> Self {
        Self::Broken(match error {
            ShapeError::UnknownRole { key, name } => format!(
                "it has a `{key}` that is not known{}. Write user, assistant, tool or system, or \
                 list it in trace_profiles.yaml under `vocabulary.customer_roles`, `agent_roles`, \
                 `tool_roles` or `note_roles`",
                name.map(|name| format!(": `{name}`")).unwrap_or_default()
            ),
            ShapeError::NoRole(keys) => format!(
                "it has a message with the keys {keys}, and none of them gives a known role. List \
                 the key that says who spoke under `vocabulary.role` in trace_profiles.yaml"
            ),
            ShapeError::NoContent(keys) => format!(
                "it has a message with the keys {keys}, and no `content`. List the key that holds \
                 what was said under `vocabulary.content` in trace_profiles.yaml"
            ),
            ShapeError::NameForText { key, keys, term } => format!(
                "its `{key}` looks like a name or an id, and another of its keys {keys} has a \
                 sentence. List the key that holds what was said under `vocabulary.{term}` in \
                 trace_profiles.yaml. If that is `{key}`, rename it `{key}_message`"
            ),
            ShapeError::Time(key, TimeError::NotATime) => format!(
                "its {key} is not a time like 2026-08-13T14:02:11Z, or has its day and month the \
                 other way round than the file's other dates. Write the year first"
            ),
            ShapeError::Time(key, TimeError::UnknownOrder) => return Self::UnknownDateOrder(key),
        })
    }
}
