//! Finds the dimensions that every way of logging has in the same places: those that name the
//! agent's software, and the metadata keys that an agent lists.

use af_model::conversation::{Dimension, DimensionValues};

use super::lookup::Lookup;
use crate::Rules;
use crate::trace::{Deployment, ModelUse};

/// Returns those dimensions of a turn. `model_use` is that of the agent's own call to a model.
///
/// Where the source has no field for one, the metadata key of the same name gives it.
pub fn common(
    deployment: &Deployment,
    model_use: Option<&ModelUse>,
    lookup: &Lookup,
    rules: &Rules,
) -> DimensionValues {
    let model = match model_use {
        Some(used) => used.model.clone(),
        // Where there are calls, this key can be a guardrail's.
        None => lookup.in_metadata("model"),
    };
    let prompt_version = model_use.and_then(ModelUse::prompt_label);
    let logged = [
        (Dimension::RELEASE, deployment.release.clone()),
        (Dimension::VERSION, deployment.version.clone()),
        (Dimension::AGENT_MODEL, model),
        (Dimension::PROMPT_VERSION, prompt_version),
    ];
    let own = rules.dimensions.iter().map(|own| (own.clone(), None));

    let mut values = DimensionValues::default();
    for (dimension, value) in logged.into_iter().chain(own) {
        let value = value.or_else(|| lookup.in_metadata(dimension.name()));
        values.set(dimension, value);
    }
    values
}
