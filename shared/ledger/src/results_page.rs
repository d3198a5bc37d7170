//! Lists a run's results for people, a page at a time.

use std::fmt;

use af_db::{Row, params};
use af_model::conversation::{DimensionValues, Level};
use af_model::fault::Result;
use af_model::ids::{IdRange, ItemId, ResultId};
use af_model::judging::{Diagnosis, JudgeMode, Scores, Unscored};
use af_model::mask::shown_id;
use af_model::run::StoredRun;
use serde::{Serialize, Serializer};

use crate::Ledger;
use crate::columns::{diagnosis, dimensions, range_params, rank, scores};

/// The id of a row that either program may have written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AnyId<T> {
    /// This program made the id.
    Ours(T),
    /// The Python evaluator made the id, which says nothing about the row.
    Python(String),
}

impl<T> AnyId<T> {
    /// Returns the id if this program made it.
    pub fn ours(&self) -> Option<&T> {
        match self {
            Self::Ours(id) => Some(id),
            Self::Python(_) => None,
        }
    }
}

impl<T: fmt::Display> fmt::Display for AnyId<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ours(id) => id.fmt(f),
            Self::Python(id) => id.fmt(f),
        }
    }
}

impl<T: fmt::Display> Serialize for AnyId<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// A verdict as people read it. The keys of its JSON are an interface.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct StoredResult {
    /// What to pass as `after` to get the results that follow this one.
    #[serde(skip)]
    pub cursor: String,
    /// The result's id.
    pub result_id: AnyId<ResultId>,
    /// The id of the turn, or of the session's first turn.
    pub item_id: AnyId<ItemId>,
    /// Whether it is about a turn or a session.
    #[serde(serialize_with = "level_as_noun")]
    pub level: Level,
    /// The turn's trace. A session's verdict has none.
    pub trace_id: Option<String>,
    /// The session's id, with any personal value in it [masked](shown_id), as in the trace's.
    pub session_id: String,
    /// The dimensions of the turn or the session.
    #[serde(flatten)]
    pub dimensions: DimensionValues,
    /// Why it has no scores.
    pub unscored_reason: Option<Unscored>,
    /// The judge's model.
    pub model: Option<String>,
    /// The mode in which it was asked for.
    pub mode: Option<JudgeMode>,
    /// The scores. There are none if it is unscored.
    pub scores: Scores,
    /// The judge's reasons, unless they have been purged.
    pub rationale: Option<String>,
    /// Whether something that the agent knew was never recorded.
    #[serde(skip)]
    pub is_blind: bool,
    /// The number of the conversation's characters that the judge was not shown.
    #[serde(skip)]
    pub cut_chars: u64,
    /// What the judge says went wrong. A purge removes its sentence.
    #[serde(flatten)]
    pub diagnosis: Diagnosis,
}

fn level_as_noun<S: Serializer>(
    level: &Level,
    serializer: S,
) -> std::result::Result<S::Ok, S::Error> {
    serializer.serialize_str(level.noun())
}

/// Which of a run's results to list.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ResultFilter {
    /// The only level to list.
    pub level: Option<Level>,
    /// Whether to list only the unscored results.
    pub only_unscored: bool,
    /// The values that a result must have.
    pub dimensions: DimensionValues,
}

impl ResultFilter {
    /// Returns the range of the rank keys that the filter lets through at one level.
    pub(crate) fn rank_range(&self, level: Level) -> IdRange {
        if self.only_unscored {
            rank::unscored_range(level)
        } else {
            rank::range(level)
        }
    }
}

impl Ledger {
    /// Returns the next `limit` results after the [cursor](StoredResult::cursor): sessions and then
    /// turns, each worst first, with the unscored ones last.
    ///
    /// The Python evaluator's results are in no such order, and only the level filters them.
    pub async fn results(
        &self,
        run: &StoredRun,
        filter: &ResultFilter,
        after: Option<&str>,
        limit: u64,
    ) -> Result<Vec<StoredResult>> {
        if let StoredRun::Python(run) = run {
            return self
                .python_results(&run.id, filter.level, after, limit)
                .await;
        }
        let mut results = Vec::new();
        for level in [Level::Session, Level::Turn] {
            let wanted = limit - results.len() as u64;
            if wanted == 0 || filter.level.is_some_and(|only| only != level) {
                continue;
            }
            let mut range = filter.rank_range(level);
            if let Some(after) = after.filter(|after| *after > range.after.as_str()) {
                range.after = after.to_owned();
            }
            let mut params = range_params(range).and(params![run_id = run.id(), limit = wanted]);
            let select = format!(
                "{} WHERE RUN_ID = $run_id AND RANK_KEY > $after AND RANK_KEY < $before {}
                ORDER BY RANK_KEY $limit:rows",
                select_results(),
                dimensions::Conditions::new(&filter.dimensions, &mut params).all()
            );
            results.extend(self.query(select, params, read).await?);
        }
        Ok(results)
    }

    /// Returns whether `text` can be the [cursor](StoredResult::cursor) of one of a run's results.
    /// It stays one if that result is replaced, as an unscored one is when its run is resumed.
    pub async fn is_cursor(&self, run: &StoredRun, text: &str) -> Result<bool> {
        if run.ours().is_some() {
            return Ok(rank::is_key(text));
        }
        let select = "SELECT RESULT_ID FROM @RESULT WHERE RESULT_ID = $id AND RUN_ID = $run_id";
        let params = params![id = text, run_id = run.id()];
        Ok(!self.query(select, params, |_| Ok(())).await?.is_empty())
    }
}

/// Returns the start of a query whose rows [`read`] can read.
pub fn select_results() -> String {
    format!(
        "SELECT RANK_KEY, RESULT_ID, ITEM_ID, JUDGE_TYPE, TRACE_ID, SESSION_ID, UNSCORED_REASON,
            JUDGE_MODEL, JUDGE_MODE, IS_BLIND, CUT_CHARS, {}, {}, PROBLEM_KIND, PROBLEM, RATIONALE
        FROM @RESULT r",
        dimensions::select("r"),
        scores::select_all("r")
    )
}

pub fn read_shown_id(row: &Row, column: &str) -> af_db::Result<Option<String>> {
    Ok(row.get::<Option<String>>(column)?.map(|id| shown_id(&id)))
}

pub fn read(row: &Row) -> af_db::Result<StoredResult> {
    let id: ResultId = row.parse("RESULT_ID")?;
    Ok(StoredResult {
        cursor: row.get("RANK_KEY")?,
        item_id: AnyId::Ours(id.item.clone()),
        level: id.level,
        result_id: AnyId::Ours(id),
        trace_id: read_shown_id(row, "TRACE_ID")?,
        session_id: shown_id(row.text_or_empty("SESSION_ID")?),
        dimensions: dimensions::read(row)?,
        unscored_reason: row.parse_optional("UNSCORED_REASON")?,
        model: row.get("JUDGE_MODEL")?,
        mode: row.parse_optional("JUDGE_MODE")?,
        scores: scores::read_all(row)?,
        rationale: row.get("RATIONALE")?,
        // Schema version 1 has neither of these columns.
        is_blind: row.get::<Option<bool>>("IS_BLIND")?.unwrap_or(false),
        cut_chars: row.get::<Option<u64>>("CUT_CHARS")?.unwrap_or(0),
        diagnosis: diagnosis::read(row)?,
    })
}
