//! The Agent Framework's profile.
//!
//! The framework's trace row is overwritten by later spans, and its last generation is another
//! judge's reply, so neither is read. The message is in one observation, the anchor. The rest is in
//! events, which are observations of their own in a verbose trace, and entries in a span's metadata
//! in a compact one.
//!
//! Each observation is reduced to [`ObservationFacts`] as it arrives, and a [`TurnSequence`] makes
//! turns of those.

mod facts;

use af_config::{FrameworkProfile, Place};
use af_model::collection::{IndexEntry, Origin};
use af_model::conversation::{
    Answer, Dimension, DimensionValues, Evidence, EvidenceKind, NoAnswer, Provenance, TraceRef,
    Turn,
};
pub use facts::ObservationFacts;
use serde_json::Value;

use self::facts::PlacedValue;
use super::lookup::Lookup;
use super::{char_count, input_chars, located, message_and_answer_chars, paths};
use crate::Rules;
use crate::trace::Observation;

/// Returns what the anchor observation tells the index.
pub fn index_entry(anchor: &Observation, profile: &FrameworkProfile) -> IndexEntry {
    let lookup = lookup(anchor);
    let session = lookup.first(&profile.session);
    let agent = lookup.first(&profile.agent);
    let anonymous = match (&session, &agent) {
        (Some(session), Some(agent)) => {
            is_shared_session(session, lookup.first(&profile.tenant).as_deref(), agent)
        }
        _ => false,
    };
    IndexEntry {
        session: located(Origin::Trace, session),
        agent: located(Origin::Trace, agent),
        customer_spoke: true,
        anonymous,
        ..IndexEntry::default()
    }
}

/// Returns whether `session` is the id that the framework gives every caller who sends none.
pub fn is_shared_session(session: &str, tenant: Option<&str>, agent: &str) -> bool {
    let tenant = tenant.unwrap_or("default");
    session == format!("{tenant}:{agent}").replace([' ', '/'], "_")
}

/// Returns the names of the observations of a verbose trace that are needed, generations aside.
pub fn useful_names(profile: &FrameworkProfile) -> Vec<String> {
    let place_names = profile.places().map(|place| &place.name);
    let exact_names = place_names.filter(|name| !name.contains('*'));
    let mut names: Vec<_> = exact_names.chain([&profile.anchor]).cloned().collect();
    names.sort_unstable();
    names.dedup();
    names
}

/// A turn as far as its own trace shows it. A missing answer may still be in the next turn's trace.
struct PendingTurn {
    turn: Turn,
    /// The size of the agent's prompt, if it was logged or is settled already.
    prompt_size: Option<u64>,
    /// The length of the answer, if the trace has that but not the answer's text.
    missing_answer_chars: Option<u64>,
}

/// A message and its answer, as the customer received it.
struct Exchange {
    message: String,
    answer: String,
}

impl PendingTurn {
    fn new(indexed: &TraceRef, trace: &TraceFacts, rules: &Rules) -> Self {
        let TraceFacts { facts, profile } = trace;
        let mut pending = Self {
            turn: Turn::unread(indexed),
            prompt_size: Some(0),
            missing_answer_chars: None,
        };
        if let Some(anchor) = facts.iter().find_map(|facts| facts.anchor.as_deref()) {
            pending.turn = trace.turn(indexed, anchor, rules);
            pending.prompt_size = trace.prompt_size();
            if pending.turn.answer.text().is_none() {
                pending.missing_answer_chars = trace.count(&profile.answer_length);
            }
        }
        if pending.turn.is_too_large() || facts.iter().any(|facts| facts.is_too_large) {
            pending.prompt_size = Some(pending.final_prompt_size());
            pending.missing_answer_chars = None;
            pending.turn.skip_as_too_large();
        }
        pending
    }

    /// Takes a missing answer from the next turn's history, if its message and length both match.
    fn recover_answer(&mut self, in_history: Exchange) {
        let has_same_length = self.missing_answer_chars == Some(char_count(&in_history.answer));
        if has_same_length && in_history.message == self.turn.user {
            self.turn.answer = Answer::Delivered(in_history.answer);
            self.turn.read_from.push(Provenance {
                part: "answer",
                place: "the next turn's history".to_owned(),
            });
        }
    }

    fn finish(mut self) -> Turn {
        self.turn.prompt_size = self.final_prompt_size();
        if self.turn.is_too_large() {
            self.turn.skip_as_too_large();
        }
        self.turn
    }

    fn final_prompt_size(&self) -> u64 {
        self.prompt_size
            .unwrap_or_else(|| message_and_answer_chars(&self.turn))
    }
}

/// Makes turns of traces that come as whole sessions, each in order. A turn is finished only when
/// the next trace has come, since that one's history can hold its answer.
pub struct TurnSequence<'a> {
    rules: &'a Rules,
    finished: Vec<Turn>,
    last: Option<PendingTurn>,
}

impl<'a> TurnSequence<'a> {
    pub fn new(rules: &'a Rules) -> Self {
        Self {
            rules,
            finished: Vec::new(),
            last: None,
        }
    }

    /// Reads the next trace from the facts of its observations, oldest first.
    pub fn push(&mut self, indexed: &TraceRef, facts: &[ObservationFacts]) {
        let profile = &self.rules.profiles.framework;
        let trace = TraceFacts { facts, profile };
        if let Some(mut previous) = self.last.take() {
            if previous.turn.session_id == indexed.session_id
                && let Some(exchange) = trace.previous_exchange()
            {
                previous.recover_answer(exchange);
            }
            self.finished.push(previous.finish());
        }
        self.last = Some(PendingTurn::new(indexed, &trace, self.rules));
    }

    /// Returns a turn for each trace that was pushed.
    pub fn finish(mut self) -> Vec<Turn> {
        self.finished.extend(self.last.map(PendingTurn::finish));
        self.finished
    }
}

/// The facts of all of one trace's observations.
struct TraceFacts<'a> {
    facts: &'a [ObservationFacts<'a>],
    profile: &'a FrameworkProfile,
}

impl<'a> TraceFacts<'a> {
    fn turn(&self, indexed: &TraceRef, anchor: &Observation, rules: &Rules) -> Turn {
        let profile = self.profile;
        let lookup = lookup(anchor);
        let answer = match self.answer(anchor) {
            Ok(text) => Answer::Delivered(text),
            Err(reason) => Answer::Missing(reason),
        };
        let mut turn = Turn {
            environment: anchor.environment.clone(),
            message_id: lookup.first(&profile.message_id),
            dimensions: self.dimensions(&lookup),
            user: lookup.first(&profile.user).unwrap_or_default(),
            read_from: self.provenance(&answer),
            answer,
            evidence: self.evidence(),
            input_chars: input_chars(&anchor.input),
            ..Turn::unread(indexed)
        };
        turn.identity = lookup.identity(&rules.identity, &turn);
        turn
    }

    /// Returns whether a guardrail stopped the message before it reached the agent. The intent and
    /// the tool results that are logged with such a message are the previous turn's.
    fn was_input_blocked(&self) -> bool {
        self.text(&self.profile.route).as_ref() == Some(&self.profile.blocked_route)
    }

    fn dimensions(&self, anchor: &Lookup) -> DimensionValues {
        let mut values = DimensionValues::default();
        values.set(Dimension::CHANNEL, anchor.first(&self.profile.channel));
        if !self.was_input_blocked() {
            values.set(Dimension::INTENT, self.text(&self.profile.intent));
        }
        values
    }

    /// Returns the answer that the customer received, or why the trace lacks it.
    ///
    /// The signs of a replaced answer are checked before lengths are, since a rejected draft can be
    /// as long as the text that replaced it.
    fn answer(&self, anchor: &Observation) -> Result<String, NoAnswer> {
        let profile = self.profile;
        let delivered_chars = self.count(&profile.answer_length);
        if self.was_input_blocked() {
            return Err(NoAnswer::InputBlocked);
        }
        if anchor.failed && delivered_chars.is_none() {
            return Err(NoAnswer::AgentError);
        }
        let approval = self.text(&profile.review_approved);
        if approval.is_some_and(|approved| approved.eq_ignore_ascii_case("false")) {
            return Err(NoAnswer::ReplacedAtReview);
        }

        let fits = |text: &String| delivered_chars.is_none_or(|chars| char_count(text) == chars);
        if let Some(answer) = self.texts(&profile.answer).find(fits) {
            return Ok(answer);
        }
        let mut actions = self.texts(&profile.output_action);
        if actions.any(|action| !profile.passing_actions.contains(&action)) {
            return Err(NoAnswer::OutputBlocked);
        }
        let draft = self.texts(&profile.draft).find(fits);
        draft.ok_or(NoAnswer::NotFound)
    }

    fn provenance(&self, answer: &Answer) -> Vec<Provenance> {
        let mut read_from = vec![Provenance {
            part: "message",
            place: format!("`{}`", self.profile.anchor),
        }];
        let is_answer =
            |found: &&PlacedValue| paths::as_text(&found.value).as_deref() == answer.text();
        if answer.text().is_some()
            && let Some(found) = self.placed_values().find(is_answer)
        {
            read_from.push(Provenance {
                part: "answer",
                place: format!("`{}/{}`", found.place.name, found.place.path),
            });
        }
        read_from
    }

    /// A turn's history ends with the previous message, its answer, and the turn's own message.
    fn previous_exchange(&self) -> Option<Exchange> {
        let history = self.list(&self.profile.history);
        let [.., message, answer, _own_message] = history else {
            return None;
        };
        Some(Exchange {
            message: paths::as_text(message)?,
            answer: paths::as_text(answer)?,
        })
    }

    fn evidence(&self) -> Vec<Evidence> {
        if self.was_input_blocked() {
            return Vec::new();
        }
        let results = self.list(&self.profile.tool_results);
        let mut evidence: Vec<_> = results.iter().map(tool_result).collect();
        if let Some(text) = self.retrieved_text() {
            evidence.push(Evidence {
                kind: EvidenceKind::Retrieved,
                name: "documents".to_owned(),
                arguments: String::new(),
                text,
            });
        }
        evidence
    }

    fn retrieved_text(&self) -> Option<String> {
        if let Some(text) = self.facts.iter().find_map(|facts| facts.retrieved.clone()) {
            return Some(text);
        }
        // The judge must know that there was more to go on, or it would take a quoted policy for an
        // invention.
        let count = self.count(&self.profile.retrieved_count)?;
        (count > 0).then(|| format!("[{count} retrieved, text not recorded]"))
    }

    fn prompt_size(&self) -> Option<u64> {
        let tokens = self.facts.iter().find_map(|facts| facts.prompt_tokens);
        tokens.or_else(|| self.count(&self.profile.input_size))
    }

    fn placed_values(&self) -> impl Iterator<Item = &'a PlacedValue<'a>> + Clone + use<'a> {
        self.facts.iter().flat_map(|facts| &facts.values)
    }

    /// Iterates over the values at `places`, in the order of the places and then of time.
    fn values(&self, places: &'a [Place]) -> impl Iterator<Item = &'a Value> + use<'a> {
        let all = self.placed_values();
        places.iter().flat_map(move |place| {
            let at_place = all.clone().filter(move |found| found.place == place);
            at_place.map(|found| &found.value)
        })
    }

    fn texts(&self, places: &'a [Place]) -> impl Iterator<Item = String> + use<'a> {
        self.values(places).filter_map(paths::as_text)
    }

    fn text(&self, places: &'a [Place]) -> Option<String> {
        self.texts(places).next()
    }

    fn count(&self, places: &'a [Place]) -> Option<u64> {
        self.values(places).find_map(paths::as_count)
    }

    fn list(&self, places: &'a [Place]) -> &'a [Value] {
        let list = self.values(places).find_map(Value::as_array);
        list.map_or(&[], Vec::as_slice)
    }
}

fn lookup(anchor: &Observation) -> Lookup<'_> {
    Lookup {
        input: anchor.input.json(),
        metadata: vec![anchor.metadata.json()],
        user_id: None,
    }
}

fn tool_result(entry: &Value) -> Evidence {
    let field = |key| paths::find(entry, key);
    let (kind, outcome) = if entry["ok"] == false {
        (EvidenceKind::FailedTool, field("error").or(field("reason")))
    } else {
        (EvidenceKind::ToolResult, field("result"))
    };
    Evidence {
        kind,
        name: entry["tool_name"].as_str().unwrap_or("tool").to_owned(),
        arguments: String::new(),
        text: paths::as_plain_text(outcome.unwrap_or(entry)).into_owned(),
    }
}
