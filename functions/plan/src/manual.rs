//! Plans a manual run, which judges every session of any period and delivers nothing.

use af_config::Agent;
use af_model::run::{Plan, Run, RunKind, SourceKind, StoredRun};
use af_model::time::{Window, local_day};
use af_step::{Context, Result};
use serde_json::json;

use crate::planner::Planner;
use crate::{Action, PlannedRun, Request};

/// A manual run belongs to no configured agent, and is recorded under this name.
pub const MANUAL_AGENT: &str = "manual";
/// This many recent manual runs are searched for one to resume.
const MAX_RUNS_SEARCHED: u64 = 50;

/// Plans a manual run over `window`.
///
/// It resumes the same run if that was left unfinished and its conversations cannot have changed.
/// `input_stamp` must change whenever the request's input does.
pub async fn manual(
    context: &Context,
    request: &Request,
    window: Window,
    input_stamp: &str,
) -> Result<PlannedRun> {
    let planner = Planner::new(&context.settings, request)?;
    let start = if window == Window::ALL_TIME {
        request.now
    } else {
        window.start
    };
    let day = local_day(start, context.settings.zone);
    let agent = Agent::named(MANUAL_AGENT);
    let mut plan = planner.plan(&agent, day, RunKind::Manual)?;
    plan.window = window;
    let selection = json!([
        plan.source,
        plan.input,
        input_stamp,
        window,
        plan.limit,
        plan.mock_judge,
        plan.own_metrics
    ]);
    plan.fingerprint = planner.fingerprint(&agent, &selection)?;

    match latest_run_like(context, &plan).await? {
        Some(run) if can_resume(&run, &plan) => {
            Ok(planner.planned_run(run.id, &plan, Action::Judge))
        }
        _ => planner.create_run(context, &plan).await,
    }
}

async fn latest_run_like(context: &Context, plan: &Plan) -> Result<Option<Run>> {
    let recent = context
        .ledger
        .recent_runs(Some(MANUAL_AGENT), None, MAX_RUNS_SEARCHED)
        .await?;
    let mut ours = recent.into_iter().filter_map(StoredRun::into_ours);
    Ok(ours.find(|run| run.plan.fingerprint == plan.fingerprint))
}

fn can_resume(run: &Run, plan: &Plan) -> bool {
    if plan.fresh && !run.plan.fresh {
        return false;
    }
    // A period that was not over when the run began can have gained conversations since.
    let was_over = run.plan.window.end <= run.created_at;
    let is_unchanged = run.plan.source == SourceKind::File || was_over;
    is_unchanged && !run.is_finished() && !run.is_abandoned()
}
