//! v3's lists, paged by offset: `/traces`, `/observations` and `/sessions`.

use serde_json::{Value, json};

use super::endpoint::{V3_OBSERVATIONS, V3_TRACES, page_reply};
use super::filter::{Selection, column_text};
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

const NULLABLE_OBSERVATION_KEYS: &str = "parentObservationId name endTime completionStartTime \
    statusMessage version input output model modelParameters modelId promptId promptName \
    promptVersion usagePricingTierId usagePricingTierName inputPrice outputPrice totalPrice \
    calculatedInputCost calculatedOutputCost calculatedTotalCost latency timeToFirstToken";

pub(super) fn traces(store: &Store, query: &Query, faults: &Faults) -> Result<Reply, Reply> {
    let page = Page::parse(query)?;
    let selection = Selection::parse(query, &V3_TRACES)?;
    let Order { column, ascending } = Order::parse(query)?;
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
    let selection = Selection::parse(query, &V3_OBSERVATIONS)?;
    faults.check_cost(&selection, page.limit, page.offset())?;

    let mut rows: Vec<&Row> = selection.rows(&store.observations, store).collect();
    page.shuffle_ties(&mut rows, false);
    Ok(page.reply(&rows, faults.count_overshoot, observation_json))
}

/// Lists sessions. Postgres serves them, so the faults for ClickHouse's limits do not apply.
pub(super) fn sessions(store: &Store, query: &Query) -> Result<Reply, Reply> {
    let page = Page::parse(query)?;
    let window = query.window("fromTimestamp", "toTimestamp")?;
    let environments: Vec<&str> = query.all("environment").collect();

    let mut rows: Vec<&Row> = store.sessions.newest_first(window, None).collect();
    rows.retain(|row| environments.is_empty() || environments.contains(&row.environment.as_str()));
    page.shuffle_ties(&mut rows, false);
    Ok(page.reply(&rows, 0, Row::json))
}

struct Order<'a> {
    column: &'a str,
    ascending: bool,
}

impl<'a> Order<'a> {
    fn parse(query: &'a Query) -> Result<Self, Reply> {
        let given = query.one("orderBy")?.unwrap_or("timestamp.desc");
        match given.split_once('.') {
            Some((column, direction @ ("asc" | "desc"))) if ORDER_COLUMNS.contains(&column) => {
                let ascending = direction == "asc";
                Ok(Self { column, ascending })
            }
            _ => Err(errors::invalid("orderBy", "Invalid column or direction")),
        }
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

    /// Shuffles the rows that share a millisecond. Langfuse breaks no ties, so such rows repeat or
    /// vanish at the edges of pages.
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
            "page": self.number,
            "limit": self.limit,
            "totalItems": total,
            "totalPages": total.div_ceil(self.limit),
        });
        let data = rows
            .iter()
            .skip(self.offset())
            .take(self.limit)
            .map(|row| render(row))
            .collect();
        page_reply(data, meta)
    }
}

fn trace_json(row: &Row, groups: &[String], store: &Store) -> Value {
    let defaults = json!({
        "id": row.id,
        "projectId": PROJECT_ID,
        "name": null,
        "environment": "default",
        "tags": [],
        "bookmarked": false,
        "public": false,
        "release": null,
        "version": null,
        "userId": null,
        "sessionId": null,
        "input": null,
        "output": null,
        "metadata": {},
        "createdAt": iso(row.at),
        "updatedAt": iso(row.at),
        "externalId": null,
        "observations": [],
        "scores": [],
        "totalCost": 0,
        "latency": 0,
        "htmlPath": format!("/project/{PROJECT_ID}/traces/{}", row.id),
    });
    let lacks = |group: &str| !groups.is_empty() && groups.iter().all(|asked| asked != group);
    let mut trace = merged(defaults, row.json());
    trace["timestamp"] = iso(row.at).into();
    let observations = if lacks("observations") {
        &[]
    } else {
        store.observations.of_trace(&row.id)
    };
    trace["observations"] = observations
        .iter()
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

/// Returns an observation with every key of the v1 API.
pub(super) fn observation_json(row: &Row) -> Value {
    let given = row.json();
    let tokens = |key: &str| given["usageDetails"][key].as_u64().unwrap_or(0);
    let kinds = into_object(given["usageDetails"].clone());
    let of_input = kinds.keys().filter(|kind| kind.contains("input"));
    let input: u64 = of_input.map(|kind| tokens(kind)).sum();
    let output = tokens("output");
    let total = tokens("total");
    let mut keys = into_object(json!({
        "id": row.id,
        "traceId": row.trace_id,
        "projectId": PROJECT_ID,
        "type": "SPAN",
        "environment": "default",
        "createdAt": iso(row.at),
        "updatedAt": iso(row.at),
        "level": "DEFAULT",
        "metadata": {},
        "usageDetails": {},
        "costDetails": {},
        "unit": "TOKENS",
        "usage": {"unit": "TOKENS", "input": input, "output": output, "total": total},
        "promptTokens": input,
        "completionTokens": output,
        "totalTokens": total,
    }));
    for key in NULLABLE_OBSERVATION_KEYS.split_whitespace() {
        keys.insert(key.into(), Value::Null);
    }
    let mut given = into_object(given);
    // These two keys only steer the conversion to v4.
    given.retain(|key, _| key != "sessionId" && key != "isRootObservation");
    keys.extend(given);
    keys.insert("startTime".into(), iso(row.at).into());
    keys.into()
}
