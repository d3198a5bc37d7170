//! Sends calls to the half-price tier, and to the standard one when that cannot serve them.
//!
//! Services have no common error for a tier that is full or that a model lacks. So a call that
//! fails on the flex tier is sent to the standard one, and if it is answered there, the tier was at
//! fault.

use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use chrono::Utc;
use tokio::time::Instant;

use crate::provider::{Failure, Provider, Reply, Request};

/// A throttle that says how long to wait is an ordinary rate limit, which is worth waiting for. It
/// counts as a full tier once no flex call has been answered for this long.
const MAX_THROTTLED_TIME: Duration = Duration::from_secs(30);
/// After this many calls in a row that only the standard tier answered, flex is paused.
const MAX_FALLBACKS_IN_A_ROW: u32 = 5;
/// A flex call can fail by timing out, so a pause must be longer than that to save any time.
const PAUSE: Duration = Duration::from_secs(5 * 60);

/// A provider that falls back from the flex tier of another.
pub struct FlexFallback {
    provider: Box<dyn Provider>,
    max_throttled_time: Duration,
    state: Mutex<FlexState>,
    first_fallback: Once,
}

/// What has happened since a flex call was last answered.
#[derive(Default)]
struct FlexState {
    failing_since: Option<Instant>,
    fallbacks: u32,
    paused_until: Option<Instant>,
}

impl FlexFallback {
    /// Wraps `provider`. The standard tier is tried well before the `retry_timeout` fails the run.
    pub fn new(provider: Box<dyn Provider>, retry_timeout: Duration) -> Self {
        Self {
            provider,
            max_throttled_time: MAX_THROTTLED_TIME.min(retry_timeout / 4),
            state: Mutex::default(),
            first_fallback: Once::new(),
        }
    }

    fn should_try_flex(&self, request: &Request) -> bool {
        let is_in_time = request.flex_until.is_some_and(|end| Utc::now() < end);
        let is_paused = self.state().paused_until > Some(Instant::now());
        is_in_time && !is_paused
    }

    /// Records the failure of a flex call, and returns its problem if the tier may be the cause.
    fn problem_of_tier<'f>(&self, failure: &'f Failure) -> Option<&'f str> {
        let mut state = self.state();
        match failure {
            Failure::Throttled {
                wait: Some(_),
                problem,
            } => {
                let since = state.failing_since.get_or_insert_with(Instant::now);
                (since.elapsed() >= self.max_throttled_time).then_some(problem)
            }
            Failure::Throttled { problem, .. }
            | Failure::Failed { problem, .. }
            | Failure::Unavailable { problem, .. }
            | Failure::Refused { problem, .. }
            | Failure::Rejected(problem) => Some(problem),
            Failure::Adjusted
            | Failure::ContextOverflow { .. }
            | Failure::Filtered(_)
            | Failure::QuotaSpent { .. }
            | Failure::Fatal(_) => None,
        }
    }

    fn record_fallback(&self, problem: &str) {
        self.first_fallback.call_once(|| {
            tracing::warn!(
                "the judge's flex tier did not serve a call: {problem}. \
                 Such calls go to the standard tier, at its price"
            );
        });
        let mut state = self.state();
        state.fallbacks += 1;
        if state.fallbacks >= MAX_FALLBACKS_IN_A_ROW {
            state.paused_until = Some(Instant::now() + PAUSE);
        }
    }

    fn state(&self) -> MutexGuard<'_, FlexState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl Provider for FlexFallback {
    async fn call(&self, request: &Request<'_>) -> Result<Reply, Failure> {
        let standard = Request {
            flex_until: None,
            ..*request
        };
        if !self.should_try_flex(request) {
            return self.provider.call(&standard).await;
        }
        let failure = match self.provider.call(request).await {
            Ok(reply) => {
                *self.state() = FlexState::default();
                return Ok(reply);
            }
            Err(failure) => failure,
        };
        let Some(problem) = self.problem_of_tier(&failure) else {
            return Err(failure);
        };
        let reply = self.provider.call(&standard).await?;
        self.record_fallback(problem);
        Ok(reply)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicU32, Ordering};

    use af_model::judging::Usage;
    use chrono::TimeDelta;

    use super::*;
    use crate::provider::{StopReason, probe_template};

    /// A service whose flex tier fails the first so many calls.
    struct Tiers {
        failure: Failure,
        failures_left: Arc<AtomicU32>,
    }

    #[async_trait]
    impl Provider for Tiers {
        async fn call(&self, request: &Request<'_>) -> Result<Reply, Failure> {
            if request.is_flex() && self.failures_left.load(Ordering::Relaxed) > 0 {
                self.failures_left.fetch_sub(1, Ordering::Relaxed);
                return Err(self.failure.clone());
            }
            Ok(Reply {
                text: String::new(),
                model: None,
                stop_reason: StopReason::Finished,
                usage: Usage {
                    flex_calls: request.is_flex().into(),
                    ..Usage::default()
                },
            })
        }
    }

    fn throttling(wait: Option<Duration>, failures_left: &Arc<AtomicU32>) -> FlexFallback {
        let tiers = Tiers {
            failure: Failure::Throttled {
                wait,
                problem: String::new(),
            },
            failures_left: Arc::clone(failures_left),
        };
        FlexFallback::new(Box::new(tiers), Duration::from_secs(120))
    }

    /// Returns whether the flex tier answered a call, or `None` if no tier did.
    async fn is_served_by_flex(provider: &FlexFallback) -> Option<bool> {
        let template = probe_template();
        let request = Request {
            flex_until: Some(Utc::now() + TimeDelta::hours(1)),
            ..Request::new(&template, "", 1)
        };
        let reply = provider.call(&request).await.ok()?;
        Some(reply.usage.flex_calls == 1)
    }

    #[tokio::test(start_paused = true)]
    async fn a_full_tier_is_paused_and_then_tried_again() {
        let failures_left = Arc::new(AtomicU32::new(MAX_FALLBACKS_IN_A_ROW + 1));
        let provider = throttling(None, &failures_left);
        for _ in 0..20 {
            assert_eq!(is_served_by_flex(&provider).await, Some(false));
        }
        assert_eq!(failures_left.load(Ordering::Relaxed), 1);

        // One failure is enough for the next pause.
        tokio::time::sleep(PAUSE).await;
        assert_eq!(is_served_by_flex(&provider).await, Some(false));
        assert_eq!(is_served_by_flex(&provider).await, Some(false));
        tokio::time::sleep(PAUSE).await;
        assert_eq!(is_served_by_flex(&provider).await, Some(true));
    }

    #[tokio::test(start_paused = true)]
    async fn a_rate_limit_is_waited_for_but_not_for_ever() {
        let provider = throttling(Some(Duration::from_secs(1)), &Arc::new(AtomicU32::new(9)));
        assert_eq!(is_served_by_flex(&provider).await, None);
        tokio::time::sleep(MAX_THROTTLED_TIME).await;
        assert_eq!(is_served_by_flex(&provider).await, Some(false));
    }
}
