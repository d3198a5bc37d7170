//! The last state of a night on Step Functions.
//!
//! It fails while any agent is unfinished. So a redrive of the night comes back here, and this step
//! then redrives the agents that had failed.

use af_model::ids::RunId;
use af_model::run::{Failure, RunStatus};
use af_model::time::Time;
use af_step::executions::{AgentExecution, Execution, Executions};
use af_step::{Context, FaultKind, Result};
use af_views::Report;
use chrono::{NaiveDate, Utc};
use serde::{Deserialize, Serialize};

/// The most agents that are at work at one time, as in the `run` machine's map. The judge's rate
/// limits are divided on that basis.
pub const AGENTS_AT_ONCE: usize = 4;

/// What the `run` state machine gives the function.
#[derive(Clone, Debug, Deserialize)]
pub struct Request {
    /// The ARN of the night's own execution.
    pub execution: String,
    /// The executions that `plan` named.
    pub agents: Vec<AgentExecution>,
}

/// An agent's part of the night's output.
#[derive(Clone, Debug, Serialize)]
pub struct AgentResult {
    agent_id: String,
    day: Option<NaiveDate>,
    run_id: RunId,
    status: RunStatus,
    output_file: Option<String>,
    warning: Option<String>,
}

impl From<Report> for AgentResult {
    fn from(report: Report) -> Self {
        Self {
            agent_id: report.agent_id,
            day: report.day,
            run_id: report.run_id,
            status: report.status,
            output_file: report.output_file,
            warning: report.error,
        }
    }
}

/// An agent whose day is not published, with its execution if that was ever started.
struct Unpublished<'a> {
    agent: &'a AgentExecution,
    execution: Option<Execution>,
}

/// What has become of an agent whose day is not published.
enum AgentState {
    /// It is at work, or is waiting for its turn to be redriven.
    Pending,
    Failed {
        reason: String,
    },
}

/// Ends the night, or fails with `Waiting` or `AgentFailed`.
///
/// `executions` is used only if an agent is unfinished, so a good night can be settled without AWS.
pub async fn run(
    context: &Context,
    executions: &Result<Executions>,
    request: &Request,
) -> Result<Vec<AgentResult>> {
    let client = || executions.as_ref().map_err(Clone::clone);
    let mut unpublished = Vec::new();
    for agent in &request.agents {
        if !is_published(context, agent).await? {
            let execution = client()?.describe(&agent.arn).await?;
            unpublished.push(Unpublished { agent, execution });
        }
    }

    let started = unpublished
        .iter()
        .filter_map(|entry| entry.execution.as_ref());
    let mut running = started.filter(|execution| execution.is_running()).count();
    let mut pending = Vec::new();
    let mut failed = Vec::new();
    for entry in unpublished {
        let agent = entry.agent;
        let label = format!("{} {}", agent.run.agent_id, agent.day);
        let redriven_at = last_redrive(client()?, &request.execution).await?;
        match resume_if_redriven(client()?, redriven_at, entry, &mut running).await? {
            AgentState::Pending => pending.push(label),
            AgentState::Failed { reason } => {
                let cause = record_failure(context, agent, reason).await?;
                failed.push(format!("{label}: {cause}"));
            }
        }
    }
    if !pending.is_empty() {
        return Err(FaultKind::Waiting.because(format!("waiting for {}", pending.join(", "))));
    }

    let runs: Vec<_> = request
        .agents
        .iter()
        .map(|agent| agent.run.clone())
        .collect();
    let reports = crate::run(context, &runs).await?;
    if !failed.is_empty() {
        return Err(FaultKind::AgentFailed.because(failed.join("; ")));
    }
    Ok(reports.into_iter().map(AgentResult::from).collect())
}

/// Returns whether the agent's run has finished, or a later run that superseded it has.
async fn is_published(context: &Context, agent: &AgentExecution) -> Result<bool> {
    let mut run = context.load(&agent.run.run_id).await?;
    if run.plan.is_nightly()
        && run.is_abandoned()
        && let Some(day) = context.ledger.day(&agent.run.agent_id, agent.day).await?
    {
        run = context.load(&day.run_id).await?;
    }
    Ok(run.is_finished())
}

/// Returns when the night was last redriven.
///
/// Step Functions' descriptions are eventually consistent. This step is part of the night, so one
/// that does not show the night as running is from before the redrive.
async fn last_redrive(executions: &Executions, night_arn: &str) -> Result<Option<Time>> {
    match executions.describe(night_arn).await? {
        Some(night) if night.is_running() => Ok(night.redriven_at),
        _ => Err(FaultKind::Waiting.because("waiting for Step Functions to show the redrive")),
    }
}

/// Redrives or starts an agent's execution if the night has been redriven since that stopped.
/// `running` counts the agents that are at work.
async fn resume_if_redriven(
    executions: &Executions,
    redriven_at: Option<Time>,
    Unpublished { agent, execution }: Unpublished<'_>,
    running: &mut usize,
) -> Result<AgentState> {
    match &execution {
        // One that has succeeded did so after the ledger was read, and the next look will show it.
        Some(execution) if execution.is_running() || execution.succeeded() => {
            return Ok(AgentState::Pending);
        }
        Some(execution) if redriven_at.is_none() || execution.stopped_at >= redriven_at => {
            let reason = execution.reason();
            return Ok(AgentState::Failed { reason });
        }
        None if redriven_at.is_none() => {
            let reason = "its execution was never started".to_owned();
            return Ok(AgentState::Failed { reason });
        }
        _ if *running >= AGENTS_AT_ONCE => return Ok(AgentState::Pending),
        _ => {}
    }

    let resumed = match &execution {
        Some(execution) => executions.redrive(execution).await,
        None => executions
            .start(&agent.machine_arn(), &agent.name, agent)
            .await
            .map(drop),
    };
    match resumed {
        Ok(()) => {
            *running += 1;
            Ok(AgentState::Pending)
        }
        // One agent that cannot be redriven must not hold the others back.
        Err(refusal) if refusal.kind == FaultKind::Misconfigured => {
            let reason = format!("{refusal}. Start a new execution");
            Ok(AgentState::Failed { reason })
        }
        Err(fault) => Err(fault),
    }
}

/// Records a failure, which a step that timed out or crashed could not do itself. Returns the
/// fullest account of it that there is.
async fn record_failure(
    context: &Context,
    agent: &AgentExecution,
    reason: String,
) -> Result<String> {
    let run = context.load(&agent.run.run_id).await?;
    if context
        .hold_day(&run, &agent.run.owner, Utc::now())
        .await
        .is_ok()
    {
        context
            .ledger
            .fail(&run.id, Failure::resumable(&reason))
            .await?;
    }
    // A map's own cause says only that some batch failed. The ledger has that batch's cause.
    Ok(match run.problem() {
        Some(recorded) if !reason.contains(recorded) => format!("{recorded} ({reason})"),
        _ => reason,
    })
}
