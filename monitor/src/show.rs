//! The ledger's values in the words and tones that every page uses.

use af_ledger::{LEASE, Run, StoredResult};
use af_model::run::{Kind, Status};
use af_model::stats::Estimate;
use af_model::summary::Summary;
use af_model::verdict::{self, METRICS, Metric, Scale};
use af_model::window::{Time, local_day};
use chrono::{NaiveDate, Utc};

use crate::App;

/// A tone is a CSS class: `good`, `fair`, `bad`, `busy` or `plain`.
pub struct Badge {
    pub tone: &'static str,
    pub text: String,
}

/// A run in one line.
pub struct Heading {
    pub id: String,
    pub agent_id: String,
    pub day: NaiveDate,
    pub badge: Badge,
    pub is_trial: bool,
    pub is_mock: bool,
    pub started: String,
    pub turns: String,
    pub quality: Option<Estimate>,
    pub regressed: bool,
}

impl App {
    pub fn heading(&self, run: &Run) -> Heading {
        let (tone, text) = match run.status {
            Status::Running if is_stalled(run) => ("bad", "Stalled"),
            Status::Running => ("busy", "Running"),
            Status::Failed => ("bad", "Failed"),
            Status::Completed if run.output.is_some() => ("good", "Delivered"),
            Status::Partial if run.output.is_some() => ("fair", "Delivered, with gaps"),
            Status::Completed => ("good", "Completed"),
            Status::Partial => ("fair", "Completed, with gaps"),
        };
        let summary = run.summary.as_ref();
        Heading {
            id: run.id.clone(),
            agent_id: run.agent_id.clone(),
            day: self.day(run),
            badge: Badge {
                tone,
                text: text.to_owned(),
            },
            is_trial: run
                .plan
                .as_ref()
                .is_some_and(|plan| plan.kind == Kind::Trial),
            is_mock: run.plan.as_ref().is_some_and(|plan| plan.mock_judge),
            started: self.time(run.created_at, "%-d %b, %H:%M"),
            turns: count(run.counts.total),
            quality: summary
                .and_then(|summary| summary.metrics.get(verdict::JUDGE_SCORE))
                .copied(),
            regressed: summary.is_some_and(|summary| !summary.regressed.is_empty()),
        }
    }

    pub fn day(&self, run: &Run) -> NaiveDate {
        run.plan.as_ref().map_or_else(
            || local_day(run.period_start, self.context.settings.zone),
            |plan| plan.day,
        )
    }

    pub fn time(&self, time: Time, format: &str) -> String {
        time.with_timezone(&self.context.settings.zone)
            .format(format)
            .to_string()
    }
}

/// Its process died without a word.
pub fn is_stalled(run: &Run) -> bool {
    run.status == Status::Running && Utc::now() - run.heartbeat_at.unwrap_or(run.created_at) > LEASE
}

/// A metric of a run, with how it differs from the nights before.
pub struct Tile {
    pub metric: Metric,
    pub title: String,
    pub estimate: Option<Estimate>,
    pub change: Option<Badge>,
    pub regressed: bool,
}

/// `earlier` is oldest first.
pub fn tiles(summary: &Summary, earlier: &[Run]) -> Vec<Tile> {
    let alike = earlier
        .iter()
        .rev()
        .filter_map(|run| run.summary.as_ref())
        .filter(|other| other.judge == summary.judge);
    let week: Vec<_> = alike.take(7).collect();
    let tile = |metric: &Metric| {
        let estimate = summary.metrics.get(&*metric.name).copied();
        let regressed = summary.regressed.iter().any(|name| *name == metric.name);
        let means: Vec<_> = week
            .iter()
            .filter_map(|night| night.mean(&metric.name))
            .collect();
        let change = estimate.filter(|_| !means.is_empty()).map(|now| {
            let change = now.mean - means.iter().sum::<f64>() / means.len() as f64;
            let text = if change.abs() < 0.005 {
                "steady".to_owned()
            } else {
                format!(
                    "{} {:.2}",
                    if change > 0.0 { "▲" } else { "▼" },
                    change.abs()
                )
            };
            // Only a change that has been tested gets a colour.
            Badge {
                tone: if regressed { "bad" } else { "plain" },
                text,
            }
        });
        Tile {
            metric: metric.clone(),
            title: title(metric),
            estimate,
            change,
            regressed,
        }
    };
    summary.definitions().map(tile).collect()
}

pub fn title(metric: &Metric) -> String {
    let titles = [
        "Quality",
        "Accuracy",
        "Hallucination",
        "Satisfaction",
        "Resolved",
        "Precision",
    ];
    METRICS
        .iter()
        .position(|known| known.name == metric.name)
        .map_or(&*metric.name, |n| titles[n])
        .to_owned()
}

/// A verdict's scores, or why it has none.
pub struct Verdict {
    pub scores: Vec<(String, Badge)>,
    pub unscored: Option<String>,
    pub rationale: String,
}

impl Verdict {
    pub fn new(result: &StoredResult, summary: &Summary) -> Self {
        let chip = |metric: &Metric| {
            let score = *result.scores.get(&*metric.name)?;
            let tone = match metric.goodness(score) {
                0.7.. => "good",
                0.45.. => "fair",
                _ => "bad",
            };
            let text = match metric.scale {
                Scale::Score => format!("{score:.2}"),
                Scale::Flag => if score > 0.5 { "yes" } else { "no" }.to_owned(),
            };
            Some((title(metric), Badge { tone, text }))
        };
        let unscored = result
            .scores
            .is_empty()
            .then(|| words(result.unscored_reason.as_deref().unwrap_or("no score")));
        Self {
            scores: summary.definitions().filter_map(chip).collect(),
            unscored,
            rationale: result.rationale.clone().unwrap_or_default(),
        }
    }
}

/// `BAD_REPLY` is `bad reply`.
pub fn words(code: &str) -> String {
    code.to_lowercase().replace('_', " ")
}

/// `12,345`
pub fn count(number: u64) -> String {
    if number < 1000 {
        number.to_string()
    } else {
        format!("{},{:03}", count(number / 1000), number % 1000)
    }
}
