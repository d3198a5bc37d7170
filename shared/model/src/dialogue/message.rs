//! A message: who it is from, when it was sent, and its parts.

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{ToolCall, ToolResult};
use crate::conversation::NoAnswer;
use crate::time::Time;

/// Who a message is from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Role {
    /// The customer sent it.
    Customer,
    /// The agent sent it, or it holds the agent's calls to tools.
    Agent,
    /// It holds what tools returned.
    Tool,
    /// It is a system or developer message, which tells the agent how to behave.
    Instructions,
    /// It is a private note or an event, which the customer never saw.
    Note,
}

/// One piece of a message.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Part {
    /// Words that were said.
    Text(String),
    /// The names and values of structured data, such as an answer's buttons.
    Fields(Vec<(String, String)>),
    /// A picture, a recording or a file, by its kind.
    Media(String),
    /// A model's reasoning. Nobody was told it, so its text is not kept.
    Reasoning,
    /// The text of a system message, which many turns share.
    Instructions(Arc<str>),
    /// A call to a tool.
    ToolCall(ToolCall),
    /// What a tool or a retriever returned.
    ToolResult(ToolResult),
    /// Something belongs here that the source does not hold.
    Missing(Gap),
}

/// Why a text is missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Gap {
    /// The reason that the turn is given.
    pub reason: NoAnswer,
    /// Whether a later record's history may supply the answer.
    pub recovery: Recovery,
}

/// Which text in a later record's history may stand for a missing answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Recovery {
    /// None may.
    Never,
    /// Whatever follows the turn's message may.
    Any,
    /// Only a text of this many characters may.
    OfLength(u64),
}

/// A score that someone gave a turn or a session, for `calibrate`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Label {
    /// The metric's name, as it was written.
    pub name: String,
    /// The score, or `None` if what was written is not a number.
    pub value: Option<f64>,
}

/// One message of a conversation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    /// Who it is from.
    pub role: Role,
    /// What it holds, in order.
    pub parts: Vec<Part>,
    /// When it was sent, if the source says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at: Option<Time>,
    /// Whether the source says that a turn begins with it, even after another of the customer's.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub starts_turn: bool,
    /// Whether it is a streamed piece, which goes on from the one before it with no line break.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_chunk: bool,
    /// The labels of its turn.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<Label>,
}

impl Part {
    /// Makes the part that stands for a text which is lost for good.
    pub fn missing(reason: NoAnswer) -> Self {
        let recovery = Recovery::Never;
        Self::Missing(Gap { reason, recovery })
    }

    /// Returns the part as the other side of the conversation got it, if they did.
    pub fn spoken(&self) -> Option<Cow<'_, str>> {
        match self {
            Self::Text(text) => Some(text.into()),
            Self::Media(kind) => Some(format!("[{kind}]").into()),
            Self::Fields(fields) => {
                let line = |(name, value): &(String, String)| format!("{name}: {value}");
                let lines: Vec<_> = fields.iter().map(line).collect();
                Some(lines.join("\n").into())
            }
            _ => None,
        }
    }

    /// Returns whether the other side of the conversation got the part.
    pub fn is_spoken(&self) -> bool {
        matches!(self, Self::Text(_) | Self::Media(_) | Self::Fields(_))
    }

    /// Returns the size of the text that the part adds to its turn.
    pub fn text_bytes(&self) -> usize {
        match self {
            Self::ToolCall(call) => call.arguments.len(),
            Self::ToolResult(result) => result.text.len(),
            other => other.spoken().map_or(0, |text| text.len()),
        }
    }

    /// Returns whether the part is a call to a tool, or a result.
    pub fn is_tool_traffic(&self) -> bool {
        matches!(self, Self::ToolCall(_) | Self::ToolResult(_))
    }
}

impl Message {
    /// Makes a message that has no time.
    pub fn new(role: Role, parts: Vec<Part>) -> Self {
        Self {
            role,
            parts,
            at: None,
            starts_turn: false,
            is_chunk: false,
            labels: Vec::new(),
        }
    }

    /// Makes a message of one text.
    pub fn saying(role: Role, text: impl Into<String>) -> Self {
        let text = text.into();
        let part = match role {
            Role::Instructions => Part::Instructions(text.into()),
            _ => Part::Text(text),
        };
        Self::new(role, vec![part])
    }

    /// Returns its spoken parts, a line each.
    pub fn text(&self) -> Cow<'_, str> {
        let mut spoken = self.parts.iter().filter_map(Part::spoken);
        let mut text = spoken.next().unwrap_or_default();
        for more in spoken {
            text.to_mut().push('\n');
            text.to_mut().push_str(&more);
        }
        text
    }

    /// Returns whether it has a spoken part.
    pub fn speaks(&self) -> bool {
        self.parts.iter().any(Part::is_spoken)
    }

    /// Returns why some of it is missing, if it is.
    pub fn gap(&self) -> Option<Gap> {
        self.parts.iter().find_map(|part| match part {
            Part::Missing(gap) => Some(*gap),
            _ => None,
        })
    }
}
