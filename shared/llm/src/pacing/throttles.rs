//! Watches the pattern of throttled calls: whether their share is rising, which ends slow start, and
//! whether they come in a long run, which pauses all calls.
//!
//! Both are judged against the *usual share*, because a service may throttle some calls at random.

use af_remote::backoff;

use super::StartedCall;

/// The usual share starts at this, so that a few early throttles are not taken for a quota.
const INITIAL_SHARE: f64 = 0.15;
/// That guess weighs as much as this many calls.
const INITIAL_SHARE_CALLS: f64 = 20.0;
/// The usual share is a moving average of at most this many calls.
const MAX_AVERAGED_CALLS: f64 = 100.0;
/// A higher share than this is never taken to be usual.
const MAX_USUAL_SHARE: f64 = 0.5;

/// Chance alone can throttle this many times the usual share, for a while.
const CHANCE_FACTOR: f64 = 1.4;
/// It can also throttle this share more, which matters where hardly any is usual.
const CHANCE_MARGIN: f64 = 0.05;
/// The share has risen once this many more calls are throttled than chance explains.
const MAX_EXCESS: f64 = 5.0;

/// If more than this share of the window is throttled in a row, the quota is used up for a while.
const RUN_SHARE_OF_WINDOW: f64 = 0.125;
/// This many throttles in a row are tolerated, however small the window is.
const MIN_TOLERATED_RUN: f64 = 2.0;
/// So is any run that the usual share gives with at least this probability.
const MIN_RUN_PROBABILITY: f64 = 0.002;

#[derive(Debug)]
pub struct Throttles {
    /// A moving average of the share of calls that are throttled. A throttle comes at once and an
    /// answer much later, so a call counts as accepted from its start until it is throttled.
    share: f64,
    averaged_calls: f64,
    /// The recent throttles that chance does not explain. This is a CUSUM test.
    excess: f64,
    consecutive: u32,
    /// The highest number of any call that has been throttled.
    last_throttled: u64,
    /// The number of pauses since a call was last answered.
    pauses: u32,
    paused_until: f64,
}

impl Throttles {
    pub fn new() -> Self {
        Self {
            share: INITIAL_SHARE,
            averaged_calls: INITIAL_SHARE_CALLS,
            excess: 0.0,
            consecutive: 0,
            last_throttled: 0,
            pauses: 0,
            paused_until: 0.0,
        }
    }

    pub fn record_start(&mut self) {
        self.averaged_calls = (self.averaged_calls + 1.0).min(MAX_AVERAGED_CALLS);
        self.share -= self.share / self.averaged_calls;
        let by_chance = self.usual_share() * CHANCE_FACTOR + CHANCE_MARGIN;
        self.excess = (self.excess - by_chance).max(0.0);
    }

    pub fn record_answer(&mut self, call: StartedCall) {
        // A call that started before the throttled ones does not show that the quota is back.
        if call.number > self.last_throttled {
            self.consecutive = 0;
            self.pauses = 0;
        }
    }

    pub fn record_throttle(&mut self, call: StartedCall) {
        self.share += 1.0 / self.averaged_calls;
        self.excess += 1.0;
        // Calls that start together can be throttled in any order, so an earlier one counts too.
        if call.number <= self.last_throttled + 1 {
            self.consecutive += 1;
        } else {
            self.consecutive = 1;
            self.pauses = 0;
        }
        self.last_throttled = self.last_throttled.max(call.number);
    }

    /// Returns the share of calls that has been throttled of late.
    pub fn usual_share(&self) -> f64 {
        self.share.min(MAX_USUAL_SHARE)
    }

    /// Returns whether the last calls were throttled clearly more often than usual.
    pub fn has_share_risen(&self) -> bool {
        self.excess > MAX_EXCESS
    }

    /// Returns how many calls in a row have been throttled.
    pub fn consecutive(&self) -> u32 {
        self.consecutive
    }

    /// Returns whether so many calls in a row were throttled that the quota is used up for a while.
    pub fn shows_quota_used_up(&self, window: f64) -> bool {
        let by_chance = MIN_RUN_PROBABILITY.log(self.usual_share());
        let tolerated = (window * RUN_SHARE_OF_WINDOW)
            .max(by_chance)
            .max(MIN_TOLERATED_RUN);
        f64::from(self.consecutive) > tolerated
    }

    /// Pauses all calls after a throttled `call`, for the `wait` that the service asked for, or else
    /// with exponential backoff.
    pub fn pause(&mut self, now: f64, call: StartedCall, wait: Option<f64>, jitter: f64) {
        // The calls that were already on their way when a pause began do not make it longer.
        if call.started_at >= self.paused_until {
            self.pauses += 1;
        }
        let seconds = wait.unwrap_or_else(|| backoff::delay(self.pauses, jitter).as_secs_f64());
        self.paused_until = self.paused_until.max(now + seconds);
    }

    /// Returns the time until which all calls are paused. It may be in the past.
    pub fn paused_until(&self) -> f64 {
        self.paused_until
    }
}
