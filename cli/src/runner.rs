//! Calls the steps in order, in one process. On AWS, the state machines do this instead.

use std::sync::Arc;
use std::time::Duration;

use af_collect::Collect;
use af_config::Agent;
use af_judge::{Judge, Judges};
use af_model::run::AuditStage;
use af_plan::{Action, PlannedRun};
use af_step::{Context, Fault, FaultKind, Result, RunRef, StepStatus};
use af_views::Report;
use futures_util::{StreamExt, stream};
use indicatif::MultiProgress;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::{progress, signals};

const MAX_CONCURRENT_RUNS: usize = 4;
const MAX_CONCURRENT_FETCHES: usize = 4;
/// Another batch is fetched only while the calls that wait for the judge are fewer than two
/// concurrency windows and this many. So the judge never waits for the source or for a batch's
/// slowest call, and memory follows the judge's pace.
const SPARE_CALLS: usize = 100;
const BACKLOG_POLL_INTERVAL: Duration = Duration::from_millis(20);
/// This bounds memory when many batches each wait for one slow call.
const MAX_OPEN_TURNS: usize = 10_000;
/// With two batches open, one can be fetched while the other is judged.
const MIN_OPEN_BATCHES: usize = 2;
const MAX_OPEN_BATCHES: usize = 1024;

/// The steps of a night, with what they keep between calls.
pub struct Runner {
    context: Arc<Context>,
    collect: Collect,
    judges: Judges,
    progress_bars: Option<MultiProgress>,
    /// It is cancelled when the process is asked to end.
    interrupted: CancellationToken,
}

impl Runner {
    /// Makes a runner, which checks the settings of every step before any run is planned.
    pub fn new(
        context: Arc<Context>,
        agents: &[Agent],
        progress_bars: Option<MultiProgress>,
    ) -> Result<Arc<Self>> {
        context.handoff()?;
        let judges = Judges::default();
        for agent in agents {
            judges.get(&context.settings, &agent.id, &agent.judge)?;
        }
        Ok(Arc::new(Self {
            collect: Collect::new(&context)?,
            judges,
            context,
            progress_bars,
            interrupted: signals::cancel_on_signal(),
        }))
    }

    /// Works through the runs. One run's failure does not stop the others.
    pub async fn work_through(self: &Arc<Self>, planned: &[PlannedRun]) {
        stream::iter(planned)
            .for_each_concurrent(MAX_CONCURRENT_RUNS, |planned| self.run_agent(planned))
            .await;
        self.group_problems(planned).await;
    }

    /// Returns whether the process has been asked to end.
    pub fn is_interrupted(&self) -> bool {
        self.interrupted.is_cancelled()
    }

    /// Releases the runs' days, and reports on each run.
    pub async fn settle(&self, planned: &[PlannedRun]) -> Result<Vec<Report>> {
        let runs: Vec<_> = planned.iter().map(|planned| planned.run.clone()).collect();
        af_settle::run(&self.context, &runs).await
    }

    /// Groups the problems of the finished runs. It comes after every file, so it holds none back.
    ///
    /// An agent's days go in order, because each learns from the one before.
    async fn group_problems(&self, planned: &[PlannedRun]) {
        let mut runs: Vec<_> = planned.iter().collect();
        runs.retain(|planned| matches!(planned.action, Action::Judge | Action::Audit));
        runs.sort_by_key(|planned| (&planned.run.agent_id, planned.day));
        let by_agent = runs.chunk_by(|a, b| a.run.agent_id == b.run.agent_id);
        let group_in_order = async |days: &[&PlannedRun]| {
            for PlannedRun { run, day, .. } in days {
                if let Err(fault) = self.group_problems_of(run).await {
                    tracing::warn!("{} {day}: its problems are pending: {fault}", run.agent_id);
                }
            }
        };
        stream::iter(by_agent)
            .for_each_concurrent(MAX_CONCURRENT_RUNS, group_in_order)
            .await;
    }

    async fn group_problems_of(&self, run: &RunRef) -> Result<()> {
        if self.interrupted.is_cancelled() {
            return Ok(());
        }
        let judge = self.judge_of(run).await?;
        af_problems::run(&self.context, run, Some(judge.llm()), &self.interrupted).await
    }

    async fn run_agent(self: &Arc<Self>, planned: &PlannedRun) {
        let run = &planned.run;
        let label = format!("{} {}", run.agent_id, planned.day);
        let outcome = match planned.action {
            Action::Published | Action::Busy => Ok(()),
            Action::Audit => self.audit(run, AuditStage::Completed, None).await,
            Action::Judge => self.run_steps_with_progress(run, &label).await,
        };
        if let Err(fault) = outcome {
            tracing::error!("{label}: {fault}");
            if let Err(unrecorded) = self
                .audit(run, AuditStage::Failed, Some(fault.message))
                .await
            {
                tracing::error!("{label}: the failure was not recorded: {unrecorded}");
            }
        }
    }

    async fn run_steps_with_progress(self: &Arc<Self>, run: &RunRef, label: &str) -> Result<()> {
        let Some(bars) = &self.progress_bars else {
            return self.run_steps(run).await;
        };
        let judge = self.judge_of(run).await?;
        let show = progress::show(bars, &self.context.ledger, &judge, &run.run_id, label);
        tokio::select! {
            outcome = self.run_steps(run) => outcome,
            never = show => match never {},
        }
    }

    async fn run_steps(self: &Arc<Self>, run: &RunRef) -> Result<()> {
        let context = &self.context;
        self.audit(run, AuditStage::Created, None).await?;
        self.collect(run, None, &self.interrupted).await?;
        let sample = af_sample::run(context, run).await?;
        self.run_batches(run, sample.batches).await?;
        af_aggregate::run(context, run).await?;
        match context.load(&run.run_id).await?.plan.delivery {
            Some(_) => af_export::run(context, run).await?,
            None => context.clear_handoff(&run.run_id).await,
        }
        self.audit(run, AuditStage::Completed, None).await
    }

    async fn judge_of(&self, run: &RunRef) -> Result<Arc<Judge>> {
        let plan = self.context.load(&run.run_id).await?.plan;
        self.judges
            .get(&self.context.settings, &plan.agent_id, &plan.judge)
    }

    /// Fetches and judges the batches. The first failure stops the others, which save their work.
    async fn run_batches(self: &Arc<Self>, run: &RunRef, count: u32) -> Result<()> {
        let judge = self.judge_of(run).await?;
        let by_size = MAX_OPEN_TURNS / self.context.settings.batch_size;
        let max_open = by_size.clamp(MIN_OPEN_BATCHES, MAX_OPEN_BATCHES);
        let fetch_permits = Arc::new(Semaphore::new(MAX_CONCURRENT_FETCHES));
        let stop = self.interrupted.child_token();
        let mut open = JoinSet::new();
        let mut next = 1;
        let mut outcome = Ok(());
        loop {
            let may_start = outcome.is_ok() && next <= count && open.len() < max_open;
            tokio::select! {
                biased;
                Some(joined) = open.join_next() => {
                    let ended = joined.unwrap_or_else(|crash| Err(crashed(&crash)));
                    if ended.is_err() {
                        stop.cancel();
                    }
                    outcome = outcome.and(ended);
                }
                Some(permit) = wait_until_batch_is_needed(&judge, &fetch_permits), if may_start => {
                    open.spawn(Arc::clone(self).run_batch(run.clone(), next, permit, stop.clone()));
                    next += 1;
                }
                else => return outcome,
            }
        }
    }

    async fn run_batch(
        self: Arc<Self>,
        run: RunRef,
        batch: u32,
        fetch_permit: OwnedSemaphorePermit,
        stop: CancellationToken,
    ) -> Result<()> {
        self.collect(&run, Some(batch), &stop).await?;
        drop(fetch_permit);
        if stop.is_cancelled() {
            return Err(interrupted());
        }
        let request = af_judge::Request { run, batch };
        expect_done(self.judges.run(&self.context, &request, 1, &stop).await?)
    }

    async fn collect(
        &self,
        run: &RunRef,
        batch: Option<u32>,
        stop: &CancellationToken,
    ) -> Result<()> {
        let request = af_collect::Request {
            run: run.clone(),
            batch,
        };
        expect_done(self.collect.run(&self.context, &request, stop).await?)
    }

    async fn audit(&self, run: &RunRef, stage: AuditStage, error: Option<String>) -> Result<()> {
        let request = af_audit::Request {
            run: run.clone(),
            stage,
            error,
        };
        expect_done(af_audit::run(&self.context, &request, &self.interrupted).await?)
    }
}

/// Returns a permit to fetch, once the judge is short of work.
async fn wait_until_batch_is_needed(
    judge: &Judge,
    permits: &Arc<Semaphore>,
) -> Option<OwnedSemaphorePermit> {
    let permit = Arc::clone(permits).acquire_owned().await.ok();
    while has_enough_work(judge) {
        tokio::time::sleep(BACKLOG_POLL_INTERVAL).await;
    }
    permit
}

fn has_enough_work(judge: &Judge) -> bool {
    let pace = judge.pace();
    pace.waiting > 2 * pace.window + SPARE_CALLS
}

/// There is no deadline here, so a step has more to do only if it was told to stop.
fn expect_done(status: StepStatus) -> Result<()> {
    if status.more {
        Err(interrupted())
    } else {
        Ok(())
    }
}

fn interrupted() -> Fault {
    FaultKind::Outage.because("interrupted. Run again to go on from here")
}

fn crashed(crash: &tokio::task::JoinError) -> Fault {
    FaultKind::Outage.because(format!("a batch crashed: {crash}"))
}
