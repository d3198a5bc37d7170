//! Reads an input's files into a spool, in a way that can pause after any row.

use std::fs::File;

use af_model::fault::Result;
use af_model::text::digest;
use af_model::time::Window;

use super::error::RowError;
use super::input::{InputFile, bad_input};
use super::intake::{Intake, RowUse};
use super::progress::{Position, SharedProgress, Unneeded};
use super::rows::RowReader;
use super::worker::Caller;

/// What the loader needs before it can go on.
pub enum Need {
    /// It needs this file, opened.
    File(InputFile),
    /// It paused because its caller left, and needs to be called again.
    AnotherCall,
    /// Everything is in the spool.
    Nothing,
}

/// The reading of one input for one window. After an error, it must not be used again.
pub struct Loader {
    pub window: Window,
    pub intake: Intake,
    input_name: String,
    files: Vec<InputFile>,
    /// The position in `files` of the one that is being read, or that comes next.
    present: usize,
    open_file: Option<OpenFile>,
    progress: SharedProgress,
}

/// A file that has been partly read.
struct OpenFile {
    reader: RowReader,
    rows_read: u64,
    unknown_rows: u64,
    /// The greatest use that any of its rows has had.
    best_use: RowUse,
}

impl Loader {
    pub fn new(
        input_name: String,
        files: Vec<InputFile>,
        window: Window,
        intake: Intake,
        progress: SharedProgress,
    ) -> Self {
        Self {
            window,
            intake,
            input_name,
            files,
            present: 0,
            open_file: None,
            progress,
        }
    }

    /// Takes the file that [`Need::File`] asked for.
    pub fn begin_file(&mut self, file: File) -> Result<()> {
        let name = &self.files[self.present].name;
        self.open_file = Some(OpenFile {
            reader: RowReader::open(file).map_err(|problem| bad_input(name, problem))?,
            rows_read: 0,
            unknown_rows: 0,
            best_use: RowUse::Unknown,
        });
        Ok(())
    }

    /// Works until it needs something, or until its caller leaves.
    pub fn advance(&mut self, caller: &dyn Caller) -> Result<Need> {
        while self.open_file.is_some() {
            if caller.has_left() {
                return Ok(Need::AnotherCall);
            }
            self.read_row()?;
        }
        self.skip_unneeded_files();
        if let Some(file) = self.files.get(self.present) {
            return Ok(Need::File(file.clone()));
        }

        if !self.intake.saw_known_row {
            return Err(bad_input(
                &self.input_name,
                "it holds no trace, observation or chat. Give Langfuse's export as JSON, JSON \
                 Lines or CSV, or lines with `messages`",
            ));
        }
        self.intake.finish(caller)?;
        if caller.has_left() {
            return Ok(Need::AnotherCall);
        }
        Ok(Need::Nothing)
    }

    /// Reads the open file's next row, or closes the file if it has no more.
    fn read_row(&mut self) -> Result<()> {
        let Some(file) = &mut self.open_file else {
            return Ok(());
        };
        let name = &self.files[self.present].name;
        let row_number = file.rows_read + 1;
        let to_fault = |error: RowError| error.into_fault(name, row_number);
        let Some(row) = file.reader.next_row().map_err(to_fault)? else {
            self.close_file();
            return Ok(());
        };
        let row_use = self.intake.add(row, name).map_err(to_fault)?;

        file.rows_read = row_number;
        file.unknown_rows += u64::from(row_use == RowUse::Unknown);
        file.best_use = file.best_use.max(row_use);
        let position = Position {
            file: self.present,
            rows: row_number,
        };
        self.progress.lock().reach(position, name);
        Ok(())
    }

    fn close_file(&mut self) {
        let Some(read) = self.open_file.take() else {
            return;
        };
        let file = &self.files[self.present];
        self.present += 1;
        if read.unknown_rows > 0 {
            tracing::warn!(
                "{}: {} of {} rows are no trace, observation or chat, and were passed over",
                file.name,
                read.unknown_rows,
                read.rows_read
            );
        }
        let reason = match read.best_use {
            RowUse::Needed => return,
            RowUse::OutsideWindow => Unneeded::OtherTimes,
            RowUse::Unknown => Unneeded::NoKnownRows,
        };
        let key = self.key_of(file);
        self.progress.lock().unneeded.insert(key, reason);
    }

    fn skip_unneeded_files(&mut self) {
        while let Some(file) = self.files.get(self.present) {
            let key = self.key_of(file);
            let Some(reason) = self.progress.lock().unneeded.get(&key).copied() else {
                return;
            };
            self.intake.saw_known_row |= reason == Unneeded::OtherTimes;
            self.present += 1;
        }
    }

    /// Returns what saved progress calls a file. A changed file, or another window, gets a new key.
    fn key_of(&self, file: &InputFile) -> String {
        let start = self.window.start.to_rfc3339();
        let end = self.window.end.to_rfc3339();
        digest(&[&file.name, &file.stamp, &start, &end], 16)
    }
}
