//! The judge: a model with its rubrics. It gets the verdicts for one call, and knows no ledger.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use af_config::{Billing, ProviderKind, Settings};
use af_llm::{Caller, Halt, JointVerdicts, Llm, Meter, Pace, QuotaRegistry};
use af_model::conversation::Level;
use af_model::ids::RunId;
use af_model::judging::{
    JudgeCall, JudgeMode, JudgeOptions, Judgement, Outcome, PromptKind, PromptTemplates,
    Transcript, VerdictKey,
};
use af_step::Result;
use futures_util::future::join_all;

use crate::digests::Digests;
use crate::prompts::PromptMemory;

/// The judge. It keeps the model's client and limiter between calls of the step.
pub struct Judge {
    /// How conversations are divided into prompts.
    pub options: JudgeOptions,
    /// The model's name.
    pub model: Arc<str>,
    pub(crate) llm: Llm,
    pub(crate) is_mock: bool,
    pub(crate) templates: PromptTemplates,
    billing: Billing,
    meters: Mutex<HashMap<RunId, Arc<Meter>>>,
    pub(crate) digests: Digests,
    pub(crate) prompt_memory: PromptMemory,
}

/// What came of a call. Verdicts that arrived before a halt are kept.
#[derive(Default)]
pub struct CallOutcome {
    /// A judgement for each verdict that was had.
    pub judgements: Vec<(VerdictKey, Judgement)>,
    /// Why the others are missing.
    pub halt: Option<Halt>,
}

impl Judge {
    /// Makes the judge that the settings describe. It calls nothing yet.
    pub fn new(settings: &Settings) -> Result<Self> {
        Self::with_registry(settings, &QuotaRegistry::default())
    }

    /// Makes a judge that is paced together with the others in `registry` that share its quota.
    pub(crate) fn with_registry(settings: &Settings, registry: &QuotaRegistry) -> Result<Self> {
        let judge = settings.judge()?;
        let options = settings.judge_options;
        let templates = PromptTemplates::new(&settings.rubrics()?);
        let policy = settings.policy()?;
        Ok(Self {
            options,
            model: judge.model.as_str().into(),
            llm: Llm::with_registry(&judge, registry)?,
            is_mock: judge.provider == ProviderKind::Mock,
            billing: judge.billing,
            meters: Mutex::default(),
            prompt_memory: PromptMemory::default(),
            digests: Digests::new(&judge, options, &templates, policy.as_deref()),
            templates,
        })
    }

    /// Keeps this process to its share of any rate limit, as one of this many workers.
    pub fn share_limits_among(&self, workers: usize) {
        self.llm.share_limits_among(workers);
    }

    /// Returns the model's client, so that other calls to the model share its pacing.
    pub fn llm(&self) -> &Llm {
        &self.llm
    }

    /// Returns how the calls are being paced.
    pub fn pace(&self) -> Pace {
        self.llm.pace()
    }

    /// Returns a new meter, which counts what calls use against the budget.
    pub fn new_meter(&self) -> Meter {
        Meter::new(self.billing)
    }

    /// Returns the meter that all of a run's batches share in this process.
    pub(crate) fn meter(&self, run_id: &RunId) -> Arc<Meter> {
        let mut meters = self.meters.lock().unwrap_or_else(PoisonError::into_inner);
        let meter = meters.entry(run_id.clone());
        Arc::clone(meter.or_insert_with(|| Arc::new(self.new_meter())))
    }

    /// Asks for the `wanted` ones among a call's verdicts. `transcript` is the call's own.
    ///
    /// A verdict that a joint call does not give is then asked for alone.
    pub async fn ask(
        &self,
        call: &JudgeCall<'_>,
        transcript: &Transcript,
        wanted: Vec<VerdictKey>,
        caller: Caller<'_>,
    ) -> CallOutcome {
        let mut outcome = CallOutcome::default();
        if call.scope.kind != PromptKind::Together {
            if let Some(key) = wanted.first() {
                let template = self.templates.get(call.scope.kind);
                outcome.add(
                    *key,
                    self.llm
                        .judge(template, &call.scope, transcript, caller)
                        .await,
                );
            }
            return outcome;
        }

        let mut missing = wanted;
        if missing.len() == call.keys.len() {
            outcome = self.ask_together(call, transcript, caller).await;
            if outcome.halt.is_some() {
                return outcome;
            }
            missing.retain(|key| outcome.judgements.iter().all(|(had, _)| had != key));
        }
        let alone = missing.iter().map(|key| self.ask_alone(call, *key, caller));
        for (key, judged) in missing.iter().zip(join_all(alone).await) {
            outcome.add(*key, judged);
        }
        outcome
    }

    async fn ask_together(
        &self,
        call: &JudgeCall<'_>,
        transcript: &Transcript,
        caller: Caller<'_>,
    ) -> CallOutcome {
        let mut outcome = CallOutcome::default();
        let template = self.templates.get(PromptKind::Together);
        let turns = call
            .keys
            .iter()
            .filter(|key| key.level == Level::Turn)
            .count();
        let JointVerdicts {
            verdicts,
            mut usage,
            reply_model,
        } = match self
            .llm
            .judge_together(template, transcript, turns, caller)
            .await
        {
            Ok(replied) => replied,
            Err(halt) => {
                outcome.halt = Some(halt);
                return outcome;
            }
        };
        for (key, verdict) in call.keys.iter().zip(verdicts) {
            let Some(verdict) = verdict else { continue };
            let judgement = Judgement {
                outcome: Outcome::Scored(verdict),
                // The whole call is counted on its first verdict.
                usage: std::mem::take(&mut usage),
                cut_chars: transcript.cut_chars,
                mode: JudgeMode::Session,
                reply_model: reply_model.clone(),
            };
            outcome.judgements.push((*key, judgement));
        }
        outcome
    }

    async fn ask_alone(
        &self,
        call: &JudgeCall<'_>,
        key: VerdictKey,
        caller: Caller<'_>,
    ) -> std::result::Result<Judgement, Halt> {
        let scope = call.alone(key);
        let transcript = scope.transcript(self.options.char_budget);
        self.llm
            .judge(self.templates.get(scope.kind), &scope, &transcript, caller)
            .await
    }
}

impl CallOutcome {
    fn add(&mut self, key: VerdictKey, judged: std::result::Result<Judgement, Halt>) {
        match judged {
            Ok(judgement) => self.judgements.push((key, judgement)),
            // The first fault is the one to report, and any fault says more than a stop.
            Err(_) if matches!(self.halt, Some(Halt::Fault(_))) => {}
            Err(halt) => self.halt = Some(halt),
        }
    }
}
