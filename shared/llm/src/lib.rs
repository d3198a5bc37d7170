//! The judge's model. Providers only make one call and name its failure; everything else happens once, here:
//! [`limiter`] paces the calls, [`retry`] repeats them, and [`verdicts`] gets a usable verdict out of them.

mod accepted;
mod chat;
mod limiter;
mod meter;
mod mock;
mod oci;
mod openai;
mod pacing;
mod provider;
mod refusal;
mod retry;
mod verdicts;

use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use af_config::{Api, JudgeSettings, Settings};
use af_model::fault::{Fault, Result};
pub use limiter::{Hold, Pace};
pub use meter::Meter;
use tokio_util::sync::CancellationToken;

use crate::accepted::Accepted;
use crate::chat::Chat;
use crate::limiter::Limiter;
use crate::provider::Provider;
use crate::retry::Health;

/// One model, shared by everything in the process so that they share its quota.
pub struct Llm {
    provider: Box<dyn Provider>,
    limiter: Limiter,
    health: Health,
    max_attempts: usize,
    patience: Duration,
    first_cap: usize,
    /// The token cap to start with. It rises once the model has shown that it needs more.
    cap: AtomicUsize,
}

/// On whose behalf a call is made.
#[derive(Clone, Copy)]
pub struct Caller<'a> {
    /// It ends the waiting but lets a call in flight finish, since that will be paid for.
    pub stop: &'a CancellationToken,
    pub meter: &'a Meter,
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
            provider: match &judge.api {
                Api::OpenAi(endpoint) => {
                    let protocol = openai::OpenAi {
                        endpoint: endpoint.clone(),
                        model: judge.model.clone(),
                    };
                    Box::new(Chat::new(
                        protocol,
                        Accepted::hoping_for(judge.tuning.clone(), openai::CAP_NAMES),
                        judge.timeout,
                    )?)
                }
                Api::Oci(chat) => {
                    let protocol = oci::Oci::new(chat, &judge.model);
                    let accepted = Accepted::hoping_for(judge.tuning.clone(), protocol.cap_names());
                    Box::new(Chat::new(protocol, accepted, judge.timeout)?)
                }
                Api::Mock => Box::new(mock::Mock),
            },
            limiter: Limiter::new(judge),
            health: Health::default(),
            max_attempts: settings.max_attempts,
            patience: settings.outage,
            first_cap: judge.max_tokens,
            cap: judge.max_tokens.into(),
        })
    }

    pub fn share_ceilings_among(&self, workers: usize) {
        self.limiter.share_among(workers);
    }

    pub fn hold(&self) -> Hold {
        self.limiter.hold()
    }

    pub fn pace(&self) -> Pace {
        self.limiter.pace()
    }
}
