//! A page of a list as the server writes it, and its conversion to [`ListItem`]s.

use af_model::time::Time;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::body::DroppedField;
use crate::item::{ListItem, RawPayload};
use crate::query::Route;

/// One page of a list.
pub(crate) struct Page {
    pub items: Vec<ListItem>,
    /// Version 4's cursor for the next page, if there is one.
    pub next_token: Option<String>,
    /// Version 3's count of the rows on all pages. It can be too high, so it never marks the end.
    pub total_items: Option<usize>,
}

#[derive(Deserialize)]
pub(crate) struct WirePage {
    data: Vec<WireItem>,
    #[serde(default)]
    meta: WireMeta,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct WireMeta {
    cursor: Option<String>,
    total_items: Option<usize>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WireItem {
    id: String,
    trace_id: Option<String>,
    #[serde(alias = "startTime")]
    timestamp: Time,
    end_time: Option<Time>,
    updated_at: Option<Time>,
    name: Option<String>,
    #[serde(rename = "type")]
    kind: Option<String>,
    level: Option<String>,
    status_message: Option<String>,
    environment: Option<String>,
    tags: Option<Vec<String>>,
    #[serde(default)]
    release: Value,
    #[serde(default)]
    version: Value,
    model: Option<String>,
    /// The schema of version 4 gives the model this name.
    provided_model_name: Option<String>,
    prompt_name: Option<String>,
    #[serde(default)]
    prompt_version: Value,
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

impl WirePage {
    /// Converts the page, and marks the payloads that were `dropped` from its reply.
    pub fn into_page(self, route: Route, dropped: &[DroppedField]) -> Page {
        let rows = self.data.into_iter();
        let mut items: Vec<_> = rows.map(|row| row.into_item(route)).collect();
        for field in dropped {
            let Some(item) = items.get_mut(field.row) else {
                continue;
            };
            match field.key.as_str() {
                "input" => item.input = RawPayload::TooLarge,
                "output" => item.output = RawPayload::TooLarge,
                "metadata" => item.metadata = RawPayload::TooLarge,
                _ => {}
            }
        }
        Page {
            items,
            next_token: self.meta.cursor.filter(|token| !token.is_empty()),
            total_items: self.meta.total_items,
        }
    }
}

impl WireItem {
    fn into_item(self, route: Route) -> ListItem {
        let wrap_io = match route {
            Route::Events => RawPayload::Stored,
            Route::Traces | Route::Observations => RawPayload::Json,
        };
        let parent_id = non_blank(self.parent_observation_id);
        let input_tokens = match self.prompt_tokens {
            Some(tokens) if tokens > 0.0 => tokens,
            _ => input_usage(&self.usage_details),
        };
        ListItem {
            trace_id: self.trace_id.unwrap_or_else(|| self.id.clone()),
            id: self.id,
            at: self.timestamp,
            ended_at: self.end_time,
            updated_at: self.updated_at,
            name: non_blank(self.name),
            kind: self.kind,
            failed: self.level.as_deref() == Some("ERROR"),
            status_message: non_blank(self.status_message),
            is_root: parent_id.is_none() || self.is_root_observation == Some(true),
            parent_id,
            tags: self.tags.unwrap_or_default(),
            release: id_text(self.release),
            version: id_text(self.version),
            model: non_blank(self.model).or(non_blank(self.provided_model_name)),
            prompt_name: non_blank(self.prompt_name),
            prompt_version: id_text(self.prompt_version),
            environment: non_blank(self.environment),
            session_id: id_text(self.session_id),
            user_id: id_text(self.user_id),
            trace_name: non_blank(self.trace_name),
            input: self.input.map_or(RawPayload::Absent, wrap_io),
            output: self.output.map_or(RawPayload::Absent, wrap_io),
            metadata: self.metadata.map_or(RawPayload::Absent, RawPayload::Json),
            input_tokens: input_tokens as u64,
        }
    }
}

/// Version 4 sends an unset text as an empty one.
fn non_blank(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.trim().is_empty())
}

/// Langfuse parses what it can, so an id that has only digits can come back as a number.
fn id_text(id: Value) -> Option<String> {
    match id {
        Value::String(text) => non_blank(Some(text)),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

/// Adds up the input tokens of every kind, such as the cached ones, as `promptTokens` does.
fn input_usage(details: &Value) -> f64 {
    let counts = details.as_object().into_iter().flatten();
    let of_input = counts.filter(|(kind, _)| kind.contains("input"));
    of_input.filter_map(|(_, count)| count.as_f64()).sum()
}
