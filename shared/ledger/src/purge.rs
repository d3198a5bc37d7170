//! Retention: removes what was said, and keeps the scores.

use af_db::{Connection, params};
use af_model::fault::Result;
use af_model::ids::RunId;
use af_model::run::{Failure, LEASE};
use af_model::time::Time;
use chrono::Utc;

use crate::tables::run;
use crate::{Ledger, python};

/// Rationales and findings quote the conversation. So can a judge's error, its sentence on what went
/// wrong, and a title that it made from such sentences.
const REMOVE_TEXT: [&str; 8] = [
    "DELETE FROM @INSTRUCTION WHERE RUN_ID = $run_id",
    "UPDATE @PROGRESS_EVENT SET MESSAGE = STAGE, DETAILS_JSON = NULL
    WHERE RUN_ID = $run_id AND (STAGE LIKE 'ITEM%' OR STAGE LIKE 'SESSION%' OR STAGE LIKE '%FAILED')",
    "UPDATE @ITEM SET UNGROUNDED = NULL, ERROR_MESSAGE = NULL, RAW_JSON = NULL WHERE RUN_ID = $run_id",
    "UPDATE @RESULT SET PROBLEM = NULL, RATIONALE = NULL, RESULT_JSON = NULL WHERE RUN_ID = $run_id",
    "UPDATE @FINDING SET EVIDENCE_JSON = NULL WHERE RUN_ID = $run_id AND ITEM_ID IS NOT NULL",
    "UPDATE @PROBLEM SET TITLE = NULL WHERE RUN_ID = $run_id AND ORIGIN = 'sentences'",
    "UPDATE @GROUPING SET NOTE = NULL WHERE RUN_ID = $run_id",
    // Without its sentences, the run cannot be grouped again.
    "UPDATE @RUN SET PROBLEMS_PENDING = 0 WHERE RUN_ID = $run_id",
];

impl Ledger {
    /// Purges the runs that began, or whose periods ended, before `cutoff`, and returns their ids.
    ///
    /// An unfinished run could not go on without its text, so it fails for good. A run that is at
    /// work is left for a later purge.
    pub async fn purge(&self, cutoff: Time) -> Result<Vec<RunId>> {
        let select = "SELECT RUN_ID FROM @RUN
            WHERE (PERIOD_END <= $cutoff:time OR CREATED_AT <= $cutoff:time) AND PURGED_AT IS NULL
                AND (STATUS <> 'RUNNING' OR LAST_HEARTBEAT_AT IS NULL
                    OR LAST_HEARTBEAT_AT < $silent_since:time)
            ORDER BY PERIOD_END";
        let params = params![cutoff = cutoff, silent_since = Utc::now() - LEASE];
        let due: Vec<RunId> = self
            .query(select, params, |row| row.parse("RUN_ID"))
            .await?;
        for run_id in due.clone() {
            let purge = move |connection: &mut Connection| purge_run(connection, &run_id);
            self.db
                .call(move |connection| connection.transaction(&purge))
                .await?;
        }
        if !due.is_empty() {
            self.db.call(Connection::erase_deleted).await?;
        }
        Ok(due)
    }
}

fn purge_run(connection: &mut Connection, run_id: &RunId) -> af_db::Result<()> {
    let failure = Failure::permanent("its text was purged before it finished. Run the day again");
    run::mark_failed(connection, run_id, &failure)?;
    let params = params![run_id = run_id, now = Utc::now()];
    for statement in REMOVE_TEXT {
        connection.execute(statement, &params)?;
    }
    python::purge(connection, run_id)?;
    connection.execute(
        "UPDATE @RUN SET PURGED_AT = $now:time WHERE RUN_ID = $run_id",
        params,
    )?;
    Ok(())
}
