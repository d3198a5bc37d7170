//! Counts what each call of one run uses, and holds the run to its budget.

use std::sync::{Mutex, MutexGuard, PoisonError};

use af_config::Billing;
use af_model::fault::{FaultKind, Result};
use af_model::judging::{Budget, Spend, Usage};
use af_model::time::Time;
use chrono::Utc;

/// The bill of one run, as far as this process knows it.
///
/// Several processes can work on a run. Each adds what [`Meter::report`] returns to the bill in the
/// ledger, and learns what the others have spent through [`Meter::catch_up`].
#[derive(Default)]
pub struct Meter {
    billing: Billing,
    state: Mutex<MeterState>,
}

#[derive(Default)]
struct MeterState {
    /// What this process has spent and reported.
    reported: Spend,
    /// What it has spent since. Each call is priced by itself, because calls differ in their tier.
    unreported: Spend,
    /// What other processes and earlier attempts have spent on the run.
    spent_elsewhere: Spend,
    /// The estimated prompt tokens of the calls in flight.
    reserved_tokens: u64,
    run_start: Option<Time>,
}

/// The part of the budget that a call in flight holds. Dropping it releases that part.
pub(crate) struct Reservation<'a> {
    meter: &'a Meter,
    tokens: u64,
}

impl Meter {
    /// Makes a meter on which nothing has been spent.
    pub fn new(billing: Billing) -> Self {
        Self {
            billing,
            state: Mutex::default(),
        }
    }

    /// Says when the run started, which decides how long its calls may use the flex tier. Without
    /// this, the run starts with its first call.
    pub fn set_run_start(&self, time: Time) {
        self.state().run_start = Some(time);
    }

    pub(crate) fn run_start(&self) -> Time {
        *self.state().run_start.get_or_insert_with(Utc::now)
    }

    /// Returns whether the run has a limit on its tokens or its cost.
    pub fn has_budget(&self) -> bool {
        self.billing.budget != Budget::default()
    }

    /// Returns what has been spent since the last report.
    pub fn report(&self) -> Spend {
        let mut state = self.state();
        // With prices, even no calls have a cost.
        let mut unreported = self.priced(Usage::default());
        unreported += std::mem::take(&mut state.unreported);
        state.reported += unreported;
        unreported
    }

    /// Takes in what others have spent. `recorded` is the run's whole bill, which includes all that
    /// this meter has reported.
    pub fn catch_up(&self, recorded: Spend) {
        let mut state = self.state();
        let ours = state.reported;
        let our_cost = ours.cost.unwrap_or(0.0);
        let theirs = Spend {
            usage: recorded.usage - ours.usage,
            cost: recorded.cost.map(|cost| (cost - our_cost).max(0.0)),
        };
        // Concurrent batches can bring their readings out of order, and a bill only grows.
        if theirs.usage.calls > state.spent_elsewhere.usage.calls {
            state.spent_elsewhere = theirs;
        }
    }

    /// Reserves the estimated prompt of a call. Fails if the budget has been reached, counting the
    /// prompts that are in flight.
    pub(crate) fn reserve(&self, tokens: u64) -> Result<Reservation<'_>> {
        let mut state = self.state();
        let mut committed = self.priced(Usage {
            prompt_tokens: state.reserved_tokens,
            ..Usage::default()
        });
        committed += state.reported;
        committed += state.unreported;
        committed += state.spent_elsewhere;
        if self.billing.budget.is_reached(&committed) {
            return Err(FaultKind::QuotaSpent.because(
                "the run has reached its budget. Raise RUN_MAX_TOKENS or RUN_MAX_COST \
                 and run again; recorded verdicts are kept",
            ));
        }
        state.reserved_tokens += tokens;
        Ok(Reservation {
            meter: self,
            tokens,
        })
    }

    /// Records what one call used.
    pub(crate) fn charge(&self, usage: Usage) {
        self.state().unreported += self.priced(usage);
    }

    fn priced(&self, usage: Usage) -> Spend {
        Spend::new(usage, self.billing.prices)
    }

    fn state(&self) -> MutexGuard<'_, MeterState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Reservation<'_> {
    /// Records what the call used, in place of the estimate.
    pub fn charge(self, usage: Usage) {
        self.meter.charge(usage);
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        self.meter.state().reserved_tokens -= self.tokens;
    }
}
