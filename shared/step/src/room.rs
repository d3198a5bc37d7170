//! Bounds the text that a process holds, however large its turns are.
//!
//! A batch's size is known only once it is loaded. So the first is loaded alone, and each later one first takes as
//! much room as those before it needed.

use std::sync::atomic::{AtomicUsize, Ordering};

use af_model::turn::{Turn, text_bytes};
use tokio::sync::{Mutex, Semaphore, SemaphorePermit};

use crate::Result;

/// Ordinary batches never fill it. One that is larger has it to itself.
const BYTES: usize = 64 << 20;
const UNKNOWN: usize = 0;

pub struct Room {
    door: Mutex<()>,
    bytes: Semaphore,
    expected: AtomicUsize,
}

impl Default for Room {
    fn default() -> Self {
        Self {
            door: Mutex::default(),
            bytes: Semaphore::new(BYTES),
            expected: UNKNOWN.into(),
        }
    }
}

impl Room {
    /// The batch keeps its place until the permit is dropped.
    pub async fn admit(
        &self,
        load: impl Future<Output = Result<Vec<Turn>>>,
    ) -> Result<(Vec<Turn>, Option<SemaphorePermit<'_>>)> {
        let door = self.door.lock().await;
        let expected = self.expected.load(Ordering::Relaxed);
        let taken = self.take(expected).await;
        let _alone = (expected == UNKNOWN).then_some(door);
        let turns = load.await?;
        let size = text_bytes(&turns).clamp(1, BYTES);
        // It falls slowly, since another agent's light batches can come between heavy ones.
        self.expected
            .update(Ordering::Relaxed, Ordering::Relaxed, |expected| {
                size.max(expected - expected / 8)
            });
        // One that needs more gives back what it took before it waits, or two could wait for each other.
        let place = match taken.and_then(|mut taken| taken.split(size)) {
            None => self.take(size).await,
            enough => enough,
        };
        Ok((turns, place))
    }

    async fn take(&self, bytes: usize) -> Option<SemaphorePermit<'_>> {
        self.bytes.acquire_many(bytes as u32).await.ok()
    }
}

#[cfg(test)]
mod tests {
    use af_model::index::TraceRef;

    use super::*;

    /// The most batches that were being loaded or used at one time.
    async fn most_at_once(mebibytes: &[usize]) -> usize {
        let (room, now, most) = (Room::default(), AtomicUsize::new(0), AtomicUsize::new(0));
        let trace = TraceRef {
            trace_id: "t".into(),
            session_id: "s".into(),
            at: Default::default(),
        };
        let batch = async |size: &usize| {
            let load = async {
                most.fetch_max(now.fetch_add(1, Ordering::Relaxed) + 1, Ordering::Relaxed);
                tokio::task::yield_now().await;
                Ok(vec![Turn {
                    user: "x".repeat(size << 20),
                    ..Turn::unread(&trace)
                }])
            };
            let _held = room.admit(load).await.unwrap();
            tokio::time::sleep(std::time::Duration::from_millis(1)).await;
            now.fetch_sub(1, Ordering::Relaxed);
        };
        futures_util::future::join_all(mebibytes.iter().map(batch)).await;
        most.into_inner()
    }

    #[tokio::test(start_paused = true)]
    async fn batches_overlap_as_far_as_their_text_fits() {
        for (mebibytes, at_once) in [
            (&[1; 8][..], 8),
            (&[20; 8], 3),
            (&[70; 3], 1),
            (&[70, 1, 70, 1], 1),
        ] {
            assert_eq!(most_at_once(mebibytes).await, at_once, "{mebibytes:?}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn batches_that_are_larger_than_expected_all_get_their_turn() {
        assert_eq!(most_at_once(&[10, 60, 60, 60]).await, 4);
    }
}
