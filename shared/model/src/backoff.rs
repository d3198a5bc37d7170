//! How long to wait before asking a service again.

use std::time::Duration;

use chrono::{DateTime, Utc};

const FIRST: Duration = Duration::from_millis(250);
const LONGEST: Duration = Duration::from_secs(15);

/// The wait after `failures` failures in a row. `jitter`, in 0..1, spreads callers over the upper half.
pub fn delay(failures: u32, jitter: f64) -> Duration {
    let ceiling = FIRST
        .saturating_mul(1 << failures.saturating_sub(1).min(16))
        .min(LONGEST);
    ceiling.mul_f64(0.5 + jitter / 2.0)
}

/// The wait that a reply's headers ask for, in any of the spellings that providers use.
pub fn retry_after<'a>(
    header: impl Fn(&str) -> Option<&'a str>,
    now: DateTime<Utc>,
) -> Option<Duration> {
    let number = |name: &str, per_second: f64| {
        Duration::try_from_secs_f64(header(name)?.trim().parse::<f64>().ok()? / per_second).ok()
    };
    number("retry-after-ms", 1000.0)
        .or_else(|| number("x-ms-retry-after-ms", 1000.0))
        .or_else(|| number("retry-after", 1.0))
        .or_else(|| {
            (DateTime::parse_from_rfc2822(header("retry-after")?)
                .ok()?
                .to_utc()
                - now)
                .to_std()
                .ok()
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_double_up_to_a_ceiling() {
        assert_eq!(delay(1, 0.0), Duration::from_millis(125));
        assert_eq!(delay(3, 1.0), Duration::from_secs(1));
        assert_eq!(delay(u32::MAX, 1.0), LONGEST);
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
