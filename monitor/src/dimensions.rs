//! The dimensions that an agent's runs have, and how their values come and go. No list of
//! dimensions is kept, so a team's own are treated like the built-in ones.

use std::collections::{HashMap, HashSet};

use af_ledger::{Ledger, ValueSize};
use af_model::analysis::{DimensionMetric, NO_VALUE};
use af_model::conversation::Dimension;
use af_model::fault::Result;
use af_model::ids::RunId;

use crate::days::RecentDays;
use crate::display::chart::ReleaseChange;

/// Returns each dimension for which some of the metrics have a value, in the order of the metrics.
pub fn with_values(metrics: &[DimensionMetric]) -> Vec<Dimension> {
    let mut dimensions = Vec::new();
    for entry in metrics {
        if entry.value != NO_VALUE && !dimensions.contains(&entry.dimension) {
            dimensions.push(entry.dimension.clone());
        }
    }
    dimensions
}

/// Returns a key that sorts the built-in dimensions first, and then the others by name.
pub fn display_order(dimension: &Dimension) -> (usize, Dimension) {
    let built_in = Dimension::BUILT_IN.iter().position(|it| it == dimension);
    (built_in.unwrap_or(usize::MAX), dimension.clone())
}

/// The values of one dimension on each of an agent's recent days.
pub struct ValueHistory<'a> {
    days: &'a RecentDays,
    sizes: HashMap<RunId, Vec<ValueSize>>,
}

impl<'a> ValueHistory<'a> {
    /// Reads the values of `dimension`.
    pub async fn read(
        ledger: &Ledger,
        days: &'a RecentDays,
        dimension: &Dimension,
    ) -> Result<Self> {
        let sizes = ledger
            .value_sizes(&days.agent_id, days.start(), dimension)
            .await?;
        Ok(Self { days, sizes })
    }

    /// Returns each value once: the latest day's from the largest down, and then those of each day
    /// before. So intents come by their size, and releases by their age.
    pub fn newest_first(&self) -> Vec<String> {
        let of_days = self.days.scored().rev();
        let mut seen = HashSet::new();
        let mut values = Vec::new();
        for size in of_days.filter_map(|run| self.sizes.get(&run.id)).flatten() {
            if seen.insert(&size.value) {
                values.push(size.value.clone());
            }
        }
        values
    }

    /// Returns the days on which another value came to have the most turns, oldest first. A day on
    /// which most turns have no value changes nothing.
    pub fn changes_of_lead(&self) -> Vec<ReleaseChange> {
        let mut changes = Vec::new();
        let mut leader: Option<&str> = None;
        for run in self.days.scored() {
            let Some(largest) = self.sizes.get(&run.id).and_then(|sizes| sizes.first()) else {
                continue;
            };
            match leader {
                Some(before) if largest.value == before || largest.value == NO_VALUE => continue,
                Some(before) => changes.push(ReleaseChange {
                    day: run.plan.day,
                    from: before.to_owned(),
                    to: largest.value.clone(),
                }),
                None => {}
            }
            leader = Some(&largest.value);
        }
        changes
    }
}
