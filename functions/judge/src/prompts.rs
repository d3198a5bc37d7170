//! Writes the prompts of the calls that have to be made, within a bound on their memory.

use std::iter::Peekable;
use std::vec;

use af_ledger::RecordedVerdict;
use af_llm::Halt;
use af_model::judging::{JudgeCall, Transcript, VerdictKey};
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::BatchWork;
use crate::asker::Part;

/// The most memory that one judge's prompts hold at a time. A prompt in flight is also copied into
/// its request, and the function has 256 MB.
const MAX_PROMPT_BYTES: usize = 32 << 20;
/// A prompt counts this much more than its text, for the rubric and the state of its call.
const OVERHEAD_BYTES: usize = 4 << 10;
/// Prompts are written in groups of about this size, whose earlier verdicts are looked up together.
const GROUP_BYTES: usize = 1 << 20;
/// A group grows up to this size to keep a sequence whole.
const MAX_GROUP_BYTES: usize = 2 * GROUP_BYTES;
/// A longer sequence is divided, so that one long session does not hold up the end of a night.
const MAX_SEQUENCE_CALLS: usize = 32;

/// Prompts that each start as the one before does, and so are best sent in order.
pub type Sequence<'a> = Vec<Prompt<'a>>;

/// A call, with its text.
pub struct Prompt<'a> {
    pub call: JudgeCall<'a>,
    pub transcript: Transcript,
    /// A digest of the model, its parameters and the whole prompt.
    pub digest: String,
    /// Those of the call's verdicts that are still needed.
    pub missing: Vec<VerdictKey>,
    _memory: Option<SemaphorePermit<'a>>,
}

/// A semaphore of the bytes that prompts hold.
pub struct PromptMemory(Semaphore);

impl Default for PromptMemory {
    fn default() -> Self {
        Self(Semaphore::new(MAX_PROMPT_BYTES))
    }
}

impl BatchWork<'_> {
    /// Sends on the prompts of the calls whose verdicts neither this run nor an earlier one has.
    pub(crate) async fn write_prompts<'a>(
        &'a self,
        calls: Vec<JudgeCall<'a>>,
        part: &Part<'_>,
        sequences: UnboundedSender<Sequence<'a>>,
    ) -> Result<(), Halt> {
        let mut calls = calls.into_iter().peekable();
        while calls.peek().is_some() {
            let reserve = self
                .judge
                .prompt_memory
                .0
                .acquire_many(MAX_GROUP_BYTES as u32);
            let Some(Ok(memory)) = self.stop.run_until_cancelled(reserve).await else {
                return Err(Halt::Stopped);
            };
            let mut group = self.write_group(&mut calls, part, memory);
            self.reuse_earlier_verdicts(&mut group, part).await?;
            for mut sequence in group {
                sequence.retain(|prompt| !prompt.missing.is_empty());
                // The receiver lives as long as this function runs.
                let _ = sequences.send(sequence);
            }
            // The first calls can start while the next prompts are written.
            tokio::task::yield_now().await;
        }
        Ok(())
    }

    /// Writes the next group of prompts. Each takes its share of `memory`, and the rest is released.
    fn write_group<'a>(
        &self,
        calls: &mut Peekable<vec::IntoIter<JudgeCall<'a>>>,
        part: &Part,
        mut memory: SemaphorePermit<'a>,
    ) -> Vec<Sequence<'a>> {
        let mut group: Vec<Sequence> = Vec::new();
        let mut group_bytes = 0;
        while let Some(call) = calls.next_if(|call| fits_in_group(call, group_bytes)) {
            let transcript = call.scope.transcript(self.judge.options.char_budget);
            let bytes = transcript.text.len() + OVERHEAD_BYTES;
            group_bytes += bytes;
            // No two prompts are cut alike.
            let follows = call.scope.follows_an_earlier_prompt() && transcript.cut_chars == 0;
            let share = memory.split(bytes.min(memory.num_permits()));
            let prompt = self.new_prompt(call, transcript, part, share);
            match group.last_mut() {
                Some(sequence) if follows && sequence.len() < MAX_SEQUENCE_CALLS => {
                    sequence.push(prompt)
                }
                _ => group.push(vec![prompt]),
            }
        }
        group
    }

    fn new_prompt<'a>(
        &self,
        call: JudgeCall<'a>,
        mut transcript: Transcript,
        part: &Part,
        memory: Option<SemaphorePermit<'a>>,
    ) -> Prompt<'a> {
        transcript.text.shrink_to_fit();
        let digests = &self.judge.digests;
        let digest = digests.of_prompt(call.scope.kind, &transcript.text);
        let mut missing = call.keys.clone();
        missing.retain(|key| {
            let recorded = part.recorded.get(&self.result_id(part, *key));
            !recorded.is_some_and(|recorded| self.still_stands(recorded, *key, &digest))
        });
        Prompt {
            call,
            transcript,
            digest,
            missing,
            _memory: memory,
        }
    }

    /// An unscored verdict gets one new try in each attempt at the run.
    fn still_stands(
        &self,
        recorded: &RecordedVerdict,
        key: VerdictKey,
        prompt_digest: &str,
    ) -> bool {
        if recorded.is_reused && self.run.plan.fresh {
            return false;
        }
        let was_tried_in_this_attempt = recorded.attempt >= self.run.attempt;
        let is_final = recorded.is_scored || was_tried_in_this_attempt;
        let is_same_judge = recorded.judge_digest == **self.judge.digests.of_judge(key.level);
        is_final && is_same_judge && recorded.prompt_digest == prompt_digest
    }
}

fn fits_in_group(call: &JudgeCall, group_bytes: usize) -> bool {
    if call.scope.follows_an_earlier_prompt() {
        group_bytes < MAX_GROUP_BYTES
    } else {
        group_bytes < GROUP_BYTES
    }
}
