//! Puts messages that were logged in any order into the order in which they were sent.

use crate::time::Time;

/// What a message or a row says about its place in its conversation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Position {
    /// When it was sent.
    pub at: Option<Time>,
    /// Its number, or its id if that is a number.
    pub sequence: Option<i64>,
    /// Whether it is from the customer.
    pub is_customer: bool,
    /// Whether it is instructions or a note, which often have no time where all else has one.
    pub is_aside: bool,
}

/// Sorts by time and then by number, using each of the two only if everything has it. Otherwise the
/// logged order stands.
pub fn put_in_order<T>(items: &mut [T], position: impl Fn(&T) -> Position) {
    let said: Vec<_> = items.iter().map(&position).filter(is_said).collect();
    let has_times = said.iter().all(|position| position.at.is_some());
    let has_numbers = said.iter().all(|position| position.sequence.is_some());
    let key = |position: &Position| {
        let at = position.at.filter(|_| has_times);
        (at, position.sequence.filter(|_| has_numbers))
    };
    if said.is_sorted_by_key(key) {
        return;
    }
    if said.iter().rev().is_sorted_by_key(key) {
        // Where the newest comes first, messages that share a time are backwards too.
        items.reverse();
        items.sort_by_key(|item| key(&position(item)));
    } else {
        // The logged order means nothing, and a question comes before an answer of the same time.
        items.sort_by_key(|item| {
            let position = position(item);
            (key(&position), !position.is_customer)
        });
    }
}

fn is_said(position: &Position) -> bool {
    !position.is_aside
}
