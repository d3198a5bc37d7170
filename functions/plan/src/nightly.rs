//! Takes an agent's day for a nightly run. What to do with the day is decided by
//! [`af_model::run::claim::decide`]; this module reads the facts and carries the decision out.

use af_config::Agent;
use af_ledger::{DayClaim, DayRecord};
use af_model::run::claim::{Assignment, Claim, DayState, Decision, Reason, decide};
use af_model::run::{Plan, Run, RunKind};
use af_step::{Context, FaultKind, Result};
use chrono::{NaiveDate, Utc};

use crate::planner::Planner;
use crate::{Action, PlannedRun};

/// A claim is tried this often when another runner keeps changing the day first.
const MAX_CLAIM_ATTEMPTS: usize = 20;

/// An agent's day as it was read from the ledger.
struct SeenDay {
    record: DayRecord,
    run: Run,
}

/// Starts or resumes the day's run if it needs that. Returns `None` for a day that is skipped.
pub async fn claim_day(
    context: &Context,
    planner: &Planner<'_>,
    agent: &Agent,
    day: NaiveDate,
    reason: Reason,
) -> Result<Option<PlannedRun>> {
    let plan = planner.plan(agent, day, RunKind::Nightly)?;
    let claim = Claim {
        reason,
        plan: &plan,
        new_run_id: &planner.new_run_id(&plan),
    };
    for _ in 0..MAX_CLAIM_ATTEMPTS {
        let seen = read_day(context, &plan).await?;
        let (run_id, action) = match decide_on(context, planner, seen.as_ref(), &claim).await? {
            Decision::Skip => return Ok(None),
            Decision::Published(run_id) => (run_id, Action::Published),
            Decision::Busy(run_id) => (run_id, Action::Busy),
            Decision::Take(assignment) => {
                if !take_day(context, planner, agent, seen, &plan, &assignment).await? {
                    continue;
                }
                let action = if assignment.is_audit_only {
                    Action::Audit
                } else {
                    Action::Judge
                };
                (assignment.run_id, action)
            }
        };
        return Ok(Some(planner.planned_run(run_id, &plan, action)));
    }
    Err(FaultKind::Busy.because(format!(
        "{day} of {} keeps changing hands. Run again later",
        agent.id
    )))
}

async fn read_day(context: &Context, plan: &Plan) -> Result<Option<SeenDay>> {
    let Some(record) = context.ledger.day(&plan.agent_id, plan.day).await? else {
        return Ok(None);
    };
    let run = context.load(&record.run_id).await?;
    Ok(Some(SeenDay { record, run }))
}

async fn decide_on(
    context: &Context,
    planner: &Planner<'_>,
    seen: Option<&SeenDay>,
    claim: &Claim<'_>,
) -> Result<Decision> {
    let python_upload = context.ledger.python_upload(claim.plan).await?;
    let mut state = DayState {
        python_upload: python_upload.as_ref(),
        ..DayState::default()
    };
    if let Some(SeenDay { record, run }) = seen {
        let owner = &planner.request.owner;
        state.current = Some(run);
        state.has_pending_problems = context.ledger.has_pending_problems(&run.id).await?;
        state.is_held_by_another = context.is_held_by_another(record, owner, Utc::now());
        state.file_name = record.file_name.as_deref();
    }
    Ok(decide(&state, claim))
}

/// Gives the day to the assigned run, and returns false if another runner changed the day first.
async fn take_day(
    context: &Context,
    planner: &Planner<'_>,
    agent: &Agent,
    seen: Option<SeenDay>,
    plan: &Plan,
    assignment: &Assignment,
) -> Result<bool> {
    let request = planner.request;
    let record = seen.as_ref().map(|seen| &seen.record);
    let first_started_at = record.map_or(request.now, |record| record.first_started_at);
    let mut delivery = planner.delivery(agent, plan, first_started_at);
    delivery.replace = assignment.replace;
    if let Some(file_name) = &assignment.file_name {
        delivery.file_name = file_name.clone();
    }
    // A run that was asked to be fresh stays so when it is resumed.
    let resumes_fresh_run = seen
        .as_ref()
        .is_some_and(|seen| seen.run.id == assignment.run_id && seen.run.plan.fresh);
    let claim = DayClaim {
        seen: record.cloned(),
        run_id: assignment.run_id.clone(),
        plan: Plan {
            delivery: Some(delivery),
            fresh: plan.fresh || resumes_fresh_run,
            ..plan.clone()
        },
        owner: request.owner.clone(),
        started_at: request.now,
    };
    if !context.ledger.claim_day(claim).await? {
        return Ok(false);
    }

    if let Some(SeenDay { record, run }) = seen {
        if run.id != assignment.run_id {
            context.clear_handoff(&run.id).await;
        } else if record.owner != request.owner {
            context.ledger.reopen(&run, &request.owner).await?;
        }
    }
    Ok(true)
}
