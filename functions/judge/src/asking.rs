//! Gets the verdicts for one question, with no ledger involved.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use af_config::{Billing, Provider, Settings};
use af_llm::{Caller, Halt, Llm, Meter, Pace};
use af_model::form::{Form, Scope};
use af_model::prompt::Transcript;
use af_model::question::{Mode, Question, Slot, Style};
use af_model::spend::Usage;
use af_model::text::digest;
use af_model::verdict::{Judgement, Level, Outcome};
use af_step::Result;
use futures_util::future::join_all;

/// Keeps the model's client and limiter between calls.
pub struct Judge {
    pub(crate) llm: Llm,
    forms: [Form; 3],
    pub style: Style,
    pub model: Arc<str>,
    pub(crate) is_mock: bool,
    billing: Billing,
    /// By run.
    meters: Mutex<HashMap<String, Arc<Meter>>>,
    /// By level, of all that decides a verdict besides the conversation.
    digests: [Arc<str>; 2],
}

/// What came of a question. Verdicts that were had before a halt are kept.
#[derive(Default)]
pub struct Answers {
    pub judgements: Vec<(Slot, Judgement)>,
    pub halt: Option<Halt>,
}

impl Judge {
    pub fn new(settings: &Settings) -> Result<Self> {
        let (judge, rubrics, style) = (settings.judge()?, settings.rubrics()?, settings.style);
        let forms = Form::all(&rubrics);
        let digest = |alone: &Form| {
            let form = if style.mode == Mode::Session {
                &forms[Scope::Together as usize]
            } else {
                alone
            };
            digest(&[&judge.model, &form.instructions], 32).into()
        };
        Ok(Self {
            llm: Llm::new(&judge, settings)?,
            digests: [digest(&forms[0]), digest(&forms[1])],
            forms,
            style,
            model: judge.model.as_str().into(),
            is_mock: judge.provider == Provider::Mock,
            billing: settings.billing()?,
            meters: Mutex::default(),
        })
    }

    /// Keeps to a share of any ceiling, as one of so many workers that each have a limiter.
    pub fn share_ceilings_among(&self, workers: usize) {
        self.llm.share_ceilings_among(workers);
    }

    pub fn pace(&self) -> Pace {
        self.llm.pace()
    }

    pub fn meter(&self, run_id: &str) -> Arc<Meter> {
        let mut meters = self.meters.lock().unwrap_or_else(PoisonError::into_inner);
        Arc::clone(
            meters
                .entry(run_id.to_owned())
                .or_insert_with(|| Arc::new(Meter::new(self.billing))),
        )
    }

    pub(crate) fn digest(&self, level: Level) -> &Arc<str> {
        &self.digests[level as usize]
    }

    /// Asks for the `wanted` ones among the question's verdicts. Whatever a joint call leaves open is asked for alone.
    pub async fn ask(
        &self,
        question: &Question<'_>,
        transcript: Transcript,
        mut wanted: Vec<Slot>,
        caller: Caller<'_>,
    ) -> Answers {
        let mut answers = Answers::default();
        let is_joint = question.subject.scope == Scope::Together;
        if is_joint && wanted.len() == question.slots.len() {
            let turns = wanted
                .iter()
                .filter(|slot| slot.level == Level::Turn)
                .count();
            let (verdicts, usage) = match self
                .llm
                .judge_together(
                    &self.forms[Scope::Together as usize],
                    &transcript.text,
                    turns,
                    caller,
                )
                .await
            {
                Ok(answered) => answered,
                Err(halt) => {
                    return Answers {
                        halt: Some(halt),
                        ..answers
                    };
                }
            };
            for (slot, verdict) in std::mem::take(&mut wanted).into_iter().zip(verdicts) {
                let Some(verdict) = verdict else {
                    wanted.push(slot);
                    continue;
                };
                // The call is counted on its first verdict.
                let usage = if answers.judgements.is_empty() {
                    usage
                } else {
                    Usage::default()
                };
                let judgement = Judgement::new(Outcome::Scored(verdict));
                answers.judgements.push((
                    slot,
                    Judgement {
                        usage,
                        cut_chars: transcript.cut_chars,
                        mode: Mode::Session,
                        ..judgement
                    },
                ));
            }
        }
        let mut at_hand = Some(transcript).filter(|_| !is_joint);
        let alone = wanted.iter().map(|slot| {
            let subject = question.alone(*slot, self.style);
            let transcript = at_hand
                .take()
                .unwrap_or_else(|| subject.transcript(self.style.char_budget));
            self.llm.judge(
                &self.forms[subject.scope as usize],
                subject,
                transcript,
                caller,
            )
        });
        for (slot, answer) in wanted.iter().zip(join_all(alone).await) {
            match answer {
                Ok(judgement) => answers.judgements.push((*slot, judgement)),
                Err(halt) => {
                    answers.halt = answers
                        .halt
                        .filter(|earlier| *earlier != Halt::Stopped)
                        .or(Some(halt))
                }
            }
        }
        answers
    }
}
