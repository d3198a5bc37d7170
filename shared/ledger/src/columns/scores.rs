//! The scores of a result. Each built-in metric has a column, as in the Python evaluator's tables,
//! and a team's own metrics share one column of JSON.

use af_db::{Params, Result, Row, Value};
use af_model::conversation::Level;
use af_model::judging::{Metric, Scores, metric};

use super::json;

/// Each built-in metric's name, and its column.
const COLUMNS: [(&str, &str); 6] = [
    (metric::JUDGE_SCORE, "JUDGE_SCORE"),
    (metric::ACCURACY, "ACCURACY_SCORE"),
    (metric::HALLUCINATION, "ALUCINATION_SCORE"),
    (metric::SATISFACTION, "INFERRED_CSI_SCORE"),
    (metric::RESOLUTION, "RESOLUTION"),
    (metric::PRECISION, "CONVERSATION_PRECISION"),
];

/// Returns a value for every score column. Those without a score are NULL.
pub fn write(scores: &Scores) -> Result<Params> {
    let mut params = Params::default();
    for (name, column) in COLUMNS {
        params.push(column, scores.get(name).copied());
    }
    // The Python evaluator's readers also know `judgeScore` under this name.
    params.push("SCORE", scores.get(metric::JUDGE_SCORE).copied());

    let mut own = scores.clone();
    own.retain(|name, _| Metric::built_in(name).is_none());
    let own = if own.is_empty() {
        Value::Null
    } else {
        json::write_plain(&own)?
    };
    params.push("OWN_SCORES", own);
    Ok(params)
}

/// Lists every score column of the result table `alias`, for a `SELECT`.
pub fn select_all(alias: &str) -> String {
    let columns = COLUMNS.map(|(_, column)| format!("{alias}.{column}"));
    format!("{}, {alias}.OWN_SCORES", columns.join(", "))
}

/// Reads the columns that [`select_all`] lists.
pub fn read_all(row: &Row) -> Result<Scores> {
    let mut scores: Scores = json::read_plain(row, "OWN_SCORES")?;
    for level in Level::ALL {
        read_built_in(row, level, &mut scores)?;
    }
    Ok(scores)
}

/// Lists the columns of one level's built-in metrics in the result table `alias`, for a `SELECT`.
pub fn select_built_in(alias: &str, level: Level) -> String {
    let columns = columns_at(level).map(|(_, column)| format!("{alias}.{column}"));
    columns.collect::<Vec<_>>().join(", ")
}

/// Adds to `scores` what the columns that [`select_built_in`] lists hold.
pub fn read_built_in(row: &Row, level: Level, scores: &mut Scores) -> Result<()> {
    for (name, column) in columns_at(level) {
        if let Some(score) = row.get(column)? {
            scores.insert(name.into(), score);
        }
    }
    Ok(())
}

/// Returns the column that holds a metric's score.
pub fn column_of(metric: &str) -> &'static str {
    let own_column = COLUMNS.into_iter().find(|(name, _)| *name == metric);
    own_column.map_or("OWN_SCORES", |(_, column)| column)
}

/// Reads one metric's score from the column that [`column_of`] names.
pub fn read_one(row: &Row, metric: &str) -> Result<Option<f64>> {
    if Metric::built_in(metric).is_some() {
        return row.get(column_of(metric));
    }
    let own: Scores = json::read_plain(row, "OWN_SCORES")?;
    Ok(own.get(metric).copied())
}

fn columns_at(level: Level) -> impl Iterator<Item = (&'static str, &'static str)> {
    COLUMNS
        .into_iter()
        .filter(move |(name, _)| Metric::built_in(name).is_some_and(|metric| metric.level == level))
}
