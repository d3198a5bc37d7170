//! Describes a payload of no known shape, so that a message can name its keys.

use af_model::dialogue::Role;
use serde_json::Value;

use super::logged::UnknownShape;
use super::text::NOT_LOGGED;
use super::{Context, Logged, Reach, ShapeError, Shapes, decoded, describe_keys};
use crate::read::paths::{as_text, has_content};

/// Of an unknown shape, this many texts are kept to be compared with other steps.
const MAX_UNKNOWN_TEXTS: usize = 32;
/// A list of messages is looked for under this many keys.
const MAX_LIST_DEPTH: usize = 2;

impl Shapes<'_> {
    /// Describes a payload in which no message was found.
    pub(super) fn unknown(&self, value: &Value, context: Context) -> Logged {
        let value = decoded(value);
        if value.is_string() || !has_content(&value) {
            return Logged::default();
        }
        let mut texts = Vec::new();
        collect_texts(&value, &mut texts);
        // Such an object is a response whose body was streamed, and was never logged.
        if context.is_output() && texts.iter().any(|text| self.stands_for_object(text)) {
            return Logged::plain(Role::Agent, vec![NOT_LOGGED]).unwrap_or_default();
        }
        let mut keys = Vec::new();
        collect_keys(&value, "", &mut keys);
        let mut keys = describe_keys(keys.iter().map(String::as_str));
        if let Some(role) = self.unknown_role_in(&value, 0) {
            keys += &format!(" with the role `{role}`");
        }
        Logged {
            unknown: Some(UnknownShape { keys, texts }),
            ..Logged::default()
        }
    }

    fn unknown_role_in(&self, value: &Value, depth: usize) -> Option<String> {
        match value {
            Value::Array(entries) => {
                match self.raw_list(entries, Reach::LastTwoTurns, 0).problem? {
                    ShapeError::UnknownRole { name, .. } => name,
                    _ => None,
                }
            }
            Value::Object(fields) if depth < MAX_LIST_DEPTH => fields
                .values()
                .find_map(|inner| self.unknown_role_in(inner, depth + 1)),
            _ => None,
        }
    }
}

fn collect_texts(value: &Value, texts: &mut Vec<String>) {
    match value {
        _ if texts.len() >= MAX_UNKNOWN_TEXTS => {}
        Value::Array(items) => items.iter().for_each(|item| collect_texts(item, texts)),
        Value::Object(fields) => fields.values().for_each(|item| collect_texts(item, texts)),
        Value::String(_) => texts.extend(as_text(value)),
        _ => {}
    }
}

/// Lists an object's keys, and those of the objects in it as dotted paths.
fn collect_keys(value: &Value, prefix: &str, keys: &mut Vec<String>) {
    match value {
        Value::Array(items) if !items.is_empty() => collect_keys(&items[0], prefix, keys),
        Value::Object(fields) => {
            for (key, inner) in fields.iter().take(MAX_UNKNOWN_TEXTS) {
                let path = format!("{prefix}{key}");
                let known = keys.len();
                if prefix.is_empty() {
                    collect_keys(inner, &format!("{path}."), keys);
                }
                if keys.len() == known {
                    keys.push(path);
                }
            }
        }
        _ => {}
    }
}
