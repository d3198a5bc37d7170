//! What judging uses, what that costs, and how much of it is allowed.

use std::fmt;
use std::ops::{AddAssign, Sub};

use serde::Serialize;

use crate::text::counted;

/// A token is about 3.7 bytes of Portuguese with JSON in it. English has longer tokens, so its
/// estimate errs high.
const BYTES_PER_TEN_TOKENS: u64 = 37;
/// Providers quote their prices for a million tokens.
const TOKENS_PER_PRICE: f64 = 1e6;
/// The flex tier takes this share off every price.
const FLEX_DISCOUNT: f64 = 0.5;

/// The calls and tokens that judging has used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Usage {
    /// The number of calls that the judge answered.
    pub calls: u64,
    /// The number of those calls that the flex tier served.
    pub flex_calls: u64,
    /// The number of tokens in the prompts, cached or not.
    pub prompt_tokens: u64,
    /// The number of prompt tokens that the provider had cached.
    pub cached_tokens: u64,
    /// The number of prompt tokens that the provider charged for writing to its cache.
    pub cache_write_tokens: u64,
    /// The number of tokens in the replies, with those that the model spent on thinking.
    pub completion_tokens: u64,
}

impl Usage {
    /// Returns the number of tokens in the prompts and the replies together.
    pub fn tokens(&self) -> u64 {
        self.prompt_tokens.saturating_add(self.completion_tokens)
    }

    /// Returns the share of the prompt tokens that were read from the provider's cache.
    pub fn cached_share(&self) -> f64 {
        self.cached_tokens as f64 / self.prompt_tokens.max(1) as f64
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.calls += other.calls;
        self.flex_calls += other.flex_calls;
        self.prompt_tokens += other.prompt_tokens;
        self.cached_tokens += other.cached_tokens;
        self.cache_write_tokens += other.cache_write_tokens;
        self.completion_tokens += other.completion_tokens;
    }
}

/// Subtraction stops at zero.
impl Sub for Usage {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self {
            calls: self.calls.saturating_sub(other.calls),
            flex_calls: self.flex_calls.saturating_sub(other.flex_calls),
            prompt_tokens: self.prompt_tokens.saturating_sub(other.prompt_tokens),
            cached_tokens: self.cached_tokens.saturating_sub(other.cached_tokens),
            cache_write_tokens: self
                .cache_write_tokens
                .saturating_sub(other.cache_write_tokens),
            completion_tokens: self
                .completion_tokens
                .saturating_sub(other.completion_tokens),
        }
    }
}

/// Estimates the tokens in two texts, such as a prompt's system and user messages, from their size.
pub fn estimate_tokens(texts: [&str; 2]) -> u64 {
    let bytes: usize = texts.into_iter().map(str::len).sum();
    bytes as u64 * 10 / BYTES_PER_TEN_TOKENS
}

/// The prices of a million tokens, in any one currency.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Prices {
    /// The price of prompt tokens that were not cached.
    pub input: f64,
    /// The price of prompt tokens that were cached.
    pub cached_input: f64,
    /// The price of prompt tokens that were written to the cache.
    pub cache_write: f64,
    /// The price of completion tokens.
    pub output: f64,
}

impl Prices {
    fn cost_of(self, usage: Usage) -> f64 {
        let cached_tokens = usage.cached_tokens.min(usage.prompt_tokens);
        let uncached_tokens = usage.prompt_tokens - cached_tokens;
        let written_tokens = usage.cache_write_tokens.min(uncached_tokens);
        let plain = (uncached_tokens - written_tokens) as f64 * self.input;
        let written = written_tokens as f64 * self.cache_write;
        let cached = cached_tokens as f64 * self.cached_input;
        let output = usage.completion_tokens as f64 * self.output;
        let standard_cost = (plain + written + cached + output) / TOKENS_PER_PRICE;
        let flex_share = usage.flex_calls as f64 / usage.calls.max(1) as f64;
        standard_cost * (1.0 - FLEX_DISCOUNT * flex_share)
    }
}

/// What judging has used, with its cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(into = "ReportedSpend")]
pub struct Spend {
    /// The calls and tokens.
    pub usage: Usage,
    /// Their cost, or `None` if no prices are set.
    pub cost: Option<f64>,
}

/// A [`Spend`] as reports give it in JSON.
#[derive(Serialize)]
struct ReportedSpend {
    #[serde(flatten)]
    usage: Usage,
    cached_share: f64,
    cost: Option<f64>,
}

impl From<Spend> for ReportedSpend {
    fn from(spend: Spend) -> Self {
        Self {
            usage: spend.usage,
            cached_share: spend.usage.cached_share(),
            cost: spend.cost,
        }
    }
}

impl Spend {
    /// Works out the cost of `usage`, if there are prices. That is exact for calls of one tier. For
    /// a mix of tiers, it takes all the calls to be of one size.
    pub fn new(usage: Usage, prices: Option<Prices>) -> Self {
        Self {
            usage,
            cost: prices.map(|prices| prices.cost_of(usage)),
        }
    }
}

/// A sum has a cost if any of its parts has one.
impl AddAssign for Spend {
    fn add_assign(&mut self, other: Self) {
        self.usage += other.usage;
        self.cost = match (self.cost, other.cost) {
            (Some(cost), Some(other_cost)) => Some(cost + other_cost),
            (cost, None) | (None, cost) => cost,
        };
    }
}

impl fmt::Display for Spend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let usage = self.usage;
        f.write_str(&counted(usage.calls, "call"))?;
        if usage.flex_calls > 0 {
            write!(f, " ({} on the flex tier)", usage.flex_calls)?;
        }
        write!(f, ", {} prompt tokens", usage.prompt_tokens)?;
        write!(f, " ({:.0}% cached", usage.cached_share() * 100.0)?;
        if usage.cache_write_tokens > 0 {
            write!(f, ", {} written to the cache", usage.cache_write_tokens)?;
        }
        write!(f, "), {} completion tokens", usage.completion_tokens)?;
        if let Some(cost) = self.cost {
            write!(f, ", cost {cost:.4}")?;
        }
        Ok(())
    }
}

/// The most that one run may use, over all its attempts. The default has no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Budget {
    /// The limit on tokens, which is `RUN_MAX_TOKENS`.
    pub tokens: Option<u64>,
    /// The limit on cost, which is `RUN_MAX_COST`.
    pub cost: Option<f64>,
}

impl Budget {
    /// Returns whether `spend` is at or past either limit.
    pub fn is_reached(&self, spend: &Spend) -> bool {
        let tokens_reached = self.tokens.is_some_and(|max| spend.usage.tokens() >= max);
        let cost_reached = match (spend.cost, self.cost) {
            (Some(cost), Some(max)) => cost >= max,
            _ => false,
        };
        tokens_reached || cost_reached
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PRICES: Prices = Prices {
        input: 2.0,
        cached_input: 0.5,
        cache_write: 3.0,
        output: 8.0,
    };

    fn spend() -> Spend {
        let usage = Usage {
            calls: 1,
            prompt_tokens: 3_000_000,
            cached_tokens: 1_000_000,
            completion_tokens: 500_000,
            ..Usage::default()
        };
        Spend::new(usage, Some(PRICES))
    }

    #[test]
    fn cached_tokens_are_part_of_the_prompt_at_their_own_price() {
        assert_eq!(spend().cost, Some(4.0 + 0.5 + 4.0));
    }

    #[test]
    fn cache_writes_have_their_own_price_and_flex_halves_all() {
        let usage = Usage {
            flex_calls: 1,
            cache_write_tokens: 1_000_000,
            ..spend().usage
        };
        let spend = Spend::new(usage, Some(PRICES));
        assert_eq!(spend.cost, Some((2.0 + 3.0 + 0.5 + 4.0) / 2.0));
        assert_eq!(
            spend.to_string(),
            "1 call (1 on the flex tier), 3000000 prompt tokens (33% cached, 1000000 written to \
             the cache), 500000 completion tokens, cost 4.7500"
        );
    }

    #[test]
    fn a_budget_is_reached_at_its_limit_and_not_before() {
        let exact = Budget {
            cost: Some(8.5),
            tokens: None,
        };
        assert!(exact.is_reached(&spend()));
        let slightly_larger = Budget {
            cost: Some(9.0),
            tokens: Some(3_500_001),
        };
        assert!(!slightly_larger.is_reached(&spend()));
    }
}
