//! The plan of a Step Functions execution.

use std::num::NonZeroUsize;

use af_model::run::Source;
use af_model::window::Time;
use af_step::executions::AgentExecution;
use af_step::{Context, Result};
use chrono::NaiveDate;
use serde::{Deserialize, Serialize};

use crate::{Action, Request};

/// What a person or the schedule gives the `run` machine.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Input {
    pub agents: Vec<String>,
    pub date: Option<NaiveDate>,
    pub limit: Option<NonZeroUsize>,
    pub force: bool,
    pub trial: bool,
    pub source: Option<Source>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<String>,
    /// When the schedule meant the night to begin, however late it did.
    pub scheduled_time: Option<Time>,
    /// The console's sample input has one.
    #[serde(rename = "Comment", skip_serializing)]
    pub comment: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Event {
    pub input: Input,
    pub execution: String,
    /// A redrive does not change it, so the day stays the same.
    pub started: Time,
    pub agent_machine: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct Response {
    /// A day that is published already has no entry.
    pub agents: Vec<AgentExecution>,
}

pub async fn run(context: &Context, event: &Event) -> Result<Response> {
    let input = &event.input;
    let request = Request {
        owner: event.execution.clone(),
        now: input.scheduled_time.unwrap_or(event.started),
        agents: input.agents.clone(),
        date: input.date,
        source: input.source.unwrap_or(Source::Langfuse),
        input: input.input.clone(),
        limit: input.limit.map(Into::into),
        force: input.force,
        trial: input.trial,
    };
    // A busy day is started too: its steps wait for the other runner, and take over if that one stops.
    let mut planned = crate::run(context, &request).await?;
    planned.retain(|planned| planned.action != Action::Published);
    let count = planned.len();
    let agents = planned
        .into_iter()
        .map(|planned| AgentExecution::new(planned.run, planned.day, &event.agent_machine, count));
    Ok(Response {
        agents: agents.collect(),
    })
}
