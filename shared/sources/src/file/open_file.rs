//! Reads one file into an intake, a row at a time.
//!
//! A date such as 01/02/2026 can be read only once another has shown the file's order. So the first
//! such date starts a search through the file, after which the reading goes on from that row.

use std::fs::File;
use std::io::Seek;

use af_config::{DateOrder, Term};
use af_model::fault::Result;
use serde_json::Value;

use super::error::RowError;
use super::input::bad_input;
use super::intake::{FileState, Intake, RowUse};
use super::rows::RowReader;
use crate::shapes::{Lexicon, decoded, order_shown_by};

/// A time is in a row, in a list of messages, or in a wrapper around one of those.
const MAX_TIME_DEPTH: usize = 6;

/// A file that has been partly read.
pub struct OpenFile {
    file: File,
    reader: RowReader,
    pass: Pass,
    /// The number of rows that the reader has returned since it was at the start.
    position: u64,
    pub state: FileState,
    /// The number of rows that have been taken in.
    pub rows_read: u64,
    pub unknown_rows: u64,
    /// The greatest use that any of its rows has had.
    pub best_use: RowUse,
}

enum Pass {
    Reading,
    /// The next row to take in has an ambiguous date under this key.
    SearchingDateOrder(String),
}

impl OpenFile {
    pub fn new(file: File, name: &str, intake: &Intake) -> Result<Self> {
        Ok(Self {
            reader: reader_of(&file, name, &intake.rules.lexicon)?,
            file,
            pass: Pass::Reading,
            position: 0,
            state: FileState {
                name: name.to_owned(),
                line: 0,
                date_order: intake.rules.profiles.date_order,
                unknown_keys: None,
                unknown_time_key: None,
                unknown_session_keys: None,
            },
            rows_read: 0,
            unknown_rows: 0,
            best_use: RowUse::Unknown,
        })
    }

    /// Reads the next row, and returns whether there was one.
    pub fn step(&mut self, intake: &mut Intake) -> Result<bool> {
        self.position += 1;
        let row = self.reader.next_row();
        let row = row.map_err(|error| error.into_fault(&self.state.name, self.position))?;
        if let Pass::SearchingDateOrder(key) = &self.pass {
            let Some((row, _)) = row else {
                let error = RowError::UnknownDateOrder(key.clone());
                return Err(error.into_fault(&self.state.name, self.rows_read + 1));
            };
            let lexicon = &intake.rules.lexicon;
            if let Some(order) = order_in(&row.into_whole().fields.into(), lexicon, 0) {
                self.state.date_order = order;
                self.start_again(Pass::Reading, lexicon)?;
            }
            return Ok(true);
        }

        let Some((row, line)) = row else {
            return Ok(false);
        };
        if self.position <= self.rows_read {
            return Ok(true);
        }
        self.state.line = line;
        match intake.add(row, &mut self.state) {
            Ok(row_use) => {
                self.rows_read = self.position;
                self.unknown_rows += u64::from(row_use == RowUse::Unknown);
                self.best_use = self.best_use.max(row_use);
            }
            Err(RowError::UnknownDateOrder(key)) => {
                self.start_again(Pass::SearchingDateOrder(key), &intake.rules.lexicon)?;
            }
            Err(error) => return Err(error.into_fault(&self.state.name, self.position)),
        }
        Ok(true)
    }

    fn start_again(&mut self, pass: Pass, lexicon: &Lexicon) -> Result<()> {
        let name = &self.state.name;
        self.file.rewind().map_err(|error| bad_input(name, error))?;
        self.reader = reader_of(&self.file, name, lexicon)?;
        self.pass = pass;
        self.position = 0;
        Ok(())
    }

    /// Says which keys its first unknown row has, and how to make them known.
    pub fn describe_unknown_rows(&self) -> Option<String> {
        let keys = self.state.unknown_keys.as_ref()?;
        Some(format!(
            "The keys seen are {keys}; `vocabulary.chat`, `role` and `content` in \
             trace_profiles.yaml list those that are known"
        ))
    }
}

fn reader_of(file: &File, name: &str, lexicon: &Lexicon) -> Result<RowReader> {
    let file = file.try_clone().map_err(|error| bad_input(name, error))?;
    RowReader::open(file, lexicon).map_err(|problem| bad_input(name, problem))
}

/// Returns the order that any date in a value shows.
fn order_in(value: &Value, lexicon: &Lexicon, depth: usize) -> Option<DateOrder> {
    let in_inner = |inner| order_in(inner, lexicon, depth + 1);
    match &*decoded(value) {
        _ if depth > MAX_TIME_DEPTH => None,
        Value::Array(items) => items.iter().find_map(in_inner),
        Value::Object(object) => {
            let fields = lexicon.fields(object);
            let mut times = fields.all(Term::Time);
            times.extend(fields.all(Term::TimeHint));
            let own = times
                .iter()
                .find_map(|time| order_shown_by(time.value.as_str()?));
            own.or_else(|| object.values().find_map(in_inner))
        }
        _ => None,
    }
}
