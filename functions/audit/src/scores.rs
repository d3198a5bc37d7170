//! Publishes a finished run's scores to Langfuse.

use af_config::Settings;
use af_langfuse::{Langfuse, MAX_SCORES_PER_REQUEST, Score};
use af_ledger::ScoredResult;
use af_model::run::{EventKind, MANUAL_AGENT, Plan, Run, RunKind, SourceKind};
use af_model::text::{clip, digest};
use af_step::{Context, FaultKind, Result, StepStatus};
use chrono::SecondsFormat;
use futures_util::future::try_join_all;
use serde_json::json;
use tokio_util::sync::CancellationToken;

/// Progress is saved after each page, so a failure repeats only the few requests of one.
const RESULTS_PER_PAGE: u64 = 100;
/// A comment is read in a small box, and the ledger has the whole rationale.
const MAX_COMMENT_BYTES: usize = 1500;

/// Returns whether the run's scores go to Langfuse.
pub fn are_wanted(settings: &Settings, plan: &Plan) -> bool {
    let is_real = plan.source == SourceKind::Langfuse && !plan.mock_judge;
    settings.publish_scores && is_real && plan.kind != RunKind::LedgerOnly
}

/// Sends the run's scores, going on from where an earlier call stopped.
pub async fn publish(
    context: &Context,
    run: &Run,
    client: &Langfuse,
    stop: &CancellationToken,
) -> Result<StepStatus> {
    let mut sent = 0;
    let sending = send_pages(context, run, client, &mut sent);
    let outcome = stop.run_until_cancelled(sending).await;
    let ledger = &context.ledger;
    if sent > 0 {
        let message = format!("Published {sent} scores");
        let details = json!({"scores": sent});
        ledger
            .log_event(&run.id, EventKind::ScoresPublished, &message, details)
            .await?;
    }
    match outcome {
        Some(Ok(())) => {
            ledger.set_scores_pending(&run.id, false).await?;
            Ok(StepStatus::DONE)
        }
        Some(Err(fault)) => Err(fault),
        None if sent > 0 => Ok(StepStatus::MORE),
        // A step that asked to be called again without any progress could go on for ever.
        None => Err(FaultKind::Outage.because("the step was stopped before any was accepted")),
    }
}

/// Sends page after page, and adds the scores that are accepted to `sent`.
async fn send_pages(
    context: &Context,
    run: &Run,
    client: &Langfuse,
    sent: &mut usize,
) -> Result<()> {
    let ledger = &context.ledger;
    let mut sent_to = run.audit.scores_sent_to.clone();
    loop {
        let page = ledger
            .scored_results(&run.id, sent_to.as_ref(), RESULTS_PER_PAGE)
            .await?;
        let Some(last) = page.last() else {
            return Ok(());
        };
        let scores: Vec<_> = page
            .iter()
            .flat_map(|result| scores_of(&run.plan, result))
            .collect();
        let requests = scores.chunks(MAX_SCORES_PER_REQUEST);
        try_join_all(requests.map(|scores| client.write_scores(scores))).await?;
        ledger.set_scores_sent(&last.id).await?;
        sent_to = Some(last.id.clone());
        *sent += scores.len();
    }
}

fn scores_of<'a>(plan: &Plan, result: &'a ScoredResult) -> Vec<Score<'a>> {
    let mut scores = Vec::new();
    for (metric, value) in &result.verdict.scores {
        let name = score_name(metric, plan.kind);
        scores.push(Score {
            id: score_id(plan, result, &name),
            name,
            trace_id: result.trace_id.as_deref(),
            session_id: &result.session_id,
            at: result.at,
            environment: result.environment.as_deref(),
            value: *value,
            comment: clip(&result.verdict.rationale, MAX_COMMENT_BYTES),
        });
    }
    scores
}

/// Returns a score's id. It is the same for every nightly run of a day, so a rerun replaces it.
///
/// A trial's differs by its name, and a manual run's by its owner, so neither replaces a night's.
/// The time tells apart the two halves of a session that crosses midnight.
fn score_id(plan: &Plan, result: &ScoredResult, name: &str) -> String {
    let target = result.trace_id.as_ref().unwrap_or(&result.session_id);
    let at = result.at.to_rfc3339_opts(SecondsFormat::Millis, true);
    let owner = match plan.kind {
        RunKind::Manual => MANUAL_AGENT,
        _ => &plan.agent_id,
    };
    digest(&[owner, name, target, &at], 32)
}

/// Returns a metric's name in Langfuse: `judgeScore` is `offline_judge_score`. A trial's is
/// `trial_judge_score`, so that a rehearsal stays out of Langfuse's charts of the real scores.
fn score_name(metric: &str, kind: RunKind) -> String {
    let prefix = match kind {
        RunKind::Nightly | RunKind::Manual | RunKind::LedgerOnly => "offline_",
        RunKind::Trial => "trial_",
    };
    let mut name = prefix.to_owned();
    for c in metric.chars() {
        if c.is_ascii_uppercase() {
            name.push('_');
        }
        name.push(c.to_ascii_lowercase());
    }
    name
}
