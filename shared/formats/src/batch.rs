//! The first line of a batch in the handoff.

use std::sync::Arc;

use af_model::conversation::{DistinctInstructions, Turn};
use serde::{Deserialize, Serialize};

/// What a batch's turns share. It also tells how many there are, so that a cut batch is noticed.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum BatchHead {
    /// The number of turns. Format version 1 has nothing else.
    Count(usize),
    /// The instructions of the turns.
    Instructions {
        /// Each text, once.
        instructions: Vec<Arc<str>>,
        /// For each turn, the position of its text in that list.
        turns: Vec<Option<usize>>,
    },
}

impl From<DistinctInstructions> for BatchHead {
    fn from(distinct: DistinctInstructions) -> Self {
        Self::Instructions {
            instructions: distinct.texts,
            turns: distinct.positions,
        }
    }
}

impl BatchHead {
    /// Gives the batch's turns their instructions. Returns `None` if some turns are missing.
    pub fn restore(self, batch: &mut [Turn]) -> Option<()> {
        match self {
            Self::Count(count) => (count == batch.len()).then_some(()),
            Self::Instructions {
                instructions,
                turns,
            } => {
                let distinct = DistinctInstructions {
                    texts: instructions,
                    positions: turns,
                };
                distinct.restore(batch)
            }
        }
    }
}
