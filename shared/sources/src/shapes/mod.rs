//! Reads typed messages out of JSON, in whichever shape a trace or a file has them.
//!
//! The code here knows structures: a wrapper, a list of parts, a stream of chunks. The names of
//! keys and roles are data, which the [`Lexicon`] takes from `trace_profiles.yaml`.
//!
//! | Module | Reads |
//! |---|---|
//! | `payload`, `output`, `arguments`, `unknown` | A trace's input or output |
//! | `list`, `columns` | A list of messages, and a row that is a whole turn |
//! | `message`, `role` | One message, and who it is from |
//! | `parts`, `tools`, `structured` | What a message holds |
//! | `stream`, `encoded`, `python`, `template`, `text`, `time` | What a text holds |

mod arguments;
mod columns;
mod encoded;
mod lexicon;
mod list;
mod logged;
mod message;
mod output;
mod parts;
mod payload;
mod python;
mod role;
mod stream;
mod structured;
mod template;
mod text;
mod time;
mod tools;
mod unknown;

pub use encoded::decoded;
pub use lexicon::{Fields, Lexicon, describe_keys};
pub use list::{MessageList, Reach, position_of};
pub use logged::Logged;
pub use message::{ReadMessage, ShapeError, labels_of};
pub use payload::{Context, Side};
pub use text::is_prose;
pub use time::{TimeError, TimeFormat, order_shown_by};
pub use tools::arguments_text;

/// Wrappers are opened to this depth. Real ones go six deep.
const MAX_DEPTH: usize = 12;

/// A reader of messages. Each method's `depth` is the number of wrappers that are open already.
#[derive(Clone, Copy)]
pub struct Shapes<'a> {
    pub lexicon: &'a Lexicon,
    pub time_format: TimeFormat,
}

impl<'a> Shapes<'a> {
    /// Makes the reader for traces, whose times are in UTC.
    pub fn for_traces(lexicon: &'a Lexicon) -> Self {
        Self {
            lexicon,
            time_format: TimeFormat::UTC,
        }
    }
}

#[cfg(test)]
mod tests;
