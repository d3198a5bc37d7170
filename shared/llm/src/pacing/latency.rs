//! Measures how long calls take, in order to notice a service that queues them.
//!
//! A dedicated endpoint never throttles. When it has too many calls, its answers only get later, so
//! latency is the one sign of congestion, as in TCP Vegas.

/// The moving average spans this share of the window, so that it reacts within one round of calls.
const AVERAGED_SHARE_OF_WINDOW: f64 = 0.25;
/// An average of fewer calls would follow a single slow one.
const MIN_AVERAGED_CALLS: f64 = 5.0;
/// An average of more calls would lag behind a queue that is growing.
const MAX_AVERAGED_CALLS: f64 = 25.0;
/// With a window this small we cause no queue, so what is measured is the service's own latency.
const MAX_UNLOADED_WINDOW: f64 = 2.0;

/// Latency varies by itself, so only this multiple of the unloaded latency shows a queue.
const QUEUED_LATENCY_FACTOR: f64 = 4.0;
/// Answers that come within this many seconds are harmless, however fast the service can be.
const MIN_QUEUED_SECONDS: f64 = 2.0;
/// Latency is kept this many times below the timeout, so that the slowest calls also make it.
const TIMEOUT_MARGIN: f64 = 5.0;
/// Up to this multiple of the unloaded latency is ordinary variation, however near the timeout.
const NORMAL_LATENCY_FACTOR: f64 = 1.5;

/// What is known about the time that an answered call takes, in seconds.
#[derive(Debug, Default)]
pub struct Latency {
    /// An exponential moving average. It is 0 until a call has been answered.
    pub average: f64,
    /// The lowest that the average has been, which is taken for the latency with no queue.
    unloaded: f64,
    samples: u64,
}

impl Latency {
    /// Takes in a call that was answered after `seconds`, while the window was `window`.
    pub fn record(&mut self, seconds: f64, window: f64) {
        self.samples += 1;
        let samples = self.samples as f64;
        let span =
            (window * AVERAGED_SHARE_OF_WINDOW).clamp(MIN_AVERAGED_CALLS, MAX_AVERAGED_CALLS);
        self.average += (seconds - self.average) / samples.min(span);

        if samples <= MIN_AVERAGED_CALLS || window <= MAX_UNLOADED_WINDOW {
            self.unloaded = self.average;
        } else {
            self.unloaded = self.unloaded.min(self.average);
        }
    }

    /// Returns whether exactly one call has been answered.
    pub fn has_one_sample(&self) -> bool {
        self.samples == 1
    }

    /// Returns whether both the average and the latest call, which took `seconds`, show that the
    /// service has too long a queue.
    pub fn shows_queue(&self, seconds: f64, timeout: f64) -> bool {
        let threshold = (self.unloaded * QUEUED_LATENCY_FACTOR)
            .max(MIN_QUEUED_SECONDS)
            .min(timeout / TIMEOUT_MARGIN)
            .max(self.unloaded * NORMAL_LATENCY_FACTOR);
        self.average.min(seconds) > threshold
    }

    /// Returns whether a call that took `seconds` was about as fast as one with no queue.
    pub fn is_normal(&self, seconds: f64) -> bool {
        seconds < self.unloaded * NORMAL_LATENCY_FACTOR
    }
}
