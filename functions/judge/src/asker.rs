//! The half of the step that loads the batch and asks the judge.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use af_ledger::{NewResult, RecordedVerdict};
use af_llm::{Caller, Halt};
use af_model::conversation::{DimensionValues, Level, Turn};
use af_model::ids::ResultId;
use af_model::judging::{JudgeCall, Judgement, Outcome, VerdictKey, plan_calls};
use af_step::{Fault, FaultKind, Result, StepStatus};
use futures_util::stream::{FuturesUnordered, StreamExt};
use tokio::sync::mpsc::UnboundedSender;

use crate::BatchWork;

/// The most prompts that exist at one time. It bounds the memory of a very long session; the pace
/// of the calls is the limiter's job.
pub const MAX_OPEN_PROMPTS: usize = 1024;
/// Once the step must stop, the calls in flight get this long to finish.
const GRACE_PERIOD: Duration = Duration::from_secs(15);
/// A batch that is not in the handoff can be very large, so it is read from the ledger in parts of
/// about this much text.
const MAX_PART_CHARS: u64 = 16 << 20;

/// Some whole sessions of the batch, with what is needed to ask about them.
struct Part<'a> {
    turns: &'a [Turn],
    /// The position in the batch of the first of those turns.
    offset: usize,
    recorded: &'a HashMap<ResultId, RecordedVerdict>,
}

/// The results of one call, and why there are no more, if some are missing.
struct Asked {
    results: Vec<NewResult>,
    halt: Option<Halt>,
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
            };
            let status = self.ask_about(&part, &results).await?;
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
            .batch_parts(&self.batch, MAX_PART_CHARS)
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

    async fn ask_about(
        &self,
        part: &Part<'_>,
        results: &UnboundedSender<NewResult>,
    ) -> Result<StepStatus> {
        let calls = plan_calls(part.turns, self.judge.options);
        self.delete_unplanned(part, &calls).await?;
        let mut waiting = calls.into_iter();
        let mut open = FuturesUnordered::new();
        let mut status = StepStatus::DONE;
        let mut first_fault = None;
        let mut grace_ended = std::pin::pin!(async {
            self.stop.cancelled().await;
            tokio::time::sleep(GRACE_PERIOD).await;
        });
        loop {
            for call in waiting.by_ref().take(MAX_OPEN_PROMPTS - open.len()) {
                open.push(self.ask_for_missing(call, part));
            }
            let next = tokio::select! {
                next = open.next() => next,
                () = &mut grace_ended => {
                    status = StepStatus::MORE;
                    None
                }
            };
            let Some(asked) = next else { break };
            for result in asked.results {
                // The recorder goes away only when it has failed, and it reports that itself.
                let _ = results.send(result);
            }
            match asked.halt {
                None => {}
                Some(Halt::Stopped) => status = StepStatus::MORE,
                Some(Halt::Fault(fault)) => {
                    first_fault.get_or_insert(fault);
                    self.stop.cancel();
                }
            }
        }
        first_fault.map_or(Ok(status), Err)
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
    async fn ask_for_missing(&self, call: JudgeCall<'_>, part: &Part<'_>) -> Asked {
        let transcript = call.scope.transcript(self.judge.options.char_budget);
        let prompt_digest = self
            .judge
            .digests
            .of_prompt(call.scope.kind, &transcript.text);
        let mut missing = call.keys.clone();
        missing.retain(|key| {
            let recorded = part.recorded.get(&self.result_id(part, *key));
            !recorded.is_some_and(|recorded| self.still_stands(recorded, *key, &prompt_digest))
        });

        let caller = Caller {
            stop: &self.stop,
            meter: &self.meter,
        };
        let outcome = self.judge.ask(&call, transcript, missing, caller).await;
        let mut results = Vec::new();
        for (key, judgement) in outcome.judgements {
            results.push(self.new_result(&call, part, key, judgement, &prompt_digest));
        }
        Asked {
            results,
            halt: outcome.halt,
        }
    }

    /// An unscored verdict gets one new try in each attempt at the run.
    fn still_stands(
        &self,
        recorded: &RecordedVerdict,
        key: VerdictKey,
        prompt_digest: &str,
    ) -> bool {
        let was_tried_in_this_attempt = recorded.attempt >= self.run.attempt;
        let is_final = recorded.is_scored || was_tried_in_this_attempt;
        let is_same_judge = recorded.judge_digest == **self.judge.digests.of_judge(key.level);
        is_final && is_same_judge && recorded.prompt_digest == prompt_digest
    }

    fn result_id(&self, part: &Part, key: VerdictKey) -> ResultId {
        self.batch
            .item(part.offset + key.position)
            .result(key.level)
    }

    fn new_result(
        &self,
        call: &JudgeCall,
        part: &Part,
        key: VerdictKey,
        judgement: Judgement,
        prompt_digest: &str,
    ) -> NewResult {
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
        NewResult {
            id: self.result_id(part, key),
            trace_id: turn.trace_id.clone(),
            session_id: turn.session_id.clone(),
            dimensions,
            model: Arc::clone(&self.judge.model),
            judge_digest: Arc::clone(self.judge.digests.of_judge(key.level)),
            prompt_digest: prompt_digest.to_owned(),
            is_blind: call.is_blind(key),
            judgement,
        }
    }
}
