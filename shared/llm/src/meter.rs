//! Counts every paid call of one run as it is answered, and holds the run to its budget.

use std::sync::{Mutex, MutexGuard, PoisonError};

use af_config::Billing;
use af_model::fault::{FaultKind, Result};
use af_model::spend::{Budget, Spend, Usage};

#[derive(Default)]
pub struct Meter {
    billing: Billing,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    spent: Usage,
    /// What others have spent on the run, and earlier attempts.
    elsewhere: Spend,
    reported: Usage,
    /// The estimated prompts of the calls in flight.
    reserved: u64,
}

/// A call in flight.
pub(crate) struct Reservation<'a> {
    meter: &'a Meter,
    tokens: u64,
}

impl Meter {
    pub fn new(billing: Billing) -> Self {
        Self {
            billing,
            state: Mutex::default(),
        }
    }

    pub fn has_budget(&self) -> bool {
        self.billing.budget != Budget::default()
    }

    /// What has been spent since this was last asked.
    pub fn report(&self) -> Spend {
        let mut state = self.state();
        let new = state.spent - state.reported;
        state.reported = state.spent;
        self.priced(new)
    }

    /// `recorded` is the run's whole bill, with all that this meter has reported.
    pub fn catch_up(&self, recorded: Spend) {
        let mut state = self.state();
        let ours = self.priced(state.reported);
        let cost = recorded
            .cost
            .map(|cost| (cost - ours.cost.unwrap_or(0.0)).max(0.0));
        if (recorded.usage - ours.usage).calls > state.elsewhere.usage.calls {
            state.elsewhere = Spend {
                usage: recorded.usage - ours.usage,
                cost,
            };
        }
    }

    pub(crate) fn reserve(&self, tokens: u64) -> Result<Reservation<'_>> {
        let mut state = self.state();
        let mut committed = self.priced(Usage {
            prompt_tokens: state.spent.prompt_tokens + state.reserved,
            ..state.spent
        });
        committed += state.elsewhere;
        if self.billing.budget.is_reached(&committed) {
            return Err(FaultKind::QuotaSpent.because(
                "the run has reached its budget. Raise RUN_MAX_TOKENS or RUN_MAX_COST and run again; recorded verdicts are kept",
            ));
        }
        state.reserved += tokens;
        Ok(Reservation {
            meter: self,
            tokens,
        })
    }

    fn priced(&self, usage: Usage) -> Spend {
        Spend::new(usage, self.billing.prices)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Reservation<'_> {
    pub fn settle(self, usage: Usage) {
        self.meter.state().spent += usage;
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        self.meter.state().reserved -= self.tokens;
    }
}
