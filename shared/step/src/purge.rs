//! Purges text from the ledger and the handoff together, for the `purge` command and for a night.
//!
//! Each part can be repeated, and a run is marked as purged last. So the next purge finishes one
//! that was interrupted.

use std::time::{Duration, Instant};

use af_handoff::Handoff;
use af_ledger::{FoundSessions, Ledger};
use af_model::ids::RunId;
use chrono::{Days, Utc};

use crate::{Context, FaultKind, Result};

/// A night begins to purge no run after this long, so that its function does not time out on a
/// large backlog. The next night goes on from there.
const MAX_NIGHTLY_PURGE: Duration = Duration::from_secs(300);

/// The two places that hold conversations.
pub struct Purger<'a> {
    /// The ledger.
    pub ledger: &'a Ledger,
    /// The handoff.
    pub handoff: &'a Handoff,
}

impl Purger<'_> {
    /// Purges the runs that are at least this many days old, and returns their ids.
    pub async fn purge_older_than(&self, days: u16) -> Result<Vec<RunId>> {
        let due = self.runs_older_than(days).await?;
        self.purge_runs(&due, Duration::MAX).await?;
        Ok(due)
    }

    /// Purges the sessions that have these ids, in the source or in the file, from every run.
    ///
    /// A run that is at work could write their text again, so it is left alone, and this fails once
    /// the other runs are done.
    pub async fn purge_sessions(&self, ids: &[String]) -> Result<FoundSessions> {
        let found = self.ledger.find_sessions(ids).await?;
        let mut outcome = Ok(());
        for sessions in &found.runs {
            let run_id = &sessions.run_id;
            if sessions.is_at_work {
                outcome = outcome.and(Err(FaultKind::Busy.because(format!(
                    "run {run_id} is at work, and still holds some of these sessions. Purge them \
                     again when it has ended, or five minutes after it was killed"
                ))));
                continue;
            }
            self.ledger.purge_sessions(sessions).await?;
            outcome = outcome.and(self.handoff.delete_run(run_id).await);
        }
        self.ledger.erase_deleted().await?;
        outcome.map(|()| found)
    }

    async fn runs_older_than(&self, days: u16) -> Result<Vec<RunId>> {
        let cutoff = Utc::now() - Days::new(days.into());
        self.ledger.runs_to_purge(cutoff).await
    }

    /// A handoff that is down does not keep the text in the ledger, but it does fail the purge.
    async fn purge_runs(&self, runs: &[RunId], time_limit: Duration) -> Result<()> {
        let started = Instant::now();
        let mut outcome = Ok(());
        for run_id in runs {
            if started.elapsed() > time_limit {
                break;
            }
            self.ledger.purge_run(run_id).await?;
            if outcome.is_ok() {
                outcome = self.handoff.delete_run(run_id).await;
            }
            if outcome.is_ok() {
                self.ledger.mark_purged(run_id).await?;
            }
        }
        // This is done even if no run was due, since an earlier purge may have stopped before it.
        self.ledger.erase_deleted().await?;
        outcome
    }
}

impl Context {
    /// Purges the runs that are past `RETAIN_TEXT_DAYS`, if that is set, other than those `spared`.
    /// A failure is only logged, because the night's files are delivered already.
    pub async fn purge_expired_text(&self, spared: &[RunId]) {
        let Some(days) = self.settings.retain_text_days else {
            return;
        };
        let purge = async {
            let purger = Purger {
                ledger: &self.ledger,
                handoff: self.handoff()?,
            };
            let mut due = purger.runs_older_than(days).await?;
            due.retain(|run_id| !spared.contains(run_id));
            purger.purge_runs(&due, MAX_NIGHTLY_PURGE).await
        };
        if let Err(fault) = purge.await {
            tracing::error!("text past RETAIN_TEXT_DAYS was not purged: {fault}");
        }
    }
}
