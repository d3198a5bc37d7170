//! Writes numbers, times and codes for people.

use af_model::time::Time;
use chrono_tz::Tz;

/// Writes a count with a comma between the thousands, as in `12,345`.
pub fn count(number: u64) -> String {
    if number < 1000 {
        number.to_string()
    } else {
        format!("{},{:03}", count(number / 1000), number % 1000)
    }
}

/// Writes a score or a mean with two decimals, as in `0.80`.
pub fn score(value: f64) -> String {
    format!("{value:.2}")
}

/// Writes a code as words, so that `BAD_REPLY` becomes `bad reply`.
pub fn words(code: &str) -> String {
    code.to_lowercase().replace('_', " ")
}

/// Writes a local date and time, as in `5 Aug, 02:30`.
pub fn date_and_time(time: Time, zone: Tz) -> String {
    let local = time.with_timezone(&zone);
    local.format("%-d %b, %H:%M").to_string()
}

/// Writes a local time of day, as in `02:30:15`.
pub fn time_of_day(time: Time, zone: Tz) -> String {
    let local = time.with_timezone(&zone);
    local.format("%H:%M:%S").to_string()
}
