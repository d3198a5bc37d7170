//! The only layer that repeats a failed call.
//!
//! Its hard question is whether a failure is the request's or the service's. A request that keeps
//! failing leaves one verdict unscored. An outage must never do that: it has to be waited out, or
//! else fail the run. The two look the same from one call, so the [`CircuitBreaker`] keeps the
//! evidence from all calls, and probes the service when that is not enough.
//!
//! | The call | What follows |
//! |---|---|
//! | Is throttled | It waits and is repeated. That spends no attempt. |
//! | Fails while the service is up | It is repeated with backoff, up to `max_attempts` in all. |
//! | Fails while the service is down | It waits for the service, and gets its attempts back. |
//! | Is refused, as for a wrong key | The same: it is the run's fault only if a probe is refused. |
//! | Gets an error inside a success | It is repeated with backoff, for the whole retry timeout. |
//! | Fails in a way that no retry can fix | Every call that is under way fails too. |

mod breaker;

use std::sync::Arc;
use std::time::Duration;

use af_config::JudgeSettings;
use af_remote::backoff;
use tokio::time::Instant;

pub use self::breaker::CircuitBreaker;
use self::breaker::Prober;
use crate::limiter::{Limiter, Permit};
use crate::provider::{Failure, Provider, Reply, Request};
use crate::registry::SharedQuota;
use crate::{Caller, Halt};

/// Quotas are often counted by the minute, so fewer throttles in a row than this are not an outage,
/// however long the waits between them are.
const MIN_THROTTLES_FOR_OUTAGE: u32 = 3;
/// If more requests than this are left when nothing gets through, the service is at fault even if
/// it answers a probe, which can fit in a quota that no real prompt does.
const MAX_REQUESTS_AT_FAULT: usize = 8;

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
    /// It was throttled for the whole retry timeout, and nothing else was. This is its last error.
    Throttled(String),
}

/// A provider, with the pacing and the retries that all its calls share.
pub struct RetryLayer {
    provider: Box<dyn Provider>,
    pub limiter: Arc<Limiter>,
    breaker: Arc<CircuitBreaker>,
    max_attempts: usize,
    /// Each request that is under way holds a clone, so its count of references counts them.
    under_way: Arc<()>,
}

impl RetryLayer {
    pub fn new(provider: Box<dyn Provider>, judge: &JudgeSettings, quota: SharedQuota) -> Self {
        Self {
            provider,
            limiter: quota.limiter,
            breaker: quota.breaker,
            max_attempts: judge.max_attempts,
            under_way: Arc::default(),
        }
    }

    /// Sends a request, as often as it takes to get a reply or to know that there will be none.
    pub async fn complete(
        &self,
        request: &Request<'_>,
        caller: Caller<'_>,
    ) -> Result<Completion, Halt> {
        let _under_way = Arc::clone(&self.under_way);
        let mut call = RetriedCall::new(self, request, caller);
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
    caller: Caller<'a>,
    began_at: Instant,
    throttles: u32,
    /// The failures that count against `max_attempts`.
    failures: usize,
    /// When `failures` was last 0.
    counting_since: Instant,
    /// Whether the service was seen to be up after the previous failure.
    was_up_after_last_failure: bool,
    /// Whether a probe was answered after the previous throttle.
    was_up_after_last_throttle: bool,
    /// When the service first said that it was unavailable.
    unavailable_since: Option<Instant>,
}

impl<'a> RetriedCall<'a> {
    fn new(layer: &'a RetryLayer, request: &'a Request<'a>, caller: Caller<'a>) -> Self {
        let now = Instant::now();
        Self {
            layer,
            request,
            caller,
            began_at: now,
            throttles: 0,
            failures: 0,
            counting_since: now,
            was_up_after_last_failure: false,
            was_up_after_last_throttle: false,
            unavailable_since: None,
        }
    }

    /// Waits for a permit, sends the request once, and acts on the result.
    async fn attempt(&mut self) -> Result<Next, Halt> {
        let layer = self.layer;
        let tokens = self.request.estimated_tokens();
        let acquire = layer.limiter.acquire(tokens, self.request.priority);
        let permit = self.unless_stopped(acquire).await?;
        layer.breaker.check(self.began_at)?;
        let reservation = self.caller.meter.reserve(tokens)?;
        let started_at = Instant::now();
        let result = layer.provider.call(self.request).await;
        match result {
            Ok(reply) => {
                reservation.charge(reply.usage);
                layer.breaker.record_success(started_at);
                permit.answered(reply.usage.tokens());
                Ok(Next::Finish(Completion::Reply(reply)))
            }
            Err(failure) => {
                drop(reservation);
                self.handle_failure(failure, permit, started_at).await
            }
        }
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
            Failure::ContextOverflow => Ok(Next::Finish(Completion::ContextOverflow)),
            Failure::Filtered => Ok(Next::Finish(Completion::Filtered)),
            Failure::Fatal(fault) => Err(breaker.give_up(fault).into()),
            Failure::Throttled { wait, problem } => {
                if self.is_throttled_alone().await? {
                    return Ok(Next::Finish(Completion::Throttled(problem)));
                }
                self.wait_out_throttle(permit, wait, &problem).await?;
                Ok(Next::Retry)
            }
            Failure::Failed { wait, problem } => {
                drop(permit);
                let completion = Completion::Failed(problem);
                self.count_failure(started_at, wait, completion).await
            }
            Failure::Unavailable { wait, problem } => {
                drop(permit);
                self.wait_out_unavailability(started_at, wait, problem)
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

    /// Waits after a throttle, or gives up if the service has done nothing else for too long.
    async fn wait_out_throttle(
        &mut self,
        permit: Permit<'_>,
        wait: Option<Duration>,
        problem: &str,
    ) -> Result<(), Halt> {
        let RetryLayer {
            breaker, limiter, ..
        } = self.layer;
        breaker.record_failure();
        if breaker.is_past_retry_timeout()
            && limiter.consecutive_throttles() >= MIN_THROTTLES_FOR_OUTAGE
        {
            return Err(breaker.give_up_on_outage(problem).into());
        }
        permit.throttled(wait);
        self.throttles += 1;
        let delay = wait.unwrap_or_else(|| backoff_delay(self.throttles, None));
        self.sleep(delay).await
    }

    /// Returns whether the service throttles this request and nothing else.
    ///
    /// That is asked only when the run would otherwise fail. As with a last attempt, it takes a
    /// probe that is answered before the throttle, and another after it.
    async fn is_throttled_alone(&mut self) -> Result<bool, Halt> {
        let breaker = &self.layer.breaker;
        let was_up_before = self.was_up_after_last_throttle;
        let is_in_question = was_up_before || breaker.is_past_retry_timeout();
        // The layer holds one reference itself.
        let requests = Arc::strong_count(&self.layer.under_way) - 1;
        if !is_in_question
            || self.throttles < MIN_THROTTLES_FOR_OUTAGE
            || requests > MAX_REQUESTS_AT_FAULT
        {
            return Ok(false);
        }
        let probe = breaker.answers_probe(self.prober(), self.began_at);
        self.was_up_after_last_throttle = self.unless_stopped(probe).await??;
        Ok(was_up_before && self.was_up_after_last_throttle)
    }

    /// Counts a failure that the service calls its own, and goes on past the last attempt until
    /// such failures have lasted for the retry timeout.
    async fn wait_out_unavailability(
        &mut self,
        started_at: Instant,
        wait: Option<Duration>,
        problem: String,
    ) -> Result<Next, Halt> {
        let since = *self.unavailable_since.get_or_insert(started_at);
        let completion = Completion::Failed(problem);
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
