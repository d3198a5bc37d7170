//! What judging uses, what that costs, and how much of it is allowed.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    pub calls: u64,
    pub prompt_tokens: u64,
    /// The part of the prompt that the provider had cached.
    pub cached_tokens: u64,
    pub completion_tokens: u64,
}

impl Usage {
    pub fn tokens(&self) -> u64 {
        self.prompt_tokens.saturating_add(self.completion_tokens)
    }
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.calls += other.calls;
        self.prompt_tokens += other.prompt_tokens;
        self.cached_tokens += other.cached_tokens;
        self.completion_tokens += other.completion_tokens;
    }
}

impl std::ops::Sub for Usage {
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

/// Errs high for English, and is about right for Portuguese with JSON in it.
pub fn estimate_tokens(texts: [&str; 2]) -> u64 {
    (texts[0].len() + texts[1].len()) as u64 * 10 / 37
}

/// For a million tokens, in any one currency.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Prices {
    pub input: f64,
    pub cached_input: f64,
    pub output: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spend {
    #[serde(flatten)]
    pub usage: Usage,
    /// Unknown without prices.
    pub cost: Option<f64>,
}

impl Spend {
    pub fn new(usage: Usage, prices: Option<Prices>) -> Self {
        let cached = usage.cached_tokens.min(usage.prompt_tokens);
        let cost = prices.map(|price| {
            let input = (usage.prompt_tokens - cached) as f64 * price.input
                + cached as f64 * price.cached_input;
            (input + usage.completion_tokens as f64 * price.output) / 1e6
        });
        Self { usage, cost }
    }
}

impl std::ops::AddAssign for Spend {
    fn add_assign(&mut self, other: Self) {
        self.usage += other.usage;
        self.cost = self.cost.into_iter().chain(other.cost).reduce(|a, b| a + b);
    }
}

impl fmt::Display for Spend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Usage {
            calls,
            prompt_tokens,
            cached_tokens,
            completion_tokens,
        } = self.usage;
        write!(
            f,
            "{calls} calls, {prompt_tokens} prompt tokens ({cached_tokens} cached), {completion_tokens} completion tokens"
        )?;
        self.cost
            .map_or(Ok(()), |cost| write!(f, ", cost {cost:.4}"))
    }
}

/// The most that one run may use, over all its attempts.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Budget {
    pub tokens: Option<u64>,
    pub cost: Option<f64>,
}

impl Budget {
    pub fn is_reached(&self, spend: &Spend) -> bool {
        self.tokens.is_some_and(|most| spend.usage.tokens() >= most)
            || self
                .cost
                .zip(spend.cost)
                .is_some_and(|(most, cost)| cost >= most)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cached_tokens_are_part_of_the_prompt_at_their_own_price() {
        let usage = Usage {
            calls: 1,
            prompt_tokens: 3_000_000,
            cached_tokens: 1_000_000,
            completion_tokens: 500_000,
        };
        let spend = Spend::new(
            usage,
            Some(Prices {
                input: 2.0,
                cached_input: 0.5,
                output: 8.0,
            }),
        );
        assert_eq!(spend.cost, Some(4.0 + 0.5 + 4.0));
        assert!(
            Budget {
                cost: Some(8.5),
                tokens: None
            }
            .is_reached(&spend)
        );
        assert!(
            !Budget {
                cost: Some(9.0),
                tokens: Some(3_500_001)
            }
            .is_reached(&spend)
        );
    }
}
