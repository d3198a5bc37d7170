//! Rows of Langfuse's own exports: to blob storage, with snake_case keys, and from its pages, with camelCase ones.

use std::collections::BTreeMap;

use af_model::text::fold_key;
use af_model::window::{Time, parse_instant};
use chrono_tz::Tz;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::rows::{Observation, Trace};
use crate::wire::{decode, id, parse};

/// A row's values, by their folded keys.
pub struct ExportRow(BTreeMap<String, Value>);

impl ExportRow {
    pub fn new(fields: impl IntoIterator<Item = (String, Value)>) -> Self {
        let mut row = BTreeMap::new();
        // An export's own columns come before those of its scores, which can have any name.
        for (key, value) in fields {
            row.entry(fold_key(&key)).or_insert(value);
        }
        Self(row)
    }

    /// Each value is parsed by itself, so that one which is nested too deeply stays text.
    pub fn from_json(row: &RawValue) -> Option<Self> {
        let fields: BTreeMap<String, Box<RawValue>> = serde_json::from_str(row.get()).ok()?;
        Some(Self::new(
            fields.into_iter().map(|(key, raw)| (key, parse(Some(raw)))),
        ))
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    pub fn first_of<'k>(&self, keys: &[&'k str]) -> Option<&'k str> {
        keys.iter().copied().find(|key| self.has(key))
    }

    /// Those that have not been taken.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// Exports keep JSON as text.
    pub fn take(&mut self, key: &str) -> Value {
        decode(self.0.remove(key).unwrap_or_default())
    }

    pub fn text(&mut self, key: &str) -> Option<String> {
        id(self.0.remove(key)?).map(|text| text.trim().to_owned())
    }

    /// `zone` is for a time that names none. A number counts seconds or milliseconds since 1970.
    pub fn time(&mut self, key: &str, zone: Tz) -> Result<Option<Time>, String> {
        let Some(text) = self.text(key) else {
            return Ok(None);
        };
        let counted = || match text.parse().ok()? {
            seconds @ 1e9..1e10 => Time::from_timestamp_millis((seconds * 1000_f64).round() as i64),
            milliseconds @ 1e12..1e13 => Time::from_timestamp_millis(milliseconds as i64),
            _ => None,
        };
        let time = text
            .parse()
            .ok()
            .or_else(|| parse_instant(&text, zone).ok())
            .or_else(counted);
        time.map(Some).ok_or_else(|| {
            format!("its {key} is not a time like 2026-08-13T14:02:11Z. Write the year first, since 01/02 could be either month")
        })
    }

    pub fn metadata(&mut self) -> Value {
        let mut metadata = self.take("metadata");
        metadata
            .as_object_mut()
            .into_iter()
            .flat_map(|fields| fields.values_mut())
            .for_each(|value| *value = decode(value.take()));
        metadata
    }

    pub fn into_trace(mut self) -> Result<Trace, String> {
        Ok(Trace {
            id: self.text("id").ok_or("it has no id")?,
            at: self
                .time("timestamp", Tz::UTC)?
                .ok_or("it has no timestamp")?,
            name: self.text("name"),
            environment: self.text("environment"),
            session_id: self.text("sessionid"),
            user_id: self.text("userid"),
            input: self.take("input"),
            output: self.take("output"),
            metadata: self.metadata(),
        })
    }

    pub fn into_observation(mut self) -> Result<Observation, String> {
        let has_parent = self.text("parentobservationid").is_some();
        let marked = self.take("isrootobservation");
        Ok(Observation {
            id: self.text("id").ok_or("it has no id")?,
            trace_id: self.text("traceid").ok_or("it has no trace id")?,
            at: self
                .time("starttime", Tz::UTC)?
                .ok_or("it has no start time")?,
            name: self.text("name").unwrap_or_default(),
            kind: self.text("type").unwrap_or_default().to_uppercase(),
            failed: self
                .text("level")
                .is_some_and(|level| level.eq_ignore_ascii_case("ERROR")),
            has_parent,
            is_root: !has_parent || marked == true || marked == "true",
            environment: self.text("environment"),
            session_id: self.text("sessionid"),
            user_id: self.text("userid"),
            trace_name: self.text("tracename"),
            input: self.take("input"),
            output: self.take("output"),
            input_tokens: self.take("usagedetails")["input"].as_u64().unwrap_or(0),
            metadata: self.metadata(),
        })
    }
}
