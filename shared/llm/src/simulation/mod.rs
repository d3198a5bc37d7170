//! Simulates whole nights of calls through the [`Limiter`], on Tokio's paused clock. They are
//! seeded, so they give the same figures on any machine and under any load.

mod services;
mod tests;

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use af_config::RateLimits;
use af_remote::backoff;
use futures_util::stream::{self, StreamExt};
use tokio::sync::Semaphore;
use tokio::task::{JoinSet, LocalSet};
use tokio::time::{Instant, sleep};

use self::services::{Arrival, Handling, Service};
use crate::limiter::{Limiter, Priority};

/// A process has this many calls waiting or in flight.
const MAX_OPEN_CALLS: usize = 1024;
/// These are the default settings.
const DEFAULT_LIMITS: RateLimits = RateLimits {
    max_concurrency: 512,
    max_requests_per_minute: None,
    max_tokens_per_minute: None,
};

/// What the time that a service needs for a call can depend on.
#[derive(Clone, Copy)]
struct Work {
    /// When the call arrives.
    at: f64,
}

/// Draws the seconds that a service needs for a call.
type Latency = Rc<dyn Fn(Work) -> f64>;

/// Returns what a retry header says, given the true wait.
type Header = fn(f64) -> Option<f64>;

/// A number of calls to make, and the conditions under which they are made.
#[derive(Clone)]
struct Scenario {
    service: Rc<dyn Fn() -> Service>,
    latency: Latency,
    header: Header,
    /// How long it takes to hear that a call was throttled.
    round_trip: Duration,
    calls: usize,
    /// The processes take their calls from one list.
    processes: usize,
    /// Whether the processes know how many they are, as Lambda functions do.
    shares_limits: bool,
    timeout: f64,
    limits: RateLimits,
    seed: u64,
}

/// What came of a scenario.
#[derive(Clone, Copy, Debug, Default)]
struct Figures {
    seconds: f64,
    answered: usize,
    throttled: usize,
    timed_out: usize,
    /// The most calls that the service had at one time.
    peak_in_flight: usize,
}

impl Figures {
    fn throttled_share(&self) -> f64 {
        self.throttled as f64 / (self.throttled + self.answered) as f64
    }
}

/// Returns a latency that is within 30% of `seconds`.
fn about(seconds: f64) -> Latency {
    Rc::new(move |_| seconds * (0.7 + 0.6 * fastrand::f64()))
}

impl Scenario {
    fn new(service: impl Fn() -> Service + 'static, calls: usize) -> Self {
        Self {
            service: Rc::new(service),
            latency: about(1.0),
            header: Some,
            round_trip: Duration::from_millis(2),
            calls,
            processes: 1,
            shares_limits: false,
            timeout: 120.0,
            limits: DEFAULT_LIMITS,
            seed: 0,
        }
    }

    /// Makes the calls through a limiter in each process.
    fn run(&self) -> Figures {
        self.run_with(Self::new_limiter)
    }

    /// Makes the calls with a client that has been told the right `concurrency`.
    fn run_hand_tuned(&self, concurrency: usize) -> Figures {
        let permits = concurrency / self.processes;
        self.run_with(move |_| Client::HandTuned(Semaphore::new(permits)))
    }

    fn new_limiter(&self) -> Client {
        let limiter = Limiter::new(self.limits, Duration::from_secs_f64(self.timeout));
        if self.shares_limits {
            limiter.share_limits_among(self.processes);
        }
        Client::Adaptive(Box::new(limiter))
    }

    fn run_with(&self, new_client: impl Fn(&Self) -> Client + Copy + 'static) -> Figures {
        fastrand::seed(self.seed);
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .start_paused(true)
            .build()
            .unwrap();
        LocalSet::new().block_on(&runtime, async {
            let night = Rc::new(Night::new(self.clone()));
            let mut processes = JoinSet::new();
            for _ in 0..self.processes {
                let night = Rc::clone(&night);
                processes.spawn_local(async move { night.run_process(new_client).await });
            }
            processes.join_all().await;
            let figures = night.figures.take();
            assert_eq!(figures.answered, self.calls);
            figures
        })
    }
}

enum Client {
    Adaptive(Box<Limiter>),
    /// It has a fixed concurrency, and a call keeps its permit while it waits to be repeated.
    HandTuned(Semaphore),
}

/// How one attempt at a call ended.
enum Attempt {
    Answered,
    Throttled(Option<Duration>),
    TimedOut,
}

/// A scenario that is under way.
struct Night {
    scenario: Scenario,
    service: RefCell<Service>,
    epoch: Instant,
    calls_left: Cell<usize>,
    in_flight: Cell<usize>,
    figures: RefCell<Figures>,
}

impl Night {
    fn new(scenario: Scenario) -> Self {
        Self {
            service: RefCell::new((scenario.service)()),
            epoch: Instant::now(),
            calls_left: Cell::new(scenario.calls),
            in_flight: Cell::new(0),
            figures: RefCell::default(),
            scenario,
        }
    }

    async fn run_process(&self, new_client: impl Fn(&Scenario) -> Client) {
        let client = new_client(&self.scenario);
        stream::repeat(())
            .then(|()| self.wait_until_work_is_wanted(&client))
            .take_while(|()| std::future::ready(self.take_call()))
            .for_each_concurrent(MAX_OPEN_CALLS, |()| self.complete(&client))
            .await;
    }

    /// Keeps one of several processes from taking work that another could start sooner.
    async fn wait_until_work_is_wanted(&self, client: &Client) {
        if self.scenario.processes == 1 {
            return;
        }
        // The call that was taken last must get to ask for its permit first.
        tokio::task::yield_now().await;
        match client {
            Client::Adaptive(limiter) => limiter.wait_for_idle_capacity().await,
            Client::HandTuned(permits) => drop(permits.acquire().await),
        }
    }

    fn take_call(&self) -> bool {
        let left = self.calls_left.get();
        self.calls_left.set(left.saturating_sub(1));
        left > 0
    }

    /// Repeats a call until it is answered, and waits in between as the retry layer does.
    async fn complete(&self, client: &Client) {
        let tokens = fastrand::u64(200..=1800);
        let _fixed_permit = match client {
            Client::HandTuned(permits) => permits.acquire().await.ok(),
            Client::Adaptive(_) => None,
        };
        for failures in 1.. {
            let attempt = match client {
                Client::Adaptive(limiter) => self.send_through(limiter, tokens).await,
                Client::HandTuned(_) => self.send(tokens).await,
            };
            match attempt {
                Attempt::Answered => return,
                Attempt::Throttled(Some(wait)) => sleep(wait).await,
                Attempt::Throttled(None) | Attempt::TimedOut => {
                    sleep(backoff::delay(failures, fastrand::f64())).await;
                }
            }
        }
    }

    async fn send_through(&self, limiter: &Limiter, tokens: u64) -> Attempt {
        let permit = limiter.acquire(tokens, Priority::Normal).await;
        let attempt = self.send(tokens).await;
        match attempt {
            Attempt::Answered => permit.answered(tokens),
            Attempt::Throttled(wait) => permit.throttled(wait),
            Attempt::TimedOut => drop(permit),
        }
        attempt
    }

    async fn send(&self, tokens: u64) -> Attempt {
        let at = self.epoch.elapsed().as_secs_f64();
        let tokens = tokens as f64;
        let arrival = Arrival {
            at,
            tokens,
            seconds: (self.scenario.latency)(Work { at }),
        };
        let handling = self.service.borrow_mut()(arrival);
        match handling {
            Handling::AnswerAt(end) => self.wait_for_answer(end - at).await,
            Handling::Throttle(true_wait) => {
                self.figures.borrow_mut().throttled += 1;
                sleep(self.scenario.round_trip).await;
                let wait = (self.scenario.header)(true_wait);
                Attempt::Throttled(wait.map(Duration::from_secs_f64))
            }
        }
    }

    async fn wait_for_answer(&self, seconds: f64) -> Attempt {
        let in_flight = self.in_flight.get() + 1;
        self.in_flight.set(in_flight);
        sleep(Duration::from_secs_f64(seconds.min(self.scenario.timeout))).await;
        self.in_flight.set(self.in_flight.get() - 1);

        let mut figures = self.figures.borrow_mut();
        figures.peak_in_flight = figures.peak_in_flight.max(in_flight);
        if seconds >= self.scenario.timeout {
            figures.timed_out += 1;
            return Attempt::TimedOut;
        }
        figures.answered += 1;
        figures.seconds = self.epoch.elapsed().as_secs_f64();
        Attempt::Answered
    }
}
