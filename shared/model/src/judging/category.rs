//! A team's own question whose answer is one of some values. It is a dimension, and has no mean.

use crate::conversation::{Dimension, Level};
use crate::text::fold_key;

/// The definition of a metric with `scale: category`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Category {
    /// The dimension that it gives, whose name is its key in the judge's reply.
    pub dimension: Dimension,
    /// Whether it is asked of each turn, or of each session.
    pub level: Level,
    /// The values that the judge chooses from.
    pub values: Vec<String>,
}

impl Category {
    /// The most categories of one judge. All of a turn's dimensions must fit into one column.
    pub const MAX_COUNT: usize = 4;

    /// Returns the value that `text` spells, whatever its case and punctuation.
    pub fn value_spelled(&self, text: &str) -> Option<&String> {
        let folded = fold_key(text);
        self.values.iter().find(|value| fold_key(value) == folded)
    }
}
