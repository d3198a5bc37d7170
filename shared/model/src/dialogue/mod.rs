//! The one model of a conversation, between a source's rows and the turns that are judged.
//!
//! An adapter knows a source's shapes, and makes a [`Record`] of typed [`Message`]s out of each row
//! or trace. [`assemble`] knows how conversations go, and makes turns out of a session's records:
//!
//! ```text
//! rows, traces -> records of messages -> exchanges
//!            adapter                assemble
//! ```

mod assemble;
mod draft;
mod message;
mod order;
mod record;
mod requests;
mod tools;
mod transcripts;

pub use assemble::assemble;
pub use draft::Exchange;
pub use message::{Gap, Label, Message, Part, Recovery, Role};
pub use order::{Position, put_in_order};
pub use record::{PreviousTurn, Record, RecordKind, Request, Stage};
pub use tools::{ToolCall, ToolLog, ToolResult};

#[cfg(test)]
mod tests;
