//! Adds a transcript to a session that may hold some of its turns already, as when each row of a
//! log repeats the chat so far, or the last part of it.

use std::collections::VecDeque;

use super::assemble::Assembly;
use super::draft::Draft;
use super::{Message, Role};

/// Where a transcript repeats the session.
struct Overlap {
    /// The position in the session of the transcript's first turn.
    start: usize,
    /// The number of turns that both have.
    length: usize,
}

impl<T: Clone> Assembly<T> {
    pub(super) fn add_transcript(&mut self, mut messages: Vec<Message>, origin: &T) {
        if self.turns.is_empty() {
            return self.add_messages(messages, origin);
        }
        let mut new = Self::drafts_of(messages.clone(), origin);
        let Some(overlap) = find_overlap(&self.turns, &new) else {
            self.mark_start(&mut messages);
            return self.add_messages(messages, origin);
        };
        let known = self.turns.range_mut(overlap.start..);
        for (known, mut repeated) in known.zip(new.drain(..overlap.length)) {
            let has_grown = repeated.answer.len() > known.answer.len()
                && repeated.answer.starts_with(&known.answer);
            if has_grown {
                known.message = std::mem::take(&mut repeated.message);
                known.take_answer_of(&mut repeated);
            }
            known.absorb(repeated);
        }
        self.turns.extend(new);
    }

    /// Keeps a transcript that repeats nothing from running into the last turn, unless it begins
    /// with the answer that this turn lacks.
    fn mark_start(&self, messages: &mut [Message]) {
        let is_answered = self.turns.back().is_some_and(|last| !last.is_open());
        for message in messages {
            match message.role {
                Role::Customer => {
                    message.starts_turn = true;
                    return;
                }
                Role::Agent if is_answered => message.role = Role::Note,
                _ => {}
            }
        }
    }
}

/// Finds the longest run of turns with which `new` begins, and which begins or ends the session.
fn find_overlap<T: Clone>(known: &VecDeque<Draft<T>>, new: &VecDeque<Draft<T>>) -> Option<Overlap> {
    let overlap_at = |start: usize| {
        let pairs = known.range(start..).zip(new);
        let length = pairs.take_while(|(a, b)| is_same_message(a, b)).count();
        Overlap { start, length }
    };
    let is_sure = |overlap: &Overlap| match overlap.length {
        0 => false,
        1 => is_repeat(&known[overlap.start], &new[0], new.len() > 1),
        _ => true,
    };
    let reaches_end = |overlap: &Overlap| overlap.start + overlap.length == known.len();

    let starts = known.len().saturating_sub(new.len())..known.len();
    let at_end = starts.map(overlap_at).filter(reaches_end).find(is_sure);
    let at_start = Some(overlap_at(0)).filter(is_sure);
    // Where the customer says one thing many times, only the answers show which run is the right one.
    let agreeing_answers = |overlap: &Overlap| {
        let pairs = known.range(overlap.start..).zip(new).take(overlap.length);
        pairs
            .filter(|(known, new)| answers_agree(known, new))
            .count()
    };
    at_end
        .into_iter()
        .chain(at_start)
        .max_by_key(agreeing_answers)
}

/// A row can be written before its last answer is complete, or before there is any.
fn answers_agree<T>(known: &Draft<T>, new: &Draft<T>) -> bool {
    new.answer.contains(&known.answer) || known.answer.contains(&new.answer)
}

/// A customer who has had no answer yet can add to their message.
fn is_same_message<T: Clone>(known: &Draft<T>, new: &Draft<T>) -> bool {
    match new.message.strip_prefix(&known.message) {
        Some("") => true,
        Some(added) => !known.is_answered() && added.starts_with('\n'),
        None => false,
    }
}

/// Returns whether one turn with a known message is that turn again. A customer can also say the
/// same thing twice, and even get the same answer.
fn is_repeat<T: Clone>(known: &Draft<T>, new: &Draft<T>, has_sequel: bool) -> bool {
    let is_at_other_time = known.at.is_some() && new.at.is_some() && known.at != new.at;
    answers_agree(known, new) && (has_sequel || !known.is_answered() || !is_at_other_time)
}
