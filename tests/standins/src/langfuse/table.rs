//! Rows sorted by time and indexed by trace id.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use serde_json::Value;

use crate::values::{DAY_MS, fixture_millis, stable_hash, stored_text};

/// The columns that queries look at. The rest stays text, which takes less memory than a tree.
#[derive(Debug)]
pub(super) struct Row {
    pub id: String,
    pub trace_id: String,
    pub at: i64,
    pub name: String,
    pub kind: String,
    pub level: String,
    pub environment: String,
    pub version: String,
    pub release: String,
    pub parent_id: String,
    /// This is `None` if the row has no such key, and so takes its trace's.
    pub session_id: Option<String>,
    pub user_id: String,
    pub tags: Vec<String>,
    pub is_root: bool,
    pub has_io: bool,
    /// The row was made up by v4 to hold a trace's own input and output.
    pub is_synthetic: bool,
    trace_hash: u64,
    json: Box<str>,
}

/// `/v2/observations` is ordered by time, then by the hash of the trace's id, and then by id.
pub(super) type SortKey<'a> = (i64, u64, &'a str);

impl Row {
    pub fn new(row: &Value, trace_key: &str, time_key: &str) -> Self {
        let text = |key: &str| stored_text(&row[key]);
        let text_or = |key: &str, default: &str| row[key].as_str().unwrap_or(default).to_owned();
        Self {
            id: text("id"),
            trace_id: text(trace_key),
            at: fixture_millis(&text(time_key)),
            name: text("name"),
            kind: text_or("type", "SPAN"),
            level: text_or("level", "DEFAULT"),
            environment: text_or("environment", "default"),
            version: text("version"),
            release: text("release"),
            parent_id: text("parentObservationId"),
            session_id: row.get("sessionId").map(stored_text),
            user_id: text("userId"),
            tags: row["tags"]
                .as_array()
                .into_iter()
                .flatten()
                .map(stored_text)
                .collect(),
            is_root: text("parentObservationId").is_empty() || row["isRootObservation"] == true,
            has_io: !row["input"].is_null() || !row["output"].is_null(),
            is_synthetic: false,
            trace_hash: stable_hash(&text(trace_key)),
            json: row.to_string().into(),
        }
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.json).expect("a row nested less than 128 deep")
    }

    pub fn sort_key(&self) -> SortKey<'_> {
        (self.at, self.trace_hash, &self.id)
    }

    /// Says whether storage takes the rows for one. It tells them apart by id and UTC date, so an
    /// id can exist on both sides of midnight.
    pub fn is_version_of(&self, other: &Row) -> bool {
        self.id == other.id && self.at.div_euclid(DAY_MS) == other.at.div_euclid(DAY_MS)
    }
}

#[derive(Default)]
pub(super) struct Table {
    by_time: Vec<Arc<Row>>,
    by_trace: HashMap<String, Vec<Arc<Row>>>,
}

impl Table {
    /// Inserts rows. Each evicts the rows of its trace for which `replaces(new, old)` holds.
    pub fn insert(
        &mut self,
        rows: impl IntoIterator<Item = Row>,
        replaces: impl Fn(&Row, &Row) -> bool,
    ) {
        let mut evicted = Vec::new();
        for row in rows.into_iter().map(Arc::new) {
            let siblings = self.by_trace.entry(row.trace_id.clone()).or_default();
            evicted.extend(siblings.extract_if(.., |old| replaces(&row, old)));
            siblings.push(Arc::clone(&row));
            self.by_time.push(row);
        }
        self.drop_from_timeline(&evicted);
        self.by_time.sort_by(|a, b| a.sort_key().cmp(&b.sort_key()));
    }

    pub fn remove_synthetic(&mut self, trace_ids: &HashSet<String>) {
        let mut evicted = Vec::new();
        for id in trace_ids {
            if let Some(rows) = self.by_trace.get_mut(id) {
                evicted.extend(rows.extract_if(.., |row| row.is_synthetic));
            }
        }
        self.drop_from_timeline(&evicted);
    }

    fn drop_from_timeline(&mut self, rows: &[Arc<Row>]) {
        if !rows.is_empty() {
            let gone: HashSet<_> = rows.iter().map(Arc::as_ptr).collect();
            self.by_time.retain(|row| !gone.contains(&Arc::as_ptr(row)));
        }
    }

    pub fn of_trace(&self, trace_id: &str) -> &[Arc<Row>] {
        self.by_trace.get(trace_id).map_or(&[], Vec::as_slice)
    }

    pub fn newest_first<'a>(
        &'a self,
        window: Range<i64>,
        trace_ids: Option<&[String]>,
    ) -> Box<dyn Iterator<Item = &'a Row> + 'a> {
        let Some(trace_ids) = trace_ids else {
            let start = self.by_time.partition_point(|row| row.at < window.start);
            let end = self
                .by_time
                .partition_point(|row| row.at < window.end)
                .max(start);
            return Box::new(self.by_time[start..end].iter().rev().map(Arc::as_ref));
        };
        let distinct: HashSet<&String> = trace_ids.iter().collect();
        let of_traces = distinct
            .into_iter()
            .flat_map(|id| self.of_trace(id))
            .map(Arc::as_ref);
        let mut rows: Vec<&Row> = of_traces.filter(|row| window.contains(&row.at)).collect();
        rows.sort_by(|a, b| a.sort_key().cmp(&b.sort_key()));
        Box::new(rows.into_iter().rev())
    }
}
