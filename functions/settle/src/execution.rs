//! The last state of a Step Functions night. It fails while any agent is unfinished, so a redrive of the night
//! comes back here, and it then redrives the agents that had failed.

use af_model::run::Kind;
use af_step::executions::{AgentExecution, Execution, Executions};
use af_step::{Context, FaultKind, Result};
use serde::Deserialize;
use serde_json::{Value, json};

/// As in the `run` machine's map. The judge's ceilings are divided on that footing.
pub const AGENTS_AT_ONCE: usize = 4;

#[derive(Clone, Debug, Deserialize)]
pub struct Request {
    /// The night's own ARN.
    pub execution: String,
    pub agents: Vec<AgentExecution>,
}

/// `executions` is used only if an agent is unfinished, so a good night can be settled without AWS.
pub async fn run(
    context: &Context,
    executions: &Result<Executions>,
    request: &Request,
) -> Result<Value> {
    let (mut waiting, mut failed, mut unpublished, mut running) =
        (Vec::new(), Vec::new(), Vec::new(), 0);
    let client = || executions.as_ref().map_err(Clone::clone);
    for agent in &request.agents {
        if !is_published(context, agent).await? {
            let child = client()?.describe(&agent.arn).await?;
            running += usize::from(child.as_ref().is_some_and(Execution::is_running));
            unpublished.push((agent, child));
        }
    }
    for (agent, child) in unpublished {
        let label = format!("{} {}", agent.run.agent_id, agent.day);
        match attend(client()?, &request.execution, agent, child, &mut running).await? {
            None => waiting.push(label),
            Some(reason) => failed.push(format!(
                "{label}: {}",
                record(context, agent, reason).await?
            )),
        }
    }
    if !waiting.is_empty() {
        return Err(FaultKind::Waiting.because(format!("waiting for {}", waiting.join(", "))));
    }
    let reports = crate::run(
        context,
        &request
            .agents
            .iter()
            .map(|agent| agent.run.clone())
            .collect::<Vec<_>>(),
    )
    .await?;
    if !failed.is_empty() {
        return Err(FaultKind::AgentFailed.because(failed.join("; ")));
    }
    let brief = |report: &crate::Report| {
        json!({
            "agent_id": report.agent_id,
            "day": report.day,
            "run_id": report.run_id,
            "status": report.status,
            "output_file": report.output_file,
            "warning": report.error,
        })
    };
    Ok(reports.iter().map(brief).collect())
}

/// By its own run, or by a later one that replaced it.
async fn is_published(context: &Context, agent: &AgentExecution) -> Result<bool> {
    let mut current = context.load(&agent.run.run_id).await?;
    if current.plan.kind == Kind::Nightly
        && current.run.abandoned
        && let Some(day) = context.ledger.day(&agent.run.agent_id, agent.day).await?
    {
        current = context.load(&day.run_id).await?;
    }
    Ok(current.run.finished_at.is_some())
}

/// Sets an unpublished agent going again if the night was redriven since it stopped. Otherwise, gives why it failed.
async fn attend(
    executions: &Executions,
    night_arn: &str,
    agent: &AgentExecution,
    child: Option<Execution>,
    running: &mut usize,
) -> Result<Option<String>> {
    let redriven_at = executions
        .describe(night_arn)
        .await?
        .and_then(|night| night.redriven_at);
    let stopped_earlier =
        |child: &Execution| redriven_at.is_some() && child.stopped_at < redriven_at;
    let resumed = match child {
        // One that succeeded did so after the ledger was read; the next look will show that.
        Some(child) if child.is_running() || child.succeeded() => return Ok(None),
        Some(child) if !stopped_earlier(&child) => return Ok(Some(child.reason())),
        None if redriven_at.is_none() => {
            return Ok(Some("its execution was never started".to_owned()));
        }
        _ if *running >= AGENTS_AT_ONCE => return Ok(None),
        Some(child) => executions.redrive(&child).await,
        None => executions
            .start(&agent.machine_arn(), &agent.name, agent)
            .await
            .map(drop),
    };
    *running += usize::from(resumed.is_ok());
    match resumed {
        // One agent that cannot be redriven must not hold the others back.
        Err(refusal) if refusal.kind == FaultKind::Misconfigured => {
            Ok(Some(format!("{refusal}. Start a new execution")))
        }
        other => other.map(|()| None),
    }
}

/// A step that timed out or crashed could not record its own failure. Returns the fullest account there is.
async fn record(context: &Context, agent: &AgentExecution, reason: String) -> Result<String> {
    let planned = context.load(&agent.run.run_id).await?;
    if context.hold(&agent.run, &planned).await.is_ok() {
        context
            .ledger
            .fail(&agent.run.run_id, &reason, false)
            .await?;
    }
    // A map's own cause says only that some batch failed; the ledger has that batch's.
    Ok(match planned.run.error {
        Some(recorded) if !reason.contains(&recorded) => format!("{recorded} ({reason})"),
        _ => reason,
    })
}
