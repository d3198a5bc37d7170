//! What `inspect` prints. The keys of its JSON are an interface.

use std::collections::{BTreeMap, HashSet};

use af_model::collection::TraceProfile;
use af_model::conversation::{Answer, Dimension, DimensionValues, EvidenceKind, NoAnswer, Turn};
use af_model::time::Time;
use serde::Serialize;

use crate::output::{lines, or_dash};
use crate::preview::RenderedCall;

#[derive(Serialize)]
pub struct Inspection<'a> {
    pub agent_id: &'a str,
    pub profile: TraceProfile,
    pub turns: Vec<TurnView<'a>>,
    pub prompts: Vec<PromptView>,
}

#[derive(Serialize)]
pub struct TurnView<'a> {
    #[serde(skip)]
    turn: &'a Turn,
    trace_id: &'a str,
    session_id: &'a str,
    at: Time,
    environment: Option<&'a str>,
    message_id: Option<&'a str>,
    #[serde(flatten)]
    dimensions: &'a DimensionValues,
    identity: &'a BTreeMap<String, String>,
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
            text: &evidence.text,
        });
        Self {
            turn,
            trace_id: &turn.trace_id,
            session_id: &turn.session_id,
            at: turn.at,
            environment: turn.environment.as_deref(),
            message_id: turn.message_id.as_deref(),
            dimensions: &turn.dimensions,
            identity: &turn.identity,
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
        for view in &self.turns {
            text += &describe_turn(view.turn);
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

fn describe_turn(turn: &Turn) -> String {
    let mut text = format!(
        "\n== Trace {} of session {}, at {}\n",
        turn.trace_id, turn.session_id, turn.at
    );
    let dimensions: Vec<_> = Dimension::BUILT_IN
        .iter()
        .map(|dimension| format!("{dimension}: {}", or_dash(turn.dimensions.get(dimension))))
        .collect();
    text += &format!("{}\n", dimensions.join(", "));
    text += &format!("customer: {}\nagent: {}\n", turn.user, turn.answer.shown());
    for evidence in &turn.evidence {
        text += &format!("{} {}: {}\n", evidence.kind, evidence.name, evidence.text);
    }
    for from in &turn.read_from {
        text += &format!("the {} is from {}\n", from.part, from.place);
    }
    text
}
