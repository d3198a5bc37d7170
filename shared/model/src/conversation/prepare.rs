//! Makes turns, as a source gave them, ready to be stored and judged.

use std::sync::Arc;

use super::grounding::Grounding;
use super::instructions::add_policy;
use super::loops::measure_loops;
use super::masking::SessionMasker;
use super::size::limit_session;
use super::{ClosingVocabulary, Turn};
use crate::mask::MaskRules;

/// The settings that decide how turns are prepared.
#[derive(Clone, Debug, Default)]
pub struct Preparation<'a> {
    /// The rules by which personal data is masked. Without them, it is not.
    pub masking: Option<&'a MaskRules>,
    /// The words with which customers end a conversation.
    pub closings: ClosingVocabulary,
    /// The agent's business rules, which are added to its instructions.
    pub policy: Option<Arc<str>>,
}

/// Skips turns that are too large, measures each session, and masks its personal data.
///
/// `turns` must hold whole sessions, each in order.
pub fn prepare(turns: &mut [Turn], preparation: &Preparation) {
    if let Some(policy) = &preparation.policy {
        add_policy(turns, policy);
    }
    let mut masker = preparation.masking.map(SessionMasker::new);
    let mut grounding = Grounding::default();
    for session in turns.chunk_by_mut(Turn::same_session) {
        measure_loops(session);
        including_earlier(session, |whole| {
            for turn in whole.iter_mut().filter(|turn| turn.is_too_large()) {
                turn.skip_as_too_large();
            }
            preparation.closings.mark(whole);
            if let Some(masker) = &mut masker {
                masker.mask(whole);
            }
            // Masking can make a text longer.
            limit_session(whole);
            grounding.mark(whole);
        });
    }
}

/// Lets `change` see a session as one list, which begins with its turns from before the window.
fn including_earlier(session: &mut [Turn], change: impl FnOnce(&mut [Turn])) {
    if session[0].earlier.is_empty() {
        return change(session);
    }
    let mut whole = std::mem::take(&mut session[0].earlier);
    let earlier_count = whole.len();
    for turn in &mut whole {
        turn.instructions = None;
    }
    whole.extend_from_slice(session);
    change(&mut whole);
    for (turn, changed) in session.iter_mut().zip(whole.drain(earlier_count..)) {
        *turn = changed;
    }
    session[0].earlier = whole;
}
