//! Keeps the window in proportion to the throughput, so that a service that queues is not flooded.
//!
//! By Little's law, throughput is concurrency divided by latency. The window's *ceiling* is that
//! throughput times a target latency, which is a few times the latency with no queue, as in TCP BBR.
//! While more calls bring more throughput, the ceiling stays ahead of the window, however slow or
//! varied the answers are. Once they bring none, it stops rising.
//!
//! The latency with no queue, or *baseline*, is measured on the first calls. A service can also
//! become slower by itself, which looks like a queue at first. But a queue gets shorter when the
//! concurrency falls. If the latency does not, the baseline is measured again.

use super::StartedCall;

/// The moving average spans this share of the calls in flight, so that it reacts within a round.
const AVERAGED_SHARE_OF_CONCURRENCY: f64 = 0.25;
/// An average of fewer calls would follow a single slow one.
const MIN_AVERAGED_CALLS: f64 = 5.0;
/// An average of more calls would lag behind a window that is growing.
const MAX_AVERAGED_CALLS: f64 = 25.0;

/// The baseline is the mean of this many calls. That is enough for a latency that varies tenfold,
/// and few enough that most services work on all of them at once.
const BASELINE_CALLS: u64 = 16;
/// The target is this many times the baseline. So the window can triple in a round, and a service
/// that queues gets three times the calls that it works on.
const TARGET_FACTOR: f64 = 3.0;
/// The target is at least this many seconds, because a busy client adds delays of that size itself.
const MIN_TARGET_SECONDS: f64 = 0.025;
/// The target is at most this share of the timeout, so that the slowest calls also make it.
const MAX_TARGET_SHARE_OF_TIMEOUT: f64 = 0.5;
/// If every call is that slow, the target is this many times the fastest, to leave room for growth.
const SLOW_TARGET_FACTOR: f64 = 2.0;
/// Even then, it is at most this share of the timeout.
const MAX_SLOW_TARGET_SHARE_OF_TIMEOUT: f64 = 0.9;

/// The latency is compared each time that the concurrency has fallen to this share.
const COMPARED_CONCURRENCY_SHARE: f64 = 0.5;
/// A latency that keeps this share of its value, or the inverse, has not changed. A queue's would
/// have halved.
const UNCHANGED_LATENCY_SHARE: f64 = 0.8;
/// An average concurrency under this means that calls go one by one, and cannot fall any further.
const MAX_SERIAL_CONCURRENCY: f64 = 1.1;

/// Moving averages over the calls that were answered last.
#[derive(Clone, Copy, Debug, Default)]
struct Averages {
    concurrency: f64,
    seconds: f64,
}

/// The latency with no queue.
///
/// Its calls are chosen by when they start. The first to be answered would be only the fast ones.
#[derive(Debug, Default)]
struct Baseline {
    /// Its calls are the ones that follow the call with this number.
    after: u64,
    samples: u32,
    mean: f64,
    fastest: f64,
}

impl Baseline {
    fn record(&mut self, call: StartedCall, seconds: f64) {
        if self.samples == 0 && call.number > self.after + BASELINE_CALLS {
            // All its calls may have failed, so later ones take their place.
            self.after = call.number - BASELINE_CALLS;
        }
        if call.number <= self.after || call.number > self.after + BASELINE_CALLS {
            return;
        }
        self.samples += 1;
        self.mean += (seconds - self.mean) / f64::from(self.samples);
        if self.samples == 1 || seconds < self.fastest {
            self.fastest = seconds;
        }
    }
}

/// What is known about the time that an answered call takes, in seconds.
#[derive(Debug, Default)]
pub struct Latency {
    samples: u64,
    recent: Averages,
    /// What `recent` is compared with, once the concurrency has fallen.
    earlier: Averages,
    baseline: Baseline,
}

impl Latency {
    /// Takes in a call that was answered after `seconds`. `last_started` is the newest call's number.
    pub fn record(&mut self, call: StartedCall, seconds: f64, last_started: u64) {
        self.samples += 1;
        let span = (call.concurrency * AVERAGED_SHARE_OF_CONCURRENCY)
            .clamp(MIN_AVERAGED_CALLS, MAX_AVERAGED_CALLS)
            .min(self.samples as f64);
        self.recent.concurrency += (call.concurrency - self.recent.concurrency) / span;
        self.recent.seconds += (seconds - self.recent.seconds) / span;
        self.baseline.record(call, seconds);

        let is_unqueued = self.compare_with_earlier();
        let has_sped_up = self.recent.seconds * TARGET_FACTOR < self.baseline.mean;
        if is_unqueued || has_sped_up {
            // The recent latency stands in for the mean until the first new call is answered.
            self.baseline.after = last_started;
            self.baseline.samples = 0;
            self.baseline.mean = self.recent.seconds;
        }
    }

    /// Returns whether the concurrency has fallen without making answers faster, and moves `earlier`
    /// on if it has served its purpose.
    fn compare_with_earlier(&mut self) -> bool {
        let recent = self.recent;
        let earlier = self.earlier;
        let is_rising = recent.concurrency >= earlier.concurrency
            || recent.seconds * UNCHANGED_LATENCY_SHARE > earlier.seconds;
        let has_fallen = recent.concurrency <= earlier.concurrency * COMPARED_CONCURRENCY_SHARE
            || recent.concurrency < MAX_SERIAL_CONCURRENCY;
        if is_rising || has_fallen {
            self.earlier = recent;
        }
        has_fallen && !is_rising && recent.seconds > earlier.seconds * UNCHANGED_LATENCY_SHARE
    }

    /// Returns whether any call has been answered.
    pub fn has_samples(&self) -> bool {
        self.samples > 0
    }

    /// Returns the recent latency, which is 0 until a call has been answered.
    pub fn average(&self) -> f64 {
        self.recent.seconds
    }

    /// Returns the window with which calls would take the target latency, if the throughput were
    /// to stay as it is.
    pub fn ceiling(&self, timeout: f64) -> f64 {
        let throughput = self.recent.concurrency / self.recent.seconds;
        throughput * self.target(timeout)
    }

    /// Returns whether calls take longer than the target.
    pub fn shows_queue(&self, timeout: f64) -> bool {
        self.recent.seconds > self.target(timeout)
    }

    fn target(&self, timeout: f64) -> f64 {
        let usual = (self.baseline.mean * TARGET_FACTOR)
            .max(MIN_TARGET_SECONDS)
            .min(timeout * MAX_TARGET_SHARE_OF_TIMEOUT);
        let for_slow_service = (self.baseline.fastest * SLOW_TARGET_FACTOR)
            .min(timeout * MAX_SLOW_TARGET_SHARE_OF_TIMEOUT);
        usual.max(for_slow_service)
    }
}
