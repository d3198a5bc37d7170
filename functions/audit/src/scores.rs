//! Publishes a finished run's scores to Langfuse.

use af_langfuse::{Langfuse, Score};
use af_ledger::Scored;
use af_model::run::{Source, Stage};
use af_model::text::clip;
use af_step::{Context, Planned, Result};
use futures_util::future::try_join_all;
use serde_json::json;

const RESULTS_PER_PAGE: u64 = 1000;
/// With comments of at most `LONGEST_COMMENT`, a request stays under 3 MB.
const SCORES_PER_REQUEST: usize = 750;
const LONGEST_COMMENT: usize = 1500;

/// Goes on from where an earlier call stopped.
pub async fn publish(
    context: &Context,
    Planned { run, plan }: &Planned,
    client: &Langfuse,
) -> Result<()> {
    if !context.settings.publish_scores || plan.source != Source::Langfuse || plan.mock_judge {
        return Ok(());
    }
    let (mut after, mut sent) = (run.scores_sent_to.clone(), 0);
    loop {
        let page = context
            .ledger
            .scored(&run.id, after.as_deref(), RESULTS_PER_PAGE)
            .await?;
        let Some(last) = page.last() else { break };
        let scores: Vec<_> = page
            .iter()
            .flat_map(|result| scores(&run.agent_id, result))
            .collect();
        try_join_all(
            scores
                .chunks(SCORES_PER_REQUEST)
                .map(|scores| client.write_scores(scores)),
        )
        .await?;
        context
            .ledger
            .set_scores_sent(&run.id, &last.result_id)
            .await?;
        (after, sent) = (Some(last.result_id.clone()), sent + scores.len());
        if (page.len() as u64) < RESULTS_PER_PAGE {
            break;
        }
    }
    if sent > 0 {
        context
            .ledger
            .note(
                &run.id,
                Stage::ScoresPublished,
                &format!("Published {sent} scores"),
                json!({"scores": sent}),
            )
            .await?;
    }
    Ok(())
}

fn scores<'a>(agent_id: &'a str, result: &'a Scored) -> impl Iterator<Item = Score<'a>> {
    result
        .verdict
        .scores
        .iter()
        .map(move |(metric, value)| Score {
            author: agent_id,
            name: name(metric),
            trace_id: result.trace_id.as_deref(),
            session_id: &result.session_id,
            at: result.at,
            environment: result.environment.as_deref(),
            value: *value,
            comment: clip(&result.verdict.rationale, LONGEST_COMMENT),
        })
}

/// `judgeScore` is `offline_judge_score`.
fn name(metric: &str) -> String {
    let spelled = metric.chars().flat_map(|c| {
        c.is_ascii_uppercase()
            .then_some('_')
            .into_iter()
            .chain([c.to_ascii_lowercase()])
    });
    "offline_".chars().chain(spelled).collect()
}
