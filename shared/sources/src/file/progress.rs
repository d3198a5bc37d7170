//! What a scan of files saves between attempts.
//!
//! The spool is unmasked, so it never leaves its process, and a new process has to read the files
//! that hold the window's rows again. What can be saved is which files hold none of them, and how
//! far any attempt has come. The latter shows when attempts keep starting over without gain.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use af_model::fault::{FaultKind, Result};
use serde::{Deserialize, Serialize};

use crate::ScanProgress;

/// One attempt without gain can be a process that was replaced. This many in a row are a loop.
const MAX_FRUITLESS_ATTEMPTS: u32 = 3;

/// How far the reading of an input has come.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct FileProgress {
    /// The files that need not be read again, by a digest of their name, stamp and window.
    pub unneeded: BTreeMap<String, Unneeded>,
    furthest: Position,
    furthest_file_name: String,
    /// The number of attempts in a row that have not passed `furthest`, the present one included.
    fruitless_attempts: u32,
}

/// Why a file need not be read again.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unneeded {
    /// Its traces and observations are all outside the window.
    OtherTimes,
    /// It holds no trace, observation or chat.
    NoKnownRows,
}

/// A place in the input. A later one is greater.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    /// The file's position among the input's files.
    pub file: usize,
    /// The number of its rows that have been read.
    pub rows: u64,
}

impl FileProgress {
    /// Records that this process has read up to `position`, in the file with this name.
    pub fn reach(&mut self, position: Position, file_name: &str) {
        if position > self.furthest {
            self.furthest = position;
            file_name.clone_into(&mut self.furthest_file_name);
            self.fruitless_attempts = 0;
        }
    }

    /// Adds what another process, or an earlier attempt, has saved.
    pub fn merge(&mut self, saved: Self) {
        self.unneeded.extend(saved.unneeded);
        self.reach(saved.furthest, &saved.furthest_file_name);
        self.fruitless_attempts = saved.fruitless_attempts;
    }

    /// Fails if too many attempts in a row have got no further than an earlier one.
    pub fn check_not_stalled(&self, input_name: &str) -> Result<()> {
        if self.fruitless_attempts < MAX_FRUITLESS_ATTEMPTS {
            return Ok(());
        }
        let place = match self.furthest.rows {
            0 => "its start".to_owned(),
            rows => format!("row {rows} of {}", self.furthest_file_name),
        };
        Err(FaultKind::Misconfigured.because(format!(
            "{input_name} is not read to its end before the step is stopped: {} attempts in a row \
             got no further than {place}. Point the input at only that day's files, or let \
             `af-evaluator run-agents` read it, which has no time limit",
            self.fruitless_attempts
        )))
    }
}

/// The progress of one process. The worker's thread advances it, and the scan saves it.
#[derive(Clone, Default)]
pub struct SharedProgress(Arc<Mutex<FileProgress>>);

impl SharedProgress {
    pub fn lock(&self) -> MutexGuard<'_, FileProgress> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Begins an attempt from what is `saved`, and returns the guard that saves how far it comes.
    pub fn begin_attempt<'a>(&'a self, saved: &'a mut ScanProgress) -> SaveOnDrop<'a> {
        let mut progress = self.lock();
        progress.merge(saved.load());
        progress.fruitless_attempts += 1;
        SaveOnDrop {
            progress: self,
            saved,
        }
    }
}

/// Saves the progress when it is dropped, which also happens when the scan's future is.
pub struct SaveOnDrop<'a> {
    progress: &'a SharedProgress,
    saved: &'a mut ScanProgress,
}

impl Drop for SaveOnDrop<'_> {
    fn drop(&mut self) {
        self.saved.save(&*self.progress.lock());
    }
}
