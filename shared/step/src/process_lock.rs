//! File locks by which runners on one machine show that they are alive. The operating system
//! releases a lock when its process dies.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use af_model::text::digest;

use crate::{FaultKind, Result};

/// A dead runner's file is kept this long from its start, because the runner may have ended without
/// the ledger hearing of it. By then its lease has long run out.
const STALE_AFTER: Duration = Duration::from_secs(2 * 24 * 60 * 60);

/// The folder of lock files, with one for each recent runner.
pub struct ProcessLocks {
    folder: PathBuf,
}

/// A held lock. It is released when this is dropped, and its file stays.
pub struct ProcessLock {
    _file: File,
}

impl ProcessLocks {
    /// Returns the locks that are kept under `DATA_DIR`.
    pub fn under(data_dir: &Path) -> Self {
        Self {
            folder: data_dir.join("owners"),
        }
    }

    /// Shows `owner` as alive until the lock is dropped.
    pub fn lock(&self, owner: &str) -> Result<ProcessLock> {
        self.remove_stale_locks();
        let path = self.path_of(owner);
        self.create_locked(&path).map_err(|error| {
            let path = path.display();
            FaultKind::Misconfigured
                .because(format!("{path} cannot be locked: {error}. Check DATA_DIR"))
        })
    }

    /// Returns whether a runner is alive, or `None` if it is not known on this machine.
    pub fn is_alive(&self, owner: &str) -> Option<bool> {
        is_locked(&self.path_of(owner))
    }

    fn path_of(&self, owner: &str) -> PathBuf {
        self.folder.join(digest(&[owner], 32))
    }

    fn create_locked(&self, path: &Path) -> io::Result<ProcessLock> {
        fs::create_dir_all(&self.folder)?;
        let file = File::create(path)?;
        file.lock()?;
        Ok(ProcessLock { _file: file })
    }

    /// A file that cannot be removed does no harm, so errors are ignored.
    fn remove_stale_locks(&self) {
        let Ok(entries) = fs::read_dir(&self.folder) else {
            return;
        };
        for path in entries.flatten().map(|entry| entry.path()) {
            if age_of(&path) > Some(STALE_AFTER) && is_locked(&path) == Some(false) {
                let _ = fs::remove_file(path);
            }
        }
    }
}

fn age_of(path: &Path) -> Option<Duration> {
    fs::metadata(path).ok()?.modified().ok()?.elapsed().ok()
}

fn is_locked(path: &Path) -> Option<bool> {
    match File::open(path).ok()?.try_lock_shared() {
        Ok(()) => Some(false),
        Err(TryLockError::WouldBlock) => Some(true),
        Err(TryLockError::Error(_)) => None,
    }
}
