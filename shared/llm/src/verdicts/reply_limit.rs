//! The limit on a reply's tokens.
//!
//! A reply that is cut short is paid for and useless, so the limit rises for a model that needs
//! more. Some services count the whole limit against their quota, so it also falls again.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A reply that is cut short is asked for again with this many times the tokens. A reasoning model
/// can spend many times a verdict's length before it writes one, and every try is paid for.
const GROWTH: usize = 4;
/// A reply that has not ended by this many tokens is taken never to end.
const MAX_REPLY_TOKENS: usize = 16_000;
/// To make room in the model's context, the limit goes no lower than this, which holds a verdict.
const MIN_REPLY_TOKENS: usize = 1000;
/// Lowering the limit by less than this is not worth a request.
const MIN_STEP: usize = 200;
/// The limit falls after this many replies in a row that would have fit in a lower one. So at most
/// about one call in a hundred is wasted on finding that it was needed.
const SHORT_REPLIES_TO_FALL: u32 = 100;

/// The limit that the requests of a process start with.
pub struct ReplyLimit {
    configured: usize,
    state: Mutex<LimitState>,
}

struct LimitState {
    current: usize,
    short_replies: u32,
}

/// The search for a limit at which one reply both ends and fits in the model's context.
pub struct LimitSearch {
    /// The limit to try.
    pub tokens: usize,
    min: usize,
    max: usize,
    was_lowered: bool,
}

impl ReplyLimit {
    pub fn new(configured: usize) -> Self {
        Self {
            configured,
            state: Mutex::new(LimitState {
                current: configured,
                short_replies: 0,
            }),
        }
    }

    /// Starts the search for one reply.
    pub fn search(&self) -> LimitSearch {
        LimitSearch {
            tokens: self.state().current,
            min: MIN_REPLY_TOKENS.min(self.configured),
            // However high a team has set the limit, it can still be raised once.
            max: MAX_REPLY_TOKENS.max(self.configured * 2),
            was_lowered: false,
        }
    }

    /// Records a reply that ended after `used` tokens, under `limit`.
    pub fn record(&self, limit: usize, used: usize) {
        let mut state = self.state();
        let lower = (state.current / GROWTH).max(self.configured);
        if used > lower || limit > state.current {
            state.current = state.current.max(limit);
            state.short_replies = 0;
            return;
        }
        state.short_replies += 1;
        if state.short_replies >= SHORT_REPLIES_TO_FALL {
            state.current = lower;
            state.short_replies = 0;
        }
    }

    fn state(&self) -> MutexGuard<'_, LimitState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl LimitSearch {
    /// Raises the limit after a reply that was cut short. Returns whether it could.
    pub fn raise(&mut self) -> bool {
        if self.was_lowered || self.tokens >= self.max {
            return false;
        }
        self.min = self.tokens;
        self.tokens = (self.tokens * GROWTH).min(self.max);
        true
    }

    /// Returns whether there is a lower limit left to try.
    pub fn can_lower(&self) -> bool {
        self.tokens > self.min
    }

    /// Lowers the limit after an overflow, because many servers count it as part of the context.
    /// Returns whether it could. A rejected request is free, so the steps are small.
    pub fn lower(&mut self) -> bool {
        if !self.can_lower() {
            return false;
        }
        let step = ((self.tokens - self.min) / 3).max(MIN_STEP);
        self.tokens = self.tokens.saturating_sub(step).max(self.min);
        self.was_lowered = true;
        true
    }

    /// Returns whether the limit is as high as the model's context allows, and the prompt takes up
    /// most of that context.
    pub fn is_crowded_out(&self, prompt_tokens: u64) -> bool {
        self.was_lowered && prompt_tokens > self.tokens as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_raised_limit_is_kept_while_it_is_needed_and_then_falls() {
        let limit = ReplyLimit::new(1000);
        limit.record(16_000, 9000);
        for reply in 0..1000 {
            let used = if reply % 50 == 49 { 9000 } else { 80 };
            limit.record(16_000, used);
        }
        for expected in [16_000, 4000, 1000, 1000] {
            assert_eq!(limit.search().tokens, expected);
            for _ in 0..SHORT_REPLIES_TO_FALL {
                limit.record(expected, 80);
            }
        }
    }

    #[test]
    fn a_search_goes_no_lower_than_a_limit_that_was_too_low() {
        let mut search = ReplyLimit::new(1000).search();
        assert!(!search.lower());
        assert!(search.raise() && search.raise() && !search.raise());
        assert!(search.lower());
        assert_eq!(search.tokens, 12_000);
        assert!(!search.raise());
        while search.lower() {}
        assert_eq!(search.tokens, 4000);
    }
}
