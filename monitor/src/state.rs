//! What state a run is really in. Its own row says only whether it has finished or failed.

use af_ledger::Ledger;
use af_model::fault::Result;
use af_model::ids::RunId;
use af_model::run::{Run, RunKind, RunStatus, StoredRun, by_day};
use af_model::time::{Time, Window};
use af_step::ProcessLocks;
use chrono::TimeDelta;
use chrono_tz::Tz;

/// A runner sends a heartbeat every 30 seconds, so this is three that are missed.
const MAX_SILENCE: TimeDelta = TimeDelta::seconds(100);
/// Two runs of one day start at different times if the time zone was changed between them.
const MAX_ZONE_CHANGE: TimeDelta = TimeDelta::days(1);

/// A run's state as the pages name it. It tells more cases apart than the stored [`RunStatus`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunState {
    /// Its runner is alive, and is finishing other runs first.
    Queued,
    /// Its runner is working on it.
    Running,
    /// Its runner has missed some heartbeats, and still holds its lease.
    Silent,
    /// Its runner has stopped without recording a failure.
    Stalled(Stall),
    /// It has stopped with an error.
    Failed,
    /// It has stopped, and a later run has taken over its work.
    Superseded,
    /// It has finished, and so has a later run of its day.
    Replaced,
    /// It has published its file.
    Delivered,
    /// It has published its file, and a few verdicts are unscored.
    DeliveredWithGaps,
    /// It has finished, and the ledger records no file for it.
    Completed,
    /// It has finished with a few verdicts unscored, and the ledger records no file for it.
    CompletedWithGaps,
}

/// How it is known that a runner has stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stall {
    /// It ran on this machine, and its process has ended.
    ProcessEnded,
    /// Its process is on this machine, and has been silent for longer than its lease.
    ProcessHangs,
    /// It ran elsewhere, and has been silent for longer than its lease.
    LeaseEnded,
}

impl RunState {
    /// Returns whether the run has stopped before its end, and goes on only if it is resumed.
    pub fn has_stopped(self) -> bool {
        matches!(self, Self::Stalled(_) | Self::Failed)
    }

    /// Returns whether the run is expected to go on by itself.
    pub fn is_at_work(self) -> bool {
        matches!(self, Self::Queued | Self::Running | Self::Silent)
    }

    /// Returns the state that the run is in if it has a successor. A run at work keeps its state.
    pub fn once_succeeded(self) -> Option<Self> {
        if self.is_at_work() {
            None
        } else if self.has_stopped() {
            Some(Self::Superseded)
        } else {
            Some(Self::Replaced)
        }
    }
}

/// When and where runs are looked at.
pub struct Observer {
    /// The time of the request.
    pub now: Time,
    /// The time zone in which days and times are shown.
    pub zone: Tz,
    /// The locks by which this machine's runners show that they are alive.
    pub locks: ProcessLocks,
}

impl Observer {
    /// Returns the state that a run is in if it has no successor.
    pub fn state_of(&self, run: &StoredRun) -> RunState {
        let has_file = run.ours().and_then(Run::file).is_some();
        match run.status() {
            RunStatus::Running => self.state_of_open(run),
            RunStatus::Failed => RunState::Failed,
            RunStatus::Completed if has_file => RunState::Delivered,
            RunStatus::Partial if has_file => RunState::DeliveredWithGaps,
            RunStatus::Completed => RunState::Completed,
            RunStatus::Partial => RunState::CompletedWithGaps,
        }
    }

    /// A runner's heartbeat also counts for its queue, so a queued run can stall too.
    fn state_of_open(&self, stored: &StoredRun) -> RunState {
        let run = stored.ours();
        let runner = run.and_then(|run| run.runner.as_deref());
        let is_alive = runner.and_then(|runner| self.locks.is_alive(runner));
        let is_silent = run.is_some_and(|run| self.now - run.heartbeat_at > MAX_SILENCE);
        match is_alive {
            Some(false) => RunState::Stalled(Stall::ProcessEnded),
            Some(true) if stored.is_stalled(self.now) => RunState::Stalled(Stall::ProcessHangs),
            None if stored.is_stalled(self.now) => RunState::Stalled(Stall::LeaseEnded),
            None if is_silent => RunState::Silent,
            _ if run.is_some_and(|run| run.is_queued) => RunState::Queued,
            _ => RunState::Running,
        }
    }
}

/// The runs that can have taken the place of some others.
pub struct Successors(Vec<StoredRun>);

impl Successors {
    /// Reads the possible successors of all of `runs`, in one query.
    pub async fn read(ledger: &Ledger, runs: &[StoredRun]) -> Result<Self> {
        let Some(oldest) = runs.iter().min_by_key(|run| run.created_at()) else {
            return Ok(Self(Vec::new()));
        };
        let starts = runs.iter().map(|run| run.window().start);
        let window = Window {
            start: starts.clone().min().unwrap_or_default(),
            end: starts.max().unwrap_or_default(),
        };
        let window = window.widened(MAX_ZONE_CHANGE, MAX_ZONE_CHANGE);
        let later = ledger.runs_begun_after(oldest.created_at(), window).await?;
        Ok(Self(later))
    }

    /// Returns the later run that stands for this run's day in its place, if there is one.
    pub fn of(&self, run: &StoredRun, zone: Tz) -> Option<RunId> {
        let is_finished = run.status().is_finished();
        // A finished run that delivers no day's file cannot have that file replaced.
        if is_finished && !run.counts_for_its_day() {
            return None;
        }
        let repeats = self.0.iter().filter(|later| repeats(later, run, zone));
        let standing = by_day(repeats.cloned(), zone).pop()?.standing;
        if is_finished && !standing.status().is_finished() {
            return None;
        }
        Some(standing.id().clone())
    }

    /// Returns the later run whose scores the trends show in place of this run's, if there is one.
    pub fn of_scores(&self, run: &StoredRun, zone: Tz) -> Option<RunId> {
        let has_real_scores = |run: &Run| run.is_finished() && run.plan.kind.counts_for_trends();
        run.ours().filter(|run| has_real_scores(run))?;
        let later = self.0.iter().filter(|later| follows(later, run, zone));
        let day = by_day(later.cloned(), zone).pop()?;
        let scored = day.scored().filter(|run| has_real_scores(run))?;
        Some(scored.id.clone())
    }
}

/// Returns whether `later` is of the same agent and day as `run`, and began after it.
fn follows(later: &StoredRun, run: &StoredRun, zone: Tz) -> bool {
    let is_same_day = later.agent_id() == run.agent_id() && later.day(zone) == run.day(zone);
    is_same_day && later.created_at() > run.created_at()
}

/// Returns whether `later` is another attempt at the job that `run` had.
fn repeats(later: &StoredRun, run: &StoredRun, zone: Tz) -> bool {
    let is_same_kind = match (later.ours(), run.ours()) {
        (Some(later), Some(run)) if run.plan.kind == RunKind::Manual => {
            later.plan.fingerprint == run.plan.fingerprint
        }
        (Some(later), Some(run)) => later.plan.kind == run.plan.kind,
        // The Python evaluator's runs of a period belong to no agent, and so to no day.
        _ => later.counts_for_its_day() && run.counts_for_its_day() && !run.agent_id().is_empty(),
    };
    is_same_kind && follows(later, run, zone)
}
