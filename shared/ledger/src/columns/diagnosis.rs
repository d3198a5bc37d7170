//! What a result says went wrong, in `PROBLEM_KIND` and `PROBLEM`.

use af_db::{Params, Result, Row, params};
use af_model::judging::Diagnosis;

/// Returns a value for both columns.
pub fn write(diagnosis: Option<&Diagnosis>) -> Params {
    let kind = diagnosis.and_then(|diagnosis| diagnosis.kind);
    params![
        problem_kind = kind.map(|kind| kind.as_str()),
        problem = diagnosis.and_then(|diagnosis| diagnosis.sentence.as_ref()),
    ]
}

/// Reads both columns under their own names.
pub fn read(row: &Row) -> Result<Diagnosis> {
    read_as(row, "PROBLEM_KIND", "PROBLEM")
}

/// Reads both columns under the names that a query gave them.
pub fn read_as(row: &Row, kind: &str, sentence: &str) -> Result<Diagnosis> {
    Ok(Diagnosis {
        kind: row.parse_optional(kind)?,
        sentence: row.get(sentence)?,
    })
}
