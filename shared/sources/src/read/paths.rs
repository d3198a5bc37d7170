//! Finds values in JSON of unknown shape.

use std::borrow::Cow;

use serde_json::Value;

/// The value at a dotted path, whether its objects are nested or were flattened into dotted keys.
pub fn at<'a>(value: &'a Value, path: &str) -> Option<&'a Value> {
    let object = value.as_object()?;
    let nested = || {
        path.match_indices('.')
            .find_map(|(dot, _)| at(object.get(&path[..dot])?, &path[dot + 1..]))
    };
    object
        .get(path)
        .filter(|value| is_filled(value))
        .or_else(nested)
}

/// Version 4 of Langfuse turns a null in metadata into an empty text.
pub fn is_filled(value: &Value) -> bool {
    !value.is_null() && value.as_str() != Some("")
}

/// A single value as text. Langfuse parses what it can, so a digit-only id comes back as a number.
pub fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) if !text.trim().is_empty() => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

pub fn count(value: &Value) -> Option<u64> {
    value.as_u64().or_else(|| value.as_str()?.parse().ok())
}

/// A text as it is, and anything else as compact JSON.
pub fn plain(value: &Value) -> Cow<'_, str> {
    value
        .as_str()
        .map_or_else(|| value.to_string().into(), Cow::from)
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
                at(&metadata, "a.b.c").and_then(text).as_deref(),
                Some("7"),
                "{metadata}"
            );
        }
        assert_eq!(at(&json!({"a.b": ""}), "a.b"), None);
    }
}
