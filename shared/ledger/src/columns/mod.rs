//! How values that several tables hold are written to columns, and read from them.

pub mod diagnosis;
pub mod dimensions;
pub mod json;
pub mod rank;
pub mod scores;

use af_db::{Params, params};
use af_model::ids::IdRange;

/// Returns the values for `ID > $after AND ID < $before`.
pub fn range_params(range: IdRange) -> Params {
    params![after = range.after, before = range.before]
}
