//! How long to wait before asking a service again: exponential backoff with jitter.

use std::time::Duration;

use chrono::{DateTime, Utc};

const FIRST_DELAY: Duration = Duration::from_millis(250);
const MAX_DELAY: Duration = Duration::from_secs(15);
/// More doublings than this are far past [`MAX_DELAY`], and would overflow.
const MAX_DOUBLINGS: u32 = 16;

/// Returns the wait after `failures` failures in a row. `jitter`, from 0 to 1, spreads callers over
/// the upper half of it.
pub fn delay(failures: u32, jitter: f64) -> Duration {
    let doublings = failures.saturating_sub(1).min(MAX_DOUBLINGS);
    let ceiling = FIRST_DELAY.saturating_mul(1 << doublings).min(MAX_DELAY);
    ceiling.mul_f64(0.5 + jitter / 2.0)
}

/// Returns the wait that a reply's headers ask for, in any of the spellings that providers use.
pub fn retry_after<'a>(
    header: impl Fn(&str) -> Option<&'a str>,
    now: DateTime<Utc>,
) -> Option<Duration> {
    for (name, units_per_second) in [
        ("retry-after-ms", 1000.0),
        ("x-ms-retry-after-ms", 1000.0),
        ("retry-after", 1.0),
    ] {
        if let Some(wait) = header(name).and_then(|value| parse_wait(value, units_per_second)) {
            return Some(wait);
        }
    }
    let until = DateTime::parse_from_rfc2822(header("retry-after")?).ok()?;
    (until.to_utc() - now).to_std().ok()
}

fn parse_wait(value: &str, units_per_second: f64) -> Option<Duration> {
    let units: f64 = value.trim().parse().ok()?;
    Duration::try_from_secs_f64(units / units_per_second).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_double_up_to_a_ceiling() {
        assert_eq!(delay(1, 0.0), Duration::from_millis(125));
        assert_eq!(delay(3, 1.0), Duration::from_secs(1));
        assert_eq!(delay(u32::MAX, 1.0), MAX_DELAY);
    }

    #[test]
    fn every_retry_header_is_read() {
        let now = "2026-08-14T05:00:00Z".parse().unwrap();
        let read = |name: &'static str, value| retry_after(|n| (n == name).then_some(value), now);
        assert_eq!(
            read("retry-after-ms", "250"),
            Some(Duration::from_millis(250))
        );
        assert_eq!(
            read("x-ms-retry-after-ms", "1500"),
            Some(Duration::from_millis(1500))
        );
        assert_eq!(read("retry-after", "2"), Some(Duration::from_secs(2)));
        assert_eq!(
            read("retry-after", "Fri, 14 Aug 2026 05:00:30 GMT"),
            Some(Duration::from_secs(30))
        );
        assert_eq!(read("retry-after", "-1"), None);
        assert_eq!(read("retry-after", "soon"), None);
    }
}
