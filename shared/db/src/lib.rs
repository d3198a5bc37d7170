//! SQL on SQLite or Oracle.
//!
//! Callers write each statement once, as a [template](statement), in the subset of SQL that both
//! databases accept. Values are bound by name, and rows are read by column name. The little that
//! differs between the databases is in a [`Dialect`].

#![warn(missing_docs)]

mod connection;
mod driver;
mod error;
#[cfg(any(test, feature = "lint"))]
pub mod lint;
mod oracle;
mod row;
mod sqlite;
pub mod statement;
mod value;

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use af_config::{Database, Settings};
use af_model::fault::{Fault, FaultKind};
use af_remote::backoff;
pub use connection::Connection;
pub use driver::{ColumnType, Dialect};
pub use error::{Error, Result, ignore_duplicate};
pub use row::{FromValue, Row};
pub use value::{Params, Value};

/// A lost connection is made again this often, however short the retry timeout is.
const MIN_RETRIES: u32 = 2;

/// A database, shared by everything in the process. Cloning it is cheap.
///
/// It has one connection for ordinary work, and one for reading a whole run, so that a long read
/// does not hold up other runs' writes. Each is opened when it is first needed.
#[derive(Clone)]
pub struct Db {
    options: Arc<DbOptions>,
    main: SharedConnection,
    long_reads: SharedConnection,
}

type SharedConnection = Arc<Mutex<Option<Connection>>>;

/// Which database to use, and how.
#[derive(Clone, Debug)]
pub struct DbOptions {
    /// Where the database is, and how to log in.
    pub database: Database,
    /// What every table's name starts with. It must be safe to write into SQL.
    pub table_prefix: String,
    /// How long work is retried while the database is unavailable.
    pub retry_timeout: Duration,
    /// Whether every write is refused.
    pub read_only: bool,
}

impl DbOptions {
    /// Returns the options that the settings give, for reading and writing.
    pub fn from_settings(settings: &Settings) -> af_config::Result<Self> {
        Ok(Self {
            database: settings.database()?,
            table_prefix: settings.table_prefix.clone(),
            retry_timeout: settings.retry_timeout,
            read_only: false,
        })
    }
}

impl Db {
    /// Makes a handle on the database. Nothing is asked of it yet.
    pub fn new(options: DbOptions) -> Self {
        Self {
            options: Arc::new(options),
            main: SharedConnection::default(),
            long_reads: SharedConnection::default(),
        }
    }

    /// Runs `work` on a blocking thread, with the main connection to itself.
    ///
    /// The work is repeated while the database is unavailable, perhaps after a commit whose reply
    /// was lost, so doing it twice must do no harm.
    pub async fn call<T: Send + 'static>(
        &self,
        work: impl Fn(&mut Connection) -> Result<T> + Send + Sync + 'static,
    ) -> std::result::Result<T, Fault> {
        self.call_on(&self.main, work).await
    }

    /// Runs `work` as [`Db::call`] does, but on the connection for long reads.
    pub async fn long_read<T: Send + 'static>(
        &self,
        work: impl Fn(&mut Connection) -> Result<T> + Send + Sync + 'static,
    ) -> std::result::Result<T, Fault> {
        self.call_on(&self.long_reads, work).await
    }

    async fn call_on<T: Send + 'static>(
        &self,
        connection: &SharedConnection,
        work: impl Fn(&mut Connection) -> Result<T> + Send + Sync + 'static,
    ) -> std::result::Result<T, Fault> {
        let work = Arc::new(work);
        let started = Instant::now();
        let mut failures = 0;
        loop {
            let connection = Arc::clone(connection);
            let options = Arc::clone(&self.options);
            let work = Arc::clone(&work);
            let attempt = tokio::task::spawn_blocking(move || run(&connection, &options, &*work));
            let outcome = attempt.await.map_err(|crash| {
                FaultKind::Outage.because(format!("the ledger's work failed: {crash}"))
            })?;

            let may_retry =
                failures < MIN_RETRIES || started.elapsed() < self.options.retry_timeout;
            match outcome {
                Err(Error::Unavailable(problem)) if may_retry => {
                    failures += 1;
                    let wait = backoff::delay(failures, fastrand::f64());
                    let seconds = wait.as_secs_f64();
                    tracing::warn!("the ledger: {problem}; trying again in {seconds:.1} s");
                    tokio::time::sleep(wait).await;
                }
                outcome => return Ok(outcome?),
            }
        }
    }
}

fn run<T>(
    shared: &SharedConnection,
    options: &DbOptions,
    work: impl Fn(&mut Connection) -> Result<T>,
) -> Result<T> {
    let mut slot = shared.lock().unwrap_or_else(PoisonError::into_inner);
    let connection = match &mut *slot {
        Some(connection) => connection,
        None => slot.insert(Connection::open(options)?),
    };
    work(connection)
}

#[cfg(test)]
mod tests;
