//! Holds each run to its budget. The ledger has what every worker has spent; this adds what is not yet written.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use af_config::Billing;
use af_model::spend::{Budget, Spend};
use af_step::{Context, Fault, FaultKind, Result};

pub struct Meters {
    pub billing: Billing,
    spent: Mutex<HashMap<String, Spend>>,
}

impl Meters {
    pub fn new(billing: Billing) -> Self {
        Self { billing, spent: Mutex::default() }
    }

    /// Catches up with other workers and earlier attempts.
    pub async fn refresh(&self, context: &Context, run_id: &str) -> Result<()> {
        if self.billing.budget != Budget::default() {
            let recorded = context.ledger.spend(run_id).await?;
            self.change(run_id, |spent| {
                *spent = if recorded.usage.calls > spent.usage.calls { recorded } else { *spent }
            });
        }
        Ok(())
    }

    /// The fault to stop with, once the budget is reached.
    pub fn add(&self, run_id: &str, spend: Spend) -> Option<Fault> {
        let spent = self.change(run_id, |spent| *spent += spend);
        self.billing.budget.is_reached(&spent).then(|| {
            FaultKind::QuotaSpent.because(format!(
                "the run has reached its budget, after {spent}, and nothing was published. \
                 Raise RUN_MAX_TOKENS or RUN_MAX_COST and run again; recorded verdicts are kept"
            ))
        })
    }

    fn change(&self, run_id: &str, change: impl FnOnce(&mut Spend)) -> Spend {
        let mut all = self.spent.lock().unwrap_or_else(PoisonError::into_inner);
        let spent = all.entry(run_id.to_owned()).or_default();
        change(spent);
        *spent
    }
}
