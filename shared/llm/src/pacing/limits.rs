//! Keeps calls within the limits that a team has set, whatever the service would allow.

use af_config::RateLimits;

/// The team's limits, for all processes together. A rate with no limit is infinite.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limits {
    pub in_flight: f64,
    pub requests_per_second: f64,
    pub tokens_per_second: f64,
}

impl From<RateLimits> for Limits {
    fn from(limits: RateLimits) -> Self {
        Self {
            in_flight: limits.max_concurrency as f64,
            requests_per_second: per_second(limits.max_requests_per_minute),
            tokens_per_second: per_second(limits.max_tokens_per_minute),
        }
    }
}

fn per_second(per_minute: Option<usize>) -> f64 {
    match per_minute {
        Some(limit) => limit as f64 / 60.0,
        None => f64::INFINITY,
    }
}

/// This process's share of the limits. It is a leaky bucket: each call moves the earliest start of
/// the next one back by the time that it takes up at the allowed rate.
#[derive(Debug)]
pub struct LimitShare {
    limits: Limits,
    /// The number of processes that the limits are divided among.
    pub workers: f64,
    /// The earliest time at which the next call may start.
    pub next_start: f64,
}

impl LimitShare {
    pub fn new(limits: Limits) -> Self {
        Self {
            limits,
            workers: 1.0,
            next_start: 0.0,
        }
    }

    /// Lowers each limit to that in `other`, if that is lower.
    pub fn tighten(&mut self, other: Limits) {
        let own = self.limits;
        self.limits = Limits {
            in_flight: own.in_flight.min(other.in_flight),
            requests_per_second: own.requests_per_second.min(other.requests_per_second),
            tokens_per_second: own.tokens_per_second.min(other.tokens_per_second),
        };
    }

    /// Returns how many calls this process may have in flight, which is at least one.
    pub fn max_in_flight(&self) -> f64 {
        (self.limits.in_flight / self.workers).floor().max(1.0)
    }

    /// Accounts for a call that starts at `now`, with an estimate of its tokens.
    pub fn record_start(&mut self, now: f64, estimated_tokens: f64) {
        let seconds_by_requests = 1.0 / self.limits.requests_per_second;
        let seconds_by_tokens = estimated_tokens / self.limits.tokens_per_second;
        let seconds = seconds_by_requests.max(seconds_by_tokens);
        self.next_start = self.next_start.max(now) + seconds * self.workers;
    }

    /// Replaces a call's estimate with the tokens that it really used.
    pub fn correct_estimate(&mut self, estimated_tokens: f64, used_tokens: f64) {
        let seconds = (used_tokens - estimated_tokens) / self.limits.tokens_per_second;
        self.next_start += seconds * self.workers;
    }
}
