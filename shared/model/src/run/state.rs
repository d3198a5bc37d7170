//! How far a run has come.
//!
//! ```text
//! Indexing --sample--> Judging --aggregate--> Judged --export--> Finished
//! ```
//!
//! A failure does not change the phase, so a run that is resumed goes on from where it was.

use chrono::TimeDelta;
use serde::Serialize;

use super::{AuditStage, Plan, RowCount};
use crate::analysis::Summary;
use crate::collection::Collection;
use crate::fault::{Fault, FaultKind};
use crate::ids::{ResultId, RunId};
use crate::time::Time;

/// How long a runner can be silent before it is taken for dead and loses its day.
pub const LEASE: TimeDelta = TimeDelta::minutes(5);

crate::spelled_enum! {
    /// A run's state in one word, as the Python evaluator's `STATUS` column spells it.
    pub enum RunStatus {
        Running = "RUNNING",
        /// The run is finished, and every verdict is scored.
        Completed = "COMPLETED",
        /// The run is finished, with a tolerable few verdicts unscored.
        Partial = "PARTIAL",
        Failed = "FAILED",
    }
}

impl RunStatus {
    /// Returns the status of a run that finishes with these totals.
    pub fn on_finishing(summary: &Summary) -> Self {
        if summary.unscored() == 0 {
            Self::Completed
        } else {
            Self::Partial
        }
    }

    /// Returns whether the run has reached its end.
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Completed | Self::Partial)
    }
}

/// A run that this program made.
#[derive(Clone, Debug, PartialEq)]
pub struct Run {
    /// The run's id.
    pub id: RunId,
    /// What it reads, samples and delivers.
    pub plan: Plan,
    /// How far it has come.
    pub phase: Phase,
    /// Why it stopped, unless it is at work or finished.
    pub failure: Option<Failure>,
    /// Whether it is waiting for its runner to finish other runs.
    pub is_queued: bool,
    /// The process or execution that last took it up. Schema version 1 does not record that.
    pub runner: Option<String>,
    /// Whether its conversations' text has been removed.
    pub is_purged: bool,
    /// The number of times that it has been resumed.
    pub attempt: u64,
    /// Its turns, as they were counted when it last stopped.
    pub counts: ItemCounts,
    /// When it was planned.
    pub created_at: Time,
    /// When its runner last showed that it was alive.
    pub heartbeat_at: Time,
    /// What Langfuse has been told about it.
    pub audit: Audit,
}

/// How far a run has come, with what is known by then.
#[derive(Clone, Debug, PartialEq)]
pub enum Phase {
    /// The day is being indexed, and no sample has been drawn.
    Indexing,
    /// The sample is frozen, and its batches are being fetched and judged.
    Judging {
        /// The frozen sample.
        sample: Sample,
    },
    /// The verdicts are good enough to publish. They are final, because the file may already be at
    /// its destination and must be rebuilt to the byte.
    Judged {
        /// The frozen sample.
        sample: Sample,
        /// The totals and metrics.
        summary: Summary,
    },
    /// The file is published, or the run has none to publish.
    Finished(Finished),
}

/// A run's sample, which never changes once it is drawn.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sample {
    /// What the day held.
    pub collection: Collection,
    /// The number of sampled sessions.
    pub sessions: u64,
    /// The number of batches, which are numbered from 1.
    pub batches: u32,
}

impl Sample {
    /// Returns the share of the day's sessions that are sampled. It is 1 for a day with none.
    pub fn share(&self) -> f64 {
        let all_sessions = self.collection.sessions().max(self.sessions);
        self.sessions.max(1) as f64 / all_sessions.max(1) as f64
    }
}

/// What is known about a finished run.
#[derive(Clone, Debug, PartialEq)]
pub struct Finished {
    /// The frozen sample.
    pub sample: Sample,
    /// The totals and metrics.
    pub summary: Summary,
    /// When the run finished.
    pub at: Time,
    /// The published file. A manual run has none.
    pub file: Option<PublishedFile>,
    /// Why the audit trace or the scores have not reached Langfuse, or that traces came late.
    pub warning: Option<String>,
}

/// Where a run's file is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct PublishedFile {
    /// Its path or address, as people would write it.
    pub file: String,
    /// Its URI, if it was uploaded rather than left in the output folder.
    pub uploaded_to: Option<String>,
}

/// Why a run stopped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// The cause and the remedy.
    pub message: String,
    /// Whether the run can go on. If it cannot, running its day again starts a new run.
    pub is_resumable: bool,
    /// What the step asked its caller to do next, if a step recorded the failure itself.
    pub kind: Option<FaultKind>,
}

impl Failure {
    /// Makes a failure after which the run can go on.
    pub fn resumable(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            is_resumable: true,
            kind: None,
        }
    }

    /// Makes the failure that a step records for its own fault. The run can go on after it.
    pub fn of_step(fault: &Fault) -> Self {
        Self {
            kind: Some(fault.kind),
            ..Self::resumable(&fault.message)
        }
    }

    /// Makes the failure of a run whose day has been given to a newer one.
    pub fn superseded_by(successor: &RunId) -> Self {
        Self::permanent(format!("superseded by run {successor}"))
    }

    /// Makes a failure that ends the run for good.
    pub fn permanent(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            is_resumable: false,
            kind: None,
        }
    }
}

/// The number of a run's turns in each state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ItemCounts {
    /// All the sampled turns.
    pub total: u64,
    /// The turns that are scored, or skipped because they have no answer.
    pub processed: u64,
    /// The turns that are unscored.
    pub failed: u64,
}

/// What Langfuse has been told about a run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Audit {
    /// The last stage that the audit step dealt with.
    pub stage: Option<AuditStage>,
    /// The number of failures that the audit trace has reported.
    pub round: u64,
    /// The last result whose scores Langfuse has accepted.
    pub scores_sent_to: Option<ResultId>,
    /// Whether there are scores that Langfuse is still to get.
    pub has_pending_scores: bool,
    /// How much Langfuse held of the day when the run began to index it.
    pub rows_at_start: Option<RowCount>,
}

impl Run {
    /// Returns the sample, once it is frozen.
    pub fn sample(&self) -> Option<&Sample> {
        match &self.phase {
            Phase::Indexing => None,
            Phase::Judging { sample } | Phase::Judged { sample, .. } => Some(sample),
            Phase::Finished(finished) => Some(&finished.sample),
        }
    }

    /// Returns what the day held, once the sample is frozen.
    pub fn collection(&self) -> Option<&Collection> {
        self.sample().map(|sample| &sample.collection)
    }

    /// Returns the totals and metrics, once the verdicts are final.
    pub fn summary(&self) -> Option<&Summary> {
        match &self.phase {
            Phase::Indexing | Phase::Judging { .. } => None,
            Phase::Judged { summary, .. } => Some(summary),
            Phase::Finished(finished) => Some(&finished.summary),
        }
    }

    /// Returns what is known about the run's end, once it is finished.
    pub fn finished(&self) -> Option<&Finished> {
        match &self.phase {
            Phase::Finished(finished) => Some(finished),
            _ => None,
        }
    }

    /// Returns whether the run began after its period had ended, and so saw all of it.
    pub fn saw_whole_period(&self) -> bool {
        self.created_at >= self.plan.window.end
    }

    /// Returns whether the run has reached its end.
    pub fn is_finished(&self) -> bool {
        self.finished().is_some()
    }

    /// Returns the run's file, once it is published.
    pub fn file(&self) -> Option<&PublishedFile> {
        self.finished()?.file.as_ref()
    }

    /// Returns whether the run has failed in a way that resuming cannot fix.
    pub fn is_abandoned(&self) -> bool {
        let failure = self.failure.as_ref();
        failure.is_some_and(|failure| !failure.is_resumable)
    }

    /// Returns whether nothing is left to do, not even telling Langfuse.
    pub fn is_audited(&self) -> bool {
        self.audit.stage == Some(AuditStage::Completed) && !self.audit.has_pending_scores
    }

    /// Returns the run's state in one word.
    pub fn status(&self) -> RunStatus {
        match (self.finished(), &self.failure) {
            (Some(finished), _) => RunStatus::on_finishing(&finished.summary),
            (None, Some(_)) => RunStatus::Failed,
            (None, None) => RunStatus::Running,
        }
    }

    /// Returns why the run failed, or the warning of a finished one.
    pub fn problem(&self) -> Option<&str> {
        match self.finished() {
            Some(finished) => finished.warning.as_deref(),
            None => self.failure.as_ref().map(|failure| &*failure.message),
        }
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use chrono_tz::UTC;

    use super::*;
    use crate::run::{RunKind, SourceKind};
    use crate::time::Window;

    /// Returns a nightly run of 13 August 2026 that has just begun.
    pub fn nightly(id: &str) -> Run {
        let day = "2026-08-13".parse().unwrap();
        let window = Window::of_day(day, UTC);
        Run {
            id: id.into(),
            plan: Plan {
                kind: RunKind::Nightly,
                ..Plan::new("billing", SourceKind::Langfuse, day, window)
            },
            phase: Phase::Indexing,
            failure: None,
            is_queued: false,
            runner: None,
            is_purged: false,
            attempt: 0,
            counts: ItemCounts::default(),
            created_at: window.end,
            heartbeat_at: window.end,
            audit: Audit::default(),
        }
    }

    pub fn finished(mut run: Run) -> Run {
        run.phase = Phase::Finished(Finished {
            sample: Sample::default(),
            summary: Summary::default(),
            at: run.created_at,
            file: None,
            warning: None,
        });
        run
    }

    #[test]
    fn the_status_follows_from_the_phase_and_the_failure() {
        let mut run = nightly("r");
        assert_eq!(run.status(), RunStatus::Running);
        run.failure = Some(Failure::resumable("down"));
        assert_eq!(run.status(), RunStatus::Failed);
        assert_eq!(finished(nightly("r")).status(), RunStatus::Completed);

        let with_a_gap = Summary {
            unscored_sessions: 1,
            ..Summary::default()
        };
        assert_eq!(RunStatus::on_finishing(&with_a_gap), RunStatus::Partial);
    }
}
