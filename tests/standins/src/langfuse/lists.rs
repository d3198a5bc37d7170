//! v3's lists, paged by offset: `/traces`, `/observations` and `/sessions`.

use serde_json::{Value, json};

use super::filter::{Endpoint, Selection, column_text};
use super::query::Query;
use super::store::{PROJECT_ID, Store};
use super::table::Row;
use super::{Faults, errors};
use crate::http::Reply;
use crate::values::{into_object, iso, merged};

const MAX_LIMIT: usize = 100;
const ORDER_COLUMNS: [&str; 9] = [
    "id",
    "timestamp",
    "name",
    "userId",
    "release",
    "version",
    "public",
    "bookmarked",
    "sessionId",
];
const TRACE_GROUPS: [&str; 5] = ["core", "io", "scores", "observations", "metrics"];

const TRACES: Endpoint = Endpoint {
    from: "fromTimestamp",
    to: "toTimestamp",
    parameters: &[
        "userId",
        "name",
        "sessionId",
        "version",
        "release",
        "tags",
        "environment",
    ],
    columns: &[
        "id",
        "sessionId",
        "timestamp",
        "name",
        "userId",
        "environment",
        "tags",
        "metadata",
    ],
    time_filter_replaces: true,
};

const OBSERVATIONS: Endpoint = Endpoint {
    from: "fromStartTime",
    to: "toStartTime",
    parameters: &[
        "traceId",
        "parentObservationId",
        "name",
        "type",
        "level",
        "userId",
        "version",
        "environment",
    ],
    columns: &[
        "traceId",
        "sessionId",
        "startTime",
        "name",
        "type",
        "metadata",
        "traceName",
    ],
    time_filter_replaces: false,
};

pub(super) fn traces(store: &Store, query: &Query, faults: &Faults) -> Result<Reply, Reply> {
    let page = Page::parse(query)?;
    let selection = Selection::parse(query, &TRACES)?;
    let (column, ascending) = order(query)?;
    let mut groups = query.list("fields");
    groups.retain(|group| TRACE_GROUPS.contains(&group.as_str()));
    faults.check_cost(&selection, page.limit, page.offset())?;

    let mut rows: Vec<&Row> = selection.rows(&store.traces, store).collect();
    if column == "timestamp" {
        page.shuffle_ties(&mut rows, ascending);
    } else {
        fastrand::shuffle(&mut rows);
        rows.sort_by_cached_key(|&row| column_text(row, column, store));
        if !ascending {
            rows.reverse();
        }
    }
    Ok(page.reply(&rows, faults.count_overshoot, |row| {
        trace_json(row, &groups, store)
    }))
}

pub(super) fn observations(store: &Store, query: &Query, faults: &Faults) -> Result<Reply, Reply> {
    let page = Page::parse(query)?;
    let selection = Selection::parse(query, &OBSERVATIONS)?;
    faults.check_cost(&selection, page.limit, page.offset())?;

    let mut rows: Vec<&Row> = selection.rows(&store.observations, store).collect();
    page.shuffle_ties(&mut rows, false);
    Ok(page.reply(&rows, faults.count_overshoot, observation_json))
}

/// Served by Postgres, so the faults that stand for ClickHouse's limits do not apply.
pub(super) fn sessions(store: &Store, query: &Query) -> Result<Reply, Reply> {
    let page = Page::parse(query)?;
    let window = query.time("fromTimestamp")?.unwrap_or(i64::MIN)
        ..query.time("toTimestamp")?.unwrap_or(i64::MAX);
    let environments: Vec<&str> = query.all("environment").collect();

    let mut rows: Vec<&Row> = store.sessions.newest_first(window, None).collect();
    rows.retain(|row| environments.is_empty() || environments.contains(&row.environment.as_str()));
    page.shuffle_ties(&mut rows, false);
    Ok(page.reply(&rows, 0, Row::json))
}

/// The column, and whether it ascends.
fn order(query: &Query) -> Result<(&str, bool), Reply> {
    match query
        .one("orderBy")?
        .unwrap_or("timestamp.desc")
        .split_once('.')
    {
        Some((column, direction @ ("asc" | "desc"))) if ORDER_COLUMNS.contains(&column) => {
            Ok((column, direction == "asc"))
        }
        _ => Err(errors::invalid("orderBy", "Invalid column or direction")),
    }
}

struct Page {
    number: usize,
    limit: usize,
}

impl Page {
    fn parse(query: &Query) -> Result<Self, Reply> {
        Ok(Self {
            number: query.page()?,
            limit: query.limit(MAX_LIMIT)?,
        })
    }

    fn offset(&self) -> usize {
        (self.number - 1) * self.limit
    }

    /// Langfuse breaks no ties, so rows that share a millisecond repeat or vanish at page edges.
    fn shuffle_ties(&self, newest_first: &mut [&Row], ascending: bool) {
        if ascending {
            newest_first.reverse();
        }
        let Some(first) = newest_first.get(self.offset()) else {
            return;
        };
        let tied_before = newest_first[..self.offset()]
            .iter()
            .rev()
            .take_while(|row| row.at == first.at)
            .count();
        let mut left = tied_before + self.limit;
        for ties in newest_first[self.offset() - tied_before..].chunk_by_mut(|a, b| a.at == b.at) {
            fastrand::shuffle(ties);
            left = left.saturating_sub(ties.len());
            if left == 0 {
                break;
            }
        }
    }

    fn reply(&self, rows: &[&Row], overshoot: usize, render: impl Fn(&Row) -> Value) -> Reply {
        let total = rows.len() + overshoot;
        let meta = json!({
            "page": self.number, "limit": self.limit, "totalItems": total, "totalPages": total.div_ceil(self.limit),
        });
        let data = rows
            .iter()
            .skip(self.offset())
            .take(self.limit)
            .map(|row| render(row))
            .collect();
        Reply::json(200, Value::from_iter([("data", data), ("meta", meta)]))
    }
}

fn trace_json(row: &Row, groups: &[String], store: &Store) -> Value {
    let defaults = json!({
        "id": row.id, "projectId": PROJECT_ID, "name": null, "environment": "default", "tags": [],
        "bookmarked": false, "public": false, "release": null, "version": null, "userId": null, "sessionId": null,
        "input": null, "output": null, "metadata": {}, "createdAt": iso(row.at), "updatedAt": iso(row.at),
        "externalId": null, "observations": [], "scores": [], "totalCost": 0, "latency": 0,
        "htmlPath": format!("/project/{PROJECT_ID}/traces/{}", row.id),
    });
    let lacks = |group: &str| !groups.is_empty() && groups.iter().all(|asked| asked != group);
    let mut trace = merged(defaults, row.json());
    trace["timestamp"] = iso(row.at).into();
    let observations = store
        .observations
        .of_trace(&row.id)
        .iter()
        .filter(|_| !lacks("observations"));
    trace["observations"] = observations
        .map(|observation| observation.id.as_str())
        .collect();
    if lacks("io") {
        trace = merged(
            trace,
            json!({"input": null, "output": null, "metadata": {}}),
        );
    }
    if lacks("scores") {
        trace["scores"] = json!([]);
    }
    if lacks("metrics") {
        trace = merged(trace, json!({"latency": -1, "totalCost": -1}));
    }
    trace
}

/// A whole v1 row.
pub(super) fn observation_json(row: &Row) -> Value {
    let given = row.json();
    let [input, output, total] =
        ["input", "output", "total"].map(|key| given["usageDetails"][key].as_u64().unwrap_or(0));
    let mut keys = into_object(json!({
        "id": row.id, "traceId": row.trace_id, "projectId": PROJECT_ID, "type": "SPAN", "environment": "default",
        "createdAt": iso(row.at), "updatedAt": iso(row.at), "level": "DEFAULT", "metadata": {},
        "usageDetails": {}, "costDetails": {}, "unit": "TOKENS",
        "usage": {"unit": "TOKENS", "input": input, "output": output, "total": total},
        "promptTokens": input, "completionTokens": output, "totalTokens": total,
    }));
    keys.extend(
        NULLABLE_OBSERVATION_KEYS
            .split_whitespace()
            .map(|key| (key.into(), Value::Null)),
    );
    // These two keys only steer the conversion to v4.
    keys.extend(
        into_object(given)
            .into_iter()
            .filter(|(key, _)| key != "sessionId" && key != "isRootObservation"),
    );
    keys.insert("startTime".into(), iso(row.at).into());
    keys.into()
}

const NULLABLE_OBSERVATION_KEYS: &str = "parentObservationId name endTime completionStartTime statusMessage version \
    input output model modelParameters modelId promptId promptName promptVersion usagePricingTierId \
    usagePricingTierName inputPrice outputPrice totalPrice calculatedInputCost calculatedOutputCost \
    calculatedTotalCost latency timeToFirstToken";
