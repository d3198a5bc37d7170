//! Lists a run's turns or sessions in numbered pages, in any order and with a total.
//!
//! No index can serve every order and filter. So a listing reads a short key for each candidate,
//! sorts the keys in memory, and reads whole rows only for the page that is asked for.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use af_db::{Connection, Params, Row, params};
use af_model::analysis::NO_VALUE;
use af_model::conversation::{Dimension, DimensionValues, Level, NoAnswer};
use af_model::fault::Result;
use af_model::ids::{ItemId, RunId};
use af_model::judging::Metric;
use af_model::run::StoredRun;
use af_model::time::Time;

use crate::columns::dimensions::{self, Conditions};
use crate::columns::{range_params, scores};
use crate::results_page::{self, select_results};
use crate::tables::item::ItemStatus;
use crate::{Ledger, ResultFilter, StoredResult, python};

/// A listing examines at most this many rows, so that its time does not grow with the run.
pub const MAX_EXAMINED: u64 = 10_000;

/// Which page of which list to read.
#[derive(Clone, Debug)]
pub struct ListingQuery {
    /// What an entry must be like. With no level, turns are listed.
    pub filter: ResultFilter,
    /// The metric whose worst scores come first, in place of the worst verdicts overall.
    pub sort_by: Option<Metric>,
    /// Later verdicts are left out, so that the pages of a run that is at work do not shift.
    pub as_of: Option<Time>,
    /// The number of entries before the page.
    pub offset: u64,
    /// The most entries on the page. Oracle allows no more than 1000.
    pub limit: u64,
}

/// A page of a list. Scored entries come first, then unscored ones, and then skipped turns.
#[derive(Clone, Debug, PartialEq)]
pub struct Listing {
    /// The page's entries.
    pub entries: Vec<Listed>,
    /// The number of entries on all the pages.
    pub total: u64,
    /// Whether the list is drawn only from the [`MAX_EXAMINED`] rows that rank worst overall.
    pub is_partial: bool,
}

/// An entry of a list.
#[derive(Clone, Debug, PartialEq)]
pub enum Listed {
    /// The judge was asked.
    Judged(Box<StoredResult>),
    /// The judge was not asked.
    Skipped(SkippedTurn),
}

/// A turn that has no answer to judge, and so no result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SkippedTurn {
    /// The turn's item.
    pub item_id: ItemId,
    /// The session's id, as the source spells it.
    pub session_id: String,
    /// The turn's dimensions.
    pub dimensions: DimensionValues,
    /// Why it has no answer.
    pub reason: NoAnswer,
}

/// The values of each dimension that is set on any turn, with [`NO_VALUE`] if some lack it.
pub type KnownValues = BTreeMap<Dimension, BTreeSet<String>>;

/// A row that has been examined.
struct Candidate {
    key: String,
    /// Whether it passes the conditions that the index could not test.
    is_wanted: bool,
    /// Its score for the metric that is sorted by, where 1 is best.
    goodness: Option<f64>,
}

/// The rows of one table that a list draws on.
struct Rows {
    /// The start of a query for whole rows, up to where the list of their keys follows.
    select_by_keys: String,
    read: fn(&Row) -> af_db::Result<(String, Listed)>,
    candidates: Vec<Candidate>,
}

impl Ledger {
    /// Returns a page of a run's turns or sessions, worst first. Only the level filters the Python
    /// evaluator's results, and only `sort_by` orders them.
    pub async fn listing(&self, run: &StoredRun, query: &ListingQuery) -> Result<Listing> {
        let run = run.clone();
        let query = query.clone();
        self.db
            .call(move |connection| list(connection, &run, &query))
            .await
    }

    /// Returns the values that the first [`MAX_EXAMINED`] turns of a run have, once they are
    /// fetched.
    pub async fn known_values(&self, run_id: &RunId) -> Result<KnownValues> {
        let columns = dimensions::select("i");
        let select = format!(
            "SELECT DISTINCT {columns}
            FROM (SELECT {columns}, i.SESSION_KEY FROM @ITEM i
                WHERE ITEM_ID > $after AND ITEM_ID < $before ORDER BY ITEM_ID $limit:rows) i
            WHERE i.SESSION_KEY IS NOT NULL"
        );
        let params = range_params(run_id.batches_range()).and(params![limit = MAX_EXAMINED]);
        let combinations = self.query(select, params, dimensions::read).await?;
        Ok(values_of(&combinations))
    }

    /// Returns the values that a run's [`MAX_EXAMINED`] worst results of a level have. Only results
    /// have the categories that the judge has chosen.
    pub async fn judged_values(&self, run_id: &RunId, level: Level) -> Result<KnownValues> {
        let columns = dimensions::select("r");
        let select = format!(
            "SELECT DISTINCT {columns}
            FROM (SELECT {columns} FROM @RESULT r
                WHERE RUN_ID = $run_id AND RANK_KEY > $after AND RANK_KEY < $before
                ORDER BY RANK_KEY $limit:rows) r"
        );
        let range = range_params(ResultFilter::default().rank_range(level));
        let params = range.and(params![run_id = run_id, limit = MAX_EXAMINED]);
        let combinations = self.query(select, params, dimensions::read).await?;
        Ok(values_of(&combinations))
    }
}

fn values_of(combinations: &[DimensionValues]) -> KnownValues {
    let mut known = KnownValues::default();
    for (dimension, _) in combinations.iter().flat_map(DimensionValues::iter) {
        known.entry(dimension.clone()).or_default();
    }
    for (dimension, values) in &mut known {
        for combination in combinations {
            values.insert(combination.get(dimension).unwrap_or(NO_VALUE).to_owned());
        }
    }
    known
}

fn list(
    connection: &mut Connection,
    run: &StoredRun,
    query: &ListingQuery,
) -> af_db::Result<Listing> {
    let level = query.filter.level.unwrap_or(Level::Turn);
    let mut results = match run {
        StoredRun::Ours(_) => our_results(connection, run.id(), level, query)?,
        StoredRun::Python(_) => python_results(connection, run.id(), level, query)?,
    };
    // The sort is stable, so equal scores stay in the order of their rank.
    let sort_key = |candidate: &Candidate| candidate.goodness.unwrap_or(f64::INFINITY);
    let candidates = &mut results.candidates;
    candidates.sort_by(|a, b| sort_key(a).total_cmp(&sort_key(b)));

    let mut examined = candidates.len() as u64;
    let mut tables = vec![results];
    if level == Level::Turn && run.ours().is_some() && examined <= MAX_EXAMINED {
        let skipped = skipped_turns(connection, run.id(), query, MAX_EXAMINED - examined)?;
        examined += skipped.candidates.len() as u64;
        tables.push(skipped);
    }

    let mut listing = Listing {
        entries: Vec::new(),
        total: 0,
        is_partial: examined > MAX_EXAMINED,
    };
    let page = query.offset..query.offset.saturating_add(query.limit);
    for rows in tables {
        let mut keys = Vec::new();
        for candidate in rows.candidates.iter().filter(|row| row.is_wanted) {
            if page.contains(&listing.total) {
                keys.push(&*candidate.key);
            }
            listing.total += 1;
        }
        listing
            .entries
            .extend(rows.read(connection, run.id(), &keys)?);
    }
    Ok(listing)
}

impl Rows {
    /// Reads the rows that have these keys, in the same order.
    fn read(
        &self,
        connection: &mut Connection,
        run_id: &RunId,
        keys: &[&str],
    ) -> af_db::Result<Vec<Listed>> {
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        let mut params = params![run_id = run_id];
        let mut placeholders = Vec::new();
        for (number, key) in keys.iter().enumerate() {
            placeholders.push(format!("$key_{number}"));
            params.push(format!("key_{number}"), *key);
        }
        let select = format!("{} ({})", self.select_by_keys, placeholders.join(", "));
        let rows = connection.all(&select, params, self.read)?;
        let mut by_key: HashMap<_, _> = rows.into_iter().collect();
        Ok(keys.iter().filter_map(|key| by_key.remove(*key)).collect())
    }
}

fn our_results(
    connection: &mut Connection,
    run_id: &RunId,
    level: Level,
    query: &ListingQuery,
) -> af_db::Result<Rows> {
    let mut params = range_params(query.filter.rank_range(level)).and(params![run_id = run_id]);
    let conditions = Conditions::new(&query.filter.dimensions, &mut params);
    let mut row_tests = conditions.on_shared_column;
    if query.as_of.is_some() {
        row_tests += " AND CREATED_AT <= $as_of:time";
    }
    let scan = Scan {
        key_column: "RANK_KEY",
        source: format!(
            "@RESULT WHERE RUN_ID = $run_id AND RANK_KEY > $after AND RANK_KEY < $before {}
            ORDER BY RANK_KEY",
            conditions.on_own_columns
        ),
        row_tests,
        sort_by: query.sort_by.as_ref(),
        params: params.and(params![as_of = query.as_of]),
    };
    Ok(Rows {
        select_by_keys: select_results() + " WHERE RUN_ID = $run_id AND RANK_KEY IN",
        read: |row| results_page::read(row).map(keyed),
        candidates: scan.run(connection, MAX_EXAMINED)?,
    })
}

fn python_results(
    connection: &mut Connection,
    run_id: &RunId,
    level: Level,
    query: &ListingQuery,
) -> af_db::Result<Rows> {
    let scan = Scan {
        key_column: "RESULT_ID",
        source: "@RESULT WHERE RUN_ID = $run_id AND JUDGE_TYPE = $level ORDER BY RESULT_ID".into(),
        row_tests: String::new(),
        sort_by: query.sort_by.as_ref(),
        params: params![run_id = run_id, level = level.as_str()],
    };
    Ok(Rows {
        select_by_keys: select_results() + " WHERE RESULT_ID IN",
        read: |row| python::read_result(row).map(keyed),
        candidates: scan.run(connection, MAX_EXAMINED)?,
    })
}

fn keyed(result: StoredResult) -> (String, Listed) {
    (result.cursor.clone(), Listed::Judged(Box::new(result)))
}

fn skipped_turns(
    connection: &mut Connection,
    run_id: &RunId,
    query: &ListingQuery,
    max_rows: u64,
) -> af_db::Result<Rows> {
    let status = ItemStatus::Skipped.as_str();
    let mut params = params![run_id = run_id, status = status, as_of = query.as_of];
    let mut row_tests = Conditions::new(&query.filter.dimensions, &mut params).all();
    if query.as_of.is_some() {
        row_tests += " AND UPDATED_AT <= $as_of:time";
    }
    let scan = Scan {
        key_column: "ITEM_ID",
        // To sort these, the database would have to read them all.
        source: "@ITEM WHERE RUN_ID = $run_id AND STATUS = $status".to_owned(),
        row_tests,
        sort_by: None,
        params,
    };
    let mut candidates = scan.run(connection, max_rows)?;
    candidates.sort_by(|a, b| a.key.cmp(&b.key));
    Ok(Rows {
        select_by_keys: format!(
            "SELECT ITEM_ID, SESSION_ID, SKIP_REASON, {} FROM @ITEM i WHERE ITEM_ID IN",
            dimensions::select("i")
        ),
        read: read_skipped,
        candidates,
    })
}

fn read_skipped(row: &Row) -> af_db::Result<(String, Listed)> {
    let turn = SkippedTurn {
        item_id: row.parse("ITEM_ID")?,
        session_id: row.get("SESSION_ID")?,
        dimensions: dimensions::read(row)?,
        reason: row.parse("SKIP_REASON")?,
    };
    Ok((row.get("ITEM_ID")?, Listed::Skipped(turn)))
}

/// The query that finds a list's candidates.
struct Scan<'a> {
    key_column: &'static str,
    /// The table, with the conditions that an index can test.
    source: String,
    /// The other conditions. They are selected as a flag, because in a `WHERE` they could have the
    /// database read any number of rows before it reaches the limit.
    row_tests: String,
    sort_by: Option<&'a Metric>,
    params: Params,
}

impl Scan<'_> {
    /// Returns the first `max_rows` candidates. If there are more, one that is not wanted follows.
    fn run(self, connection: &mut Connection, max_rows: u64) -> af_db::Result<Vec<Candidate>> {
        let mut columns = format!(
            "{}, CASE WHEN 1 = 1 {} THEN 1 ELSE 0 END AS IS_WANTED",
            self.key_column, self.row_tests
        );
        if let Some(metric) = self.sort_by {
            columns += &format!(", {}", scores::column_of(&metric.name));
        }
        let select = format!("SELECT {columns} FROM {} $limit:rows", self.source);
        let params = self.params.clone().and(params![limit = max_rows + 1]);
        let mut candidates = connection.all(&select, params, |row| self.read(row))?;
        if let Some(past_the_limit) = candidates.get_mut(max_rows as usize) {
            past_the_limit.is_wanted = false;
        }
        Ok(candidates)
    }

    fn read(&self, row: &Row) -> af_db::Result<Candidate> {
        let goodness = match self.sort_by {
            Some(metric) => {
                scores::read_one(row, &metric.name)?.map(|score| metric.goodness(score))
            }
            None => None,
        };
        Ok(Candidate {
            key: row.get(self.key_column)?,
            is_wanted: row.get("IS_WANTED")?,
            goodness,
        })
    }
}
