//! A run in one line: whose it is, which day it is for, and what state it is in.

use af_model::ids::RunId;
use af_model::judging::metric::JUDGE_SCORE;
use af_model::run::{Run, RunKind, StoredRun};
use chrono::NaiveDate;
use chrono_tz::Tz;

use super::badge::Tone;
use super::format;
use crate::state::RunState;

impl RunState {
    /// Returns the state's name.
    pub fn label(self) -> &'static str {
        match self {
            Self::Queued => "Queued",
            Self::Running => "Running",
            Self::Silent => "Silent",
            Self::Stalled(_) => "Stalled",
            Self::Failed => "Failed",
            Self::Superseded => "Superseded",
            Self::Replaced => "Replaced",
            Self::Delivered => "Delivered",
            Self::DeliveredWithGaps => "Delivered, with gaps",
            Self::Completed => "Completed",
            Self::CompletedWithGaps => "Completed, with gaps",
        }
    }

    /// Returns the state's colour.
    pub fn tone(self) -> Tone {
        match self {
            Self::Queued | Self::Superseded | Self::Replaced => Tone::Plain,
            Self::Running => Tone::Busy,
            Self::Stalled(_) | Self::Failed => Tone::Bad,
            Self::Delivered | Self::Completed => Tone::Good,
            Self::Silent | Self::DeliveredWithGaps | Self::CompletedWithGaps => Tone::Fair,
        }
    }
}

/// What identifies a run at the top of a page or a card, and in a table of runs.
#[derive(Clone)]
pub struct RunHeading {
    /// The run's id.
    pub id: RunId,
    /// The agent's id.
    pub agent_id: String,
    /// The day that the run is for.
    pub day: NaiveDate,
    /// The state that it is in.
    pub state: RunState,
    /// The later run that has superseded or replaced it.
    pub successor: Option<RunId>,
    /// The later run whose scores stand for the day in place of its own.
    pub rejudged_by: Option<RunId>,
    /// Whether it judges its day again for the trends, and delivers nothing.
    pub is_ledger_only: bool,
    /// Whether its conversations' text has been removed.
    pub is_purged: bool,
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
    /// Describes a run that is in this state.
    pub fn new(run: &StoredRun, state: RunState, zone: Tz) -> Self {
        let plan = run.ours().map(|run| &run.plan);
        let summary = run.ours().and_then(Run::summary);
        Self {
            id: run.id().clone(),
            agent_id: run.agent_id().to_owned(),
            day: run.day(zone),
            state,
            successor: None,
            rejudged_by: None,
            is_ledger_only: plan.is_some_and(|plan| plan.kind == RunKind::LedgerOnly),
            is_purged: run.ours().is_some_and(|run| run.is_purged),
            is_trial: plan.is_some_and(|plan| plan.kind == RunKind::Trial),
            has_mock_judge: plan.is_some_and(|plan| plan.mock_judge),
            started_at: format::date_and_time(run.created_at(), zone),
            turns: run.counts().total,
            quality: summary.and_then(|summary| summary.mean(JUDGE_SCORE)),
            has_regression: summary.is_some_and(|summary| !summary.regressed.is_empty()),
        }
    }
}
