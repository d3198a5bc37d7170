//! Makes traces out of chats, whether they come whole or one message to a row.
//!
//! A chat's ids come from what it holds, and not from where it stands in its file, so they outlast
//! a change elsewhere in the input. The sample is drawn by those ids, and the ledger stores them.

mod keys;
mod turns;

use std::collections::{HashMap, HashSet};
use std::io;

use af_model::text::digest;
use af_model::time::Time;
use chrono_tz::Tz;
pub use keys::{is_message, is_telling_key, is_whole_chat};
use serde_json::Value;

use self::turns::{ChatMessage, ChatTurn};
use super::error::RowError;
use super::row::FileRow;
use super::spool::{Extent, Spool, SpooledRow};
use super::worker::Caller;
use crate::limits::{ByteBudget, MAX_ROW_BYTES, MAX_TRACE_BYTES, Measured, estimated_memory};
use crate::trace::{Payload, Trace};

/// This many hex digits keep the chats of any input apart.
const DIGEST_DIGITS: usize = 16;

/// The chats of one input.
pub struct Chats {
    /// The zone of a time that names none.
    zone: Tz,
    /// The time of a chat that has none, which puts it in whichever window is asked for.
    default_time: Time,
    /// The chats that come one message to a row, by session. They are complete only at the end.
    split_chats: HashMap<String, SplitChat>,
    turns_by_session: Counter,
    /// The digests of the whole chats that name their session.
    named_digests: HashSet<String>,
    /// How often each whole chat that names no session has come, by its digest.
    nameless_digests: Counter,
}

/// A chat whose messages wait in the spool's file.
struct SplitChat {
    /// What its first row says of the chat.
    metadata: Payload,
    messages: Vec<WaitingMessage>,
}

struct WaitingMessage {
    at: Option<Time>,
    extent: Extent,
}

impl Chats {
    pub fn new(zone: Tz, default_time: Time) -> Self {
        Self {
            zone,
            default_time,
            split_chats: HashMap::new(),
            turns_by_session: Counter::default(),
            named_digests: HashSet::new(),
            nameless_digests: Counter::default(),
        }
    }

    /// Takes in a row that holds a whole chat.
    pub fn add_whole(&mut self, mut row: FileRow, spool: &mut Spool) -> Result<(), RowError> {
        let messages = keys::take_messages(&mut row)?;
        let named_session = keys::take_session_or_id(&mut row);
        let time = keys::take_time(&mut row, self.zone)?;

        let chat_digest = digest_of(named_session.as_deref(), time, &messages)?;
        let session_id = match named_session {
            Some(session_id) => {
                let is_first_copy = self.named_digests.insert(chat_digest);
                if !is_first_copy {
                    return Ok(());
                }
                session_id
            }
            // Two customers can say the very same, so each copy is a session of its own.
            None => {
                let copy = self.nameless_digests.next(&chat_digest);
                format!("chat-{chat_digest}-{copy}")
            }
        };

        let metadata = metadata_for_each_turn(keys::take_metadata(&mut row), messages.len());
        let at = time.unwrap_or(self.default_time);
        let mut writer = TurnWriter::new(session_id, at, metadata, &mut self.turns_by_session);
        for value in messages {
            // The whole row was within its limit, so its messages need no measuring.
            let message = Measured { value, memory: 0 };
            writer.push(message, spool).map_err(RowError::Spool)?;
        }
        writer.end_turn(spool).map_err(RowError::Spool)
    }

    /// Takes in a row that holds one message.
    pub fn add_message(
        &mut self,
        mut row: FileRow,
        file_name: &str,
        spool: &mut Spool,
    ) -> Result<(), RowError> {
        let message = keys::take_message(&mut row)?;
        let at = keys::take_time(&mut row, self.zone)?;
        let metadata = keys::take_metadata(&mut row);
        // Where the rows name no session, the file is one.
        let session_id = keys::take_session(&mut row)?
            .unwrap_or_else(|| format!("chat-{}", digest(&[file_name], DIGEST_DIGITS)));

        let extent = spool.file.write(&message).map_err(RowError::Spool)?;
        let chat = self.split_chats.entry(session_id).or_insert(SplitChat {
            metadata,
            messages: Vec::new(),
        });
        chat.messages.push(WaitingMessage { at, extent });
        Ok(())
    }

    /// Makes turns of the chats that came one message to a row. If the caller leaves, the next call
    /// does the rest.
    pub fn finish(&mut self, spool: &mut Spool, caller: &dyn Caller) -> io::Result<()> {
        // Unlike `drain`, this leaves the chats that it has not reached.
        for (session_id, mut chat) in self.split_chats.extract_if(|_, _| true) {
            chat.sort_by_time();
            let began = chat.messages.iter().find_map(|message| message.at);
            let at = began.unwrap_or(self.default_time);
            let metadata = metadata_for_each_turn(chat.metadata, chat.messages.len());
            let mut writer = TurnWriter::new(session_id, at, metadata, &mut self.turns_by_session);
            for waiting in chat.messages {
                let message = spool.file.read(waiting.extent)?;
                writer.push(message, spool)?;
            }
            writer.end_turn(spool)?;
            if caller.has_left() {
                return Ok(());
            }
        }
        // The maps are large for a large input, and nothing needs them any more.
        *self = Self::new(self.zone, self.default_time);
        Ok(())
    }
}

impl SplitChat {
    /// Sorts the messages by time, if all of them have one. Otherwise the file's order stands.
    fn sort_by_time(&mut self) {
        if self.messages.iter().any(|message| message.at.is_none()) {
            return;
        }
        // In a file that has the newest first, the messages that share a time are backwards too.
        if let [first, .., last] = &*self.messages
            && first.at > last.at
        {
            self.messages.reverse();
        }
        self.messages.sort_by_key(|message| message.at);
    }
}

/// Writes one chat's turns into the spool, as a trace each. One session id can cover a whole file,
/// so only one turn is held at a time.
struct TurnWriter<'a> {
    session_id: String,
    /// When the chat began, which is the time of each of its turns.
    at: Time,
    metadata: Payload,
    turns_by_session: &'a mut Counter,
    turn: ChatTurn,
    turn_size: ByteBudget,
}

impl<'a> TurnWriter<'a> {
    fn new(
        session_id: String,
        at: Time,
        metadata: Payload,
        turns_by_session: &'a mut Counter,
    ) -> Self {
        Self {
            session_id,
            at,
            metadata,
            turns_by_session,
            turn: ChatTurn::default(),
            turn_size: ByteBudget::new(MAX_ROW_BYTES),
        }
    }

    fn push(&mut self, message: Measured<ChatMessage>, spool: &mut Spool) -> io::Result<()> {
        let Measured {
            value: mut message,
            memory,
        } = message;
        if self.turn.ends_before(&message) {
            // A greeting before the customer's first message is left out.
            if self.turn.has_customer() {
                self.end_turn(spool)?;
            }
            self.turn = ChatTurn::default();
            self.turn_size = ByteBudget::new(MAX_ROW_BYTES);
        }
        self.turn_size.spend(memory);
        message.is_too_large |= self.turn_size.is_exceeded();
        self.turn.push(message);
        Ok(())
    }

    fn end_turn(&mut self, spool: &mut Spool) -> io::Result<()> {
        let Some(payloads) = std::mem::take(&mut self.turn).finish() else {
            return Ok(());
        };
        // A turn outside the window takes a number too, so that ids do not depend on the window.
        let number = self.turns_by_session.next(&self.session_id);
        if !spool.covers(self.at) {
            return Ok(());
        }
        spool.add(&SpooledRow::Trace(Trace {
            id: format!("{}-{number:04}", self.session_id),
            at: self.at,
            session_id: Some(self.session_id.clone()),
            input: payloads.input,
            output: payloads.output,
            metadata: self.metadata.clone(),
            ..Trace::default()
        }))
    }
}

/// Counts how often each key has come.
#[derive(Default)]
struct Counter(HashMap<String, u64>);

impl Counter {
    /// Counts the key once more, and returns its count.
    fn next(&mut self, key: &str) -> u64 {
        let count = self.0.entry(key.to_owned()).or_default();
        *count += 1;
        *count
    }
}

fn digest_of(
    session_id: Option<&str>,
    time: Option<Time>,
    messages: &[ChatMessage],
) -> Result<String, RowError> {
    let messages: Vec<&Value> = messages.iter().map(|message| &message.json).collect();
    let text = serde_json::to_string(&(session_id, time, messages)).map_err(RowError::broken)?;
    Ok(digest(&[&text], DIGEST_DIGITS))
}

/// Each turn gets a copy of its chat's metadata, so a small row could fill the disk. Metadata that
/// is too large to copy once for each message is dropped.
fn metadata_for_each_turn(metadata: Payload, message_count: usize) -> Payload {
    let one_copy = estimated_memory(metadata.json().to_string().as_bytes());
    if one_copy * message_count > MAX_TRACE_BYTES {
        return Payload::TooLarge;
    }
    metadata
}
