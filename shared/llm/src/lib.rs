//! Gets verdicts from the judge's model.
//!
//! A request for a verdict passes through these layers, from the top:
//!
//! | Module | Its job |
//! |---|---|
//! | `verdicts` | It asks again if a reply is cut short or unusable, or a prompt is refused. |
//! | `retry` | It repeats a failed call, and has a circuit breaker for outages. |
//! | `limiter` | It makes each call wait until the congestion control in `pacing` lets it start. |
//! | `meter` | It counts what each call uses, and enforces the run's budget. |
//! | `flex` | It falls back from the half-price tier to the standard one. |
//! | `service` | It classifies a service's errors, and learns what its model accepts. |
//! | `providers` | It writes one request in one wire format, and reads the reply. |
//!
//! Only the last layer knows which service it talks to, and only `retry` waits.
//!
//! # Adding a provider
//!
//! 1. In `shared/config/src/judge/`, add a variant to `ProviderKind`, and read the provider's
//!    settings in `read_target`. A service that speaks OpenAI's chat completions can use
//!    `Endpoint::OpenAi`, and then needs nothing in this crate. Any other needs its own variant of
//!    `Endpoint`.
//! 2. Add a module to `providers/`. For JSON over HTTP, implement `http::Protocol`, as `openai.rs`
//!    does. For a service that has its own SDK, implement `Service`, as `bedrock` does.
//! 3. Construct it in `providers::for_endpoint`.
//! 4. List any new variable in `shared/config/src/variables/catalog.rs`, and any new profile key in
//!    `shared/config/src/judge/profile.rs`. Describe them in `docs/configuration.md`.
//! 5. Teach the stand-in judge its wire format, and list it in `tests/e2e/providers`.
//!
//! The matches in steps 1 and 3 have no wildcard, so the compiler asks for both.

#![warn(missing_docs)]

mod cache;
mod flex;
mod free_form;
mod http;
mod limiter;
mod meter;
mod order;
mod pacing;
mod provider;
mod providers;
mod registry;
mod retry;
mod service;
#[cfg(test)]
mod simulation;
mod verdicts;

use std::sync::Once;
use std::sync::atomic::AtomicUsize;

use af_config::{JudgeSettings, ServiceTier};
use af_model::fault::{Fault, Result};
pub use free_form::FreeFormReply;
pub use limiter::{Hold, Pace};
pub use meter::Meter;
pub use registry::QuotaRegistry;
use tokio_util::sync::CancellationToken;
pub use verdicts::JointVerdicts;

use crate::order::CallOrder;
use crate::retry::RetryLayer;
use crate::verdicts::{ReplyLimit, SilentCutDetector};

/// The client of one model. It paces its calls to fit the model's quota, together with those of the
/// other clients that a [`QuotaRegistry`] has given the same quota.
pub struct Llm {
    calls: RetryLayer,
    order: CallOrder,
    reply_limit: ReplyLimit,
    silent_cuts: SilentCutDetector,
    tier: ServiceTier,
    /// The size of the longest user's message that the model has answered.
    longest_answered_bytes: AtomicUsize,
    /// The first verdict on less than was planned is logged.
    first_shortened: Once,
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
    /// Makes a client that is paced by itself. Nothing is sent yet.
    pub fn new(judge: &JudgeSettings) -> Result<Self> {
        Self::with_registry(judge, &QuotaRegistry::default())
    }

    /// Makes a client that shares its limiter and its circuit breaker with the others in `registry`
    /// that draw on the same quota. The methods about pace then act on all of them together.
    pub fn with_registry(judge: &JudgeSettings, registry: &QuotaRegistry) -> Result<Self> {
        Ok(Self {
            calls: RetryLayer::new(providers::for_judge(judge)?, judge, registry.join(judge)),
            order: CallOrder::default(),
            reply_limit: ReplyLimit::new(judge.max_tokens),
            silent_cuts: SilentCutDetector::default(),
            tier: judge.tier,
            longest_answered_bytes: AtomicUsize::new(0),
            first_shortened: Once::new(),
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

    /// Waits until a call had better start than wait for the one whose cached prefix it would read.
    ///
    /// Those who wait are told one at a time, and nothing is reserved for them. So make the call
    /// before awaiting anything else, or the next in line is told too.
    pub async fn wait_to_start_early(&self) {
        self.order.wait_to_start_early(&self.calls.limiter).await;
    }

    /// Returns how fast calls are being made at present.
    pub fn pace(&self) -> Pace {
        self.calls.limiter.pace()
    }
}
