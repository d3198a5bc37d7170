//! Matches the sessions that two runs share.
//!
//! A session that is hard for one version of an agent is usually hard for the other. Measuring that
//! correlation narrows the interval of their difference, often by half or more.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde::Serialize;

use crate::analysis::{SessionScores, Summary};
use crate::conversation::Level;
use crate::ids::ItemId;
use crate::judging::Metric;
use crate::stats::rounded;

/// Nobody reads more examples than this.
const MAX_CHANGED_SESSIONS: usize = 10;

/// What the sessions that two runs share add to their comparison.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Pairs {
    /// The number of sessions that both runs hold.
    #[serde(rename = "paired_sessions")]
    pub sessions: u64,
    /// Those whose scores differ most, the largest change first.
    pub changed_most: Vec<ChangedSession>,
    #[serde(skip)]
    correlations: BTreeMap<String, f64>,
}

/// A session whose scores differ between two runs.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ChangedSession {
    /// The session's id.
    pub session_id: String,
    /// Its first item in run A.
    pub item_a: ItemId,
    /// Its first item in run B.
    pub item_b: ItemId,
    /// The mean change of its metrics, each turned so that above zero is better.
    pub change: f64,
    /// B's mean minus A's, for each metric that differs.
    pub differences: BTreeMap<String, f64>,
}

/// The sum and the number of one metric's values in one session.
#[derive(Clone, Copy, Default)]
struct Total {
    sum: f32,
    count: f32,
}

/// One session's totals, in the order of the metrics.
struct SessionTotals {
    first_item: ItemId,
    totals: Box<[Total]>,
}

/// The sessions of run A, while they are being read.
pub struct FirstRun {
    side: Side,
    sessions: HashMap<String, SessionTotals>,
}

/// The matching of run B's sessions, while they are being read.
pub struct Pairing {
    first: Arc<FirstRun>,
    side: Side,
    /// For each metric, the sum over shared sessions of the product of their two residuals.
    products: Vec<f64>,
    pairs: Pairs,
}

/// One run's means, and how far its sessions lie from them.
struct Side {
    metrics: Vec<Metric>,
    means: Vec<f64>,
    squared_residuals: Vec<f64>,
    has_outsized_sessions: bool,
}

impl Pairs {
    /// Returns the correlation between the errors of a metric's two means.
    pub(super) fn correlation(&self, metric: &str) -> f64 {
        self.correlations.get(metric).copied().unwrap_or(0.0)
    }
}

impl Side {
    fn new(metrics: &[Metric], summary: &Summary) -> Self {
        let means = metrics.iter().map(|metric| summary.mean(&metric.name));
        Self {
            metrics: metrics.to_vec(),
            means: means.map(Option::unwrap_or_default).collect(),
            squared_residuals: vec![0.0; metrics.len()],
            has_outsized_sessions: summary.outsized_sessions > 0,
        }
    }

    fn add(&mut self, session: &SessionScores) -> Option<SessionTotals> {
        let mut totals: Box<[Total]> = self
            .metrics
            .iter()
            .map(|metric| Total::of(session, metric))
            .collect();
        // An outsized session counts little in a mean, so it must not set the correlation either.
        if self.has_outsized_sessions && session.is_long() {
            totals.iter_mut().for_each(Total::count_once);
        }
        for (position, total) in totals.iter().enumerate() {
            self.squared_residuals[position] += total.residual(self.means[position]).powi(2);
        }
        Some(SessionTotals {
            first_item: session.turns.first()?.item_id.clone(),
            totals,
        })
    }
}

impl Total {
    fn of(session: &SessionScores, metric: &Metric) -> Self {
        let mut total = Self::default();
        let mut add = |value: Option<f64>| {
            if let Some(value) = value {
                total.sum += value as f32;
                total.count += 1.0;
            }
        };
        match metric.level {
            Level::Session => add(session.verdict.score(&metric.name)),
            Level::Turn => {
                for turn in &session.turns {
                    add(turn.verdict.turn_value(&metric.name));
                }
            }
        }
        total
    }

    fn count_once(&mut self) {
        if self.count > 0.0 {
            self.sum /= self.count;
            self.count = 1.0;
        }
    }

    fn residual(self, mean: f64) -> f64 {
        f64::from(self.sum) - mean * f64::from(self.count)
    }

    fn mean(self) -> Option<f64> {
        (self.count > 0.0).then(|| f64::from(self.sum / self.count))
    }
}

impl FirstRun {
    /// Starts to read run A, which has this summary.
    pub fn new(metrics: &[Metric], summary: &Summary) -> Self {
        Self {
            side: Side::new(metrics, summary),
            sessions: HashMap::new(),
        }
    }

    /// Adds one of its sessions.
    pub fn add(&mut self, session: &SessionScores) {
        if let Some(totals) = self.side.add(session) {
            self.sessions.insert(session.session_id.clone(), totals);
        }
    }
}

impl Pairing {
    /// Starts to read run B, which has this summary.
    pub fn new(first: Arc<FirstRun>, summary: &Summary) -> Self {
        Self {
            side: Side::new(&first.side.metrics, summary),
            products: vec![0.0; first.side.metrics.len()],
            first,
            pairs: Pairs::default(),
        }
    }

    /// Adds one of run B's sessions.
    pub fn add(&mut self, session: &SessionScores) {
        let in_b = self.side.add(session);
        let in_a = self.first.sessions.get(&session.session_id);
        let (Some(in_a), Some(in_b)) = (in_a, in_b) else {
            return;
        };
        self.pairs.sessions += 1;
        for (position, product) in self.products.iter_mut().enumerate() {
            let of_a = in_a.totals[position].residual(self.first.side.means[position]);
            let of_b = in_b.totals[position].residual(self.side.means[position]);
            *product += of_a * of_b;
        }

        let changed = changed_session(&session.session_id, &self.side.metrics, in_a, &in_b);
        let list = &mut self.pairs.changed_most;
        if !changed.differences.is_empty() {
            let rank = list.partition_point(|other| other.change.abs() >= changed.change.abs());
            list.insert(rank, changed);
            list.truncate(MAX_CHANGED_SESSIONS);
        }
    }

    /// Returns what the shared sessions showed.
    pub fn finish(mut self) -> Pairs {
        for (position, metric) in self.side.metrics.iter().enumerate() {
            let of_a = self.first.side.squared_residuals[position];
            let spread = (of_a * self.side.squared_residuals[position]).sqrt();
            if spread > 0.0 {
                let correlation = self.products[position] / spread;
                let name = metric.name.to_string();
                self.pairs.correlations.insert(name, correlation);
            }
        }
        self.pairs
    }
}

fn changed_session(
    session_id: &str,
    metrics: &[Metric],
    in_a: &SessionTotals,
    in_b: &SessionTotals,
) -> ChangedSession {
    let mut differences = BTreeMap::new();
    let mut gain = 0.0;
    for (position, metric) in metrics.iter().enumerate() {
        let (Some(a), Some(b)) = (in_a.totals[position].mean(), in_b.totals[position].mean())
        else {
            continue;
        };
        let difference = rounded(b - a);
        if difference != 0.0 {
            gain += metric.goodness(b) - metric.goodness(a);
            differences.insert(metric.name.to_string(), difference);
        }
    }
    ChangedSession {
        session_id: session_id.to_owned(),
        item_a: in_a.first_item.clone(),
        item_b: in_b.first_item.clone(),
        change: rounded(gain / metrics.len() as f64),
        differences,
    }
}
