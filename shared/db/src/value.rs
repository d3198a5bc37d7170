//! The values that are bound to statements.

use std::borrow::Cow;

use af_model::ids::{ItemId, ResultId, RunId};
use af_model::time::Time;

/// A value in a statement or in a row.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// SQL's NULL. Oracle stores an empty string as NULL, so it is NULL on every database.
    Null,
    /// A whole number.
    Integer(i64),
    /// Any other number.
    Number(f64),
    /// Text that is not empty.
    Text(String),
    /// An instant.
    Time(Time),
}

/// The values of a statement, by name. Names are compared without regard to case.
#[derive(Clone, Debug, Default)]
pub struct Params(pub Vec<(Cow<'static, str>, Value)>);

/// Makes [`Params`], as in `params![run_id = &run.id, limit = 10]`.
#[macro_export]
macro_rules! params {
    ($($name:ident = $value:expr),* $(,)?) => {
        $crate::Params(vec![$((stringify!($name).into(), $crate::Value::from($value))),*])
    };
}

impl Params {
    /// Adds a value.
    pub fn push(&mut self, name: impl Into<Cow<'static, str>>, value: impl Into<Value>) {
        self.0.push((name.into(), value.into()));
    }

    /// Returns these values and the `others`.
    pub fn and(mut self, others: Self) -> Self {
        self.0.extend(others.0);
        self
    }
}

/// This lets work that may be retried lend its values.
impl From<&Params> for Params {
    fn from(params: &Params) -> Self {
        params.clone()
    }
}

impl Value {
    /// Returns the size of the value's text, or zero if it is not text.
    pub(crate) fn text_bytes(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            _ => 0,
        }
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        if text.is_empty() {
            Self::Null
        } else {
            Self::Text(text)
        }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<&String> for Value {
    fn from(text: &String) -> Self {
        text.clone().into()
    }
}

impl From<&RunId> for Value {
    fn from(id: &RunId) -> Self {
        id.as_str().into()
    }
}

impl From<&ItemId> for Value {
    fn from(id: &ItemId) -> Self {
        id.to_string().into()
    }
}

impl From<&ResultId> for Value {
    fn from(id: &ResultId) -> Self {
        id.to_string().into()
    }
}

impl From<u64> for Value {
    fn from(number: u64) -> Self {
        Self::Integer(i64::try_from(number).unwrap_or(i64::MAX))
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self::Integer(flag.into())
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
