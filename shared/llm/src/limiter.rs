//! Makes calls wait their turn, as [`crate::pacing`] decides.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use af_config::JudgeSettings;
use tokio::sync::{Notify, watch};
use tokio::time::Instant;

use crate::pacing::{Ceilings, Ending, Pacing, Ticket};

/// How the calls are going.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pace {
    /// Calls that may be in flight, and calls that wait for a place.
    pub window: usize,
    pub waiting: usize,
    pub throttled: u64,
    /// How much longer the service has asked us to wait.
    pub paused_for: Duration,
}

pub struct Limiter {
    pacing: Mutex<Pacing>,
    began: Instant,
    /// Held by the call at the head of the queue.
    head: tokio::sync::Mutex<()>,
    ended: Notify,
    /// No call starts while it has a receiver.
    holds: watch::Sender<()>,
    waiting: AtomicUsize,
    throttled: AtomicU64,
}

/// No call starts until it is dropped.
pub struct Hold {
    _receiver: watch::Receiver<()>,
}

/// A call's place. If it is just dropped, the call has failed.
pub struct Permit<'a> {
    limiter: &'a Limiter,
    ticket: Ticket,
    ending: Ending,
}

impl Limiter {
    pub fn new(judge: &JudgeSettings) -> Self {
        let per_second =
            |per_minute: Option<usize>| per_minute.map_or(f64::INFINITY, |most| most as f64 / 60.0);
        let ceilings = Ceilings {
            in_flight: judge.max_concurrency as f64,
            requests_per_second: per_second(judge.max_requests_per_minute),
            tokens_per_second: per_second(judge.max_tokens_per_minute),
        };
        Self {
            pacing: Mutex::new(Pacing::new(ceilings, judge.timeout.as_secs_f64())),
            began: Instant::now(),
            head: tokio::sync::Mutex::default(),
            ended: Notify::new(),
            holds: watch::Sender::default(),
            waiting: AtomicUsize::new(0),
            throttled: AtomicU64::new(0),
        }
    }

    /// First come, first served.
    pub async fn acquire(&self, tokens: u64) -> Permit<'_> {
        let _counted = Waiting::count(&self.waiting);
        let _head = self.head.lock().await;
        loop {
            self.holds.closed().await;
            let started = self.pacing().start(self.now(), tokens as f64);
            match started {
                Ok(ticket) => {
                    return Permit {
                        limiter: self,
                        ticket,
                        ending: Ending::Failed,
                    };
                }
                Err(Some(due)) => {
                    tokio::time::sleep_until(self.began + Duration::from_secs_f64(due)).await
                }
                Err(None) => self.ended.notified().await,
            }
        }
    }

    pub fn hold(&self) -> Hold {
        Hold {
            _receiver: self.holds.subscribe(),
        }
    }

    pub fn share_among(&self, workers: usize) {
        self.pacing().workers = workers.max(1) as f64;
    }

    pub fn refused_in_a_row(&self) -> u32 {
        self.pacing().streak
    }

    pub fn pace(&self) -> Pace {
        let pacing = self.pacing();
        Pace {
            window: pacing.window.ceil() as usize,
            waiting: self.waiting.load(Ordering::Relaxed),
            throttled: self.throttled.load(Ordering::Relaxed),
            paused_for: Duration::try_from_secs_f64(pacing.paused_until - self.now())
                .unwrap_or_default(),
        }
    }

    fn now(&self) -> f64 {
        self.began.elapsed().as_secs_f64()
    }

    fn pacing(&self) -> MutexGuard<'_, Pacing> {
        self.pacing.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Permit<'_> {
    pub fn answered(mut self, tokens: u64) {
        self.ending = Ending::Answered {
            tokens: tokens as f64,
        };
    }

    pub fn throttled(mut self, wait: Option<Duration>) {
        self.limiter.throttled.fetch_add(1, Ordering::Relaxed);
        self.ending = Ending::Throttled {
            wait: wait.map(|wait| wait.as_secs_f64()),
            jitter: fastrand::f64(),
        };
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        let limiter = self.limiter;
        let is_wanted = limiter.waiting.load(Ordering::Relaxed) > 0;
        limiter
            .pacing()
            .end(limiter.now(), self.ticket, self.ending, is_wanted);
        limiter.ended.notify_one();
    }
}

/// Counts a call until it gets its place or gives up.
struct Waiting<'a>(&'a AtomicUsize);

impl<'a> Waiting<'a> {
    fn count(waiting: &'a AtomicUsize) -> Self {
        waiting.fetch_add(1, Ordering::Relaxed);
        Self(waiting)
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}
