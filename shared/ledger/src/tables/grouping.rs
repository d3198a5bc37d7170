//! The grouping table. A row says how a run's problems were found.
//!
//! `RUN.PROBLEMS_PENDING` says whether they are final. It is set when the run finishes.

use af_db::ColumnType::{Integer, Number, Text, Time as TimeColumn};
use af_db::{Connection, Row, params};
use af_model::fault::Result;
use af_model::ids::RunId;
use af_model::problems::{CountedProblems, Grouping};
use af_model::text::clip;
use chrono::Utc;

use super::{occurrence, problem};
use crate::Ledger;
use crate::schema::{ID, Table};

const MAX_NOTE_BYTES: usize = 1000;

pub static TABLE: Table = Table {
    name: "GROUPING",
    primary_key: Some("RUN_ID"),
    columns: &[
        ("RUN_ID", ID),
        ("GROUPED_BY", Text(32)),
        ("JUDGED_SESSIONS", Integer),
        ("READ_SHARE", Number),
        ("NOTE", Text(MAX_NOTE_BYTES)),
        ("CREATED_AT", TimeColumn),
    ],
    indexes: &[],
};

/// The columns of the grouping table `g` that [`read`] needs.
pub const COLUMNS_READ: &str = "g.RUN_ID, g.GROUPED_BY, g.JUDGED_SESSIONS, g.READ_SHARE, g.NOTE";

/// Whether a later attempt may replace a run's problems.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finality {
    /// They stand until the model has grouped the run.
    Provisional,
    /// They are never replaced.
    Final,
}

impl Ledger {
    /// Returns whether the run is finished, and its problems are not final yet.
    pub async fn has_pending_problems(&self, run_id: &RunId) -> Result<bool> {
        let select = "SELECT RUN_ID FROM @RUN WHERE RUN_ID = $run_id AND PROBLEMS_PENDING = 1";
        let found = self.query(select, params![run_id = run_id], |_| Ok(()));
        Ok(!found.await?.is_empty())
    }

    /// Replaces the run's problems, all at once. It does nothing unless they are pending.
    pub async fn store_problems(
        &self,
        run_id: &RunId,
        counted: CountedProblems,
        finality: Finality,
    ) -> Result<()> {
        let run_id = run_id.clone();
        let store =
            move |connection: &mut Connection| replace(connection, &run_id, &counted, finality);
        self.db
            .call(move |connection| connection.transaction(&store))
            .await
    }

    /// Records why no model has grouped the run's provisional problems.
    pub async fn set_grouping_note(&self, run_id: &RunId, note: &str) -> Result<()> {
        let update = "UPDATE @GROUPING SET NOTE = $note WHERE RUN_ID IN
            (SELECT RUN_ID FROM @RUN WHERE RUN_ID = $run_id AND PROBLEMS_PENDING = 1)";
        let note = clip(note, MAX_NOTE_BYTES);
        self.execute(update, params![note = note, run_id = run_id])
            .await
    }
}

fn replace(
    connection: &mut Connection,
    run_id: &RunId,
    counted: &CountedProblems,
    finality: Finality,
) -> af_db::Result<()> {
    // This also locks the run's row, so that two writers take turns.
    let update = "UPDATE @RUN SET PROBLEMS_PENDING = $is_pending
        WHERE RUN_ID = $run_id AND PROBLEMS_PENDING = 1";
    let is_pending = finality == Finality::Provisional;
    if connection.execute(update, params![is_pending = is_pending, run_id = run_id])? == 0 {
        return Ok(());
    }
    for table in [&TABLE, &problem::TABLE, &occurrence::TABLE] {
        let delete = format!("DELETE FROM @{} WHERE RUN_ID = $run_id", table.name);
        connection.execute(&delete, params![run_id = run_id])?;
    }
    let grouping = &counted.found.grouping;
    let row = params![
        run_id = run_id,
        grouped_by = grouping.method.as_str(),
        judged_sessions = grouping.judged_sessions,
        read_share = grouping.read_share,
        note = grouping
            .note
            .as_deref()
            .map(|note| clip(note, MAX_NOTE_BYTES)),
        created_at = Utc::now(),
    ];
    TABLE.insert(connection, [row])?;
    problem::insert(connection, run_id, &counted.found.problems)?;
    occurrence::insert(connection, run_id, &counted.occurrences)
}

pub fn read(row: &Row) -> af_db::Result<Grouping> {
    Ok(Grouping {
        method: row.parse("GROUPED_BY")?,
        judged_sessions: row.get("JUDGED_SESSIONS")?,
        read_share: row.get("READ_SHARE")?,
        note: row.get("NOTE")?,
    })
}
