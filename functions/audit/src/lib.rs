//! The `audit` step writes the trace `judge-job-<agent>` to the agent's Langfuse project, and sends
//! the scores there if that is asked for.
//!
//! The file matters more than its audit, so a write that fails is recorded and does not fail the
//! step.

#![warn(missing_docs)]

mod scores;
mod trace;

use std::time::Duration;

use af_config::{ConfigError, Settings};
use af_langfuse::Langfuse;
use af_model::run::{AuditStage, EventKind, Failure, Plan, Run, RunKind, SourceKind};
use af_step::{Context, Fault, FaultKind, Result, RunRef};
use chrono::Utc;
use serde::{Deserialize, Serialize};
use serde_json::json;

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
pub async fn run(context: &Context, request: &Request) -> Result<()> {
    match request.stage {
        AuditStage::Created => {
            let work = async |run| audit(context, &run, AuditStage::Created).await;
            context.guarded(&request.run, (), work).await
        }
        AuditStage::Completed => {
            let run = context.load(&request.run.run_id).await?;
            if !run.is_finished() {
                return Err(
                    FaultKind::StartAnew.because("the run is not finished. Run the day again")
                );
            }
            audit(context, &run, AuditStage::Completed).await
        }
        AuditStage::Failed => audit_failure(context, request).await,
    }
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
    audit(context, &failed, AuditStage::Failed).await?;
    context.ledger.release_day(&run.plan, owner).await
}

async fn audit(context: &Context, run: &Run, stage: AuditStage) -> Result<()> {
    if run.audit.stage == Some(stage) {
        return Ok(());
    }
    match send(context, run, stage).await {
        Ok(trace_id) => record_success(context, run, stage, trace_id).await,
        Err(fault) => record_warning(context, run, stage, &fault).await,
    }
}

/// Sends what the stage calls for, and returns the audit trace's id if the run has such a trace.
async fn send(context: &Context, run: &Run, stage: AuditStage) -> Result<Option<String>> {
    let Some(client) = client_for(&context.settings, &run.plan)? else {
        return Ok(None);
    };
    if stage == AuditStage::Completed {
        scores::publish(context, run, &client).await?;
    }
    if run.plan.kind == RunKind::Manual {
        return Ok(None);
    }
    let audit_trace = trace::build(context, run, stage).await?;
    client.write_audit(&audit_trace).await.map(Some)
}

/// Returns a client for the run's Langfuse project, if the run is to be reported to one.
fn client_for(settings: &Settings, plan: &Plan) -> Result<Option<Langfuse>> {
    let access = settings.langfuse_of(plan);
    if plan.source != SourceKind::Langfuse {
        // With another source, it is normal to have no Langfuse at all.
        let has_none = !settings.langfuse_enabled || matches!(access, Err(ConfigError::Missing(_)));
        if has_none || plan.source.is_invented() {
            return Ok(None);
        }
    }
    let retry_timeout = settings.retry_timeout.min(MAX_RETRY_TIMEOUT);
    Langfuse::new(access?, retry_timeout).map(Some)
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
    ledger.set_warning(&run.id, None).await?;
    let Some(trace_id) = trace_id else {
        return Ok(());
    };
    let message = format!("Audit trace: {stage}");
    let details = json!({"status": stage, "trace_id": trace_id});
    ledger
        .log_event(&run.id, EventKind::Audit, &message, details)
        .await
}

async fn record_warning(
    context: &Context,
    run: &Run,
    stage: AuditStage,
    fault: &Fault,
) -> Result<()> {
    let ledger = &context.ledger;
    let sends_scores = context.settings.publish_scores && stage == AuditStage::Completed;
    let or_scores = if sends_scores { " or a score" } else { "" };
    let message = format!("the audit trace ({stage}){or_scores} was not written: {fault}");
    tracing::warn!("{}: {message}", run.plan.agent_id);

    let warning = match run.plan.delivery {
        Some(_) => format!(
            "the file is published, but {message}. Running the day again writes only what is \
             missing"
        ),
        None => message.clone(),
    };
    ledger.set_warning(&run.id, Some(&warning)).await?;
    ledger
        .log_event(
            &run.id,
            EventKind::AuditFailed,
            &message,
            json!({"status": stage}),
        )
        .await
}
