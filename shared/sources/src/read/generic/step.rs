//! A trace as a list of steps, each of whose input and output is read at most once, and only if it
//! is needed.

use std::cell::OnceCell;
use std::collections::HashMap;

use af_config::Term;
use af_model::dialogue::{Message, Part};
use af_model::text::{clip, fold_key, is_sentence};
use af_model::time::Time;
use serde_json::Value;

use crate::Rules;
use crate::read::paths;
use crate::shapes::{Context, Logged, Reach, Shapes, Side, decoded};
use crate::trace::{Observation, ObservationKind, Payload, Trace};

/// A side task's prompt says what it is for within this much of its beginning.
const PROMPT_OPENING_BYTES: usize = 200;

/// What all of a trace's steps share.
pub struct TraceContext<'a> {
    pub shapes: Shapes<'a>,
    pub trace: &'a Trace,
    pub observations: &'a [Observation],
    known_ids: Vec<&'a str>,
}

impl<'a> TraceContext<'a> {
    pub fn new(trace: &'a Trace, observations: &'a [Observation], rules: &'a Rules) -> Self {
        let ids = [&trace.session_id, &trace.user_id];
        Self {
            shapes: Shapes::for_traces(&rules.lexicon),
            trace,
            observations,
            known_ids: ids.into_iter().flatten().map(String::as_str).collect(),
        }
    }

    /// Returns the step that is the trace itself.
    pub fn own_step(&self) -> Step<'_> {
        Step::new(self, None)
    }

    /// Returns a step for each observation, oldest first.
    pub fn steps(&self) -> Vec<Step<'_>> {
        let observations = self.observations.iter();
        let by_id: HashMap<_, _> = observations.clone().map(|one| (&one.id, one)).collect();
        let step = |observation: &'a Observation| Step {
            parent: observation
                .parent_id
                .as_ref()
                .and_then(|id| by_id.get(id).copied()),
            ..Step::new(self, Some(observation))
        };
        observations.map(step).collect()
    }
}

/// The trace itself, or one of its observations.
pub struct Step<'a> {
    context: &'a TraceContext<'a>,
    pub observation: Option<&'a Observation>,
    /// The observation that this one is under, if the trace has it.
    pub parent: Option<&'a Observation>,
    /// The trace itself counts as a span.
    pub kind: ObservationKind,
    prompt: OnceCell<Logged>,
    reply: OnceCell<Logged>,
    is_inner: OnceCell<bool>,
}

impl<'a> Step<'a> {
    fn new(context: &'a TraceContext<'a>, observation: Option<&'a Observation>) -> Self {
        Self {
            context,
            observation,
            parent: None,
            kind: observation.map_or(ObservationKind::Span, true_kind),
            prompt: OnceCell::new(),
            reply: OnceCell::new(),
            is_inner: OnceCell::new(),
        }
    }

    pub fn shapes(&self) -> Shapes<'a> {
        self.context.shapes
    }

    pub fn name(&self) -> &'a str {
        match self.observation {
            Some(observation) => &observation.name,
            None => self.context.trace.name.as_deref().unwrap_or_default(),
        }
    }

    pub fn at(&self) -> Time {
        self.observation.map_or(self.context.trace.at, |own| own.at)
    }

    /// Returns when it ended. A step that is logged after the fact ends as it begins, and has none.
    pub fn ended_at(&self) -> Option<Time> {
        self.observation?.ended_at.filter(|end| *end > self.at())
    }

    pub fn input(&self) -> &'a Payload {
        self.observation
            .map_or(&self.context.trace.input, |own| &own.input)
    }

    pub fn output(&self) -> &'a Payload {
        self.observation
            .map_or(&self.context.trace.output, |own| &own.output)
    }

    fn metadata(&self) -> &'a Value {
        let trace = &self.context.trace.metadata;
        self.observation.map_or(trace, |own| &own.metadata).json()
    }

    pub fn has_failed(&self) -> bool {
        self.observation.is_some_and(|own| own.failed)
    }

    pub fn is_root(&self) -> bool {
        self.observation.is_some_and(|own| own.is_root)
    }

    pub fn is_generation(&self) -> bool {
        self.kind == ObservationKind::Generation
    }

    /// Returns whether its input and output can be the conversation, rather than a tool's or a
    /// checker's.
    pub fn is_conversational(&self) -> bool {
        use ObservationKind::{Agent, Chain, Generation, Span};
        matches!(self.kind, Span | Generation | Agent | Chain)
    }

    pub fn is_named(&self, term: Term) -> bool {
        self.shapes().lexicon.name_fits(term, self.name())
    }

    /// Returns the instructions and the last two turns in its input.
    pub fn prompt(&self) -> &Logged {
        self.prompt
            .get_or_init(|| self.read_input(Reach::LastTwoTurns))
    }

    /// Returns the last two turns in its output.
    pub fn reply(&self) -> &Logged {
        self.reply
            .get_or_init(|| self.read_output(Reach::LastTwoTurns))
    }

    pub fn read_input(&self, reach: Reach) -> Logged {
        let side = if self.is_generation() {
            Side::Prompt
        } else {
            Side::Input
        };
        self.read(self.input(), side, reach)
    }

    pub fn read_output(&self, reach: Reach) -> Logged {
        self.read(self.output(), Side::Output, reach)
    }

    pub fn read(&self, payload: &Payload, side: Side, reach: Reach) -> Logged {
        let context = Context {
            side,
            reach,
            known_ids: &self.context.known_ids,
        };
        self.shapes().payload(payload.json(), context)
    }

    /// Returns what the customer said last in its input.
    pub fn message(&self) -> Option<&Message> {
        self.prompt().message()
    }

    /// Returns what the agent answered in its output.
    pub fn answer(&self) -> Option<&Message> {
        self.reply().answer()
    }

    /// Says where its input or its output is, for `inspect`.
    pub fn place(&self, payload_name: &str) -> String {
        match self.observation {
            Some(own) => format!("the {payload_name} of {} `{}`", own.kind, own.name),
            None => format!("the {payload_name} of the trace"),
        }
    }

    /// Returns whether it is work for the application, such as naming the chat.
    pub fn is_side_task(&self) -> bool {
        let lexicon = self.shapes().lexicon;
        let is_task = |name: &str| lexicon.name_fits(Term::SideTasks, name);
        let is_tagged = || self.context.trace.tags.iter().any(|tag| is_task(tag));
        let is_described = |metadata| {
            let tasks = lexicon.fields(metadata).all(Term::TaskKey);
            tasks
                .iter()
                .filter_map(|task| task.value.as_str())
                .any(is_task)
        };
        is_task(self.name())
            || (self.observation.is_none() && is_tagged())
            || self.metadata().as_object().is_some_and(is_described)
            || self.has_side_task_prompt()
            || self.has_side_task_output()
    }

    /// An application's prompt comes with a role, so a customer's bare words never count as one.
    fn has_side_task_prompt(&self) -> bool {
        let prompt = self.prompt();
        if !prompt.has_roles && !self.is_generation() {
            return false;
        }
        let lexicon = self.shapes().lexicon;
        let fits = |text: &str| {
            let opening = opening_of(text);
            lexicon.text_fits(Term::SideTaskPrompts, &opening)
                && (lexicon.text_fits_from_start(Term::SideTaskPrompts, &opening)
                    || !self.answers_in_sentences())
        };
        prompt.instructions().any(|text| fits(text))
            || prompt.message().is_some_and(|said| fits(&said.text()))
    }

    fn answers_in_sentences(&self) -> bool {
        let mut parts = self.answer().into_iter().flat_map(|said| &said.parts);
        parts.any(|part| matches!(part, Part::Text(text) if is_sentence(text)))
    }

    /// Returns whether the last message in its input is the application's own, such as a request
    /// to correct a reply that was not valid.
    pub fn has_inner_prompt(&self) -> bool {
        let lexicon = self.shapes().lexicon;
        let fits =
            |said: &Message| lexicon.text_fits(Term::InnerPrompts, &opening_of(&said.text()));
        self.message().is_some_and(fits)
    }

    /// Returns whether its output only says that a request has arrived.
    pub fn has_acknowledgement(&self) -> bool {
        let Some([Part::Text(text)]) = self.answer().map(|said| said.parts.as_slice()) else {
            return false;
        };
        let opening = opening_of(text.trim_end_matches(['.', '!']));
        let lexicon = self.shapes().lexicon;
        !self.reply().has_roles && lexicon.text_fits(Term::Acknowledgements, &opening)
    }

    fn has_side_task_output(&self) -> bool {
        let is_task_field = |key: &str| self.shapes().lexicon.is(Term::SideTaskFields, key);
        if self.reply().unknown.is_some() {
            let output = decoded(self.output().json());
            let fields = output.as_object();
            return fields.is_some_and(|fields| fields.keys().all(|key| is_task_field(key)));
        }
        match self.answer().map(|answer| answer.parts.as_slice()) {
            Some([Part::Fields(fields)]) => fields.iter().all(|(key, _)| is_task_field(key)),
            _ => false,
        }
    }

    /// Returns whether it works for the agent, as a router or a guardrail does.
    pub fn is_inner(&self) -> bool {
        let is_checker = |parent: &Observation| {
            let is_named = || {
                self.shapes()
                    .lexicon
                    .name_fits(Term::InnerSteps, &parent.name)
            };
            matches!(
                parent.kind,
                ObservationKind::Guardrail | ObservationKind::Evaluator
            ) || (!parent.is_root && is_named())
        };
        *self.is_inner.get_or_init(|| {
            // The root is the whole agent, whatever it is called.
            let is_whole_agent = self.is_root() && !self.is_generation();
            (self.is_named(Term::InnerSteps) && !is_whole_agent)
                || self.parent.is_some_and(is_checker)
                || self.is_side_task()
        })
    }
}

/// Returns the beginning of a text, as the vocabulary's patterns are spelled.
fn opening_of(text: &str) -> String {
    fold_key(clip(text, PROMPT_OPENING_BYTES))
}

/// Returns an observation's kind. An older SDK logs everything as a span, and leaves the true kind
/// among its attributes.
fn true_kind(observation: &Observation) -> ObservationKind {
    if observation.kind != ObservationKind::Span {
        return observation.kind;
    }
    let metadata = observation.metadata.json();
    let attribute = paths::find(metadata, "attributes.openinference.span.kind");
    match attribute.and_then(Value::as_str) {
        Some("TOOL") => ObservationKind::Tool,
        Some("RETRIEVER") => ObservationKind::Retriever,
        _ => ObservationKind::Span,
    }
}
