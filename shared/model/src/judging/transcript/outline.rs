//! Lists the texts of one prompt in order, each with its part in that prompt.

use std::collections::HashMap;

use super::PromptScope;
use super::script::{ScriptTool, ScriptTurn, Text};
use crate::judging::PromptKind;

/// What a text is to the verdicts that a prompt asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It is the message or the answer of a turn that is scored.
    ScoredMessage,
    /// It is the arguments or the result of a tool that such a turn called.
    ScoredEvidence,
    Instructions,
    EarlierMessage,
    EarlierEvidence,
}

/// One text of a prompt.
pub struct Entry<'a> {
    /// The position in the script of its turn. The session's first instructions have none.
    pub turn: Option<usize>,
    pub tag: &'static str,
    /// The name of the tool that the text is about.
    pub tool: Option<&'a str>,
    pub content: Content<'a>,
    pub role: Role,
    /// How far its turn is from those that matter most. Of two texts, the nearer is kept.
    pub distance: usize,
}

pub enum Content<'a> {
    Text(&'a Text<'a>),
    /// The tool returned the same as in the earlier entry at this position.
    SameAs(usize),
}

/// The texts of one prompt, in order.
pub struct Outline<'a> {
    pub entries: Vec<Entry<'a>>,
    /// The entry that holds the text of each result, by the result's number.
    results: HashMap<usize, usize>,
}

/// What the entries of one turn have in common.
#[derive(Clone, Copy)]
struct TurnPlace {
    position: usize,
    is_scored: bool,
    distance: usize,
}

impl<'a> Outline<'a> {
    pub fn of(scope: &'a PromptScope) -> Self {
        let mut outline = Self {
            entries: Vec::new(),
            results: HashMap::new(),
        };
        if let Some(text) = &scope.script.instructions {
            outline.push_instructions(None, text, 0);
        }
        let first_with_messages = scope.scored.start.saturating_sub(scope.context_turns);
        for (position, turn) in scope.script.turns[..scope.scored.end].iter().enumerate() {
            let place = TurnPlace::of(position, scope);
            if let Some(text) = &turn.new_instructions {
                outline.push_instructions(Some(position), text, place.distance);
            }
            if position >= scope.first_shown {
                outline.push_turn(turn, place, position >= first_with_messages);
            }
        }
        outline
    }

    fn push_instructions(&mut self, turn: Option<usize>, text: &'a Text, distance: usize) {
        self.entries.push(Entry {
            turn,
            tag: "agent_instructions",
            tool: None,
            content: Content::Text(text),
            role: Role::Instructions,
            distance,
        });
    }

    fn push_turn(&mut self, turn: &'a ScriptTurn, place: TurnPlace, with_messages: bool) {
        if with_messages {
            self.entries.push(place.message("customer", &turn.customer));
        }
        for tool in &turn.tools {
            self.push_tool(tool, place);
        }
        if with_messages {
            self.entries.push(place.message("agent", &turn.answer));
        }
    }

    fn push_tool(&mut self, tool: &'a ScriptTool, place: TurnPlace) {
        if tool.arguments.chars > 0 {
            let arguments = Content::Text(&tool.arguments);
            self.entries
                .push(place.evidence("tool_call", tool, arguments));
        }
        let mut entry = place.evidence(tool.kind.as_str(), tool, Content::Text(&tool.result));
        let next = self.entries.len();
        let first = *self.results.entry(tool.result_number).or_insert(next);
        if first != next {
            entry.content = Content::SameAs(first);
            // The text matters as much as the most important call that returned it.
            let original = &mut self.entries[first];
            original.distance = original.distance.min(entry.distance);
            original.role = entry.role;
        }
        self.entries.push(entry);
    }
}

impl Entry<'_> {
    /// Returns the entry's own text, which is empty if it only refers to another entry.
    pub fn text(&self) -> &str {
        match &self.content {
            Content::Text(text) => &text.text,
            Content::SameAs(_) => "",
        }
    }

    /// Returns the number of characters in that text.
    pub fn chars(&self) -> usize {
        match &self.content {
            Content::Text(text) => text.chars,
            Content::SameAs(_) => 0,
        }
    }
}

impl TurnPlace {
    fn of(position: usize, scope: &PromptScope) -> Self {
        let scored = &scope.scored;
        let distance = match scope.kind {
            _ if position < scored.start => scored.start - position,
            // A session is judged mostly by how it began and how it ended.
            PromptKind::Session => (position - scored.start).min(scored.end - 1 - position),
            PromptKind::Turn | PromptKind::Together => 0,
        };
        Self {
            position,
            is_scored: position >= scored.start,
            distance,
        }
    }

    fn message<'a>(self, tag: &'static str, text: &'a Text) -> Entry<'a> {
        Entry {
            turn: Some(self.position),
            tag,
            tool: None,
            content: Content::Text(text),
            role: if self.is_scored {
                Role::ScoredMessage
            } else {
                Role::EarlierMessage
            },
            distance: self.distance,
        }
    }

    fn evidence<'a>(
        self,
        tag: &'static str,
        tool: &'a ScriptTool,
        content: Content<'a>,
    ) -> Entry<'a> {
        Entry {
            turn: Some(self.position),
            tag,
            tool: Some(&tool.name),
            content,
            role: if self.is_scored {
                Role::ScoredEvidence
            } else {
                Role::EarlierEvidence
            },
            distance: self.distance,
        }
    }
}
