//! Calls the steps in order, in one process.

use std::sync::Arc;
use std::time::Duration;

use af_collect::Collect;
use af_judge::Judge;
use af_llm::Pace;
use af_model::run::{AuditStage, Kind};
use af_plan::{Action, PlannedRun};
use af_settle::Report;
use af_step::{Context, FaultKind, Progress, Result, RunRef};
use futures_util::{StreamExt, stream};
use indicatif::MultiProgress;
use tokio::sync::{AcquireError, OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::progress;

const RUNS_AT_ONCE: usize = 4;
/// Batches are fetched this many at a time, and only while the judge is short of work. So it never waits for the
/// source or for a batch's slowest call, and memory follows its pace.
const FETCHES_AT_ONCE: usize = 4;
const CALLS_IN_RESERVE: usize = 100;
/// A bound on memory, for when many batches each wait for one slow call.
const MOST_TURNS_AT_ONCE: usize = 10_000;
const LOOK_AGAIN: Duration = Duration::from_millis(20);

pub struct Runner {
    context: Arc<Context>,
    collect: Collect,
    judge: Judge,
    bars: Option<MultiProgress>,
    /// Cancelled when the process is asked to end.
    interrupted: CancellationToken,
}

impl Runner {
    pub fn new(context: Arc<Context>, bars: Option<MultiProgress>) -> Result<Arc<Self>> {
        context.handoff()?;
        let (collect, judge) = (Collect::new(&context)?, Judge::new(&context.settings)?);
        let interrupted = CancellationToken::new();
        tokio::spawn(stop_on_signal(interrupted.clone()));
        Ok(Arc::new(Self {
            context,
            collect,
            judge,
            bars,
            interrupted,
        }))
    }

    /// Works through the runs and reports on each. One's failure does not stop the others.
    pub async fn night(self: &Arc<Self>, planned: &[PlannedRun]) -> Result<Vec<Report>> {
        stream::iter(planned)
            .for_each_concurrent(RUNS_AT_ONCE, |planned| self.attend(planned))
            .await;
        af_settle::run(
            &self.context,
            &planned
                .iter()
                .map(|planned| planned.run.clone())
                .collect::<Vec<_>>(),
        )
        .await
    }

    async fn attend(self: &Arc<Self>, planned: &PlannedRun) {
        let (run, label) = (
            &planned.run,
            format!("{} {}", planned.run.agent_id, planned.day),
        );
        let shown = async {
            match &self.bars {
                Some(bars) => {
                    progress::show(bars, &self.context, &self.judge, run, label.clone()).await
                }
                None => std::future::pending().await,
            }
        };
        let result = match planned.action {
            Action::Published | Action::Busy => Ok(()),
            Action::Audit => self.audit(run, AuditStage::Completed, None).await,
            Action::Judge => tokio::select! {
                result = self.agent(run) => result,
                () = shown => Ok(()),
            },
        };
        if let Err(fault) = result {
            tracing::error!("{label}: {fault}");
            if let Err(unrecorded) = self
                .audit(run, AuditStage::Failed, Some(fault.message))
                .await
            {
                tracing::error!("{label}: the failure was not recorded: {unrecorded}");
            }
        }
    }

    async fn agent(self: &Arc<Self>, run: &RunRef) -> Result<()> {
        let context = &self.context;
        self.audit(run, AuditStage::Created, None).await?;
        let index = af_collect::Request {
            run: run.clone(),
            batch: None,
        };
        finished(self.collect.run(context, &index, &self.interrupted).await?)?;
        let sample = af_sample::run(context, run).await?;
        self.batches(run, sample.batches).await?;
        af_aggregate::run(context, run).await?;
        if context.load(&run.run_id).await?.plan.kind == Kind::Manual {
            context.clear_handoff(&run.run_id).await;
        } else {
            af_export::run(context, run).await?;
        }
        self.audit(run, AuditStage::Completed, None).await
    }

    /// The first failure stops the other batches, which save what they have.
    async fn batches(self: &Arc<Self>, run: &RunRef, count: u32) -> Result<()> {
        let at_once = (MOST_TURNS_AT_ONCE / self.context.settings.batch_size).clamp(2, 1024);
        let (mut next, mut running, fetches) =
            (1, JoinSet::new(), Arc::new(Semaphore::new(FETCHES_AT_ONCE)));
        let (stop, mut outcome) = (self.interrupted.child_token(), Ok(()));
        loop {
            let may_start = outcome.is_ok() && next <= count && running.len() < at_once;
            let ended = tokio::select! {
                biased;
                Some(ended) = running.join_next() => ended,
                Ok(fetch) = self.when_needed(&fetches), if may_start => {
                    running.spawn(Arc::clone(self).batch(run.clone(), next, fetch, stop.clone()));
                    next += 1;
                    continue;
                }
                else => return outcome,
            };
            let ended = ended.unwrap_or_else(|crash| {
                Err(FaultKind::Outage.because(format!("a batch crashed: {crash}")))
            });
            if ended.is_err() {
                stop.cancel();
            }
            outcome = outcome.and(ended);
        }
    }

    async fn when_needed(
        &self,
        fetches: &Arc<Semaphore>,
    ) -> std::result::Result<OwnedSemaphorePermit, AcquireError> {
        let permit = Arc::clone(fetches).acquire_owned().await;
        let has_enough = |pace: Pace| pace.waiting > 2 * pace.window + CALLS_IN_RESERVE;
        while has_enough(self.judge.pace()) {
            tokio::time::sleep(LOOK_AGAIN).await;
        }
        permit
    }

    async fn batch(
        self: Arc<Self>,
        run: RunRef,
        batch: u32,
        fetching: OwnedSemaphorePermit,
        stop: CancellationToken,
    ) -> Result<()> {
        let fetch = af_collect::Request {
            run: run.clone(),
            batch: Some(batch),
        };
        finished(self.collect.run(&self.context, &fetch, &stop).await?)?;
        drop(fetching);
        if stop.is_cancelled() {
            return finished(Progress::MORE);
        }
        finished(
            self.judge
                .run(&self.context, &af_judge::Request { run, batch }, &stop)
                .await?,
        )
    }

    async fn audit(&self, run: &RunRef, stage: AuditStage, error: Option<String>) -> Result<()> {
        af_audit::run(
            &self.context,
            &af_audit::Request {
                run: run.clone(),
                stage,
                error,
            },
        )
        .await
    }
}

/// There is no deadline here, so a step has more to do only if it was told to stop.
fn finished(progress: Progress) -> Result<()> {
    if progress.more {
        Err(FaultKind::Outage.because("interrupted. Run again to go on from here"))
    } else {
        Ok(())
    }
}

/// The first signal lets the steps save their work. A second one ends the process at once.
async fn stop_on_signal(interrupted: CancellationToken) {
    signal().await;
    tracing::warn!("stopping once the calls in flight are saved");
    interrupted.cancel();
    signal().await;
    std::process::exit(130);
}

pub async fn signal() {
    #[cfg(unix)]
    if let Ok(mut terminate) =
        tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())
    {
        return tokio::select! { _ = terminate.recv() => (), _ = tokio::signal::ctrl_c() => () };
    }
    if tokio::signal::ctrl_c().await.is_err() {
        std::future::pending().await
    }
}
