//! `inspect`: shows what is read from a trace or a few sessions, and the prompts that would be
//! sent. It calls no judge.

mod view;

use af_config::Settings;
use af_model::conversation::{TraceRef, Turn};
use af_model::time::Window;
use af_plan::Request;
use af_step::{FaultKind, Result};

use self::view::{Inspection, PromptView, TurnView};
use super::night;
use crate::args::InspectArgs;
use crate::output::Output;
use crate::preview::{Preview, render_calls};

pub async fn run(settings: &Settings, args: InspectArgs, output: &Output) -> Result<()> {
    let request = Request {
        date: args.date,
        ..night::request_for_source(&args.from)
    };
    let agent = settings
        .chosen_agents(args.agent_id.as_slice())?
        .swap_remove(0);
    let mut plan = af_plan::draft(settings, &request, &agent)?;
    if args.date.is_none() && plan.input.is_some() {
        plan.window = Window::ALL_TIME;
    }

    let mut preview = Preview::index(settings, &plan).await?;
    narrow_to_what_is_asked_for(&mut preview, &args);
    let turns = preview.read_sessions(args.sessions.get()).await?;
    if turns.is_empty() {
        return Err(FaultKind::StartAnew.because(format!(
            "no such turn of {} {}. {}. Check the id, --date and --agent-id",
            plan.agent_id,
            plan.place(),
            af_sample::describe_collection(&preview.collection)
        )));
    }

    // With a trace's id, its whole session is read as context, and only that turn is shown.
    let is_shown = |turn: &Turn| args.trace.as_ref().is_none_or(|id| *id == turn.trace_id);
    let mut calls = render_calls(settings, &plan, &turns)?;
    calls.retain(|rendered| {
        rendered
            .call
            .keys
            .iter()
            .any(|key| is_shown(rendered.call.turn(*key)))
    });
    let inspection = Inspection {
        agent_id: &plan.agent_id,
        profile: preview.collection.profile,
        turns: turns
            .iter()
            .filter(|turn| is_shown(turn))
            .map(TurnView::from)
            .collect(),
        prompts: calls.into_iter().map(PromptView::from).collect(),
    };
    output.result(&inspection, || inspection.describe());
    Ok(())
}

/// Leaves in the preview only the turns that the arguments ask for. Turns without a session are
/// shown when they are named, or when there are no others.
fn narrow_to_what_is_asked_for(preview: &mut Preview, args: &InspectArgs) {
    let mut without_session = std::mem::take(&mut preview.turns_without_session);
    if args.trace.is_none() && args.session.is_none() {
        if preview.turns.is_empty() {
            preview.turns = without_session;
        }
        return;
    }

    let is_named = |trace: &TraceRef| {
        args.trace.as_ref() == Some(&trace.trace_id)
            || args.session.as_ref() == Some(&trace.session_id)
    };
    match preview.turns.iter().find(|trace| is_named(trace)).cloned() {
        Some(named) => preview
            .turns
            .retain(|trace| trace.session_id == named.session_id),
        None => {
            without_session.retain(is_named);
            preview.turns = without_session;
        }
    }
}
