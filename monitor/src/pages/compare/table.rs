//! A comparison as the rows of a table.

use af_model::comparison::{Change, ChangedSession};
use af_model::judging::Metric;
use af_model::judging::metric::ANSWER_RATE;
use af_model::stats::Estimate;
use af_views::Comparison;

use crate::display::badge::{Badge, Tone};
use crate::display::{format, links};

/// How side B differs from side A.
pub struct ComparisonTable {
    pub rows: Vec<MetricRow>,
    /// The levels at which the sides had different judges, in words. It is empty if there are none.
    pub mixed_judges: String,
    pub paired_sessions: u64,
    pub changed_sessions: Vec<SessionRow>,
}

pub struct MetricRow {
    pub metric: Metric,
    pub a: Estimate,
    pub b: Estimate,
    /// B's mean minus A's.
    pub difference: String,
    /// The 95% interval of that difference.
    pub interval: String,
    pub outcome: Badge,
}

/// A session that both runs hold.
pub struct SessionRow {
    pub session_id: String,
    pub url_a: String,
    pub url_b: String,
    /// The change in each metric that differs.
    pub changes: Vec<String>,
}

impl ComparisonTable {
    /// Lays out the metrics that both sides have.
    pub fn new(comparison: &Comparison) -> Self {
        let mut rows = Vec::new();
        for metric in &comparison.definitions {
            let Some(found) = comparison.differences.metrics.get(&*metric.name) else {
                continue;
            };
            rows.push(MetricRow {
                metric: metric.clone(),
                a: found.a,
                b: found.b,
                difference: format::signed(found.difference),
                interval: format!(
                    "{} to {}",
                    format::signed(found.low),
                    format::signed(found.high)
                ),
                outcome: outcome(comparison, metric, found.outcome),
            });
        }
        let levels = comparison.mixed_judges.iter();
        let nouns: Vec<_> = levels.map(|level| format!("{}s", level.noun())).collect();
        let pairs = &comparison.pairs;
        Self {
            rows,
            mixed_judges: nouns.join(" and "),
            paired_sessions: pairs.sessions,
            changed_sessions: pairs.changed_most.iter().map(SessionRow::new).collect(),
        }
    }
}

/// The command refuses to compare scores from different judges, so those get no outcome here.
fn outcome(comparison: &Comparison, metric: &Metric, change: Change) -> Badge {
    if metric.name != ANSWER_RATE && comparison.mixed_judges.contains(&metric.level) {
        return Badge::new(Tone::Plain, "not comparable");
    }
    let mut clearly_worse = comparison.differences.clearly_worse.iter();
    match change {
        Change::Worse if clearly_worse.any(|name| *name == metric.name) => {
            Badge::new(Tone::Bad, "clearly worse")
        }
        Change::Worse => Badge::new(Tone::Fair, change.as_str()),
        Change::Better => Badge::new(Tone::Good, change.as_str()),
        Change::Unclear => Badge::new(Tone::Plain, change.as_str()),
    }
}

impl SessionRow {
    fn new(session: &ChangedSession) -> Self {
        let mut changes = Vec::new();
        for (name, difference) in &session.differences {
            let difference = format::signed(*difference);
            changes.push(format!("{} {difference}", Metric::title_of(name)));
        }
        Self {
            session_id: format::source_id(&session.session_id),
            url_a: links::session(&session.item_a),
            url_b: links::session(&session.item_b),
            changes,
        }
    }
}
