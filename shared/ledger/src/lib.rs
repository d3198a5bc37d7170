//! The record of runs, items, results and events.
//!
//! Its logic and its SQL are written once, over the narrow seam in [`driver`]. The SQL keeps to what
//! both SQLite and Oracle accept; the little that differs is in a dialect table.

mod analysis;
mod days;
mod db;
pub mod driver;
mod events;
mod framework;
mod items;
mod oracle;
mod presence;
mod purge;
mod reading;
mod results;
mod runs;
mod schema;
mod sql;
mod sqlite;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use af_config::{Database, Settings};
use af_model::backoff;
use af_model::fault::{FaultKind, Result};
pub use days::{Day, LEASE};
pub use events::Event;
pub use framework::{Message, Opening};
pub use presence::Presence;
pub use reading::{Conversation, Exchange, Filter, StoredResult};
pub use results::{NewResult, Recorded, Scored};
pub use runs::{Counts, Output, Run};
pub use schema::SchemaState;

use crate::db::Db;
use crate::driver::{Driver, Error};

/// One connection, shared by everything in the process.
#[derive(Clone)]
pub struct Ledger {
    db: Arc<Mutex<Db>>,
    patience: Duration,
    /// Where runners on this machine show that they are alive.
    owners: PathBuf,
}

impl Ledger {
    /// Nothing is asked of the database yet. `DATA_DIR` must exist.
    pub fn new(settings: &Settings) -> Result<Self> {
        let driver: Box<dyn Driver> = match settings.database()? {
            Database::Sqlite(file) => Box::new(sqlite::Sqlite::open(&file)?),
            Database::Oracle(access) => Box::new(oracle::Oracle::new(*access)),
        };
        let db = Arc::new(Mutex::new(Db::new(driver, &settings.table_prefix)));
        Ok(Self {
            db,
            patience: settings.outage,
            owners: settings.data_dir.join("owners"),
        })
    }

    /// From here on, it refuses to write.
    pub fn read_only(self) -> Self {
        self.db
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .read_only = true;
        self
    }

    pub async fn schema_state(&self) -> Result<SchemaState> {
        self.call(schema::state).await
    }

    /// Adds whatever the schema lacks. It changes no row.
    pub async fn create_schema(&self) -> Result<()> {
        self.call(schema::create).await
    }

    /// Drops every table, with its rows, and creates it again.
    pub async fn reset_schema(&self) -> Result<()> {
        self.call(|db| schema::drop_all(db).and_then(|()| schema::create(db)))
            .await
    }

    /// Drivers block, so their work runs off the async threads. It is repeated while the database is away,
    /// perhaps after a commit whose answer was lost, so doing it twice must do no harm.
    async fn call<T: Send + 'static>(
        &self,
        work: impl Fn(&mut Db) -> driver::Result<T> + Send + Sync + 'static,
    ) -> Result<T> {
        let (work, started, mut failures) = (Arc::new(work), Instant::now(), 0);
        loop {
            let (db, work) = (Arc::clone(&self.db), Arc::clone(&work));
            let done = tokio::task::spawn_blocking(move || {
                work(&mut db.lock().unwrap_or_else(PoisonError::into_inner))
            })
            .await;
            match done.map_err(|error| {
                FaultKind::Outage.because(format!("the ledger's work failed: {error}"))
            })? {
                Err(Error::Unavailable(problem))
                    if failures < 2 || started.elapsed() < self.patience =>
                {
                    failures += 1;
                    let wait = backoff::delay(failures, fastrand::f64());
                    tracing::warn!(
                        "the ledger: {problem}; trying again in {:.1} s",
                        wait.as_secs_f64()
                    );
                    tokio::time::sleep(wait).await;
                }
                other => return Ok(other?),
            }
        }
    }
}

#[cfg(test)]
mod contract;
