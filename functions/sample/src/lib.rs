//! The `sample` step draws the day's sessions, and freezes them in the ledger in batches.

#![warn(missing_docs)]

use af_handoff::ObjectRef;
use af_model::collection::{Collection, Exclusion, IndexedDay, SamplingRule, batches};
use af_model::conversation::TraceRef;
use af_model::run::{EventKind, Plan, Run, RunKind, SourceKind};
use af_model::text::{counted, list_counts};
use af_step::{Context, FaultKind, Result, RunRef};
use serde::{Deserialize, Serialize};
use serde_json::json;

/// An event lists only this many sessions, so that it does not grow with the day.
const MAX_SESSIONS_LISTED: usize = 50;

/// The batches that are to be fetched and judged.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Response {
    /// The number of batches, which are numbered from 1.
    pub batches: u32,
    /// The object that lists their numbers.
    pub list: ObjectRef,
}

/// Freezes the run's sample, unless it is frozen already, and lists its batches.
pub async fn run(context: &Context, run_ref: &RunRef) -> Result<Response> {
    let work = async |mut run: Run| {
        if run.sample().is_none() {
            draw_and_freeze(context, &run).await?;
            // If another call froze the sample first, its batches are the ones that count.
            run = context.load(&run.id).await?;
        }
        let batches = run.sample().map_or(0, |sample| sample.batches);
        let list = context.handoff()?.save_batch_list(&run.id, batches).await?;
        Ok(Response { batches, list })
    };
    context.guarded(run_ref, Response::default(), work).await
}

async fn draw_and_freeze(context: &Context, run: &Run) -> Result<()> {
    let ledger = &context.ledger;
    let IndexedDay {
        mut turns,
        collection,
    } = load_index(context, run).await?;
    let all_sessions = collection.sessions();
    let sessions = sampling_rule(context, &run.plan)
        .await?
        .sessions(&mut turns);
    let batches: Vec<Vec<TraceRef>> = batches(&sessions, context.settings.batch_size)
        .into_iter()
        .map(|sessions| sessions.concat())
        .collect();
    let batch_count = batches.len();
    let traces = batches.iter().flatten();
    let turn_count = traces.filter(|trace| trace.is_within_window()).count();
    if !ledger.freeze_sample(run, collection, batches).await? {
        return Ok(());
    }

    let listed = sessions.iter().take(MAX_SESSIONS_LISTED);
    let listed: Vec<_> = listed.map(|session| &session[0].session_id).collect();
    let message = format!("Sampled {} of {all_sessions} sessions", sessions.len());
    let details = json!({
        "percentage": run.plan.percentage(),
        "sampled_sessions": sessions.len(),
        "sessions": listed,
    });
    ledger
        .log_event(&run.id, EventKind::Sampled, &message, details)
        .await?;

    let message = format!(
        "Inserted {} in {}",
        counted(turn_count as u64, "turn"),
        counted(batch_count as u64, "batch")
    );
    let details = json!({"items": turn_count, "batches": batch_count});
    ledger
        .log_event(&run.id, EventKind::ItemsInserted, &message, details)
        .await
}

async fn sampling_rule<'a>(context: &Context, plan: &'a Plan) -> Result<SamplingRule<'a>> {
    if plan.precision.is_none() {
        return Ok(plan.sampling_rule());
    }
    let forecast = context.ledger.forecast(plan, context.settings.zone).await?;
    Ok(plan.sized_sampling_rule(&forecast))
}

/// Loads the day's index. One that cannot be used is deleted, so that the next attempt looks at the
/// source again.
async fn load_index(context: &Context, run: &Run) -> Result<IndexedDay> {
    let handoff = context.handoff()?;
    let problem = match handoff.load_index(&run.id).await? {
        Some(day) if run.plan.allow_empty || !day.turns.is_empty() => return Ok(day),
        Some(day) => explain_empty_day(&run.plan, &day.collection),
        None => "the day's index is gone from the handoff store. Run the day again".to_owned(),
    };
    handoff.delete_run(&run.id).await?;
    Err(FaultKind::StartAnew.because(problem))
}

/// Says that a day has no session, what it has instead, and what to check.
pub fn explain_empty_day(plan: &Plan, collection: &Collection) -> String {
    let remedy = if collection.traces_without_session > 0 {
        "Only a turn with a session id is judged. Have the agent send one; `af-evaluator inspect` \
         shows the turns that lack it"
    } else if plan.kind != RunKind::Manual {
        "Check the date, the Langfuse project, langfuse_agent_aliases and trace_profile, and run \
         the day again. If quiet days are normal, set allow_empty: true on the agent"
    } else if plan.source == SourceKind::File {
        "Check the file, and any period"
    } else {
        "Check the period and the Langfuse project"
    };
    let seen = describe_collection(collection);
    format!(
        "no session of {} {}. {seen}. {remedy}",
        plan.agent_id,
        plan.place()
    )
}

/// Says what a day held, for a message.
pub fn describe_collection(collection: &Collection) -> String {
    let mut text = format!(
        "Read {} traces with the {} profile. Turns by agent: {}. Excluded: {}. Turns without a \
         session: {}",
        collection.traces_read,
        collection.profile,
        list_counts(&collection.agents_seen),
        list_counts(&collection.excluded),
        collection.traces_without_session,
    );
    for left_out in collection.left_out() {
        // The turns of each agent are listed already.
        if left_out.advice.is_some() && left_out.reason != Exclusion::OtherAgent {
            text += &format!(". Traces {left_out}");
        }
    }
    text
}
