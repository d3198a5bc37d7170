//! An agent's week or month, with its days pooled.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use af_ledger::Ledger;
use af_model::analysis::Summary;
use af_model::fault::Result;
use af_model::ids::RunId;
use af_model::judging::Spend;
use af_model::run::{Finished, Run};
use af_model::stats::{Estimate, SampledDay, pool};
use af_model::time::Window;
use chrono::NaiveDate;
use chrono_tz::Tz;
use serde::Serialize;

use crate::ProblemsReport;

/// One agent's figures over a range of days.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct PeriodReport {
    /// The agent's id.
    pub agent_id: String,
    /// The first day.
    pub from: NaiveDate,
    /// The last day, which is included.
    pub to: NaiveDate,
    /// The days that have a finished run, oldest first.
    pub days: Vec<PeriodDay>,
    /// The number of days that have none.
    pub missing_days: usize,
    /// The days on which the judge differs from the day before, so that the means mix judges.
    pub judge_changes: Vec<NaiveDate>,
    /// The number of sampled sessions.
    pub sessions: u64,
    /// The number of sampled turns.
    pub turns: u64,
    /// Each metric's mean, in which a day counts by its traffic.
    pub metrics: BTreeMap<String, Estimate>,
    /// What the judge used in every run of those days, also trials, failures and replaced runs.
    pub usage: Spend,
    /// The period's problems.
    #[serde(flatten)]
    pub problems: ProblemsReport,
}

/// One day of a period.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct PeriodDay {
    /// The day.
    pub day: NaiveDate,
    /// The run that stands for it.
    pub run_id: RunId,
    /// The number of its sampled sessions.
    pub sessions: u64,
    /// The metrics that regressed on it.
    pub regressed: Vec<String>,
}

impl PeriodReport {
    /// Pools `runs`, which are the finished runs of the agent's days in that range, oldest first.
    pub async fn of(
        ledger: &Ledger,
        agent_id: &str,
        runs: &[Run],
        days: RangeInclusive<NaiveDate>,
        zone: Tz,
    ) -> Result<Self> {
        let (from, to) = days.into_inner();
        let window = Window {
            start: Window::of_day(from, zone).start,
            end: Window::of_day(to, zone).end,
        };
        let mut usage = Spend::default();
        for run in ledger.runs_in(Some(agent_id), window).await? {
            usage += ledger.spend(run.id()).await?;
        }
        let finished: Vec<_> = runs.iter().filter_map(Run::finished).collect();
        let days: Vec<_> = runs.iter().filter_map(PeriodDay::of).collect();
        let all_days = (to - from).num_days() as usize + 1;
        Ok(Self {
            agent_id: agent_id.to_owned(),
            from,
            to,
            missing_days: all_days.saturating_sub(days.len()),
            judge_changes: judge_changes(runs),
            sessions: days.iter().map(|day| day.sessions).sum(),
            turns: finished.iter().map(|day| day.summary.turns).sum(),
            days,
            metrics: pooled_metrics(&finished),
            usage,
            problems: ProblemsReport::pooled(ledger, runs).await?,
        })
    }
}

impl PeriodDay {
    fn of(run: &Run) -> Option<Self> {
        let summary = &run.finished()?.summary;
        Some(Self {
            day: run.plan.day,
            run_id: run.id.clone(),
            sessions: summary.sessions,
            regressed: summary.regressed.clone(),
        })
    }
}

fn pooled_metrics(days: &[&Finished]) -> BTreeMap<String, Estimate> {
    let names = days.iter().flat_map(|day| day.summary.metrics.keys());
    let mut pooled = BTreeMap::new();
    for name in names.collect::<BTreeSet<_>>() {
        let sampled: Vec<_> = days
            .iter()
            .filter_map(|day| sampled_day(day, name))
            .collect();
        if let Some(estimate) = pool(&sampled) {
            pooled.insert(name.clone(), estimate);
        }
    }
    pooled
}

fn sampled_day(day: &Finished, metric: &str) -> Option<SampledDay> {
    Some(SampledDay {
        estimate: *day.summary.metrics.get(metric)?,
        sampled_share: day.sample.share(),
    })
}

fn judge_changes(runs: &[Run]) -> Vec<NaiveDate> {
    let mut changes = Vec::new();
    let mut previous: Option<&Summary> = None;
    for run in runs {
        // A day with no verdict has no judge.
        let Some(summary) = run.summary().filter(|summary| summary.scored_turns > 0) else {
            continue;
        };
        if let Some(previous) = previous
            && (previous.judge != summary.judge || summary.judge_model_change.is_some())
        {
            changes.push(run.plan.day);
        }
        previous = Some(summary);
    }
    changes
}
