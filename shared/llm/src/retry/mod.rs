//! The only layer that repeats a failed call.
//!
//! Its hard question is whether a failure is the request's or the service's. A request that keeps
//! failing leaves one verdict unscored. An outage must never do that: it has to be waited out, or
//! else fail the run. The two look the same from one call, so the [`CircuitBreaker`] keeps the
//! evidence from all calls, and probes the service when that is not enough.
//!
//! | The call | What follows |
//! |---|---|
//! | Is throttled | It waits and is repeated, at no cost in attempts. See [`throttle`]. |
//! | Fails while the service is up | It is repeated with backoff, up to `max_attempts` in all. |
//! | Fails while the service is down | It waits for the service, and gets its attempts back. |
//! | Is refused, as for a wrong key | The same: it is the run's fault only if a probe is refused. |
//! | Gets an error inside a success | It is repeated with backoff, for the whole retry timeout. |
//! | Is filtered, or overflows | That counts as a failure, so an outage in such words is seen. |
//! | Overflows at a size that has been answered | It is repeated for the whole retry timeout. |
//! | Finds the quota spent | It waits a moment. If that is said again, every call fails. |
//! | Fails in a way that no retry can fix | Every call that is under way fails too. |

mod breaker;
mod overflows;
mod throttle;

use std::sync::Arc;
use std::time::Duration;

use af_config::JudgeSettings;
use af_model::fault::Fault;
use af_remote::backoff;
use tokio::time::Instant;

pub use self::breaker::CircuitBreaker;
use self::breaker::Prober;
use self::overflows::KnownSizes;
use self::throttle::SuspectWordings;
use crate::limiter::{Limiter, Permit};
use crate::provider::{Failure, Provider, Reply, Request};
use crate::registry::SharedQuota;
use crate::{Caller, Halt};

/// How a request ended, once retrying is over.
#[derive(Debug, PartialEq)]
pub enum Completion {
    Reply(Reply),
    /// The prompt is too long for the model.
    ContextOverflow,
    /// A content filter refused the prompt.
    Filtered,
    /// It kept failing while the service was up. This is its last error.
    Failed(String),
    /// It kept being rejected while the service was up. This is its last error.
    Rejected(String),
    /// It was throttled for the whole retry timeout, and smaller ones pass. This is its last error.
    Throttled(String),
}

/// What to do when the service says that a request overflows the model's context.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnOverflow {
    /// Make sure of it, because evidence will be cut.
    Confirm,
    /// Believe it, because the caller can make room without cutting anything.
    Believe,
}

/// A provider, with the pacing and the retries that all its calls share.
pub struct RetryLayer {
    provider: Box<dyn Provider>,
    pub limiter: Arc<Limiter>,
    breaker: Arc<CircuitBreaker>,
    max_attempts: usize,
    sizes: KnownSizes,
    suspect_wordings: SuspectWordings,
}

impl RetryLayer {
    pub fn new(provider: Box<dyn Provider>, judge: &JudgeSettings, quota: SharedQuota) -> Self {
        Self {
            provider,
            limiter: quota.limiter,
            breaker: quota.breaker,
            max_attempts: judge.max_attempts,
            sizes: KnownSizes::default(),
            suspect_wordings: SuspectWordings::default(),
        }
    }

    /// Sends a request, as often as it takes to get a reply or to know that there will be none.
    pub async fn complete(
        &self,
        request: &Request<'_>,
        caller: Caller<'_>,
    ) -> Result<Completion, Halt> {
        self.complete_with(request, OnOverflow::Confirm, caller)
            .await
    }

    /// Does what [`RetryLayer::complete`] does, with a choice of how to treat an overflow.
    pub async fn complete_with(
        &self,
        request: &Request<'_>,
        on_overflow: OnOverflow,
        caller: Caller<'_>,
    ) -> Result<Completion, Halt> {
        let mut call = RetriedCall::new(self, request, on_overflow, caller);
        loop {
            if let Next::Finish(completion) = call.attempt().await? {
                return Ok(completion);
            }
        }
    }
}

/// What to do after an attempt. Any wait before a retry is already over.
enum Next {
    Retry,
    Finish(Completion),
}

/// One request, over all its attempts.
struct RetriedCall<'a> {
    layer: &'a RetryLayer,
    request: &'a Request<'a>,
    on_overflow: OnOverflow,
    caller: Caller<'a>,
    began_at: Instant,
    throttles: u32,
    /// The failures that count against `max_attempts`.
    failures: usize,
    /// When `failures` was last 0.
    counting_since: Instant,
    /// Whether the service was seen to be up after the previous failure.
    was_up_after_last_failure: bool,
    /// When the request first met a failure that is retried for the whole retry timeout.
    unavailable_since: Option<Instant>,
}

impl<'a> RetriedCall<'a> {
    fn new(
        layer: &'a RetryLayer,
        request: &'a Request<'a>,
        on_overflow: OnOverflow,
        caller: Caller<'a>,
    ) -> Self {
        let now = Instant::now();
        Self {
            layer,
            request,
            on_overflow,
            caller,
            began_at: now,
            throttles: 0,
            failures: 0,
            counting_since: now,
            was_up_after_last_failure: false,
            unavailable_since: None,
        }
    }

    /// Waits for a permit, sends the request once, and acts on the result.
    async fn attempt(&mut self) -> Result<Next, Halt> {
        let layer = self.layer;
        let tokens = self.request.estimated_tokens();
        let acquire = layer.limiter.acquire(tokens, self.request.priority);
        let permit = self.unless_stopped(acquire).await?;
        let started_at = Instant::now();
        match self.send(self.request).await? {
            Ok(reply) => {
                let tokens = reply.usage.tokens();
                let next = self.finish(reply, started_at);
                permit.answered(tokens);
                Ok(next)
            }
            Err(failure) => self.handle_failure(failure, permit, started_at).await,
        }
    }

    /// Sends a request once, within the run's budget. The caller holds a permit.
    async fn send(&self, request: &Request<'_>) -> Result<Result<Reply, Failure>, Halt> {
        self.layer.breaker.check(self.began_at)?;
        let reservation = self.caller.meter.reserve(request.estimated_tokens())?;
        let result = self.layer.provider.call(request).await;
        if let Ok(reply) = &result {
            reservation.charge(reply.usage);
        }
        Ok(result)
    }

    /// Ends the request with the reply to an attempt that started at `started_at`.
    fn finish(&self, reply: Reply, started_at: Instant) -> Next {
        self.layer.breaker.record_success(started_at);
        self.layer.sizes.record_answer(self.request);
        Next::Finish(Completion::Reply(reply))
    }

    async fn handle_failure(
        &mut self,
        failure: Failure,
        permit: Permit<'_>,
        started_at: Instant,
    ) -> Result<Next, Halt> {
        let breaker = &self.layer.breaker;
        match failure {
            Failure::Adjusted => Ok(Next::Retry),
            Failure::Fatal(fault) => Err(breaker.give_up(fault).into()),
            Failure::Throttled { wait, problem } => {
                self.handle_throttle(permit, wait, problem).await
            }
            Failure::QuotaSpent { fault, .. } => {
                self.handle_spent_quota(permit, started_at, fault).await
            }
            Failure::ContextOverflow { wait, .. } => {
                drop(permit);
                self.handle_overflow(started_at, wait).await
            }
            Failure::Filtered(_) => {
                drop(permit);
                self.count_failure(started_at, None, Completion::Filtered)
                    .await
            }
            Failure::Failed { wait, problem } => {
                drop(permit);
                let completion = Completion::Failed(problem);
                self.count_failure(started_at, wait, completion).await
            }
            Failure::Unavailable { wait, problem } => {
                drop(permit);
                self.wait_out_unavailability(started_at, wait, Completion::Failed(problem))
                    .await
            }
            Failure::Rejected(problem) | Failure::Refused { problem, .. } => {
                // If nothing has worked yet, the settings may be wrong. The permit is kept during
                // the probe, so that the other calls wait to learn whether anything can work.
                if !breaker.has_been_up() {
                    self.wait_until_up_since(started_at).await?;
                }
                drop(permit);
                let completion = Completion::Rejected(problem);
                self.count_failure(started_at, None, completion).await
            }
        }
    }

    /// Gives up if the service has said before that its quota is spent, and else waits to ask again.
    async fn handle_spent_quota(
        &self,
        permit: Permit<'_>,
        started_at: Instant,
        fault: Fault,
    ) -> Result<Next, Halt> {
        let breaker = &self.layer.breaker;
        let Some(delay) = breaker.delay_to_confirm_spent_quota(started_at) else {
            return Err(breaker.give_up(fault).into());
        };
        // If nothing has worked yet, the permit is kept, so that the other calls wait too.
        if breaker.has_been_up() {
            permit.throttled(None);
        }
        self.sleep(delay).await?;
        Ok(Next::Retry)
    }

    /// Counts an overflow as a failure. If the request should fit, this is more likely a quota of
    /// tokens, which can take a minute to come back.
    async fn handle_overflow(
        &mut self,
        started_at: Instant,
        wait: Option<Duration>,
    ) -> Result<Next, Halt> {
        let sizes = &self.layer.sizes;
        let completion = Completion::ContextOverflow;
        if sizes.should_fit(self.request) {
            let next = self
                .wait_out_unavailability(started_at, wait, completion)
                .await?;
            if matches!(next, Next::Finish(_)) {
                sizes.record_lasting_overflow(self.request);
            }
            return Ok(next);
        }
        match self.on_overflow {
            OnOverflow::Confirm => self.count_failure(started_at, wait, completion).await,
            OnOverflow::Believe => Ok(Next::Finish(completion)),
        }
    }

    /// Counts a failure that is most likely the service's, and goes on past the last attempt until
    /// such failures have lasted for the retry timeout.
    async fn wait_out_unavailability(
        &mut self,
        started_at: Instant,
        wait: Option<Duration>,
        completion: Completion,
    ) -> Result<Next, Halt> {
        let since = *self.unavailable_since.get_or_insert(started_at);
        let next = self.count_failure(started_at, wait, completion).await?;
        let has_time_left = since.elapsed() < self.layer.breaker.retry_timeout();
        if matches!(next, Next::Finish(_)) && has_time_left {
            let delay = backoff_delay(self.failures as u32, wait);
            self.sleep(delay).await?;
            return Ok(Next::Retry);
        }
        Ok(next)
    }

    /// Counts the failure of an attempt that started at `started_at`, and decides what follows.
    /// If it was the last, the request ends with `completion`.
    ///
    /// An outage can outlast several slow attempts and end just after the last one. So the last
    /// attempt counts only if the service is seen to be up both before and after it.
    async fn count_failure(
        &mut self,
        started_at: Instant,
        wait: Option<Duration>,
        completion: Completion,
    ) -> Result<Next, Halt> {
        let breaker = &self.layer.breaker;
        let max_attempts = self.layer.max_attempts;
        let failed_at = Instant::now();
        self.failures += 1;
        let was_up_before = self.was_up_after_last_failure || breaker.was_up_since(started_at);
        let was_last_attempt = self.failures >= max_attempts && was_up_before;

        breaker.record_failure();
        if breaker.is_past_retry_timeout() {
            self.wait_until_up_since(failed_at).await?;
        }
        if !was_last_attempt {
            let delay = backoff_delay(self.failures as u32, wait);
            self.sleep(delay).await?;
        }

        // The service is checked only before and after the last attempt.
        let attempts_left = max_attempts.saturating_sub(self.failures);
        if attempts_left > 1 {
            self.was_up_after_last_failure = false;
            return Ok(Next::Retry);
        }
        self.wait_until_up_since(failed_at).await?;
        self.was_up_after_last_failure = true;

        if breaker.was_down_since(self.counting_since) {
            // The failures were the service's, so the request gets its attempts back.
            self.failures = 0;
            self.counting_since = Instant::now();
            Ok(Next::Retry)
        } else if was_last_attempt {
            Ok(Next::Finish(completion))
        } else {
            Ok(Next::Retry)
        }
    }

    async fn wait_until_up_since(&self, time: Instant) -> Result<(), Halt> {
        let breaker = &self.layer.breaker;
        let until_up = breaker.wait_until_up(self.prober(), time, self.began_at);
        let outcome = self.unless_stopped(until_up).await?;
        outcome.map_err(Halt::Fault)
    }

    fn prober(&self) -> Prober<'a> {
        Prober {
            provider: &*self.layer.provider,
            meter: self.caller.meter,
            max_tokens: self.request.max_tokens,
        }
    }

    async fn sleep(&self, duration: Duration) -> Result<(), Halt> {
        self.unless_stopped(tokio::time::sleep(duration)).await
    }

    /// Waits for `future`, unless the caller asks to stop before it is done.
    async fn unless_stopped<T>(&self, future: impl Future<Output = T>) -> Result<T, Halt> {
        let stop = self.caller.stop;
        match stop.run_until_cancelled(future).await {
            Some(output) if !stop.is_cancelled() => Ok(output),
            Some(_) | None => Err(Halt::Stopped),
        }
    }
}

/// Returns the delay after `failures` failures, which is at least what the service `asked` for.
fn backoff_delay(failures: u32, asked: Option<Duration>) -> Duration {
    backoff::delay(failures, fastrand::f64()).max(asked.unwrap_or_default())
}

#[cfg(test)]
mod tests;
