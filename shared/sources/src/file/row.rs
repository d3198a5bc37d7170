//! One row of a file, whether that is JSON or a table.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use af_model::text::fold_key;
use af_model::time::{Time, parse_instant};
use chrono_tz::Tz;
use serde_json::Value;
use serde_json::value::RawValue;

use super::error::RowError;
use crate::json;
use crate::trace::Payload;

/// A number in one of these ranges is a time from 2001 to 2286. Any other could be something else,
/// such as 20260813.
const EPOCH_SECONDS: Range<f64> = 1e9..1e10;
const EPOCH_MILLISECONDS: Range<f64> = 1e12..1e13;

/// A row's fields, by their [folded](fold_key) keys. Reading a field takes it out of the row.
#[derive(Default)]
pub struct FileRow<'a>(BTreeMap<Cow<'a, str>, Field<'a>>);

/// The value of one field.
pub enum Field<'a> {
    /// JSON that is parsed only if the field is read.
    Unparsed(&'a RawValue),
    Parsed(Value),
    /// The value would have taken its row past the size limit, and was dropped.
    TooLarge,
}

impl<'a> FileRow<'a> {
    /// Returns the row that `value` is, if it is an object.
    pub fn from_value(value: Value) -> Option<Self> {
        let Value::Object(fields) = value else {
            return None;
        };
        let mut row = Self::default();
        for (key, value) in fields {
            row.add(fold_key(&key), Field::Parsed(value));
        }
        Some(row)
    }

    /// Adds a field, unless the row has that key already. An export's own columns come before those
    /// of its scores, which can have any name.
    pub fn add(&mut self, folded_key: impl Into<Cow<'a, str>>, field: Field<'a>) {
        self.0.entry(folded_key.into()).or_insert(field);
    }

    /// Replaces a field with one that was too large.
    pub fn mark_too_large(&mut self, folded_key: &'a str) {
        self.0.insert(folded_key.into(), Field::TooLarge);
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    /// Returns the first of `keys` that the row has.
    pub fn first_of<'k>(&self, keys: &[&'k str]) -> Option<&'k str> {
        keys.iter().copied().find(|key| self.has(key))
    }

    /// Iterates over the keys that have not been taken.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(|key| &**key)
    }

    /// Takes a field that may hold JSON as text, which is how exports and tables keep it.
    pub fn take_payload(&mut self, key: &str) -> Payload {
        match self.take(key) {
            Payload::Json(value) => json::decode(value).into(),
            Payload::TooLarge => Payload::TooLarge,
        }
    }

    /// Takes the metadata. Each of its values may hold JSON as text too.
    pub fn take_metadata(&mut self) -> Payload {
        let mut metadata = self.take_payload("metadata");
        if let Payload::Json(Value::Object(fields)) = &mut metadata {
            for value in fields.values_mut() {
                *value = json::decode(value.take());
            }
        }
        metadata
    }

    /// Takes a text or a number as text, without the spaces around it. A blank one is `None`.
    pub fn take_text(&mut self, key: &str) -> Option<String> {
        match self.take(key).json() {
            Value::String(text) if !text.trim().is_empty() => Some(text.trim().to_owned()),
            Value::Number(number) => Some(number.to_string()),
            _ => None,
        }
    }

    /// Takes a time that is written year first, or as seconds or milliseconds since 1970. `zone` is
    /// for one that names no zone.
    pub fn take_time(&mut self, key: &str, zone: Tz) -> Result<Option<Time>, RowError> {
        let Some(text) = self.take_text(key) else {
            return Ok(None);
        };
        match parse_time(&text, zone) {
            Some(time) => Ok(Some(time)),
            None => Err(RowError::Broken(format!(
                "its {key} is not a time like 2026-08-13T14:02:11Z. Write the year first, since \
                 01/02 could be either month"
            ))),
        }
    }

    fn take(&mut self, key: &str) -> Payload {
        match self.0.remove(key) {
            Some(Field::Unparsed(raw)) => json::parse(raw).into(),
            Some(Field::Parsed(value)) => value.into(),
            Some(Field::TooLarge) => Payload::TooLarge,
            None => Payload::default(),
        }
    }
}

fn parse_time(text: &str, zone: Tz) -> Option<Time> {
    if let Ok(time) = text.parse() {
        return Some(time);
    }
    if let Ok(time) = parse_instant(text, zone) {
        return Some(time);
    }
    let number: f64 = text.parse().ok()?;
    if EPOCH_SECONDS.contains(&number) {
        Time::from_timestamp_millis((number * 1000.0).round() as i64)
    } else if EPOCH_MILLISECONDS.contains(&number) {
        Time::from_timestamp_millis(number as i64)
    } else {
        None
    }
}
