//! A run as the commands and the monitor show it. The keys of these types' JSON are an interface.

#![warn(missing_docs)]

mod comparison;
mod period;
mod problem_words;
mod problems;

use af_ledger::{Event, Ledger};
use af_model::analysis::{Analysis, Summary};
use af_model::collection::Collection;
use af_model::conversation::Level;
use af_model::fault::Result;
use af_model::ids::RunId;
use af_model::judging::Spend;
use af_model::judging::metric::JUDGE_SCORE;
use af_model::run::{PythonRun, Run, RunKind, RunStatus, StoredRun};
use af_model::time::Time;
use chrono::NaiveDate;
pub use comparison::{Comparison, JudgedRun};
pub use period::{PeriodDay, PeriodReport};
pub use problem_words::ProblemWords;
pub use problems::{Example, GroupingReport, ProblemReport, ProblemsReport};
use serde::Serialize;

/// How a run stands.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Report {
    /// The run's state in one word.
    pub status: RunStatus,
    /// The run's id.
    pub run_id: RunId,
    /// The number of sampled turns.
    pub total_items: u64,
    /// The number of turns that are scored, or skipped because they have no answer.
    pub completed_items: u64,
    /// The number of turns that the judge could not score.
    pub failed_items: u64,
    /// The number of turns that are scored.
    pub evaluations: Option<u64>,
    /// The mean of `judgeScore`.
    pub avg_score: Option<f64>,
    /// The agent's id.
    pub agent_id: String,
    /// The path or address of the published file.
    pub output_file: Option<String>,
    /// The file's URI, if it was uploaded.
    pub uploaded_to: Option<String>,
    /// The day that the run is for. A run of the Python evaluator has none.
    pub day: Option<NaiveDate>,
    /// Whether the run is a trial.
    pub trial: bool,
    /// Where its conversations come from.
    pub source: String,
    /// The start of the period that it judges. A run of a whole file has none.
    pub period_start: Option<Time>,
    /// The end of that period.
    pub period_end: Option<Time>,
    /// When it was planned.
    pub created_at: Time,
    /// When its runner last showed that it was alive.
    pub last_heartbeat_at: Option<Time>,
    /// The number of times that it has been resumed.
    pub retry_count: u64,
    /// Why it failed. On a published run, this says why its audit trace is missing.
    pub error: Option<String>,
    /// What the judge has used, over all the run's attempts.
    pub usage: Spend,
    /// The totals and metrics.
    pub summary: Option<Summary>,
    /// What the day held.
    pub collection: Option<Collection>,
}

impl Report {
    /// Reports on a run, with its counts and its bill as they are now.
    pub async fn of(ledger: &Ledger, run: &StoredRun) -> Result<Self> {
        match run {
            StoredRun::Ours(run) => Self::of_ours(ledger, run).await,
            StoredRun::Python(run) => Self::of_python(ledger, run).await,
        }
    }

    /// Returns the report with other totals, such as those of [`analyse_so_far`].
    pub fn with_summary(self, summary: Option<Summary>) -> Self {
        Self {
            evaluations: summary.as_ref().map(|summary| summary.scored_turns),
            avg_score: summary
                .as_ref()
                .and_then(|summary| summary.mean(JUDGE_SCORE)),
            summary,
            ..self
        }
    }

    /// Returns whether the run has reached its end.
    pub fn is_finished(&self) -> bool {
        self.status.is_finished()
    }

    /// Returns the number of turns that need no more work.
    pub fn done_items(&self) -> u64 {
        self.completed_items + self.failed_items
    }

    async fn of_ours(ledger: &Ledger, run: &Run) -> Result<Self> {
        let plan = &run.plan;
        let counts = match run.status() {
            RunStatus::Running => ledger.count_progress(&run.id).await?,
            _ => run.counts,
        };
        let report = Self {
            status: run.status(),
            run_id: run.id.clone(),
            total_items: counts.total,
            completed_items: counts.processed,
            failed_items: counts.failed,
            evaluations: None,
            avg_score: None,
            agent_id: plan.agent_id.clone(),
            output_file: run.file().map(|file| file.file.clone()),
            uploaded_to: run.file().and_then(|file| file.uploaded_to.clone()),
            day: Some(plan.day),
            trial: plan.kind == RunKind::Trial,
            source: plan.source.to_string(),
            period_start: plan.period().map(|period| period.start),
            period_end: plan.period().map(|period| period.end),
            created_at: run.created_at,
            last_heartbeat_at: Some(run.heartbeat_at),
            retry_count: run.attempt,
            error: run.problem().map(str::to_owned),
            usage: ledger.spend(&run.id).await?,
            summary: None,
            collection: run.collection().cloned(),
        };
        Ok(report.with_summary(run.summary().cloned()))
    }

    async fn of_python(ledger: &Ledger, run: &PythonRun) -> Result<Self> {
        let counts = match run.status {
            RunStatus::Running => ledger.count_items(&run.id).await?,
            _ => run.counts,
        };
        Ok(Self {
            status: run.status,
            run_id: run.id.clone(),
            total_items: counts.total,
            completed_items: counts.processed,
            failed_items: counts.failed,
            evaluations: None,
            avg_score: None,
            agent_id: run.agent_id.clone(),
            output_file: None,
            uploaded_to: None,
            day: None,
            trial: false,
            source: run.source.clone(),
            period_start: Some(run.window.start),
            period_end: Some(run.window.end),
            created_at: run.created_at,
            last_heartbeat_at: run.heartbeat_at,
            retry_count: run.attempt,
            error: run.error.clone(),
            usage: Spend::default(),
            summary: None,
            collection: None,
        })
    }
}

/// How far a run has come, with its latest events.
#[derive(Serialize)]
pub struct Progress {
    /// How the run stands.
    #[serde(flatten)]
    pub report: Report,
    /// The share of its turns that need no more work, rounded down to a tenth of a percent. A
    /// session whose verdict is to be asked for again counts as one more turn.
    pub percent_complete: f64,
    /// The latest events, oldest first.
    pub events: Vec<Event>,
}

impl Progress {
    /// Reports on a run, with at most `max_events` events.
    pub async fn of(ledger: &Ledger, run: &StoredRun, max_events: u64) -> Result<Self> {
        let events = ledger.events(run, max_events).await?;
        let report = Report::of(ledger, run).await?;
        let percent_complete = if report.is_finished() {
            100.0
        } else {
            // A run can be resumed for its sessions' verdicts alone, with every turn done.
            let retries = ledger.count_retries(run.id(), Level::Session).await?;
            let per_mille = report.done_items() * 1000 / (report.total_items + retries).max(1);
            per_mille as f64 / 10.0
        };
        Ok(Self {
            report,
            percent_complete,
            events,
        })
    }
}

/// Sums up the verdicts that a run has so far. It reads the whole run.
pub async fn analyse_so_far(ledger: &Ledger, run: &Run) -> Result<Analysis> {
    let own_metrics = run.plan.own_metrics.clone();
    let dimensions = run.plan.dimensions();
    let start = move || Analysis::new(&dimensions, own_metrics.clone());
    ledger.fold_sessions(&run.id, start, Analysis::add).await
}
