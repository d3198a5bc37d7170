//! Counts what each call of one run uses, and holds the run to its budget.

use std::sync::{Mutex, MutexGuard, PoisonError};

use af_config::Billing;
use af_model::fault::{FaultKind, Result};
use af_model::judging::{Budget, Spend, Usage};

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
    /// What this process has used.
    used: Usage,
    /// The part of `used` that has been reported.
    reported: Usage,
    /// What other processes and earlier attempts have spent on the run.
    spent_elsewhere: Spend,
    /// The estimated prompt tokens of the calls in flight.
    reserved_tokens: u64,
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

    /// Returns whether the run has a limit on its tokens or its cost.
    pub fn has_budget(&self) -> bool {
        self.billing.budget != Budget::default()
    }

    /// Returns what has been spent since the last report.
    pub fn report(&self) -> Spend {
        let mut state = self.state();
        let unreported = state.used - state.reported;
        state.reported = state.used;
        self.priced(unreported)
    }

    /// Takes in what others have spent. `recorded` is the run's whole bill, which includes all that
    /// this meter has reported.
    pub fn catch_up(&self, recorded: Spend) {
        let mut state = self.state();
        let ours = self.priced(state.reported);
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
            prompt_tokens: state.used.prompt_tokens + state.reserved_tokens,
            ..state.used
        });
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
        self.meter.state().used += usage;
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        self.meter.state().reserved_tokens -= self.tokens;
    }
}
