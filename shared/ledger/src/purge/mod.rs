//! Purging removes what was said, and keeps the scores. It applies to whole runs, or to some of
//! their sessions.

mod sessions;

use af_db::{Connection, Params, params};
use af_model::fault::Result;
use af_model::ids::RunId;
use af_model::run::{Failure, LEASE};
use af_model::time::Time;
use chrono::Utc;

pub use self::sessions::{FoundSessions, SessionsOfRun};
use crate::schema::Table;
use crate::tables::{finding, item, result, run};
use crate::{Ledger, python};

/// The columns of one table that can hold a conversation's words, or a judge's about it.
pub struct TextColumns {
    pub table: &'static Table,
    /// A column that the table lacks is passed over. Only the Python evaluator has `REASONING`.
    pub columns: &'static [&'static str],
    /// The condition for a run's rows that hold such text.
    rows_of_run: &'static str,
    /// The condition for those among them that are about one session.
    rows_of_session: &'static str,
}

/// Every column that a purge empties. A new column that quotes a conversation must be listed here.
///
/// Events and instructions are not listed, because whole rows of theirs go. Nor are the titles of
/// problems, which belong to several sessions.
pub static TEXT_COLUMNS: [TextColumns; 3] = [
    TextColumns {
        table: &item::TABLE,
        columns: &["UNGROUNDED", "ERROR_MESSAGE", "RAW_JSON"],
        rows_of_run: "RUN_ID = $run_id",
        rows_of_session: "SESSION_ID = $session_id",
    },
    TextColumns {
        table: &result::TABLE,
        // A verdict that has lost its rationale must not be reused.
        columns: &[
            "PROBLEM",
            "RATIONALE",
            "RESULT_JSON",
            "REASONING",
            "REUSE_KEY",
        ],
        rows_of_run: "RUN_ID = $run_id",
        rows_of_session: "(SESSION_ID = $session_id OR ITEM_ID IN
            (SELECT ITEM_ID FROM @ITEM WHERE RUN_ID = $run_id AND SESSION_ID = $session_id))",
    },
    TextColumns {
        table: &finding::TABLE,
        columns: &["EVIDENCE_JSON"],
        rows_of_run: "RUN_ID = $run_id AND ITEM_ID IS NOT NULL",
        rows_of_session: "ITEM_ID IN
            (SELECT ITEM_ID FROM @ITEM WHERE RUN_ID = $run_id AND SESSION_ID = $session_id)",
    },
];

/// The condition for a run's events that can quote a conversation, as a judge's error can.
const EVENTS_WITH_TEXT: &str = "RUN_ID = $run_id
    AND (STAGE LIKE 'ITEM%' OR STAGE LIKE 'SESSION%' OR STAGE LIKE '%FAILED')";
const CLEAR_EVENTS: &str = "UPDATE @PROGRESS_EVENT SET MESSAGE = STAGE, DETAILS_JSON = NULL";
/// A model made these titles from the judge's sentences.
const CLEAR_TITLES: &str =
    "UPDATE @PROBLEM SET TITLE = NULL WHERE RUN_ID = $run_id AND ORIGIN = 'sentences'";
/// Without its sentences, a run cannot be grouped again.
const STOP_GROUPING: &str = "UPDATE @RUN SET PROBLEMS_PENDING = 0 WHERE RUN_ID = $run_id";
/// The condition for a run that no runner is at work on.
const IS_IDLE: &str = "(STATUS <> 'RUNNING' OR LAST_HEARTBEAT_AT IS NULL
    OR LAST_HEARTBEAT_AT < $silent_since:time)";

impl Ledger {
    /// Returns the runs that began, or whose periods ended, by `cutoff`, and are not marked as
    /// purged. They come oldest first. A run that is at work is left for a later purge.
    pub async fn runs_to_purge(&self, cutoff: Time) -> Result<Vec<RunId>> {
        let select = format!(
            "SELECT RUN_ID FROM @RUN
            WHERE (PERIOD_END <= $cutoff:time OR CREATED_AT <= $cutoff:time) AND PURGED_AT IS NULL
                AND {IS_IDLE}
            ORDER BY PERIOD_END"
        );
        let params = params![cutoff = cutoff, silent_since = Utc::now() - LEASE];
        self.query(select, params, |row| row.parse("RUN_ID")).await
    }

    /// Removes all of a run's text. An unfinished run could not go on without it, and so fails for
    /// good.
    pub async fn purge_run(&self, run_id: &RunId) -> Result<()> {
        let run_id = run_id.clone();
        let purge = move |connection: &mut Connection| {
            let run = params![run_id = &run_id];
            for text in &TEXT_COLUMNS {
                text.clear(connection, text.rows_of_run, [run.clone()])?;
            }
            connection.execute(CLEAR_TITLES, run.clone())?;
            connection.execute(STOP_GROUPING, run.clone())?;
            connection.execute(&format!("{CLEAR_EVENTS} WHERE {EVENTS_WITH_TEXT}"), run)?;
            finish_purge(connection, &run_id)
        };
        self.db
            .call(move |connection| connection.transaction(&purge))
            .await
    }

    /// Records that nothing is left of a run's text, in the ledger or the handoff.
    pub async fn mark_purged(&self, run_id: &RunId) -> Result<()> {
        let update = "UPDATE @RUN SET PURGED_AT = $now:time WHERE RUN_ID = $run_id";
        self.execute(update, params![now = Utc::now(), run_id = run_id])
            .await
    }

    /// Removes from SQLite's files whatever has been deleted from its tables, at any time.
    pub async fn erase_deleted(&self) -> Result<()> {
        self.db.call(Connection::erase_deleted).await
    }
}

impl TextColumns {
    /// Empties the columns in the rows that meet `condition`, once for each set of `params`.
    fn clear(
        &self,
        connection: &mut Connection,
        condition: &str,
        params: impl IntoIterator<Item = Params>,
    ) -> af_db::Result<()> {
        let table = self.table.name;
        let mut columns = connection.columns_of(table)?;
        columns.retain(|column| self.columns.contains(&column.as_str()));
        let assignments = columns.join(" = NULL, ");
        let update = format!("UPDATE @{table} SET {assignments} = NULL WHERE {condition}");
        connection.execute_many(&update, params)
    }
}

/// Removes the text that a run's sessions share: the instructions and the problems' titles that no
/// item needs any more, and the run's own errors, which can quote any of them.
fn finish_purge(connection: &mut Connection, run_id: &RunId) -> af_db::Result<()> {
    let delete_unused = "DELETE FROM @INSTRUCTION WHERE RUN_ID = $run_id AND TEXT_DIGEST NOT IN
        (SELECT INSTRUCTION_DIGEST FROM @ITEM
        WHERE RUN_ID = $run_id AND INSTRUCTION_DIGEST IS NOT NULL AND RAW_JSON IS NOT NULL)";
    connection.execute(delete_unused, params![run_id = run_id])?;
    let clear_unused = format!(
        "{CLEAR_TITLES} AND SESSION_COUNT > 0 AND PROBLEM_ID NOT IN
        (SELECT o.PROBLEM_ID FROM @OCCURRENCE o JOIN @ITEM i ON i.ITEM_ID = o.ITEM_ID
        WHERE o.RUN_ID = $run_id AND i.RAW_JSON IS NOT NULL)"
    );
    connection.execute(&clear_unused, params![run_id = run_id])?;
    let clear_note = "UPDATE @GROUPING SET NOTE = NULL WHERE RUN_ID = $run_id";
    connection.execute(clear_note, params![run_id = run_id])?;
    let failure = Failure::permanent("its text was purged before it finished. Run the day again");
    run::mark_failed(connection, run_id, &failure)?;
    python::clear_error(connection, run_id)
}
