//! Reads the scores that people gave: annotations, and customers' feedback.

use std::collections::BTreeMap;

use af_model::fault::{FaultKind, Result};
use af_model::time::Time;
use serde::Deserialize;
use serde_json::Value;

use crate::Langfuse;
use crate::http::RequestError;
use crate::query::{Parameters, iso};

/// Both routes give at most this many rows on a page.
const PAGE_SIZE: usize = 100;
/// This is a thousand requests, and far more labels than a calibration needs.
const MAX_SCORES: usize = 100_000;

/// What a score is about. A score on an observation counts for its trace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ScoreTarget {
    /// The trace with this id.
    Trace(String),
    /// The session with this id.
    Session(String),
}

/// A score's value.
#[derive(Clone, Debug, PartialEq)]
pub enum ScoreValue {
    /// A number. True is 1 and false is 0.
    Number(f64),
    /// A category's label, or free text.
    Text(String),
}

/// A score that is stored in Langfuse.
#[derive(Clone, Debug, PartialEq)]
pub struct GivenScore {
    /// What it is about.
    pub target: ScoreTarget,
    /// Its value.
    pub value: ScoreValue,
    /// The id of the [`ScoreConfig`] that it follows, if any.
    pub config_id: Option<String>,
}

/// The scale that a project has defined for a score.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ScoreConfig {
    /// The lowest number.
    pub min_value: Option<f64>,
    /// The highest number.
    pub max_value: Option<f64>,
    /// The categories, if the score has any.
    pub categories: Option<Vec<ScoreCategory>>,
}

/// One of a score's categories.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct ScoreCategory {
    /// Its name.
    pub label: String,
    /// The number that it stands for.
    pub value: f64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum ScoreRoute {
    Current,
    Old,
}

#[derive(Deserialize)]
struct ScorePage {
    data: Vec<ScoreRow>,
    #[serde(default)]
    meta: ScorePageMeta,
}

#[derive(Default, Deserialize)]
struct ScorePageMeta {
    cursor: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ScoreRow {
    id: String,
    name: String,
    updated_at: Option<Time>,
    data_type: Option<String>,
    #[serde(default)]
    value: Value,
    config_id: Option<String>,
    subject: Option<Subject>,
    // Only the old route has these three.
    string_value: Option<String>,
    trace_id: Option<String>,
    session_id: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Subject {
    kind: String,
    id: String,
    trace_id: Option<String>,
}

impl ScoreRow {
    /// Returns `None` for a score that has no value, or is about no trace or session.
    fn into_score(self) -> Option<GivenScore> {
        let target = match self.subject {
            Some(subject) => match &*subject.kind {
                "trace" => ScoreTarget::Trace(subject.id),
                "session" => ScoreTarget::Session(subject.id),
                _ => ScoreTarget::Trace(subject.trace_id?),
            },
            None => match self.trace_id {
                Some(id) => ScoreTarget::Trace(id),
                None => ScoreTarget::Session(self.session_id?),
            },
        };
        let is_category = self.data_type.as_deref() == Some("CATEGORICAL");
        let value = match (self.string_value, self.value) {
            (Some(label), _) if is_category => ScoreValue::Text(label),
            (_, Value::String(text)) => ScoreValue::Text(text),
            (_, Value::Bool(is_true)) => ScoreValue::Number(is_true.into()),
            (_, other) => ScoreValue::Number(other.as_f64()?),
        };
        Some(GivenScore {
            target,
            value,
            config_id: self.config_id,
        })
    }
}

impl Langfuse {
    /// Returns the latest version of each score with this name that was given after `since`.
    ///
    /// A score is dated by when it was given, so the period has no end.
    pub async fn given_scores(&self, name: &str, since: Time) -> Result<Vec<GivenScore>> {
        let rows = match self.score_rows(ScoreRoute::Current, name, since).await {
            Err(RequestError::NoSuchRoute) => self.score_rows(ScoreRoute::Old, name, since).await,
            rows => rows,
        };
        let mut rows = rows.map_err(|error| self.http.fault(error))?;
        rows.retain(|row| row.name == name);
        rows.sort_by_key(|row| row.updated_at);
        let latest: BTreeMap<_, _> = rows.into_iter().map(|row| (row.id.clone(), row)).collect();
        Ok(latest
            .into_values()
            .filter_map(ScoreRow::into_score)
            .collect())
    }

    /// Returns the scale with this id. One that has been deleted defines nothing.
    pub async fn score_config(&self, id: &str) -> Result<ScoreConfig> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
        if !id.chars().all(is_plain) {
            return Ok(ScoreConfig::default());
        }
        let path = format!("score-configs/{id}");
        match self.http.get(&path, &Vec::new()).await {
            Err(RequestError::NoSuchRoute) => Ok(ScoreConfig::default()),
            config => config.map_err(|error| self.http.fault(error)),
        }
    }

    async fn score_rows(
        &self,
        route: ScoreRoute,
        name: &str,
        since: Time,
    ) -> std::result::Result<Vec<ScoreRow>, RequestError> {
        let (path, fields) = match route {
            ScoreRoute::Current => ("v3/scores", "details,subject"),
            ScoreRoute::Old => ("v2/scores", "score"),
        };
        let query: Parameters = vec![
            ("name", name.to_owned()),
            ("fromTimestamp", iso(since)),
            ("limit", PAGE_SIZE.to_string()),
            ("fields", fields.to_owned()),
        ];
        let mut rows = Vec::new();
        let mut position = None;
        for next_page in 2..=MAX_SCORES / PAGE_SIZE + 1 {
            let mut parameters = query.clone();
            parameters.extend(position);
            let page: ScorePage = self.http.get(path, &parameters).await?;
            position = match route {
                ScoreRoute::Current => page
                    .meta
                    .cursor
                    .filter(|cursor| !cursor.is_empty())
                    .map(|cursor| ("cursor", cursor)),
                ScoreRoute::Old if page.data.is_empty() => None,
                ScoreRoute::Old => Some(("page", next_page.to_string())),
            };
            rows.extend(page.data);
            if position.is_none() {
                return Ok(rows);
            }
        }
        Err(RequestError::Fatal(FaultKind::BadRequest.because(format!(
            "over {MAX_SCORES} scores are named `{name}` since {since}. Choose later days"
        ))))
    }
}
