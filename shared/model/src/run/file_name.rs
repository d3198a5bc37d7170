//! Chooses the name of a day's file, so that a day has one file and no two days share one.
//!
//! A name holds the date of the night, not of the day that was judged. So two days' names have the
//! same date when `daysBack` has changed, or when the Python evaluator ran late.

use crate::export::{is_same_day, next_name};
use crate::time::Time;

/// A name that one of an agent's days has used.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UsedName {
    /// The file's name.
    pub name: String,
    /// Whether it is the day whose file is being named that used it.
    pub is_own: bool,
    /// When a file was published under it. With `None`, it is only reserved.
    pub published_at: Option<Time>,
}

/// Returns the name that a day's file must have.
///
/// A ledger that is new or was reset does not know what is published. So a file `at_destination`
/// with the same date as `preferred` is taken for the day's own, unless another day has used it.
pub fn choose(preferred: &str, at_destination: &[String], used: &[UsedName]) -> String {
    let existing = at_destination
        .iter()
        .filter(|name| is_same_day(preferred, name) && !is_another_days(name, used))
        .min_by_key(|name| (*name != preferred, *name));
    if let Some(name) = existing {
        return name.clone();
    }
    let mut name = preferred.to_owned();
    while is_another_days(&name, used) {
        name = next_name(&name);
    }
    name
}

/// A name that two days have used belongs to the one that published under it last. If neither has,
/// the day that asks gives way.
fn is_another_days(name: &str, used: &[UsedName]) -> bool {
    let uses = used.iter().filter(|used| used.name == name);
    let owner = uses.max_by_key(|used| (used.published_at, !used.is_own));
    owner.is_some_and(|owner| !owner.is_own)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name(time: &str) -> String {
        format!("AGENTE_a_LLM_JUDGE_20260814{time}.TXT.GZ")
    }

    fn own(time: &str, published_at: Option<i64>) -> UsedName {
        UsedName {
            name: name(time),
            is_own: true,
            published_at: published_at.and_then(Time::from_timestamp_secs),
        }
    }

    fn anothers(time: &str, published_at: Option<i64>) -> UsedName {
        UsedName {
            is_own: false,
            ..own(time, published_at)
        }
    }

    #[track_caller]
    fn check(preferred: &str, at_destination: &[&str], used: &[UsedName], expected: &str) {
        let mut listed: Vec<_> = at_destination.iter().map(|time| name(time)).collect();
        listed.push("AGENTE_a_LLM_JUDGE_20260813_020000.TXT.GZ".to_owned());
        assert_eq!(choose(&name(preferred), &listed, used), name(expected));
    }

    #[test]
    fn a_file_of_the_same_date_is_the_days_own_unless_it_is_anothers() {
        let two = "_020000";
        let nine = "_090000";
        check(nine, &[], &[], nine);
        check(nine, &[two], &[], two);
        check(nine, &[two, nine], &[], nine);
        check(nine, &[two], &[anothers(two, Some(1))], nine);
    }

    #[test]
    fn a_name_that_another_day_has_is_moved_on_by_seconds() {
        let two = "_020000";
        let taken = [anothers(two, Some(1)), anothers("_020001", None)];
        check(two, &[two], &taken, "_020002");
        check(two, &[], &taken, "_020002");
        check("", &[""], &[anothers("", Some(1))], "_000000");
        check("_235959", &[], &[anothers("_235959", None)], "_000000");
    }

    #[test]
    fn a_name_that_two_days_have_used_stays_with_the_file_that_is_there() {
        let two = "_020000";
        for (own_time, anothers_time, expected) in [
            (Some(1), None, two),
            (Some(2), Some(1), two),
            (Some(1), Some(2), "_020001"),
            (None, Some(1), "_020001"),
            (None, None, "_020001"),
        ] {
            let used = [own(two, own_time), anothers(two, anothers_time)];
            check(two, &[two], &used, expected);
        }
    }
}
