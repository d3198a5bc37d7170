//! `inspect`: what is read from a trace or a few sessions, and the prompts that would be sent. It calls no judge.

use std::fmt::Write;

use af_config::Settings;
use af_model::index::TraceRef;
use af_model::sampling::{Draw, Share};
use af_model::text::one_line;
use af_model::turn::Turn;
use af_model::window::Window;
use af_step::{FaultKind, Result};
use serde::Serialize;

use super::night;
use crate::args::Inspect;
use crate::output::{Output, or_dash};
use crate::preview::{self, Preview};

#[derive(Serialize)]
struct Inspected {
    agent_id: String,
    profile: String,
    turns: Vec<Read>,
    prompts: Vec<Prompt>,
}

#[derive(Serialize)]
struct Read {
    #[serde(flatten)]
    turn: Turn,
    read_from: Vec<(&'static str, String)>,
}

#[derive(Serialize)]
struct Prompt {
    /// The level and the trace of each verdict that it asks for.
    scores: Vec<String>,
    system: String,
    user: String,
}

pub async fn run(settings: &Settings, args: Inspect, output: &Output) -> Result<()> {
    let request = af_plan::Request {
        date: args.date,
        ..night::request_from(&args.from)
    };
    let agent = settings
        .chosen_agents(args.agent_id.as_slice())?
        .swap_remove(0);
    let mut plan = af_plan::draft(settings, &request, &agent)?;
    if args.date.is_none() && plan.input.is_some() {
        plan.window = Window::ALL_TIME;
    }
    let (preview, mut indexed) = Preview::index(settings, &plan).await?;
    let named = |trace: &&TraceRef| {
        Some(&trace.trace_id) == args.trace.as_ref()
            || Some(&trace.session_id) == args.session.as_ref()
    };
    let chosen = match indexed
        .iter()
        .find(named)
        .map(|trace| trace.session_id.clone())
    {
        Some(session_id) => {
            indexed.retain(|trace| trace.session_id == session_id);
            indexed
        }
        None if args.session.is_some() || args.trace.is_some() => {
            preview.sessionless.iter().filter(named).cloned().collect()
        }
        None if indexed.is_empty() => preview.sessionless.clone(),
        None => indexed,
    };
    let draw = Draw {
        agent_id: &plan.agent_id,
        day: plan.day,
        share: Share::ALL,
        limit: Some(args.sessions.get()),
    };
    let turns = preview
        .read(&draw.sessions(&mut { chosen }).concat())
        .await?;
    if turns.is_empty() {
        let seen = af_sample::what_was_seen(&preview.day);
        return Err(FaultKind::StartAnew.because(format!(
            "no such turn of {} {}. {seen}. Check the id, --date and --agent-id",
            plan.agent_id,
            plan.place()
        )));
    }

    let is_wanted = |turn: &Turn| args.trace.as_ref().is_none_or(|id| *id == turn.trace_id);
    let mut calls = preview::calls(settings, &turns)?;
    calls.retain(|call| {
        call.question
            .slots
            .iter()
            .any(|slot| is_wanted(call.question.turn(*slot)))
    });
    let prompt = |preview::Call {
                      question,
                      system,
                      user,
                  }| {
        let scores = question
            .slots
            .iter()
            .map(|slot| format!("{} {}", slot.level.noun(), question.turn(*slot).trace_id));
        Prompt {
            scores: scores.collect(),
            system,
            user,
        }
    };
    let prompts = calls.into_iter().map(prompt).collect();
    let read = |mut turn: Turn| Read {
        read_from: std::mem::take(&mut turn.read_from),
        turn,
    };
    let inspected = Inspected {
        agent_id: plan.agent_id.clone(),
        profile: preview.day.profile.to_string(),
        turns: turns.into_iter().filter(is_wanted).map(read).collect(),
        prompts,
    };
    output.result(&inspected, || {
        describe(&inspected)
            .lines()
            .map(|line| one_line(line) + "\n")
            .collect()
    });
    Ok(())
}

fn describe(inspected: &Inspected) -> String {
    let mut text = format!(
        "Agent {}, read with the {} profile.\n",
        inspected.agent_id, inspected.profile
    );
    for Read { turn, read_from } in &inspected.turns {
        let _ = writeln!(
            text,
            "\n== Trace {} of session {}, at {}",
            turn.trace_id, turn.session_id, turn.at
        );
        let _ = writeln!(
            text,
            "intent: {}, channel: {}",
            or_dash(turn.intent.as_ref()),
            or_dash(turn.channel.as_ref())
        );
        let _ = writeln!(
            text,
            "customer: {}\nagent: {}",
            turn.user,
            turn.answer.shown()
        );
        text.extend(
            turn.evidence.iter().map(|evidence| {
                format!("{} {}: {}\n", evidence.kind, evidence.name, evidence.text)
            }),
        );
        text.extend(
            read_from
                .iter()
                .map(|(what, place)| format!("the {what} is from {place}\n")),
        );
    }
    let mut shown = std::collections::HashSet::new();
    for Prompt {
        scores,
        system,
        user,
    } in &inspected.prompts
    {
        let system = if shown.insert(system) {
            system
        } else {
            "(as above)"
        };
        let _ = writeln!(
            text,
            "\n== Prompt for {}\n-- system\n{system}\n-- user\n{user}",
            scores.join(", ")
        );
    }
    text
}
