//! Gathers a run's findings: those against the agent's recent nights, and its worst conversations.

use af_model::analysis::history::{self, NightFigures};
use af_model::analysis::{Finding, FindingCandidates, Quote, unanswered};
use af_model::run::{Plan, Run, RunKind};
use af_step::{Context, Result};

/// Returns the run's findings, the most urgent first, and records its alarms in its summary.
pub async fn gather(
    context: &Context,
    run: &Run,
    tonight: &mut NightFigures,
    candidates: &FindingCandidates,
) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    // A manual run covers any period, so no night can be compared with it.
    if run.plan.kind != RunKind::Manual {
        let earlier = earlier_nights(context, &run.plan).await?;
        findings = history::raise_alarms(tonight, &earlier);
    }
    findings.extend(unanswered::agent_failures(&tonight.summary));
    findings.extend(unanswered::unreadable_turns(&tonight.summary));
    for mut finding in candidates.worst() {
        finding.evidence.quote = quote(context, &finding).await?;
        findings.push(finding);
    }
    findings.sort_by_key(|finding| (finding.severity, finding.category));
    Ok(findings)
}

/// Quotes the turn that a finding is about, with the judge's reasons.
async fn quote(context: &Context, finding: &Finding) -> Result<Option<Quote>> {
    let Some(item_id) = &finding.item_id else {
        return Ok(None);
    };
    let Some(conversation) = context.ledger.conversation(item_id).await? else {
        return Ok(None);
    };
    let verdict = conversation.verdict_at(finding.category.verdict_level(), item_id);
    let rationale = verdict.and_then(|verdict| verdict.rationale.as_deref());
    let turn = conversation
        .turn(item_id)
        .and_then(|judged| judged.turn.as_ref());
    Ok(turn.map(|turn| Quote::new(turn, rationale)))
}

/// Returns the figures of each recent day that can be compared with the plan's, oldest first.
async fn earlier_nights(context: &Context, plan: &Plan) -> Result<Vec<NightFigures>> {
    let earlier = context.ledger.earlier_nights(plan, context.settings.zone);
    let mut nights = Vec::new();
    for run in earlier.await? {
        let Some(finished) = run.finished() else {
            continue;
        };
        nights.push(NightFigures {
            day: run.plan.day,
            summary: finished.summary.clone(),
            dimension_metrics: context.ledger.dimension_metrics(&run.id).await?,
            volume: finished.sample.collection.sessions(),
        });
    }
    Ok(nights)
}
