//! Puts messages that were logged in any order into the order in which they were sent.

use chrono::TimeDelta;

use crate::time::Time;

/// The clocks that stamp the customer's messages and the agent's can differ by this much.
const MAX_CLOCK_SKEW: TimeDelta = TimeDelta::seconds(5);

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

/// A way to arrange messages. They differ in what they do with those that share a time.
#[derive(Clone, Copy)]
enum Arrangement {
    TiesAsLogged,
    TiesReversed,
    CustomerFirstInTies,
    /// Nothing is moved.
    AsLogged,
}

/// What messages are sorted by: a time and then a number.
type SortKey = (Option<Time>, Option<i64>);

/// Sorts by time and then by number, using each of the two only if everything has it. Otherwise the
/// logged order stands.
///
/// Rows that come newest first may or may not be backwards within one time too. So the arrangement
/// is taken in which the most messages of the customer's are followed by a reply.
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

    // Of arrangements that are equally good, the last is taken.
    let mut candidates = vec![
        Arrangement::CustomerFirstInTies,
        Arrangement::TiesReversed,
        Arrangement::TiesAsLogged,
    ];
    if said.iter().rev().is_sorted_by_key(key) {
        candidates.swap(1, 2);
    }
    if is_sorted_but_for_skew(&said) {
        candidates.insert(0, Arrangement::AsLogged);
    }
    let replies_in = |arrangement: &Arrangement| {
        let mut arranged = said.clone();
        arrangement.apply(&mut arranged, |position| *position, key);
        count_replies(&arranged)
    };
    if let Some(best) = candidates.into_iter().max_by_key(replies_in) {
        best.apply(items, position, key);
    }
}

impl Arrangement {
    fn apply<T>(
        self,
        items: &mut [T],
        position: impl Fn(&T) -> Position,
        key: impl Fn(&Position) -> SortKey,
    ) {
        match self {
            Self::TiesAsLogged => items.sort_by_key(|item| key(&position(item))),
            Self::TiesReversed => {
                items.reverse();
                items.sort_by_key(|item| key(&position(item)));
            }
            Self::CustomerFirstInTies => items.sort_by_key(|item| {
                let position = position(item);
                (key(&position), !position.is_customer)
            }),
            Self::AsLogged => {}
        }
    }
}

fn count_replies(said: &[Position]) -> usize {
    let is_reply = |pair: &&[Position]| pair[0].is_customer && !pair[1].is_customer;
    said.windows(2).filter(is_reply).count()
}

/// Returns whether each side's times go forward, and the two sides' disagree only a little.
fn is_sorted_but_for_skew(said: &[Position]) -> bool {
    let is_plausible = |pair: &[Position]| match (pair[0].at, pair[1].at) {
        (Some(first), Some(second)) => first - second <= MAX_CLOCK_SKEW,
        _ => false,
    };
    let times_of = |is_customer: bool| {
        let own = said
            .iter()
            .filter(move |one| one.is_customer == is_customer);
        own.map(|one| one.at)
    };
    said.windows(2).all(is_plausible) && times_of(true).is_sorted() && times_of(false).is_sorted()
}

fn is_said(position: &Position) -> bool {
    !position.is_aside
}
