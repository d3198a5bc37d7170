//! `inspect`: shows what is read from a trace or a few sessions, and the prompts that would be
//! sent. It calls no judge.

mod view;

use af_config::Settings;
use af_model::conversation::{INTERACTION_KEY, SESSION_KEY, TraceRef, Turn};
use af_model::mask::shown_id;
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
    let mut turns = preview.read_sessions(args.sessions.get()).await?;
    if turns.is_empty() {
        return Err(FaultKind::StartAnew.because(format!(
            "no such turn of {} {}. {}. Check the id, --date and --agent-id",
            plan.agent_id,
            plan.place(),
            af_sample::describe_collection(&preview.collection)
        )));
    }

    turns.iter_mut().for_each(hide_ids);

    // With a trace's id, its whole session is read as context, and only that turn is shown.
    // A trace in which no turn begins is shown as its session.
    let without_turn = &preview.traces_without_turn;
    let has_no_turn = without_turn.iter().any(|id| is_named(&args.trace, id));
    let shows_all = args.trace.is_none() || has_no_turn;
    let is_shown = |turn: &Turn| shows_all || is_named(&args.trace, &turn.trace_id);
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
        collection: &preview.collection,
        left_out: preview.collection.left_out(),
        traces_without_turn: &preview.traces_without_turn,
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

/// Masks the personal values in a turn's ids, which are stored whole but never shown so.
fn hide_ids(turn: &mut Turn) {
    turn.trace_id = shown_id(&turn.trace_id);
    turn.session_id = shown_id(&turn.session_id);
    turn.message_id = turn.message_id.as_deref().map(shown_id);
    for key in [INTERACTION_KEY, SESSION_KEY] {
        if let Some(id) = turn.identity.get_mut(key) {
            *id = shown_id(id);
        }
    }
    turn.earlier.iter_mut().for_each(hide_ids);
}

/// Returns whether an argument names an id. Either can be whole, or as the commands show it.
fn is_named(argument: &Option<String>, id: &str) -> bool {
    let Some(argument) = argument else {
        return false;
    };
    let has_placeholder = argument.contains('[') || id.contains('[');
    argument == id || (has_placeholder && shown_id(argument) == shown_id(id))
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
        is_named(&args.trace, &trace.trace_id) || is_named(&args.session, &trace.session_id)
    };
    let mut within = preview
        .turns
        .iter()
        .filter(|trace| trace.is_within_window());
    match within.find(|trace| is_named(trace)).cloned() {
        Some(named) => preview
            .turns
            .retain(|trace| trace.session_id == named.session_id),
        None => {
            without_session.retain(is_named);
            preview.turns = without_session;
        }
    }
}
