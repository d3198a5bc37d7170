//! The `plan` step chooses the runs of a night. It is the only step that asks which day it is.

#![warn(missing_docs)]

mod days;
pub mod execution;
mod manual;
mod nightly;
mod planner;

use af_config::{Agent, Settings};
use af_model::run::claim::Reason;
use af_model::run::{Plan, RunKind, SourceKind};
use af_model::time::Time;
use af_step::{Context, Result, RunRef};
use chrono::NaiveDate;
pub use manual::{manual, manual_agent};
use serde::Serialize;

use crate::days::DueDay;
use crate::nightly::claim_day;
use crate::planner::Planner;

/// What a night is asked to do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    /// The id of this process or execution. Planning again with the same owner gives the same runs.
    pub owner: String,
    /// When the night began.
    pub now: Time,
    /// The agents to judge. With none, every enabled agent is judged.
    pub agents: Vec<String>,
    /// The day to judge, in place of each agent's own.
    pub date: Option<NaiveDate>,
    /// Whether that day is one of several that are judged together.
    pub is_backfill: bool,
    /// Where the conversations come from.
    pub source: SourceKind,
    /// The file, folder or address that the file source reads.
    pub input: Option<String>,
    /// The most sessions to judge. It makes the run a trial.
    pub limit: Option<usize>,
    /// Whether a published day is judged again.
    pub force: bool,
    /// Whether every verdict is asked for, even one that an earlier run has.
    pub fresh: bool,
    /// Whether the run is a trial.
    pub trial: bool,
    /// Whether the days are judged again for the trends alone.
    pub ledger_only: bool,
}

impl Request {
    /// Returns the request for the usual night, with every agent.
    pub fn new(source: SourceKind, owner: String, now: Time) -> Self {
        Self {
            owner,
            now,
            agents: Vec::new(),
            date: None,
            is_backfill: false,
            source,
            input: None,
            limit: None,
            force: false,
            fresh: false,
            trial: false,
            ledger_only: false,
        }
    }
}

/// A run of the night, and what is to be done with it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PlannedRun {
    /// The run.
    pub run: RunRef,
    /// The day that it is for.
    pub day: NaiveDate,
    /// What is to be done with it.
    pub action: Action,
}

impl PlannedRun {
    /// A busy day has work too. On AWS its steps wait for the other runner, and take over if that
    /// stops.
    fn has_work(&self) -> bool {
        self.action != Action::Published
    }
}

/// What a night does with a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// Start or resume it.
    Judge,
    /// Write its audit trace or group its problems, whichever is pending. Its file is published.
    Audit,
    /// Nothing, because it is published.
    Published,
    /// Nothing, because another runner is at work on it.
    Busy,
}

/// Plans a night: each agent's day, and then the recent days that are unfinished or never started.
pub async fn run(context: &Context, request: &Request) -> Result<Vec<PlannedRun>> {
    run_within(context, request, usize::MAX).await
}

/// Plans a night, and leaves earlier days for the next one once `max_runs` runs have work to do.
async fn run_within(
    context: &Context,
    request: &Request,
    max_runs: usize,
) -> Result<Vec<PlannedRun>> {
    let planner = Planner::new(&context.settings, request)?;
    let agents = context.settings.chosen_agents(&request.agents)?;
    let mut runs = Vec::new();
    for due in days::due(context, &planner, &agents).await? {
        let with_work = runs.iter().filter(|run: &&PlannedRun| run.has_work());
        if due.reason == Reason::CatchUp && with_work.count() >= max_runs {
            tracing::warn!("the night is full, so some earlier days are left for the next");
            break;
        }
        runs.extend(plan_day(context, &planner, &due).await?);
    }
    Ok(runs)
}

/// Starts or resumes the run of one day. Returns `None` for a day that is skipped.
async fn plan_day(
    context: &Context,
    planner: &Planner<'_>,
    &DueDay { agent, day, reason }: &DueDay<'_>,
) -> Result<Option<PlannedRun>> {
    let is_trial = planner.is_trial(agent, day)?;
    if planner.request.ledger_only {
        return manual::ledger_only(context, planner, agent, day, is_trial)
            .await
            .map(Some);
    }
    if !is_trial {
        return claim_day(context, planner, agent, day, reason).await;
    }
    let mut plan = planner.plan(agent, day, RunKind::Trial)?;
    plan.delivery = Some(planner.delivery(agent, &plan, planner.request.now));
    Ok(Some(planner.create_run(context, &plan).await?))
}

/// Returns the plan that a trial of the agent's day would have, and records nothing.
pub fn draft(settings: &Settings, request: &Request, agent: &Agent) -> Result<Plan> {
    let planner = Planner::new(settings, request)?;
    planner.plan(agent, planner.day_of(agent), RunKind::Trial)
}
