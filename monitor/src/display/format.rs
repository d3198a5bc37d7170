//! Writes numbers, times and codes for people.

use af_model::conversation::Dimension;
use af_model::mask::shown_id;
use af_model::text::one_line;
pub use af_model::text::{count, counted, signed};
use af_model::time::Time;
use chrono_tz::Tz;

/// Writes a session's id, or another id that a source has given to part of a conversation, with any
/// personal value in it masked. No page shows one in any other way.
pub fn source_id(id: &str) -> String {
    one_line(&shown_id(id))
}

/// Returns whether an id holds a personal value, such as a phone number.
pub fn is_personal(id: &str) -> bool {
    shown_id(id) != id
}

/// Writes a score or a mean with two decimals, as in `0.80`.
pub fn score(value: f64) -> String {
    format!("{value:.2}")
}

/// Writes a code as words, so that `BAD_REPLY` becomes `bad reply`.
pub fn words(code: &str) -> String {
    code.to_lowercase().replace('_', " ")
}

/// Writes a dimension's name, so that `agent_model` becomes `agent model`.
pub fn dimension(dimension: &Dimension) -> String {
    dimension.name().replace('_', " ")
}

/// Writes a local date and time, as in `5 Aug 2026, 02:30 UTC-03`.
pub fn date_and_time(time: Time, zone: Tz) -> String {
    local_time(time, zone, "%-d %b %Y, %H:%M")
}

/// Writes the same with seconds, as in `5 Aug 2026, 02:30:15 UTC-03`.
pub fn exact_time(time: Time, zone: Tz) -> String {
    local_time(time, zone, "%-d %b %Y, %H:%M:%S")
}

fn local_time(time: Time, zone: Tz, pattern: &str) -> String {
    let local = time.with_timezone(&zone);
    let abbreviation = local.format("%Z").to_string();
    // Many zones have no letters of their own, and go by their offset.
    let prefix = if abbreviation.starts_with(['+', '-']) {
        "UTC"
    } else {
        ""
    };
    format!("{} {prefix}{abbreviation}", local.format(pattern))
}
