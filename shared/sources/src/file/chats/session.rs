//! The rows of one chat: where each waits in the spool, their order, and which are copies.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;

use af_model::dialogue::{Label, Message, Position, Role, put_in_order};
use af_model::time::{Time, Window};
use serde::{Deserialize, Serialize};

use super::{ChatRow, RowShape};
use crate::file::spool::{Extent, SpoolFile};
use crate::shapes::position_of;
use crate::trace::Trace;

/// A row in the spool.
#[derive(Serialize, Deserialize)]
pub struct SpooledChatRow {
    pub is_whole_chat: bool,
    pub at: Option<Time>,
    pub messages: Vec<Message>,
    pub origin: RowOrigin,
}

/// What a row says besides its messages.
#[derive(Default, Serialize, Deserialize)]
pub struct RowOrigin {
    /// Its metadata and the like, unless it has none.
    pub facts: Option<Box<Trace>>,
    pub is_date_only: bool,
    /// The labels of a whole chat.
    pub labels: Vec<Label>,
    /// The line on which it begins, in a file of JSON.
    pub line: u64,
}

/// What is kept of a row in memory.
struct WaitingRow {
    extent: Extent,
    position: Position,
    file_number: u32,
    /// A hash of what it holds, if anything tells a copy of it from a message that was sent twice.
    identity: Option<Identity>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Identity {
    /// The row has an id, so a row that is equal to it is a copy.
    WithId(u64),
    /// The row has a time, which an equal message can share if the time is coarse.
    WithTime(u64),
}

/// The rows of one chat.
pub struct Session {
    /// The number of chats that began before it in the input.
    pub number: usize,
    rows: Vec<WaitingRow>,
    /// Its earliest and its latest time, if it has any.
    pub times: Option<(Time, Time)>,
    has_agent: bool,
    /// The number of messages that came after a customer's in the role of instructions.
    late_instructions: usize,
    has_customer: bool,
    names_speakers: bool,
}

impl Session {
    pub fn new(number: usize) -> Self {
        Self {
            number,
            rows: Vec::with_capacity(1),
            times: None,
            has_agent: false,
            late_instructions: 0,
            has_customer: false,
            names_speakers: false,
        }
    }

    pub fn add(
        &mut self,
        row: ChatRow,
        file_number: u32,
        line: u64,
        spool: &mut SpoolFile,
    ) -> io::Result<()> {
        self.names_speakers |= row.names_speakers;
        for message in &row.messages {
            self.has_agent |= message.role == Role::Agent;
            self.has_customer |= message.role == Role::Customer;
            let is_late = self.has_customer && message.role == Role::Instructions;
            self.late_instructions += usize::from(is_late);
        }
        let times = row.messages.iter().filter_map(|message| message.at);
        for at in times.clone().chain(row.at) {
            let (earliest, latest) = self.times.unwrap_or((at, at));
            self.times = Some((earliest.min(at), latest.max(at)));
        }

        let position = match (row.shape, row.messages.first()) {
            (RowShape::Message, Some(message)) => position_of(message),
            _ => Position::default(),
        };
        let position = Position {
            at: times.max().or(row.at),
            // A whole chat's number is its id, which says nothing about the order.
            sequence: row.sequence.filter(|_| row.shape != RowShape::Chat),
            ..position
        };
        let identity = identity_of(&row);
        let has_facts = row.facts != Trace::default();
        let extent = spool.write(&SpooledChatRow {
            is_whole_chat: row.shape == RowShape::Chat,
            at: row.at,
            messages: row.messages,
            origin: RowOrigin {
                facts: has_facts.then(|| Box::new(row.facts)),
                is_date_only: row.is_date_only,
                labels: row.labels,
                line,
            },
        })?;
        self.rows.push(WaitingRow {
            extent,
            position,
            file_number,
            identity,
        });
        Ok(())
    }

    /// Drops the rows that came twice, and puts the rest in order.
    pub fn finish(&mut self) {
        if self.rows.len() > 1 {
            self.drop_copies();
            put_in_order(&mut self.rows, |row| row.position);
        }
    }

    /// A customer can send the same text twice in one minute. Such rows lie in one run of rows that
    /// share their time, with others between them. A copy from an overlapping export lies in a
    /// later run, and one from a faulty join lies right after its original.
    fn drop_copies(&mut self) {
        let mut run_by_identity = HashMap::new();
        let mut run = 0;
        let mut last = None;
        let mut last_identity = None;
        self.rows.retain(|row| {
            let place = Some((row.file_number, row.position.at));
            run += usize::from(place != last);
            last = place;
            let follows_original = last_identity == row.identity;
            last_identity = row.identity;
            let Some(identity) = row.identity else {
                return true;
            };
            match run_by_identity.get(&identity) {
                Some(first_run) => {
                    let has_id = matches!(identity, Identity::WithId(_));
                    !has_id && !follows_original && *first_run == run
                }
                None => run_by_identity.insert(identity, run).is_none(),
            }
        });
    }

    /// Returns whether the chat can have a turn in `window`. One with no time is in every window.
    pub fn may_reach(&self, window: Window) -> bool {
        let overlaps = |(earliest, latest)| earliest < window.end && window.start <= latest;
        self.times.is_none_or(overlaps)
    }

    /// Returns whether `system` is the name of the agent here, as it is in dialogue data sets.
    pub fn has_agent_as_system(&self) -> bool {
        let answers_repeatedly = self.late_instructions > 1;
        !self.has_agent && (self.names_speakers || answers_repeatedly)
    }

    /// Iterates over where the rows are, in order.
    pub fn extents(&self) -> impl Iterator<Item = Extent> {
        self.rows.iter().map(|row| row.extent)
    }
}

/// A whole chat has none, since its copies are known by their digest.
fn identity_of(row: &ChatRow) -> Option<Identity> {
    let has_id = row.id.is_some() || row.sequence.is_some();
    if row.shape == RowShape::Chat || (!has_id && row.at.is_none()) {
        return None;
    }
    let mut hasher = DefaultHasher::new();
    (&row.id, row.sequence, row.at).hash(&mut hasher);
    for message in &row.messages {
        (message.role, &message.parts).hash(&mut hasher);
    }
    let hash = hasher.finish();
    Some(if has_id {
        Identity::WithId(hash)
    } else {
        Identity::WithTime(hash)
    })
}
