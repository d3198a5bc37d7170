//! Small helpers for the JSON and the times that rows are made of.

use chrono::{DateTime, SecondsFormat};
use serde_json::{Map, Value};

pub(crate) const DAY_MS: i64 = 86_400_000;

/// Epoch milliseconds of an ISO time, which must carry its zone. Finer digits are cut.
pub(crate) fn millis(time: &str) -> Option<i64> {
    let has_separator = time.as_bytes().get(10) == Some(&b'T');
    DateTime::parse_from_rfc3339(time)
        .ok()
        .filter(|_| has_separator)
        .map(|time| time.timestamp_millis())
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

/// `base` with the top-level keys of `over` written over it.
pub(crate) fn merged(base: Value, over: Value) -> Value {
    let mut keys = into_object(base);
    keys.extend(into_object(over));
    Value::Object(keys)
}

/// The text Langfuse stores for a value.
pub(crate) fn stored_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// What Langfuse hands back for stored text: its JSON reading if it has one, else the text.
pub(crate) fn parse_stored(text: &str) -> Value {
    const LARGEST_EXACT_DOUBLE: f64 = 9_007_199_254_740_991.0;
    match serde_json::from_str::<Value>(text) {
        Ok(value)
            if value
                .as_f64()
                .is_none_or(|number| number.abs() <= LARGEST_EXACT_DOUBLE) =>
        {
            value
        }
        _ => text.into(),
    }
}

/// A value after a trip through storage: strings that look like JSON do not stay strings.
pub(crate) fn round_trip(value: Value) -> Value {
    value.as_str().map(parse_stored).unwrap_or(value)
}

pub(crate) fn round_trip_metadata(metadata: Value) -> Value {
    into_object(metadata)
        .into_iter()
        .map(|(key, value)| (key, round_trip(value)))
        .collect()
}

/// FNV-1a: a hash that is the same in every run.
pub(crate) fn stable_hash(text: &str) -> u64 {
    text.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    })
}
