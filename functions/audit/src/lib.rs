//! Writes the trace `judge-job-<agent>` to the agent's Langfuse project, and its scores if that is asked for.
//!
//! The file matters more than its audit, so a write that fails is recorded and does not fail the step.

mod scores;

use std::time::Duration;

use af_config::ConfigError;
use af_langfuse::{AuditTrace, Langfuse};
use af_model::analysis::findings::Finding;
use af_model::run::{AuditStage, Kind, Source, Stage};
use af_step::{Context, FaultKind, Planned, Result, RunRef};
use chrono::Utc;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// If Langfuse is down, `collect` does the long waiting.
const PATIENCE: Duration = Duration::from_secs(10);
const FINDINGS_LISTED: usize = 10;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    pub run: RunRef,
    pub stage: AuditStage,
    /// With `failed`: the cause, in case the step that met it could not record it.
    pub error: Option<String>,
}

pub async fn run(context: &Context, request: &Request) -> Result<()> {
    let run = &request.run;
    match request.stage {
        AuditStage::Created => {
            context
                .guarded(run, (), async |planned| {
                    audit(context, &planned, request.stage).await
                })
                .await
        }
        AuditStage::Completed => match context.load(&run.run_id).await? {
            planned if planned.run.finished_at.is_some() => {
                audit(context, &planned, request.stage).await
            }
            _ => Err(FaultKind::StartAnew.because("the run is not finished. Run the day again")),
        },
        AuditStage::Failed => {
            let planned = context.load(&run.run_id).await?;
            // A run that is published, or in another runner's hands, has not failed.
            match context.hold(run, &planned).await {
                Err(fault) if fault.kind == FaultKind::Busy => return Ok(()),
                _ if planned.run.finished_at.is_some() => return Ok(()),
                _ => {
                    context
                        .ledger
                        .fail(
                            &run.run_id,
                            request.error.as_deref().unwrap_or("the run stopped"),
                            false,
                        )
                        .await?
                }
            }
            audit(context, &context.load(&run.run_id).await?, request.stage).await?;
            context.ledger.release(&planned.plan, &run.owner).await
        }
    }
}

async fn audit(context: &Context, planned: &Planned, stage: AuditStage) -> Result<()> {
    let (run, ledger) = (&planned.run, &context.ledger);
    if run.audit_stage == Some(stage) {
        return Ok(());
    }
    match write(context, planned, stage).await {
        Ok(trace_id) => {
            ledger
                .set_audit(
                    &run.id,
                    stage,
                    run.audit_round + u64::from(stage == AuditStage::Failed),
                )
                .await?;
            ledger.set_warning(&run.id, None).await?;
            let Some(trace_id) = trace_id else {
                return Ok(());
            };
            ledger
                .note(
                    &run.id,
                    Stage::Audit,
                    &format!("Audit trace: {stage}"),
                    json!({"status": stage, "trace_id": trace_id}),
                )
                .await
        }
        Err(fault) => {
            let what = if context.settings.publish_scores && stage == AuditStage::Completed {
                " or a score"
            } else {
                ""
            };
            let message = format!("the audit trace ({stage}){what} was not written: {fault}");
            tracing::warn!("{}: {message}", run.agent_id);
            let warning = format!(
                "the file is published, but {message}. Running the day again writes only what is missing"
            );
            ledger
                .set_warning(
                    &run.id,
                    Some(if planned.plan.kind == Kind::Manual {
                        &message
                    } else {
                        &warning
                    }),
                )
                .await?;
            ledger
                .note(
                    &run.id,
                    Stage::AuditFailed,
                    &message,
                    json!({"status": stage}),
                )
                .await
        }
    }
}

/// Returns the trace's id, or `None` for a run that has no audit trace.
async fn write(context: &Context, planned: &Planned, stage: AuditStage) -> Result<Option<String>> {
    let (Planned { run, plan }, settings) = (planned, &context.settings);
    let access = match (plan.source, settings.langfuse_of(plan)) {
        (Source::Langfuse, access) => access?,
        // With another source, having no Langfuse at all is normal.
        (Source::Mock | Source::Demo, _) | (_, Err(ConfigError::Missing(_))) => return Ok(None),
        _ if !settings.langfuse_enabled => return Ok(None),
        (_, access) => access?,
    };
    let client = Langfuse::new(access, settings.outage.min(PATIENCE))?;
    if stage == AuditStage::Completed {
        scores::publish(context, planned, &client).await?;
    }
    if plan.kind == Kind::Manual {
        return Ok(None);
    }
    let output: Value = match stage {
        AuditStage::Created => json!({"status": stage}),
        AuditStage::Failed => json!({"status": stage, "error": run.error}),
        AuditStage::Completed => {
            let findings = context.ledger.findings(&run.id).await?;
            // The ids lead to the conversation, whose text stays out of the audit.
            let brief = |it: &Finding| json!({"severity": it.severity, "category": it.category, "title": it.title, "trace_id": it.evidence["trace_id"]});
            json!({
                "status": stage,
                "run_status": run.status,
                "output": run.output,
                "summary": run.summary,
                "findings": findings.iter().take(FINDINGS_LISTED).map(brief).collect::<Vec<_>>(),
                "usage": context.ledger.spend(&run.id).await?,
                "collection": run.collection,
            })
        }
    };
    let input = json!({
        "run_id": run.id,
        "judged_agent": run.agent_id,
        "day": plan.day,
        "window": plan.window,
        "percentage": plan.share.fraction(),
        "trial": plan.kind == Kind::Trial,
    });
    let trace = AuditTrace {
        run_id: &run.id,
        agent_id: &run.agent_id,
        round: run.audit_round,
        stage,
        started: run.created_at,
        now: Utc::now(),
        input,
        output,
    };
    client.write_audit(&trace).await.map(Some)
}
