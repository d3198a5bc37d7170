//! The rules that every step follows: hold the day, show a heartbeat, and record its own failure.

use std::time::Duration;

use af_model::run::{Kind, Status};
use chrono::{TimeDelta, Utc};

use crate::{Context, Fault, FaultKind, Planned, Result, RunRef};

const HEARTBEAT: Duration = Duration::from_secs(30);

impl Context {
    /// Does `work` on the run. A run that is finished gives `if_finished` instead, so any step can be repeated late.
    pub async fn guarded<T, F>(
        &self,
        run: &RunRef,
        if_finished: T,
        work: impl FnOnce(Planned) -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let mut planned = self.load(&run.run_id).await?;
        if planned.run.finished_at.is_some() {
            return Ok(if_finished);
        }
        self.hold(run, &planned).await?;
        if planned.run.abandoned {
            return Err(FaultKind::StartAnew.because(planned.run.error.unwrap_or_default()));
        }
        if planned.run.status == Status::Failed {
            self.ledger.reopen(&planned.run).await?;
            planned = self.load(&run.run_id).await?;
        } else if planned
            .run
            .heartbeat_at
            .is_none_or(|at| Utc::now() - at > TimeDelta::seconds(10))
        {
            self.ledger.heartbeat(&run.run_id).await?;
        }

        let result = tokio::select! {
            result = work(planned.clone()) => result,
            fault = self.keep_holding(run, &planned) => Err(fault),
        };
        if let Err(fault) = &result
            && !matches!(fault.kind, FaultKind::Busy | FaultKind::Superseded)
            && let Err(unrecorded) = self.ledger.fail(&run.run_id, &fault.message, false).await
        {
            tracing::error!(
                "the failure of run {} was not recorded: {unrecorded}",
                run.run_id
            );
        }
        result
    }

    /// Renews the lease. Fails if another runner has the day, or a newer run has replaced this one.
    pub async fn hold(&self, run: &RunRef, planned: &Planned) -> Result<()> {
        if planned.plan.kind != Kind::Nightly {
            return Ok(());
        }
        self.ledger
            .hold(&run.run_id, &planned.plan, &run.owner, Utc::now())
            .await
    }

    /// Ends only if the run is lost. A ledger that is briefly down is left for the work itself to meet.
    async fn keep_holding(&self, run: &RunRef, planned: &Planned) -> Fault {
        loop {
            tokio::time::sleep(HEARTBEAT).await;
            match self
                .hold(run, planned)
                .await
                .and(self.ledger.heartbeat(&run.run_id).await)
            {
                Err(fault) if fault.kind != FaultKind::Outage => return fault,
                _ => {}
            }
        }
    }
}
