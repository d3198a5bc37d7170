//! Waits out a throttle, and finds out whether one that does not end is the request's own.
//!
//! A firewall or a filter can refuse one conversation in the words of a throttle. That must not
//! hold back the day. So such a request is sent in turn with a probe of the same size that holds no
//! conversation. A quota would refuse both alike.

use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::Instant;

use super::{Completion, Next, RetriedCall, backoff_delay};
use crate::Halt;
use crate::limiter::Permit;
use crate::provider::{Failure, PROBE_MESSAGE, Request, filler};

/// Quotas are often counted by the minute, so fewer throttles in a row than this are not an outage,
/// however long the waits between them are.
const MIN_THROTTLES_FOR_OUTAGE: u32 = 3;
/// While other calls succeed, a request is tested after each this many throttles, which chance
/// rarely gives to one request.
const THROTTLES_BETWEEN_TESTS: u32 = 8;
/// A test sends the request this many times, each between two probes. Once would too often blame
/// the request for a service that throttles at random.
const TEST_ROUNDS: usize = 2;
/// A quota that has no room for a conversation of this size is used up.
const ORDINARY_CONVERSATION_BYTES: usize = 2000;

/// The wordings of throttles that have turned out to be a conversation's own. Another request that
/// meets one is tested at once, so that each turn of a session does not wait for the retry timeout.
#[derive(Default)]
pub struct SuspectWordings(Mutex<HashSet<String>>);

impl SuspectWordings {
    fn insert(&self, problem: &str) {
        self.wordings().insert(wording_of(problem));
    }

    fn contains(&self, problem: &str) -> bool {
        self.wordings().contains(&wording_of(problem))
    }

    fn wordings(&self) -> MutexGuard<'_, HashSet<String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Returns an error's words without the ids and the figures, which change from call to call.
fn wording_of(problem: &str) -> String {
    let is_plain_word = |word: &&str| !word.contains(|c: char| c.is_ascii_digit());
    problem.split(' ').filter(is_plain_word).collect()
}

/// What came of sending a throttled request in turn with probes.
enum Comparison {
    /// Every probe was answered, and the request was throttled every time.
    OnlyProbesPass,
    /// The first probe was not answered.
    ProbeFails,
    /// A probe was answered, and a later one was not.
    Inconclusive,
    /// The request was answered, or failed in another way.
    NotThrottled(Next),
}

impl RetriedCall<'_> {
    /// Waits after a throttle. It ends the request if the throttle is its own, and gives up if the
    /// service has done nothing but throttle for too long.
    pub(super) async fn handle_throttle(
        &mut self,
        permit: Permit<'_>,
        wait: Option<Duration>,
        problem: String,
    ) -> Result<Next, Halt> {
        let layer = self.layer;
        layer.breaker.record_failure();
        self.throttles += 1;

        // The permit is kept during a test, which so does not queue behind the paused calls.
        if (self.is_all_throttled() || self.is_throttle_suspect(&problem))
            && let Some(next) = self.test_throttle(&problem).await?
        {
            return Ok(next);
        }
        if self.is_all_throttled() {
            return Err(layer.breaker.give_up_on_outage(&problem).into());
        }
        permit.throttled(wait);
        let delay = wait.unwrap_or_else(|| backoff_delay(self.throttles, None));
        self.sleep(delay).await?;
        Ok(Next::Retry)
    }

    /// Returns whether calls have only been throttled, for the whole retry timeout.
    fn is_all_throttled(&self) -> bool {
        self.layer.breaker.is_past_retry_timeout()
            && self.layer.limiter.consecutive_throttles() >= MIN_THROTTLES_FOR_OUTAGE
    }

    /// Returns whether this request's throttle is worth a test, though other calls may succeed.
    fn is_throttle_suspect(&self, problem: &str) -> bool {
        let has_lasted = self.throttles.is_multiple_of(THROTTLES_BETWEEN_TESTS)
            && self.began_at.elapsed() > self.layer.breaker.retry_timeout();
        has_lasted || self.layer.suspect_wordings.contains(problem)
    }

    /// Tests whether the request's words or its size are the cause of its throttle. Returns what
    /// follows, or `None` if the cause seems to be the service.
    async fn test_throttle(&self, problem: &str) -> Result<Option<Next>, Halt> {
        let layer = self.layer;
        let bytes = self.request.user.len();
        match self.compare_with_probes(bytes).await? {
            Comparison::OnlyProbesPass => {
                layer.suspect_wordings.insert(problem);
                layer.breaker.record_success(Instant::now());
                layer.limiter.forget_throttles();
                let completion = Completion::Rejected(problem.to_owned());
                return Ok(Some(Next::Finish(completion)));
            }
            Comparison::NotThrottled(next) => return Ok(Some(next)),
            Comparison::Inconclusive => return Ok(None),
            Comparison::ProbeFails => {}
        }

        // It may be larger than the whole quota. That is asked only if the run would else fail.
        if bytes <= ORDINARY_CONVERSATION_BYTES || !self.is_all_throttled() {
            return Ok(None);
        }
        let comparison = self.compare_with_probes(ORDINARY_CONVERSATION_BYTES);
        match comparison.await? {
            Comparison::OnlyProbesPass => {
                layer.limiter.forget_throttles();
                let completion = Completion::Throttled(problem.to_owned());
                Ok(Some(Next::Finish(completion)))
            }
            Comparison::NotThrottled(next) => Ok(Some(next)),
            Comparison::ProbeFails | Comparison::Inconclusive => Ok(None),
        }
    }

    /// Sends the request between probes whose user's message has about `bytes`.
    async fn compare_with_probes(&self, bytes: usize) -> Result<Comparison, Halt> {
        if !self.answers_probe_of(bytes).await? {
            return Ok(Comparison::ProbeFails);
        }
        for _ in 0..TEST_ROUNDS {
            let started_at = Instant::now();
            match self.send(self.request).await? {
                Ok(reply) => return Ok(Comparison::NotThrottled(self.finish(reply, started_at))),
                Err(Failure::Throttled { .. }) => {}
                Err(_) => return Ok(Comparison::NotThrottled(Next::Retry)),
            }
            if !self.answers_probe_of(bytes).await? {
                return Ok(Comparison::Inconclusive);
            }
        }
        Ok(Comparison::OnlyProbesPass)
    }

    /// Returns whether the request is answered with `bytes` of filler in place of its conversation.
    async fn answers_probe_of(&self, bytes: usize) -> Result<bool, Halt> {
        if self.caller.stop.is_cancelled() {
            return Err(Halt::Stopped);
        }
        let padding = filler(bytes.saturating_sub(PROBE_MESSAGE.len()));
        let message = format!("{PROBE_MESSAGE}{padding}");
        let probe = Request::new(self.request.template, &message, self.request.max_tokens);
        Ok(self.send(&probe).await?.is_ok())
    }
}
