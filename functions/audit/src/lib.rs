//! The `audit` step writes the trace `judge-job-<agent>` to the agent's Langfuse project, and sends
//! the scores there if that is asked for. It also notices traces that arrive too late.
//!
//! The file matters more than its audit, so a write that fails is recorded and does not fail the
//! step.

#![warn(missing_docs)]

mod late;
mod scores;
mod trace;

use std::time::Duration;

use af_config::ConfigError;
use af_langfuse::Langfuse;
use af_model::run::{AuditStage, EventKind, Failure, Plan, Run, SourceKind};
use af_step::{Context, FaultKind, Result, RunRef, StepStatus};
use chrono::Utc;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio_util::sync::CancellationToken;

/// The audit gives up quickly. If Langfuse is down, `collect` does the long waiting.
const MAX_RETRY_TIMEOUT: Duration = Duration::from_secs(10);

/// What the step is asked to do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    /// The run.
    pub run: RunRef,
    /// The moment of the run to report.
    pub stage: AuditStage,
    /// The cause of a failure, in case the step that met it could not record it.
    pub error: Option<String>,
}

/// Reports a moment of a run to Langfuse, unless that has been done.
///
/// A large day's scores take long to send, so the step can be told to `stop` and be called again.
pub async fn run(
    context: &Context,
    request: &Request,
    stop: &CancellationToken,
) -> Result<StepStatus> {
    match request.stage {
        AuditStage::Created => {
            let work = async |run| audit_start(context, &run).await;
            context.guarded(&request.run, (), work).await?;
        }
        AuditStage::Completed => {
            let run = context.load(&request.run.run_id).await?;
            return audit_completion(context, &run, stop).await;
        }
        AuditStage::Failed => audit_failure(context, request).await?,
    }
    Ok(StepStatus::DONE)
}

async fn audit_start(context: &Context, run: &Run) -> Result<()> {
    let client = client_for(context, &run.plan);
    let problem = write_trace(context, run, &client, AuditStage::Created).await?;
    match (problem, client) {
        (None, Ok(Some(client))) => late::count_at_start(context, run, &client).await,
        _ => Ok(()),
    }
}

/// Writes the audit trace, and then the scores. Each is tried whatever becomes of the other.
async fn audit_completion(
    context: &Context,
    run: &Run,
    stop: &CancellationToken,
) -> Result<StepStatus> {
    if !run.is_finished() {
        return Err(FaultKind::StartAnew.because("the run is not finished. Run the day again"));
    }
    if run.is_audited() {
        return Ok(StepStatus::DONE);
    }
    let ledger = &context.ledger;
    let sends_scores = scores::are_wanted(&context.settings, &run.plan);
    // This comes first, so that a run whose audit trace is written cannot look done too early.
    if sends_scores != run.audit.has_pending_scores {
        ledger.set_scores_pending(&run.id, sends_scores).await?;
    }

    let client = client_for(context, &run.plan);
    let trace_problem = write_trace(context, run, &client, AuditStage::Completed).await?;
    let has_just_completed =
        trace_problem.is_none() && run.audit.stage != Some(AuditStage::Completed);
    if has_just_completed && let Ok(Some(client)) = &client {
        late::check_day_before(context, run, client).await?;
    }

    let sent = match &client {
        Ok(Some(client)) if sends_scores => scores::publish(context, run, client, stop).await,
        Err(fault) if sends_scores => Err(fault.clone()),
        _ => Ok(StepStatus::DONE),
    };
    let mut problems = Vec::from_iter(trace_problem);
    if let Err(fault) = &sent {
        let problem = format!("some scores were not written: {fault}");
        record_problem(context, run, AuditStage::Completed, &problem).await?;
        problems.push(problem);
    }
    let warning = warning_of(run, &problems);
    ledger.set_warning(&run.id, warning.as_deref()).await?;
    Ok(sent.unwrap_or(StepStatus::DONE))
}

fn warning_of(run: &Run, problems: &[String]) -> Option<String> {
    if problems.is_empty() {
        return None;
    }
    let problems = problems.join(". Also, ");
    Some(match run.plan.delivery {
        Some(_) => format!(
            "the file is published, but {problems}. Running the day again writes only what is \
             missing"
        ),
        None => problems,
    })
}

/// Records the failure, reports it, and releases the day.
async fn audit_failure(context: &Context, request: &Request) -> Result<()> {
    let RunRef { run_id, owner, .. } = &request.run;
    let run = context.load(run_id).await?;
    let held = context.hold_day(&run, owner, Utc::now()).await;
    // A run that is published, or in another runner's hands, has not failed.
    if run.is_finished() || held.is_err_and(|fault| fault.kind == FaultKind::Busy) {
        return Ok(());
    }
    let cause = request.error.as_deref().unwrap_or("the run stopped");
    context
        .ledger
        .fail(run_id, Failure::resumable(cause))
        .await?;
    let failed = context.load(run_id).await?;
    let client = client_for(context, &run.plan);
    write_trace(context, &failed, &client, AuditStage::Failed).await?;
    context.ledger.release_day(&run.plan, owner).await
}

/// Writes the stage to the audit trace, unless that has been done. Returns why it could not be.
async fn write_trace(
    context: &Context,
    run: &Run,
    client: &Result<Option<Langfuse>>,
    stage: AuditStage,
) -> Result<Option<String>> {
    if run.audit.stage == Some(stage) {
        return Ok(None);
    }
    let written = match client {
        Ok(Some(client)) if run.plan.kind.delivers() => {
            trace::write(context, run, client, stage).await.map(Some)
        }
        Ok(_) => Ok(None),
        Err(fault) => Err(fault.clone()),
    };
    match written {
        Ok(trace_id) => {
            record_success(context, run, stage, trace_id).await?;
            Ok(None)
        }
        Err(fault) => {
            let problem = format!("the audit trace ({stage}) was not written: {fault}");
            record_problem(context, run, stage, &problem).await?;
            Ok(Some(problem))
        }
    }
}

/// Returns a client for the run's Langfuse project, if the run is to be reported to one.
fn client_for(context: &Context, plan: &Plan) -> Result<Option<Langfuse>> {
    let settings = &context.settings;
    let access = settings.langfuse_of(plan);
    if plan.source != SourceKind::Langfuse {
        // With another source, it is normal to have no Langfuse at all.
        let has_none = !settings.langfuse_enabled || matches!(access, Err(ConfigError::Missing(_)));
        if has_none || plan.source.is_invented() {
            return Ok(None);
        }
    }
    let retry_timeout = settings.retry_timeout.min(MAX_RETRY_TIMEOUT);
    let projects = &context.langfuse_projects;
    projects.client(access?, retry_timeout).map(Some)
}

async fn record_success(
    context: &Context,
    run: &Run,
    stage: AuditStage,
    trace_id: Option<String>,
) -> Result<()> {
    let ledger = &context.ledger;
    let round = run.audit.round + u64::from(stage == AuditStage::Failed);
    ledger.set_audit(&run.id, stage, round).await?;
    let Some(trace_id) = trace_id else {
        return Ok(());
    };
    let message = format!("Audit trace: {stage}");
    let details = json!({"status": stage, "trace_id": trace_id});
    ledger
        .log_event(&run.id, EventKind::Audit, &message, details)
        .await
}

async fn record_problem(
    context: &Context,
    run: &Run,
    stage: AuditStage,
    problem: &str,
) -> Result<()> {
    tracing::warn!("{}: {problem}", run.plan.agent_id);
    let details = json!({"status": stage});
    context
        .ledger
        .log_event(&run.id, EventKind::AuditFailed, problem, details)
        .await
}
