//! The drop-down lists that filter a run's results.

use af_ledger::{KnownValues, Ledger, MAX_EXAMINED, ResultFilter};
use af_model::analysis::NO_VALUE;
use af_model::conversation::{Dimension, Level};
use af_model::fault::Result;
use af_model::run::StoredRun;

use crate::dimensions::display_order;
use crate::query::dimension_parameter;

/// Nobody scrolls through more values than this, so the value is typed instead.
const MAX_CHOICES: usize = 500;

/// The control that filters the results by one dimension.
pub struct DimensionFilter {
    pub dimension: Dimension,
    /// The name of its parameter.
    pub parameter: String,
    /// The value that is in effect, which is empty for any.
    pub selected: String,
    pub choices: Vec<String>,
    /// Whether the run may have other values than the choices, so that one can be typed.
    pub is_typed: bool,
}

/// Returns the values that a run's results of a level are known to have, which is all of them
/// unless the run is large.
pub async fn read_values(ledger: &Ledger, run: &StoredRun, level: Level) -> Result<KnownValues> {
    let mut values = ledger.known_values(run.id()).await?;
    let categories = categories_of(run);
    if !categories.is_empty() {
        let mut judged = ledger.judged_values(run.id(), level).await?;
        judged.retain(|dimension, _| categories.contains(dimension));
        values.append(&mut judged);
    }
    if is_large(run) {
        for entry in ledger.dimension_metrics(run.id()).await? {
            let is_of_this_level =
                !categories.contains(&entry.dimension) || values.contains_key(&entry.dimension);
            if is_of_this_level {
                let of_dimension = values.entry(entry.dimension).or_default();
                of_dimension.insert(entry.value);
            }
        }
    }
    Ok(values)
}

/// Returns the level that can answer `filter`, which is `wanted` if it can.
///
/// The judge chooses each category for turns or for sessions, but the trends split every metric by
/// it. So a link from them can ask for turns by a category that only sessions have.
pub async fn choose_level(
    ledger: &Ledger,
    run: &StoredRun,
    filter: &ResultFilter,
    wanted: Level,
) -> Result<Level> {
    let mut categories = categories_of(run).iter();
    let Some(category) = categories.find(|it| filter.dimensions.get(it).is_some()) else {
        return Ok(wanted);
    };
    let other = match wanted {
        Level::Turn => Level::Session,
        Level::Session => Level::Turn,
    };
    for level in [wanted, other] {
        let judged = ledger.judged_values(run.id(), level).await?;
        if judged.contains_key(category) {
            return Ok(level);
        }
    }
    Ok(wanted)
}

/// Returns the dimensions whose values the judge chooses in a run.
pub fn categories_of(run: &StoredRun) -> &[Dimension] {
    run.ours().map_or(&[], |run| &run.plan.categories)
}

/// Returns a control for each dimension that has a value, or that `filter` names.
pub fn controls(
    run: &StoredRun,
    mut values: KnownValues,
    filter: &ResultFilter,
) -> Vec<DimensionFilter> {
    values.retain(|_, values| values.iter().any(|value| value != NO_VALUE));
    for (dimension, selected) in filter.dimensions.iter() {
        let of_dimension = values.entry(dimension.clone()).or_default();
        of_dimension.insert(selected.to_owned());
    }

    let mut controls = Vec::new();
    for (dimension, values) in values {
        controls.push(DimensionFilter {
            parameter: dimension_parameter(&dimension),
            selected: filter.dimensions.get(&dimension).unwrap_or("").to_owned(),
            is_typed: is_large(run) || values.len() > MAX_CHOICES,
            choices: values.into_iter().take(MAX_CHOICES).collect(),
            dimension,
        });
    }
    controls.sort_by_key(|control| display_order(&control.dimension));
    controls
}

fn is_large(run: &StoredRun) -> bool {
    run.counts().total > MAX_EXAMINED
}
