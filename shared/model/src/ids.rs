//! The ids of runs, items and results. No other code spells or parses them.
//!
//! ```text
//! 20260813-5f0c2a9be1d4                      a run: its day, and a digest
//! 20260813-5f0c2a9be1d4-0000002-0000017      an item: its run, batch and position in the batch
//! 20260813-5f0c2a9be1d4-0000002-0000017-T    the verdict on that turn
//! 20260813-5f0c2a9be1d4-0000002-0000017-S    the verdict on the session that starts with it
//! ```
//!
//! The numbers have a fixed width, so ids sort in the order of their turns, and the rows of a run
//! or a batch are one range of a table's primary key.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use chrono::NaiveDate;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::conversation::Level;
use crate::text::digest;

/// The largest number that fits the seven digits of a batch or a position.
const MAX_NUMBER: u32 = 9_999_999;

/// The error for text that is not an id of the wanted kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("it is not an id that this program made")]
pub struct InvalidId;

/// The id of a run. Any text can be one, because the Python evaluator chose its own.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct RunId(Arc<str>);

impl RunId {
    /// Makes the id of a new run for `day`. The same `seed` always gives the same id.
    pub fn derive(day: NaiveDate, seed: &[&str]) -> Self {
        Self(format!("{}-{}", day.format("%Y%m%d"), digest(seed, 12)).into())
    }

    /// Returns the id as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Returns the id of one of the run's batches, which are numbered from 1.
    pub fn batch(&self, number: u32) -> BatchId {
        BatchId {
            run: self.clone(),
            number,
        }
    }

    /// Returns the batch under which the calls that group the run's problems are billed. It has no
    /// items.
    pub fn grouping_batch(&self) -> BatchId {
        self.batch(0)
    }

    /// Returns the range that holds the ids of all the run's items, results and spend rows.
    pub fn batches_range(&self) -> IdRange {
        IdRange {
            after: self.batch(0).to_string(),
            before: self.batch(MAX_NUMBER).to_string(),
        }
    }

    /// Returns the id of the run's nth metric row.
    pub fn metric_id(&self, number: usize) -> String {
        format!("{self}-M{number:05}")
    }

    /// Returns the id of the run's nth finding.
    pub fn finding_id(&self, number: usize) -> String {
        format!("{self}-F{number:05}")
    }

    /// Returns the range that holds the ids of the run's findings.
    pub fn findings_range(&self) -> IdRange {
        IdRange {
            after: format!("{self}-F"),
            before: format!("{self}-G"),
        }
    }
}

impl From<&str> for RunId {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl FromStr for RunId {
    type Err = std::convert::Infallible;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(text.into())
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// The id of a batch: some whole sessions of a run that are fetched and judged together.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BatchId {
    /// The run that the batch belongs to.
    pub run: RunId,
    /// The batch's number within the run, from 1.
    pub number: u32,
}

impl BatchId {
    /// Returns the id of the turn at `position` in the batch, from 0.
    pub fn item(&self, position: usize) -> ItemId {
        ItemId {
            batch: self.clone(),
            position,
        }
    }

    /// Returns the range that holds the ids of the batch's items and results.
    pub fn range(&self) -> IdRange {
        IdRange {
            after: self.to_string(),
            before: self.run.batch(self.number + 1).to_string(),
        }
    }

    /// Returns the id of a row of the bill. `nonce` tells it from the batch's other rows.
    pub fn spend_id(&self, nonce: u64) -> String {
        format!("{self}-{nonce:016x}")
    }
}

impl fmt::Display for BatchId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{:07}", self.run, self.number)
    }
}

/// The id of an item, which is a sampled turn.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ItemId {
    /// The batch that holds the turn.
    pub batch: BatchId,
    /// The turn's position in the batch, from 0.
    pub position: usize,
}

impl ItemId {
    /// Returns the run that the item belongs to.
    pub fn run(&self) -> &RunId {
        &self.batch.run
    }

    /// Returns the id of the verdict on this turn, or on the session that starts with it.
    pub fn result(&self, level: Level) -> ResultId {
        ResultId {
            item: self.clone(),
            level,
        }
    }

    /// Returns the range that holds the ids of the results of this item, of `last`, and of the
    /// items between them.
    pub fn results_range(&self, last: &Self) -> IdRange {
        IdRange {
            after: self.to_string(),
            before: last.batch.item(last.position + 1).to_string(),
        }
    }
}

impl fmt::Display for ItemId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{:07}", self.batch, self.position)
    }
}

impl FromStr for ItemId {
    type Err = InvalidId;

    fn from_str(text: &str) -> Result<Self, InvalidId> {
        let (batch, position) = split_number(text)?;
        let (run, number) = split_number(batch)?;
        Ok(RunId::from(run).batch(number).item(position as usize))
    }
}

/// The id of a result, which is the judge's verdict on a turn or on a session.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ResultId {
    /// The turn that was judged, or the first turn of the session.
    pub item: ItemId,
    /// Whether the verdict is on the turn or on the session.
    pub level: Level,
}

impl ResultId {
    /// Returns what follows the item's id in a result's id. SQL joins items to results with it.
    pub const fn suffix(level: Level) -> &'static str {
        match level {
            Level::Turn => "-T",
            Level::Session => "-S",
        }
    }
}

impl fmt::Display for ResultId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.item, Self::suffix(self.level))
    }
}

impl FromStr for ResultId {
    type Err = InvalidId;

    fn from_str(text: &str) -> Result<Self, InvalidId> {
        for level in Level::ALL {
            if let Some(item) = text.strip_suffix(Self::suffix(level)) {
                return Ok(item.parse::<ItemId>()?.result(level));
            }
        }
        Err(InvalidId)
    }
}

/// The ids that sort strictly between two texts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IdRange {
    /// Every id in the range sorts after this.
    pub after: String,
    /// Every id in the range sorts before this.
    pub before: String,
}

/// Splits `text-0000012` into `text` and 12.
fn split_number(text: &str) -> Result<(&str, u32), InvalidId> {
    let (head, digits) = text.rsplit_once('-').ok_or(InvalidId)?;
    if digits.len() != 7 || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(InvalidId);
    }
    Ok((head, digits.parse().map_err(|_| InvalidId)?))
}

impl Serialize for ItemId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for ItemId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        text.parse().map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn contains(range: &IdRange, id: impl ToString) -> bool {
        let id = id.to_string();
        range.after < id && id < range.before
    }

    #[test]
    fn ids_are_spelled_as_ledgers_hold_them() {
        let item = RunId::from("20260813-5f0c2a9be1d4").batch(2).item(17);
        assert_eq!(item.to_string(), "20260813-5f0c2a9be1d4-0000002-0000017");
        assert_eq!(
            item.result(Level::Session).to_string(),
            "20260813-5f0c2a9be1d4-0000002-0000017-S"
        );
    }

    #[test]
    fn other_text_is_not_an_item() {
        for text in ["", "old-item", "r-1-2", "r-0000001", "r-0000001-+000001"] {
            assert_eq!(text.parse::<ItemId>(), Err(InvalidId), "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::tests::seeded())]

        #[test]
        fn an_id_is_read_back_and_lies_only_in_its_own_ranges(
            run in "[0-9a-f-]{1,21}",
            batch in 1_u32..1_000_000,
            position in 0_usize..10_000,
        ) {
            let run = RunId::from(&*run);
            let item = run.batch(batch).item(position);
            let next = run.batch(batch).item(position + 1);
            prop_assert_eq!(item.to_string().parse(), Ok(item.clone()));
            prop_assert!(contains(&item.batch.range(), &item));
            prop_assert!(!contains(&run.batch(batch + 1).range(), &item));
            for level in Level::ALL {
                let result = item.result(level);
                prop_assert_eq!(result.to_string().parse(), Ok(result.clone()));
                prop_assert!(contains(&run.batches_range(), &result));
                prop_assert!(contains(&item.results_range(&item), &result));
                prop_assert!(!contains(&item.results_range(&item), next.result(level)));
            }
        }
    }
}
