//! A project's tables, and how new rows enter them.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use super::table::{Row, Table};
use super::{Data, Version};

pub(super) const PROJECT_ID: &str = "stand-in";

pub(super) struct Store {
    pub version: Version,
    pub traces: Table,
    pub observations: Table,
    pub sessions: Table,
}

impl Store {
    pub fn new(version: Version) -> Self {
        Self {
            version,
            traces: Table::default(),
            observations: Table::default(),
            sessions: Table::default(),
        }
    }

    pub fn add(&mut self, data: Data) {
        self.add_sessions(&data.traces);
        let traces: Vec<Row> = data
            .traces
            .into_iter()
            .map(|row| Row::new(&row, "id", "timestamp"))
            .collect();
        let observations: Vec<Row> = data
            .observations
            .into_iter()
            .map(|row| Row::new(&row, "traceId", "startTime"))
            .collect();
        let touched = traces
            .iter()
            .chain(&observations)
            .map(|row| row.trace_id.clone())
            .collect();
        self.traces.insert(traces, Row::is_version_of);
        match self.version {
            Version::V3 => self.observations.insert(observations, Row::is_version_of),
            Version::V4 => {
                self.observations.insert(observations, |_, _| false);
                self.rebuild_synthetic_roots(&touched);
            }
        }
    }

    /// Returns the trace that a row belongs to, as it was last written.
    pub fn trace_of(&self, row: &Row) -> Option<&Row> {
        self.traces
            .of_trace(&row.trace_id)
            .last()
            .map(AsRef::as_ref)
    }

    /// Adds the traces' sessions. One is dated by when the server first met it, and never updated.
    fn add_sessions(&mut self, traces: &[Value]) {
        let mut first_met: HashMap<&str, Row> = HashMap::new();
        for trace in traces {
            let id = trace["sessionId"].as_str().unwrap_or_default();
            if id.is_empty() || !self.sessions.of_trace(id).is_empty() {
                continue;
            }
            let session = json!({
                "id": id,
                "createdAt": trace["createdAt"].as_str().or(trace["timestamp"].as_str()),
                "projectId": PROJECT_ID,
                "environment": trace["environment"].as_str().unwrap_or("default"),
            });
            let session = Row::new(&session, "id", "createdAt");
            if first_met.get(id).is_none_or(|known| session.at < known.at) {
                first_met.insert(id, session);
            }
        }
        self.sessions.insert(first_met.into_values(), |_, _| false);
    }

    fn rebuild_synthetic_roots(&mut self, trace_ids: &HashSet<String>) {
        self.observations.remove_synthetic(trace_ids);
        let traces = trace_ids.iter().flat_map(|id| self.traces.of_trace(id));
        let roots: Vec<Row> = traces
            .filter(|trace| self.needs_synthetic_root(trace))
            .map(|trace| synthetic_root(trace))
            .collect();
        self.observations.insert(roots, |_, _| false);
    }

    /// Says whether v4 makes a root up for the trace. One sent over OTLP, as the framework's are,
    /// gets none: its spans are all there is.
    fn needs_synthetic_root(&self, trace: &Row) -> bool {
        let rows = self.observations.of_trace(&trace.id);
        let has_own_root = rows
            .iter()
            .any(|row| row.parent_id.is_empty() || row.name == "agent.gateway_message");
        rows.is_empty() || (trace.has_io && !has_own_root)
    }
}

fn synthetic_root(trace: &Row) -> Row {
    let mut root = trace.json();
    root["id"] = format!("t-{}", trace.id).into();
    root["traceId"] = trace.id.as_str().into();
    root["startTime"] = root["timestamp"].take();
    root["latency"] = Value::Null;
    let mut row = Row::new(&root, "traceId", "startTime");
    row.is_synthetic = true;
    row
}
