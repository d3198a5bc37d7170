//! Scores the turns and sessions of one batch, and records the verdicts as they come.

mod asking;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use af_handoff::Key;
use af_ledger::{NewResult, Recorded, Run};
use af_llm::{Caller, Halt, Meter};
use af_model::question::{Question, Slot, questions};
use af_model::run::Stage;
use af_model::text::digest;
use af_model::turn::{Turn, most_common};
use af_model::verdict::{Level, Outcome};
use af_step::{Context, FaultKind, Progress, Result, RunRef};
pub use asking::{Answers, Judge};
use futures_util::stream::{FuturesUnordered, StreamExt};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

/// Prompts that exist at one time. It bounds the memory of a very long session; the limiter paces the calls.
const PROMPTS_AT_ONCE: usize = 1024;
/// Verdicts are written together, this often.
const WRITE_EVERY: Duration = Duration::from_millis(200);
/// While a write takes longer, no call starts. With `WRITE_EVERY`, it is the most that a killed process loses.
const SLOW_WRITE: Duration = Duration::from_millis(700);
/// Fewer unscored turns than this cost too little to be worth stopping early.
const FEWEST_TO_GIVE_UP: u64 = 50;
/// How long the calls in flight get to finish once the step must stop.
pub const GRACE: Duration = Duration::from_secs(15);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    pub run: RunRef,
    pub batch: u32,
}

impl Judge {
    /// Once `stop` is cancelled, it saves what it has and asks to be called again.
    pub async fn run(
        &self,
        context: &Context,
        request: &Request,
        stop: &CancellationToken,
    ) -> Result<Progress> {
        context
            .guarded(&request.run, Progress::DONE, async |planned| {
                // Functions have their own settings, so `plan` may not have known.
                if self.is_mock && !planned.plan.mock_judge {
                    let problem = "the judge is the mock, and this run was planned for a real one. Set LLM_PROVIDER the same for every step";
                    return Err(FaultKind::Misconfigured.because(problem));
                }
                let batch = Batch {
                    judge: self,
                    context,
                    run: &planned.run,
                    number: request.batch,
                    meter: self.meter(&planned.run.id),
                    stop: stop.child_token(),
                };
                let (sender, receiver) = mpsc::unbounded_channel();
                let asked = CancellationToken::new();
                let ask = async {
                    let _signal = asked.drop_guard_ref();
                    batch.ask(sender).await
                };
                let (progress, recorded) = tokio::join!(ask, batch.record(receiver, &asked));
                recorded.and(progress)
            })
            .await
    }
}

struct Batch<'a> {
    judge: &'a Judge,
    context: &'a Context,
    run: &'a Run,
    number: u32,
    meter: Arc<Meter>,
    stop: CancellationToken,
}

impl Batch<'_> {
    /// Asks for every verdict that is missing or outdated.
    async fn ask(&self, results: mpsc::UnboundedSender<NewResult>) -> Result<Progress> {
        let (turns, _place) = self.context.room.admit(self.turns()).await?;
        let recorded = self
            .context
            .ledger
            .recorded(&self.run.id, self.number)
            .await?;
        self.settle_bill().await?;
        let mut waiting = questions(&turns, self.judge.style).into_iter();
        let mut calls = FuturesUnordered::new();
        let mut ending = Ok(Progress::DONE);
        let mut out_of_grace = std::pin::pin!(async {
            self.stop.cancelled().await;
            tokio::time::sleep(GRACE).await;
        });
        loop {
            for question in waiting.by_ref().take(PROMPTS_AT_ONCE - calls.len()) {
                calls.push(self.ask_one(question, &recorded));
            }
            let (answered, halt) = tokio::select! {
                answer = calls.next() => match answer {
                    Some(answer) => answer,
                    None => return ending,
                },
                () = &mut out_of_grace => return ending.and(Ok(Progress::MORE)),
            };
            answered
                .into_iter()
                .for_each(|result| drop(results.send(result)));
            match halt {
                None => {}
                Some(Halt::Stopped) => ending = ending.and(Ok(Progress::MORE)),
                Some(Halt::Fault(fault)) => {
                    ending = ending.and(Err(fault));
                    self.stop.cancel();
                }
            }
        }
    }

    /// Asks for those of the question's verdicts that the ledger lacks.
    async fn ask_one(
        &self,
        question: Question<'_>,
        recorded: &HashMap<Slot, Recorded>,
    ) -> (Vec<NewResult>, Option<Halt>) {
        let transcript = question.subject.transcript(self.judge.style.char_budget);
        let prompt_digest = digest(
            &[self.judge.digest(question.slots[0].level), &transcript.text],
            32,
        );
        // An unscored verdict gets one new try for each attempt at the run, until the run is found fit to publish:
        // from then on its file may be at the destination, and must be rebuilt to the byte.
        let stands = |recorded: &Recorded| {
            let is_final = recorded.scored
                || recorded.attempt >= self.run.attempt
                || self.run.summary.is_some();
            is_final && recorded.prompt_digest == prompt_digest
        };
        let wanted = question
            .slots
            .iter()
            .copied()
            .filter(|slot| !recorded.get(slot).is_some_and(stands));
        let Answers { judgements, halt } = self
            .judge
            .ask(
                &question,
                transcript,
                wanted.collect(),
                Caller {
                    stop: &self.stop,
                    meter: &self.meter,
                },
            )
            .await;
        let result = |(slot, judgement): (Slot, _)| {
            let turn = question.turn(slot);
            let about = if slot.level == Level::Turn {
                std::slice::from_ref(turn)
            } else {
                question.session
            };
            NewResult {
                slot,
                judgement,
                trace_id: turn.trace_id.clone(),
                session_id: turn.session_id.clone(),
                intent: most_common(about.iter().map(|turn| &turn.intent)).map(str::to_owned),
                channel: most_common(about.iter().map(|turn| &turn.channel)).map(str::to_owned),
                model: Arc::clone(&self.judge.model),
                judge_digest: Arc::clone(self.judge.digest(slot.level)),
                prompt_digest: prompt_digest.clone(),
            }
        };
        (judgements.into_iter().map(result).collect(), halt)
    }

    /// Records what has been spent, and learns what other workers have.
    async fn settle_bill(&self) -> Result<()> {
        let (ledger, spend) = (&self.context.ledger, self.meter.report());
        if spend.usage.calls > 0 {
            ledger.add_spend(&self.run.id, self.number, spend).await?;
        }
        if self.meter.has_budget() {
            self.meter.catch_up(ledger.spend(&self.run.id).await?);
        }
        Ok(())
    }

    /// Writes verdicts until the asking is over.
    async fn record(
        &self,
        mut results: mpsc::UnboundedReceiver<NewResult>,
        asked: &CancellationToken,
    ) -> Result<()> {
        // Verdicts that cannot be recorded should not be paid for.
        let _stop_asking = self.stop.drop_guard_ref();
        let (mut turns, mut sessions, mut problems) = (0, 0, Vec::new());
        while let Some(first) = results.recv().await {
            asked
                .run_until_cancelled(tokio::time::sleep(WRITE_EVERY))
                .await;
            let group: Vec<_> = std::iter::once(first)
                .chain(std::iter::from_fn(|| results.try_recv().ok()))
                .collect();
            for result in &group {
                match (&result.judgement.outcome, result.slot.level) {
                    (Outcome::Scored(_), Level::Turn) => turns += 1,
                    (Outcome::Scored(_), Level::Session) => sessions += 1,
                    (Outcome::Unscored { reason, detail }, _) => {
                        problems.push(format!("{reason}: {detail}"))
                    }
                }
            }
            self.write(group).await?;
        }
        // A call can be paid for and give no verdict.
        self.settle_bill().await?;
        for (stage, count, what) in [
            (Stage::ItemCompleted, turns, "turns"),
            (Stage::SessionJudgeCompleted, sessions, "sessions"),
        ] {
            if count > 0 {
                let message = format!("Scored {count} {what} of batch {}", self.number);
                self.context
                    .ledger
                    .note(
                        &self.run.id,
                        stage,
                        &message,
                        json!({"batch": self.number, what: count}),
                    )
                    .await?;
            }
        }
        match problems.last() {
            Some(example) if problems.len() > turns + sessions => {
                self.stop_if_hopeless(example).await
            }
            _ => Ok(()),
        }
    }

    async fn write(&self, results: Vec<NewResult>) -> Result<()> {
        let mut write = std::pin::pin!(async {
            self.context
                .ledger
                .record(self.run, self.number, results)
                .await?;
            self.settle_bill().await
        });
        if let Ok(written) = tokio::time::timeout(SLOW_WRITE, &mut write).await {
            return written;
        }
        let _hold = self.judge.llm.hold();
        write.await
    }

    /// A run that is sure to be refused for its unscored turns, and is mostly making more, only wastes money.
    async fn stop_if_hopeless(&self, example: &str) -> Result<()> {
        let counts = self.context.ledger.counts(self.run).await?;
        let tolerated =
            (counts.total + self.run.sessions) as f64 * self.context.settings.max_unscored_ratio;
        if counts.failed < FEWEST_TO_GIVE_UP.max(counts.processed)
            || counts.failed as f64 <= tolerated
        {
            return Ok(());
        }
        Err(FaultKind::StartAnew.because(format!(
            "most verdicts are unscored, more than MAX_UNSCORED_RATIO allows, as in `{example}`. Mend the judge's settings and run the day again"
        )))
    }

    /// From the handoff, or from the ledger if that lacks them, as in a new pod with an empty disk.
    async fn turns(&self) -> Result<Vec<Turn>> {
        let mut turns = Vec::new();
        let count = self
            .context
            .handoff()?
            .read(&self.run.id, Key::Batch(self.number), |turn| {
                turns.push(turn)
            })
            .await?;
        if count == Some(turns.len()) {
            return Ok(turns);
        }
        let stored = self.context.ledger.turns(&self.run.id, self.number).await?;
        stored.ok_or_else(|| {
            FaultKind::StartAnew.because(format!(
                "batch {} has not been collected. Run the day again",
                self.number
            ))
        })
    }
}
