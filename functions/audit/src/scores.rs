//! Publishes a finished run's scores to Langfuse.

use af_langfuse::{Langfuse, Score};
use af_ledger::ScoredResult;
use af_model::run::{EventKind, Run, SourceKind};
use af_model::text::clip;
use af_step::{Context, Result};
use futures_util::future::try_join_all;
use serde_json::json;

const RESULTS_PER_PAGE: u64 = 1000;
/// With comments of at most [`MAX_COMMENT_BYTES`], a request stays under 3 MB.
const SCORES_PER_REQUEST: usize = 750;
const MAX_COMMENT_BYTES: usize = 1500;

/// Sends the run's scores, going on from where an earlier call stopped.
pub async fn publish(context: &Context, run: &Run, client: &Langfuse) -> Result<()> {
    let ledger = &context.ledger;
    let plan = &run.plan;
    if !context.settings.publish_scores || plan.source != SourceKind::Langfuse || plan.mock_judge {
        return Ok(());
    }
    let mut sent_to = run.audit.scores_sent_to.clone();
    let mut sent = 0;
    loop {
        let page = ledger
            .scored_results(&run.id, sent_to.as_ref(), RESULTS_PER_PAGE)
            .await?;
        let Some(last) = page.last() else { break };
        let scores: Vec<_> = page
            .iter()
            .flat_map(|result| scores_of(&plan.agent_id, result))
            .collect();
        let requests = scores.chunks(SCORES_PER_REQUEST);
        try_join_all(requests.map(|scores| client.write_scores(scores))).await?;
        ledger.set_scores_sent(&last.id).await?;
        sent_to = Some(last.id.clone());
        sent += scores.len();
        if (page.len() as u64) < RESULTS_PER_PAGE {
            break;
        }
    }
    if sent == 0 {
        return Ok(());
    }
    let message = format!("Published {sent} scores");
    ledger
        .log_event(
            &run.id,
            EventKind::ScoresPublished,
            &message,
            json!({"scores": sent}),
        )
        .await
}

fn scores_of<'a>(agent_id: &'a str, result: &'a ScoredResult) -> impl Iterator<Item = Score<'a>> {
    result
        .verdict
        .scores
        .iter()
        .map(move |(metric, value)| Score {
            author: agent_id,
            name: score_name(metric),
            trace_id: result.trace_id.as_deref(),
            session_id: &result.session_id,
            at: result.at,
            environment: result.environment.as_deref(),
            value: *value,
            comment: clip(&result.verdict.rationale, MAX_COMMENT_BYTES),
        })
}

/// Returns a metric's name in Langfuse: `judgeScore` is `offline_judge_score`.
fn score_name(metric: &str) -> String {
    let mut name = "offline_".to_owned();
    for c in metric.chars() {
        if c.is_ascii_uppercase() {
            name.push('_');
        }
        name.push(c.to_ascii_lowercase());
    }
    name
}
