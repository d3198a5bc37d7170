//! The `judge` step asks for the verdicts that one batch lacks, and records them as they arrive.

#![warn(missing_docs)]

mod asker;
mod digests;
mod judge;
mod judges;
mod prompts;
mod recorder;
mod reuse;

use std::sync::Arc;

use af_llm::Meter;
use af_model::ids::BatchId;
use af_model::run::Run;
use af_step::{Context, FaultKind, Result, RunRef, StepStatus};
pub use judge::{CallOutcome, Judge};
pub use judges::Judges;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

/// What the step is asked to do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    /// The run.
    pub run: RunRef,
    /// The number of the batch to judge.
    pub batch: u32,
}

/// One call of the step. Its two halves, in `asker` and `recorder`, run side by side.
struct BatchWork<'a> {
    judge: &'a Judge,
    context: &'a Context,
    run: &'a Run,
    batch: BatchId,
    meter: Arc<Meter>,
    /// No call starts once this is cancelled.
    stop: CancellationToken,
}

impl Judges {
    /// Judges a batch, as one of `workers` processes that share the judge's rate limits. Once
    /// `stop` is cancelled, it saves what it has and asks to be called again.
    pub async fn run(
        &self,
        context: &Context,
        request: &Request,
        workers: usize,
        stop: &CancellationToken,
    ) -> Result<StepStatus> {
        let work = async |run: Run| {
            let judge = self.get(&context.settings, &run.plan.agent_id, &run.plan.judge)?;
            if judge.has_nothing_to_add(&run) {
                return Ok(StepStatus::DONE);
            }
            judge.check_not_mock_by_mistake(&run)?;
            judge.share_limits_among(workers);
            let work = BatchWork {
                judge: &judge,
                context,
                batch: run.id.batch(request.batch),
                meter: judge.meter(&run.id),
                stop: stop.child_token(),
                run: &run,
            };
            work.meter.set_run_start(run.created_at);
            work.ask_and_record().await
        };
        context.guarded(&request.run, StepStatus::DONE, work).await
    }
}

impl Judge {
    /// A judged run's file may be at the destination, and must be rebuilt to the byte. So its
    /// verdicts are final, unless that file may be replaced and another judge gave them.
    fn has_nothing_to_add(&self, run: &Run) -> bool {
        let may_replace = run.plan.replacing_delivery().is_some();
        run.summary()
            .is_some_and(|summary| !may_replace || self.digests.are(&summary.judges))
    }

    /// Each function has its own settings, so `plan` may not have known that the judge is the mock.
    fn check_not_mock_by_mistake(&self, run: &Run) -> Result<()> {
        if self.is_mock && !run.plan.mock_judge {
            return Err(FaultKind::Misconfigured.because(
                "the judge is the mock, and this run was planned for a real one. Set LLM_PROVIDER \
                 the same for every step",
            ));
        }
        Ok(())
    }
}

impl BatchWork<'_> {
    async fn ask_and_record(&self) -> Result<StepStatus> {
        let (sender, receiver) = mpsc::unbounded_channel();
        let asking_ended = CancellationToken::new();
        let ask = async {
            let status = self.ask(sender).await;
            asking_ended.cancel();
            status
        };
        let record = async {
            let recorded = self.record(receiver, &asking_ended).await;
            // Verdicts that cannot be recorded must not be paid for.
            self.stop.cancel();
            recorded
        };
        let (status, recorded) = tokio::join!(ask, record);
        recorded.and(status)
    }

    /// Records what this process has spent, and learns what other workers have.
    async fn sync_spend(&self) -> Result<()> {
        let ledger = &self.context.ledger;
        let spend = self.meter.report();
        if spend.usage.calls > 0 {
            ledger.add_spend(&self.batch, spend).await?;
        }
        if self.meter.has_budget() {
            self.meter.catch_up(ledger.spend(&self.run.id).await?);
        }
        Ok(())
    }
}
