//! A quota that is renewed every second.

use std::time::{Duration, Instant};

const WINDOW: Duration = Duration::from_secs(1);

pub struct Quota {
    pub limit: u64,
    used: u64,
    since: Option<Instant>,
}

impl Quota {
    pub fn new(limit: u64) -> Self {
        Self {
            limit,
            used: 0,
            since: None,
        }
    }

    /// Spends `amount`, or fails with the time left until the quota is renewed.
    pub fn spend(&mut self, amount: u64) -> Result<(), Duration> {
        let since = self.since.get_or_insert_with(Instant::now);
        let elapsed = since.elapsed();
        if elapsed >= WINDOW {
            self.used = 0;
            *since += Duration::from_secs(elapsed.as_secs());
        }
        if self.used + amount > self.limit {
            return Err(WINDOW.saturating_sub(since.elapsed()));
        }
        self.used += amount;
        Ok(())
    }
}
