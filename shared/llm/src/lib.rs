//! The judge's model. Providers only make one call and name its failure; everything else happens once, here:
//! [`limiter`] paces the calls, [`retry`] repeats them, and [`verdicts`] gets a usable verdict out of them.

mod limiter;
mod mock;
mod openai;
mod provider;
mod refusal;
mod retry;
mod verdicts;

use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use af_config::{JudgeSettings, Settings};
use af_model::fault::{Fault, Result};
pub use limiter::Pace;

use crate::limiter::Limiter;
use crate::provider::Provider;
use crate::retry::Health;

/// One model, shared by everything in the process so that they share its quota.
pub struct Llm {
    provider: Box<dyn Provider>,
    limiter: Limiter,
    health: Health,
    model: String,
    max_attempts: usize,
    patience: Duration,
    first_cap: usize,
    /// The token cap to start with. It rises once the model has shown that it needs more.
    cap: AtomicUsize,
}

/// Why there is no judgement at all.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Halt {
    /// The caller asked to stop.
    Stopped,
    Fault(Fault),
}

impl Llm {
    pub fn new(judge: &JudgeSettings, settings: &Settings) -> Result<Self> {
        Ok(Self {
            provider: match &judge.endpoint {
                Some(endpoint) => Box::new(openai::OpenAi::new(judge, endpoint)?),
                None => Box::new(mock::Mock),
            },
            limiter: Limiter::new(judge.max_concurrency),
            health: Health::default(),
            model: judge.model.clone(),
            max_attempts: settings.max_attempts,
            patience: settings.outage,
            first_cap: judge.max_tokens,
            cap: judge.max_tokens.into(),
        })
    }

    pub fn model(&self) -> &str {
        &self.model
    }

    pub fn share_ceilings_among(&self, workers: usize) {
        self.limiter.share_among(workers);
    }

    pub fn pace(&self) -> Pace {
        self.limiter.pace()
    }
}
