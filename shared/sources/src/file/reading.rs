//! Makes the index and the turns out of what an intake holds.

use std::collections::HashMap;
use std::io;

use af_model::collection::{DayIndex, IndexEntry, Located, Origin, TraceProfile};
use af_model::conversation::{TraceRef, Turn};
use af_model::run::Plan;

use super::chats::{ChatTurn, RowsOfTurn};
use super::intake::Intake;
use super::worker::Caller;
use crate::read::turns::{self, PlacedTurn};
use crate::read::{self, Indexer};
use crate::trace::WholeTrace;

/// Returns the index of the plan's window and its margins. It is incomplete if the caller leaves.
pub fn index(intake: &mut Intake, plan: &Plan, caller: &dyn Caller) -> io::Result<DayIndex> {
    let indexer = Indexer::new(plan, &intake.rules);
    let mut index = DayIndex::default();
    let anchor_name = &intake.rules.profiles.framework.anchor;
    let is_framework_day = plan.profile.resolve(intake.saw_anchor) == TraceProfile::AgentFramework;
    for whole in intake.spool.traces().take_while(|_| !caller.has_left()) {
        let WholeTrace {
            trace,
            observations,
        } = whole?;
        let names = observations.iter().map(|observation| &observation.name);
        let mut names = names.chain(&trace.name);
        let is_frameworks = is_framework_day
            && (plan.profile != TraceProfile::Auto
                || names.any(|name| indexer.is_frameworks(name)));
        if !is_frameworks {
            index.add(&trace.id, indexer.generic(&trace, &observations));
            continue;
        }
        index.add(&trace.id, indexer.outline(&trace));
        for anchor in observations.iter().filter(|one| one.name == *anchor_name) {
            index.add(&trace.id, indexer.anchor(anchor));
        }
    }

    let window = indexer.scope.with_margins();
    for session_id in intake.chats.session_ids() {
        if caller.has_left() || !intake.chats.may_reach(session_id, window) {
            continue;
        }
        let mut outlines = ChatOutlines::default();
        let add = |turn: ChatTurn| {
            // A chat that has no time belongs to whichever day is asked for.
            let at = turn.at.unwrap_or(plan.window.start);
            if window.contains(at) {
                let entry = IndexEntry {
                    at: Some(at),
                    session: Some(Located::new(Origin::Native, session_id)),
                    customer_spoke: turn.has_message(),
                    is_generic: true,
                    ..outlines.entry(&turn, indexer)
                };
                index.add(&turn.id, entry);
            }
        };
        intake
            .chats
            .for_each_turn(session_id, &mut intake.spool.file, add)?;
    }
    Ok(index)
}

/// What a chat's rows tell the index. It is worked out once for the turns that share their rows,
/// since a row's metadata can be large.
#[derive(Default)]
struct ChatOutlines(Option<(RowsOfTurn, IndexEntry)>);

impl ChatOutlines {
    fn entry(&mut self, turn: &ChatTurn, indexer: Indexer) -> IndexEntry {
        match &self.0 {
            Some((rows, entry)) if turn.rows.has_same_facts(rows) => entry.clone(),
            _ => {
                let entry = indexer.described(&turn.rows.outline(), &[]);
                self.0 = Some((turn.rows.clone(), entry.clone()));
                entry
            }
        }
    }
}

/// Returns the turns of whole sessions. It is incomplete if the caller leaves.
pub fn turns(
    intake: &mut Intake,
    traces: &[TraceRef],
    caller: &dyn Caller,
) -> io::Result<Vec<Turn>> {
    let mut sessions = Vec::new();
    for session in traces.chunk_by(TraceRef::same_session) {
        if caller.has_left() {
            break;
        }
        sessions.push(session_turns(intake, session)?);
    }
    Ok(turns::within_window(sessions.into_iter()))
}

/// One session id can belong both to a chat and to exported traces.
fn session_turns(intake: &mut Intake, session: &[TraceRef]) -> io::Result<Vec<PlacedTurn>> {
    let rules = &intake.rules;
    let mut unread: HashMap<_, _> = session.iter().map(|one| (&*one.trace_id, one)).collect();
    let mut placed = Vec::new();
    let add = |turn: ChatTurn| {
        if let Some(indexed) = unread.remove(&*turn.id) {
            placed.push(PlacedTurn {
                turn: turn.into_turn(indexed, rules),
                placement: indexed.placement,
            });
        }
    };
    let session_id = &session[0].session_id;
    intake
        .chats
        .for_each_turn(session_id, &mut intake.spool.file, add)?;

    let mut failure = None;
    let records = |indexed: &TraceRef| match intake.spool.get(&indexed.trace_id) {
        Ok(whole) => Some(read::records(indexed, whole?, rules)),
        Err(error) => {
            failure = Some(error);
            None
        }
    };
    let exported = session
        .iter()
        .filter(|one| unread.contains_key(&*one.trace_id));
    let of_traces = turns::of_session(exported, records);
    let is_mixed = !placed.is_empty() && !of_traces.is_empty();
    placed.extend(of_traces);
    if is_mixed {
        placed.sort_by_key(|one| one.turn.at);
    }
    failure.map_or(Ok(placed), Err)
}
