//! Decides how fast to call a service whose quota is unknown, and can change.
//!
//! This is congestion control of the AIMD family (additive increase, multiplicative decrease), as
//! in TCP. The *window* is the number of calls that may be in flight, and a *round* is the time
//! that one call takes.
//!
//! - **Slow start.** The first call goes alone, to learn whether the key works and what the model
//!   accepts. The window then grows exponentially, until the first sign of congestion.
//! - **Increase.** After that, each answer adds a small fraction of a call to the window. If there
//!   is no congestion for a while, the fraction grows, because the quota has probably risen.
//! - **Decrease.** Each throttled call takes one call off the window, so a round in which some
//!   share of the calls is throttled shrinks it by that share. A timeout halves it. Answers that
//!   come late shrink it too; see [`latency`].
//!
//! The window thus settles just above the quota, where the increases balance the few calls that are
//! throttled. That holds however many processes share the quota. Starts are spread evenly over the
//! time that a call takes, so that they do not arrive in bursts.
//!
//! Nothing here reads a clock. Times are seconds since any fixed moment, which lets `tests.rs`
//! simulate whole nights. Those simulations are the check on any change to the constants.

mod latency;
mod limits;

use af_remote::backoff;

use self::latency::Latency;
use self::limits::LimitShare;
pub use self::limits::Limits;

// Slow start

/// After the first answer the window is at least this, so that a slow service is probed at all.
const MIN_INITIAL_WINDOW: f64 = 2.0;
/// After the first answer the window is at most this, so that a small quota is not flooded.
const MAX_INITIAL_WINDOW: f64 = 32.0;
/// Even a service that takes calls one by one should answer the initial window this many times
/// faster than the timeout.
const INITIAL_TIMEOUT_MARGIN: f64 = 3.0;
/// Each answer adds at most this, so the window grows two and a half times in a round.
const MAX_SLOW_START_INCREASE: f64 = 1.5;
/// While the window grows that fast, the calls in flight may wait several times as long as the last
/// answer did. So answers must come this many times faster than the timeout.
const SLOW_START_TIMEOUT_MARGIN: f64 = 8.0;
/// The first throttle cuts the window to this share of the calls in flight. The service may have
/// allowed a burst beyond its rate, so not all of them will fit again.
const SLOW_START_EXIT_SHARE: f64 = 0.9;

// Increase

/// Each answer adds this many steps. It is also about the share of calls that ends up throttled.
const BASE_INCREASE: f64 = 0.045;
/// Each round adds this many more, which favours small windows and so evens out the processes that
/// share a quota.
const FAIRNESS_INCREASE: f64 = 0.25;
/// The sum of those two is limited to this, so that a small window is not throttled much more.
const MAX_STEADY_INCREASE: f64 = 0.06;
/// After this many rounds with no congestion, the increase grows with the square of that time.
const QUIET_ROUNDS: f64 = 3.0;
/// The increase never passes this, so that a quota which has risen is not overshot by much.
const MAX_INCREASE: f64 = 0.5;
/// A round is the time that a call takes, but at least this, because quotas are counted by the
/// second or longer.
const MIN_ROUND_SECONDS: f64 = 1.0;
/// A round also has at least this many calls. With fewer, it can pass unthrottled by chance.
const MIN_ROUND_CALLS: f64 = 10.0;

// Decrease

/// The window moves in steps of one call, or of this share of it where one call would be more.
const MAX_STEP_SHARE: f64 = 0.2;
/// A window under 1 means a pause between calls. At this size the pause is about twenty calls long.
const MIN_WINDOW: f64 = 0.05;
/// Each late answer takes this off, so a round of them shrinks the window by about a third.
const LATE_ANSWER_DECREASE: f64 = 0.35;
/// A call that fails after this share of the timeout is taken to have timed out.
const TIMED_OUT_SHARE: f64 = 0.9;
/// If more than this share of the window is throttled in a row, the quota is used up for a while.
const THROTTLE_BURST_SHARE: f64 = 0.125;
/// This many throttles in a row can be chance, however small the window is.
const MIN_THROTTLE_BURST: f64 = 2.0;

// Spacing

/// Starts are spaced this much closer than the window needs, so that it is the window that binds.
const SPACING_HEADROOM: f64 = 1.05;
/// A call may start this many seconds early, because a timer cannot wait for less.
const TIMER_SLACK: f64 = 0.004;

/// Whether a call may start.
#[derive(Clone, Copy, Debug)]
pub enum Admission {
    /// It has started, and must be passed to [`Pacing::end`].
    Started(StartedCall),
    /// It is too early. Ask again at this time.
    WaitUntil(f64),
    /// There is no room. Ask again when a call has ended.
    WindowFull,
}

/// A call in flight.
#[derive(Clone, Copy, Debug)]
pub struct StartedCall {
    /// Calls are numbered from 1, in the order in which they start.
    number: u64,
    started_at: f64,
    estimated_tokens: f64,
}

/// How a call ended.
#[derive(Clone, Copy, Debug)]
pub enum CallEnd {
    /// It was answered. `tokens` is what it used, or 0 if the service does not say.
    Answered { tokens: f64 },
    /// It was throttled. `wait` is what the service asked for, and `jitter` is a random number from
    /// 0 to 1.
    Throttled { wait: Option<f64>, jitter: f64 },
    /// It ended in any other way.
    Failed,
}

/// The state of the congestion control in one process.
#[derive(Debug)]
pub struct Pacing {
    timeout: f64,
    share: LimitShare,
    latency: Latency,
    window: f64,
    in_slow_start: bool,
    in_flight: usize,
    /// The number of the call that started last.
    last_started: u64,
    /// The highest number of any call that has been throttled.
    last_throttled: u64,
    /// The number of the last call that started before the window was last halved.
    last_before_halving: u64,
    consecutive_throttles: u32,
    /// When a call was last throttled, failed or was answered late.
    congested_at: f64,
    /// When the next call is due, if starts are spaced evenly.
    next_start: f64,
    paused_until: f64,
}

impl Pacing {
    /// Starts with a window of one call. `timeout` is how long a call may take.
    pub fn new(limits: Limits, timeout: f64) -> Self {
        Self {
            timeout,
            share: LimitShare::new(limits),
            latency: Latency::default(),
            window: 1.0,
            in_slow_start: true,
            in_flight: 0,
            last_started: 0,
            last_throttled: 0,
            last_before_halving: 0,
            consecutive_throttles: 0,
            congested_at: 0.0,
            next_start: 0.0,
            paused_until: 0.0,
        }
    }

    /// Divides the team's limits by the number of processes that share them.
    pub fn share_limits_among(&mut self, workers: usize) {
        self.share.workers = workers.max(1) as f64;
    }

    /// Returns the number of calls that may be in flight, before it is rounded up.
    pub fn window(&self) -> f64 {
        self.window
    }

    /// Returns the time until which all calls are paused. It may be in the past.
    pub fn paused_until(&self) -> f64 {
        self.paused_until
    }

    /// Returns how many calls in a row have been throttled.
    pub fn consecutive_throttles(&self) -> u32 {
        self.consecutive_throttles
    }

    /// Starts a call of about `estimated_tokens`, or says when to ask again.
    pub fn try_start(&mut self, now: f64, estimated_tokens: f64) -> Admission {
        let max_in_flight = self.window.ceil().min(self.share.max_in_flight());
        if self.in_flight as f64 >= max_in_flight {
            return Admission::WindowFull;
        }
        let scheduled = self.next_start.max(self.share.next_start) - TIMER_SLACK;
        let due = scheduled.max(self.paused_until);
        if now < due {
            return Admission::WaitUntil(due);
        }

        let spacing = self.latency.average / self.window / SPACING_HEADROOM;
        self.next_start = self.next_start.max(now) + spacing;
        self.share.record_start(now, estimated_tokens);
        self.in_flight += 1;
        self.last_started += 1;
        Admission::Started(StartedCall {
            number: self.last_started,
            started_at: now,
            estimated_tokens,
        })
    }

    /// Takes in the end of a call. `has_demand` says whether other calls are waiting to start.
    pub fn end(&mut self, now: f64, call: StartedCall, end: CallEnd, has_demand: bool) {
        self.in_flight -= 1;
        match end {
            CallEnd::Answered { tokens } => self.answered(now, call, tokens, has_demand),
            CallEnd::Throttled { wait, jitter } => self.throttled(now, call, wait, jitter),
            CallEnd::Failed => self.failed(now, call),
        }
    }

    fn answered(&mut self, now: f64, call: StartedCall, tokens: f64, has_demand: bool) {
        if tokens > 0.0 {
            self.share.correct_estimate(call.estimated_tokens, tokens);
        }
        // A call that started before the throttled ones does not show that the quota is back.
        if call.number > self.last_throttled {
            self.consecutive_throttles = 0;
        }
        let seconds = now - call.started_at;
        self.latency.record(seconds, self.window);

        if self.in_slow_start && self.latency.has_one_sample() {
            self.set_initial_window(seconds);
        } else if self.latency.shows_queue(seconds, self.timeout) {
            self.decrease_for_late_answer(now);
        } else if has_demand {
            // A window that is not in full use proves nothing, so it grows only under demand.
            self.increase(now, seconds);
        }
        self.window = self.window.min(self.share.max_in_flight());
    }

    /// Sizes the window from the first answer, which took `seconds`.
    fn set_initial_window(&mut self, seconds: f64) {
        let calls_in_time = self.timeout / INITIAL_TIMEOUT_MARGIN / seconds;
        self.window = calls_in_time.clamp(MIN_INITIAL_WINDOW, MAX_INITIAL_WINDOW);
    }

    fn decrease_for_late_answer(&mut self, now: f64) {
        self.in_slow_start = false;
        self.congested_at = now;
        // A single call is in no queue of our making, so lateness never leads to a pause.
        let floor = self.window.min(1.0);
        self.window = (self.window - LATE_ANSWER_DECREASE).max(floor);
    }

    /// Grows the window for an answer that took `seconds`.
    fn increase(&mut self, now: f64, seconds: f64) {
        let is_near_timeout = seconds >= self.timeout / SLOW_START_TIMEOUT_MARGIN;
        if is_near_timeout && !self.latency.is_normal(seconds) {
            self.in_slow_start = false;
        }
        if self.in_slow_start {
            let headroom = self.timeout / seconds / SLOW_START_TIMEOUT_MARGIN;
            self.window += headroom.min(MAX_SLOW_START_INCREASE);
        } else {
            self.window += self.additive_increase(now);
        }
    }

    /// Returns what one answer adds to the window after slow start.
    fn additive_increase(&self, now: f64) -> f64 {
        let steady = (BASE_INCREASE + FAIRNESS_INCREASE / self.window).min(MAX_STEADY_INCREASE);
        let rounds_since_congestion = (now - self.congested_at) / self.round_seconds();
        let boost = (rounds_since_congestion / QUIET_ROUNDS).max(1.0).powi(2);
        (steady * boost).min(MAX_INCREASE) * self.step()
    }

    fn round_seconds(&self) -> f64 {
        let latency = self.latency.average;
        let time_for_min_calls = latency * MIN_ROUND_CALLS / self.window;
        latency.max(MIN_ROUND_SECONDS).max(time_for_min_calls)
    }

    fn throttled(&mut self, now: f64, call: StartedCall, wait: Option<f64>, jitter: f64) {
        if self.in_slow_start {
            self.in_slow_start = false;
            let sustainable = self.in_flight as f64 * SLOW_START_EXIT_SHARE;
            self.window = self.window.min(sustainable.max(MIN_INITIAL_WINDOW));
        }
        // Calls that start together can be throttled in any order, so an earlier one counts too.
        if call.number <= self.last_throttled + 1 {
            self.consecutive_throttles += 1;
        } else {
            self.consecutive_throttles = 1;
        }
        self.last_throttled = self.last_throttled.max(call.number);
        self.congested_at = now;
        self.window = (self.window - self.step()).max(MIN_WINDOW);

        if let Some(pause) = self.pause_after_throttle(wait, jitter) {
            self.paused_until = self.paused_until.max(now + pause);
        }
    }

    /// Returns how long all calls should pause, if the quota is plainly used up for a while. The
    /// signs are a long run of throttles, or being asked to wait for longer than a call takes.
    /// Otherwise only the throttled call waits, which is up to the retry layer.
    fn pause_after_throttle(&self, wait: Option<f64>, jitter: f64) -> Option<f64> {
        let tolerated = (self.window * THROTTLE_BURST_SHARE).max(MIN_THROTTLE_BURST) as u32;
        let excess = self.consecutive_throttles.saturating_sub(tolerated);
        let long_wait = self.latency.average.max(MIN_ROUND_SECONDS);
        match wait {
            Some(wait) if excess > 0 || wait > long_wait => Some(wait),
            None if excess > 0 => Some(backoff::delay(excess, jitter).as_secs_f64()),
            Some(_) | None => None,
        }
    }

    fn failed(&mut self, now: f64, call: StartedCall) {
        self.congested_at = now;
        let timed_out = now - call.started_at > self.timeout * TIMED_OUT_SHARE;
        // The calls that were in flight together time out together, and halve the window once.
        if timed_out && call.number > self.last_before_halving {
            self.last_before_halving = self.last_started;
            self.in_slow_start = false;
            self.window = (self.window / 2.0).max(1.0);
        }
    }

    /// Returns the unit in which the window moves.
    fn step(&self) -> f64 {
        (self.window * MAX_STEP_SHARE).min(1.0)
    }
}

#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;
