//! A file lock that shows a runner on this machine to be alive. The system drops it when the process dies.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use af_model::fault::{FaultKind, Result};
use af_model::text::digest;

use crate::Ledger;

pub struct Presence {
    file: PathBuf,
    _lock: File,
}

impl Ledger {
    /// Shows `owner` as alive until the value is dropped.
    pub fn announce(&self, owner: &str) -> Result<Presence> {
        let file = lock_file(&self.owners, owner);
        let lock = fs::create_dir_all(&self.owners)
            .and_then(|()| File::create(&file))
            .and_then(|lock| lock.lock().map(|()| lock));
        let cannot = |error| {
            FaultKind::Misconfigured
                .because(format!("{} cannot be locked: {error}. Check DATA_DIR", file.display()))
        };
        Ok(Presence { _lock: lock.map_err(cannot)?, file })
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.file);
    }
}

/// `None` if the runner is not known on this machine.
pub fn is_alive(owners: &Path, owner: &str) -> Option<bool> {
    match File::open(lock_file(owners, owner)).ok()?.try_lock_shared() {
        Ok(()) => Some(false),
        Err(TryLockError::WouldBlock) => Some(true),
        Err(TryLockError::Error(_)) => None,
    }
}

fn lock_file(owners: &Path, owner: &str) -> PathBuf {
    owners.join(digest(&[owner], 32))
}
