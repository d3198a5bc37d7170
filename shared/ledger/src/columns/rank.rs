//! `RESULT.RANK_KEY`, by which results are listed: sessions and then turns, each worst first, with
//! the unscored ones last.
//!
//! A key is like `T0250-0000002-0000017`: the level, the verdict's goodness in thousandths, and the
//! item's batch and position, which make it unique.

use af_model::conversation::Level;
use af_model::ids::{IdRange, ResultId};
use af_model::judging::Verdict;

/// This sorts after the goodness of every scored result.
const UNSCORED: u32 = 9999;

pub fn key(id: &ResultId, verdict: Option<&Verdict>) -> String {
    let goodness = verdict.map_or(UNSCORED, |verdict| {
        (verdict.goodness() * 1000.0).round() as u32
    });
    format!(
        "{}{goodness:04}-{:07}-{:07}",
        prefix(id.level),
        id.item.batch.number,
        id.item.position
    )
}

/// Returns whether `text` has the form of a key.
pub fn is_key(text: &str) -> bool {
    let form = text.replace(|c: char| c.is_ascii_digit(), "0");
    let mut prefixes = Level::ALL.into_iter().map(prefix);
    prefixes.any(|prefix| form.strip_prefix(prefix) == Some("0000-0000000-0000000"))
}

/// Returns the range of keys of one level.
pub fn range(level: Level) -> IdRange {
    let prefix = prefix(level);
    // A space sorts before every digit, and Z sorts after them.
    IdRange {
        after: format!("{prefix} "),
        before: format!("{prefix}Z"),
    }
}

/// Returns the range of keys of one level's unscored results.
pub fn unscored_range(level: Level) -> IdRange {
    IdRange {
        after: format!("{}{UNSCORED}", prefix(level)),
        ..range(level)
    }
}

fn prefix(level: Level) -> &'static str {
    match level {
        Level::Turn => "T",
        Level::Session => "S",
    }
}
