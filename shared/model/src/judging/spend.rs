//! What judging uses, what that costs, and how much of it is allowed.

use std::fmt;
use std::ops::{AddAssign, Sub};

use serde::Serialize;

/// A token is about 3.7 bytes of Portuguese with JSON in it. English has longer tokens, so its
/// estimate errs high.
const BYTES_PER_TEN_TOKENS: u64 = 37;
/// Providers quote their prices for a million tokens.
const TOKENS_PER_PRICE: f64 = 1e6;

/// The calls and tokens that judging has used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Usage {
    /// The number of calls that the judge answered.
    pub calls: u64,
    /// The number of tokens in the prompts, cached or not.
    pub prompt_tokens: u64,
    /// The number of prompt tokens that the provider had cached.
    pub cached_tokens: u64,
    /// The number of tokens in the replies.
    pub completion_tokens: u64,
}

impl Usage {
    /// Returns the number of tokens in the prompts and the replies together.
    pub fn tokens(&self) -> u64 {
        self.prompt_tokens.saturating_add(self.completion_tokens)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.calls += other.calls;
        self.prompt_tokens += other.prompt_tokens;
        self.cached_tokens += other.cached_tokens;
        self.completion_tokens += other.completion_tokens;
    }
}

/// Subtraction stops at zero.
impl Sub for Usage {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self {
            calls: self.calls.saturating_sub(other.calls),
            prompt_tokens: self.prompt_tokens.saturating_sub(other.prompt_tokens),
            cached_tokens: self.cached_tokens.saturating_sub(other.cached_tokens),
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
    /// The price of completion tokens.
    pub output: f64,
}

impl Prices {
    fn cost_of(self, usage: Usage) -> f64 {
        let cached_tokens = usage.cached_tokens.min(usage.prompt_tokens);
        let uncached_tokens = usage.prompt_tokens - cached_tokens;
        let uncached = uncached_tokens as f64 * self.input;
        let cached = cached_tokens as f64 * self.cached_input;
        let output = usage.completion_tokens as f64 * self.output;
        (uncached + cached + output) / TOKENS_PER_PRICE
    }
}

/// What judging has used, with its cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Spend {
    /// The calls and tokens.
    #[serde(flatten)]
    pub usage: Usage,
    /// Their cost, or `None` if no prices are set.
    pub cost: Option<f64>,
}

impl Spend {
    /// Works out the cost of `usage`, if there are prices.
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
        write!(
            f,
            "{} calls, {} prompt tokens ({} cached), {} completion tokens",
            usage.calls, usage.prompt_tokens, usage.cached_tokens, usage.completion_tokens
        )?;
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

    fn spend() -> Spend {
        let usage = Usage {
            calls: 1,
            prompt_tokens: 3_000_000,
            cached_tokens: 1_000_000,
            completion_tokens: 500_000,
        };
        let prices = Prices {
            input: 2.0,
            cached_input: 0.5,
            output: 8.0,
        };
        Spend::new(usage, Some(prices))
    }

    #[test]
    fn cached_tokens_are_part_of_the_prompt_at_their_own_price() {
        assert_eq!(spend().cost, Some(4.0 + 0.5 + 4.0));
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
