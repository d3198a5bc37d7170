//! A run in one line: whose it is, which day it is for, and what state it is in.

use af_model::ids::RunId;
use af_model::judging::metric::JUDGE_SCORE;
use af_model::run::{Run, RunKind, RunStatus, StoredRun};
use af_model::time::Time;
use chrono::NaiveDate;
use chrono_tz::Tz;

use super::badge::Tone;
use super::format;

/// A run's state as the pages name it. It tells more cases apart than the stored [`RunStatus`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunState {
    /// Its runner is alive, and is finishing other runs first.
    Queued,
    /// Its runner is working on it.
    Running,
    /// Its runner seems to have died without recording a failure.
    Stalled,
    /// It has stopped with an error.
    Failed,
    /// It has published its file.
    Delivered,
    /// It has published its file, and a few verdicts are unscored.
    DeliveredWithGaps,
    /// It has finished, and the ledger records no file for it.
    Completed,
    /// It has finished with a few verdicts unscored, and the ledger records no file for it.
    CompletedWithGaps,
}

impl RunState {
    /// Returns the state that a run is in at `now`.
    pub fn of(run: &StoredRun, now: Time) -> Self {
        let is_queued = run.ours().is_some_and(|run| run.is_queued);
        let has_file = run.ours().and_then(Run::file).is_some();
        match run.status() {
            // A runner's heartbeat also counts for its queue, so a queued run can stall too.
            RunStatus::Running if run.is_stalled(now) => Self::Stalled,
            RunStatus::Running if is_queued => Self::Queued,
            RunStatus::Running => Self::Running,
            RunStatus::Failed => Self::Failed,
            RunStatus::Completed if has_file => Self::Delivered,
            RunStatus::Partial if has_file => Self::DeliveredWithGaps,
            RunStatus::Completed => Self::Completed,
            RunStatus::Partial => Self::CompletedWithGaps,
        }
    }

    /// Returns whether the run has stopped before its end, and goes on only if it is resumed.
    pub fn has_stopped(self) -> bool {
        matches!(self, Self::Stalled | Self::Failed)
    }

    /// Returns the state's name.
    pub fn label(self) -> &'static str {
        match self {
            Self::Queued => "Queued",
            Self::Running => "Running",
            Self::Stalled => "Stalled",
            Self::Failed => "Failed",
            Self::Delivered => "Delivered",
            Self::DeliveredWithGaps => "Delivered, with gaps",
            Self::Completed => "Completed",
            Self::CompletedWithGaps => "Completed, with gaps",
        }
    }

    /// Returns the state's colour.
    pub fn tone(self) -> Tone {
        match self {
            Self::Queued => Tone::Plain,
            Self::Running => Tone::Busy,
            Self::Stalled | Self::Failed => Tone::Bad,
            Self::Delivered | Self::Completed => Tone::Good,
            Self::DeliveredWithGaps | Self::CompletedWithGaps => Tone::Fair,
        }
    }
}

/// What identifies a run at the top of a page or a card, and in a table of runs.
pub struct RunHeading {
    /// The run's id.
    pub id: RunId,
    /// The agent's id.
    pub agent_id: String,
    /// The day that the run is for.
    pub day: NaiveDate,
    /// The state that it is in.
    pub state: RunState,
    /// Whether it is a trial.
    pub is_trial: bool,
    /// Whether its judge is the mock.
    pub has_mock_judge: bool,
    /// When it began, in local time.
    pub started_at: String,
    /// The number of sampled turns.
    pub turns: u64,
    /// The mean of `judgeScore`, once the verdicts are final.
    pub quality: Option<f64>,
    /// Whether any metric is worse than on recent nights.
    pub has_regression: bool,
}

impl RunHeading {
    /// Describes a run as it is at `now`.
    pub fn new(run: &StoredRun, now: Time, zone: Tz) -> Self {
        let plan = run.ours().map(|run| &run.plan);
        let summary = run.ours().and_then(Run::summary);
        Self {
            id: run.id().clone(),
            agent_id: run.agent_id().to_owned(),
            day: run.day(zone),
            state: RunState::of(run, now),
            is_trial: plan.is_some_and(|plan| plan.kind == RunKind::Trial),
            has_mock_judge: plan.is_some_and(|plan| plan.mock_judge),
            started_at: format::date_and_time(run.created_at(), zone),
            turns: run.counts().total,
            quality: summary.and_then(|summary| summary.mean(JUDGE_SCORE)),
            has_regression: summary.is_some_and(|summary| !summary.regressed.is_empty()),
        }
    }

    /// Describes each of `runs` as it is at `now`.
    pub fn of_each(runs: &[StoredRun], now: Time, zone: Tz) -> Vec<Self> {
        runs.iter().map(|run| Self::new(run, now, zone)).collect()
    }
}
