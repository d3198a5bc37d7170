//! What the CSV files that people open in a spreadsheet have in common.

use af_model::text::fold_key;

/// What stands before a metric's name when another column has that name already.
const SCORE_PREFIX: &str = "score:";

/// Returns a cell that a spreadsheet will not run as a formula.
pub fn text_cell(text: &str) -> String {
    if text.trim_start().starts_with(['=', '+', '-', '@']) {
        format!("'{text}")
    } else {
        text.to_owned()
    }
}

/// Returns the name of a metric's column in a file that also has `other_columns`.
pub fn score_column(metric: &str, other_columns: &[&str]) -> String {
    if other_columns
        .iter()
        .any(|other| fold_key(other) == fold_key(metric))
    {
        prefixed_score_column(metric)
    } else {
        metric.to_owned()
    }
}

/// Returns the name that a metric's column has when its own name is taken.
pub fn prefixed_score_column(metric: &str) -> String {
    format!("{SCORE_PREFIX}{metric}")
}
