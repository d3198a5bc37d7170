//! Parses the JSON that agents log, which can be encoded twice, nested very deeply, or huge.

mod trimmer;

use std::collections::BTreeMap;

use af_langfuse::repair_surrogates;
use serde_json::Value;
use serde_json::value::RawValue;
pub use trimmer::Trimmer;

/// This many levels reach the fields of a message in a list in an object.
const OUTER_LEVELS: usize = 3;

/// Parses JSON whose lone surrogates have been repaired. A part that is nested too deeply for the
/// parser is kept as text.
pub fn parse(json: &RawValue) -> Value {
    parse_or_keep(json, OUTER_LEVELS)
}

/// Parses a text that holds JSON, which is how exports and version 4 of Langfuse give a payload.
/// An empty text becomes null. Any other text stays as it was typed, even a bare number.
pub fn decode(value: Value) -> Value {
    match value.as_str() {
        Some("") => Value::Null,
        Some(text) => parse_text(text).unwrap_or(value),
        None => value,
    }
}

/// Parses a text if it is a JSON object, list or string.
pub fn parse_text(text: &str) -> Option<Value> {
    if !text.trim_start().starts_with(['{', '[', '"']) {
        return None;
    }
    try_parse(&repair_surrogates(text), OUTER_LEVELS)
}

fn parse_or_keep(json: &RawValue, levels: usize) -> Value {
    try_parse(json.get(), levels).unwrap_or_else(|| json.get().into())
}

/// Parses `text` whole if it can. Otherwise it parses up to `levels` outer levels one by one, so
/// that only the part that cannot be parsed stays text.
fn try_parse(text: &str, levels: usize) -> Option<Value> {
    if let Ok(value) = serde_json::from_str(text) {
        return Some(value);
    }
    let inner_levels = levels.checked_sub(1)?;
    let parse_inner = |json| parse_or_keep(json, inner_levels);
    if text.trim_start().starts_with('[') {
        let items: Vec<&RawValue> = serde_json::from_str(text).ok()?;
        return Some(items.into_iter().map(parse_inner).collect());
    }
    let fields: BTreeMap<String, &RawValue> = serde_json::from_str(text).ok()?;
    let parse_field = |(key, json)| (key, parse_inner(json));
    Some(fields.into_iter().map(parse_field).collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_text_is_decoded_only_if_it_is_json() {
        for (text, expected) in [
            (r#"{"text": "oi"}"#, json!({"text": "oi"})),
            (r#""oi""#, json!("oi")),
            ("[Agent] oi", json!("[Agent] oi")),
            (r"[Agent] \ud83d", json!(r"[Agent] \ud83d")),
            ("1.50", json!("1.50")),
            ("", json!(null)),
            (
                r#"{"text": "a\ud83d \ud83d\ude00 \\ud83d"}"#,
                json!({"text": "a\u{fffd} 😀 \\ud83d"}),
            ),
        ] {
            assert_eq!(decode(text.into()), expected, "{text}");
        }
    }

    #[test]
    fn only_the_part_that_is_nested_too_deeply_stays_text() {
        let deep = format!("{}{}", "[".repeat(500), "]".repeat(500));
        let chat = format!(r#"{{"messages": [{{"role": "tool", "content": {deep}}}]}}"#);
        assert_eq!(
            parse(&RawValue::from_string(chat).unwrap()),
            json!({"messages": [{"role": "tool", "content": deep}]})
        );
    }
}
