//! Decides how fast to call a service whose capacity is unknown, and can change.
//!
//! This is congestion control, as in TCP. The *window* is the number of calls that may be in flight,
//! and a *round* is the time that one call takes. The window should grow for as long as that brings
//! more throughput. A service that has no more to give either queues calls or throttles them.
//!
//! - **Against a queue,** the window has a ceiling: the measured throughput times a target latency.
//!   It rises only when the throughput does. See [`latency`].
//! - **Against a quota,** the window follows AIMD (additive increase, multiplicative decrease). Each
//!   answer adds a small fraction of a call, and each throttle takes one call off. So it settles
//!   just above the quota, however many processes share that.
//!
//! Neither a slow answer nor a throttle shows congestion by itself, because some services are slow,
//! or throttle some calls, under any load. So a smaller window is kept only if it was needed:
//! [`latency`] checks that answers became faster, and [`quota_check`] that the quota is really full.
//!
//! The window begins in *slow start*, in which it grows as fast as the ceiling allows. That lasts
//! until the share of throttled calls rises; see [`throttles`]. Starts are spread evenly over a
//! round, so that they do not arrive in bursts.
//!
//! Nothing here reads a clock, and times are seconds since any fixed moment. The crate's
//! `simulation` module runs whole nights, and is the check on any change to the constants.

mod latency;
mod limits;
mod quota_check;
mod throttles;

use self::latency::Latency;
use self::limits::LimitShare;
pub use self::limits::Limits;
use self::quota_check::QuotaCheck;
use self::throttles::Throttles;

// Slow start

/// A wrong key or parameter is refused at once. So the first call goes alone only for this share of
/// the timeout, which is 2 s by default.
const ALONE_SHARE_OF_TIMEOUT: f64 = 1.0 / 60.0;
/// Until the first answer, this many calls may then be in flight. A slow service that takes calls
/// one by one can still answer them all in time.
const UNANSWERED_WINDOW: f64 = 3.0;
/// After the first answer the window is at least this, so that more concurrency is tried at all.
const MIN_INITIAL_WINDOW: f64 = 2.0;
/// After the first answer the windows of all workers add up to at most this, so that a small
/// service is not flooded.
const MAX_INITIAL_WINDOW: f64 = 32.0;
/// Even a service that takes calls one by one should answer the initial window this many times
/// faster than the timeout.
const INITIAL_TIMEOUT_MARGIN: f64 = 3.0;
/// Each answer adds at most this, so that one lucky answer does not release a burst of calls.
const SLOW_START_INCREASE: f64 = 4.0;
/// Slow start ends with a window of this share of the calls in flight. The service may have allowed
/// a burst beyond its rate, so not all of them will fit again.
const EXIT_SHARE_OF_IN_FLIGHT: f64 = 0.9;
/// It also keeps this share of the window, because few calls are in flight early in a round.
const MIN_EXIT_SHARE_OF_WINDOW: f64 = 0.25;

// Increase

/// Each answer adds this many steps. It is also about the share of calls that ends up throttled.
const BASE_INCREASE: f64 = 0.04;
/// Each round adds this many more, which favours small windows and so evens out the processes that
/// share a quota.
const FAIRNESS_INCREASE: f64 = 0.25;
/// The sum of those two is limited to this, so that a small window is not throttled much more.
const MAX_STEADY_INCREASE: f64 = 0.05;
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
const MAX_STEP_SHARE: f64 = 0.05;
/// A window under 1 means a pause between calls. At this size the pause is about twenty calls long.
const MIN_WINDOW: f64 = 0.05;
/// While there is a queue, each answer takes at most this off, so a round can halve the window.
const QUEUE_DECREASE: f64 = 0.5;
/// A call that fails after this share of the timeout is taken to have timed out.
const TIMED_OUT_SHARE: f64 = 0.9;

// Spacing

/// Starts are spaced this much closer than the window needs, so that it is the window that binds.
const SPACING_HEADROOM: f64 = 1.05;
/// Slow start spreads a window over at most this share of the timeout, which is 5 s by default.
/// Spreading it over a whole round would add minutes to the start with a slow service.
const MAX_SPREAD_SHARE_OF_TIMEOUT: f64 = 1.0 / 24.0;
/// A call may start this many seconds early, because a timer cannot wait for less.
const TIMER_SLACK: f64 = 0.004;

/// Whether a call may start.
#[derive(Clone, Copy, Debug)]
pub enum Admission {
    /// It has started, and must be passed to [`Pacing::end`].
    Started(StartedCall),
    /// It is too early. Ask again at this time, or when a call has ended.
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
    /// The number of calls in flight when it started, including itself.
    concurrency: f64,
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
    throttles: Throttles,
    quota_check: QuotaCheck,
    window: f64,
    in_slow_start: bool,
    in_flight: usize,
    /// The number of the call that started last.
    last_started: u64,
    /// The number of the last call that started before the window was last halved.
    last_before_halving: u64,
    /// When a call last started with no other in flight.
    busy_since: f64,
    /// When a call was last throttled, failed or met a queue.
    congested_at: f64,
    /// When the next call is due, if starts are spaced evenly.
    next_start: f64,
}

impl Pacing {
    /// Starts with a window of one call. `timeout` is how long a call may take.
    pub fn new(limits: Limits, timeout: f64) -> Self {
        Self {
            timeout,
            share: LimitShare::new(limits),
            latency: Latency::default(),
            throttles: Throttles::new(),
            quota_check: QuotaCheck::default(),
            window: 1.0,
            in_slow_start: true,
            in_flight: 0,
            last_started: 0,
            last_before_halving: 0,
            busy_since: 0.0,
            congested_at: 0.0,
            next_start: 0.0,
        }
    }

    /// Divides the team's limits by the number of processes that share them.
    pub fn share_limits_among(&mut self, workers: usize) {
        self.share.workers = workers.max(1) as f64;
    }

    /// Lowers each of the team's limits, and the timeout, to the given one if that is lower.
    pub fn tighten(&mut self, limits: Limits, timeout: f64) {
        self.share.tighten(limits);
        self.timeout = self.timeout.min(timeout);
    }

    /// Returns the number of calls that may be in flight.
    pub fn max_in_flight(&self) -> usize {
        self.window.round().clamp(1.0, self.share.max_in_flight()) as usize
    }

    /// Returns the time until which all calls are paused. It may be in the past.
    pub fn paused_until(&self) -> f64 {
        self.throttles.paused_until()
    }

    /// Returns how many calls in a row have been throttled.
    pub fn consecutive_throttles(&self) -> u32 {
        self.throttles.consecutive()
    }

    /// Ends any pause and goes back to slow start, because the latest throttles were not about load.
    pub fn forget_throttles(&mut self) {
        self.throttles = Throttles::new();
        self.window = self.window.max(MIN_INITIAL_WINDOW);
        self.in_slow_start = true;
        self.next_start = 0.0;
    }

    /// Returns whether another call would wait for nothing but its turn in the spacing.
    pub fn has_room(&self, now: f64) -> bool {
        !self.is_window_full() && now >= self.paused_until()
    }

    fn is_window_full(&self) -> bool {
        self.in_flight >= self.max_in_flight()
    }

    /// Starts a call of about `estimated_tokens`, or says when to ask again.
    pub fn try_start(&mut self, now: f64, estimated_tokens: f64) -> Admission {
        let Some(due) = self.next_start_due() else {
            return Admission::WindowFull;
        };
        if now < due {
            return Admission::WaitUntil(due);
        }

        if self.in_flight == 0 {
            self.busy_since = now;
        }
        self.in_flight += 1;
        self.last_started += 1;
        self.next_start = self.next_start.max(now) + self.spacing();
        self.share.record_start(now, estimated_tokens);
        self.throttles.record_start();
        Admission::Started(StartedCall {
            number: self.last_started,
            started_at: now,
            estimated_tokens,
            concurrency: self.in_flight as f64,
        })
    }

    /// Returns when the next call may start, or `None` if another must end first.
    fn next_start_due(&self) -> Option<f64> {
        let mut due = self.share.next_start;
        if self.is_window_full() {
            let unanswered_window = UNANSWERED_WINDOW.min(self.share.max_in_flight());
            if self.latency.has_samples() || self.in_flight as f64 >= unanswered_window {
                return None;
            }
            due = due.max(self.busy_since + self.timeout * ALONE_SHARE_OF_TIMEOUT);
        }
        if !self.quota_check.includes(self.last_started + 1) {
            due = due.max(self.next_start);
        }
        Some((due - TIMER_SLACK).max(self.paused_until()))
    }

    /// Returns the seconds from one start to the next.
    fn spacing(&self) -> f64 {
        let mut spread = self.latency.average() / SPACING_HEADROOM;
        if self.in_slow_start {
            // A throttled call leaves at once, so it takes more starts to fill the window.
            spread *= 1.0 - self.throttles.usual_share();
            spread = spread.min(self.timeout * MAX_SPREAD_SHARE_OF_TIMEOUT);
        }
        spread / self.window
    }

    /// Takes in the end of a call. `has_demand` says whether other calls are waiting to start.
    pub fn end(&mut self, now: f64, call: StartedCall, end: CallEnd, has_demand: bool) {
        let is_window_in_use = has_demand || self.is_window_full();
        self.in_flight -= 1;
        match end {
            CallEnd::Answered { tokens } => self.answered(now, call, tokens, is_window_in_use),
            CallEnd::Throttled { wait, jitter } => self.throttled(now, call, wait, jitter),
            CallEnd::Failed => self.failed(now, call),
        }
        self.window = self.window.clamp(MIN_WINDOW, self.share.max_in_flight());
    }

    fn answered(&mut self, now: f64, call: StartedCall, tokens: f64, is_window_in_use: bool) {
        if tokens > 0.0 {
            self.share.correct_estimate(call.estimated_tokens, tokens);
        }
        self.throttles.record_answer(call);
        let is_first_answer = !self.latency.has_samples();
        let seconds = now - call.started_at;
        self.latency.record(call, seconds, self.last_started);
        if is_first_answer {
            self.begin_slow_start(seconds);
            return;
        }

        let ceiling = self.latency.ceiling(self.timeout);
        if let Some(restored) = self.quota_check.record_answer(call, self.window) {
            self.grow(restored, ceiling);
        }
        if self.window > ceiling && self.latency.shows_queue(self.timeout) {
            self.shrink_for_queue(now, ceiling);
        } else if is_window_in_use {
            // A window that is not in full use proves nothing, so it stays as it is.
            self.grow(self.window + self.increase(now), ceiling);
        }
    }

    /// Sizes the window from the first answer, which took `seconds`.
    fn begin_slow_start(&mut self, seconds: f64) {
        let calls_in_time = self.timeout / INITIAL_TIMEOUT_MARGIN / seconds;
        let window = calls_in_time.min(MAX_INITIAL_WINDOW / self.share.workers);
        let already_sent = (self.in_flight + 1) as f64;
        self.window = window.max(MIN_INITIAL_WINDOW).max(already_sent);
        self.in_slow_start = true;
    }

    /// Raises the window to `wanted`, but not past the `ceiling`.
    fn grow(&mut self, wanted: f64, ceiling: f64) {
        self.window = self.window.max(wanted.min(ceiling));
    }

    fn shrink_for_queue(&mut self, now: f64, ceiling: f64) {
        self.congested_at = now;
        // A single call is in no queue of our making, so a queue never leads to a pause.
        let floor = ceiling.max(self.window.min(1.0));
        self.window = (self.window - QUEUE_DECREASE).max(floor);
    }

    /// Returns what one answer adds to the window.
    fn increase(&self, now: f64) -> f64 {
        if self.in_slow_start {
            return SLOW_START_INCREASE;
        }
        let steady = (BASE_INCREASE + FAIRNESS_INCREASE / self.window).min(MAX_STEADY_INCREASE);
        let rounds_since_congestion = (now - self.congested_at) / self.round_seconds();
        let boost = (rounds_since_congestion / QUIET_ROUNDS).max(1.0).powi(2);
        (steady * boost).min(MAX_INCREASE) * step(self.window)
    }

    fn round_seconds(&self) -> f64 {
        let latency = self.latency.average();
        let time_for_min_calls = latency * MIN_ROUND_CALLS / self.window;
        latency.max(MIN_ROUND_SECONDS).max(time_for_min_calls)
    }

    fn throttled(&mut self, now: f64, call: StartedCall, wait: Option<f64>, jitter: f64) {
        self.congested_at = now;
        self.throttles.record_throttle(call);
        let is_used_up = self.throttles.shows_quota_used_up(self.window);
        if !self.in_slow_start {
            let usual_share = self.throttles.usual_share();
            self.quota_check
                .record_throttle(call, self.window, usual_share, self.last_started);
            self.window -= step(self.window);
        } else if is_used_up || self.throttles.has_share_risen() {
            self.end_slow_start();
        }
        if is_used_up {
            self.quota_check.confirm_quota();
            self.throttles.pause(now, call, wait, jitter);
        }
    }

    fn end_slow_start(&mut self) {
        self.in_slow_start = false;
        let sustainable = (self.in_flight as f64 * EXIT_SHARE_OF_IN_FLIGHT)
            .max(self.window * MIN_EXIT_SHARE_OF_WINDOW)
            .max(MIN_INITIAL_WINDOW);
        self.window = self.window.min(sustainable);
    }

    fn failed(&mut self, now: f64, call: StartedCall) {
        self.congested_at = now;
        let timed_out = now - call.started_at > self.timeout * TIMED_OUT_SHARE;
        // The calls that were in flight together time out together, and halve the window once.
        if timed_out && call.number > self.last_before_halving {
            self.last_before_halving = self.last_started;
            self.window = (self.window / 2.0).max(self.window.min(1.0));
        }
        self.quota_check.record_failure(call);
    }
}

/// Returns the unit in which a window of this size moves.
fn step(window: f64) -> f64 {
    (window * MAX_STEP_SHARE).min(1.0)
}
