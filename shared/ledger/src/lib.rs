//! The record of runs, items, results and events.
//!
//! Its logic and its SQL are written once, over the narrow seam in [`driver`]. The SQL keeps to what
//! both SQLite and Oracle accept; the little that differs is in a dialect table.

mod days;
mod db;
pub mod driver;
mod events;
mod items;
mod presence;
mod results;
mod runs;
mod schema;
mod sql;
mod sqlite;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use af_model::fault::{FaultKind, Result};
pub use days::{Day, LEASE};
pub use events::Event;
pub use presence::Presence;
pub use results::{NewResult, Recorded, Slot};
pub use runs::{Counts, Output, Run};

use crate::db::Db;

/// One connection, shared by everything in the process.
#[derive(Clone)]
pub struct Ledger {
    db: Arc<Mutex<Db>>,
    /// Where runners on this machine show that they are alive.
    owners: PathBuf,
}

impl Ledger {
    /// Opens the file, setting it up if it is new.
    pub async fn open_sqlite(file: &Path, table_prefix: &str) -> Result<Self> {
        let db = Db::new(Box::new(sqlite::Sqlite::open(file)?), table_prefix);
        let ledger = Self { db: Arc::new(Mutex::new(db)), owners: file.with_file_name("owners") };
        ledger.call(|db| if schema::is_current(db)? { Ok(()) } else { schema::create(db) }).await?;
        Ok(ledger)
    }

    /// Adds whatever the schema lacks. It changes no row.
    pub async fn create_schema(&self) -> Result<()> {
        self.call(schema::create).await
    }

    /// Drops every table, with its rows, and creates it again.
    pub async fn reset_schema(&self) -> Result<()> {
        self.call(|db| schema::drop_all(db).and_then(|()| schema::create(db))).await
    }

    /// Drivers block, so their work runs off the async threads.
    async fn call<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Db) -> driver::Result<T> + Send + 'static,
    ) -> Result<T> {
        let db = Arc::clone(&self.db);
        let done =
            tokio::task::spawn_blocking(move || work(&mut db.lock().unwrap_or_else(PoisonError::into_inner)));
        Ok(done
            .await
            .map_err(|error| FaultKind::Outage.because(format!("the ledger's driver failed: {error}")))??)
    }
}

#[cfg(test)]
mod contract;
