//! Builds the addresses of pages. `pages::routes` has the matching routes.

use std::fmt;

use af_model::conversation::{Dimension, Level};
use af_model::ids::{ItemId, RunId};
use af_model::judging::Metric;
use af_model::judging::metric::ANSWER_RATE;
use af_model::problems::ProblemId;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};

use crate::query::dimension_parameter;

/// Everything is escaped but what RFC 3986 calls unreserved, so that any text can be a segment of a
/// path or the value of a parameter.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

/// An address to which parameters can be added.
#[derive(Clone)]
pub struct Link(String);

impl Link {
    /// Starts an address that has no parameters yet.
    pub fn to(path: impl Into<String>) -> Self {
        Self(path.into())
    }

    /// Adds a parameter.
    pub fn with(self, name: &str, value: impl fmt::Display) -> Self {
        let separator = if self.0.contains('?') { '&' } else { '?' };
        let value = value.to_string();
        Self(format!(
            "{self}{separator}{}={}",
            escape(name),
            escape(&value)
        ))
    }

    /// Adds a parameter if it has a value.
    pub fn with_optional(self, name: &str, value: Option<impl fmt::Display>) -> Self {
        match value {
            Some(value) => self.with(name, value),
            None => self,
        }
    }
}

impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The conversations that have one value of a dimension.
#[derive(Clone, Copy)]
pub struct Subset<'a> {
    /// The dimension.
    pub dimension: &'a Dimension,
    /// Its value.
    pub value: &'a str,
}

/// Returns the address of an agent's trends.
pub fn agent(agent_id: &str) -> String {
    format!("/ui/agents/{}", escape(agent_id))
}

/// Returns the address of the page that compares an agent's runs.
pub fn compare(agent_id: &str) -> Link {
    Link::to("/ui/compare").with("agent_id", agent_id)
}

/// Returns the address of the list of an agent's runs.
pub fn runs_of(agent_id: &str) -> String {
    format!("/ui/runs?agent_id={}", escape(agent_id))
}

/// Returns the address of a run's page.
pub fn run(run_id: &RunId) -> String {
    format!("/ui/runs/{}", escape(run_id.as_str()))
}

/// Returns the address of one of a run's problems.
pub fn problem(run_id: &RunId, problem_id: &ProblemId) -> String {
    format!("{}/problems/{}", run(run_id), escape(problem_id.as_str()))
}

/// Returns the address of a run's results.
pub fn results(run_id: &RunId) -> String {
    format!("{}/results", run(run_id))
}

/// Returns the address of a run's results, or of some of them, with the worst for a metric first.
pub fn worst(run_id: &RunId, metric: Option<&Metric>, subset: Option<Subset>) -> Link {
    let mut link = Link::to(results(run_id));
    if let Some(metric) = metric {
        // The turns that lower the answer rate are those that have no verdict.
        link = if metric.name == ANSWER_RATE {
            link.with("level", Level::Turn.noun())
                .with("unscored", true)
        } else {
            link.with("level", metric.level.noun())
                .with("sort", &metric.name)
        };
    }
    match subset {
        Some(subset) => link.with(&dimension_parameter(subset.dimension), subset.value),
        None => link,
    }
}

/// Returns the address of the session that holds an item.
pub fn session(item_id: &ItemId) -> String {
    let item = item_id.to_string();
    format!("{}/sessions/{}", run(item_id.run()), escape(&item))
}

/// Returns the address of an item's turn within its session's page.
pub fn turn(item_id: &ItemId) -> String {
    format!("{}#{item_id}", session(item_id))
}

/// Returns the address of a trace's page in Langfuse, given the address up to the trace's id.
pub fn trace(prefix: &str, trace_id: &str) -> String {
    format!("{prefix}{}", escape(trace_id))
}

fn escape(text: &str) -> PercentEncode<'_> {
    utf8_percent_encode(text, ESCAPED)
}
