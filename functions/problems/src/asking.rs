//! Makes the calls that a [`Naming`] plans, within limits on their number, tokens and time.

use std::time::Duration;

use af_config::Billing;
use af_ledger::Ledger;
use af_llm::{Caller, FreeFormReply, Halt, Llm, Meter};
use af_model::ids::RunId;
use af_model::problems::{Assignments, Naming, NamingCall, TokenAllowance, template};
use af_step::{Fault, FaultKind, Result};
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;

use crate::TOO_FEW_TOKENS;

/// The most sentences take ten calls, and their leftovers one. The rest are for second tries.
const MAX_CALLS: usize = 14;
/// A model that fails on a list and then on half of it is not asked a third time.
const MAX_FAILURES_IN_A_ROW: usize = 2;
/// No call starts after this long. What has been read by then is the sample.
const TIME_TO_START_CALLS: Duration = Duration::from_secs(3 * 60);
/// A call that is still open after this long is given up, and so is an outage.
const TIMEOUT: Duration = Duration::from_secs(5 * 60);
/// Every model allows a reply this long, and it is three times what a full list needs.
const USUAL_REPLY_TOKENS: u64 = 4000;
/// A model that was cut short is reasoning, and gets this many from then on.
const MAX_REPLY_TOKENS: u64 = 16_000;

/// Asks one run's judge, and adds each call to the run's bill.
pub struct Asker<'a> {
    ledger: &'a Ledger,
    run_id: &'a RunId,
    llm: &'a Llm,
    meter: Meter,
    reply_tokens: u64,
    started: Instant,
}

impl<'a> Asker<'a> {
    pub fn new(ledger: &'a Ledger, run_id: &'a RunId, llm: &'a Llm, billing: Billing) -> Self {
        Self {
            ledger,
            run_id,
            llm,
            meter: Meter::new(billing),
            reply_tokens: USUAL_REPLY_TOKENS,
            started: Instant::now(),
        }
    }

    /// Has the model assign as many sentences as the limits allow. It fails if the model cannot be
    /// reached, or if too few were assigned to stand for the rest.
    pub async fn assign(
        mut self,
        mut naming: Naming<'_>,
        mut allowance: TokenAllowance,
        stop: &CancellationToken,
    ) -> Result<Assignments> {
        self.meter.catch_up(self.ledger.spend(self.run_id).await?);
        let mut failures = Vec::new();
        for _ in 0..MAX_CALLS {
            let Some(call) = naming.next_call(allowance) else {
                break;
            };
            let reply = self.ask(&call, &mut allowance, stop).await?;
            match self.accept(&mut naming, &call, reply) {
                Ok(()) => failures.clear(),
                Err(reason) => {
                    naming.shorten_calls(&call);
                    failures.push(reason);
                }
            }
            let is_late = self.started.elapsed() > TIME_TO_START_CALLS;
            if is_late || failures.len() == MAX_FAILURES_IN_A_ROW {
                break;
            }
        }
        naming.finish().ok_or_else(|| {
            let reason = failures.pop();
            FaultKind::Outage.because(reason.as_deref().unwrap_or(TOO_FEW_TOKENS))
        })
    }

    async fn ask(
        &self,
        call: &NamingCall,
        allowance: &mut TokenAllowance,
        stop: &CancellationToken,
    ) -> Result<FreeFormReply> {
        let template = template();
        let max_tokens = self.reply_tokens.min(allowance.max_reply_tokens(call)) as usize;
        let caller = Caller {
            stop,
            meter: &self.meter,
        };
        let asking = self.llm.ask(&template, &call.message, max_tokens, caller);
        let asked = timeout_at(self.started + TIMEOUT, stop.run_until_cancelled(asking)).await;

        let spend = self.meter.report();
        if spend.usage.calls > 0 {
            allowance.charge(spend.usage);
            let batch = self.run_id.grouping_batch();
            self.ledger.add_spend(&batch, spend).await?;
        }
        match asked {
            Ok(Some(Ok(reply))) => Ok(reply),
            Ok(Some(Err(Halt::Fault(fault)))) => Err(fault),
            Ok(Some(Err(Halt::Stopped)) | None) | Err(_) => Err(out_of_time()),
        }
    }

    /// Gives a reply to `naming`, or says why it cannot be used.
    fn accept(
        &mut self,
        naming: &mut Naming,
        call: &NamingCall,
        reply: FreeFormReply,
    ) -> std::result::Result<(), String> {
        match reply {
            FreeFormReply::Text(text) => naming.accept(call, &text).map_err(|bad| bad.to_string()),
            FreeFormReply::Refused(reason) => Err(reason),
            FreeFormReply::Truncated => {
                self.reply_tokens = MAX_REPLY_TOKENS;
                Err("its reply was cut short".to_owned())
            }
        }
    }
}

fn out_of_time() -> Fault {
    FaultKind::Outage.because("it did not answer in time")
}
