//! A session's page: the conversation as the judge saw it, with each verdict beside its turn.

use std::collections::BTreeSet;
use std::sync::Arc;

use af_ledger::{Conversation, JudgedTurn};
use af_model::conversation::{Answer, Dimension, EvidenceKind, NoAnswer, Turn};
use af_model::ids::{ItemId, RunId};
use af_model::judging::Metric;
use af_model::run::StoredRun;
use askama::Template;
use axum::extract::{Path, State};
use axum::response::Html;
use chrono_tz::Tz;

use super::{read_heading, render};
use crate::App;
use crate::dimensions::display_order;
use crate::display::heading::RunHeading;
use crate::display::verdict::ShownVerdict;
use crate::display::{format, json, links};
use crate::error::{HttpError, HttpResult};
use crate::state::RunState;

/// Evidence of this size or more starts folded, so that it does not push the next turn far down.
const MIN_FOLDED_EVIDENCE_BYTES: usize = 400;

const NO_SUCH_SESSION: HttpError = HttpError::not_found("This run has no such session.");

#[derive(Template)]
#[template(path = "session.html")]
struct SessionPage {
    run: RunHeading,
    session_id: String,
    /// The session's other ids, and its dimensions.
    facts: Vec<SessionFact>,
    session_verdict: ShownVerdict,
    /// The turns from before the run's period, which the judge saw as context.
    earlier: Vec<Said>,
    turns: Vec<ShownTurn>,
    /// Whether the session goes on after the run's period.
    continues: bool,
}

/// Something that is known of the session, with each value that its turns have for it.
struct SessionFact {
    label: String,
    values: Vec<String>,
}

struct ShownTurn {
    item_id: ItemId,
    trace_id: String,
    /// The message's id, if it is not just the trace's.
    message_id: Option<String>,
    /// The agent's instructions, if they are not those of the turn before.
    new_instructions: Option<Arc<str>>,
    /// What was said. It is `None` until the turn is fetched, and once it is purged.
    said: Option<Said>,
    /// Whether the turn has been fetched, so that only a purge explains a missing text.
    was_fetched: bool,
    verdict: ShownVerdict,
    /// The address of the turn's trace, if it came from Langfuse.
    trace_url: Option<String>,
}

/// A turn's text, with its time.
struct Said {
    turn: Turn,
    /// When the turn began, if the source says so.
    time: Option<String>,
}

/// What the turns so far have shown, so that a later turn does not repeat it.
#[derive(Default)]
struct ShownSoFar {
    instructions: Option<Arc<str>>,
    time: Option<String>,
}

/// Shows the session that holds an item.
pub async fn page(
    State(app): State<Arc<App>>,
    Path((run_id, item_id)): Path<(RunId, String)>,
) -> HttpResult<Html<String>> {
    let (ledger, run) = app.reader.find_run(&run_id).await?;
    let item_id: ItemId = item_id.parse().map_err(|_| NO_SUCH_SESSION)?;
    if item_id.run() != run.id() {
        return Err(NO_SUCH_SESSION);
    }
    let conversation = ledger.conversation(&item_id).await?;
    let conversation = conversation.ok_or(NO_SUCH_SESSION)?;

    let observer = app.observer();
    let metrics = run.metrics();
    let mut page = SessionPage {
        run: read_heading(ledger, &run, &observer).await?,
        session_id: format::source_id(&conversation.session_id),
        facts: facts(&conversation),
        session_verdict: session_verdict(&conversation, &metrics),
        earlier: Vec::new(),
        turns: Vec::new(),
        continues: false,
    };
    let mut so_far = ShownSoFar::default();
    for mut judged in conversation.turns {
        let mut shown = ShownTurn::without_text(&judged, &metrics, trace_url_prefix(&run));
        if let Some(mut turn) = judged.turn.take() {
            for earlier in std::mem::take(&mut turn.earlier) {
                page.earlier.push(so_far.add(earlier, observer.zone));
            }
            page.continues = turn.continues;
            shown.new_instructions = so_far.add_instructions(&turn);
            shown.said = Some(so_far.add(turn, observer.zone));
        }
        page.turns.push(shown);
    }
    render(&page)
}

impl ShownSoFar {
    /// A chat with one time for all its messages has it on every turn, and it is true of the first.
    fn add(&mut self, turn: Turn, zone: Tz) -> Said {
        let time = Some(format::exact_time(turn.at, zone));
        if !turn.time_is_known || time == self.time {
            return Said { turn, time: None };
        }
        self.time = time.clone();
        Said { turn, time }
    }

    /// Returns the turn's instructions, unless they are the ones that were shown last.
    fn add_instructions(&mut self, turn: &Turn) -> Option<Arc<str>> {
        if turn.instructions.is_none() || turn.instructions == self.instructions {
            return None;
        }
        self.instructions = turn.instructions.clone();
        turn.instructions.clone()
    }
}

impl ShownTurn {
    fn without_text(judged: &JudgedTurn, metrics: &[Metric], url_prefix: Option<&str>) -> Self {
        let verdict = match (&judged.verdict, judged.skip_reason) {
            (Some(result), _) => ShownVerdict::new(result, metrics),
            (None, Some(reason)) => ShownVerdict::skipped(reason),
            (None, None) => ShownVerdict::absent("Not judged yet"),
        };
        let message_id = judged.message_id.as_deref();
        let own_message_id = message_id.filter(|id| *id != judged.trace_id);
        // The link would hold the whole id.
        let url_prefix = url_prefix.filter(|_| !format::is_personal(&judged.trace_id));
        Self {
            item_id: judged.item_id.clone(),
            trace_id: format::source_id(&judged.trace_id),
            message_id: own_message_id.map(format::source_id),
            new_instructions: None,
            said: None,
            was_fetched: judged.session_key.is_some(),
            verdict,
            trace_url: url_prefix.map(|prefix| links::trace(prefix, &judged.trace_id)),
        }
    }
}

fn session_verdict(conversation: &Conversation, metrics: &[Metric]) -> ShownVerdict {
    let is_assessable = |turn: &JudgedTurn| turn.skip_reason.is_none_or(NoAnswer::is_agent_failure);
    match &conversation.verdict {
        Some(result) => ShownVerdict::new(result, metrics),
        None if conversation.turns.iter().any(is_assessable) => {
            ShownVerdict::absent("The session is not judged yet")
        }
        None => ShownVerdict::absent("Skipped: the session has no turn to judge"),
    }
}

fn facts(conversation: &Conversation) -> Vec<SessionFact> {
    let turns = &conversation.turns;
    let session_keys = turns.iter().filter_map(|turn| turn.session_key.as_deref());
    let session_id = format::source_id(&conversation.session_id);
    let shown_keys = session_keys.map(format::source_id);
    let other_keys = shown_keys.filter(|key| *key != session_id);
    let call_ids = turns.iter().filter_map(|turn| turn.call_id.as_deref());
    let mut facts = vec![
        SessionFact::new("session in the file", other_keys),
        SessionFact::new("call", call_ids.map(format::source_id)),
    ];

    // A verdict has its turn's or its session's values, and adds the judge's categories.
    let mut all_values = Vec::new();
    for turn in turns {
        let judged = turn.verdict.as_ref().map(|result| &result.dimensions);
        all_values.push(judged.unwrap_or(&turn.dimensions));
    }
    all_values.extend(conversation.verdict.as_ref().map(|it| &it.dimensions));

    let known = all_values.iter().flat_map(|values| values.iter());
    let dimensions: BTreeSet<&Dimension> = known.map(|(dimension, _)| dimension).collect();
    let mut dimensions = Vec::from_iter(dimensions);
    dimensions.sort_by_key(|dimension| display_order(dimension));
    for dimension in dimensions {
        let values = all_values.iter().filter_map(|it| it.get(dimension));
        let label = format::dimension(dimension);
        facts.push(SessionFact::new(&label, values.map(str::to_owned)));
    }
    facts.retain(|fact| !fact.values.is_empty());
    facts
}

impl SessionFact {
    /// Keeps each of `values` once, in the order in which they first come.
    fn new(label: &str, values: impl Iterator<Item = String>) -> Self {
        let mut seen = BTreeSet::new();
        Self {
            label: label.to_owned(),
            values: values.filter(|value| seen.insert(value.clone())).collect(),
        }
    }
}

fn trace_url_prefix(run: &StoredRun) -> Option<&str> {
    run.ours()?.collection()?.trace_link.as_deref()
}
