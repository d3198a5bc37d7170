//! Reads what a chat's row says besides its messages.

use af_config::Term;
use af_model::text::fold_key;
use serde_json::{Map, Value};

use crate::file::row::{WholeRow, metadata_in, tags_in};
use crate::read::paths::as_text;
use crate::shapes::{Fields, Shapes, TimeError, describe_keys, is_prose};
use crate::trace::{Payload, Trace};

/// Returns the row's metadata, environment and the like, as a trace with no id, time or text.
pub fn of(row: &WholeRow, fields: &Fields, shapes: Shapes) -> Trace {
    let text = |value| as_text(value).map(|text| text.trim().to_owned());
    let mut facts = Trace::default();
    let mut metadata = Map::new();
    for (key, value) in &row.fields {
        match &*fold_key(key) {
            "environment" => facts.environment = text(value),
            "release" => facts.deployment.release = text(value),
            "userid" => facts.user_id = text(value),
            "tags" => facts.tags = tags_in(value.clone()),
            "metadata" => {
                if let Value::Object(own) = metadata_in(value.clone()) {
                    metadata = own;
                }
            }
            _ => {}
        }
    }
    for field in fields.all(Term::ChatMetadata) {
        let mut names = shapes.lexicon.spellings(Term::ChatMetadata).iter();
        if let Some(name) = names.find(|name| fold_key(name) == fold_key(field.key))
            && let Some(text) = text(field.value)
        {
            metadata.insert(name.clone(), text.into());
        }
    }
    if row.too_large.iter().any(|key| fold_key(key) == "metadata") {
        facts.metadata = Payload::TooLarge;
    } else if !metadata.is_empty() {
        facts.metadata = Value::Object(metadata).into();
    }
    facts
}

/// Returns the unknown keys that hold a number or a single word, as a session's id is.
pub fn keys_of_ids(object: &Map<String, Value>, shapes: Shapes) -> Option<String> {
    let could_be_id = |key: &str, value: &Value| {
        let is_known = shapes.lexicon.knows(key)
            || matches!(&*fold_key(key), "" | "environment" | "release" | "userid");
        !is_known && !value.is_boolean() && as_text(value).is_some_and(|text| !is_prose(&text))
    };
    let fields = object.iter().filter(|(key, value)| could_be_id(key, value));
    let mut keys = fields.map(|(key, _)| key.as_str()).peekable();
    keys.peek()?;
    Some(describe_keys(keys))
}

/// Returns the key of a field that holds a date, and is not what was said.
pub fn key_of_time(object: &Map<String, Value>, shapes: Shapes) -> Option<String> {
    let said = [Term::Content, Term::TurnMessage, Term::TurnAnswer];
    let is_time = |key: &str, text: &str| {
        text.starts_with(|c: char| c.is_ascii_digit())
            && text.contains([':', '-', '/'])
            && shapes.lexicon.first_of(&said, key).is_none()
            && shapes.time_format.parse(text) != Err(TimeError::NotATime)
    };
    let mut fields = object.iter();
    let (key, _) = fields.find(|(key, value)| is_time(key, value.as_str().unwrap_or_default()))?;
    Some(key.clone())
}
