//! What `inspect` prints. The keys of its JSON are an interface.

use std::collections::{BTreeMap, HashSet};

use af_model::collection::{Collection, LeftOut, TraceProfile};
use af_model::conversation::{Answer, DimensionValues, EvidenceKind, NoAnswer, Turn};
use af_model::text::one_line;
use af_model::time::Time;
use serde::Serialize;

use crate::describe;
use crate::output::lines;
use crate::preview::RenderedCall;

#[derive(Serialize)]
pub struct Inspection<'a> {
    pub agent_id: &'a str,
    pub profile: TraceProfile,
    pub collection: &'a Collection,
    pub left_out: Vec<LeftOut>,
    /// The traces of the sessions shown that are side tasks, or parts of another trace's turn.
    pub traces_without_turn: &'a [String],
    pub turns: Vec<TurnView<'a>>,
    pub prompts: Vec<PromptView>,
}

#[derive(Serialize)]
pub struct TurnView<'a> {
    #[serde(skip)]
    turn: &'a Turn,
    trace_id: &'a str,
    session_id: &'a str,
    /// It is null where the source gave no time.
    at: Option<Time>,
    environment: Option<&'a str>,
    message_id: Option<&'a str>,
    #[serde(flatten)]
    dimensions: &'a DimensionValues,
    identity: &'a BTreeMap<String, String>,
    instructions: Option<&'a str>,
    /// The session's turns from before the window.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    earlier: Vec<Self>,
    continues: bool,
    user: &'a str,
    answer: AnswerView<'a>,
    evidence: Vec<EvidenceView<'a>>,
    input_chars: u64,
    prompt_size: u64,
    intent_streak: u64,
    repeated: bool,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    ungrounded: &'a [String],
    /// Each part of the turn, and where it was found.
    read_from: Vec<(&'a str, &'a str)>,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum AnswerView<'a> {
    Delivered(&'a str),
    Missing(NoAnswer),
}

#[derive(Serialize)]
struct EvidenceView<'a> {
    kind: EvidenceKind,
    name: &'a str,
    arguments: &'a str,
    text: &'a str,
}

#[derive(Serialize)]
pub struct PromptView {
    /// The level and the trace of each verdict that the prompt asks for.
    scores: Vec<String>,
    system: String,
    user: String,
}

impl<'a> From<&'a Turn> for TurnView<'a> {
    fn from(turn: &'a Turn) -> Self {
        let evidence = turn.evidence.iter().map(|evidence| EvidenceView {
            kind: evidence.kind,
            name: &evidence.name,
            arguments: &evidence.arguments,
            text: &evidence.text,
        });
        Self {
            turn,
            trace_id: &turn.trace_id,
            session_id: &turn.session_id,
            at: turn.time_is_known.then_some(turn.at),
            environment: turn.environment.as_deref(),
            message_id: turn.message_id.as_deref(),
            dimensions: &turn.dimensions,
            identity: &turn.identity,
            instructions: turn.instructions.as_deref(),
            earlier: turn.earlier.iter().map(Self::from).collect(),
            continues: turn.continues,
            user: &turn.user,
            answer: match &turn.answer {
                Answer::Delivered(text) => AnswerView::Delivered(text),
                Answer::Missing(reason) => AnswerView::Missing(*reason),
            },
            evidence: evidence.collect(),
            input_chars: turn.input_chars,
            prompt_size: turn.prompt_size,
            intent_streak: turn.intent_streak,
            repeated: turn.repeated,
            ungrounded: &turn.ungrounded,
            read_from: turn
                .read_from
                .iter()
                .map(|from| (from.part, &*from.place))
                .collect(),
        }
    }
}

impl From<RenderedCall<'_>> for PromptView {
    fn from(RenderedCall { call, system, user }: RenderedCall) -> Self {
        let scores = call
            .keys
            .iter()
            .map(|key| format!("{} {}", key.level.noun(), call.turn(*key).trace_id));
        Self {
            scores: scores.collect(),
            system,
            user,
        }
    }
}

impl Inspection<'_> {
    pub fn describe(&self) -> String {
        let mut text = format!(
            "Agent {}, read with the {} profile.\n",
            self.agent_id, self.profile
        );
        for sentence in describe::left_out(self.collection) {
            text += &format!("{sentence}\n");
        }
        if !self.traces_without_turn.is_empty() {
            text += &format!(
                "Traces that are side tasks, or parts of another trace's turn: {}.\n",
                self.traces_without_turn.join(", ")
            );
        }
        let mut instructions_shown = HashSet::new();
        for view in &self.turns {
            let is_new = instructions_shown.insert(view.instructions);
            text += &describe_turn(view.turn, is_new);
        }
        let mut systems_shown = HashSet::new();
        for PromptView {
            scores,
            system,
            user,
        } in &self.prompts
        {
            let is_new = systems_shown.insert(system);
            let system = if is_new { system } else { "(as above)" };
            let scores = scores.join(", ");
            text += &format!("\n== Prompt for {scores}\n-- system\n{system}\n-- user\n{user}\n");
        }
        // A trace's text keeps its line breaks, and must not steer the terminal in any other way.
        lines(text.lines())
    }
}

fn describe_turn(turn: &Turn, has_new_instructions: bool) -> String {
    let time = if turn.time_is_known {
        format!("at {}", turn.at)
    } else {
        "with no time".to_owned()
    };
    let mut text = format!(
        "\n== Trace {} of session {}, {time}\n",
        turn.trace_id, turn.session_id
    );
    let dimensions: Vec<_> = turn
        .dimensions
        .iter()
        .map(|(dimension, value)| format!("{dimension}: {}", one_line(value)))
        .collect();
    if !dimensions.is_empty() {
        text += &format!("{}\n", dimensions.join(", "));
    }
    match &turn.instructions {
        Some(instructions) if has_new_instructions => {
            text += &format!("instructions: {instructions}\n");
        }
        Some(_) => text += "instructions: (as above)\n",
        None => {}
    }
    if !turn.earlier.is_empty() {
        text += &format!(
            "turns before the period, as context: {}\n",
            turn.earlier.len()
        );
    }
    text += &format!("customer: {}\nagent: {}\n", turn.user, turn.answer.shown());
    for evidence in &turn.evidence {
        text += &format!("{} {}", evidence.kind, evidence.name);
        if !evidence.arguments.is_empty() {
            text += &format!("({})", evidence.arguments);
        }
        text += &format!(": {}\n", evidence.text);
    }
    if turn.continues {
        text += "the session goes on after the period\n";
    }
    for from in &turn.read_from {
        text += &format!("the {} is from {}\n", from.part, from.place);
    }
    text
}
