//! Remembers the sizes that a model has taken, to tell a real overflow from a throttle that is
//! worded like one.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::provider::Request;

/// Dense text can have this many times the tokens of prose of the same size.
const DENSITY_MARGIN: u64 = 2;

/// What earlier calls have shown about the size of a model's context.
#[derive(Default)]
pub struct KnownSizes(Mutex<Sizes>);

#[derive(Default)]
struct Sizes {
    /// The estimated tokens of the largest prompt that was answered.
    answered_tokens: u64,
    /// The limit on that prompt's reply, which many servers count as part of the context.
    answered_max_tokens: usize,
    /// A prompt of this many estimated tokens can really overflow, if its text is dense.
    may_overflow_from: Option<u64>,
}

impl KnownSizes {
    /// Records a request that the model answered.
    pub fn record_answer(&self, request: &Request) {
        let tokens = request.estimated_tokens();
        let mut sizes = self.sizes();
        if tokens >= sizes.answered_tokens {
            sizes.answered_tokens = tokens;
            sizes.answered_max_tokens = request.max_tokens;
        }
    }

    /// Records a request that should have fit, and overflowed for longer than a throttle lasts.
    pub fn record_lasting_overflow(&self, request: &Request) {
        let from = request.estimated_tokens() / DENSITY_MARGIN;
        let mut sizes = self.sizes();
        let earlier = sizes.may_overflow_from.unwrap_or(from);
        sizes.may_overflow_from = Some(earlier.min(from));
    }

    /// Returns whether a request at least as large has been answered, and none like it has really
    /// overflowed.
    pub fn should_fit(&self, request: &Request) -> bool {
        let tokens = request.estimated_tokens();
        let sizes = self.sizes();
        tokens <= sizes.answered_tokens
            && request.max_tokens <= sizes.answered_max_tokens
            && sizes.may_overflow_from.is_none_or(|from| tokens < from)
    }

    fn sizes(&self) -> MutexGuard<'_, Sizes> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
