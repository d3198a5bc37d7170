//! Groups a chat's messages into turns.
//!
//! A turn begins when the customer speaks after someone else has. A chat holds no drafts, so its
//! answer is all that the agent says until the next turn.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::read::messages::{self, Speaker};
use crate::trace::Payload;

/// The keys under which a part of a message can hold its text.
static TEXT_KEYS: LazyLock<[String; 2]> = LazyLock::new(|| ["text", "content"].map(String::from));

/// One message of a chat.
#[derive(Serialize, Deserialize)]
pub struct ChatMessage {
    /// The message, with its role under `role` and what it says under `content`.
    pub json: Value,
    /// Whether its content was dropped.
    pub is_too_large: bool,
}

/// What has been said so far in one turn.
#[derive(Default)]
pub struct ChatTurn {
    customer: Said,
    agent: Said,
    tool_messages: Vec<Value>,
    has_message: bool,
    has_customer: bool,
    last_speaker: Option<Speaker>,
}

/// One side of a turn.
#[derive(Default)]
struct Said {
    texts: Vec<String>,
    is_too_large: bool,
}

/// A finished turn, as the payloads of a trace that the generic profile reads.
pub struct TurnPayloads {
    pub input: Payload,
    pub output: Payload,
}

impl ChatTurn {
    /// Returns whether `next` belongs to a new turn.
    pub fn ends_before(&self, next: &ChatMessage) -> bool {
        self.last_speaker != Some(Speaker::Customer)
            && messages::speaker(&next.json) == Some(Speaker::Customer)
    }

    /// Returns whether the customer has spoken. What comes before they first do is a greeting.
    pub fn has_customer(&self) -> bool {
        self.has_customer
    }

    /// Adds the turn's next message.
    pub fn push(&mut self, message: ChatMessage) {
        let speaker = messages::speaker(&message.json);
        self.has_message = true;
        self.has_customer |= speaker == Some(Speaker::Customer);
        self.last_speaker = speaker;

        match speaker {
            Some(Speaker::Customer) if message.is_too_large => self.customer.is_too_large = true,
            Some(_) if message.is_too_large => self.agent.is_too_large = true,
            Some(Speaker::Customer) => self.customer.add(&message.json, Speaker::Customer),
            Some(Speaker::Agent) => self.agent.add(&message.json, Speaker::Agent),
            Some(Speaker::Tool) => self.tool_messages.push(message.json),
            // Instructions hold nothing that either side said. But an entry with no role may wrap
            // messages of both.
            None => {
                self.customer.add(&message.json, Speaker::Customer);
                self.agent.add(&message.json, Speaker::Agent);
            }
        }
    }

    /// Returns the turn's payloads, unless it has no message at all.
    pub fn finish(self) -> Option<TurnPayloads> {
        if !self.has_message {
            return None;
        }
        let input = match self.customer.into_text() {
            Some(text) => Value::String(text).into(),
            None => Payload::TooLarge,
        };
        let output = match self.agent.into_text() {
            Some(text) => {
                let mut answer = json!({"role": "assistant"});
                answer["content"] = text.into();
                let mut messages = self.tool_messages;
                messages.push(answer);
                Value::Array(messages).into()
            }
            None => Payload::TooLarge,
        };
        Some(TurnPayloads { input, output })
    }
}

impl Said {
    fn add(&mut self, message: &Value, speaker: Speaker) {
        let text = messages::said(message, speaker, &*TEXT_KEYS);
        self.texts.extend(text);
    }

    /// Returns all that was said, or `None` if some of it was too large.
    fn into_text(self) -> Option<String> {
        if self.is_too_large {
            return None;
        }
        Some(self.texts.join("\n"))
    }
}
