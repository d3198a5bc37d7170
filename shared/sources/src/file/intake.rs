//! Tells what each row of a file is, and puts it into the spool as a trace, an observation or a part
//! of a chat.

use std::sync::Arc;

use af_config::{DateOrder, Term};
use af_model::fault::Fault;
use af_model::time::Window;
use chrono_tz::Tz;
use serde_json::Value;

use super::chats::{ChatRow, Chats, RowPlace, several_in};
use super::error::RowError;
use super::exports;
use super::row::{FileRow, WholeRow};
use super::spool::{Spool, SpooledRow, temporary_file_fault};
use crate::Rules;
use crate::shapes::{Shapes, TimeFormat, describe_keys};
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
    /// decide how a session's turns are numbered.
    Needed,
}

/// What the reading of one file has in common.
pub struct FileState {
    pub name: String,
    /// The line on which the present row begins, in a file of JSON.
    pub line: u64,
    pub date_order: DateOrder,
    /// The keys of its first row of no known kind.
    pub unknown_keys: Option<String>,
    /// The first key that held a time and is not in the vocabulary, on a row that had no other.
    pub unknown_time_key: Option<String>,
    /// The first keys that could name a session, on a turn that has no known one.
    pub unknown_session_keys: Option<String>,
}

/// Takes in the rows of all of an input's files.
pub struct Intake {
    pub spool: Spool,
    pub chats: Chats,
    pub rules: Arc<Rules>,
    /// Whether the window holds the framework's anchor observation.
    pub saw_anchor: bool,
    /// Whether any row was of a known kind, in the window or not.
    pub saw_known_row: bool,
    /// Whether a line of whole turns is a session by itself, even if another has the same id.
    pub keeps_lines_apart: bool,
    zone: Tz,
}

impl Intake {
    /// Makes an intake for `window`. `zone` is for a chat's time that names none.
    pub fn new(window: Window, zone: Tz, rules: Arc<Rules>) -> Result<Self, Fault> {
        Ok(Self {
            spool: Spool::new(window).map_err(temporary_file_fault)?,
            chats: Chats::default(),
            rules,
            saw_anchor: false,
            saw_known_row: false,
            keeps_lines_apart: false,
            zone,
        })
    }

    /// Takes in a row of a file.
    pub fn add(&mut self, row: FileRow, file: &mut FileState) -> Result<RowUse, RowError> {
        let row_use = self.add_at_depth(row, file, 0)?;
        self.saw_known_row |= row_use != RowUse::Unknown;
        Ok(row_use)
    }

    /// An export has a column for each score, under any name, even `role`. So a row is taken for an
    /// export's before it is taken for a chat's.
    fn add_at_depth(
        &mut self,
        mut row: FileRow,
        file: &mut FileState,
        depth: usize,
    ) -> Result<RowUse, RowError> {
        if exports::is_observation(&row) {
            return self.add_observation(row, file);
        }
        let is_trace = exports::is_trace(&row);
        let is_of_chat = |key| {
            self.rules
                .lexicon
                .first_of(&[Term::Chat, Term::Role], key)
                .is_some()
        };
        let is_download = row.has("trace") && !row.keys().any(is_of_chat);
        let is_export = (is_trace && row.has("input")) || is_download;
        let mut nested = Vec::new();
        let mut keys = None;
        if is_export {
            nested = take_downloaded_rows(&mut row);
        } else {
            let mut whole = row.into_whole();
            if !take_listed_rows(&mut whole, &self.rules, &mut nested) {
                nested = several_in(&whole, Shapes::for_traces(&self.rules.lexicon));
            }
            if nested.is_empty() && self.add_chat(&whole, file)? {
                return Ok(RowUse::Needed);
            }
            keys = Some(describe_keys(whole.fields.keys().map(String::as_str)));
            row = whole.into();
            nested.extend(take_downloaded_rows(&mut row));
        }

        let mut row_use = RowUse::Unknown;
        if depth < MAX_ROW_NESTING {
            for nested in nested {
                row_use = row_use.max(self.add_at_depth(nested, file, depth + 1)?);
            }
        }
        // A log of messages under unknown names has ids and times too, but nothing else of a trace.
        if is_trace && (is_export || exports::has_more_than_outline(&row)) {
            row_use = row_use.max(self.add_trace(row, file)?);
        }
        if row_use == RowUse::Unknown && file.unknown_keys.is_none() {
            file.unknown_keys = keys;
        }
        Ok(row_use)
    }

    /// Takes in a row if it is a part of a chat, and returns whether it is.
    fn add_chat(&mut self, row: &WholeRow, file: &mut FileState) -> Result<bool, RowError> {
        let shapes = Shapes {
            lexicon: &self.rules.lexicon,
            time_format: TimeFormat {
                zone: self.zone,
                date_order: file.date_order,
            },
        };
        let Some(mut chat) = ChatRow::read(row, shapes)? else {
            return Ok(false);
        };
        if self.keeps_lines_apart && chat.is_list_of_turns() {
            chat.stand_alone();
        }
        if file.unknown_time_key.is_none() {
            file.unknown_time_key = chat.unknown_time_key.take();
        }
        if file.unknown_session_keys.is_none() {
            file.unknown_session_keys = chat.unknown_session_keys.take();
        }
        let place = RowPlace {
            file_name: &file.name,
            line: file.line,
        };
        let added = self.chats.add(chat, place, &mut self.spool.file);
        added.map_err(RowError::Spool)?;
        Ok(true)
    }

    fn add_trace(&mut self, mut row: FileRow, file: &FileState) -> Result<RowUse, RowError> {
        let mut trace = exports::trace_outline(&mut row, file.date_order)?;
        if !self.spool.covers(trace.at) {
            return Ok(RowUse::OutsideWindow);
        }
        exports::fill_trace(&mut trace, row);
        self.keep(&SpooledRow::Trace(trace))
    }

    fn add_observation(&mut self, mut row: FileRow, file: &FileState) -> Result<RowUse, RowError> {
        let mut observation = exports::observation_outline(&mut row, file.date_order)?;
        if !self.spool.covers(observation.at) {
            return Ok(RowUse::OutsideWindow);
        }
        exports::fill_observation(&mut observation, row);
        self.saw_anchor |= observation.name == self.rules.profiles.framework.anchor;
        self.keep(&SpooledRow::Observation(observation))
    }

    fn keep(&mut self, row: &SpooledRow) -> Result<RowUse, RowError> {
        self.spool.add(row).map_err(RowError::Spool)?;
        Ok(RowUse::Needed)
    }
}

/// Takes the rows out of `{"trace": ..., "observations": [...]}`, which is how Langfuse's page of a
/// trace downloads it. The observations come first.
fn take_downloaded_rows(row: &mut FileRow) -> Vec<FileRow<'static>> {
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

/// Takes the rows out of an object that only wraps a list of them, such as `{"data": [...]}`, and
/// returns whether it is one. Each is a whole chat or an export's row, or names its own session.
fn take_listed_rows(row: &mut WholeRow, rules: &Rules, rows: &mut Vec<FileRow<'static>>) -> bool {
    let own = rules.lexicon.fields(&row.fields);
    let names_itself = own.has(Term::Session) || own.has(Term::RowId);
    let is_row = |first: &Value| {
        let Some(fields) = first.as_object().map(|one| rules.lexicon.fields(one)) else {
            return false;
        };
        let is_chat = fields
            .all(Term::Chat)
            .iter()
            .any(|list| list.value.is_array());
        let is_export = first.get("traceId").is_some() || first.get("input").is_some();
        let is_listed = fields.has(Term::Session) || (is_export && fields.has(Term::Time));
        (is_chat && !fields.has(Term::Role)) || (is_listed && !names_itself)
    };
    for value in row.fields.values_mut() {
        if let Value::Array(items) = value
            && items.first().is_some_and(is_row)
        {
            rows.extend(items.drain(..).filter_map(FileRow::from_value));
        }
    }
    !rows.is_empty()
}
