//! Which rows a list request asks for, through plain parameters and through `filter`.

use std::ops::Range;

use serde_json::Value;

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

/// What one list lets a client select by.
pub(super) struct Endpoint {
    pub from: &'static str,
    pub to: &'static str,
    /// Parameters that match the column of the same name exactly.
    pub parameters: &'static [&'static str],
    /// Columns that `filter` may name.
    pub columns: &'static [&'static str],
    /// Whether a time filter cancels `from` and `to`, or narrows them.
    pub time_filter_replaces: bool,
}

enum Test {
    AnyOf(Vec<String>),
    NoneOf(Vec<String>),
    AllOf(Vec<String>),
    Text(fn(&str, &str) -> bool, String),
}

struct Condition {
    column: String,
    metadata_key: String,
    test: Test,
}

pub(super) struct Selection {
    pub window: Range<i64>,
    conditions: Vec<Condition>,
}

impl Selection {
    pub fn parse(query: &Query, endpoint: &Endpoint) -> Result<Self, Reply> {
        let window = query.time(endpoint.from)?.unwrap_or(i64::MIN)
            ..query.time(endpoint.to)?.unwrap_or(i64::MAX);
        let mut selection = Self {
            window,
            conditions: plain_conditions(query, endpoint)?,
        };
        let filters: Vec<Value> = match query.one("filter")?.filter(|text| !text.is_empty()) {
            Some(text) => serde_json::from_str(text)
                .map_err(|_| errors::bad_request("Invalid JSON in filter"))?,
            None => Vec::new(),
        };
        // A filter cancels every plain parameter on its column.
        selection.conditions.retain(|plain| {
            filters
                .iter()
                .all(|filter| filter["column"] != plain.column)
        });
        if endpoint.time_filter_replaces
            && filters.iter().any(|filter| filter["type"] == "datetime")
        {
            selection.window = i64::MIN..i64::MAX;
        }
        for filter in &filters {
            let column = filter["column"].as_str().unwrap_or_default();
            if !endpoint.columns.contains(&column) {
                return Err(errors::bad_request(&format!(
                    "Column {column:?} cannot be filtered on"
                )));
            }
            let invalid = || {
                errors::invalid(
                    "filter",
                    &format!("Invalid type, operator or value for {column}"),
                )
            };
            selection.add_filter(column, filter).ok_or_else(invalid)?;
        }
        Ok(selection)
    }

    fn add_filter(&mut self, column: &str, filter: &Value) -> Option<()> {
        let (operator, value) = (filter["operator"].as_str()?, &filter["value"]);
        let mut metadata_key = String::new();
        let test = match (column, filter["type"].as_str()?) {
            ("timestamp" | "startTime", "datetime") => {
                return self.narrow(operator, millis(value.as_str()?)?);
            }
            ("tags", "arrayOptions") => list_test(operator, value)?,
            ("metadata", "stringObject") => {
                metadata_key = filter["key"].as_str()?.into();
                text_test(operator, value.as_str()?)?
            }
            ("isRootObservation", "boolean") if matches!(operator, "=" | "<>") => {
                Test::AnyOf(vec![(value.as_bool()? == (operator == "=")).to_string()])
            }
            ("timestamp" | "startTime" | "tags" | "metadata" | "isRootObservation", _) => {
                return None;
            }
            (_, "string") => text_test(operator, value.as_str()?)?,
            (_, "stringOptions") if operator != "all of" && !value.as_array()?.is_empty() => {
                list_test(operator, value)?
            }
            (_, "null") if operator == "is null" => Test::AnyOf(vec![String::new()]),
            (_, "null") if operator == "is not null" => Test::NoneOf(vec![String::new()]),
            _ => return None,
        };
        self.conditions.push(Condition {
            column: column.into(),
            metadata_key,
            test,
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
            .filter_map(|condition| match &condition.test {
                Test::AnyOf(values) if columns.contains(&condition.column.as_str()) => {
                    Some(values.as_slice())
                }
                _ => None,
            })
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

    /// The matching rows, newest first.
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
                .test
                .passes(store.trace_of(row).map_or(&[][..], |trace| &trace.tags)),
            "metadata" => {
                let mut metadata = row.json()["metadata"].take();
                if store.version == Version::V4 {
                    metadata = events::flatten(metadata).into();
                }
                self.test
                    .passes(&[stored_text(&metadata[&self.metadata_key])])
            }
            column => self.test.passes(&[column_text(row, column, store)]),
        }
    }
}

impl Test {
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

/// The text of a column, empty if unset. Columns of the trace are joined in.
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
    for &name in endpoint
        .parameters
        .iter()
        .filter(|name| query.all(name).any(|value| !value.is_empty()))
    {
        let test = match name {
            "environment" => Test::AnyOf(query.list(name)),
            "tags" => Test::AllOf(query.all(name).map(String::from).collect()),
            _ => {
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
                Test::AnyOf(vec![value.into()])
            }
        };
        conditions.push(Condition {
            column: name.into(),
            metadata_key: String::new(),
            test,
        });
    }
    Ok(conditions)
}

fn text_test(operator: &str, value: &str) -> Option<Test> {
    let compare: fn(&str, &str) -> bool = match operator {
        "=" => return Some(Test::AnyOf(vec![value.into()])),
        "contains" => |cell, value| cell.contains(value),
        "does not contain" => |cell, value| !cell.contains(value),
        "starts with" => |cell, value| cell.starts_with(value),
        "ends with" => |cell, value| cell.ends_with(value),
        _ => return None,
    };
    Some(Test::Text(compare, value.into()))
}

fn list_test(operator: &str, value: &Value) -> Option<Test> {
    let values = value
        .as_array()?
        .iter()
        .map(|item| item.as_str().map(String::from))
        .collect::<Option<_>>()?;
    match operator {
        "any of" => Some(Test::AnyOf(values)),
        "none of" => Some(Test::NoneOf(values)),
        "all of" => Some(Test::AllOf(values)),
        _ => None,
    }
}
