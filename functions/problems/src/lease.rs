//! Lets one nightly run at a time name an agent's problems.

use af_ledger::NamingLease;
use af_model::run::Run;
use af_step::{Context, FaultKind, Result};
use chrono::{TimeDelta, Utc};

/// This outlasts the model's time limit, and storing a large day's problems after it.
const LEASE_LENGTH: TimeDelta = TimeDelta::minutes(8);

/// Does `work` while holding the agent's naming lease, or fails with `Busy`.
///
/// No night learns from a trial or a manual run, so those need no lease.
pub async fn while_holding(
    context: &Context,
    run: &Run,
    owner: &str,
    work: impl Future<Output = Result<()>>,
) -> Result<()> {
    if !run.plan.is_nightly() {
        return work.await;
    }
    let ledger = &context.ledger;
    let lease = NamingLease {
        agent_id: run.plan.agent_id.clone(),
        run_id: run.id.clone(),
        owner: owner.to_owned(),
        until: Utc::now() + LEASE_LENGTH,
    };
    let seen = ledger.naming_lease(&lease.agent_id).await?;
    let is_held = seen
        .as_ref()
        .is_some_and(|seen| keeps_out(context, seen, &lease));
    if is_held || !ledger.take_naming_lease(&lease, seen.as_ref()).await? {
        return Err(FaultKind::Busy.because("another run is naming this agent's problems"));
    }
    let outcome = work.await;
    let released = ledger.release_naming_lease(&lease).await;
    outcome.and(released)
}

/// A step that is tried again takes over its own lease, and so does the successor of a process on
/// this machine that was killed.
fn keeps_out(context: &Context, seen: &NamingLease, wanted: &NamingLease) -> bool {
    let is_own = seen.owner == wanted.owner && seen.run_id == wanted.run_id;
    let is_dead = context.process_locks.is_alive(&seen.owner) == Some(false);
    !is_own && !is_dead && seen.until > Utc::now()
}
