//! The Agent Framework's profile.
//!
//! The framework's trace row is overwritten by later spans, and its last generation is another
//! judge's reply, so neither is read. The message is in one observation, the anchor. The rest is in
//! events, which are observations of their own in a verbose trace, and entries in a span's metadata
//! in a compact one.
//!
//! Each observation is reduced to [`ObservationFacts`] as it arrives, and a trace's record is made
//! of those.

mod facts;

use std::sync::Arc;

use af_config::{FrameworkProfile, Place, Term};
use af_model::collection::{IndexEntry, Located, Origin};
use af_model::conversation::{
    Dimension, DimensionValues, EvidenceKind, NoAnswer, Provenance, TraceRef, Turn,
};
use af_model::dialogue::{
    Gap, Message, Part, PreviousTurn, RecordKind, Recovery, Role, ToolLog, ToolResult,
};
pub use facts::ObservationFacts;
use serde_json::Value;

use self::facts::{ModelCall, PlacedValue};
use super::lookup::Lookup;
use super::turns::{self, TraceOrigin, TraceRecord};
use super::{char_count, dimensions, input_chars, paths};
use crate::Rules;
use crate::trace::Observation;

/// Returns what the anchor observation tells the index.
pub fn index_entry(anchor: &Observation, profile: &FrameworkProfile) -> IndexEntry {
    let lookup = Lookup::in_observation(anchor);
    let session = lookup.first(&profile.session);
    let agent = lookup.first(&profile.agent);
    let anonymous = match (&session, &agent) {
        (Some(session), Some(agent)) => {
            is_shared_session(session, lookup.first(&profile.tenant).as_deref(), agent)
        }
        _ => false,
    };
    IndexEntry {
        session: session.map(|id| Located::new(Origin::Trace, id)),
        agent: agent.map(|name| Located::new(Origin::Trace, name)),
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
pub fn useful_names(rules: &Rules) -> Vec<String> {
    let profile = &rules.profiles.framework;
    let calls = rules.profiles.vocabulary.names(Term::FrameworkCall);
    let place_names = profile.places().map(|place| &place.name);
    let exact_names = place_names.filter(|name| !name.contains('*'));
    let mut names: Vec<_> = exact_names.chain(calls).cloned().collect();
    names.push(profile.anchor.clone());
    names.sort_unstable();
    names.dedup();
    names
}

/// Returns the record of a trace, from the facts of its observations, oldest first.
pub fn records(indexed: &TraceRef, facts: &[ObservationFacts], rules: &Rules) -> Vec<TraceRecord> {
    let profile = &rules.profiles.framework;
    let trace = TraceFacts { facts, profile };
    let is_too_large = facts.iter().any(|facts| facts.is_too_large);
    let Some(anchor) = facts.iter().find_map(|facts| facts.anchor.as_deref()) else {
        let reason = if is_too_large {
            NoAnswer::TooLarge
        } else {
            NoAnswer::TraceGone
        };
        return turns::unreadable(indexed, reason);
    };

    let answer = trace.answer(anchor);
    let outline = trace.outline(indexed, anchor, answer.as_deref().ok(), rules);
    let messages = if is_too_large {
        turns::missing_message(NoAnswer::TooLarge)
    } else {
        trace.messages(anchor, answer)
    };
    let origin = TraceOrigin::new(indexed, outline, trace.prompt_size());
    let mut record = origin.record(RecordKind::Turn, messages);
    record.previous = trace.previous_turn();
    vec![record]
}

/// The facts of all of one trace's observations.
struct TraceFacts<'a> {
    facts: &'a [ObservationFacts<'a>],
    profile: &'a FrameworkProfile,
}

impl<'a> TraceFacts<'a> {
    fn outline(
        &self,
        indexed: &TraceRef,
        anchor: &Observation,
        answer: Option<&str>,
        rules: &Rules,
    ) -> Turn {
        let lookup = Lookup::in_observation(anchor);
        let mut outline = Turn {
            environment: anchor.environment.clone(),
            message_id: lookup.first(&self.profile.message_id),
            dimensions: self.dimensions(anchor, answer, rules),
            read_from: self.provenance(answer),
            input_chars: input_chars(&anchor.input),
            ..Turn::unread(indexed)
        };
        outline.identity = lookup.identity(&rules.identity, &outline);
        outline
    }

    fn messages(&self, anchor: &Observation, answer: Result<String, NoAnswer>) -> Vec<Message> {
        let call = self.agents_call(answer.as_deref().ok());
        let instructions = call.map(|call| Part::Instructions(Arc::clone(&call.instructions)));
        let instructions = Vec::from_iter(instructions);
        let message = Lookup::in_observation(anchor).first(&self.profile.user);

        let mut reply = self.tools().into_parts();
        reply.push(match answer {
            Ok(text) => Part::Text(text),
            // The next turn's history has the text, which is known by its length.
            Err(reason) => {
                let chars = self.count(&self.profile.answer_length);
                let recovery = chars.map_or(Recovery::Never, Recovery::OfLength);
                Part::Missing(Gap { reason, recovery })
            }
        });
        vec![
            Message::new(Role::Instructions, instructions),
            Message::saying(Role::Customer, message.unwrap_or_default()),
            Message::new(Role::Agent, reply),
        ]
    }

    /// Returns the agent's own call to a model, and never a guardrail's or a judge's.
    ///
    /// The delivered answer is that call's reply after a tag. If the reply was replaced,
    /// the call is known by the framework's headings in its prompt.
    fn agents_call(&self, answer: Option<&str>) -> Option<&'a ModelCall> {
        let calls = self
            .facts
            .iter()
            .filter_map(|facts| facts.model_call.as_ref());
        let wrote_answer = calls.clone().find(|call| {
            let reply = call.reply.trim();
            !reply.is_empty() && answer.is_some_and(|answer| answer.trim_end().ends_with(reply))
        });
        wrote_answer.or_else(|| calls.clone().find(|call| call.has_headings))
    }

    /// Returns whether a guardrail stopped the message before it reached the agent. The intent and
    /// the tool results that are logged with such a message are the previous turn's.
    fn was_input_blocked(&self) -> bool {
        self.text(&self.profile.route).as_ref() == Some(&self.profile.blocked_route)
    }

    fn dimensions(
        &self,
        anchor: &Observation,
        answer: Option<&str>,
        rules: &Rules,
    ) -> DimensionValues {
        let lookup = Lookup::in_observation(anchor);
        let model_use = self.agents_call(answer).map(|call| &call.model_use);
        let mut values = dimensions::common(&anchor.deployment, model_use, &lookup, rules);
        values.set(Dimension::CHANNEL, lookup.first(&self.profile.channel));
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

    fn provenance(&self, answer: Option<&str>) -> Vec<Provenance> {
        let mut read_from = vec![Provenance {
            part: "message",
            place: format!("`{}`", self.profile.anchor),
        }];
        let is_answer = |found: &&PlacedValue| paths::as_text(&found.value).as_deref() == answer;
        if answer.is_some()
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
    fn previous_turn(&self) -> Option<PreviousTurn> {
        let history = self.list(&self.profile.history);
        let [.., message, answer, _own_message] = history else {
            return None;
        };
        Some(PreviousTurn {
            message: paths::as_text(message)?,
            answer: paths::as_text(answer)?,
        })
    }

    fn tools(&self) -> ToolLog {
        if self.was_input_blocked() {
            return ToolLog::default();
        }
        let results = self.list(&self.profile.tool_results).iter();
        let results = results.map(|entry| Part::ToolResult(tool_result(entry)));
        let mut tools: ToolLog = results.collect();
        let calls = self
            .facts
            .iter()
            .filter_map(|facts| facts.tool_call.clone());
        tools.reconcile(calls.map(Part::ToolCall).collect());
        if let Some(retrieved) = self.retrieved() {
            tools.add_finished(String::new(), retrieved);
        }
        tools
    }

    fn retrieved(&self) -> Option<ToolResult> {
        if let Some(text) = self.facts.iter().find_map(|facts| facts.retrieved.clone()) {
            return Some(ToolResult::new(EvidenceKind::Retrieved, "documents", text));
        }
        // The judge must know that there was more to go on, or it would take a quoted policy for an
        // invention.
        let count = self.count(&self.profile.retrieved_count)?;
        let note = format!("{count} retrieved");
        (count > 0).then(|| ToolResult::new(EvidenceKind::Unrecorded, "documents", note))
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

fn tool_result(entry: &Value) -> ToolResult {
    let field = |key| paths::find(entry, key);
    let (kind, outcome) = if entry["ok"] == false {
        (EvidenceKind::FailedTool, field("error").or(field("reason")))
    } else {
        (EvidenceKind::ToolResult, field("result"))
    };
    let name = entry["tool_name"].as_str().unwrap_or_default();
    ToolResult::new(kind, name, paths::as_plain_text(outcome.unwrap_or(entry)))
}
