//! The ledger: the record of runs, items, results and events.
//!
//! Each module under `tables` holds one table: its columns, its statements, and the methods of
//! [`Ledger`] that use them. Everything about the Python evaluator's rows is in `python`.

#![warn(missing_docs)]

mod columns;
mod conversation;
mod earlier_nights;
mod file_names;
mod history;
mod listing;
mod named_zones;
mod progress;
mod purge;
mod python;
mod results_page;
mod reuse;
mod runs_page;
mod scan;
mod schema;
mod search;
mod survey;
mod tables;

use af_config::Database;
use af_db::{Db, DbOptions, Params};
use af_model::fault::{FaultKind, Result};
pub use conversation::{Conversation, JudgedTurn};
pub use history::{NamedIntent, ValueSize};
pub use listing::{KnownValues, Listed, Listing, ListingQuery, MAX_EXAMINED, SkippedTurn};
pub use purge::{FoundSessions, SessionsOfRun};
pub use results_page::{AnyId, ResultFilter, StoredResult};
pub use reuse::{Origin, Reuse};
pub use schema::SchemaState;
pub use search::{IdKind, SearchHit, SearchHits};
pub use tables::day::{DayClaim, DayRecord};
pub use tables::event::Event;
pub use tables::grouping::Finality;
pub use tables::naming_lease::NamingLease;
pub use tables::occurrence::{OccurrenceDetails, RankedOccurrence};
pub use tables::result::{AttemptCounts, NewResult, RecordedVerdict, ScoredResult};
pub use tables::run::AgentActivity;

/// The ledger. Cloning it is cheap, and the clones share their connections.
#[derive(Clone)]
pub struct Ledger {
    db: Db,
}

/// What a ledger is opened for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// A run, which adds what outdated tables lack.
    Run,
    /// A look, which must not change tables that other machines share.
    Look,
}

impl Ledger {
    /// Makes a ledger without looking at the state of its tables.
    pub fn new(options: DbOptions) -> Self {
        Self {
            db: Db::new(options),
        }
    }

    /// Makes a ledger whose tables are up to date. An SQLite file is created or upgraded as needed.
    /// Oracle's tables are created only by `init-db`, so that a wrong prefix is an error.
    pub async fn open(options: DbOptions, purpose: Purpose) -> Result<Self> {
        let ledger = Self::new(options.clone());
        let state = ledger.schema_state().await?;
        if state == SchemaState::Current {
            return Ok(ledger);
        }
        let is_embedded = matches!(options.database, Database::Sqlite(_));
        let may_upgrade = purpose == Purpose::Run && state == SchemaState::Outdated;
        if is_embedded || may_upgrade {
            ledger.create_schema().await?;
            return Ok(ledger);
        }
        Err(FaultKind::Misconfigured.because(format!(
            "{} has no up-to-date {}_EVALUATION tables. Check ADB_TABLE_PREFIX, and run \
             `af-evaluator init-db`",
            options.database, options.table_prefix
        )))
    }

    /// Returns the database, which the Agent Framework's own tables share.
    pub fn db(&self) -> &Db {
        &self.db
    }

    /// Runs one statement that commits by itself.
    async fn execute(&self, template: &'static str, params: Params) -> Result<()> {
        self.db
            .call(move |connection| connection.execute(template, &params))
            .await?;
        Ok(())
    }

    /// Runs one query, and returns what `read` makes of each row.
    async fn query<T: Send + 'static>(
        &self,
        template: impl AsRef<str> + Send + Sync + 'static,
        params: Params,
        read: fn(&af_db::Row) -> af_db::Result<T>,
    ) -> Result<Vec<T>> {
        self.db
            .call(move |connection| connection.all(template.as_ref(), &params, read))
            .await
    }
}

#[cfg(test)]
mod tests;
