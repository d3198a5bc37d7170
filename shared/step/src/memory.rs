//! Bounds the text of the batches that a process has loaded, with a semaphore of bytes.
//!
//! A batch's size is known only once it is loaded. So the first batch is loaded alone, and each
//! later one first reserves as much as recent batches needed. Large batches that follow small ones
//! can therefore exceed the budget for a moment.

use std::sync::atomic::{AtomicUsize, Ordering};

use af_model::conversation::{Turn, text_bytes};
use tokio::sync::{Mutex, Semaphore, SemaphorePermit};

use crate::Result;

/// Ordinary batches never use this up. A batch that is larger gets all of it.
const BUDGET_BYTES: usize = 64 << 20;
/// After a small batch, the expected size falls by this fraction. It falls slowly, because another
/// agent's small batches can come between large ones.
const DECAY_DIVISOR: usize = 8;

/// The bytes of text that loaded batches may hold between them.
pub struct MemoryBudget {
    bytes: Semaphore,
    /// The size that the next batch is expected to have. It is zero until one has been loaded.
    expected_bytes: AtomicUsize,
    /// Loads queue here for their reservation, and the first holds it until its size is known.
    queue: Mutex<()>,
}

/// Loaded turns, which count against the budget until this is dropped.
pub struct Reserved<'a> {
    /// The turns.
    pub turns: Vec<Turn>,
    _permit: Option<SemaphorePermit<'a>>,
}

impl Default for MemoryBudget {
    fn default() -> Self {
        Self {
            bytes: Semaphore::new(BUDGET_BYTES),
            expected_bytes: AtomicUsize::new(0),
            queue: Mutex::default(),
        }
    }
}

impl MemoryBudget {
    /// Waits until a batch is likely to fit the budget, and then loads it.
    pub async fn reserve(
        &self,
        load: impl Future<Output = Result<Vec<Turn>>>,
    ) -> Result<Reserved<'_>> {
        let place_in_queue = self.queue.lock().await;
        let expected = self.expected_bytes.load(Ordering::Relaxed);
        let reservation = self.acquire(expected).await;
        let first_load = if expected == 0 {
            Some(place_in_queue)
        } else {
            drop(place_in_queue);
            None
        };

        let turns = load.await?;
        let size = text_bytes(&turns).clamp(1, BUDGET_BYTES);
        self.expected_bytes
            .update(Ordering::Relaxed, Ordering::Relaxed, |expected| {
                size.max(expected - expected / DECAY_DIVISOR)
            });
        let permit = self.resize(reservation, size).await;
        drop(first_load);
        Ok(Reserved {
            turns,
            _permit: permit,
        })
    }

    /// Exchanges a reservation for one of `size` bytes.
    async fn resize<'a>(
        &'a self,
        reservation: Option<SemaphorePermit<'a>>,
        size: usize,
    ) -> Option<SemaphorePermit<'a>> {
        if let Some(mut reservation) = reservation
            && let Some(permit) = reservation.split(size)
        {
            return Some(permit);
        }
        // The reservation is given back before waiting, or two batches could wait for each other.
        self.acquire(size).await
    }

    /// The semaphore is never closed, so this is never `None`.
    async fn acquire(&self, bytes: usize) -> Option<SemaphorePermit<'_>> {
        self.bytes.acquire_many(bytes as u32).await.ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the most batches of these sizes that were being loaded or used at one time.
    async fn most_at_once(mebibytes: &[usize]) -> usize {
        let budget = MemoryBudget::default();
        let loaded = AtomicUsize::new(0);
        let most_loaded = AtomicUsize::new(0);
        let use_batch = async |size: &usize| {
            let load = async {
                let now_loaded = loaded.fetch_add(1, Ordering::Relaxed) + 1;
                most_loaded.fetch_max(now_loaded, Ordering::Relaxed);
                tokio::task::yield_now().await;
                Ok(vec![Turn::example(&"x".repeat(size << 20), "")])
            };
            let _reserved = budget.reserve(load).await.unwrap();
            tokio::time::sleep(std::time::Duration::from_millis(1)).await;
            loaded.fetch_sub(1, Ordering::Relaxed);
        };
        futures_util::future::join_all(mebibytes.iter().map(use_batch)).await;
        most_loaded.into_inner()
    }

    #[tokio::test(start_paused = true)]
    async fn batches_overlap_as_far_as_their_text_fits() {
        assert_eq!(most_at_once(&[1; 8]).await, 8);
        assert_eq!(most_at_once(&[20; 8]).await, 3);
        assert_eq!(most_at_once(&[70; 3]).await, 1);
        assert_eq!(most_at_once(&[70, 1, 70, 1]).await, 1);
    }

    #[tokio::test(start_paused = true)]
    async fn batches_that_are_larger_than_expected_do_not_deadlock() {
        assert_eq!(most_at_once(&[10, 60, 60, 60]).await, 4);
    }
}
