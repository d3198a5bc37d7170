//! The occurrence table. A row points to the turn in which one session shows one problem. It holds
//! no text, so a quote goes when its item is purged.

use std::collections::HashMap;

use af_db::ColumnType::{Integer, Text};
use af_db::{Connection, Row, params};
use af_model::analysis::Quote;
use af_model::conversation::{Level, Turn};
use af_model::fault::Result;
use af_model::ids::{ResultId, RunId};
use af_model::mask::shown_id;
use af_model::problems::{Occurrence, ProblemId};

use crate::Ledger;
use crate::columns::json;
use crate::schema::{ID, Table};

pub static TABLE: Table = Table {
    name: "OCCURRENCE",
    primary_key: Some("RUN_ID, PROBLEM_ID, RANK_NUMBER"),
    columns: &[
        ("RUN_ID", ID),
        ("PROBLEM_ID", ID),
        ("RANK_NUMBER", Integer),
        ("ITEM_ID", ID),
        ("JUDGE_TYPE", Text(32)),
    ],
    indexes: &[],
};

/// An occurrence with its place in its problem's list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RankedOccurrence {
    /// The worst is number 1. Pass it as `after` to get those that follow.
    pub rank: u64,
    /// The turn. [`Ledger::conversation`] reads its whole session.
    pub occurrence: Occurrence,
}

/// What the ledger holds about the turn of an occurrence.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OccurrenceDetails {
    /// The turn's trace.
    pub trace_id: String,
    /// The session's id, with any personal value in it [masked](shown_id).
    pub session_id: String,
    /// The judge's sentence on what went wrong, unless it gave none or that is purged.
    pub sentence: Option<String>,
    /// What was said, with the judge's reasons, unless that is purged.
    pub quote: Option<Quote>,
}

impl Ledger {
    /// Returns the next `limit` of a problem's sessions in a run, after the rank `after`. The first
    /// page is after 0.
    pub async fn occurrences(
        &self,
        run_id: &RunId,
        problem_id: &ProblemId,
        after: u64,
        limit: u64,
    ) -> Result<Vec<RankedOccurrence>> {
        let select = "SELECT RANK_NUMBER, ITEM_ID, JUDGE_TYPE FROM @OCCURRENCE
            WHERE RUN_ID = $run_id AND PROBLEM_ID = $problem_id AND RANK_NUMBER > $after
            ORDER BY RANK_NUMBER $limit:rows";
        let params = params![
            run_id = run_id,
            problem_id = problem_id.as_str(),
            after = after,
            limit = limit,
        ];
        self.query(select, params, read).await
    }

    /// Counts the sessions that a problem lists in a run. It can have more than it lists.
    pub async fn count_occurrences(&self, run_id: &RunId, problem_id: &ProblemId) -> Result<u64> {
        let select = "SELECT MAX(RANK_NUMBER) AS LAST_RANK FROM @OCCURRENCE
            WHERE RUN_ID = $run_id AND PROBLEM_ID = $problem_id";
        let params = params![run_id = run_id, problem_id = problem_id.as_str()];
        let ranks = self.query(select, params, |row| row.get::<Option<u64>>("LAST_RANK"));
        Ok(ranks.await?.pop().flatten().unwrap_or(0))
    }

    /// Reads an occurrence's one turn and its verdict, if the ledger has that turn.
    pub async fn occurrence_details(
        &self,
        occurrence: &Occurrence,
    ) -> Result<Option<OccurrenceDetails>> {
        // A session's verdict belongs to its first item.
        let judged_item = match occurrence.level {
            Level::Turn => "ITEM_ID",
            Level::Session => "FIRST_ITEM_ID",
        };
        let select = format!(
            "SELECT i.TRACE_ID, i.SESSION_ID, r.PROBLEM, r.RATIONALE, i.RAW_JSON
            FROM @ITEM i LEFT JOIN @RESULT r ON r.RESULT_ID = i.{judged_item} || '{}'
            WHERE i.ITEM_ID = $item_id",
            ResultId::suffix(occurrence.level)
        );
        let params = params![item_id = &occurrence.item_id];
        Ok(self.query(select, params, read_details).await?.pop())
    }
}

fn read(row: &Row) -> af_db::Result<RankedOccurrence> {
    Ok(RankedOccurrence {
        rank: row.get("RANK_NUMBER")?,
        occurrence: Occurrence {
            item_id: row.parse("ITEM_ID")?,
            level: row.parse("JUDGE_TYPE")?,
        },
    })
}

fn read_details(row: &Row) -> af_db::Result<OccurrenceDetails> {
    let turn: Option<Turn> = json::read(row, "RAW_JSON")?;
    let rationale: Option<String> = row.get("RATIONALE")?;
    Ok(OccurrenceDetails {
        trace_id: shown_id(row.text_or_empty("TRACE_ID")?),
        session_id: shown_id(row.text_or_empty("SESSION_ID")?),
        sentence: row.get("PROBLEM")?,
        quote: turn.map(|turn| Quote::new(&turn, rationale.as_deref())),
    })
}

pub fn insert(
    connection: &mut Connection,
    run_id: &RunId,
    by_problem: &HashMap<ProblemId, Vec<Occurrence>>,
) -> af_db::Result<()> {
    let rows = by_problem.iter().flat_map(|(problem_id, occurrences)| {
        let ranked = occurrences.iter().zip(1_u64..);
        ranked.map(move |(occurrence, rank)| {
            params![
                run_id = run_id,
                problem_id = problem_id.as_str(),
                rank_number = rank,
                item_id = &occurrence.item_id,
                judge_type = occurrence.level.as_str(),
            ]
        })
    });
    TABLE.insert(connection, rows)
}
