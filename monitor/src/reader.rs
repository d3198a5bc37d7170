//! Opens the ledger for reading, once its tables exist and are up to date.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use af_config::Database;
use af_db::DbOptions;
use af_ledger::{Ledger, Purpose, SchemaState};
use af_model::ids::RunId;
use af_model::run::StoredRun;

use crate::error::{HttpError, HttpResult};

/// Someone is waiting for the page, so a database that is down is reported and not waited for.
const RETRY_TIMEOUT: Duration = Duration::from_secs(1);

const NO_SUCH_RUN: HttpError = HttpError::not_found("There is no such run.");
const OUTDATED_TABLES: HttpError = HttpError::unavailable(
    "The ledger's tables are older than this version. Run af-evaluator init-db.",
);

/// The monitor's only way to the ledger. It hands out a connection that refuses every write, and
/// only once the tables are known to be up to date.
pub struct LedgerReader {
    read_only: Ledger,
    /// The options for upgrading the tables, if they are in an SQLite file. Oracle's tables are
    /// shared with other machines, so looking at them must never change them.
    upgrade_options: Option<DbOptions>,
    /// Whether the tables have been found up to date, after which they are not checked again.
    is_ready: AtomicBool,
}

impl LedgerReader {
    /// Makes a reader. Nothing is asked of the database yet.
    pub fn new(mut options: DbOptions) -> Self {
        options.retry_timeout = RETRY_TIMEOUT;
        let upgrade_options = match options.database {
            Database::Sqlite(_) => Some(DbOptions {
                read_only: false,
                ..options.clone()
            }),
            Database::Oracle(_) => None,
        };
        options.read_only = true;
        Self {
            read_only: Ledger::new(options),
            upgrade_options,
            is_ready: AtomicBool::new(false),
        }
    }

    /// Returns the ledger, or `None` if no run has created its tables yet.
    pub async fn ledger(&self) -> HttpResult<Option<&Ledger>> {
        if !self.is_ready.load(Ordering::Relaxed) {
            match self.read_only.schema_state().await? {
                SchemaState::Absent => return Ok(None),
                SchemaState::Outdated => self.upgrade().await?,
                SchemaState::Current => {}
            }
            self.is_ready.store(true, Ordering::Relaxed);
        }
        Ok(Some(&self.read_only))
    }

    /// Returns the ledger and one of its runs, or a 404 error if there is no such run.
    pub async fn find_run(&self, run_id: &RunId) -> HttpResult<(&Ledger, StoredRun)> {
        let ledger = self.ledger().await?.ok_or(NO_SUCH_RUN)?;
        let run = ledger.run(run_id).await?.ok_or(NO_SUCH_RUN)?;
        Ok((ledger, run))
    }

    /// Adds what outdated tables lack, on a connection that is closed afterwards. It does no harm
    /// if several requests do this at once.
    async fn upgrade(&self) -> HttpResult<()> {
        let options = self.upgrade_options.clone().ok_or(OUTDATED_TABLES)?;
        Ledger::open(options, Purpose::Look).await?;
        Ok(())
    }
}
