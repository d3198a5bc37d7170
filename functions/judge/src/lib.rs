//! Scores the turns and sessions of one batch, and records the verdicts as they come.

use std::sync::Arc;
use std::time::Duration;

use af_handoff::Key;
use af_ledger::{NewResult, Recorded, Run, Slot};
use af_llm::{Halt, Llm, Pace};
use af_model::prompt::{self, Subject};
use af_model::run::Stage;
use af_model::text::digest;
use af_model::turn::{Answer, Turn};
use af_model::verdict::{Level, Outcome};
use af_step::{Context, FaultKind, Progress, Result, RunRef};
use futures_util::stream::{FuturesUnordered, StreamExt};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

/// Prompts that exist at one time. It bounds the memory of a very long session; the limiter paces the calls.
const PROMPTS_AT_ONCE: usize = 1024;
/// Verdicts are written together, this often. It is about the most that a killed process loses.
const WRITE_EVERY: Duration = Duration::from_millis(200);
/// Fewer unscored turns than this cost too little to be worth stopping early.
const FEWEST_TO_GIVE_UP: u64 = 50;
/// How long the calls in flight get to finish once the step must stop.
pub const GRACE: Duration = Duration::from_secs(15);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    pub run: RunRef,
    pub batch: u32,
}

/// Keeps the model's client and limiter between calls.
pub struct Judge {
    llm: Llm,
    model: Arc<str>,
    is_mock: bool,
    turn: Instructions,
    session: Instructions,
}

struct Instructions {
    text: String,
    /// Of the text and the model.
    digest: Arc<str>,
}

impl Judge {
    pub fn new(context: &Context) -> Result<Self> {
        let settings = &context.settings;
        let (judge, rubrics) = (settings.judge()?, settings.rubrics()?);
        let llm = Llm::new(&judge, settings)?;
        let instructions = |level, rubric: &str| {
            let text = prompt::instructions(level, rubric);
            Instructions { digest: digest(&[llm.model(), &text], 32).into(), text }
        };
        let (turn, session) =
            (instructions(Level::Turn, &rubrics.turn), instructions(Level::Session, &rubrics.session));
        Ok(Self {
            model: llm.model().into(),
            is_mock: judge.provider == af_config::Provider::Mock,
            llm,
            turn,
            session,
        })
    }

    /// Keeps to a share of any ceiling, as one of so many workers that each have a limiter.
    pub fn share_ceilings_among(&self, workers: usize) {
        self.llm.share_ceilings_among(workers);
    }

    pub fn pace(&self) -> Pace {
        self.llm.pace()
    }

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
    stop: CancellationToken,
}

impl Batch<'_> {
    /// Asks for every verdict that is missing or outdated.
    async fn ask(&self, results: mpsc::UnboundedSender<NewResult>) -> Result<Progress> {
        let turns = self.turns().await?;
        let recorded = self.context.ledger.recorded(&self.run.id, self.number).await?;
        let mut waiting = subjects(&turns, self.context.settings.context_turn_limit).into_iter();
        let mut calls = FuturesUnordered::new();
        let mut ending = Ok(Progress::DONE);
        let mut out_of_grace = std::pin::pin!(async {
            self.stop.cancelled().await;
            tokio::time::sleep(GRACE).await;
        });
        loop {
            for (slot, subject) in waiting.by_ref().take(PROMPTS_AT_ONCE - calls.len()) {
                calls.push(self.ask_one(slot, subject, &turns[slot.position], recorded.get(&slot)));
            }
            let answer = tokio::select! {
                answer = calls.next() => answer,
                () = &mut out_of_grace => return ending.and(Ok(Progress::MORE)),
            };
            match answer {
                None => return ending,
                Some(Ok(result)) => result.into_iter().for_each(|result| drop(results.send(result))),
                Some(Err(Halt::Stopped)) => ending = ending.and(Ok(Progress::MORE)),
                Some(Err(Halt::Fault(fault))) => {
                    ending = ending.and(Err(fault));
                    self.stop.cancel();
                }
            }
        }
    }

    /// `None` if the recorded verdict stands.
    async fn ask_one(
        &self,
        slot: Slot,
        subject: Subject<'_>,
        turn: &Turn,
        recorded: Option<&Recorded>,
    ) -> std::result::Result<Option<NewResult>, Halt> {
        let instructions = if slot.level == Level::Turn { &self.judge.turn } else { &self.judge.session };
        let transcript = subject.transcript(self.context.settings.prompt_char_budget);
        let prompt_digest = digest(&[&instructions.digest, &transcript.text], 32);
        // An unscored verdict gets one new try for each attempt at the run, until the run is found fit to publish:
        // from then on its file may be at the destination, and must be rebuilt to the byte.
        let is_final = |recorded: &Recorded| {
            recorded.scored || recorded.attempt >= self.run.attempt || self.run.summary.is_some()
        };
        if recorded.is_some_and(|recorded| recorded.prompt_digest == prompt_digest && is_final(recorded)) {
            return Ok(None);
        }
        Ok(Some(NewResult {
            judgement: self.judge.llm.judge(&instructions.text, subject, transcript, &self.stop).await?,
            slot,
            trace_id: turn.trace_id.clone(),
            session_id: turn.session_id.clone(),
            model: Arc::clone(&self.judge.model),
            judge_digest: Arc::clone(&instructions.digest),
            prompt_digest,
        }))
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
            asked.run_until_cancelled(tokio::time::sleep(WRITE_EVERY)).await;
            let group: Vec<_> =
                std::iter::once(first).chain(std::iter::from_fn(|| results.try_recv().ok())).collect();
            for result in &group {
                match (&result.judgement.outcome, result.slot.level) {
                    (Outcome::Scored(_), Level::Turn) => turns += 1,
                    (Outcome::Scored(_), Level::Session) => sessions += 1,
                    (Outcome::Unscored { reason, detail }, _) => problems.push(format!("{reason}: {detail}")),
                }
            }
            self.context.ledger.record(self.run, self.number, group).await?;
        }
        for (stage, count, what) in
            [(Stage::ItemCompleted, turns, "turns"), (Stage::SessionJudgeCompleted, sessions, "sessions")]
        {
            if count > 0 {
                let message = format!("Scored {count} {what} of batch {}", self.number);
                self.context
                    .ledger
                    .note(&self.run.id, stage, &message, json!({"batch": self.number, what: count}))
                    .await?;
            }
        }
        match problems.last() {
            Some(example) if problems.len() > turns + sessions => self.stop_if_hopeless(example).await,
            _ => Ok(()),
        }
    }

    /// A run that is sure to be refused for its unscored turns, and is mostly making more, only wastes money.
    async fn stop_if_hopeless(&self, example: &str) -> Result<()> {
        let counts = self.context.ledger.counts(self.run).await?;
        let tolerated = (counts.total + self.run.sessions) as f64 * self.context.settings.max_unscored_ratio;
        if counts.failed < FEWEST_TO_GIVE_UP.max(counts.processed) || counts.failed as f64 <= tolerated {
            return Ok(());
        }
        Err(FaultKind::StartAnew.because(format!(
            "most verdicts are unscored, more than MAX_UNSCORED_RATIO allows, as in `{example}`. Mend the judge's settings and run the day again"
        )))
    }

    /// From the handoff, or from the ledger if that is gone, as in a new pod with an empty disk.
    async fn turns(&self) -> Result<Vec<Turn>> {
        let mut turns = Vec::new();
        let count = self
            .context
            .handoff()?
            .read(&self.run.id, Key::Batch(self.number), |turn| turns.push(turn))
            .await?;
        if count == Some(turns.len()) {
            return Ok(turns);
        }
        let stored = self.context.ledger.turns(&self.run.id, self.number).await?;
        stored.ok_or_else(|| {
            FaultKind::StartAnew
                .because(format!("batch {} has not been collected. Run the day again", self.number))
        })
    }
}

/// Every turn that has an answer, and every session.
fn subjects(turns: &[Turn], context_turns: usize) -> Vec<(Slot, Subject<'_>)> {
    let (mut subjects, mut first) = (Vec::new(), 0);
    for session in turns.chunk_by(Turn::same_session) {
        let answered = (0..session.len()).filter(|n| matches!(session[*n].answer, Answer::Delivered(_)));
        let turn =
            |n| (Slot { level: Level::Turn, position: first + n }, Subject::turn(session, n, context_turns));
        subjects.extend(answered.map(turn));
        subjects.push((Slot { level: Level::Session, position: first }, Subject::session(session)));
        first += session.len();
    }
    subjects
}
