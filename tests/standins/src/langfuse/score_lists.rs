//! The two lists of scores, and the scales that a project defines for them.

use serde_json::{Value, json};

use super::endpoint::page_reply;
use super::errors;
use super::query::Query;
use crate::http::Reply;
use crate::values::{merged, millis};

const MAX_LIMIT: usize = 100;
const FIELD_GROUPS: [&str; 3] = ["details", "subject", "annotation"];

/// The scores that people gave, in the shape of `/v2/scores`, and their configs.
#[derive(Default)]
pub struct GivenScores {
    pub scores: Vec<Value>,
    pub configs: Vec<Value>,
}

impl GivenScores {
    /// Answers `/v2/scores`, which is paged by number.
    pub(super) fn old_list(&self, query: &Query) -> Result<Reply, Reply> {
        let limit = query.limit(MAX_LIMIT)?;
        let page = query.page()?;
        let rows = self.select(query)?.into_iter().skip((page - 1) * limit);
        Ok(page_reply(
            rows.take(limit).collect(),
            json!({"page": page}),
        ))
    }

    /// Answers `/v3/scores`, which is paged by cursor.
    pub(super) fn list(&self, query: &Query) -> Result<Reply, Reply> {
        let limit = query.limit(MAX_LIMIT)?;
        let groups = query.list("fields");
        if groups.iter().any(|group| !FIELD_GROUPS.contains(&&**group)) {
            return Err(errors::invalid("fields", "Unknown field group"));
        }
        let start: usize = query.one("cursor")?.map_or(0, |at| at.parse().unwrap_or(0));
        let rows = self.select(query)?;
        let mut meta = json!({"limit": limit});
        if rows.len() > start + limit {
            meta["cursor"] = (start + limit).to_string().into();
        }
        let page = rows.iter().skip(start).take(limit);
        Ok(page_reply(
            page.map(|row| current_shape(row, &groups)).collect(),
            meta,
        ))
    }

    pub(super) fn config(&self, id: &str) -> Result<Reply, Reply> {
        let found = self.configs.iter().find(|config| config["id"] == id);
        found
            .map(|config| Reply::json(200, config.clone()))
            .ok_or_else(errors::no_route)
    }

    fn select(&self, query: &Query) -> Result<Vec<Value>, Reply> {
        let name = query.one("name")?;
        let window = query.window("fromTimestamp", "toTimestamp")?;
        let mut rows = Vec::new();
        for (number, score) in self.scores.iter().enumerate() {
            let at = &score["timestamp"];
            let is_in_window = at
                .as_str()
                .and_then(millis)
                .is_some_and(|at| window.contains(&at));
            if is_in_window && name.is_none_or(|name| score["name"] == name) {
                let defaults = json!({
                    "id": format!("score-{number}"), "projectId": "stand-in", "source": "ANNOTATION",
                    "environment": "default", "dataType": "NUMERIC", "createdAt": at, "updatedAt": at,
                });
                rows.push(merged(defaults, score.clone()));
            }
        }
        Ok(rows)
    }
}

fn current_shape(old: &Value, groups: &[String]) -> Value {
    let core = "id projectId name source timestamp environment dataType createdAt updatedAt";
    let mut row: Value = core.split(' ').map(|key| (key, old[key].clone())).collect();
    row["value"] = match old["dataType"].as_str() {
        Some("BOOLEAN") => (old["value"] == 1).into(),
        Some("CATEGORICAL") => old["stringValue"].clone(),
        _ => old["value"].clone(),
    };
    if groups.iter().any(|group| group == "details") {
        row["configId"] = old["configId"].clone();
    }
    if groups.iter().any(|group| group == "subject") {
        row["subject"] = if old["observationId"].is_string() {
            json!({"kind": "observation", "id": old["observationId"], "traceId": old["traceId"]})
        } else if old["traceId"].is_string() {
            json!({"kind": "trace", "id": old["traceId"]})
        } else {
            json!({"kind": "session", "id": old["sessionId"]})
        };
    }
    row
}
