//! Reduces an observation of the Agent Framework to the few values that a turn is made from.

use std::sync::Arc;

use af_config::{FrameworkProfile, Place, Term};
use af_model::dialogue::ToolCall;
use serde_json::Value;

use crate::Rules;
use crate::limits::estimated_memory_of;
use crate::read::{paths, prompt_tokens};
use crate::shapes::{Context, Reach, Shapes, Side, arguments_text};
use crate::trace::{Deployment, ModelUse, Observation, ObservationKind};

/// This is about what the facts take in memory when they hold nothing, with their ids in a map.
const EMPTY_FACTS_BYTES: usize = 512;

/// All that is kept of one observation.
pub struct ObservationFacts<'p> {
    /// The observation itself, if it is its trace's anchor.
    pub(super) anchor: Option<Box<Observation>>,
    /// The values at the places that the profile names.
    pub(super) values: Vec<PlacedValue<'p>>,
    pub(super) prompt_tokens: Option<u64>,
    /// The retrieved text in its prompt.
    pub(super) retrieved: Option<String>,
    /// The call to a model that it is, if that has a system message.
    pub(super) model_call: Option<ModelCall>,
    /// The call to a tool that it is.
    pub(super) tool_call: Option<ToolCall>,
    pub(super) is_too_large: bool,
    /// Whether it has events in its metadata, which shows that its trace is a compact one.
    pub has_nested_events: bool,
}

/// What tells whose call to a model an observation is.
pub(super) struct ModelCall {
    pub instructions: Arc<str>,
    pub reply: String,
    pub model_use: ModelUse,
    /// Whether its prompt has the headings that the framework puts in the agent's.
    pub has_headings: bool,
}

/// A value, with the place of the profile at which it was found.
pub(super) struct PlacedValue<'p> {
    pub place: &'p Place,
    pub value: Value,
}

impl<'p> ObservationFacts<'p> {
    /// Keeps what the profile needs of an observation, and drops the rest.
    pub fn of(observation: Observation, rules: &'p Rules) -> Self {
        let profile = &rules.profiles.framework;
        let own_event = Event {
            name: &observation.name,
            input: observation.input.json(),
            output: observation.output.json(),
            metadata: observation.metadata.json(),
        };
        let nested = paths::find(own_event.metadata, &profile.nested_events);
        let nested = nested.and_then(Value::as_array);

        let mut values = Vec::new();
        own_event.collect_values(profile, &mut values);
        for event in nested.into_iter().flatten().filter_map(Event::nested) {
            event.collect_values(profile, &mut values);
        }
        Self {
            values,
            prompt_tokens: prompt_tokens(&observation),
            retrieved: retrieved_text(observation.input.json(), profile),
            model_call: model_call(&observation, rules),
            tool_call: tool_call(&observation, rules),
            is_too_large: observation.is_too_large(),
            has_nested_events: nested.is_some(),
            anchor: (observation.name == profile.anchor).then(|| Box::new(observation)),
        }
    }

    /// Gives an anchor the deployment of its trace, which version 3 of Langfuse keeps apart.
    pub fn set_deployment(&mut self, deployment: &Deployment) {
        if let Some(anchor) = &mut self.anchor {
            anchor.deployment = deployment.clone();
        }
    }

    /// Estimates the memory that the facts hold.
    pub fn estimated_memory(&self) -> usize {
        let of_anchor = self
            .anchor
            .iter()
            .flat_map(|anchor| [&anchor.input, &anchor.output, &anchor.metadata])
            .map(|payload| payload.json());
        let at_places = self.values.iter().map(|found| &found.value);
        let json: usize = of_anchor.chain(at_places).map(estimated_memory_of).sum();
        let retrieved = self.retrieved.as_ref().map_or(0, String::len);
        let model_call = self.model_call.as_ref();
        let prompt = model_call.map_or(0, |call| call.instructions.len() + call.reply.len());
        let arguments = self
            .tool_call
            .as_ref()
            .map_or(0, |call| call.arguments.len());
        EMPTY_FACTS_BYTES + json + retrieved + prompt + arguments
    }
}

/// One of the framework's events, whether it is an observation or is nested in one.
struct Event<'a> {
    name: &'a str,
    input: &'a Value,
    output: &'a Value,
    metadata: &'a Value,
}

impl<'a> Event<'a> {
    /// Reads an entry of a compact trace's list of events. Its payload counts as its metadata.
    fn nested(entry: &'a Value) -> Option<Self> {
        Some(Self {
            name: entry["name"].as_str()?,
            input: &Value::Null,
            output: &Value::Null,
            metadata: &entry["payload"],
        })
    }

    fn collect_values<'p>(&self, profile: &'p FrameworkProfile, values: &mut Vec<PlacedValue<'p>>) {
        for place in profile.places() {
            if self.is_named(&place.name)
                && let Some(value) = self.value_at(&place.path)
            {
                let value = value.clone();
                values.push(PlacedValue { place, value });
            }
        }
    }

    /// Returns whether the event's name fits `pattern`, in which one `*` matches anything.
    fn is_named(&self, pattern: &str) -> bool {
        let Some((start, end)) = pattern.split_once('*') else {
            return pattern == self.name;
        };
        let rest = self.name.strip_prefix(start);
        rest.is_some_and(|rest| rest.ends_with(end))
    }

    /// Returns the value at `path`. One that names no part is a path into the metadata.
    fn value_at(&self, path: &str) -> Option<&'a Value> {
        let (part_name, rest) = path.split_once('.').unwrap_or((path, ""));
        let part = match part_name {
            "input" => self.input,
            "output" => self.output,
            "metadata" => self.metadata,
            _ => return paths::find(self.metadata, path),
        };
        if rest.is_empty() {
            paths::is_filled(part).then_some(part)
        } else {
            paths::find(part, rest)
        }
    }
}

fn model_call(observation: &Observation, rules: &Rules) -> Option<ModelCall> {
    if observation.kind != ObservationKind::Generation || observation.input.is_null() {
        return None;
    }
    let read = |payload: &Value, side| {
        let context = Context {
            side,
            reach: Reach::LastTwoTurns,
            known_ids: &[],
        };
        Shapes::for_traces(&rules.lexicon).payload(payload, context)
    };
    let prompt = read(observation.input.json(), Side::Prompt);
    let instructions: Vec<_> = prompt.instructions().map(|text| &**text).collect();
    if instructions.is_empty() {
        return None;
    }
    let heading = &rules.profiles.framework.retrieved_until;
    let reply = read(observation.output.json(), Side::Output);
    Some(ModelCall {
        instructions: instructions.join("\n\n").into(),
        reply: reply
            .answer()
            .map(|said| said.text().into_owned())
            .unwrap_or_default(),
        model_use: observation.model_use.clone(),
        has_headings: prompt
            .message()
            .is_some_and(|said| said.text().contains(heading)),
    })
}

/// The framework passes its whole context to every tool, so only the other fields are arguments.
fn tool_call(observation: &Observation, rules: &Rules) -> Option<ToolCall> {
    if !rules.lexicon.is(Term::FrameworkCall, &observation.name) {
        return None;
    }
    let input = observation.input.json().as_object()?;
    let is_argument = |key: &str| !rules.lexicon.is(Term::FrameworkContext, key);
    let arguments = input.iter().filter(|(key, _)| is_argument(key));
    let arguments = arguments.map(|(key, value)| (key.clone(), value.clone()));
    Some(ToolCall {
        id: String::new(),
        name: input.get("tool_name")?.as_str()?.to_owned(),
        arguments: arguments_text(&arguments.collect()),
    })
}

/// Returns the text between the framework's two headings in a prompt.
fn retrieved_text(prompt: &Value, profile: &FrameworkProfile) -> Option<String> {
    let messages = prompt.as_array().or(prompt["messages"].as_array())?;
    messages.iter().find_map(|message| {
        // The framework's own heading is the last one. The customer's words come earlier in the
        // prompt, and could imitate it.
        let content = message["content"].as_str()?;
        let (before_end, _) = content.rsplit_once(&profile.retrieved_until)?;
        let (_, between) = before_end.rsplit_once(&profile.retrieved_from)?;
        let text = between.trim();
        (!text.is_empty()).then(|| text.to_owned())
    })
}
