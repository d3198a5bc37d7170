//! A file lock that shows a runner on this machine to be alive. The system drops it when the process dies.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use af_model::fault::{FaultKind, Result};
use af_model::text::digest;

use crate::Ledger;

/// From a runner's start. After it, its lease alone says whether it is alive.
const REMEMBERED: Duration = Duration::from_secs(2 * 86_400);

/// Its file outlives it, since a runner can end without the ledger hearing of that.
pub struct Presence {
    _lock: File,
}

impl Ledger {
    /// Shows `owner` as alive until the value is dropped.
    pub fn announce(&self, owner: &str) -> Result<Presence> {
        forget_the_long_dead(&self.owners);
        let file = lock_file(&self.owners, owner);
        let lock = fs::create_dir_all(&self.owners)
            .and_then(|()| File::create(&file))
            .and_then(|lock| lock.lock().map(|()| lock));
        let cannot = |error| {
            FaultKind::Misconfigured.because(format!(
                "{} cannot be locked: {error}. Check DATA_DIR",
                file.display()
            ))
        };
        Ok(Presence {
            _lock: lock.map_err(cannot)?,
        })
    }
}

fn forget_the_long_dead(owners: &Path) {
    for entry in fs::read_dir(owners).into_iter().flatten().flatten() {
        let age = entry
            .metadata()
            .and_then(|about| about.modified())
            .ok()
            .and_then(|at| at.elapsed().ok());
        if age > Some(REMEMBERED) && is_locked(&entry.path()) == Some(false) {
            let _ = fs::remove_file(entry.path());
        }
    }
}

/// `None` if the runner is not known on this machine.
pub fn is_alive(owners: &Path, owner: &str) -> Option<bool> {
    is_locked(&lock_file(owners, owner))
}

fn is_locked(file: &Path) -> Option<bool> {
    match File::open(file).ok()?.try_lock_shared() {
        Ok(()) => Some(false),
        Err(TryLockError::WouldBlock) => Some(true),
        Err(TryLockError::Error(_)) => None,
    }
}

fn lock_file(owners: &Path, owner: &str) -> PathBuf {
    owners.join(digest(&[owner], 32))
}
