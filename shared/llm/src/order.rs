//! Decides when a session's calls may overlap.
//!
//! A call reads the previous one's prompt from the provider's cache only if that one has been
//! answered. So calls go in order, unless that would waste a quota or the provider caches nothing.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use af_model::judging::Usage;
use tokio::sync::watch;

use crate::limiter::Limiter;

/// A provider is taken to have no cache while this many replies or more have shown none. The first
/// replies cannot, because nothing has been cached yet.
const REPLIES_TO_SHOW_CACHE: u64 = 50;

/// What is known about whether the order of calls is worth keeping.
#[derive(Default)]
pub struct CallOrder {
    replies: AtomicU64,
    has_cache: AtomicBool,
    /// Whether a call may start early if the limiter has idle capacity.
    may_overlap: watch::Sender<bool>,
}

impl CallOrder {
    /// Takes in what an answered call used.
    pub fn record(&self, usage: Usage, limiter: &Limiter) {
        let replies = self.replies.fetch_add(1, Ordering::Relaxed) + 1;
        if usage.cached_tokens > 0 || usage.cache_write_tokens > 0 {
            self.has_cache.store(true, Ordering::Relaxed);
        }
        let has_cache = self.has_cache.load(Ordering::Relaxed);
        let lacks_cache = !has_cache && replies >= REPLIES_TO_SHOW_CACHE;
        // With no quota in sight, overlapping would save a few rounds of calls and cost tokens.
        let may_overlap = lacks_cache || limiter.has_been_throttled();
        self.may_overlap
            .send_if_modified(|current| std::mem::replace(current, may_overlap) != may_overlap);
    }

    /// Waits until calls may overlap, and the limiter has room that no other call wants.
    pub async fn wait_to_start_early(&self, limiter: &Limiter) {
        let mut may_overlap = self.may_overlap.subscribe();
        loop {
            // This cannot fail, because the sender lives as long as `self`.
            let _ = may_overlap.wait_for(|may| *may).await;
            limiter.wait_for_idle_capacity().await;
            if *may_overlap.borrow() {
                return;
            }
        }
    }
}
