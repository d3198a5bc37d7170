//! The `plan` step chooses the runs of a night. It is the only step that asks which day it is.

#![warn(missing_docs)]

pub mod execution;
mod manual;
mod nightly;
mod planner;

use af_config::{Agent, Settings};
use af_model::run::{Plan, RunKind, SourceKind};
use af_model::time::Time;
use af_step::{Context, Result, RunRef};
use chrono::{Days, NaiveDate};
pub use manual::{MANUAL_AGENT, manual};
use serde::Serialize;

use crate::nightly::claim_day;
use crate::planner::Planner;
use af_model::run::claim::Reason;

/// A night also finishes the days that were left unfinished this far back.
const CATCH_UP: Days = Days::new(7);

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
    /// Where the conversations come from.
    pub source: SourceKind,
    /// The file, folder or address that the file source reads.
    pub input: Option<String>,
    /// The most sessions to judge. It makes the run a trial.
    pub limit: Option<usize>,
    /// Whether a published day is judged again.
    pub force: bool,
    /// Whether the run is a trial.
    pub trial: bool,
}

impl Request {
    /// Returns the request for the usual night, with every agent.
    pub fn new(source: SourceKind, owner: String, now: Time) -> Self {
        Self {
            owner,
            now,
            agents: Vec::new(),
            date: None,
            source,
            input: None,
            limit: None,
            force: false,
            trial: false,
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

/// Plans a night: each agent's day, and its recent unfinished days.
pub async fn run(context: &Context, request: &Request) -> Result<Vec<PlannedRun>> {
    let planner = Planner::new(&context.settings, request)?;
    let mut runs = Vec::new();
    for agent in context.settings.chosen_agents(&request.agents)? {
        let day = planner.day_of(&agent);
        if planner.is_trial(&agent, day)? {
            let mut plan = planner.plan(&agent, day, RunKind::Trial)?;
            plan.delivery = Some(planner.delivery(&agent, &plan, request.now));
            runs.push(planner.create_run(context, &plan).await?);
            continue;
        }
        let reason = if request.force {
            Reason::Forced
        } else {
            Reason::Requested
        };
        runs.extend(claim_day(context, &planner, &agent, day, reason).await?);

        // An input holds one day's conversations, and says nothing about another day.
        if request.date.is_none() && request.input.is_none() {
            for earlier in context
                .ledger
                .unfinished_days(&agent.id, day - CATCH_UP, day)
                .await?
            {
                runs.extend(claim_day(context, &planner, &agent, earlier, Reason::CatchUp).await?);
            }
        }
    }
    Ok(runs)
}

/// Returns the plan that a trial of the agent's day would have, and records nothing.
pub fn draft(settings: &Settings, request: &Request, agent: &Agent) -> Result<Plan> {
    let planner = Planner::new(settings, request)?;
    planner.plan(agent, planner.day_of(agent), RunKind::Trial)
}
