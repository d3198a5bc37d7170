//! Gathers a run's findings: those against its history, and its worst conversations with what was said.

use std::collections::BTreeMap;

use af_ledger::Run;
use af_model::analysis::Analysis;
use af_model::analysis::findings::{Category, Finding};
use af_model::analysis::history::{self, Night};
use af_model::run::{Kind, Plan};
use af_step::{Context, Planned, Result};
use chrono::Days;

/// Worst first. It also notes in the summary which metrics have regressed.
pub async fn gather(
    context: &Context,
    planned: &Planned,
    analysis: &Analysis,
    tonight: &mut Night,
) -> Result<Vec<Finding>> {
    let earlier = earlier_nights(context, &planned.plan).await?;
    let mut findings: Vec<_>;
    (tonight.summary.regressed, findings) =
        history::regressions(tonight, &earlier).into_iter().unzip();
    findings.extend(history::unusual_volume(tonight, &earlier));
    for mut finding in analysis.suspects.worst() {
        let item_id = finding.item_id.clone().unwrap_or_default();
        let Some(conversation) = context
            .ledger
            .conversation(&planned.run.id, &item_id)
            .await?
        else {
            continue;
        };
        let Some(exchange) = conversation
            .turns
            .iter()
            .find(|exchange| exchange.item_id == item_id)
        else {
            continue;
        };
        let is_about_the_session =
            matches!(finding.category, Category::Unresolved | Category::Loop);
        let verdict = if is_about_the_session {
            &conversation.verdict
        } else {
            &exchange.verdict
        };
        if let Some(turn) = &exchange.turn {
            finding.quote(
                turn,
                verdict
                    .as_ref()
                    .and_then(|verdict| verdict.rationale.as_deref()),
            );
        }
        findings.push(finding);
    }
    findings.sort_by_key(|finding| (finding.severity, finding.category));
    Ok(findings)
}

/// One finished run for each recent day, from the same source. Trials stand in only for another trial's history.
async fn earlier_nights(context: &Context, plan: &Plan) -> Result<Vec<Night>> {
    if plan.kind == Kind::Manual {
        return Ok(Vec::new());
    }
    let since = plan.window.start - Days::new(history::DAYS);
    let mut runs = context
        .ledger
        .runs_between(Some(&plan.agent_id), since, plan.window.start)
        .await?;
    runs.retain(|run| run.finished_at.is_some());
    runs.sort_by_key(Run::claim_to_its_day);
    let day = |run: Run| {
        let its = run.plan.as_ref()?;
        let was_over = run.created_at >= run.period_end;
        let is_alike = its.source == plan.source
            && (its.kind == Kind::Nightly || its.kind == plan.kind && was_over);
        is_alike.then_some((its.day, run))
    };
    let mut nights = Vec::new();
    for run in runs
        .into_iter()
        .filter_map(day)
        .collect::<BTreeMap<_, _>>()
        .into_values()
    {
        let parts = context.ledger.parts(&run.id).await?;
        let volume = run.collection.map_or(0, |day| day.sessions());
        nights.push(Night {
            summary: run.summary.unwrap_or_default(),
            parts,
            volume,
        });
    }
    Ok(nights)
}
