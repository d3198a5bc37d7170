//! The judge's prices, and the budget for a run.

use af_model::judging::{Budget, Prices};

use super::profile::LlmProfile;
use crate::parse::{self, Parsed};
use crate::{ConfigError, Result};

/// Anthropic and OpenAI both charge this many times the input price for a write to their cache.
const USUAL_CACHE_WRITE_FACTOR: f64 = 1.25;

/// What the judge's tokens cost, and how much one run may use.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Billing {
    /// The prices. Without them, tokens are counted but no cost is reported.
    pub prices: Option<Prices>,
    /// The limits for one run.
    pub budget: Budget,
}

impl Billing {
    pub(super) fn read(profile: &mut LlmProfile) -> Result<Self> {
        let prices = read_prices(profile)?;
        let variables = profile.variables;
        let cost = variables.optional("RUN_MAX_COST", |text| parse_max_cost(text, prices))?;
        let tokens = variables.optional("RUN_MAX_TOKENS", parse::integer(1..=1_000_000_000_000))?;
        Ok(Self {
            prices,
            budget: Budget { tokens, cost },
        })
    }
}

fn read_prices(profile: &mut LlmProfile) -> Result<Option<Prices>> {
    let price = parse::number(0.0..=1e9);
    let input = profile.optional("input_price", &price)?;
    let cached_input = profile.optional("cached_input_price", &price)?;
    let cache_write = profile.optional("cache_write_price", &price)?;
    let output = profile.optional("output_price", &price)?;
    match (input, cached_input.or(cache_write), output) {
        (Some(input), _, Some(output)) => Ok(Some(Prices {
            input,
            cached_input: cached_input.unwrap_or(input),
            cache_write: cache_write.unwrap_or(input * USUAL_CACHE_WRITE_FACTOR),
            output,
        })),
        (None, None, None) => Ok(None),
        _ => Err(ConfigError::Invalid(format!(
            "the judge has only some of its prices: give both input_price and output_price in {}, \
             or LLM_INPUT_PRICE and LLM_OUTPUT_PRICE",
            profile.file_name
        ))),
    }
}

/// Refuses a limit on cost when there are no prices, because it would never be reached.
fn parse_max_cost(text: &str, prices: Option<Prices>) -> Parsed<f64> {
    if prices.is_none() {
        let remedy = "it needs the judge's prices: set LLM_INPUT_PRICE and LLM_OUTPUT_PRICE, or \
                      input_price and output_price in the LLM profile";
        return Err(remedy.to_owned());
    }
    parse::number(0.0..=1e12)(text)
}
