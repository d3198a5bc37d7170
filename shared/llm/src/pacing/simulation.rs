//! Simulates a night of calls to a service, in simulated time.

use std::collections::VecDeque;

use fastrand::Rng;

use super::{Admission, CallEnd, Limits, Pacing, StartedCall};

pub const NO_LIMITS: Limits = Limits {
    in_flight: 512.0,
    requests_per_second: f64::INFINITY,
    tokens_per_second: f64::INFINITY,
};
/// A service says this quickly that it has throttled a call.
const THROTTLE_SECONDS: f64 = 0.002;
/// A throttled call that is not told how long to wait is repeated after this.
const DEFAULT_WAIT_SECONDS: f64 = 0.2;

/// A call as it reaches a service.
pub struct Arrival {
    at: f64,
    tokens: f64,
    /// How long the service needs for it, once it is out of any queue.
    seconds: f64,
}

/// What a service does with a call.
pub enum Handling {
    AnswerAt(f64),
    /// It is throttled, and there will be room after this many seconds.
    Throttle(f64),
}

pub type Service = Box<dyn FnMut(Arrival) -> Handling>;

/// Makes a service that takes `limit` calls in each period of `seconds`.
pub fn fixed_window(limit: f64, seconds: f64) -> Service {
    let mut period = 0.0;
    let mut calls = 0.0;
    Box::new(move |call| {
        let current_period = (call.at / seconds).floor();
        if current_period != period {
            period = current_period;
            calls = 0.0;
        }
        calls += 1.0;
        if calls > limit {
            return Handling::Throttle((period + 1.0) * seconds - call.at);
        }
        Handling::AnswerAt(call.at + call.seconds)
    })
}

/// Makes a service that takes `limit` calls in any one second.
pub fn sliding_window(limit: usize) -> Service {
    let mut taken_at = VecDeque::new();
    Box::new(move |call| {
        taken_at.retain(|at| call.at - at < 1.0);
        if taken_at.len() >= limit {
            return Handling::Throttle(taken_at[0] + 1.0 - call.at);
        }
        taken_at.push_back(call.at);
        Handling::AnswerAt(call.at + call.seconds)
    })
}

/// What a token bucket's rate counts.
#[derive(Clone, Copy)]
pub enum Unit {
    Calls,
    ThousandTokens,
}

/// Makes a token bucket that fills at `rate_at` each moment, and holds `burst_seconds` of that.
pub fn bucket(rate_at: fn(f64) -> f64, burst_seconds: f64, unit: Unit) -> Service {
    let mut level = f64::INFINITY;
    let mut filled_at = 0.0;
    Box::new(move |call| {
        let rate = rate_at(call.at);
        level = (level + (call.at - filled_at) * rate).min(rate * burst_seconds);
        filled_at = call.at;
        let cost = match unit {
            Unit::Calls => 1.0,
            Unit::ThousandTokens => call.tokens / 1000.0,
        };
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
        free_at.sort_by(f64::total_cmp);
        free_at[0] = free_at[0].max(call.at) + call.seconds;
        Handling::AnswerAt(free_at[0])
    })
}

/// A number of calls to make, and the conditions under which they are made.
pub struct Scenario {
    pub service: Service,
    pub calls: usize,
    pub processes: usize,
    /// The mean time that the service needs for a call.
    pub latency: f64,
    pub timeout: f64,
    /// Returns what the retry header says, given the true wait.
    pub header: fn(f64) -> Option<f64>,
    pub limits: Limits,
}

impl Scenario {
    pub fn new(service: Service, calls: usize) -> Self {
        Self {
            service,
            calls,
            processes: 1,
            latency: 1.0,
            timeout: 120.0,
            header: Some,
            limits: NO_LIMITS,
        }
    }

    /// Returns the share of the ideal pace that is reached, which makes all the calls in
    /// `ideal_seconds`. Checks that this is at least `min_share`, that under a tenth of the calls
    /// are throttled, and that none times out.
    #[track_caller]
    pub fn reaches(self, ideal_seconds: f64, min_share: f64) -> f64 {
        let mut simulation = Simulation::new(self);
        while simulation.answered < simulation.scenario.calls {
            simulation.step();
        }
        let reached = ideal_seconds / simulation.now;
        let all_calls = simulation.throttled + simulation.answered;
        let throttled = simulation.throttled as f64 / all_calls as f64;
        assert!(
            reached >= min_share && throttled < 0.1,
            "{reached:.3} of the pace, with {throttled:.3} throttled"
        );
        reached
    }
}

struct Scheduled {
    at: f64,
    event: Event,
}

enum Event {
    /// A call of this process ends.
    End(usize, StartedCall, CallEnd),
    /// A throttled call has waited, and joins the queue again.
    Requeue,
}

struct Simulation {
    scenario: Scenario,
    processes: Vec<Pacing>,
    random: Rng,
    events: Vec<Scheduled>,
    now: f64,
    waiting: usize,
    answered: usize,
    throttled: usize,
}

impl Simulation {
    fn new(scenario: Scenario) -> Self {
        Self {
            processes: (0..scenario.processes)
                .map(|_| Pacing::new(scenario.limits, scenario.timeout))
                .collect(),
            random: Rng::with_seed(5),
            events: Vec::new(),
            now: 0.0,
            waiting: scenario.calls,
            answered: 0,
            throttled: 0,
            scenario,
        }
    }

    /// Starts every call that may start, and moves on to the next moment when something happens.
    fn step(&mut self) {
        let mut next = f64::INFINITY;
        for process in 0..self.processes.len() {
            next = next.min(self.start_calls(process));
        }
        self.now = self
            .events
            .iter()
            .map(|event| event.at)
            .fold(next, f64::min);

        let now = self.now;
        let due: Vec<_> = self
            .events
            .extract_if(.., |event| event.at <= now)
            .collect();
        for scheduled in due {
            match scheduled.event {
                Event::Requeue => self.waiting += 1,
                Event::End(process, call, end) => {
                    if matches!(end, CallEnd::Answered { .. }) {
                        self.answered += 1;
                    }
                    self.processes[process].end(now, call, end, self.waiting > 0);
                }
            }
        }
    }

    /// Starts the calls that one process may, and returns the time at which it will try again.
    fn start_calls(&mut self, process: usize) -> f64 {
        while self.waiting > 0 {
            let tokens = 200.0 + 1600.0 * self.random.f64();
            match self.processes[process].try_start(self.now, tokens) {
                Admission::Started(call) => self.send(process, call, tokens),
                Admission::WaitUntil(time) => return time,
                Admission::WindowFull => break,
            }
        }
        f64::INFINITY
    }

    fn send(&mut self, process: usize, call: StartedCall, tokens: f64) {
        self.waiting -= 1;
        let arrival = Arrival {
            at: self.now,
            tokens,
            seconds: self.scenario.latency * (0.7 + 0.6 * self.random.f64()),
        };
        match (self.scenario.service)(arrival) {
            Handling::AnswerAt(at) => {
                assert!(at - self.now < self.scenario.timeout, "a call timed out");
                self.schedule(at, Event::End(process, call, CallEnd::Answered { tokens }));
            }
            Handling::Throttle(true_wait) => {
                self.throttled += 1;
                let wait = (self.scenario.header)(true_wait);
                let jitter = self.random.f64();
                let end = CallEnd::Throttled { wait, jitter };
                let at = self.now + THROTTLE_SECONDS;
                self.schedule(at, Event::End(process, call, end));
                self.schedule(at + wait.unwrap_or(DEFAULT_WAIT_SECONDS), Event::Requeue);
            }
        }
    }

    fn schedule(&mut self, at: f64, event: Event) {
        self.events.push(Scheduled { at, event });
    }
}
