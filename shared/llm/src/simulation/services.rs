//! The simulated services: quotas, queues and faults, which can be combined.

use std::collections::VecDeque;

/// A call as it reaches a service.
#[derive(Clone, Copy)]
pub struct Arrival {
    pub at: f64,
    pub tokens: f64,
    /// How long the service needs for it, once it is out of any queue.
    pub seconds: f64,
}

/// What a service does with a call.
pub enum Handling {
    AnswerAt(f64),
    /// It is throttled, and there will be room after this many seconds.
    Throttle(f64),
}

pub type Service = Box<dyn FnMut(Arrival) -> Handling>;

/// Makes a service that works on every call at once.
pub fn unlimited() -> Service {
    Box::new(|call| Handling::AnswerAt(call.at + call.seconds))
}

/// Makes a service that takes `limit` calls in each period of `seconds`.
pub fn fixed_window(limit: f64, seconds: f64) -> Service {
    changing_fixed_window(move |_| limit, seconds, Unit::Calls)
}

/// Makes a service that takes `limit_at` that moment in each period of `seconds`.
pub fn changing_fixed_window(
    limit_at: impl Fn(f64) -> f64 + 'static,
    seconds: f64,
    unit: Unit,
) -> Service {
    let mut period = 0.0;
    let mut used = 0.0;
    Box::new(move |call| {
        let current_period = (call.at / seconds).floor();
        if current_period != period {
            period = current_period;
            used = 0.0;
        }
        if used + unit.cost(call) > limit_at(call.at) {
            return Handling::Throttle((period + 1.0) * seconds - call.at);
        }
        used += unit.cost(call);
        Handling::AnswerAt(call.at + call.seconds)
    })
}

/// Makes a service that takes `limit` calls in any one second.
pub fn sliding_window(limit: usize) -> Service {
    let mut taken_at = VecDeque::new();
    Box::new(move |call| {
        while taken_at.front().is_some_and(|at| call.at - at >= 1.0) {
            taken_at.pop_front();
        }
        if taken_at.len() >= limit {
            return Handling::Throttle(taken_at[0] + 1.0 - call.at);
        }
        taken_at.push_back(call.at);
        Handling::AnswerAt(call.at + call.seconds)
    })
}

/// What a quota counts.
#[derive(Clone, Copy)]
pub enum Unit {
    Calls,
    ThousandTokens,
}

impl Unit {
    fn cost(self, call: Arrival) -> f64 {
        match self {
            Self::Calls => 1.0,
            Self::ThousandTokens => call.tokens / 1000.0,
        }
    }
}

/// Makes a token bucket that fills at `rate_at` each moment, and holds `burst_seconds` of that.
pub fn bucket(rate_at: fn(f64) -> f64, burst_seconds: f64, unit: Unit) -> Service {
    let mut level = f64::INFINITY;
    let mut filled_at = 0.0;
    Box::new(move |call| {
        let rate = rate_at(call.at);
        level = (level + (call.at - filled_at) * rate).min(rate * burst_seconds);
        filled_at = call.at;
        let cost = unit.cost(call);
        if level < cost {
            return Handling::Throttle((cost - level) / rate);
        }
        level -= cost;
        Handling::AnswerAt(call.at + call.seconds)
    })
}

/// Makes a service that works on `slots` calls at a time, and queues the rest.
pub fn queue(slots: usize) -> Service {
    let mut free_at = vec![0.0_f64; slots];
    Box::new(move |call| {
        let slot = free_at.iter_mut().min_by(|a, b| a.total_cmp(b)).unwrap();
        *slot = slot.max(call.at) + call.seconds;
        Handling::AnswerAt(*slot)
    })
}

/// Makes a service that works on `slots` calls at a time, and throttles the rest.
pub fn concurrency_quota(slots: usize) -> Service {
    let mut ends = Vec::new();
    Box::new(move |call| {
        ends.retain(|end| *end > call.at);
        if ends.len() >= slots {
            return Handling::Throttle(1.0);
        }
        ends.push(call.at + call.seconds);
        Handling::AnswerAt(call.at + call.seconds)
    })
}

/// Throttles a `share` of the calls at random, and passes the others to `service`.
pub fn throttling_at_random(share: f64, mut service: Service) -> Service {
    Box::new(move |call| {
        if fastrand::f64() < share {
            return Handling::Throttle(1.0);
        }
        service(call)
    })
}
