//! Tells what each row of a file is, and puts it into the spool as traces and observations.

use af_model::fault::Fault;
use af_model::time::Window;
use chrono_tz::Tz;
use serde_json::Value;

use super::chats::{self, Chats};
use super::error::RowError;
use super::exports;
use super::row::FileRow;
use super::spool::{Spool, SpooledRow, temporary_file_fault};
use super::worker::Caller;
use crate::trace::Payload;

/// A download holds a trace, which holds observations. Rows nested far deeper than that are not
/// looked for, so that no file can overflow the stack.
const MAX_ROW_NESTING: usize = 8;

/// What a row is good for. A greater variant is of more use.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum RowUse {
    /// It is no trace, observation or chat.
    Unknown,
    /// It is a trace or an observation of another time.
    OutsideWindow,
    /// The window's turns depend on it. That holds for any chat, since a chat from another day can
    /// decide where a session began and how its turns are numbered.
    Needed,
}

/// Takes in the rows of all of an input's files.
pub struct Intake {
    pub spool: Spool,
    /// Whether the window holds the framework's anchor observation.
    pub saw_anchor: bool,
    /// Whether any row was of a known kind, in the window or not.
    pub saw_known_row: bool,
    chats: Chats,
    window: Window,
    anchor_name: String,
}

impl Intake {
    /// Makes an intake for `window`. `zone` is for a chat's time that names none.
    pub fn new(window: Window, zone: Tz, anchor_name: String) -> Result<Self, Fault> {
        Ok(Self {
            spool: Spool::new(window).map_err(temporary_file_fault)?,
            saw_anchor: false,
            saw_known_row: false,
            chats: Chats::new(zone, window.start),
            window,
            anchor_name,
        })
    }

    /// Takes in a row of the file with this name.
    pub fn add(&mut self, row: FileRow, file_name: &str) -> Result<RowUse, RowError> {
        let row_use = self.add_at_depth(row, file_name, 0)?;
        self.saw_known_row |= row_use != RowUse::Unknown;
        Ok(row_use)
    }

    /// Makes turns of the chats that came one message to a row. If the caller leaves, the next call
    /// does the rest.
    pub fn finish(&mut self, caller: &dyn Caller) -> Result<(), Fault> {
        self.chats
            .finish(&mut self.spool, caller)
            .map_err(temporary_file_fault)
    }

    /// An export has a column for each score, under any name, even `role`. So a row is taken for an
    /// export's before it is taken for a chat's.
    fn add_at_depth(
        &mut self,
        mut row: FileRow,
        file_name: &str,
        depth: usize,
    ) -> Result<RowUse, RowError> {
        if exports::is_observation(&row) {
            return self.add_observation(row);
        }
        let is_trace = exports::is_trace(&row);
        let may_be_chat = !(is_trace && row.has("input"));
        if may_be_chat && chats::is_whole_chat(&row) {
            self.chats.add_whole(row, &mut self.spool)?;
            return Ok(RowUse::Needed);
        }
        if may_be_chat && chats::is_message(&row) {
            self.chats.add_message(row, file_name, &mut self.spool)?;
            return Ok(RowUse::Needed);
        }

        let mut row_use = RowUse::Unknown;
        if depth < MAX_ROW_NESTING {
            for nested in take_nested_rows(&mut row) {
                row_use = row_use.max(self.add_at_depth(nested, file_name, depth + 1)?);
            }
        }
        if is_trace {
            row_use = row_use.max(self.add_trace(row)?);
        }
        Ok(row_use)
    }

    fn add_trace(&mut self, mut row: FileRow) -> Result<RowUse, RowError> {
        let mut trace = exports::trace_outline(&mut row)?;
        if !self.spool.covers(trace.at) {
            return Ok(RowUse::OutsideWindow);
        }
        exports::fill_trace(&mut trace, row);
        self.keep(&SpooledRow::Trace(trace))
    }

    fn add_observation(&mut self, mut row: FileRow) -> Result<RowUse, RowError> {
        let mut observation = exports::observation_outline(&mut row)?;
        if !self.spool.covers(observation.at) {
            return Ok(RowUse::OutsideWindow);
        }
        exports::fill_observation(&mut observation, row);
        let is_anchor = observation.name == self.anchor_name;
        self.saw_anchor |= is_anchor && self.window.contains(observation.at);
        self.keep(&SpooledRow::Observation(observation))
    }

    fn keep(&mut self, row: &SpooledRow) -> Result<RowUse, RowError> {
        self.spool.add(row).map_err(RowError::Spool)?;
        Ok(RowUse::Needed)
    }
}

/// Takes the rows out of `{"trace": ..., "observations": [...]}`, which is how Langfuse's page of a
/// trace downloads it. The observations come first.
fn take_nested_rows(row: &mut FileRow) -> Vec<FileRow<'static>> {
    let mut trace = match row.take_payload("trace") {
        Payload::Json(trace) => FileRow::from_value(trace),
        Payload::TooLarge => None,
    };
    let mut rows = Vec::new();
    match row.take_payload("observations") {
        Payload::Json(Value::Array(observations)) => {
            rows.extend(observations.into_iter().filter_map(FileRow::from_value));
        }
        Payload::Json(_) => {}
        // The trace cannot be judged without its observations.
        Payload::TooLarge => {
            if let Some(trace) = &mut trace {
                trace.mark_too_large("input");
            }
        }
    }
    rows.extend(trace);
    rows
}
