//! Reads an input's files into a spool, in a way that can pause after any row.

use std::fs::File;

use af_model::fault::Result;
use af_model::text::digest;
use af_model::time::Window;

use super::input::{InputFile, bad_input};
use super::intake::{Intake, RowUse};
use super::open_file::OpenFile;
use super::progress::{Position, SharedProgress, Unneeded};
use super::worker::Caller;
use crate::shapes::describe_keys;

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
    /// What the last file that had rows of no known kind said about them.
    unknown_rows: Option<String>,
    is_finished: bool,
    progress: SharedProgress,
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
            unknown_rows: None,
            is_finished: false,
            progress,
        }
    }

    /// Takes the file that [`Need::File`] asked for.
    pub fn begin_file(&mut self, file: File) -> Result<()> {
        let name = &self.files[self.present].name;
        self.open_file = Some(OpenFile::new(file, name, &self.intake)?);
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
            let problem = format!(
                "it holds no trace, observation or chat. Give Langfuse's export as JSON, JSON \
                 Lines or CSV, or lines with `messages`. {}",
                self.unknown_rows.as_deref().unwrap_or_default()
            );
            return Err(bad_input(&self.input_name, problem.trim_end()));
        }
        if !self.is_finished {
            self.intake.chats.finish();
            self.is_finished = true;
        }
        Ok(Need::Nothing)
    }

    /// Reads the open file's next row, or closes the file if it has no more.
    fn read_row(&mut self) -> Result<()> {
        let Some(file) = &mut self.open_file else {
            return Ok(());
        };
        if !file.step(&mut self.intake)? {
            self.close_file();
            return Ok(());
        }
        let position = Position {
            file: self.present,
            rows: file.rows_read,
        };
        self.progress.lock().reach(position, &file.state.name);
        Ok(())
    }

    fn close_file(&mut self) {
        let Some(read) = self.open_file.take() else {
            return;
        };
        let file = &self.files[self.present];
        self.present += 1;
        if read.unknown_rows > 0 {
            self.unknown_rows = read.describe_unknown_rows();
            tracing::warn!(
                "{}: {} of {} rows are no trace, observation or chat, and were passed over. {}",
                file.name,
                read.unknown_rows,
                read.rows_read,
                self.unknown_rows.as_deref().unwrap_or_default()
            );
        }
        if let Some(key) = &read.state.unknown_time_key {
            tracing::warn!(
                "{}: some chats have no time under a known key, so they belong to whichever day is \
                 asked for. If their time is in {}, list that under `vocabulary.time` in \
                 trace_profiles.yaml",
                file.name,
                describe_keys([key.as_str()].into_iter())
            );
        }
        if let Some(keys) = &read.state.unknown_session_keys {
            tracing::warn!(
                "{}: its turns have no `session_id`, so each is a session by itself. If one of \
                 {keys} tells one chat from another, list that under `vocabulary.session` in \
                 trace_profiles.yaml",
                file.name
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
