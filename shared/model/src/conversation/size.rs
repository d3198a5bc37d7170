//! Estimates the memory that turns take, and limits that of a session.

use std::cmp::Reverse;

use super::{Answer, NoAnswer, Turn};

/// A session's prompts can show any of its turns, so it is judged whole. The `judge` function has
/// memory for a session of this size, with its prompts.
const MAX_SESSION_BYTES: usize = 32 << 20;
/// A turn takes about this much beside its text, for its ids and its planned call.
const TURN_OVERHEAD_BYTES: usize = 1024;
/// A call to a tool takes about this much beside its text.
const EVIDENCE_OVERHEAD_BYTES: usize = 256;

/// Estimates the memory of each turn, with any turns from before the window that it carries.
///
/// `turns` must hold whole sessions, each in order.
pub fn memory_of_each(turns: &[Turn]) -> Vec<usize> {
    let mut sizes = Vec::with_capacity(turns.len());
    for session in turns.chunk_by(Turn::same_session) {
        let mut last_instructions = None;
        for turn in session {
            let earlier_bytes: usize = turn.earlier.iter().map(memory_without_instructions).sum();
            let mut bytes = earlier_bytes + memory_without_instructions(turn);
            // Turns share instructions that have not changed.
            if let Some(text) = &turn.instructions
                && last_instructions != Some(text)
            {
                bytes += text.len();
                last_instructions = Some(text);
            }
            sizes.push(bytes);
        }
    }
    sizes
}

fn memory_without_instructions(turn: &Turn) -> usize {
    let text_bytes: usize = turn.texts().map(str::len).sum();
    let name_bytes: usize = turn.evidence.iter().map(|tool| tool.name.len()).sum();
    text_bytes + name_bytes + turn.evidence.len() * EVIDENCE_OVERHEAD_BYTES + TURN_OVERHEAD_BYTES
}

/// Skips a session's largest turns until the rest are within the limit.
pub(super) fn limit_session(session: &mut [Turn]) {
    // Skipping a turn can move the size of its instructions to the next, so this measures again.
    loop {
        let sizes = memory_of_each(session);
        let mut total: usize = sizes.iter().sum();
        if total <= MAX_SESSION_BYTES {
            return;
        }
        let mut largest_first: Vec<_> = (0..session.len()).collect();
        largest_first.retain(|position| !is_skipped(&session[*position]));
        if largest_first.is_empty() {
            return;
        }
        largest_first.sort_by_key(|position| Reverse((sizes[*position], *position)));
        for position in largest_first {
            session[position].skip_as_too_large();
            total -= sizes[position];
            total += memory_without_instructions(&session[position]);
            if total <= MAX_SESSION_BYTES {
                break;
            }
        }
    }
}

fn is_skipped(turn: &Turn) -> bool {
    turn.answer == Answer::Missing(NoAnswer::TooLarge) && turn.evidence.is_empty()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    fn turn_of(mebibytes: usize) -> Turn {
        Turn::example(&"x".repeat(mebibytes << 20), "ok")
    }

    fn skipped_after_limit(mut session: Vec<Turn>) -> Vec<usize> {
        limit_session(&mut session);
        assert!(memory_of_each(&session).iter().sum::<usize>() <= MAX_SESSION_BYTES);
        let positions = 0..session.len();
        positions.filter(|n| is_skipped(&session[*n])).collect()
    }

    #[test]
    fn the_largest_turns_are_skipped_and_of_equal_ones_the_latest() {
        let session = [6, 7, 0, 6, 6, 6, 6, 6, 1].map(turn_of);
        assert_eq!(skipped_after_limit(session.to_vec()), [1, 7]);
    }

    #[test]
    fn instructions_count_only_where_they_change() {
        let instructed = |text: &Arc<str>| Turn {
            instructions: Some(Arc::clone(text)),
            ..turn_of(0)
        };
        let texts: Vec<Arc<str>> = (0..6)
            .map(|n| n.to_string().repeat(6 << 20).into())
            .collect();
        assert_eq!(skipped_after_limit(vec![instructed(&texts[0]); 50]), [0; 0]);
        assert_eq!(
            skipped_after_limit(texts.iter().map(instructed).collect()),
            [5]
        );
    }
}
