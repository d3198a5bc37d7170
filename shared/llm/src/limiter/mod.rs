//! Makes calls wait in a queue until [`Pacing`] lets them start. It is a semaphore whose size
//! changes, and it adds the clock and the waiting that `Pacing` leaves out.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use af_config::RateLimits;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep_until, timeout_at};

use crate::pacing::{Admission, CallEnd, Pacing, StartedCall};

/// How fast calls are being made at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pace {
    /// The number of calls that may be in flight.
    pub window: usize,
    /// The number of calls that are waiting to start.
    pub waiting: usize,
    /// The number of calls that the service has throttled so far.
    pub throttled: u64,
    /// How much longer all calls are paused because of throttling.
    pub paused_for: Duration,
}

/// Which of the waiting calls start first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Priority {
    Normal,
    /// The call reads what an earlier one has cached, which the provider keeps for only minutes,
    /// or other calls are waiting for its answer.
    High,
}

pub struct Limiter {
    pacing: Mutex<Pacing>,
    /// The times that `pacing` works with are seconds since this.
    epoch: Instant,
    /// The call at the head of the queue holds this. Tokio's mutex is fair, so it is the queue.
    queue: tokio::sync::Mutex<()>,
    /// Calls of normal priority queue here first, so that only one of them is in `queue`.
    normal_queue: tokio::sync::Mutex<()>,
    /// This is the queue of those who wait for idle capacity, so that one is told at a time.
    idle_queue: tokio::sync::Mutex<()>,
    /// This wakes the head of `queue` when a call has ended.
    call_ended: Notify,
    /// This wakes the head of `idle_queue` when a call has ended or has left `queue`.
    load_fell: Notify,
    /// Each [`Hold`] is a receiver, so the channel is closed exactly when there is none.
    holds: watch::Sender<()>,
    waiting: AtomicUsize,
    throttled: AtomicU64,
}

/// Keeps any call from starting until it is dropped.
pub struct Hold {
    _receiver: watch::Receiver<()>,
}

/// The permission for one call to be in flight. If it is dropped without a report, the call counts
/// as failed.
pub struct Permit<'a> {
    limiter: &'a Limiter,
    call: StartedCall,
    end: CallEnd,
}

impl Limiter {
    pub fn new(limits: RateLimits, call_timeout: Duration) -> Self {
        Self {
            pacing: Mutex::new(Pacing::new(limits.into(), call_timeout.as_secs_f64())),
            epoch: Instant::now(),
            queue: tokio::sync::Mutex::default(),
            normal_queue: tokio::sync::Mutex::default(),
            idle_queue: tokio::sync::Mutex::default(),
            call_ended: Notify::new(),
            load_fell: Notify::new(),
            holds: watch::Sender::default(),
            waiting: AtomicUsize::new(0),
            throttled: AtomicU64::new(0),
        }
    }

    /// Waits until a call of about `tokens` may start. Calls of one priority start in the order in
    /// which they ask.
    pub async fn acquire(&self, tokens: u64, priority: Priority) -> Permit<'_> {
        let _waiting = WaitingGuard::new(self);
        let _head_of_normal_queue = match priority {
            Priority::Normal => Some(self.normal_queue.lock().await),
            Priority::High => None,
        };
        let _head_of_queue = self.queue.lock().await;
        loop {
            self.holds.closed().await;
            let admission = self.pacing().try_start(self.now(), tokens as f64);
            match admission {
                Admission::Started(call) => {
                    return Permit {
                        limiter: self,
                        call,
                        end: CallEnd::Failed,
                    };
                }
                Admission::WaitUntil(time) => {
                    // The end of a call can bring that time forward.
                    let _ = timeout_at(self.instant_at(time), self.call_ended.notified()).await;
                }
                Admission::WindowFull => self.call_ended.notified().await,
            }
        }
    }

    /// Returns whether there is room for another call, and no call is waiting to take it.
    fn has_idle_capacity(&self) -> bool {
        let is_held = !self.holds.is_closed();
        let has_queue = self.waiting.load(Ordering::Relaxed) > 0;
        !is_held && !has_queue && self.pacing().has_room(self.now())
    }

    /// Waits until there is idle capacity. Those who wait are told one at a time, in order.
    pub async fn wait_for_idle_capacity(&self) {
        let _head_of_queue = self.idle_queue.lock().await;
        loop {
            self.holds.closed().await;
            if self.has_idle_capacity() {
                return;
            }
            let paused_until = self.pacing().paused_until();
            if self.now() < paused_until {
                sleep_until(self.instant_at(paused_until)).await;
            } else {
                self.load_fell.notified().await;
            }
        }
    }

    /// Keeps any call from starting until the returned value is dropped.
    pub fn hold(&self) -> Hold {
        Hold {
            _receiver: self.holds.subscribe(),
        }
    }

    /// Divides the team's limits by the number of processes that each have a limiter.
    pub fn share_limits_among(&self, workers: usize) {
        self.pacing().share_limits_among(workers);
    }

    /// Lowers each of the team's limits, and the timeout, to the given one if that is lower.
    pub fn tighten(&self, limits: RateLimits, call_timeout: Duration) {
        self.pacing()
            .tighten(limits.into(), call_timeout.as_secs_f64());
    }

    /// Ends any pause and finds the pace again, because the latest throttles were not about load.
    pub fn forget_throttles(&self) {
        self.pacing().forget_throttles();
    }

    /// Returns how many calls in a row the service has throttled.
    pub fn consecutive_throttles(&self) -> u32 {
        self.pacing().consecutive_throttles()
    }

    /// Returns whether the service has ever throttled a call.
    pub fn has_been_throttled(&self) -> bool {
        self.throttled.load(Ordering::Relaxed) > 0
    }

    pub fn pace(&self) -> Pace {
        let pacing = self.pacing();
        let seconds_left = pacing.paused_until() - self.now();
        Pace {
            window: pacing.max_in_flight(),
            waiting: self.waiting.load(Ordering::Relaxed),
            throttled: self.throttled.load(Ordering::Relaxed),
            paused_for: Duration::try_from_secs_f64(seconds_left).unwrap_or_default(),
        }
    }

    fn now(&self) -> f64 {
        self.epoch.elapsed().as_secs_f64()
    }

    /// Converts one of `pacing`'s times. It rounds up, because waking a nanosecond early would spin
    /// for ever on the paused clock of a test.
    fn instant_at(&self, time: f64) -> Instant {
        self.epoch + Duration::from_secs_f64(time) + Duration::from_nanos(1)
    }

    fn pacing(&self) -> MutexGuard<'_, Pacing> {
        self.pacing.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Permit<'_> {
    /// Releases the permit of a call that was answered, and used `tokens`.
    pub fn answered(mut self, tokens: u64) {
        self.end = CallEnd::Answered {
            tokens: tokens as f64,
        };
    }

    /// Releases the permit of a call that was throttled, and was asked to `wait`.
    pub fn throttled(mut self, wait: Option<Duration>) {
        self.limiter.throttled.fetch_add(1, Ordering::Relaxed);
        self.end = CallEnd::Throttled {
            wait: wait.map(|wait| wait.as_secs_f64()),
            jitter: fastrand::f64(),
        };
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        let limiter = self.limiter;
        let has_demand = limiter.waiting.load(Ordering::Relaxed) > 0;
        limiter
            .pacing()
            .end(limiter.now(), self.call, self.end, has_demand);
        limiter.call_ended.notify_one();
        limiter.load_fell.notify_one();
    }
}

/// Counts a call as waiting until it starts or is cancelled.
struct WaitingGuard<'a>(&'a Limiter);

impl<'a> WaitingGuard<'a> {
    fn new(limiter: &'a Limiter) -> Self {
        limiter.waiting.fetch_add(1, Ordering::Relaxed);
        Self(limiter)
    }
}

impl Drop for WaitingGuard<'_> {
    fn drop(&mut self) {
        self.0.waiting.fetch_sub(1, Ordering::Relaxed);
        self.0.load_fell.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_call_of_high_priority_waits_for_at_most_one_normal_call() {
        let limits = RateLimits {
            max_concurrency: 1,
            max_requests_per_minute: None,
            max_tokens_per_minute: None,
        };
        let limiter = Limiter::new(limits, Duration::from_secs(120));
        let started = Mutex::new(String::new());
        let call = async |name, priority| {
            let permit = limiter.acquire(1, priority).await;
            started.lock().unwrap().push(name);
            tokio::time::sleep(Duration::from_secs(1)).await;
            permit.answered(1);
        };
        let normal = "abcd".chars().map(|name| call(name, Priority::Normal));
        let high = "XY".chars().map(|name| call(name, Priority::High));
        join_all(normal.chain(high)).await;
        assert_eq!(*started.lock().unwrap(), "abXYcd");
    }
}
