//! The seam between the ledger and a database: values, rows, errors, and five operations.

use af_model::fault::{Fault, FaultKind};
use af_model::window::Time;

/// A blocking connection. Outside `begin` and `finish`, each statement commits by itself.
pub trait Driver: Send {
    fn dialect(&self) -> &'static Dialect;
    /// Returns the number of rows changed.
    fn execute(&mut self, sql: &str, values: &[Value]) -> Result<u64>;
    /// Runs one statement for each row of values, as an array where the database has them.
    fn batch(&mut self, sql: &str, rows: &[Vec<Value>]) -> Result<()>;
    /// Hands over the rows as they arrive.
    fn query(
        &mut self,
        sql: &str,
        values: &[Value],
        each: &mut dyn FnMut(Row) -> Result<()>,
    ) -> Result<()>;
    fn begin(&mut self) -> Result<()>;
    fn finish(&mut self, commit: bool) -> Result<()>;
}

/// All that the ledger's SQL says differently from one database to another.
pub struct Dialect {
    /// The placeholder for the nth value, from 1.
    pub bind: fn(usize) -> String,
    /// Wraps a placeholder that holds a time.
    pub time: fn(&str) -> String,
    /// The clause that keeps only the first rows, given the placeholder for their number.
    pub first: fn(&str) -> String,
    pub column_type: fn(Type) -> String,
    /// Lists the column names of the table that is bound to it.
    pub columns: &'static str,
    /// Statements that take deleted text out of the database's own files.
    pub erase_freed: &'static [&'static str],
}

#[derive(Clone, Copy, Debug)]
pub enum Type {
    /// At most this many bytes.
    Text(usize),
    /// Cannot be compared, sorted or grouped, and is bound last.
    LongText,
    Whole,
    Number,
    Time,
    /// A primary key that the database counts up.
    Identity,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Null,
    Whole(i64),
    Number(f64),
    Text(String),
    Time(Time),
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("that key, table, column or index exists already")]
    Duplicate,
    #[error("{0}")]
    Unavailable(String),
    /// Asking again will not help.
    #[error("{0}")]
    Refused(String),
}

pub type Result<T> = std::result::Result<T, Error>;

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        let kind = if matches!(error, Error::Refused(_)) {
            FaultKind::Misconfigured
        } else {
            FaultKind::Outage
        };
        kind.because(format!("the ledger cannot be used: {error}"))
    }
}

/// Oracle stores an empty string as NULL, so it is NULL everywhere.
impl From<&str> for Value {
    fn from(text: &str) -> Self {
        if text.is_empty() {
            Self::Null
        } else {
            Self::Text(text.to_owned())
        }
    }
}

impl From<&String> for Value {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}

impl From<u64> for Value {
    fn from(number: u64) -> Self {
        Self::Whole(i64::try_from(number).unwrap_or(i64::MAX))
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self::Whole(flag.into())
    }
}

impl From<f64> for Value {
    fn from(number: f64) -> Self {
        Self::Number(number)
    }
}

impl From<Time> for Value {
    fn from(time: Time) -> Self {
        Self::Time(time)
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl Value {
    pub fn json(value: &impl serde::Serialize) -> Self {
        serde_json::to_string(value).map_or(Self::Null, Self::Text)
    }
}

/// A row of a result, read from left to right.
pub struct Row(pub std::vec::IntoIter<Value>);

impl Row {
    pub fn maybe_text(&mut self) -> Option<String> {
        match self.0.next()? {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn text(&mut self) -> String {
        self.maybe_text().unwrap_or_default()
    }

    pub fn maybe_number(&mut self) -> Option<f64> {
        match self.0.next()? {
            Value::Whole(number) => Some(number as f64),
            Value::Number(number) => Some(number),
            _ => None,
        }
    }

    pub fn maybe_whole(&mut self) -> Option<u64> {
        self.maybe_number().map(|number| number as u64)
    }

    pub fn whole(&mut self) -> u64 {
        self.maybe_whole().unwrap_or(0)
    }

    pub fn maybe_time(&mut self) -> Option<Time> {
        match self.0.next()? {
            Value::Time(time) => Some(time),
            Value::Text(text) => text.parse().ok(),
            _ => None,
        }
    }

    pub fn time(&mut self) -> Result<Time> {
        self.maybe_time().ok_or_else(|| unreadable("a time"))
    }

    pub fn maybe_parsed<T: std::str::FromStr>(&mut self) -> Result<Option<T>> {
        self.maybe_text()
            .map(|text| text.parse().map_err(|_| unreadable(&format!("`{text}`"))))
            .transpose()
    }

    pub fn parsed<T: std::str::FromStr>(&mut self) -> Result<T> {
        self.maybe_parsed()?
            .ok_or_else(|| unreadable("an empty value"))
    }

    pub fn json<T: serde::de::DeserializeOwned>(&mut self) -> Result<Option<T>> {
        // The parser's message can quote the value, which may be part of a conversation.
        self.maybe_text()
            .map(|text| serde_json::from_str(&text).map_err(|_| unreadable("JSON")))
            .transpose()
    }
}

fn unreadable(what: &str) -> Error {
    Error::Refused(format!("a row holds {what} that this version cannot read"))
}
