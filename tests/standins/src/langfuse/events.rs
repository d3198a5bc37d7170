//! v4's one list, `/v2/observations`: paged by cursor, with rows cut into field groups.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Map, Value, json};

use super::endpoint::{V4_OBSERVATIONS, page_reply};
use super::filter::{Selection, column_text};
use super::query::Query;
use super::store::Store;
use super::table::{Row, SortKey};
use super::{Faults, errors, lists};
use crate::http::Reply;
use crate::values::{into_object, iso, millis, parse_stored, stable_hash, stored_text};

/// Under this key, a row that came over OTLP holds the values that v4 serves as they were sent.
pub(super) const AS_SENT: &str = "asSent";

const MAX_LIMIT: usize = 1000;
/// This stands for the end of a window that has none.
const YEAR_3000_MS: i64 = 32_503_680_000_000;
const METADATA_PREVIEW_CHARS: usize = 200;

const ALWAYS_PRESENT: &str = "id traceId startTime endTime projectId parentObservationId type \
    latency timeToFirstToken modelId inputPrice outputPrice totalPrice";

/// Returns the keys of a field group, separated by spaces.
fn group_keys(group: &str) -> &'static str {
    match group {
        "basic" => {
            "name level statusMessage version environment bookmarked public \
             userId sessionId isRootObservation"
        }
        "time" => "completionStartTime createdAt updatedAt",
        "io" => "input output",
        "metadata" => "metadata",
        "model" => "model internalModelId modelParameters",
        "usage" => {
            "usageDetails costDetails totalCost inputUsage outputUsage totalUsage \
             inputCost outputCost usagePricingTierId usagePricingTierName"
        }
        "prompt" => "promptId promptName promptVersion",
        "trace_context" => "traceName tags release",
        _ => "",
    }
}

pub(super) fn observations(store: &Store, query: &Query, faults: &Faults) -> Result<Reply, Reply> {
    let limit = query.limit(MAX_LIMIT)?;
    let mut selection = Selection::parse(query, &V4_OBSERVATIONS)?;
    let cursor = query.one("cursor")?.map(Cursor::decode).transpose()?;
    if query.one("parseIoAsJson")? == Some("true") {
        return Err(errors::invalid("parseIoAsJson", "No longer supported"));
    }
    let fields = Fields::parse(query, faults);
    faults.check_cost(&selection, limit, 0)?;
    if faults.empty_pages && cursor.is_none() {
        let meta = json!({"cursor": Cursor::before_all(selection.window.end)});
        return Ok(page_reply(Vec::new(), meta));
    }

    if let Some(cursor) = &cursor {
        selection.window.end = selection.window.end.min(cursor.at + 1);
    }
    let was_served = |row: &&Row| cursor.as_ref().is_some_and(|cursor| cursor.has_passed(row));
    let mut rows = selection
        .rows(&store.observations, store)
        .skip_while(was_served);
    let mut data = Vec::new();
    let mut meta = json!({});
    while let Some(row) = rows.next() {
        let current = fields.render(row, store);
        // An older version cut off by the page's end is lost, since the cursor passes both.
        if faults.duplicate_rows && data.len() + 2 <= limit {
            let mut versions = [older_version(&current), current];
            fastrand::shuffle(&mut versions);
            data.extend(versions);
        } else {
            data.push(current);
        }
        if data.len() == limit {
            if rows.next().is_some() {
                meta["cursor"] = Cursor::encode(row).into();
            }
            break;
        }
    }
    Ok(page_reply(data, meta))
}

fn older_version(current: &Value) -> Value {
    let mut older = current.clone();
    if let Some(updated) = current["updatedAt"].as_str().and_then(millis) {
        older["updatedAt"] = iso(updated - 1000).into();
    }
    older
}

struct Cursor {
    at: i64,
    trace_id: String,
    id: String,
}

impl Cursor {
    fn encode(last: &Row) -> String {
        let cursor = json!({
            "lastStartTimeTo": iso(last.at),
            "lastTraceId": last.trace_id,
            "lastId": last.id,
        });
        STANDARD.encode(cursor.to_string())
    }

    /// Returns a cursor that has passed no row of a window with this end.
    fn before_all(end: i64) -> String {
        let end = iso(end.min(YEAR_3000_MS));
        let cursor = json!({"lastStartTimeTo": end, "lastTraceId": "", "lastId": ""});
        STANDARD.encode(cursor.to_string())
    }

    fn decode(text: &str) -> Result<Self, Reply> {
        Self::read(text).ok_or_else(|| errors::bad_request("Invalid cursor format"))
    }

    fn read(text: &str) -> Option<Self> {
        let bytes = STANDARD.decode(text).ok()?;
        let cursor: Value = serde_json::from_slice(&bytes).ok()?;
        Some(Self {
            at: millis(cursor["lastStartTimeTo"].as_str()?)?,
            trace_id: cursor["lastTraceId"].as_str()?.into(),
            id: cursor["lastId"].as_str()?.into(),
        })
    }

    fn has_passed(&self, row: &Row) -> bool {
        let position: SortKey = (self.at, stable_hash(&self.trace_id), &self.id);
        row.sort_key() >= position
    }
}

struct Fields {
    keys: Vec<&'static str>,
    whole_metadata: bool,
    expanded_keys: Vec<String>,
}

impl Fields {
    fn parse(query: &Query, faults: &Faults) -> Self {
        let mut groups = query.list("fields");
        if groups.is_empty() {
            groups.push("basic".into());
        }
        let mut keys: Vec<_> = ALWAYS_PRESENT.split_whitespace().collect();
        for group in &groups {
            keys.extend(group_keys(group).split_whitespace());
        }
        let expanded_keys = query.list("expandMetadata");
        let reads_whole_rows = keys.contains(&"input") || !expanded_keys.is_empty();
        Self {
            keys,
            whole_metadata: reads_whole_rows && !faults.strict_metadata,
            expanded_keys,
        }
    }

    fn render(&self, row: &Row, store: &Store) -> Value {
        let v1 = lists::observation_json(row);
        self.keys
            .iter()
            .map(|&key| (key, self.value(key, &v1, row, store)))
            .collect()
    }

    fn value(&self, key: &str, v1: &Value, row: &Row, store: &Store) -> Value {
        match v1[AS_SENT].get(key) {
            Some(metadata) if key == "metadata" => return self.metadata(metadata.clone()),
            Some(as_sent) => return as_sent.clone(),
            None => {}
        }
        match key {
            "name" | "statusMessage" | "version" | "model" => stored_text(&v1[key]).into(),
            "sessionId" | "userId" | "release" => column_text(row, key, store).into(),
            "traceName" => null_if_empty(column_text(row, key, store).into()),
            "input" | "output" => null_if_empty(stored_text(&v1[key])),
            "tags" => store
                .trace_of(row)
                .map(|trace| trace.tags.clone())
                .unwrap_or_default()
                .into(),
            "bookmarked" | "public" => false.into(),
            "isRootObservation" => row.is_root.into(),
            "metadata" => self.metadata(v1[key].clone()),
            "modelId" | "inputPrice" | "outputPrice" | "totalPrice"
                if !self.keys.contains(&"model") =>
            {
                Value::Null
            }
            "inputPrice" | "outputPrice" | "totalPrice" => null_if_empty(stored_text(&v1[key])),
            "internalModelId" => v1["modelId"].clone(),
            "inputUsage" => v1["promptTokens"].clone(),
            "outputUsage" => v1["completionTokens"].clone(),
            "totalUsage" => v1["totalTokens"].clone(),
            "inputCost" => v1["calculatedInputCost"].clone(),
            "outputCost" => v1["calculatedOutputCost"].clone(),
            "totalCost" => v1["calculatedTotalCost"].clone(),
            _ => v1[key].clone(),
        }
    }

    fn metadata(&self, metadata: Value) -> Value {
        flatten(metadata)
            .into_iter()
            .map(|(key, value)| (key.clone(), self.metadata_value(&key, &value)))
            .collect()
    }

    /// Cuts a value as text and parses it afterwards, so a cut list comes back as a broken string.
    fn metadata_value(&self, key: &str, value: &Value) -> Value {
        let is_whole = self.whole_metadata || self.expanded_keys.iter().any(|named| named == key);
        let text = stored_text(value);
        match text.char_indices().nth(METADATA_PREVIEW_CHARS) {
            Some((end, _)) if !is_whole => parse_stored(&text[..end]),
            _ => parse_stored(&text),
        }
    }
}

fn null_if_empty(text: String) -> Value {
    if text.is_empty() {
        Value::Null
    } else {
        text.into()
    }
}

/// Turns nested objects into dotted keys. Lists stay whole.
pub(super) fn flatten(metadata: Value) -> Map<String, Value> {
    let mut flat = Map::new();
    for (key, value) in into_object(metadata) {
        if value.as_object().is_some_and(|inner| !inner.is_empty()) {
            for (inner_key, inner_value) in flatten(value) {
                flat.insert(format!("{key}.{inner_key}"), inner_value);
            }
        } else {
            flat.insert(key, value);
        }
    }
    flat
}
