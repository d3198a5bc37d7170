//! One row of a file, whether that is JSON or a table.

use std::borrow::Cow;
use std::collections::BTreeMap;

use af_model::text::fold_key;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::json;
use crate::read::paths;
use crate::trace::Payload;

/// A row's fields, by their [folded](fold_key) keys. Reading a field takes it out of the row.
#[derive(Default)]
pub struct FileRow<'a>(BTreeMap<Cow<'a, str>, NamedField<'a>>);

struct NamedField<'a> {
    /// The key as it is written.
    key: Cow<'a, str>,
    field: Field<'a>,
}

/// The value of one field.
pub enum Field<'a> {
    /// JSON that is parsed only if the field is read.
    Unparsed(&'a RawValue),
    Parsed(Value),
    /// The value would have taken its row past the size limit, and was dropped.
    TooLarge,
}

impl Field<'_> {
    fn into_payload(self) -> Payload {
        match self {
            Self::Unparsed(raw) => json::parse(raw).into(),
            Self::Parsed(value) => value.into(),
            Self::TooLarge => Payload::TooLarge,
        }
    }
}

/// A row with all of its fields parsed, under their keys as they are written.
#[derive(Default)]
pub struct WholeRow {
    /// A field that was too large is null here.
    pub fields: Map<String, Value>,
    /// The keys of those fields.
    pub too_large: Vec<String>,
}

impl<'a> FileRow<'a> {
    /// Returns the row that `value` is, if it is an object.
    pub fn from_value(value: Value) -> Option<Self> {
        let Value::Object(fields) = value else {
            return None;
        };
        let mut row = Self::default();
        for (key, value) in fields {
            row.add(fold_key(&key), key, Field::Parsed(value));
        }
        Some(row)
    }

    /// Adds a field, unless the row has that key already. An export's own columns come before those
    /// of its scores, which can have any name.
    pub fn add(
        &mut self,
        folded_key: impl Into<Cow<'a, str>>,
        key: impl Into<Cow<'a, str>>,
        field: Field<'a>,
    ) {
        let key = key.into();
        let entry = self.0.entry(folded_key.into());
        entry.or_insert(NamedField { key, field });
    }

    /// Replaces a field with one that was too large.
    pub fn mark_too_large(&mut self, folded_key: &'a str) {
        self.0.remove(folded_key);
        self.add(folded_key, folded_key, Field::TooLarge);
    }

    pub fn has(&self, folded_key: &str) -> bool {
        self.0.contains_key(folded_key)
    }

    /// Iterates over the folded keys of the fields that have not been taken.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(|key| &**key)
    }

    /// Parses every field that has not been taken.
    pub fn into_whole(self) -> WholeRow {
        let mut whole = WholeRow::default();
        for NamedField { key, field } in self.0.into_values() {
            let value = match field.into_payload() {
                Payload::Json(value) => value,
                Payload::TooLarge => {
                    whole.too_large.push(key.to_string());
                    Value::Null
                }
            };
            whole.fields.insert(key.into_owned(), value);
        }
        whole
    }

    /// Takes a field that may hold JSON as text, which is how exports and tables keep it.
    pub fn take_payload(&mut self, key: &str) -> Payload {
        match self.take(key) {
            Payload::Json(value) => json::decode(value).into(),
            Payload::TooLarge => Payload::TooLarge,
        }
    }

    /// Takes the metadata.
    pub fn take_metadata(&mut self) -> Payload {
        match self.take("metadata") {
            Payload::Json(value) => metadata_in(value).into(),
            Payload::TooLarge => Payload::TooLarge,
        }
    }

    /// Takes the first of `keys` that the row has, as a list of tags.
    pub fn take_tags(&mut self, keys: &[&str]) -> Vec<String> {
        match keys.iter().find(|key| self.has(key)) {
            Some(key) => tags_in(self.take(key).json().clone()),
            None => Vec::new(),
        }
    }

    /// Takes a text or a number as text, without the spaces around it. A blank one is `None`.
    pub fn take_text(&mut self, key: &str) -> Option<String> {
        match self.take(key).json() {
            Value::String(text) if !text.trim().is_empty() => Some(text.trim().to_owned()),
            Value::Number(number) => Some(number.to_string()),
            _ => None,
        }
    }

    fn take(&mut self, key: &str) -> Payload {
        let named = self.0.remove(key);
        named.map_or_else(Payload::default, |named| named.field.into_payload())
    }
}

impl From<WholeRow> for FileRow<'static> {
    fn from(whole: WholeRow) -> Self {
        let mut row = Self::default();
        for key in whole.too_large {
            row.add(fold_key(&key), key, Field::TooLarge);
        }
        for (key, value) in whole.fields {
            row.add(fold_key(&key), key, Field::Parsed(value));
        }
        row
    }
}

/// Reads metadata, which may be JSON as text, as may each of its values.
pub fn metadata_in(value: Value) -> Value {
    let mut metadata = json::decode(value);
    if let Value::Object(fields) = &mut metadata {
        for value in fields.values_mut() {
            *value = json::decode(value.take());
        }
    }
    metadata
}

/// Reads tags, which are a list, a list as JSON, or a text with commas between them.
pub fn tags_in(value: Value) -> Vec<String> {
    match json::decode(value) {
        Value::Array(tags) => tags.iter().filter_map(paths::as_text).collect(),
        Value::String(tags) => tags.split(',').map(|tag| tag.trim().to_owned()).collect(),
        _ => Vec::new(),
    }
}
