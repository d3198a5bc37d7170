//! Any run in the ledger, whether this program or the Python evaluator made it.

use chrono::NaiveDate;
use chrono_tz::Tz;

use super::{ItemCounts, LEASE, Run, RunStatus};
use crate::conversation::Dimension;
use crate::ids::RunId;
use crate::judging::{BUILT_IN_METRICS, Metric};
use crate::time::{Time, Window, local_day};

/// A run of the Python evaluator, whose tables this program shares. It can only be read.
#[derive(Clone, Debug, PartialEq)]
pub struct PythonRun {
    /// The run's id.
    pub id: RunId,
    /// The agent's id. It is empty for a run over a period that names no agent.
    pub agent_id: String,
    /// Where its conversations came from, in that program's words.
    pub source: String,
    /// The period that it judged.
    pub window: Window,
    /// Its state.
    pub status: RunStatus,
    /// The number of times that it has been resumed.
    pub attempt: u64,
    /// Its turns.
    pub counts: ItemCounts,
    /// When it began.
    pub created_at: Time,
    /// When it last showed that it was alive.
    pub heartbeat_at: Option<Time>,
    /// Why it failed, with personal data masked.
    pub error: Option<String>,
}

/// A row of the ledger's run table.
#[derive(Clone, Debug, PartialEq)]
pub enum StoredRun {
    /// This program made it.
    Ours(Box<Run>),
    /// The Python evaluator made it.
    Python(Box<PythonRun>),
}

impl From<Run> for StoredRun {
    fn from(run: Run) -> Self {
        Self::Ours(Box::new(run))
    }
}

impl StoredRun {
    /// Returns the run if this program made it.
    pub fn ours(&self) -> Option<&Run> {
        match self {
            Self::Ours(run) => Some(run),
            Self::Python(_) => None,
        }
    }

    /// Returns the run if this program made it.
    pub fn into_ours(self) -> Option<Run> {
        match self {
            Self::Ours(run) => Some(*run),
            Self::Python(_) => None,
        }
    }

    /// Returns the run's id.
    pub fn id(&self) -> &RunId {
        match self {
            Self::Ours(run) => &run.id,
            Self::Python(run) => &run.id,
        }
    }

    /// Returns the agent's id.
    pub fn agent_id(&self) -> &str {
        match self {
            Self::Ours(run) => &run.plan.agent_id,
            Self::Python(run) => &run.agent_id,
        }
    }

    /// Returns the period that the run judges.
    pub fn window(&self) -> Window {
        match self {
            Self::Ours(run) => run.plan.window,
            Self::Python(run) => run.window,
        }
    }

    /// Returns the day that the run is for. `zone` is needed for a run that has no plan.
    pub fn day(&self, zone: Tz) -> NaiveDate {
        match self {
            Self::Ours(run) => run.plan.day,
            Self::Python(run) => local_day(run.window.start, zone),
        }
    }

    /// Returns the run's state in one word.
    pub fn status(&self) -> RunStatus {
        match self {
            Self::Ours(run) => run.status(),
            Self::Python(run) => run.status,
        }
    }

    /// Returns the run's turns, as they were counted when it last stopped.
    pub fn counts(&self) -> ItemCounts {
        match self {
            Self::Ours(run) => run.counts,
            Self::Python(run) => run.counts,
        }
    }

    /// Returns when the run began.
    pub fn created_at(&self) -> Time {
        match self {
            Self::Ours(run) => run.created_at,
            Self::Python(run) => run.created_at,
        }
    }

    /// Returns the definitions of the run's metrics: the built-in ones, and then the team's own.
    pub fn metrics(&self) -> Vec<Metric> {
        let own = self
            .ours()
            .into_iter()
            .flat_map(|run| &run.plan.own_metrics);
        BUILT_IN_METRICS.iter().chain(own).cloned().collect()
    }

    /// Returns the dimensions by which the run's scores are split.
    pub fn dimensions(&self) -> Vec<Dimension> {
        match self {
            Self::Ours(run) => run.plan.dimensions(),
            Self::Python(_) => Dimension::BUILT_IN.to_vec(),
        }
    }

    /// Returns whether the run's file counts for its day, unlike a trial's.
    pub fn counts_for_its_day(&self) -> bool {
        self.ours().is_none_or(|run| run.plan.is_nightly())
    }

    /// Returns whether a process is working on the run.
    pub fn is_at_work(&self, now: Time) -> bool {
        self.status() == RunStatus::Running && !self.is_stalled(now)
    }

    /// Returns whether the run's process seems to have died without recording a failure.
    pub fn is_stalled(&self, now: Time) -> bool {
        let heartbeat_at = match self {
            Self::Ours(run) => run.heartbeat_at,
            Self::Python(run) => run.heartbeat_at.unwrap_or(run.created_at),
        };
        self.status() == RunStatus::Running && now - heartbeat_at > LEASE
    }
}
