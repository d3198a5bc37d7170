//! A session's texts as its prompts show them. A session has a prompt for each turn, so whatever
//! takes a pass over a text is done here, once.

use std::borrow::Cow;
use std::collections::HashMap;

use chrono_tz::Tz;
use serde::de::IgnoredAny;

use super::instructions::ShownInstructions;
use crate::conversation::{Answer, Evidence, EvidenceKind, Turn, with_earlier};
use crate::text::{clip, one_line};

/// A tool's name comes from the trace, and must not crowd out its result.
const MAX_TOOL_NAME_BYTES: usize = 100;
/// JSON of these sizes is shown without its layout. A smaller text has little to save, and a larger
/// one is mostly cut.
const COMPACTED_BYTES: std::ops::Range<usize> = 200..200_000;
/// A shorter result, such as `{"ok":true}`, is a repeat only if the arguments are the same too.
const MIN_DISTINCTIVE_BYTES: usize = 30;

/// All the turns of a session, beginning with those from before the run's window.
#[derive(Debug)]
pub struct Script<'a> {
    pub turns: Vec<ScriptTurn<'a>>,
    /// The number of turns from before the window.
    pub earlier_turns: usize,
    /// The instructions of the session's first turn in the window.
    pub instructions: Option<Text<'a>>,
    /// Whether the session goes on after the window.
    pub continues: bool,
    /// The position of the first turn from which the judge cannot know what the agent knew.
    blind_from: Option<usize>,
}

#[derive(Debug)]
pub struct ScriptTurn<'a> {
    /// The local date and time, if they are known.
    pub time: Option<String>,
    /// The agent's instructions, if they differ from those of the turn before.
    pub new_instructions: Option<Text<'a>>,
    pub customer: Text<'a>,
    pub tools: Vec<ScriptTool<'a>>,
    pub answer: Text<'a>,
    pub is_answered: bool,
}

/// A call to a tool or a retriever.
#[derive(Debug)]
pub struct ScriptTool<'a> {
    pub kind: EvidenceKind,
    pub name: String,
    pub arguments: Text<'a>,
    pub result: Text<'a>,
    /// The same number for all of a session's calls that got one result from one tool.
    pub result_number: usize,
}

/// A text with its length in characters.
#[derive(Debug)]
pub struct Text<'a> {
    pub text: Cow<'a, str>,
    pub chars: usize,
}

impl<'a> Text<'a> {
    fn new(text: impl Into<Cow<'a, str>>) -> Self {
        let text = text.into();
        Self {
            chars: text.chars().count(),
            text,
        }
    }
}

impl<'a> Script<'a> {
    pub fn new(session: &'a [Turn], zone: Tz) -> Self {
        let first_instructions = session.first().and_then(|turn| turn.instructions.as_ref());
        let mut instructions = ShownInstructions::beginning_with(first_instructions);
        let mut results = ResultNumbers::default();
        let mut turns = Vec::new();
        for turn in with_earlier(session) {
            let local_time = turn.at.with_timezone(&zone).format("%Y-%m-%d %H:%M");
            let tools = turn.evidence.iter().map(|evidence| results.tool(evidence));
            turns.push(ScriptTurn {
                time: turn.time_is_known.then(|| local_time.to_string()),
                new_instructions: instructions.change_in(turn).map(Text::new),
                customer: Text::new(&turn.user),
                tools: tools.collect(),
                answer: match &turn.answer {
                    Answer::Delivered(text) => Text::new(text),
                    missing => Text::new(missing.shown()),
                },
                is_answered: turn.answer.text().is_some(),
            });
        }
        Self {
            earlier_turns: turns.len() - session.len(),
            turns,
            instructions: first_instructions.map(|text| Text::new(&**text)),
            continues: session.last().is_some_and(|turn| turn.continues),
            blind_from: blind_from(session),
        }
    }

    /// Returns whether the judge lacks something that the agent knew at this turn of the session,
    /// because it was never recorded.
    pub fn is_blind_at(&self, position: usize) -> bool {
        self.blind_from
            .is_some_and(|first| first <= self.earlier_turns + position)
    }

    /// Returns the number of characters of the session's turn at this position.
    pub fn chars_at(&self, position: usize) -> usize {
        self.turns[self.earlier_turns + position].own_chars()
    }
}

impl ScriptTurn<'_> {
    /// Returns the number of characters of the turn's messages and evidence.
    pub fn own_chars(&self) -> usize {
        let tools = self.tools.iter();
        let tool_chars: usize = tools
            .map(|tool| tool.arguments.chars + tool.result.chars)
            .sum();
        self.customer.chars + tool_chars + self.answer.chars
    }
}

fn blind_from(session: &[Turn]) -> Option<usize> {
    let shows_nothing = |turn: &Turn| turn.instructions.is_none() && turn.evidence.is_empty();
    if with_earlier(session).all(shows_nothing) {
        return Some(0);
    }
    with_earlier(session).position(Turn::has_unrecorded_evidence)
}

/// Numbers a session's distinct results.
#[derive(Default)]
struct ResultNumbers<'a> {
    known: HashMap<ResultKey<'a>, usize>,
    count: usize,
}

/// What two results must share for the second to be a repeat.
#[derive(PartialEq, Eq, Hash)]
struct ResultKey<'a> {
    kind: EvidenceKind,
    tool: &'a str,
    arguments: Option<&'a str>,
    text: &'a str,
}

impl<'a> ResultNumbers<'a> {
    fn tool(&mut self, evidence: &'a Evidence) -> ScriptTool<'a> {
        self.count += 1;
        let mut result_number = self.count;
        if evidence.kind != EvidenceKind::Unrecorded && !evidence.text.is_empty() {
            let is_short = evidence.text.len() < MIN_DISTINCTIVE_BYTES;
            let key = ResultKey {
                kind: evidence.kind,
                tool: &evidence.name,
                arguments: is_short.then_some(&evidence.arguments),
                text: &evidence.text,
            };
            result_number = *self.known.entry(key).or_insert(result_number);
        }
        ScriptTool {
            kind: evidence.kind,
            name: one_line(clip(&evidence.name, MAX_TOOL_NAME_BYTES)),
            arguments: Text::new(compacted(&evidence.arguments)),
            result: Text::new(compacted(&evidence.text)),
            result_number,
        }
    }
}

/// Removes the white space between the tokens of JSON. Any other text stays as it is.
fn compacted(text: &str) -> Cow<'_, str> {
    let is_worth_it = COMPACTED_BYTES.contains(&text.len()) && text.starts_with(['{', '[']);
    if !is_worth_it || serde_json::from_str::<IgnoredAny>(text).is_err() {
        return Cow::Borrowed(text);
    }
    // Parsing and writing it again would change how its numbers are spelled.
    let mut compact = String::with_capacity(text.len());
    let mut in_string = false;
    let mut is_escaped = false;
    for character in text.chars() {
        if in_string || !character.is_ascii_whitespace() {
            compact.push(character);
        }
        if character == '"' && !is_escaped {
            in_string = !in_string;
        }
        is_escaped = character == '\\' && !is_escaped;
    }
    Cow::Owned(compact)
}
