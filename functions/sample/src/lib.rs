//! Draws the day's sessions and freezes them in the ledger, in batches.

use af_handoff::{Key, ObjectRef};
use af_model::index::{Collection, TraceRef};
use af_model::run::{Kind, Plan, Stage};
use af_model::sampling::{Draw, batches};
use af_model::summary::list_counts;
use af_step::{Context, FaultKind, Planned, Result, RunRef};
use serde::{Deserialize, Serialize};
use serde_json::json;

/// An event must not grow with the day.
const SESSIONS_LISTED: usize = 50;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Response {
    /// They are numbered from 1.
    pub batches: u32,
    /// Where their numbers are listed.
    pub list: ObjectRef,
}

pub async fn run(context: &Context, run: &RunRef) -> Result<Response> {
    let work = async |planned| {
        let batches = sample(context, &planned).await?;
        Ok(Response {
            batches,
            list: context
                .handoff()?
                .list_batches(&run.run_id, batches)
                .await?,
        })
    };
    context.guarded(run, Response::default(), work).await
}

/// Returns the number of batches.
async fn sample(context: &Context, Planned { run, plan }: &Planned) -> Result<u32> {
    if let Some(batches) = run.batches {
        return Ok(batches);
    }
    let mut turns = Vec::<TraceRef>::new();
    let Some(collection) = context
        .handoff()?
        .read::<Collection, _>(&run.id, Key::Index, |turn| turns.push(turn))
        .await?
    else {
        context.handoff()?.delete_run(&run.id).await?;
        return Err(FaultKind::StartAnew
            .because("the day's index is gone from the handoff store. Run the day again"));
    };
    if turns.is_empty() && !plan.allow_empty {
        // The next attempt must look at the source again.
        context.handoff()?.delete_run(&run.id).await?;
        return Err(FaultKind::StartAnew.because(empty_day(plan, &collection)));
    }

    let sessions = Draw {
        agent_id: &plan.agent_id,
        day: plan.day,
        share: plan.share,
        limit: plan.limit,
    }
    .sessions(&mut turns);
    let batches: Vec<_> = batches(&sessions, context.settings.batch_size)
        .into_iter()
        .map(<[_]>::concat)
        .collect();
    let (count, items) = (batches.len(), batches.iter().map(Vec::len).sum::<usize>());
    if context
        .ledger
        .freeze_sample(run, &collection, batches)
        .await?
    {
        let listed: Vec<_> = sessions
            .iter()
            .take(SESSIONS_LISTED)
            .map(|session| &session[0].session_id)
            .collect();
        let message = format!(
            "Sampled {} of {} sessions",
            sessions.len(),
            collection.sessions()
        );
        let details = json!({"percentage": plan.share.fraction(), "sampled_sessions": sessions.len(), "sessions": listed});
        context
            .ledger
            .note(&run.id, Stage::Sampled, &message, details)
            .await?;
        let message = format!("Inserted {items} turns in {count} batches");
        context
            .ledger
            .note(
                &run.id,
                Stage::ItemsInserted,
                &message,
                json!({"items": items, "batches": count}),
            )
            .await?;
    }
    // If another call froze the sample first, its batches are the ones that count.
    Ok(context.load(&run.id).await?.run.batches.unwrap_or(0))
}

/// What to tell someone whose day has no session.
pub fn empty_day(plan: &Plan, seen: &Collection) -> String {
    let remedy = match plan.kind {
        _ if seen.traces_without_session > 0 => {
            "Only a turn with a session id is judged. Have the agent send one; `af-evaluator inspect` shows the turns that lack it"
        }
        Kind::Manual if plan.input.is_some() => "Check the file, and any period",
        Kind::Manual => "Check the period and the Langfuse project",
        _ => {
            "Check the date, the Langfuse project, langfuse_agent_aliases and trace_profile, and run the day again. \
              If quiet days are normal, set allow_empty: true on the agent"
        }
    };
    format!(
        "no session of {} {}. {}. {remedy}",
        plan.agent_id,
        plan.place(),
        what_was_seen(seen)
    )
}

pub fn what_was_seen(day: &Collection) -> String {
    format!(
        "Read {} traces with the {} profile. Turns by agent: {}. Excluded: {}. Turns without a session: {}",
        day.traces_read,
        day.profile,
        list_counts(&day.agents_seen),
        list_counts(&day.excluded),
        day.traces_without_session,
    )
}
