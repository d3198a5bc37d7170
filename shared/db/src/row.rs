//! A row of a query's result. A missing column, or a value of the wrong type, is an error: a zero
//! in its place would be a wrong score.

use std::str::FromStr;

use af_model::time::Time;

use crate::{Error, Result, Value};

/// A row, whose values are read by column name.
pub struct Row<'a> {
    pub(crate) columns: &'a [String],
    pub(crate) values: Vec<Value>,
}

impl Row<'_> {
    /// Reads a column. To allow NULL, ask for an `Option`.
    pub fn get<T: FromValue>(&self, column: &str) -> Result<T> {
        let value = self.value(column)?;
        T::from_value(value).ok_or_else(|| mismatch(column, value, T::EXPECTED))
    }

    /// Borrows a column's text. NULL is the empty text, since that is how it is stored.
    pub fn text_or_empty(&self, column: &str) -> Result<&str> {
        match self.value(column)? {
            Value::Null => Ok(""),
            Value::Text(text) => Ok(text),
            other => Err(mismatch(column, other, String::EXPECTED)),
        }
    }

    /// Reads a column of text, and parses it.
    pub fn parse<T: FromStr>(&self, column: &str) -> Result<T> {
        self.parse_optional(column)?
            .ok_or_else(|| mismatch(column, &Value::Null, String::EXPECTED))
    }

    /// Reads a column of text that may be NULL, and parses it.
    pub fn parse_optional<T: FromStr>(&self, column: &str) -> Result<Option<T>> {
        let text = self.text_or_empty(column)?;
        if text.is_empty() {
            return Ok(None);
        }
        match text.parse() {
            Ok(value) => Ok(Some(value)),
            Err(_) => Err(Error::unreadable(
                column,
                "holds a value that this version does not know",
            )),
        }
    }

    fn value(&self, column: &str) -> Result<&Value> {
        let position = self
            .columns
            .iter()
            .position(|name| name.eq_ignore_ascii_case(column));
        position
            .and_then(|position| self.values.get(position))
            .ok_or_else(|| Error::unreadable(column, "is missing"))
    }
}

fn mismatch(column: &str, value: &Value, expected: &str) -> Error {
    let found = match value {
        Value::Null => "NULL",
        Value::Integer(_) | Value::Number(_) => "a number",
        Value::Text(_) => "text",
        Value::Time(_) => "a time",
    };
    Error::unreadable(
        column,
        format!("holds {found} where {expected} is expected"),
    )
}

/// A type that a column can be read as.
pub trait FromValue: Sized {
    /// The type's name in an error message.
    const EXPECTED: &str;

    /// Converts the value, or returns `None` if it is not of this type.
    fn from_value(value: &Value) -> Option<Self>;
}

impl<T: FromValue> FromValue for Option<T> {
    const EXPECTED: &str = T::EXPECTED;

    fn from_value(value: &Value) -> Option<Self> {
        match value {
            Value::Null => Some(None),
            value => T::from_value(value).map(Some),
        }
    }
}

impl FromValue for String {
    const EXPECTED: &str = "text";

    fn from_value(value: &Value) -> Option<Self> {
        match value {
            Value::Text(text) => Some(text.clone()),
            _ => None,
        }
    }
}

impl FromValue for f64 {
    const EXPECTED: &str = "a number";

    fn from_value(value: &Value) -> Option<Self> {
        match *value {
            Value::Integer(number) => Some(number as f64),
            Value::Number(number) => Some(number),
            _ => None,
        }
    }
}

impl FromValue for u64 {
    const EXPECTED: &str = "a count";

    fn from_value(value: &Value) -> Option<Self> {
        match *value {
            Value::Integer(number) => number.try_into().ok(),
            // Oracle has one type for all numbers.
            Value::Number(number) if number >= 0.0 && number.fract() == 0.0 => Some(number as u64),
            _ => None,
        }
    }
}

impl FromValue for u32 {
    const EXPECTED: &str = u64::EXPECTED;

    fn from_value(value: &Value) -> Option<Self> {
        u64::from_value(value)?.try_into().ok()
    }
}

impl FromValue for bool {
    const EXPECTED: &str = "0 or 1";

    fn from_value(value: &Value) -> Option<Self> {
        match u64::from_value(value)? {
            0 => Some(false),
            1 => Some(true),
            _ => None,
        }
    }
}

impl FromValue for Time {
    const EXPECTED: &str = "a time";

    fn from_value(value: &Value) -> Option<Self> {
        match value {
            Value::Time(time) => Some(*time),
            // SQLite keeps times as text.
            Value::Text(text) => text.parse().ok(),
            _ => None,
        }
    }
}
