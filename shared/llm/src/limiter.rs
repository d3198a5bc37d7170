//! How many calls are in flight. Nobody knows a quota in advance and it moves, so the number doubles
//! until the service throttles, is then cut, and creeps up again.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::Instant;

/// The first call goes alone, to learn what the model accepts and whether the key works. Then this many.
const AFTER_FIRST: f64 = 16.0;
const CUT: f64 = 0.7;

/// What a person watching would want to know.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pace {
    pub in_flight: usize,
    pub throttled: u64,
    /// How much longer the service has asked us to wait.
    pub paused_for: Duration,
}

pub struct Limiter {
    permits: Semaphore,
    ceiling: f64,
    state: Mutex<State>,
}

struct State {
    /// Processes that the ceiling is divided among.
    workers: f64,
    limit: f64,
    /// Permits in existence. Those over the limit are destroyed as they come back.
    issued: usize,
    in_flight: usize,
    /// Cuts so far. Calls that set out before the last one say nothing about the new limit.
    cuts: u64,
    throttled: u64,
    paused_until: Instant,
}

pub struct Permit<'a> {
    limiter: &'a Limiter,
    cuts: u64,
}

impl Limiter {
    pub fn new(ceiling: usize) -> Self {
        let state = State {
            workers: 1.0,
            limit: 1.0,
            issued: 1,
            in_flight: 0,
            cuts: 0,
            throttled: 0,
            paused_until: Instant::now(),
        };
        Self { permits: Semaphore::new(1), ceiling: ceiling as f64, state: Mutex::new(state) }
    }

    /// First come, first served.
    pub async fn acquire(&self) -> Permit<'_> {
        if let Ok(permit) = self.permits.acquire().await {
            permit.forget();
        }
        self.state().in_flight += 1;
        let mut permit = Permit { limiter: self, cuts: 0 };
        loop {
            let (until, cuts) = {
                let state = self.state();
                (state.paused_until, state.cuts)
            };
            if until <= Instant::now() {
                permit.cuts = cuts;
                return permit;
            }
            tokio::time::sleep_until(until).await;
        }
    }

    pub fn share_among(&self, workers: usize) {
        self.state().workers = workers.max(1) as f64;
    }

    pub fn pace(&self) -> Pace {
        let state = self.state();
        Pace {
            in_flight: state.in_flight,
            throttled: state.throttled,
            paused_for: state.paused_until - Instant::now(),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Permit<'_> {
    pub fn succeeded(self) {
        let mut state = self.limiter.state();
        let grown = if state.cuts == 0 {
            (state.limit + 1.0).max(AFTER_FIRST)
        } else {
            state.limit + 0.05_f64.max(1.0 / state.limit)
        };
        state.limit = grown.min(self.limiter.ceiling / state.workers).max(1.0);
    }

    /// Holds every call back for `wait`.
    pub fn throttled(self, wait: Duration) {
        let mut state = self.limiter.state();
        state.throttled += 1;
        state.paused_until = state.paused_until.max(Instant::now() + wait);
        if self.cuts == state.cuts {
            state.cuts += 1;
            state.limit = (state.limit.min(state.in_flight as f64) * CUT).max(1.0);
        }
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        let mut state = self.limiter.state();
        state.in_flight -= 1;
        let others = state.issued - 1;
        let returned = (state.limit as usize).saturating_sub(others);
        state.issued = others + returned;
        self.limiter.permits.add_permits(returned);
    }
}
