//! The rules that every step follows: hold the day, show a heartbeat, and record its own failure.

use std::time::Duration;

use af_model::run::{Failure, Run};
use chrono::{TimeDelta, Utc};

use crate::{Context, Fault, FaultKind, Result, RunRef};

/// This is a tenth of the lease, so several heartbeats can be lost without losing the day.
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(30);
/// A step that starts within this time of a heartbeat sends none, so that many short steps do not
/// queue for one row.
const RECENT_HEARTBEAT: TimeDelta = TimeDelta::seconds(10);

impl Context {
    /// Does `work` on a run while holding its day, and records a failure in the ledger.
    ///
    /// If the run is finished, this returns `if_finished` instead, so any step can be repeated late.
    pub async fn guarded<T, F>(
        &self,
        run_ref: &RunRef,
        if_finished: T,
        work: impl FnOnce(Run) -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let run = self.load(&run_ref.run_id).await?;
        if run.is_finished() {
            return Ok(if_finished);
        }
        let run = self.begin_work(run, &run_ref.owner).await?;
        let outcome = tokio::select! {
            outcome = work(run.clone()) => outcome,
            fault = self.keep_alive(&run, &run_ref.owner) => Err(fault),
        };
        if let Err(fault) = &outcome {
            self.record_failure(&run, fault).await;
        }
        outcome
    }

    /// Takes the run's day, and resumes the run if it has failed.
    async fn begin_work(&self, mut run: Run, owner: &str) -> Result<Run> {
        self.hold_day(&run, owner, Utc::now()).await?;
        match &run.failure {
            Some(failure) if !failure.is_resumable => {
                return Err(FaultKind::StartAnew.because(&failure.message));
            }
            Some(_) => {
                self.ledger.reopen(&run, owner).await?;
                run = self.load(&run.id).await?;
            }
            None => {}
        }
        let has_changed_hands = run.runner.as_deref() != Some(owner);
        if run.is_queued || has_changed_hands || Utc::now() - run.heartbeat_at > RECENT_HEARTBEAT {
            self.ledger.heartbeat(&run.id, owner).await?;
        }
        Ok(run)
    }

    /// Renews the lease and the heartbeat, and returns only if the run is lost. An outage of the
    /// ledger is left for the work itself to meet.
    async fn keep_alive(&self, run: &Run, owner: &str) -> Fault {
        loop {
            tokio::time::sleep(HEARTBEAT_INTERVAL).await;
            let held = self.hold_day(run, owner, Utc::now()).await;
            let heartbeat = self.ledger.heartbeat(&run.id, owner).await;
            if let Err(fault) = held.and(heartbeat)
                && fault.kind != FaultKind::Outage
            {
                return fault;
            }
        }
    }

    async fn record_failure(&self, run: &Run, fault: &Fault) {
        // The run has not failed if it is only in someone else's hands.
        if matches!(fault.kind, FaultKind::Busy | FaultKind::Superseded) {
            return;
        }
        let failure = Failure::of_step(fault);
        if let Err(unrecorded) = self.ledger.fail(&run.id, failure).await {
            tracing::error!(
                "the failure of run {} was not recorded: {unrecorded}",
                run.id
            );
        }
    }
}
