//! Reads an agent's `dimensions`: the metadata keys by which its scores are split.

use af_model::conversation::Dimension;

use crate::Result;
use crate::parse::Parsed;
use crate::yaml::Fields;

const KEY: &str = "dimensions";

/// Reads the dimensions out of an agent's entry.
pub fn read(agent: &Fields) -> Result<Vec<Dimension>> {
    let mut dimensions = Vec::new();
    for dimension in agent.list(KEY, parse_dimension)? {
        // Every run has the built-in ones, so listing one changes nothing.
        if !dimension.is_built_in() && !dimensions.contains(&dimension) {
            dimensions.push(dimension);
        }
    }
    if dimensions.len() > Dimension::MAX_FROM_METADATA {
        return Err(agent.require(KEY)?.error(format!(
            "an agent can have {} of them; remove the rest",
            Dimension::MAX_FROM_METADATA
        )));
    }
    Ok(dimensions)
}

/// The key can be written as `include` and `exclude` have it, after `metadata.`.
fn parse_dimension(text: &str) -> Parsed<Dimension> {
    if text.contains(',') {
        return Err("write several as a list, like [a, b]".to_owned());
    }
    let key = text.strip_prefix("metadata.").unwrap_or(text);
    let is_allowed = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-' | '.');
    if key.is_empty() || key.len() > Dimension::MAX_NAME_BYTES || !key.chars().all(is_allowed) {
        return Err(format!(
            "use a metadata key of up to {} letters, digits, `_`, `-` and `.`",
            Dimension::MAX_NAME_BYTES
        ));
    }
    Ok(Dimension::named(key))
}
