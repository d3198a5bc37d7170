//! The generic profile: the message is the trace's input, and the answer is its output. Where the
//! trace's own say nothing, or it holds a whole call, its observations are read.
//!
//! | Module | Finds |
//! |---|---|
//! | `step` | The messages in the input and the output of the trace and of each observation |
//! | `layout`, `split` | What the trace holds, and which steps belong to which turn |
//! | `answer`, `evidence` | A turn's answer and instructions, and its calls to tools |

mod answer;
mod evidence;
mod layout;
mod split;
mod step;

use std::collections::HashSet;

use af_model::collection::Silence;
use af_model::conversation::{
    Dimension, DimensionValues, EvidenceKind, NoAnswer, Provenance, TraceRef, Turn,
};
use af_model::dialogue::{Message, Part, RecordKind, Request, Role, Stage, ToolLog, ToolResult};

use self::layout::{Layout, TurnSteps};
use self::step::{Step, TraceContext};
use super::lookup::Lookup;
use super::turns::{self, TraceOrigin, TraceRecord};
use super::{input_chars, prompt_tokens};
use crate::Rules;
use crate::shapes::Shapes;
use crate::trace::{Deployment, ModelUse, Observation, Trace, WholeTrace};

/// Succeeds if a customer speaks in the trace. Otherwise it says what the trace holds, if anything.
pub fn presence(
    trace: &Trace,
    observations: &[Observation],
    rules: &Rules,
) -> Result<(), Option<Silence>> {
    // A dropped input counts as a message, so that its trace is reported as too large.
    let mut inputs = observations.iter().map(|observation| &observation.input);
    if trace.input.is_too_large() || inputs.any(|input| input.is_too_large()) {
        return Ok(());
    }
    let context = TraceContext::new(trace, observations, rules);
    let own = context.own_step();
    let steps = context.steps();
    match layout::of(&own, &steps) {
        Layout::Request(turn) if turn.message.is_none() => Err(Some(Silence::Continuation)),
        Layout::Silent(silence) => Err(silence),
        _ => Ok(()),
    }
}

/// Returns the records that a trace holds. One that is too large keeps its ids, but no text.
pub fn records(indexed: &TraceRef, whole: &WholeTrace, rules: &Rules) -> Vec<TraceRecord> {
    let context = TraceContext::new(&whole.trace, &whole.observations, rules);
    let own = context.own_step();
    let steps = context.steps();
    let reader = TraceReader {
        indexed,
        trace: &whole.trace,
        rules,
    };
    if whole.is_too_large() {
        let origin = reader.origin(reader.outline(&own, &steps, false), &steps);
        return vec![origin.record(RecordKind::Turn, turns::missing_message(NoAnswer::TooLarge))];
    }
    match layout::of(&own, &steps) {
        Layout::Request(turn) => vec![reader.turn(&turn, None, false)],
        Layout::Turns(turns) => {
            let previous = std::iter::once(None).chain(turns.iter().map(Some));
            let pairs = turns.iter().zip(previous);
            pairs
                .map(|(turn, previous)| reader.turn(turn, previous, true))
                .collect()
        }
        Layout::Transcript(holder, messages) => vec![reader.transcript(holder, messages, &steps)],
        Layout::Silent(Some(Silence::SideTask)) => Vec::new(),
        Layout::Silent(_) => turns::unreadable(indexed, NoAnswer::NotFound),
    }
}

/// Returns a turn's dimensions. The profile says where its intent and its channel are.
pub fn dimensions(
    deployment: &Deployment,
    model_use: Option<&ModelUse>,
    lookup: &Lookup,
    rules: &Rules,
) -> DimensionValues {
    let profile = &rules.profiles.generic;
    let mut values = super::dimensions::common(deployment, model_use, lookup, rules);
    values.set(Dimension::INTENT, lookup.first(&profile.intent));
    values.set(Dimension::CHANNEL, lookup.first(&profile.channel));
    values
}

/// Returns the size of the agent's input, if the application logged it.
pub fn logged_input_size(lookup: &Lookup) -> Option<u64> {
    lookup.get("metadata.input_size")?.parse().ok()
}

struct TraceReader<'a> {
    indexed: &'a TraceRef,
    trace: &'a Trace,
    rules: &'a Rules,
}

impl TraceReader<'_> {
    fn turn(
        &self,
        turn: &TurnSteps,
        previous: Option<&TurnSteps>,
        is_one_of_several: bool,
    ) -> TraceRecord {
        let found = answer::find(turn);
        let mut reply = Message::new(Role::Agent, found.parts);
        let instructions = answer::instructions(turn, &reply);
        let tools = evidence::of(turn.result.unwrap_or(turn.lead), turn.steps);
        reply.parts.splice(0..0, tools.into_parts());

        let instructions = instructions.into_iter().map(Part::Instructions).collect();
        let mut messages = vec![Message::new(Role::Instructions, instructions)];
        let said = lead_up(turn, previous).iter().chain(&turn.message);
        messages.extend(said.map(|said| Message::new(Role::Customer, said.parts.clone())));
        if turn.lead.is_generation() || turn.lead.prompt().has_roles {
            take_template_apart(&mut messages, &mut reply, turn.lead.shapes());
        }
        messages.push(reply);

        let mut outline = self.outline(turn.lead, turn.steps, is_one_of_several);
        let part = "answer";
        outline
            .read_from
            .extend(found.place.map(|place| Provenance { part, place }));
        let kind = if is_one_of_several {
            RecordKind::Turn
        } else {
            RecordKind::Request(request_of(turn))
        };
        let mut record = self.origin(outline, turn.steps).record(kind, messages);
        record.previous = turn.lead.prompt().previous();
        record
    }

    /// A transcript does not say which turn an observation belongs to. So one that matches none of
    /// its calls goes to the turn that was under way by its time, or else to the first.
    fn transcript(&self, holder: &Step, mut messages: Vec<Message>, steps: &[Step]) -> TraceRecord {
        let has_results = |message: &Message| {
            let mut parts = message.parts.iter();
            parts.any(|part| matches!(part, Part::ToolResult(_)))
        };
        if !messages.iter().any(has_results) {
            messages = with_observed_tools(messages, steps);
        }
        let mut outline = self.outline(holder, steps, false);
        outline.read_from[0].place = holder.place("transcript");
        let origin = self.origin(outline, steps);
        origin.record(RecordKind::Transcript, messages)
    }

    /// Returns a turn with all that the trace says about it, except its text.
    fn outline(&self, lead: &Step, steps: &[Step], is_one_of_several: bool) -> Turn {
        let profile = &self.rules.profiles.generic;
        let mut lookup = self.lookup(steps);
        let mut outline = Turn {
            environment: self.trace.environment.clone(),
            input_chars: input_chars(lead.input()),
            read_from: vec![Provenance {
                part: "message",
                place: lead.place("input"),
            }],
            ..Turn::unread(self.indexed)
        };
        if is_one_of_several {
            // The trace's own metadata is that of whichever turn wrote it last.
            lookup.metadata.rotate_left(1);
            outline.at = lead.at();
        }
        outline.message_id = lookup.first(&profile.message_id);
        outline.dimensions = dimensions(
            &self.trace.deployment,
            agents_model_use(steps),
            &lookup,
            self.rules,
        );
        outline.identity = lookup.identity(&self.rules.identity, &outline);
        outline
    }

    fn origin(&self, outline: Turn, steps: &[Step]) -> TraceOrigin {
        let tokens = steps
            .iter()
            .find_map(|step| prompt_tokens(step.observation?));
        let prompt_size = tokens.or_else(|| logged_input_size(&self.lookup(steps)));
        TraceOrigin::new(self.indexed, outline, prompt_size)
    }

    fn lookup<'a>(&'a self, steps: &[Step<'a>]) -> Lookup<'a> {
        let mut lookup = Lookup::in_trace(self.trace, &[]);
        let observations = steps.iter().filter_map(|step| step.observation);
        lookup
            .metadata
            .extend(observations.map(|own| own.metadata.json()));
        lookup
    }
}

/// Returns the messages that the customer sent in this turn before their last one.
fn lead_up<'a>(turn: &TurnSteps<'a>, previous: Option<&TurnSteps>) -> &'a [Message] {
    if turn.message.is_none() || turn.lead.message() != turn.message.as_ref() {
        return &[];
    }
    let messages = turn.lead.prompt().lead_up();
    let known = previous.and_then(|previous| previous.lead.message());
    let known = known.map(Message::text);
    let repeated = messages.iter().rposition(|one| Some(one.text()) == known);
    &messages[repeated.map_or(0, |position| position + 1)..]
}

/// If the last of `messages` is a filled template, leaves only its question there. Its opening
/// joins the instructions, which are the first message, and its context is the reply's evidence.
fn take_template_apart(messages: &mut [Message], reply: &mut Message, shapes: Shapes) {
    let [instructions, .., asked] = messages else {
        return;
    };
    let [Part::Text(prompt)] = asked.parts.as_slice() else {
        return;
    };
    let Some(template) = shapes.filled_template(prompt) else {
        return;
    };
    if !template.instructions.is_empty() {
        instructions
            .parts
            .push(Part::Instructions(template.instructions.into()));
    }
    let is_retrieved = |part: &Part| match part {
        Part::ToolResult(result) => result.kind == EvidenceKind::Retrieved,
        _ => false,
    };
    if !template.context.is_empty() && !reply.parts.iter().any(is_retrieved) {
        let context = ToolResult::new(EvidenceKind::Retrieved, "context", template.context);
        reply.parts.push(Part::ToolResult(context));
    }
    asked.parts = vec![Part::Text(template.question.to_owned())];
}

/// Returns what the agent's last call to a model used. A guardrail's or a router's does not count.
fn agents_model_use<'a>(steps: &[Step<'a>]) -> Option<&'a ModelUse> {
    let is_agents_call = |step: &&Step| step.is_generation() && !step.is_inner();
    let call = steps.iter().rfind(is_agents_call)?;
    Some(&call.observation?.model_use)
}

fn request_of(turn: &TurnSteps) -> Request {
    let prompt = turn.lead.prompt();
    let stage = if prompt.is_resume {
        Stage::Resuming
    } else if prompt.tool_parts().next().is_some() {
        Stage::AfterTools
    } else {
        Stage::Opening
    };
    let is_wrapper_or_call = |step: &Step| step.is_generation() || step.is_root();
    let calls = turn.steps.iter().filter(|step| step.is_generation());
    let is_bare = calls.count() <= 1 && turn.steps.iter().all(is_wrapper_or_call);
    Request {
        stage,
        is_model_call: prompt.has_roles && is_bare,
        has_history: prompt.has_history(),
    }
}

/// Puts each observed call into a transcript, right after the customer's message that led to it.
fn with_observed_tools(messages: Vec<Message>, mut steps: &[Step]) -> Vec<Message> {
    let is_customer = |message: &&Message| message.role == Role::Customer;
    let starts: Vec<_> = messages
        .iter()
        .filter(is_customer)
        .map(|said| said.at)
        .collect();
    let mut next_starts = starts.into_iter().skip(1);
    let mut with_tools = Vec::new();
    for message in messages {
        let is_start = message.role == Role::Customer;
        with_tools.push(message);
        if !is_start {
            continue;
        }
        let count = match next_starts.next().flatten() {
            Some(next_start) => steps.partition_point(|step| step.at() < next_start),
            None => steps.len(),
        };
        let (own, later) = steps.split_at(count);
        steps = later;
        let tools = evidence::observed(own, &HashSet::new());
        if tools != ToolLog::default() {
            with_tools.push(Message::new(Role::Agent, tools.into_parts()));
        }
    }
    with_tools
}
