//! Plans the runs that deliver nothing and hold no day: a manual run, which judges every session of
//! any period, and a day that is judged again for the trends.

use af_config::{Agent, Settings};
use af_model::collection::Share;
use af_model::run::{MANUAL_AGENT, Plan, Run, RunKind, SourceKind, StoredRun};
use af_model::time::{Window, local_day};
use af_step::{Context, FaultKind, Result};
use chrono::NaiveDate;
use serde_json::json;

use crate::planner::Planner;
use crate::{Action, PlannedRun, Request};

/// This many of an agent's recent runs are searched for one to resume.
const MAX_RUNS_SEARCHED: u64 = 500;

/// Returns the agent of a manual run: the one that the request names, or one with no settings.
pub fn manual_agent(settings: &Settings, request: &Request) -> Result<Agent> {
    if request.agents.is_empty() {
        return Ok(Agent::named(MANUAL_AGENT));
    }
    Ok(Agent {
        share: Share::ALL,
        precision: None,
        max_sessions: None,
        allow_empty: false,
        ..settings.chosen_agents(&request.agents)?.remove(0)
    })
}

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
    let agent = manual_agent(&context.settings, request)?;
    let mut plan = planner.plan(&agent, day, RunKind::Manual)?;
    plan.window = window;
    let mut selection = json!([
        plan.source,
        plan.input,
        input_stamp,
        window,
        plan.limit,
        plan.mock_judge,
        plan.own_metrics
    ]);
    if !request.agents.is_empty() {
        let of_agent = json!([
            agent.aliases,
            agent.profile,
            agent.own_profile,
            agent.filter.to_string(),
            agent.dimensions
        ]);
        selection = json!([selection, of_agent]);
    }
    plan.fingerprint = planner.fingerprint(&agent, &selection)?;
    start_or_resume(context, &planner, &plan).await
}

/// Plans a run that judges a day's sample again, for the trends.
pub(crate) async fn ledger_only(
    context: &Context,
    planner: &Planner<'_>,
    agent: &Agent,
    day: NaiveDate,
    is_trial: bool,
) -> Result<PlannedRun> {
    if is_trial {
        return Err(FaultKind::BadRequest.because(format!(
            "--ledger-only replaces a day's scores in the trends, so it needs a day that is over, \
             real conversations and a real judge. Check those for {} on {day}",
            agent.id
        )));
    }
    let plan = planner.plan(agent, day, RunKind::LedgerOnly)?;
    start_or_resume(context, planner, &plan).await
}

async fn start_or_resume(
    context: &Context,
    planner: &Planner<'_>,
    plan: &Plan,
) -> Result<PlannedRun> {
    match latest_run_like(context, plan).await? {
        Some(run) if can_resume(&run, plan) => Ok(planner.planned_run(run.id, plan, Action::Judge)),
        _ => planner.create_run(context, plan).await,
    }
}

async fn latest_run_like(context: &Context, plan: &Plan) -> Result<Option<Run>> {
    let recent = context
        .ledger
        .recent_runs(Some(&plan.agent_id), None, MAX_RUNS_SEARCHED)
        .await?;
    let mut ours = recent.into_iter().filter_map(StoredRun::into_ours);
    Ok(ours.find(|run| run.plan.kind == plan.kind && run.plan.fingerprint == plan.fingerprint))
}

fn can_resume(run: &Run, plan: &Plan) -> bool {
    if plan.fresh && !run.plan.fresh {
        return false;
    }
    // A period that was not over when the run began can have gained conversations since.
    let is_unchanged = run.plan.source == SourceKind::File || run.saw_whole_period();
    is_unchanged && !run.is_finished() && !run.is_abandoned()
}
