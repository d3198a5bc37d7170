//! Reads an agent's `include` and `exclude`.

use af_model::collection::{FilterRule, MAX_FILTER_RULES, TraceFilter};

use crate::Result;
use crate::parse::Parsed;
use crate::yaml::Fields;

/// Reads the filter out of an agent's entry.
pub fn read(agent: &Fields) -> Result<TraceFilter> {
    let filter = TraceFilter {
        include: read_rules(agent, "include")?,
        exclude: read_rules(agent, "exclude")?,
    };
    if filter.rules().count() > MAX_FILTER_RULES {
        return Err(agent.error(format!(
            "`include` and `exclude` can have {MAX_FILTER_RULES} keys together; remove some"
        )));
    }
    Ok(filter)
}

fn read_rules(agent: &Fields, key: &str) -> Result<Vec<FilterRule>> {
    let Some(section) = agent.get(key) else {
        return Ok(Vec::new());
    };
    let mut rules = Vec::new();
    for (attribute, node) in section.entries()? {
        let attribute = attribute.parse().map_err(|problem| node.error(problem))?;
        let mut values = node.parse_each(parse_value)?;
        values.sort_unstable();
        // An empty list says nothing, as an absent one does.
        if !values.is_empty() {
            rules.push(FilterRule { attribute, values });
        }
    }
    // The order in which the rules are written must not change a run's fingerprint.
    rules.sort_unstable();
    Ok(rules)
}

/// Refuses `a, b`, which YAML reads as one value that no trace has.
fn parse_value(text: &str) -> Parsed<String> {
    if text.contains(", ") {
        return Err("write several as a list, like [a, b]".to_owned());
    }
    Ok(text.to_owned())
}
