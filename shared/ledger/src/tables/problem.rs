//! The problem table. A row is one problem in one run.
//!
//! There is no list of an agent's problems apart from these rows. So a title is gone once every run
//! that has it is purged, and a trial cannot change what a nightly run knows.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use af_db::ColumnType::{Integer, Number, Text};
use af_db::{Connection, Params, Row, params};
use af_model::fault::Result;
use af_model::ids::RunId;
use af_model::judging::ProblemKind;
use af_model::problems::{MAX_TITLE_BYTES, Problem, ProblemId, RunProblems};
use af_model::time::Window;

use super::grouping;
use crate::Ledger;
use crate::schema::{ID, Table};

pub static TABLE: Table = Table {
    name: "PROBLEM",
    primary_key: Some("RUN_ID, PROBLEM_ID"),
    columns: &[
        ("RUN_ID", ID),
        ("PROBLEM_ID", ID),
        // The run's largest problem is number 1.
        ("RANK_NUMBER", Integer),
        ("KIND", Text(32)),
        ("ORIGIN", Text(32)),
        ("TITLE", Text(MAX_TITLE_BYTES)),
        ("SESSION_COUNT", Integer),
        ("SESSION_SHARE", Number),
        ("INTERVAL_LOW", Number),
        ("INTERVAL_HIGH", Number),
        ("FIRST_SEEN", Text(10)),
        ("TREND", Text(16)),
        ("COMPARED_SINCE", Text(10)),
    ],
    indexes: &[],
};

const COLUMNS_READ: &str = "p.PROBLEM_ID, p.KIND, p.ORIGIN, p.TITLE, p.SESSION_COUNT,
    p.SESSION_SHARE, p.INTERVAL_LOW, p.INTERVAL_HIGH, p.FIRST_SEEN, p.TREND, p.COMPARED_SINCE";

impl Ledger {
    /// Returns the run's problems, or `None` if it has not been grouped. A run has at most a few
    /// hundred.
    pub async fn problems(&self, run_id: &RunId) -> Result<Option<RunProblems>> {
        let rest = "FROM @GROUPING g LEFT JOIN @PROBLEM p ON p.RUN_ID = g.RUN_ID
            WHERE g.RUN_ID = $run_id";
        let mut by_run = self.problems_by_run(rest, params![run_id = run_id]).await?;
        Ok(by_run.remove(run_id))
    }

    /// Returns the problems of each of the agent's grouped runs whose period begins in `window`.
    /// With `only`, each run lists at most that one problem.
    pub async fn problems_in(
        &self,
        agent_id: &str,
        window: Window,
        only: Option<&ProblemId>,
    ) -> Result<HashMap<RunId, RunProblems>> {
        let mut rest = "FROM @RUN r JOIN @GROUPING g ON g.RUN_ID = r.RUN_ID
            LEFT JOIN @PROBLEM p ON p.RUN_ID = g.RUN_ID"
            .to_owned();
        if only.is_some() {
            rest += " AND p.PROBLEM_ID = $problem_id";
        }
        rest += " WHERE r.PERIOD_START >= $start:time AND r.PERIOD_START < $end:time
            AND r.AGENT_ID = $agent_id";
        let params = params![
            problem_id = only.map(ProblemId::as_str),
            start = window.start,
            end = window.end,
            agent_id = agent_id,
        ];
        self.problems_by_run(&rest, params).await
    }

    /// Reads the join of groupings `g` and problems `p` that the `rest` of a query selects.
    async fn problems_by_run(
        &self,
        rest: &str,
        params: Params,
    ) -> Result<HashMap<RunId, RunProblems>> {
        let select = format!(
            "SELECT {}, {COLUMNS_READ} {rest} ORDER BY p.RANK_NUMBER",
            grouping::COLUMNS_READ
        );
        self.db
            .call(move |connection| {
                let mut by_run = HashMap::new();
                connection.for_each(&select, &params, |row| add_row(&mut by_run, row))?;
                Ok(by_run)
            })
            .await
    }
}

fn add_row(by_run: &mut HashMap<RunId, RunProblems>, row: &Row) -> af_db::Result<()> {
    let found = match by_run.entry(row.parse("RUN_ID")?) {
        Entry::Occupied(found) => found.into_mut(),
        Entry::Vacant(unseen) => unseen.insert(RunProblems {
            grouping: grouping::read(row)?,
            problems: Vec::new(),
        }),
    };
    if let Some(id) = row.get::<Option<String>>("PROBLEM_ID")? {
        found.problems.push(read(id.as_str().into(), row)?);
    }
    Ok(())
}

fn read(id: ProblemId, row: &Row) -> af_db::Result<Problem> {
    let kind: ProblemKind = row.parse("KIND")?;
    let unless_purged: Option<String> = row.get("TITLE")?;
    Ok(Problem {
        id,
        title: unless_purged.unwrap_or_else(|| kind.title().to_owned()),
        kind,
        sessions: row.get("SESSION_COUNT")?,
        share: row.get("SESSION_SHARE")?,
        low: row.get("INTERVAL_LOW")?,
        high: row.get("INTERVAL_HIGH")?,
        first_seen: row.parse("FIRST_SEEN")?,
        trend: row.parse("TREND")?,
        compared_since: row.parse_optional("COMPARED_SINCE")?,
        origin: row.parse("ORIGIN")?,
    })
}

pub fn insert(
    connection: &mut Connection,
    run_id: &RunId,
    problems: &[Problem],
) -> af_db::Result<()> {
    let rows = problems.iter().zip(1_u64..).map(|(problem, rank)| {
        params![
            run_id = run_id,
            problem_id = problem.id.as_str(),
            rank_number = rank,
            kind = problem.kind.as_str(),
            origin = problem.origin.as_str(),
            title = &problem.title,
            session_count = problem.sessions,
            session_share = problem.share,
            interval_low = problem.low,
            interval_high = problem.high,
            first_seen = problem.first_seen.to_string(),
            trend = problem.trend.as_str(),
            compared_since = problem.compared_since.map(|day| day.to_string()),
        ]
    });
    TABLE.insert(connection, rows)
}
