//! What a trace's input or output turned out to hold.

use std::sync::Arc;

use af_model::dialogue::{Gap, Message, Part, PreviousTurn, Role};

/// The messages in an input or an output.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Logged {
    /// A bare text is one message, from the customer in an input and from the agent in an output.
    pub messages: Vec<Message>,
    /// Whether the messages named their roles themselves.
    pub has_roles: bool,
    /// Whether it is the customer's reply to an agent that had stopped to ask.
    pub is_resume: bool,
    /// The texts of a function's other arguments, if its message was picked among several.
    pub alternatives: Vec<String>,
    /// What it looks like, if no message was found in it and it is not empty.
    pub unknown: Option<UnknownShape>,
}

/// A payload in which no message is known to be.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnknownShape {
    /// Its keys, listed for a message.
    pub keys: String,
    /// The texts in it. Another step of the trace may show which of them is the message.
    pub texts: Vec<String>,
}

impl Logged {
    pub(super) fn plain(role: Role, parts: Vec<Part>) -> Option<Self> {
        (!parts.is_empty()).then(|| Self {
            messages: vec![Message::new(role, parts)],
            ..Self::default()
        })
    }

    pub(super) fn with_roles(messages: Vec<Message>) -> Option<Self> {
        (!messages.is_empty()).then(|| Self {
            messages,
            has_roles: true,
            ..Self::default()
        })
    }

    /// Iterates over the customer's messages, from the first.
    pub fn customer_messages(&self) -> impl DoubleEndedIterator<Item = &Message> {
        self.messages
            .iter()
            .filter(|one| one.role == Role::Customer)
    }

    /// Returns the customer's last message, unless its text is missing.
    pub fn message(&self) -> Option<&Message> {
        self.customer_messages()
            .next_back()
            .filter(|last| last.speaks())
    }

    /// Returns the messages that the customer sent right before their last, with no reply between.
    pub fn lead_up(&self) -> &[Message] {
        let history = self.history();
        let reply = history.iter().rposition(|one| one.role != Role::Customer);
        &history[reply.map_or(0, |position| position + 1)..]
    }

    /// Returns whether the agent speaks before the customer's last message.
    pub fn has_history(&self) -> bool {
        let mut history = self.history().iter();
        history.any(|one| one.role == Role::Agent && one.speaks())
    }

    fn history(&self) -> &[Message] {
        &self.messages[..self.tail_start().saturating_sub(1)]
    }

    /// Returns the position after the customer's last message.
    pub(super) fn tail_start(&self) -> usize {
        let last = self
            .messages
            .iter()
            .rposition(|one| one.role == Role::Customer);
        last.map_or(0, |position| position + 1)
    }

    /// Returns the messages since the customer last spoke.
    pub fn tail(&self) -> &[Message] {
        &self.messages[self.tail_start()..]
    }

    /// Returns the agent's last words since the customer spoke. It has not answered yet if a
    /// tool's result comes after them.
    pub fn answer(&self) -> Option<&Message> {
        let since_tools = self.tail().iter().rev();
        let mut since_tools = since_tools.take_while(|one| one.role != Role::Tool);
        since_tools.find(|one| one.role == Role::Agent && one.speaks())
    }

    /// Returns all that the agent has said since the customer spoke, if it has answered.
    pub fn whole_answer(&self) -> Option<Message> {
        self.answer()?;
        let said = self.tail().iter().filter(|one| one.role == Role::Agent);
        let parts = said.flat_map(|message| &message.parts);
        let mut spoken: Vec<_> = parts.filter(|part| part.is_spoken()).cloned().collect();
        spoken.dedup();
        Some(Message::new(Role::Agent, spoken))
    }

    /// Returns why the last message is missing, if it is.
    pub fn gap(&self) -> Option<Gap> {
        self.messages.last()?.gap()
    }

    /// Iterates over the calls and the results since the customer last spoke.
    pub fn tool_parts(&self) -> impl Iterator<Item = &Part> {
        let parts = self.tail().iter().flat_map(|message| &message.parts);
        parts.filter(|part| part.is_tool_traffic())
    }

    /// Iterates over the texts of the system messages.
    pub fn instructions(&self) -> impl Iterator<Item = &Arc<str>> {
        let parts = self.messages.iter().flat_map(|message| &message.parts);
        parts.filter_map(|part| match part {
            Part::Instructions(text) => Some(text),
            _ => None,
        })
    }

    /// Returns the turn before the customer's last message, if the history has one with an answer.
    pub fn previous(&self) -> Option<PreviousTurn> {
        let history = self.history();
        let asked = history.iter().rposition(|one| one.role == Role::Customer)?;
        let mut replies = history[asked..]
            .iter()
            .filter(|one| one.role == Role::Agent);
        Some(PreviousTurn {
            message: history[asked].text().into_owned(),
            answer: replies.rfind(|one| one.speaks())?.text().into_owned(),
        })
    }

    /// Returns whether the list stops at the agent's words, as a transcript does and a prompt does
    /// not.
    pub fn ends_with_answer(&self) -> bool {
        let mut said = self.messages.iter().rev();
        let last = said.find(|one| !matches!(one.role, Role::Instructions | Role::Note));
        last.is_some_and(|last| {
            let ends_with_call = matches!(last.parts.last(), Some(Part::ToolCall(_)));
            last.role == Role::Agent && last.speaks() && !ends_with_call
        })
    }
}
