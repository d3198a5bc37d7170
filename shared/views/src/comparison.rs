//! Compares two runs, or two values of a dimension over some days.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use af_ledger::Ledger;
use af_model::analysis::Summary;
use af_model::comparison::{self, DayEstimates, Differences, FirstRun, Pairing, Pairs};
use af_model::conversation::{Dimension, Level};
use af_model::fault::{Fault, FaultKind, Result};
use af_model::judging::Metric;
use af_model::run::{Run, RunKind, Sample, StoredRun};
use af_model::stats::Estimate;
use serde::Serialize;

/// An error lists at most this many of a dimension's values.
const MAX_VALUES_LISTED: usize = 20;
/// B may lack this much more than A does, since a few conversations fail in any replay.
const MAX_MISSING_SHARE: f64 = 0.1;

/// How B differs from A.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Comparison {
    /// The id of run A, or the dimension's first value.
    pub a: String,
    /// The same for B.
    pub b: String,
    /// The difference in each metric.
    #[serde(flatten)]
    pub differences: Differences,
    /// The sessions that both runs hold.
    #[serde(flatten)]
    pub pairs: Pairs,
    /// The levels at which more than one judge gave the scores. A difference there may be the
    /// judge's, and not the agent's.
    pub mixed_judges: BTreeSet<Level>,
    /// What run B lacks, if that is so much that its scores could hide a change for the worse.
    pub missing_from_b: Option<String>,
    /// The definitions of the metrics, in the order in which they are shown.
    #[serde(skip)]
    pub definitions: Vec<Metric>,
}

/// A run that has been judged to its end.
#[derive(Clone, Copy)]
pub struct JudgedRun<'a> {
    /// The run.
    pub run: &'a Run,
    /// Its totals and metrics.
    pub summary: &'a Summary,
}

impl<'a> JudgedRun<'a> {
    /// Returns the run with its summary, or an error that says why it has none.
    pub fn of(stored: &'a StoredRun) -> Result<Self> {
        let judged = stored.ours().and_then(Self::if_judged);
        judged.ok_or_else(|| {
            let remedy = match stored {
                StoredRun::Ours(run) => match run.problem() {
                    Some(cause) => format!("It failed: {cause}"),
                    None => "Finish it first".to_owned(),
                },
                StoredRun::Python(_) => {
                    "It is the Python evaluator's, so judge its period again".to_owned()
                }
            };
            FaultKind::BadRequest.because(format!("run {} has no metrics. {remedy}", stored.id()))
        })
    }

    /// Returns the run with its summary, if it has one.
    pub fn if_judged(run: &'a Run) -> Option<Self> {
        let summary = run.summary()?;
        Some(Self { run, summary })
    }

    fn estimates(&self) -> DayEstimates {
        self.on_its_day(self.summary.metrics.clone())
    }

    fn on_its_day(&self, metrics: BTreeMap<String, Estimate>) -> DayEstimates {
        DayEstimates {
            day: self.run.plan.day,
            metrics,
            sampled_share: self.run.sample().map_or(1.0, Sample::share),
        }
    }
}

impl Comparison {
    /// Compares two runs. With `pair`, it reads both whole, to match the sessions that they share.
    pub async fn of_runs(
        ledger: &Ledger,
        a: JudgedRun<'_>,
        b: JudgedRun<'_>,
        pair: bool,
    ) -> Result<Self> {
        let definitions = definitions(&[a, b]);
        let pairs = match pair {
            true => pair_sessions(ledger, &definitions, a, b).await?,
            false => Pairs::default(),
        };
        let differences =
            comparison::compare(&definitions, &[a.estimates()], &[b.estimates()], &pairs);
        Ok(Self {
            a: a.run.id.to_string(),
            b: b.run.id.to_string(),
            differences,
            pairs,
            mixed_judges: mixed_judges(&definitions, &[a, b]),
            missing_from_b: missing_from(b, a),
            definitions,
        })
    }

    /// Compares two values of a dimension, over the turns and sessions of one agent's runs.
    pub async fn of_values(
        ledger: &Ledger,
        runs: &[JudgedRun<'_>],
        dimension: &Dimension,
        values: [&str; 2],
    ) -> Result<Self> {
        let a = days_with(ledger, runs, dimension, values[0]).await?;
        let b = days_with(ledger, runs, dimension, values[1]).await?;
        let days: BTreeSet<_> = a.iter().chain(&b).map(|estimates| estimates.day).collect();
        let mut used = runs.to_vec();
        used.retain(|judged| days.contains(&judged.run.plan.day));
        let definitions = definitions(&used);
        let pairs = Pairs::default();
        Ok(Self {
            a: values[0].to_owned(),
            b: values[1].to_owned(),
            differences: comparison::compare(&definitions, &a, &b, &pairs),
            pairs,
            mixed_judges: mixed_judges(&definitions, &used),
            missing_from_b: None,
            definitions,
        })
    }
}

/// Says what `b` lacks beside `a`. Nights differ in size, but manual runs replay one set of chats.
fn missing_from(b: JudgedRun, a: JudgedRun) -> Option<String> {
    let unreadable_share = |summary: &Summary| {
        summary.unreadable_turns() as f64 / summary.turns_to_answer().max(1) as f64
    };
    if unreadable_share(b.summary) > unreadable_share(a.summary) + MAX_MISSING_SHARE {
        return Some(format!(
            "{} of B's {} turns have no answer that could be read",
            b.summary.unreadable_turns(),
            b.summary.turns_to_answer()
        ));
    }
    let are_replays = [a, b]
        .iter()
        .all(|side| side.run.plan.kind == RunKind::Manual);
    let of_a = a.summary.sessions;
    let of_b = b.summary.sessions;
    if are_replays && (of_b as f64) < of_a as f64 * (1.0 - MAX_MISSING_SHARE) {
        return Some(format!("B has {of_b} sessions, and A has {of_a}"));
    }
    None
}

/// Returns each metric that any of the runs defines.
pub fn definitions(runs: &[JudgedRun]) -> Vec<Metric> {
    let mut all: Vec<Metric> = Vec::new();
    for metric in runs.iter().flat_map(|judged| judged.summary.definitions()) {
        if all.iter().all(|known| known.name != metric.name) {
            all.push(metric.clone());
        }
    }
    all
}

/// Returns the levels at which the runs did not all have the same judge.
pub fn mixed_judges(definitions: &[Metric], runs: &[JudgedRun]) -> BTreeSet<Level> {
    let is_mixed = |metric: &&Metric| {
        let summaries = runs.iter().map(|judged| judged.summary);
        let judges: BTreeSet<_> = summaries
            .filter(|summary| summary.mean(&metric.name).is_some())
            .map(|summary| summary.judge_of(metric))
            .collect();
        judges.len() > 1
    };
    let mixed = definitions.iter().filter(is_mixed);
    mixed.map(|metric| metric.level).collect()
}

async fn pair_sessions(
    ledger: &Ledger,
    definitions: &[Metric],
    a: JudgedRun<'_>,
    b: JudgedRun<'_>,
) -> Result<Pairs> {
    let metrics = definitions.to_vec();
    let summary = a.summary.clone();
    let start = move || FirstRun::new(&metrics, &summary);
    let first = Arc::new(
        ledger
            .fold_sessions(&a.run.id, start, FirstRun::add)
            .await?,
    );

    let summary = b.summary.clone();
    let start = move || Pairing::new(Arc::clone(&first), &summary);
    let pairing = ledger.fold_sessions(&b.run.id, start, Pairing::add).await?;
    Ok(pairing.finish())
}

/// Returns a value's estimates on each day that has it, or an error if no day does.
async fn days_with(
    ledger: &Ledger,
    runs: &[JudgedRun<'_>],
    dimension: &Dimension,
    value: &str,
) -> Result<Vec<DayEstimates>> {
    let plans = runs.iter().map(|judged| &judged.run.plan);
    let Some(first) = plans.min_by_key(|plan| plan.day) else {
        return Err(FaultKind::BadRequest.because("those days have no finished run"));
    };
    let agent_id = &first.agent_id;
    let since = first.window.start;
    let mut by_run = ledger
        .dimension_history(agent_id, since, dimension, value)
        .await?;
    let mut days = Vec::new();
    for judged in runs {
        if let Some(metrics) = by_run.remove(&judged.run.id) {
            days.push(judged.on_its_day(metrics));
        }
    }
    if !days.is_empty() {
        return Ok(days);
    }

    let mut sizes = ledger.value_sizes(agent_id, since, dimension).await?;
    let of_runs = runs
        .iter()
        .filter_map(|judged| sizes.remove(&judged.run.id));
    let seen = of_runs.flatten().map(|size| size.value).collect();
    Err(unknown_value(dimension, value, seen))
}

fn unknown_value(dimension: &Dimension, value: &str, seen: BTreeSet<String>) -> Fault {
    let seen: Vec<_> = seen.into_iter().take(MAX_VALUES_LISTED).collect();
    let remedy = if seen.is_empty() {
        "Check the dimension's name. A metadata key must be listed under the agent's `dimensions`"
            .to_owned()
    } else {
        format!("Choose from: {}", seen.join(", "))
    };
    FaultKind::BadRequest.because(format!(
        "those days have no scores with the {dimension} `{value}`. {remedy}"
    ))
}
