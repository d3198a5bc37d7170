//! The lists as the server sends them.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use af_model::text::pattern;
use af_model::window::Time;
use regex::{Captures, Regex};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use crate::query::List;
use crate::rows::{Observation, Trace};
use crate::trim::{too_large, weight};

/// Enough to reach the fields of a message in a list in an object.
const OUTER_LEVELS: usize = 3;

/// An escaped backslash or a whole surrogate pair, which stay, or else half of a pair.
static SURROGATE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i-u)(\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})|\\ud[89a-f][0-9a-f]{2}")
});

#[derive(Deserialize)]
pub struct Page {
    pub data: Vec<Row>,
    #[serde(default)]
    pub meta: Meta,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Meta {
    pub cursor: Option<String>,
    /// Can be too high, so it is never used to find the end.
    pub total_items: Option<usize>,
}

/// A trace or an observation. Its large parts stay unparsed until it is known to be wanted.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    pub id: String,
    trace_id: Option<String>,
    #[serde(rename = "timestamp", alias = "startTime")]
    pub at: Time,
    pub updated_at: Option<Time>,
    pub name: Option<String>,
    #[serde(rename = "type")]
    pub kind: Option<String>,
    level: Option<String>,
    environment: Option<String>,
    parent_observation_id: Option<String>,
    is_root_observation: Option<bool>,
    trace_name: Option<String>,
    #[serde(default)]
    session_id: Value,
    #[serde(default)]
    user_id: Value,
    input: Option<Box<RawValue>>,
    output: Option<Box<RawValue>>,
    metadata: Option<Box<RawValue>>,
    prompt_tokens: Option<f64>,
    #[serde(default)]
    usage_details: Value,
}

impl Row {
    /// For a trace, its own id.
    pub fn trace_id(&self) -> &str {
        self.trace_id.as_deref().unwrap_or(&self.id)
    }

    /// With a share for the row itself, so that very many empty ones weigh something.
    pub fn weight(&self) -> usize {
        let payloads = [&self.input, &self.output, &self.metadata]
            .into_iter()
            .flatten();
        1024 + payloads
            .map(|raw| weight(raw.get().as_bytes()))
            .sum::<usize>()
    }

    pub fn mark_too_large(&mut self) {
        (self.input, self.output, self.metadata) = (to_raw_value(too_large()).ok(), None, None);
    }

    pub fn is_root(&self) -> bool {
        !self.has_parent() || self.is_root_observation == Some(true)
    }

    fn has_parent(&self) -> bool {
        self.parent_observation_id
            .as_ref()
            .is_some_and(|parent| !parent.is_empty())
    }

    pub fn into_trace(self) -> Trace {
        Trace {
            id: self.id,
            at: self.at,
            name: filled(self.name),
            environment: filled(self.environment),
            session_id: id(self.session_id),
            user_id: id(self.user_id),
            input: parse(self.input),
            output: parse(self.output),
            metadata: parse(self.metadata),
        }
    }

    pub fn into_observation(self, list: List) -> Observation {
        let payload = |raw| {
            if list == List::Events {
                decode(parse(raw))
            } else {
                parse(raw)
            }
        };
        let tokens = self
            .prompt_tokens
            .filter(|tokens| *tokens > 0.0)
            .or_else(|| self.usage_details["input"].as_f64());
        Observation {
            trace_id: self.trace_id().to_owned(),
            has_parent: self.has_parent(),
            is_root: self.is_root(),
            id: self.id,
            at: self.at,
            name: self.name.unwrap_or_default(),
            kind: self.kind.unwrap_or_default(),
            failed: self.level.as_deref() == Some("ERROR"),
            environment: filled(self.environment),
            session_id: id(self.session_id),
            user_id: id(self.user_id),
            trace_name: filled(self.trace_name),
            input: payload(self.input),
            output: payload(self.output),
            metadata: parse(self.metadata),
            input_tokens: tokens.unwrap_or(0.0) as u64,
        }
    }
}

/// Version 4 sends an unset text as an empty one.
fn filled(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.trim().is_empty())
}

pub fn id(value: Value) -> Option<String> {
    match value {
        Value::String(text) => filled(Some(text)),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

pub fn parse(raw: Option<Box<RawValue>>) -> Value {
    raw.map_or(Value::Null, |raw| {
        json(raw.get()).unwrap_or_else(|| raw.get().into())
    })
}

/// Version 4 sends the stored text, which version 3 parses once. A bare number stays as it was typed.
pub fn decode(value: Value) -> Value {
    match value.as_str() {
        Some("") => Value::Null,
        Some(text) if text.trim_start().starts_with(['{', '[', '"']) => json(text).unwrap_or(value),
        _ => value,
    }
}

fn json(text: &str) -> Option<Value> {
    serde_json::from_str(text)
        .ok()
        .or_else(|| in_parts(&whole_characters(text), OUTER_LEVELS))
}

/// Parses the outer levels one by one, so that only the part that is nested too deeply stays text.
fn in_parts(text: &str, levels: usize) -> Option<Value> {
    serde_json::from_str(text).ok().or_else(|| {
        let levels = levels.checked_sub(1)?;
        let part = |raw: &RawValue| in_parts(raw.get(), levels).unwrap_or_else(|| raw.get().into());
        let list = serde_json::from_str::<Vec<&RawValue>>(text)
            .map(|items| items.into_iter().map(part).collect());
        list.ok().or_else(|| {
            let fields: BTreeMap<String, &RawValue> = serde_json::from_str(text).ok()?;
            Some(
                fields
                    .into_iter()
                    .map(|(key, raw)| (key, part(raw)))
                    .collect(),
            )
        })
    })
}

/// JavaScript can cut a text in the middle of an emoji, and writes the half that is left.
pub fn whole_characters(json: &str) -> Cow<'_, str> {
    SURROGATE.replace_all(json, |found: &Captures| {
        found
            .get(1)
            .map_or("\u{fffd}", |kept| kept.as_str())
            .to_owned()
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn input(raw: &str, list: List) -> Value {
        let row =
            format!(r#"{{"id": "o", "startTime": "2026-08-13T12:00:00.000Z", "input": {raw}}}"#);
        serde_json::from_str::<Row>(&row)
            .unwrap()
            .into_observation(list)
            .input
    }

    #[test]
    fn both_versions_give_the_same_payload() {
        assert_eq!(
            input(r#""{\"text\": \"oi\"}""#, List::Events),
            input(r#"{"text": "oi"}"#, List::Observations)
        );
        assert_eq!(input(r#""[Agent] oi""#, List::Events), json!("[Agent] oi"));
        assert_eq!(input(r#""1.50""#, List::Events), json!("1.50"));
    }

    #[test]
    fn a_damaged_payload_is_still_read() {
        assert_eq!(
            input(
                r#"{"text": "a\ud83d \ud83d\ude00 \\ud83d"}"#,
                List::Observations
            ),
            json!({"text": "a\u{fffd} 😀 \\ud83d"})
        );
        let deep = format!("{}{}", "[".repeat(500), "]".repeat(500));
        let chat = format!(r#"{{"messages": [{{"role": "tool", "content": {deep}}}]}}"#);
        assert_eq!(
            input(&chat, List::Observations),
            json!({"messages": [{"role": "tool", "content": deep}]})
        );
    }
}
