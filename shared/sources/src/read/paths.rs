//! Finds values in JSON of unknown shape.

use std::borrow::Cow;

use serde_json::Value;

/// Returns the value at a dotted path, whether its objects are nested or were flattened into dotted
/// keys.
pub fn find<'a>(value: &'a Value, path: &str) -> Option<&'a Value> {
    let object = value.as_object()?;
    if let Some(found) = object.get(path)
        && is_filled(found)
    {
        return Some(found);
    }
    path.match_indices('.').find_map(|(dot, _)| {
        let inner = object.get(&path[..dot])?;
        find(inner, &path[dot + 1..])
    })
}

/// Returns whether a value is neither null nor an empty text. Version 4 of Langfuse turns the one
/// into the other in metadata.
pub fn is_filled(value: &Value) -> bool {
    !value.is_null() && value.as_str() != Some("")
}

/// Returns whether a value says something: it is not null, false, blank or empty.
pub fn has_content(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(is_true) => *is_true,
        Value::Number(_) => true,
        Value::String(text) => !text.trim().is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => fields.values().any(has_content),
    }
}

/// Returns a single value as text, unless it is blank. Langfuse parses what it can, so an id that
/// has only digits comes back as a number.
pub fn as_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) if !text.trim().is_empty() => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

/// Returns a whole number, whether it was logged as a number or as text.
pub fn as_count(value: &Value) -> Option<u64> {
    value.as_u64().or_else(|| value.as_str()?.parse().ok())
}

/// Returns a text as it is, and anything else as compact JSON.
pub fn as_plain_text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::String(text) => text.into(),
        other => other.to_string().into(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn nested_and_flattened_metadata_read_alike() {
        for metadata in [
            json!({"a": {"b": {"c": 7}}}),
            json!({"a.b.c": 7}),
            json!({"a.b": {"c": 7}, "a": "x"}),
        ] {
            assert_eq!(
                find(&metadata, "a.b.c").and_then(as_text).as_deref(),
                Some("7"),
                "{metadata}"
            );
        }
        assert_eq!(find(&json!({"a.b": ""}), "a.b"), None);
    }
}
