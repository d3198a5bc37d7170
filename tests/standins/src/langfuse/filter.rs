//! Which rows a list request asks for, through plain parameters and through `filter`.

use std::ops::Range;
use std::time::Duration;

use serde_json::Value;

use super::endpoint::Endpoint;
use super::query::Query;
use super::store::Store;
use super::table::{Row, Table};
use super::{Version, errors, events};
use crate::http::Reply;
use crate::values::{millis, stored_text};

const TYPES: [&str; 10] = [
    "GENERATION",
    "SPAN",
    "EVENT",
    "AGENT",
    "TOOL",
    "CHAIN",
    "RETRIEVER",
    "EVALUATOR",
    "EMBEDDING",
    "GUARDRAIL",
];
const LEVELS: [&str; 4] = ["DEBUG", "DEFAULT", "WARNING", "ERROR"];

enum Predicate {
    AnyOf(Vec<String>),
    NoneOf(Vec<String>),
    AllOf(Vec<String>),
    Text(fn(&str, &str) -> bool, String),
}

struct Condition {
    column: String,
    metadata_key: String,
    predicate: Predicate,
}

pub(super) struct Selection {
    pub window: Range<i64>,
    conditions: Vec<Condition>,
}

impl Selection {
    pub fn parse(query: &Query, endpoint: &Endpoint) -> Result<Self, Reply> {
        let mut selection = Self {
            window: query.window(endpoint.from, endpoint.to)?,
            conditions: plain_conditions(query, endpoint)?,
        };
        let filters: Vec<Value> = match query.one("filter")? {
            None | Some("") => Vec::new(),
            Some(text) => serde_json::from_str(text)
                .map_err(|_| errors::bad_request("Invalid JSON in filter"))?,
        };
        // A filter cancels every plain parameter on its column.
        for filter in &filters {
            selection
                .conditions
                .retain(|plain| filter["column"] != plain.column);
        }
        if endpoint.time_filter_replaces
            && filters.iter().any(|filter| filter["type"] == "datetime")
        {
            selection.window = i64::MIN..i64::MAX;
        }
        for filter in &filters {
            let column = filter["column"].as_str().unwrap_or_default();
            if !endpoint.columns.concat().contains(&column) {
                let message = format!("Column {column:?} cannot be filtered on");
                return Err(errors::bad_request(&message));
            }
            if selection.add_filter(column, filter).is_none() {
                let message = format!("Invalid type, operator or value for {column}");
                return Err(errors::invalid("filter", &message));
            }
        }
        Ok(selection)
    }

    /// Adds one entry of `filter`, or returns `None` if Langfuse would refuse it.
    fn add_filter(&mut self, column: &str, filter: &Value) -> Option<()> {
        let operator = filter["operator"].as_str()?;
        let value = &filter["value"];
        let mut metadata_key = String::new();
        let predicate = match (column, filter["type"].as_str()?) {
            ("timestamp" | "startTime", "datetime") => {
                return self.narrow(operator, millis(value.as_str()?)?);
            }
            ("tags", "arrayOptions") => list_predicate(operator, value)?,
            ("metadata", "stringObject") => {
                metadata_key = filter["key"].as_str()?.into();
                text_predicate(operator, value.as_str()?)?
            }
            ("isRootObservation", "boolean") if matches!(operator, "=" | "<>") => {
                let wants_roots = value.as_bool()? == (operator == "=");
                Predicate::AnyOf(vec![wants_roots.to_string()])
            }
            ("timestamp" | "startTime" | "tags" | "metadata" | "isRootObservation", _) => {
                return None;
            }
            (_, "string") => text_predicate(operator, value.as_str()?)?,
            (_, "stringOptions") if operator != "all of" && !value.as_array()?.is_empty() => {
                list_predicate(operator, value)?
            }
            (_, "null") if operator == "is null" => Predicate::AnyOf(vec![String::new()]),
            (_, "null") if operator == "is not null" => Predicate::NoneOf(vec![String::new()]),
            _ => return None,
        };
        self.conditions.push(Condition {
            column: column.into(),
            metadata_key,
            predicate,
        });
        Some(())
    }

    fn narrow(&mut self, operator: &str, at: i64) -> Option<()> {
        match operator {
            ">=" => self.window.start = self.window.start.max(at),
            ">" => self.window.start = self.window.start.max(at + 1),
            "<" => self.window.end = self.window.end.min(at),
            "<=" => self.window.end = self.window.end.min(at + 1),
            _ => return None,
        }
        Some(())
    }

    fn lists_on(&self, columns: &'static [&str]) -> impl Iterator<Item = &[String]> {
        self.conditions
            .iter()
            .filter_map(|condition| match &condition.predicate {
                Predicate::AnyOf(values) if columns.contains(&condition.column.as_str()) => {
                    Some(values.as_slice())
                }
                _ => None,
            })
    }

    /// Returns how long a time the selection spans.
    pub fn width(&self) -> Duration {
        let millis = self.window.end.saturating_sub(self.window.start);
        Duration::from_millis(millis.max(0).unsigned_abs())
    }

    pub fn trace_ids(&self) -> Option<&[String]> {
        self.lists_on(&["id", "traceId"]).next()
    }

    pub fn longest_id_list(&self) -> usize {
        self.lists_on(&["id", "traceId", "sessionId"])
            .map(<[_]>::len)
            .max()
            .unwrap_or(0)
    }

    /// Returns the matching rows, newest first.
    pub fn rows<'a>(&self, table: &'a Table, store: &'a Store) -> impl Iterator<Item = &'a Row> {
        let candidates = table.newest_first(self.window.clone(), self.trace_ids());
        candidates.filter(|row| {
            self.conditions
                .iter()
                .all(|condition| condition.holds(row, store))
        })
    }
}

impl Condition {
    fn holds(&self, row: &Row, store: &Store) -> bool {
        match self.column.as_str() {
            "tags" => self
                .predicate
                .passes(store.trace_of(row).map_or(&[][..], |trace| &trace.tags)),
            "metadata" => {
                let mut metadata = row.json()["metadata"].take();
                if store.version == Version::V4 {
                    metadata = events::flatten(metadata).into();
                }
                self.predicate
                    .passes(&[stored_text(&metadata[&self.metadata_key])])
            }
            column => self.predicate.passes(&[column_text(row, column, store)]),
        }
    }
}

impl Predicate {
    fn passes(&self, cells: &[impl AsRef<str>]) -> bool {
        let is_held = |value: &String| cells.iter().any(|cell| cell.as_ref() == value);
        match self {
            Self::AnyOf(values) => values.iter().any(is_held),
            Self::NoneOf(values) => !values.iter().any(is_held),
            Self::AllOf(values) => values.iter().all(is_held),
            Self::Text(compare, value) => cells.iter().any(|cell| compare(cell.as_ref(), value)),
        }
    }
}

/// Returns the text of a column, which is empty if unset. Columns of the trace are joined in.
pub(super) fn column_text<'a>(row: &'a Row, column: &str, store: &'a Store) -> &'a str {
    let trace = || store.trace_of(row);
    match column {
        "id" => &row.id,
        "traceId" => &row.trace_id,
        "name" => &row.name,
        "type" => &row.kind,
        "level" => &row.level,
        "environment" => &row.environment,
        "version" => &row.version,
        "parentObservationId" => &row.parent_id,
        "isRootObservation" if row.is_root => "true",
        "isRootObservation" => "false",
        "sessionId" => row
            .session_id
            .as_deref()
            .or_else(|| trace()?.session_id.as_deref())
            .unwrap_or_default(),
        "userId" => trace().map_or("", |trace| &trace.user_id),
        "release" => trace().map_or("", |trace| &trace.release),
        "traceName" => trace().map_or("", |trace| &trace.name),
        _ => "",
    }
}

fn plain_conditions(query: &Query, endpoint: &Endpoint) -> Result<Vec<Condition>, Reply> {
    let mut conditions = Vec::new();
    for name in endpoint.parameters.concat() {
        if query.all(name).all(str::is_empty) {
            continue;
        }
        conditions.push(Condition {
            column: name.into(),
            metadata_key: String::new(),
            predicate: plain_predicate(query, name)?,
        });
    }
    Ok(conditions)
}

fn plain_predicate(query: &Query, name: &str) -> Result<Predicate, Reply> {
    if name == "environment" {
        return Ok(Predicate::AnyOf(query.list(name)));
    }
    if name == "tags" {
        let tags = query.all(name).map(String::from).collect();
        return Ok(Predicate::AllOf(tags));
    }
    let value = query.one(name)?.unwrap_or_default();
    let is_known = match name {
        "type" => TYPES.contains(&value),
        "level" => LEVELS.contains(&value),
        "isRootObservation" => matches!(value, "true" | "false"),
        _ => true,
    };
    if !is_known {
        return Err(errors::invalid(name, "Invalid option"));
    }
    Ok(Predicate::AnyOf(vec![value.into()]))
}

fn text_predicate(operator: &str, value: &str) -> Option<Predicate> {
    let compare: fn(&str, &str) -> bool = match operator {
        "=" => return Some(Predicate::AnyOf(vec![value.into()])),
        "contains" => |cell, value| cell.contains(value),
        "does not contain" => |cell, value| !cell.contains(value),
        "starts with" => |cell, value| cell.starts_with(value),
        "ends with" => |cell, value| cell.ends_with(value),
        _ => return None,
    };
    Some(Predicate::Text(compare, value.into()))
}

fn list_predicate(operator: &str, value: &Value) -> Option<Predicate> {
    let values = value
        .as_array()?
        .iter()
        .map(|item| item.as_str().map(String::from))
        .collect::<Option<_>>()?;
    match operator {
        "any of" => Some(Predicate::AnyOf(values)),
        "none of" => Some(Predicate::NoneOf(values)),
        "all of" => Some(Predicate::AllOf(values)),
        _ => None,
    }
}
