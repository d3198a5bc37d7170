//! Counts how far a run has come in its present attempt.

use af_db::params;
use af_model::conversation::Level;
use af_model::fault::Result;
use af_model::ids::RunId;
use af_model::run::ItemCounts;

use crate::Ledger;
use crate::columns::{range_params, rank};

impl Ledger {
    /// Counts the items of a run that is at work. A turn that an earlier attempt left unscored is
    /// not counted as failed, because the judge is about to be asked again.
    pub async fn count_progress(&self, run_id: &RunId) -> Result<ItemCounts> {
        // In this order, a verdict that arrives in between cannot make the run look further on.
        let retries = self.count_retries(run_id, Level::Turn).await?;
        let mut counts = self.count_items(run_id).await?;
        counts.failed = counts.failed.saturating_sub(retries);
        Ok(counts)
    }

    /// Counts the verdicts that an earlier attempt left unscored, and that the run has yet to ask
    /// for again. A run whose verdicts are final has none.
    pub async fn count_retries(&self, run_id: &RunId, level: Level) -> Result<u64> {
        let select = "SELECT COUNT(*) AS RETRIES FROM @RESULT
            WHERE RUN_ID = $run_id AND RANK_KEY > $after AND RANK_KEY < $before
                AND RUN_ATTEMPT <
                    (SELECT RETRY_COUNT FROM @RUN WHERE RUN_ID = $run_id AND SUMMARY_JSON IS NULL)";
        let params = range_params(rank::unscored_range(level)).and(params![run_id = run_id]);
        let mut counts = self.query(select, params, |row| row.get("RETRIES")).await?;
        Ok(counts.pop().unwrap_or(0))
    }
}
