//! Plans the night of a Step Functions execution.

use std::num::NonZeroUsize;

use af_model::run::SourceKind;
use af_model::time::Time;
use af_step::executions::AgentExecution;
use af_step::{Context, Result};
use chrono::NaiveDate;
use serde::{Deserialize, Serialize};

use crate::{PlannedRun, Request};

/// The list of this many runs fits in a payload of 256 KiB, even with long names for the agents and
/// the stack.
const MAX_RUNS: usize = 300;

/// What a person or the schedule gives the `run` state machine.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Input {
    /// The agents to judge. With none, every enabled agent is judged.
    pub agents: Vec<String>,
    /// The day to judge, in place of each agent's own.
    pub date: Option<NaiveDate>,
    /// The most sessions to judge. It makes the run a trial.
    pub limit: Option<NonZeroUsize>,
    /// Whether a published day is judged again.
    pub force: bool,
    /// Whether every verdict is asked for, even one that an earlier run has.
    pub fresh: bool,
    /// Whether the run is a trial.
    pub trial: bool,
    /// Where the conversations come from, if not from Langfuse.
    pub source: Option<SourceKind>,
    /// The address that the file source reads.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<String>,
    /// When the schedule meant the night to begin, however late it did.
    pub scheduled_time: Option<Time>,
    /// This is ignored. The console's sample input has it.
    #[serde(rename = "Comment", skip_serializing)]
    pub comment: Option<String>,
}

/// What the `run` state machine gives the function.
#[derive(Clone, Debug, Deserialize)]
pub struct Event {
    /// The execution's input.
    pub input: Input,
    /// The execution's ARN.
    pub execution: String,
    /// When the execution started. A redrive does not change this, so the day stays the same.
    pub started: Time,
    /// The ARN of the `agent` state machine.
    pub agent_machine: String,
}

/// What the function gives back.
#[derive(Clone, Debug, Serialize)]
pub struct Response {
    /// The executions to start. A day that is published already has none.
    pub agents: Vec<AgentExecution>,
}

/// Plans the night, and names an execution for each run that has work to do.
pub async fn run(context: &Context, event: &Event) -> Result<Response> {
    let input = &event.input;
    let request = Request {
        owner: event.execution.clone(),
        now: input.scheduled_time.unwrap_or(event.started),
        agents: input.agents.clone(),
        date: input.date,
        is_backfill: false,
        source: input.source.unwrap_or(SourceKind::Langfuse),
        input: input.input.clone(),
        limit: input.limit.map(Into::into),
        force: input.force,
        fresh: input.fresh,
        trial: input.trial,
        ledger_only: false,
    };
    let mut runs = crate::run_within(context, &request, MAX_RUNS).await?;
    runs.retain(PlannedRun::has_work);
    let count = runs.len();
    let agents = runs
        .into_iter()
        .map(|planned| AgentExecution::new(planned.run, planned.day, &event.agent_machine, count))
        .collect();
    Ok(Response { agents })
}
