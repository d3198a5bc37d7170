//! Bounds the text that a process holds for judging, however large its turns are.

use af_model::turn::Turn;
use af_step::Result;
use tokio::sync::{Mutex, Semaphore, SemaphorePermit};

/// Ordinary batches never fill it. One that is larger is judged alone.
const BYTES: usize = 64 << 20;

pub struct Room {
    /// A batch's size is known only once it is loaded, so one is loaded at a time.
    door: Mutex<()>,
    bytes: Semaphore,
}

impl Default for Room {
    fn default() -> Self {
        Self { door: Mutex::default(), bytes: Semaphore::new(BYTES) }
    }
}

impl Room {
    /// The batch keeps its place until the permit is dropped.
    pub async fn admit(
        &self,
        load: impl Future<Output = Result<Vec<Turn>>>,
    ) -> Result<(Vec<Turn>, Option<SemaphorePermit<'_>>)> {
        let _alone = self.door.lock().await;
        let turns = load.await?;
        let size: usize = turns.iter().flat_map(Turn::texts).map(String::len).sum();
        Ok((turns, self.bytes.acquire_many(size.min(BYTES) as u32).await.ok()))
    }
}
