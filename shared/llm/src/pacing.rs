//! How fast to call. Nobody knows a quota in advance and it moves, so it is felt for. No clock is read here:
//! times are seconds from any start.
//!
//! The window is the number of calls in flight. Each refusal takes one place out of it, which is the place that
//! the quota had no room for, and each success adds a small fraction of one. So it settles just above the quota,
//! with that fraction of calls refused, however many processes share it. Starts are spread evenly over a call's time.

use af_model::backoff;

/// The first call goes alone, to learn what the model accepts and whether the key works. Then this many.
const FIRST_WINDOW: f64 = 32.0;
/// What a success adds until the first sign of a limit.
const OPENING_GAIN: f64 = 1.5;
const STEADY_GAIN: f64 = 0.045;
/// A small window grows a little faster, which evens out processes that share a quota.
const FAIR_GAIN: f64 = 0.25;
const HIGHEST_STEADY_GAIN: f64 = 0.06;
/// After so many rounds with no refusal, the quota has probably risen, and the window grows ever faster.
/// A round is a call's time, and at least a second and ten calls.
const QUIET_ROUNDS: f64 = 3.0;
/// Under 1, the window means a pause between calls.
const SMALLEST_WINDOW: f64 = 0.05;
/// Starts may run this far ahead of their schedule, since a timer cannot wait less.
const SLACK: f64 = 0.004;

/// Limits that a team sets, to leave room for others.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ceilings {
    pub in_flight: f64,
    pub requests_per_second: f64,
    pub tokens_per_second: f64,
}

/// A call that has set out.
#[derive(Clone, Copy, Debug)]
pub struct Ticket {
    number: u64,
    at: f64,
    tokens: f64,
}

#[derive(Clone, Copy, Debug)]
pub enum Ending {
    /// `tokens` is 0 if the service does not say.
    Answered {
        tokens: f64,
    },
    Throttled {
        wait: Option<f64>,
        jitter: f64,
    },
    Failed,
}

#[derive(Debug)]
pub struct Pacing {
    ceilings: Ceilings,
    timeout: f64,
    /// Processes that the ceilings are divided among.
    pub workers: f64,
    pub window: f64,
    pub in_flight: usize,
    pub paused_until: f64,
    /// Calls refused one after the other.
    pub streak: u32,
    last_refused: u64,
    started: u64,
    /// Calls up to this one set out before the window was last halved.
    halved_after: u64,
    is_opening: bool,
    answered: f64,
    troubled_at: f64,
    latency: f64,
    /// The lowest that `latency` has been: a call's time with no queue.
    unloaded: f64,
    next_start: f64,
    next_under_ceilings: f64,
}

impl Pacing {
    pub fn new(ceilings: Ceilings, timeout: f64) -> Self {
        Self {
            ceilings,
            timeout,
            workers: 1.0,
            window: 1.0,
            in_flight: 0,
            paused_until: 0.0,
            streak: 0,
            last_refused: 0,
            started: 0,
            halved_after: 0,
            is_opening: true,
            answered: 0.0,
            troubled_at: 0.0,
            latency: 0.0,
            unloaded: 0.0,
            next_start: 0.0,
            next_under_ceilings: 0.0,
        }
    }

    /// Lets a call of about `tokens` set out, or says when to ask again. With `None`, that is when a call ends.
    pub fn start(&mut self, now: f64, tokens: f64) -> Result<Ticket, Option<f64>> {
        if self.in_flight as f64 + 1.0 > self.window.ceil().min(self.most_in_flight()) {
            return Err(None);
        }
        let due = self
            .paused_until
            .max(self.next_start.max(self.next_under_ceilings) - SLACK);
        if now < due {
            return Err(Some(due));
        }
        self.next_start = self.next_start.max(now) + self.latency / self.window / 1.05;
        let share =
            (1.0 / self.ceilings.requests_per_second).max(tokens / self.ceilings.tokens_per_second);
        self.next_under_ceilings = self.next_under_ceilings.max(now) + share * self.workers;
        (self.in_flight, self.started) = (self.in_flight + 1, self.started + 1);
        Ok(Ticket {
            number: self.started,
            at: now,
            tokens,
        })
    }

    /// `is_wanted` says whether other calls are waiting. A window that is not in use proves nothing, and does not grow.
    pub fn end(&mut self, now: f64, ticket: Ticket, ending: Ending, is_wanted: bool) {
        self.in_flight -= 1;
        match ending {
            Ending::Answered { tokens } => {
                if tokens > 0.0 {
                    self.next_under_ceilings +=
                        (tokens - ticket.tokens) / self.ceilings.tokens_per_second * self.workers;
                }
                self.streak = if ticket.number > self.last_refused {
                    0
                } else {
                    self.streak
                };
                self.answered(now, now - ticket.at, is_wanted);
            }
            Ending::Throttled { wait, jitter } => self.throttled(now, ticket, wait, jitter),
            Ending::Failed
                if now - ticket.at > self.timeout * 0.9 && ticket.number > self.halved_after =>
            {
                (self.halved_after, self.is_opening, self.troubled_at) = (self.started, false, now);
                self.window = (self.window / 2.0).max(1.0);
            }
            Ending::Failed => self.troubled_at = now,
        }
    }

    fn answered(&mut self, now: f64, took: f64, is_wanted: bool) {
        self.answered += 1.0;
        self.latency +=
            (took - self.latency) / self.answered.min((self.window / 4.0).clamp(5.0, 25.0));
        let has_no_queue = self.answered <= 5.0 || self.window <= 2.0;
        self.unloaded = if has_no_queue {
            self.latency
        } else {
            self.unloaded.min(self.latency)
        };
        // A service that queues never refuses. Its answers get later, and must stay well inside the timeout.
        let too_slow = (self.unloaded * 4.0)
            .max(2.0)
            .min(self.timeout / 5.0)
            .max(self.unloaded * 1.5);
        if self.answered == 1.0 && self.is_opening {
            // Few enough that even a service that takes them one by one answers them all in time.
            self.window = (self.timeout / 3.0 / took).clamp(2.0, FIRST_WINDOW);
        } else if self.latency.min(took) > too_slow {
            (self.is_opening, self.troubled_at) = (false, now);
            self.window = (self.window - 0.35).max(self.window.min(1.0));
        } else if is_wanted {
            // While the window opens, calls that are out already will wait several times as long as this one did.
            self.is_opening &= took < self.timeout / 8.0 || took < self.unloaded * 1.5;
            let steady = (STEADY_GAIN + FAIR_GAIN / self.window).min(HIGHEST_STEADY_GAIN);
            let round = self.latency.max(1.0).max(self.latency * 10.0 / self.window);
            let quiet = ((now - self.troubled_at) / round / QUIET_ROUNDS).max(1.0);
            self.window += if self.is_opening {
                (self.timeout / took / 8.0).min(OPENING_GAIN)
            } else {
                (steady * quiet.powi(2)).min(0.5) * self.place()
            };
        }
        self.window = self.window.min(self.most_in_flight());
    }

    fn throttled(&mut self, now: f64, ticket: Ticket, wait: Option<f64>, jitter: f64) {
        if std::mem::take(&mut self.is_opening) {
            // The service may have taken a burst beyond its rate, so not all that is in flight will fit again.
            self.window = self
                .window
                .min(self.in_flight as f64 * 0.9)
                .max(self.window.min(2.0));
        }
        // Calls that set out together are refused in any order.
        let follows = ticket.number <= self.last_refused + 1;
        self.streak = if follows { self.streak + 1 } else { 1 };
        (self.last_refused, self.troubled_at) = (self.last_refused.max(ticket.number), now);
        self.window = (self.window - self.place()).max(SMALLEST_WINDOW);

        // A refused call always waits as it is told. All calls do when the service is plainly shut for a while.
        let shut_for = self
            .streak
            .saturating_sub((self.window / 8.0).max(2.0) as u32);
        if shut_for > 0 || wait.is_some_and(|wait| wait > self.latency.max(1.0)) {
            let wait = wait.unwrap_or_else(|| backoff::delay(shut_for, jitter).as_secs_f64());
            self.paused_until = self.paused_until.max(now + wait);
        }
    }

    /// One call's place in the window, or less where that would be most of it.
    fn place(&self) -> f64 {
        (self.window * 0.2).min(1.0)
    }

    fn most_in_flight(&self) -> f64 {
        (self.ceilings.in_flight / self.workers).floor().max(1.0)
    }
}

#[cfg(test)]
mod tests;
