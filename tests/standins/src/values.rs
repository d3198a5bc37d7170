//! Small helpers for the JSON and the times that rows are made of.

use chrono::{DateTime, SecondsFormat};
use serde_json::{Map, Value};

pub(crate) const DAY_MS: i64 = 86_400_000;

/// Parses an ISO time, which must carry its zone, into epoch milliseconds. Finer digits are cut.
pub(crate) fn millis(time: &str) -> Option<i64> {
    if time.as_bytes().get(10) != Some(&b'T') {
        return None;
    }
    let time = DateTime::parse_from_rfc3339(time).ok()?;
    Some(time.timestamp_millis())
}

pub(crate) fn fixture_millis(time: &str) -> i64 {
    millis(time).unwrap_or_else(|| panic!("{time:?} is not an RFC 3339 time"))
}

pub(crate) fn iso(millis: i64) -> String {
    DateTime::from_timestamp_millis(millis)
        .unwrap_or_default()
        .to_rfc3339_opts(SecondsFormat::Millis, true)
}

pub(crate) fn into_object(value: Value) -> Map<String, Value> {
    match value {
        Value::Object(map) => map,
        _ => Map::new(),
    }
}

/// Returns `base` with the top-level keys of `over` written over it.
pub(crate) fn merged(base: Value, over: Value) -> Value {
    let mut keys = into_object(base);
    keys.extend(into_object(over));
    Value::Object(keys)
}

/// Returns the text that Langfuse stores for a value.
pub(crate) fn stored_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// Returns what Langfuse serves for stored text: its JSON reading if it has one, else the text.
pub(crate) fn parse_stored(text: &str) -> Value {
    const MAX_EXACT_DOUBLE: f64 = 9_007_199_254_740_991.0;
    let Ok(value) = serde_json::from_str::<Value>(text) else {
        return text.into();
    };
    match value.as_f64() {
        Some(number) if number.abs() > MAX_EXACT_DOUBLE => text.into(),
        _ => value,
    }
}

/// Returns a value as it comes back from storage, where a string that looks like JSON is parsed.
pub(crate) fn round_trip(value: Value) -> Value {
    value.as_str().map(parse_stored).unwrap_or(value)
}

pub(crate) fn round_trip_metadata(metadata: Value) -> Value {
    into_object(metadata)
        .into_iter()
        .map(|(key, value)| (key, round_trip(value)))
        .collect()
}

/// Hashes with FNV-1a, which gives the same value in every run.
pub(crate) fn stable_hash(text: &str) -> u64 {
    text.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    })
}
