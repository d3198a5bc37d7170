//! What the audit trace says. It holds ids and figures, and never a conversation's text.

use af_langfuse::{AuditTrace, Langfuse};
use af_model::analysis::Finding;
use af_model::run::{AuditStage, Run, RunKind};
use af_step::{Context, Result};
use chrono::Utc;
use serde_json::{Value, json};

const MAX_FINDINGS_LISTED: usize = 10;

/// Writes a stage of the run's audit trace, and returns the trace's id.
pub async fn write(
    context: &Context,
    run: &Run,
    client: &Langfuse,
    stage: AuditStage,
) -> Result<String> {
    let plan = &run.plan;
    let input = json!({
        "run_id": run.id,
        "judged_agent": plan.agent_id,
        "day": plan.day,
        "window": plan.window,
        "percentage": plan.percentage(),
        "trial": plan.kind == RunKind::Trial,
    });
    let output = match stage {
        AuditStage::Created => json!({"status": stage}),
        AuditStage::Failed => json!({"status": stage, "error": run.problem()}),
        AuditStage::Completed => completed_output(context, run).await?,
    };
    let trace = AuditTrace {
        run_id: run.id.as_str(),
        agent_id: &plan.agent_id,
        round: run.audit.round,
        stage,
        started: run.created_at,
        now: Utc::now(),
        input,
        output,
    };
    client.write_audit(&trace).await
}

async fn completed_output(context: &Context, run: &Run) -> Result<Value> {
    let findings = context.ledger.findings(&run.id).await?;
    let findings: Vec<_> = findings
        .iter()
        .take(MAX_FINDINGS_LISTED)
        .map(without_text)
        .collect();
    Ok(json!({
        "status": AuditStage::Completed,
        "run_status": run.status(),
        "output": run.file(),
        "summary": run.summary(),
        "findings": findings,
        "usage": context.ledger.spend(&run.id).await?,
        "collection": run.collection(),
    }))
}

fn without_text(finding: &Finding) -> Value {
    let quote = finding.evidence.quote.as_ref();
    json!({
        "severity": finding.severity,
        "category": finding.category,
        "title": finding.title,
        "trace_id": quote.map(|quote| &quote.trace_id),
    })
}
