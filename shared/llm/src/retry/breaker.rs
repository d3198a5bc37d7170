//! A circuit breaker with a half-open probe, shared by all the calls to one service.
//!
//! - **Closed.** Calls go through. Each success is evidence that the service is up.
//! - **Open.** A call that has failed, and has no such evidence, waits here and spends no attempts.
//! - **Half-open.** One of the waiting calls sends a tiny request, the probe, with exponential
//!   backoff. Its success releases all of them.
//!
//! If nothing succeeds for the retry timeout, the breaker gives up, and so does every call that is
//! under way. A call that begins later starts afresh.
//!
//! The state is kept as the times of events, because each call has its own question: has the
//! service been up since that call failed?

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use af_model::fault::{Fault, FaultKind};
use tokio::time::Instant;

use super::backoff_delay;
use crate::Meter;
use crate::provider::{Failure, PROBE_MESSAGE, Provider, Request, probe_template};

/// A quota that has served calls is spent if it still says so after this long. Some services word a
/// passing throttle as they word a spent quota.
const QUOTA_CONFIRMATION: Duration = Duration::from_secs(5);
/// A quota that has served no call yet needs only this long.
const UNUSED_QUOTA_CONFIRMATION: Duration = Duration::from_millis(500);
/// A probe that overflows is sent again with this limit on its reply, which any context holds.
const SMALL_PROBE_MAX_TOKENS: usize = 256;

/// What is needed to send a probe.
#[derive(Clone, Copy)]
pub struct Prober<'a> {
    pub provider: &'a dyn Provider,
    /// The meter of the call that is waiting, which pays for the probe.
    pub meter: &'a Meter,
    /// That call's limit on its reply. A reasoning model can fail under a tiny one.
    pub max_tokens: usize,
}

impl Prober<'_> {
    async fn send(self) -> Result<(), Failure> {
        let template = probe_template();
        let mut request = Request::new(&template, PROBE_MESSAGE, self.max_tokens);
        let mut result = self.provider.call(&request).await;
        let overflowed = matches!(result, Err(Failure::ContextOverflow { .. }));
        if overflowed && request.max_tokens > SMALL_PROBE_MAX_TOKENS {
            request.max_tokens = SMALL_PROBE_MAX_TOKENS;
            result = self.provider.call(&request).await;
        }
        self.meter.charge(result?.usage);
        Ok(())
    }
}

pub struct CircuitBreaker {
    retry_timeout: Duration,
    history: Mutex<History>,
    /// The call that probes holds this, so that a service that is down gets one request at a time.
    probing: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct History {
    /// The latest time at which a successful call started.
    up_at: Option<Instant>,
    /// When a probe last found the service down.
    down_at: Option<Instant>,
    /// When the first failure since the last success happened.
    failing_since: Option<Instant>,
    /// When the service first said that its quota was spent, since the last success.
    quota_spent_since: Option<Instant>,
    gave_up: Option<GaveUp>,
}

struct GaveUp {
    at: Instant,
    fault: Fault,
}

impl CircuitBreaker {
    pub fn new(retry_timeout: Duration) -> Self {
        Self {
            retry_timeout,
            history: Mutex::default(),
            probing: tokio::sync::Mutex::default(),
        }
    }

    /// Records the success of a call that started at `started_at`.
    pub fn record_success(&self, started_at: Instant) {
        let mut history = self.history();
        history.up_at = history.up_at.max(Some(started_at));
        history.failing_since = None;
        history.quota_spent_since = None;
    }

    /// Records that a call which started at `started_at` was told that the quota is spent. Returns
    /// how long to wait before asking again, or `None` if this call has confirmed it.
    pub fn delay_to_confirm_spent_quota(&self, started_at: Instant) -> Option<Duration> {
        let mut history = self.history();
        let confirmation = match history.up_at {
            Some(_) => QUOTA_CONFIRMATION.min(self.retry_timeout),
            None => UNUSED_QUOTA_CONFIRMATION,
        };
        let now = Instant::now();
        let confirm_at = *history.quota_spent_since.get_or_insert(now) + confirmation;
        (started_at < confirm_at).then(|| confirm_at.saturating_duration_since(now))
    }

    /// Records that a call has just failed or been throttled.
    pub fn record_failure(&self) {
        let mut history = self.history();
        history.failing_since.get_or_insert_with(Instant::now);
    }

    /// Returns whether there have been only failures for longer than the retry timeout.
    pub fn is_past_retry_timeout(&self) -> bool {
        let failing_since = self.history().failing_since;
        failing_since.is_some_and(|since| since.elapsed() > self.retry_timeout)
    }

    /// Returns how long a service that is down is retried.
    pub fn retry_timeout(&self) -> Duration {
        self.retry_timeout
    }

    /// Returns whether any call has succeeded yet.
    pub fn has_been_up(&self) -> bool {
        self.history().up_at.is_some()
    }

    /// Returns whether a call that started at or after `time` has succeeded.
    pub fn was_up_since(&self, time: Instant) -> bool {
        self.history().up_at >= Some(time)
    }

    /// Returns whether a probe has found the service down after `time`.
    pub fn was_down_since(&self, time: Instant) -> bool {
        self.history().down_at > Some(time)
    }

    /// Makes every call that is under way fail with `fault`, and returns it.
    pub fn give_up(&self, fault: Fault) -> Fault {
        let mut history = self.history();
        history.failing_since = None;
        history.quota_spent_since = None;
        history.gave_up = Some(GaveUp {
            at: Instant::now(),
            fault: fault.clone(),
        });
        fault
    }

    /// Gives up because the service has been unavailable for too long. `problem` is its last error.
    pub fn give_up_on_outage(&self, problem: &str) -> Fault {
        self.give_up(outage(problem))
    }

    /// Fails if the breaker has given up since a call began at `began_at`.
    pub fn check(&self, began_at: Instant) -> Result<(), Fault> {
        match &self.history().gave_up {
            Some(gave_up) if gave_up.at >= began_at => Err(gave_up.fault.clone()),
            Some(_) | None => Ok(()),
        }
    }

    /// Waits until the service is known to have been up since `time`, and probes it if no other
    /// call shows that. The waiting call began at `began_at`.
    pub async fn wait_until_up(
        &self,
        prober: Prober<'_>,
        time: Instant,
        began_at: Instant,
    ) -> Result<(), Fault> {
        let _probing = self.probing.lock().await;
        let mut failed_probes = 0;
        while !self.was_up_since(time) {
            self.check(began_at)?;
            let ProbeResult::Unavailable {
                wait,
                problem,
                fault,
            } = self.probe(prober).await?
            else {
                continue;
            };
            self.record_failure();
            if self.is_past_retry_timeout() {
                return Err(self.give_up(fault));
            }
            failed_probes += 1;
            let delay = backoff_delay(failed_probes, wait);
            tracing::warn!(
                "the judge is not answering: {problem}; trying again in {:.1} s",
                delay.as_secs_f64()
            );
            tokio::time::sleep(delay).await;
        }
        Ok(())
    }

    /// Sends one probe, and records what it shows.
    async fn probe(&self, prober: Prober<'_>) -> Result<ProbeResult, Fault> {
        let started_at = Instant::now();
        match prober.send().await {
            Ok(()) => {
                self.record_success(started_at);
                Ok(ProbeResult::Up)
            }
            Err(Failure::Adjusted) => Ok(ProbeResult::Inconclusive),
            Err(Failure::Throttled { wait, problem }) => Ok(ProbeResult::outage(wait, problem)),
            // The probe is tiny and holds no conversation, so these are only words for an outage.
            Err(Failure::Filtered(problem)) => Ok(self.record_down(None, problem)),
            Err(
                Failure::ContextOverflow { wait, problem }
                | Failure::Failed { wait, problem }
                | Failure::Unavailable { wait, problem },
            ) => Ok(self.record_down(wait, problem)),
            Err(Failure::Rejected(problem)) => {
                let fault = FaultKind::Misconfigured.because(format!(
                    "the judge rejects every request: {problem}. \
                     Check LLM_MODEL and the LLM profile"
                ));
                self.handle_refused_probe(started_at, problem, fault)
            }
            Err(Failure::Refused { problem, fault } | Failure::QuotaSpent { problem, fault }) => {
                self.handle_refused_probe(started_at, problem, fault)
            }
            Err(Failure::Fatal(fault)) => Err(self.give_up(fault)),
        }
    }

    fn record_down(&self, wait: Option<Duration>, problem: String) -> ProbeResult {
        self.history().down_at = Some(Instant::now());
        ProbeResult::outage(wait, problem)
    }

    /// The probe holds no conversation, so it is the settings that were refused. But if they have
    /// worked before, a gateway may only be restarting, and that is waited out like an outage.
    fn handle_refused_probe(
        &self,
        started_at: Instant,
        problem: String,
        fault: Fault,
    ) -> Result<ProbeResult, Fault> {
        let is_quota_spent = fault.kind == FaultKind::QuotaSpent
            && self.delay_to_confirm_spent_quota(started_at).is_none();
        if !self.has_been_up() || is_quota_spent {
            return Err(self.give_up(fault));
        }
        self.history().down_at = Some(Instant::now());
        Ok(ProbeResult::Unavailable {
            wait: None,
            problem,
            fault,
        })
    }

    fn history(&self) -> MutexGuard<'_, History> {
        self.history.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

enum ProbeResult {
    Up,
    /// The provider has signed in again, so the probe should be sent again at once.
    Inconclusive,
    Unavailable {
        wait: Option<Duration>,
        problem: String,
        /// What to give up with, if this lasts.
        fault: Fault,
    },
}

impl ProbeResult {
    fn outage(wait: Option<Duration>, problem: String) -> Self {
        Self::Unavailable {
            wait,
            fault: outage(&problem),
            problem,
        }
    }
}

fn outage(problem: &str) -> Fault {
    FaultKind::Outage.because(format!(
        "the judge is not answering: {problem}. \
         Run again once it is back; recorded verdicts are kept"
    ))
}
