//! Tells the throttles of a full quota from those that a service hands out at random.
//!
//! AIMD alone would shrink the window for ever if more calls were throttled at random than its
//! increase makes up for. So each time that throttles have shrunk it by a good part, the next few
//! calls are sent at once, right after a throttle. A full quota throttles most of that *burst*,
//! however many processes have filled it. If the burst is answered, more concurrency still brings
//! more throughput, and the window gets back what it has lost.
//!
//! Learning the random share, and allowing for it, would not work for processes that share a quota.
//! Each would take the throttles that the others cause for random, and they would outbid each other.

use super::{StartedCall, step};

/// A check is due when the window has fallen by this share.
const MIN_FALL_SHARE: f64 = 0.2;
/// It must also have fallen by this many steps, because a small window often moves that far.
const MIN_FALL_STEPS: f64 = 10.0;
/// A burst has this many calls. A longer one would tell more, but a full quota throttles them all.
const BURST_CALLS: u64 = 6;
/// The quota is full if this many more of them are throttled than the usual share explains.
const MIN_EXCESS_THROTTLES: f64 = 3.0;
/// The window is restored after this many bursts in a row are answered. One can be luck.
const PASSES_TO_RESTORE: u32 = 2;
/// Each further one also grows it by this factor, since random throttles leave AIMD no increase.
const GROWTH_FACTOR: f64 = 1.25;

/// A few calls that start at once.
#[derive(Debug)]
struct Burst {
    /// Its calls are the ones that follow the call with this number.
    after: u64,
    /// The quota is full if this many are throttled.
    throttles_to_confirm: u64,
    throttled: u64,
    answered: u64,
}

#[derive(Debug, Default)]
pub struct QuotaCheck {
    burst: Option<Burst>,
    /// The largest window since the last burst.
    fallen_from: f64,
    /// The largest window since the quota was last found to be full.
    peak: f64,
    /// How many bursts in a row have been answered.
    passes: u32,
}

impl QuotaCheck {
    /// Returns whether the call with this number belongs to a burst, and so need not be spaced.
    pub fn includes(&self, number: u64) -> bool {
        match &self.burst {
            Some(burst) => number > burst.after && number <= burst.after + BURST_CALLS,
            None => false,
        }
    }

    /// Takes in a throttled call, and begins a burst after the call `last_started` if one is due.
    pub fn record_throttle(
        &mut self,
        call: StartedCall,
        window: f64,
        usual_share: f64,
        last_started: u64,
    ) {
        self.fallen_from = self.fallen_from.max(window);
        self.peak = self.peak.max(window);
        if let Some(burst) = self.burst_of(call) {
            burst.throttled += 1;
            if burst.throttled >= burst.throttles_to_confirm {
                self.confirm_quota();
            }
        } else if self.burst.is_none() && self.is_due(window) {
            let usual_throttles = usual_share * BURST_CALLS as f64;
            self.burst = Some(Burst {
                after: last_started,
                throttles_to_confirm: (usual_throttles + MIN_EXCESS_THROTTLES).round() as u64,
                throttled: 0,
                answered: 0,
            });
        }
    }

    fn is_due(&self, window: f64) -> bool {
        let min_fall = (self.fallen_from * MIN_FALL_SHARE).max(MIN_FALL_STEPS * step(window));
        window <= (self.fallen_from - min_fall).max(super::MIN_WINDOW)
    }

    /// Takes in an answered call. Returns the window to go back to, if the throttles were random.
    pub fn record_answer(&mut self, call: StartedCall, window: f64) -> Option<f64> {
        let burst = self.burst_of(call)?;
        burst.answered += 1;
        let could_be_throttled = BURST_CALLS - burst.answered;
        if could_be_throttled >= burst.throttles_to_confirm {
            return None;
        }
        self.burst = None;
        self.fallen_from = window;
        self.passes += 1;
        match self.passes {
            ..PASSES_TO_RESTORE => None,
            PASSES_TO_RESTORE => Some(self.peak),
            _ => Some(self.peak * GROWTH_FACTOR),
        }
    }

    /// Takes in a call that failed. Its burst tells nothing, so the next throttle begins another.
    pub fn record_failure(&mut self, call: StartedCall) {
        if self.includes(call.number) {
            self.burst = None;
        }
    }

    /// Accepts that the quota is full, so that what the window has lost is not given back.
    pub fn confirm_quota(&mut self) {
        *self = Self::default();
    }

    fn burst_of(&mut self, call: StartedCall) -> Option<&mut Burst> {
        if !self.includes(call.number) {
            return None;
        }
        self.burst.as_mut()
    }
}
