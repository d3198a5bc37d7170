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

    /// Fails with the time left until the quota is renewed.
    pub fn spend(&mut self, amount: u64) -> Result<(), Duration> {
        if let Some(since) = self.since.filter(|since| since.elapsed() >= WINDOW) {
            (self.used, self.since) = (
                0,
                Some(since + Duration::from_secs(since.elapsed().as_secs())),
            );
        }
        let since = self.since.get_or_insert_with(Instant::now);
        if self.used + amount > self.limit {
            return Err(WINDOW.saturating_sub(since.elapsed()));
        }
        self.used += amount;
        Ok(())
    }
}
