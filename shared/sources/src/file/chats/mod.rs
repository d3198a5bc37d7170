//! Holds an input's chats, whether they come whole, a turn to a row, or a message to a row.
//!
//! A chat's rows can be anywhere in any file, so each waits in the spool as typed messages. Its
//! turns are assembled from those when it is indexed, and again when it is read.
//!
//! A chat's ids come from what it holds, and not from where it stands in its file, so they outlast
//! a change elsewhere in the input. The sample is drawn by those ids, and the ledger stores them.

mod digest;
mod facts;
mod lists;
mod row;
mod session;
mod turns;
mod write;

use std::collections::{HashMap, HashSet};
use std::io;

use af_model::time::Window;
pub use lists::several_in;
pub use row::{ChatRow, RowShape, is_telling_header};
use session::Session;
pub use turns::{ChatTurn, RowsOfTurn};
pub use write::{TurnRow, turn_rows};

use self::row::RowSession;
use super::spool::SpoolFile;

/// Where a row is in the input.
#[derive(Clone, Copy)]
pub struct RowPlace<'a> {
    pub file_name: &'a str,
    /// The line on which it begins, in a file of JSON.
    pub line: u64,
}

/// The chats of one input.
#[derive(Default)]
pub struct Chats {
    sessions: HashMap<String, Session>,
    /// The digests of the whole chats that name their session.
    named_digests: HashSet<String>,
    /// How often each chat that names no session has come, by its digest.
    nameless_copies: HashMap<String, u64>,
    /// The file that the last row was in, and the number of files before it.
    file_name: String,
    file_number: u32,
}

impl Chats {
    /// Takes in a row, unless it is a whole chat that has come already.
    pub fn add(&mut self, row: ChatRow, place: RowPlace, spool: &mut SpoolFile) -> io::Result<()> {
        if self.file_name != place.file_name {
            place.file_name.clone_into(&mut self.file_name);
            self.file_number += 1;
        }
        let session_id = match &row.session {
            RowSession::Named { id, digest } => {
                let is_copy = |digest: &String| !self.named_digests.insert(digest.clone());
                if digest.as_ref().is_some_and(is_copy) {
                    return Ok(());
                }
                id.clone()
            }
            // Two customers can say the very same, so each copy is a session of its own.
            RowSession::Own { digest } => {
                let copies = self.nameless_copies.entry(digest.clone()).or_default();
                *copies += 1;
                format!("chat-{digest}-{copies}")
            }
            RowSession::File => format!("chat-{}", digest::of_file(place.file_name)),
        };
        let number = self.sessions.len();
        let session = self.sessions.entry(session_id);
        let session = session.or_insert_with(|| Session::new(number));
        session.add(row, self.file_number, place.line, spool)
    }

    /// Puts each chat's rows in order, once all of them have come.
    pub fn finish(&mut self) {
        self.sessions.values_mut().for_each(Session::finish);
        // These are large for a large input, and nothing needs them any more.
        self.named_digests = HashSet::new();
        self.nameless_copies = HashMap::new();
    }

    /// Returns the ids of the chats, in the order in which they first appear.
    pub fn session_ids(&self) -> Vec<&str> {
        let mut sessions: Vec<_> = self.sessions.iter().collect();
        sessions.sort_unstable_by_key(|(_, session)| session.number);
        sessions.into_iter().map(|(id, _)| id.as_str()).collect()
    }

    /// Returns the number of chats that have no time at all.
    pub fn count_without_time(&self) -> usize {
        let sessions = self.sessions.values();
        sessions.filter(|session| session.times.is_none()).count()
    }

    /// Returns whether a chat can have a turn in `window`.
    pub fn may_reach(&self, session_id: &str, window: Window) -> bool {
        let session = self.sessions.get(session_id);
        session.is_some_and(|session| session.may_reach(window))
    }

    /// Gives `visit` each turn of a chat, in order. There are none if there is no such chat.
    pub fn for_each_turn(
        &self,
        session_id: &str,
        spool: &mut SpoolFile,
        visit: impl FnMut(ChatTurn),
    ) -> io::Result<()> {
        match self.sessions.get(session_id) {
            Some(session) => turns::for_each(session_id, session, spool, visit),
            None => Ok(()),
        }
    }
}
