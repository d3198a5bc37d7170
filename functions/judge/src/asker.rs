//! The half of the step that loads the batch and asks the judge.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use af_ledger::{NewResult, Origin, RecordedVerdict};
use af_llm::{Caller, Halt};
use af_model::conversation::{DimensionValues, Level, Turn};
use af_model::ids::ResultId;
use af_model::judging::{JudgeCall, Judgement, Outcome, VerdictKey, plan_calls};
use af_step::{Fault, FaultKind, Result, StepStatus};
use futures_util::stream::{FuturesUnordered, StreamExt};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio_util::sync::CancellationToken;

use crate::BatchWork;
use crate::prompts::{Prompt, Sequence};

/// Once the step must stop, the calls in flight get this long to finish.
const GRACE_PERIOD: Duration = Duration::from_secs(15);
/// A batch that is not in the handoff can be very large, so it is read from the ledger in parts of
/// about this much memory.
const MAX_PART_BYTES: u64 = 16 << 20;

/// Some whole sessions of the batch, with what is needed to ask about them.
pub struct Part<'a> {
    turns: &'a [Turn],
    /// The position in the batch of the first of those turns.
    offset: usize,
    /// The verdicts that the batch had when the step began.
    pub recorded: &'a HashMap<ResultId, RecordedVerdict>,
    results: &'a UnboundedSender<NewResult>,
    /// The first fault that a call has met.
    fault: OnceLock<Fault>,
    /// This is cancelled once any call has been left unmade.
    unfinished: CancellationToken,
}

impl BatchWork<'_> {
    /// Asks for every verdict that is missing or outdated, and sends each result to `results`.
    pub(crate) async fn ask(&self, results: UnboundedSender<NewResult>) -> Result<StepStatus> {
        let memory = &self.context.memory;
        let mut later_parts = Vec::new();
        let mut loaded = memory
            .reserve(self.load_first_part(&mut later_parts))
            .await?;
        let recorded = self.context.ledger.recorded(&self.batch).await?;
        self.sync_spend().await?;

        let mut later_parts = later_parts.into_iter();
        let mut offset = 0;
        loop {
            let part = Part {
                turns: &loaded.turns,
                offset,
                recorded: &recorded,
                results: &results,
                fault: OnceLock::new(),
                unfinished: CancellationToken::new(),
            };
            let status = self.ask_about(&part).await?;
            let Some(positions) = later_parts.next().filter(|_| !status.more) else {
                return Ok(status);
            };
            drop(loaded);
            offset = positions.start;
            loaded = memory.reserve(self.load_from_ledger(positions)).await?;
        }
    }

    /// Loads the whole batch from the handoff. If that lacks it, as in a new pod with an empty
    /// disk, this loads its first part from the ledger, and lists the others in `later_parts`.
    async fn load_first_part(&self, later_parts: &mut Vec<Range<usize>>) -> Result<Vec<Turn>> {
        if let Some(turns) = self.context.handoff()?.load_batch(&self.batch).await? {
            return Ok(turns);
        }
        let parts = self
            .context
            .ledger
            .batch_parts(&self.batch, MAX_PART_BYTES)
            .await?;
        *later_parts = parts.ok_or_else(|| self.not_fetched())?;
        self.load_from_ledger(later_parts.remove(0)).await
    }

    async fn load_from_ledger(&self, positions: Range<usize>) -> Result<Vec<Turn>> {
        let turns = self.context.ledger.turns(&self.batch, positions).await?;
        turns.ok_or_else(|| self.not_fetched())
    }

    fn not_fetched(&self) -> Fault {
        let number = self.batch.number;
        FaultKind::StartAnew.because(format!(
            "batch {number} has not been collected. Run the day again"
        ))
    }

    async fn ask_about(&self, part: &Part<'_>) -> Result<StepStatus> {
        let calls = plan_calls(part.turns, self.judge.options);
        self.delete_unplanned(part, &calls).await?;
        let (sender, receiver) = mpsc::unbounded_channel();
        let write_prompts = async {
            if let Err(halt) = self.write_prompts(calls, part, sender).await {
                self.halt(part, halt);
            }
        };
        let ask = async { tokio::join!(write_prompts, self.ask_side_by_side(receiver, part)) };
        let grace_ended = async {
            self.stop.cancelled().await;
            tokio::time::sleep(GRACE_PERIOD).await;
        };
        tokio::select! {
            _ = ask => {}
            () = grace_ended => part.unfinished.cancel(),
        }
        match part.fault.get() {
            Some(fault) => Err(fault.clone()),
            None if part.unfinished.is_cancelled() => Ok(StepStatus::MORE),
            None => Ok(StepStatus::DONE),
        }
    }

    /// Works on every sequence as soon as it arrives. The pace of the calls is the limiter's job.
    async fn ask_side_by_side<'a>(
        &self,
        mut sequences: UnboundedReceiver<Sequence<'a>>,
        part: &Part<'_>,
    ) {
        let mut open = FuturesUnordered::new();
        loop {
            tokio::select! {
                Some(sequence) = sequences.recv() => open.push(self.ask_in_order(sequence, part)),
                Some(()) = open.next() => {}
                else => return,
            }
        }
    }

    /// Makes each call once the earlier ones are answered, so that it finds their prompts in the
    /// provider's cache. It starts sooner if the judge has better use for the time.
    async fn ask_in_order(&self, sequence: Sequence<'_>, part: &Part<'_>) {
        let mut open = FuturesUnordered::new();
        for prompt in sequence {
            if !open.is_empty() {
                tokio::select! {
                    biased;
                    _ = open.by_ref().count() => {}
                    () = self.judge.llm.wait_to_start_early() => {}
                }
            }
            open.push(self.ask_for_missing(prompt, part));
        }
        open.count().await;
    }

    /// Notes that a call was left unmade. A fault also stops all the others.
    fn halt(&self, part: &Part, halt: Halt) {
        part.unfinished.cancel();
        if let Halt::Fault(fault) = halt {
            part.fault.get_or_init(|| fault);
            self.stop.cancel();
        }
    }

    /// Deletes the part's verdicts that no call asks for. A run that was begun in schema version 1
    /// can have one for a session that says nothing about the agent.
    async fn delete_unplanned(&self, part: &Part<'_>, calls: &[JudgeCall<'_>]) -> Result<()> {
        let planned: HashSet<_> = calls
            .iter()
            .flat_map(|call| &call.keys)
            .map(|key| self.result_id(part, *key))
            .collect();
        let positions = part.offset..part.offset + part.turns.len();
        let mut unplanned: Vec<_> = part.recorded.keys().cloned().collect();
        unplanned.retain(|id| positions.contains(&id.item.position) && !planned.contains(id));
        if unplanned.is_empty() {
            return Ok(());
        }
        self.context.ledger.delete_results(unplanned).await
    }

    /// Asks for those of a call's verdicts that the ledger lacks.
    async fn ask_for_missing(&self, prompt: Prompt<'_>, part: &Part<'_>) {
        let caller = Caller {
            stop: &self.stop,
            meter: &self.meter,
        };
        let missing = prompt.missing.clone();
        let ask = self
            .judge
            .ask(&prompt.call, &prompt.transcript, missing, caller);
        let outcome = ask.await;
        for (key, judgement) in outcome.judgements {
            let origin = self.origin_of(&prompt, key, &judgement);
            self.send_result(&prompt, part, key, judgement, origin);
        }
        if let Some(halt) = outcome.halt {
            self.halt(part, halt);
        }
    }

    pub(crate) fn result_id(&self, part: &Part, key: VerdictKey) -> ResultId {
        self.batch
            .item(part.offset + key.position)
            .result(key.level)
    }

    /// Hands one of a prompt's verdicts to the recorder.
    pub(crate) fn send_result(
        &self,
        prompt: &Prompt,
        part: &Part,
        key: VerdictKey,
        judgement: Judgement,
        origin: Origin,
    ) {
        let call = &prompt.call;
        let turn = call.turn(key);
        let mut dimensions = match key.level {
            Level::Turn => turn.dimensions.clone(),
            Level::Session => {
                DimensionValues::of_session(call.session().iter().map(|turn| &turn.dimensions))
            }
        };
        if let Outcome::Scored(verdict) = &judgement.outcome {
            dimensions.extend(verdict.categories.clone());
        }
        // The recorder goes away only when it has failed, and it reports that itself.
        let _ = part.results.send(NewResult {
            id: self.result_id(part, key),
            trace_id: turn.trace_id.clone(),
            session_id: turn.session_id.clone(),
            dimensions,
            model: Arc::clone(&self.judge.model),
            judge_digest: Arc::clone(self.judge.digests.of_judge(key.level)),
            prompt_digest: prompt.digest.clone(),
            is_blind: call.is_blind(key),
            origin,
            judgement,
        });
    }
}
