//! What each of Oracle's client libraries has to provide, and what they share.

use std::ops::ControlFlow;
use std::time::Duration;

use crate::driver::Ending;
use crate::{Row, Value};

/// The ORA numbers that mean that the session is gone, or that the server takes none just now.
const SESSION_LOST: [u32; 27] = [
    18, 20, 28, 1012, 1033, 1034, 1089, 1092, 2396, 3113, 3114, 3135, 12170, 12514, 12516, 12519,
    12520, 12528, 12537, 12541, 12543, 12545, 12547, 12560, 12570, 12571, 25408,
];

/// A logged-in connection. Nothing commits by itself.
pub trait Session: Send {
    /// Runs a statement once for each row of values, and returns the number of rows changed.
    fn execute(&mut self, sql: &str, rows: &[&[Value]]) -> SessionResult<u64>;

    /// Runs a query, and gives each row to `visit` until that breaks.
    fn query(
        &mut self,
        sql: &str,
        values: &[Value],
        rows_per_fetch: u32,
        visit: &mut dyn FnMut(&Row) -> ControlFlow<()>,
    ) -> SessionResult<()>;

    /// Commits or rolls back.
    fn end(&mut self, ending: Ending) -> SessionResult<()>;

    /// Limits the time of each later call.
    fn set_timeout(&mut self, timeout: Duration) -> SessionResult<()>;

    /// Checks that the server still answers.
    fn ping(&mut self) -> SessionResult<()>;
}

pub type SessionResult<T> = Result<T, SessionError>;

/// An error of either library.
pub enum SessionError {
    /// The server's own error, with its ORA number.
    Server(u32, String),
    /// The server could not be reached, or stopped answering.
    Network(String),
    /// Something on this side is wrong: a setting, a wallet or a missing library.
    Setup(String),
}

impl SessionError {
    /// Returns whether only a new connection can help.
    pub fn ends_session(&self) -> bool {
        match self {
            Self::Server(code, _) => SESSION_LOST.contains(code),
            Self::Network(_) => true,
            Self::Setup(_) => false,
        }
    }

    pub fn message(&self) -> &str {
        let (Self::Server(_, message) | Self::Network(message) | Self::Setup(message)) = self;
        message
    }
}

/// Returns a value of each column that shows its type. An array is bound column by column, so its
/// NULLs need that type too.
pub fn type_examples<'a>(rows: &[&'a [Value]]) -> Vec<&'a Value> {
    let width = rows.first().map_or(0, |row| row.len());
    let example_of = |column: usize| {
        let mut values = rows.iter().map(|row| &row[column]);
        values
            .find(|value| **value != Value::Null)
            .unwrap_or(&Value::Null)
    };
    (0..width).map(example_of).collect()
}

/// Writes a number in decimal, because a binary 0.8 would be stored as 0.80000000000000004.
pub fn decimal(number: f64) -> String {
    ((number * 1e12).round() / 1e12).to_string()
}
