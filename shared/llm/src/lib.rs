//! Gets verdicts from the judge's model.
//!
//! A request for a verdict passes through these layers, from the top:
//!
//! | Module | Its job |
//! |---|---|
//! | `verdicts` | It asks again if a reply is cut short or unusable, or a prompt is too long. |
//! | `retry` | It repeats a failed call, and has a circuit breaker for outages. |
//! | `limiter` | It makes each call wait until the AIMD controller in `pacing` lets it start. |
//! | `meter` | It counts what each call uses, and enforces the run's budget. |
//! | `providers` | It makes one call to one service, and classifies that call's failure. |
//!
//! Only the last layer knows which service it talks to. A provider never retries or waits.
//!
//! # Adding a provider
//!
//! 1. In `shared/config/src/judge/`, add a variant to `ProviderKind`, and read the provider's
//!    settings in `read_target`. A service that speaks OpenAI's chat completions can use
//!    `Endpoint::OpenAi`, and then needs nothing in this crate. Any other needs its own variant of
//!    `Endpoint`.
//! 2. Add a module to `providers/`. For JSON over HTTP, implement `http::Protocol`, as `openai.rs`
//!    does. For a service that has its own SDK, implement `Provider`, as `mock.rs` does.
//! 3. Construct it in `providers::for_judge`.
//! 4. List any new variable in `shared/config/src/variables/catalog.rs`, and any new profile key in
//!    `shared/config/src/judge/profile.rs`. Describe them in `docs/configuration.md`.
//!
//! The matches in steps 1 and 3 have no wildcard, so the compiler asks for both.

#![warn(missing_docs)]

mod free_form;
mod http;
mod limiter;
mod meter;
mod pacing;
mod provider;
mod providers;
mod retry;
mod verdicts;

use af_config::JudgeSettings;
use af_model::fault::{Fault, Result};
pub use free_form::FreeFormReply;
pub use limiter::{Hold, Pace};
pub use meter::Meter;
use tokio_util::sync::CancellationToken;
pub use verdicts::JointVerdicts;

use crate::retry::RetryLayer;
use crate::verdicts::ReplyLimit;

/// The client of one model. Everything in a process should share one, because it paces the calls to
/// fit the model's quota.
pub struct Llm {
    calls: RetryLayer,
    reply_limit: ReplyLimit,
}

/// The run on whose behalf a call is made.
#[derive(Clone, Copy)]
pub struct Caller<'a> {
    /// Cancelling it ends any wait. A call in flight still finishes, because it will be paid for.
    pub stop: &'a CancellationToken,
    /// The meter that the call is charged to.
    pub meter: &'a Meter,
}

/// Why judging cannot go on. Unlike an unscored verdict, it says nothing about the conversation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Halt {
    /// The caller asked to stop.
    Stopped,
    /// No call can succeed, for this reason.
    Fault(Fault),
}

impl From<Fault> for Halt {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

impl Llm {
    /// Makes a client. Nothing is sent yet.
    pub fn new(judge: &JudgeSettings) -> Result<Self> {
        Ok(Self {
            calls: RetryLayer::new(providers::for_judge(judge)?, judge),
            reply_limit: ReplyLimit::new(judge.max_tokens),
        })
    }

    /// Keeps this process to its share of the team's rate limits, as one of `workers` processes.
    pub fn share_limits_among(&self, workers: usize) {
        self.calls.limiter.share_limits_among(workers);
    }

    /// Keeps any call from starting until the returned value is dropped.
    pub fn hold(&self) -> Hold {
        self.calls.limiter.hold()
    }

    /// Returns how fast calls are being made at present.
    pub fn pace(&self) -> Pace {
        self.calls.limiter.pace()
    }
}
