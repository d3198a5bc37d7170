//! Gathers a run's findings: those against the agent's recent nights, and its worst conversations.

use af_model::analysis::history::{self, NightFigures};
use af_model::analysis::{Finding, FindingCandidates, Quote, unanswered};
use af_model::run::{DayRuns, Plan, Run, RunKind, by_day};
use af_model::time::Window;
use af_step::{Context, Result};
use chrono::Days;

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
    let recent = Window {
        start: plan.window.start - Days::new(history::DAYS),
        end: plan.window.start,
    };
    let mut runs = context.ledger.runs_in(Some(&plan.agent_id), recent).await?;
    runs.retain(|run| run.ours().is_some_and(|run| is_comparable(run, plan)));

    let mut nights = Vec::new();
    for run in by_day(runs, context.settings.zone)
        .iter()
        .filter_map(DayRuns::scored)
    {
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

/// A run counts if it finished and read the same source. A trial counts only for another trial, and
/// only if its day was over when it ran.
fn is_comparable(earlier: &Run, plan: &Plan) -> bool {
    let was_over = earlier.created_at >= earlier.plan.window.end;
    let is_of_a_kind =
        earlier.plan.kind.counts_for_trends() || (earlier.plan.kind == plan.kind && was_over);
    earlier.is_finished() && earlier.plan.source == plan.source && is_of_a_kind
}
