//! Ends a night: lets go of its days, and reports how each run stands.

pub mod execution;

use af_ledger::{Event, Run};
use af_model::index::Collection;
use af_model::mask::Masker;
use af_model::run::{Kind, Status};
use af_model::spend::Spend;
use af_model::summary::Summary;
use af_model::verdict::JUDGE_SCORE;
use af_model::window::Time;
use af_step::{Context, FaultKind, Result, RunRef};
use chrono::NaiveDate;
use serde::Serialize;

/// A run, as every command shows it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Report {
    pub status: Status,
    pub run_id: String,
    pub total_items: u64,
    /// Turns that are scored, or skipped for want of an answer.
    pub completed_items: u64,
    /// Turns that the judge could not score.
    pub failed_items: u64,
    /// Turns that are scored.
    pub evaluations: Option<u64>,
    pub avg_score: Option<f64>,
    pub agent_id: String,
    pub output_file: Option<String>,
    pub uploaded_to: Option<String>,
    pub day: Option<NaiveDate>,
    pub trial: bool,
    pub source: String,
    pub period_start: Time,
    pub period_end: Time,
    pub created_at: Time,
    pub last_heartbeat_at: Option<Time>,
    pub retry_count: u64,
    /// Why it failed; on a published run, why its audit is missing.
    pub error: Option<String>,
    /// What the judge has used, over all its attempts.
    pub usage: Spend,
    pub summary: Option<Summary>,
    pub collection: Option<Collection>,
}

impl Report {
    pub async fn of(context: &Context, run: Run) -> Result<Self> {
        // The Python evaluator did not mask what it stored.
        let error = if run.plan.is_some() {
            run.error
        } else {
            run.error.map(|error| Masker::default().mask(&error))
        };
        let run = Run { error, ..run };
        let counts = context.ledger.counts(&run).await?;
        Ok(Self {
            usage: context.ledger.spend(&run.id).await?,
            status: run.status,
            run_id: run.id,
            total_items: counts.total,
            completed_items: counts.processed,
            failed_items: counts.failed,
            evaluations: run.summary.as_ref().map(|summary| summary.scored_turns),
            avg_score: run
                .summary
                .as_ref()
                .and_then(|summary| summary.mean(JUDGE_SCORE)),
            agent_id: run.agent_id,
            output_file: run.output.as_ref().map(|output| output.file.clone()),
            uploaded_to: run.output.and_then(|output| output.uploaded_to),
            day: run.plan.as_ref().map(|plan| plan.day),
            trial: run.plan.is_some_and(|plan| plan.kind == Kind::Trial),
            source: run.source,
            period_start: run.period_start,
            period_end: run.period_end,
            created_at: run.created_at,
            last_heartbeat_at: run.heartbeat_at,
            retry_count: run.attempt,
            error: run.error,
            summary: run.summary,
            collection: run.collection,
        })
    }

    pub fn is_finished(&self) -> bool {
        matches!(self.status, Status::Completed | Status::Partial)
    }
}

/// A run with its latest events.
#[derive(Serialize)]
pub struct Progress {
    #[serde(flatten)]
    pub report: Report,
    pub percent_complete: f64,
    pub events: Vec<Event>,
}

impl Progress {
    pub async fn of(context: &Context, run: Run, events: u64) -> Result<Self> {
        let mut events = context.ledger.events(&run.id, events).await?;
        if run.plan.is_none() {
            events.iter_mut().for_each(Event::mask);
        }
        let report = Report::of(context, run).await?;
        let per_mille =
            (report.completed_items + report.failed_items) * 1000 / report.total_items.max(1);
        Ok(Self {
            percent_complete: if report.is_finished() {
                100.0
            } else {
                per_mille as f64 / 10.0
            },
            report,
            events,
        })
    }
}

pub async fn run(context: &Context, runs: &[RunRef]) -> Result<Vec<Report>> {
    let mut reports = Vec::new();
    for run in runs {
        let gone = || {
            FaultKind::StartAnew.because(format!(
                "run {} is not in the ledger. Run the day again",
                run.run_id
            ))
        };
        let mut stored = context.ledger.run(&run.run_id).await?.ok_or_else(gone)?;
        if let Some(plan) = &stored.plan {
            context.ledger.release(plan, &run.owner).await?;
        }
        if stored.summary.is_none() && stored.plan.is_some() {
            // What a failed run did score helps to see why it failed.
            stored.summary = Some(context.ledger.analyse(&stored.id).await?.summary());
        }
        reports.push(Report::of(context, stored).await?);
    }
    Ok(reports)
}
