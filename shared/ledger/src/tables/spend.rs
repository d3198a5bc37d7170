//! The spend table. A row is what some of a run's calls to the judge used.
//!
//! The bill is kept apart from the results, because a verdict that is replaced was still paid for.

use af_db::ColumnType::{Integer, Number, Time};
use af_db::{Row, ignore_duplicate, params};
use af_model::fault::Result;
use af_model::ids::{BatchId, IdRange, RunId};
use af_model::judging::{Spend, Usage};
use chrono::Utc;

use crate::Ledger;
use crate::columns::range_params;
use crate::schema::{ID, Table};

pub static TABLE: Table = Table {
    name: "SPEND",
    primary_key: Some("SPEND_ID"),
    columns: &[
        ("SPEND_ID", ID),
        ("RUN_ID", ID),
        ("CALLS", Integer),
        ("PROMPT_TOKENS", Integer),
        ("CACHED_TOKENS", Integer),
        ("COMPLETION_TOKENS", Integer),
        ("FLEX_CALLS", Integer),
        ("CACHE_WRITE_TOKENS", Integer),
        ("COST", Number),
        ("CREATED_AT", Time),
    ],
    indexes: &[],
};

impl Ledger {
    /// Adds to the bill of the batch's run.
    pub async fn add_spend(&self, batch: &BatchId, spend: Spend) -> Result<()> {
        let row = params![
            spend_id = batch.spend_id(fastrand::u64(..)),
            run_id = &batch.run,
            calls = spend.usage.calls,
            prompt_tokens = spend.usage.prompt_tokens,
            cached_tokens = spend.usage.cached_tokens,
            completion_tokens = spend.usage.completion_tokens,
            flex_calls = spend.usage.flex_calls,
            cache_write_tokens = spend.usage.cache_write_tokens,
            cost = spend.cost,
            created_at = Utc::now(),
        ];
        self.db
            .call(move |connection| ignore_duplicate(TABLE.insert(connection, [row.clone()])))
            .await
    }

    /// Returns what all the run's attempts have used.
    pub async fn spend(&self, run_id: &RunId) -> Result<Spend> {
        self.spend_in(run_id.batches_range()).await
    }

    /// Returns the part of a run's bill that is for one batch.
    pub async fn batch_spend(&self, batch: &BatchId) -> Result<Spend> {
        self.spend_in(batch.range()).await
    }

    async fn spend_in(&self, range: IdRange) -> Result<Spend> {
        let select = "SELECT COALESCE(SUM(CALLS), 0) AS ALL_CALLS,
                COALESCE(SUM(PROMPT_TOKENS), 0) AS ALL_PROMPT_TOKENS,
                COALESCE(SUM(CACHED_TOKENS), 0) AS ALL_CACHED_TOKENS,
                COALESCE(SUM(COMPLETION_TOKENS), 0) AS ALL_COMPLETION_TOKENS,
                COALESCE(SUM(FLEX_CALLS), 0) AS ALL_FLEX_CALLS,
                COALESCE(SUM(CACHE_WRITE_TOKENS), 0) AS ALL_CACHE_WRITE_TOKENS,
                SUM(COST) AS ALL_COST
            FROM @SPEND WHERE SPEND_ID > $after AND SPEND_ID < $before";
        let mut totals = self.query(select, range_params(range), read).await?;
        Ok(totals.pop().unwrap_or_default())
    }
}

fn read(row: &Row) -> af_db::Result<Spend> {
    let cost: Option<f64> = row.get("ALL_COST")?;
    Ok(Spend {
        usage: Usage {
            calls: row.get("ALL_CALLS")?,
            prompt_tokens: row.get("ALL_PROMPT_TOKENS")?,
            cached_tokens: row.get("ALL_CACHED_TOKENS")?,
            completion_tokens: row.get("ALL_COMPLETION_TOKENS")?,
            flex_calls: row.get("ALL_FLEX_CALLS")?,
            cache_write_tokens: row.get("ALL_CACHE_WRITE_TOKENS")?,
        },
        // Eight decimals hide the noise of summing in floating point.
        cost: cost.map(|cost| (cost * 1e8).round() / 1e8),
    })
}
