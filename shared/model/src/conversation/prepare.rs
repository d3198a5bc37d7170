//! Makes turns, as a source gave them, ready to be stored and judged.

use std::sync::Arc;

use super::grounding::Grounding;
use super::instructions::add_policy;
use super::loops::measure_loops;
use super::{Answer, ClosingVocabulary, Dimension, INTERACTION_KEY, SESSION_KEY, Turn};
use crate::mask::Masker;

/// The identity key whose value is known to identify the customer, whatever its shape.
const CUSTOMER_KEY: &str = "customer_key";

/// The settings that decide how turns are prepared.
#[derive(Clone, Debug, Default)]
pub struct Preparation {
    /// Whether personal data is masked.
    pub mask: bool,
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
    let mut grounding = Grounding::default();
    for session in turns.chunk_by_mut(Turn::same_session) {
        measure_loops(session);
        including_earlier(session, |whole| {
            for turn in whole.iter_mut().filter(|turn| turn.is_too_large()) {
                turn.skip_as_too_large();
            }
            preparation.closings.mark(whole);
            if preparation.mask {
                mask_session(whole);
            }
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

/// Replaces personal data, with the same placeholder for the same value throughout the session.
fn mask_session(session: &mut [Turn]) {
    let mut masker = Masker::default();
    for turn in session.iter() {
        let identity = turn.identity.values().map(String::as_str);
        for text in turn.texts().chain(identity) {
            masker.learn(text);
        }
    }
    for turn in session.iter() {
        if let Some(customer) = turn.identity.get(CUSTOMER_KEY) {
            masker.learn_customer(customer);
        }
    }
    for turn in session {
        mask_turn(turn, &mut masker);
    }
}

fn mask_turn(turn: &mut Turn, masker: &mut Masker) {
    if let Some(instructions) = &mut turn.instructions {
        *instructions = masker.mask(instructions).into();
    }
    turn.user = masker.mask(&turn.user);
    for evidence in &mut turn.evidence {
        evidence.name = masker.mask(&evidence.name);
        evidence.arguments = masker.mask(&evidence.arguments);
        evidence.text = masker.mask(&evidence.text);
    }
    if let Answer::Delivered(text) = &mut turn.answer {
        *text = masker.mask(text);
    }
    // An intent can be free text that quotes the customer.
    let intent = turn.intent().map(|intent| masker.mask(intent));
    turn.dimensions.set(Dimension::INTENT, intent);
    for (key, value) in &mut turn.identity {
        if key != INTERACTION_KEY && key != SESSION_KEY {
            *value = masker.mask_identifier(value);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_identity(mut turn: Turn, identity: &[(&str, &str)]) -> Turn {
        for (key, value) in identity {
            turn.identity.insert(key.to_string(), value.to_string());
        }
        turn
    }

    #[test]
    fn the_customers_own_number_is_masked_whatever_its_shape() {
        let turn = Turn::example("falo do 1133334444, compra 2233334444", "");
        let identity = [
            ("customer_key", "1133334444"),
            ("contract_key", "2233334444"),
        ];
        let mut session = [with_identity(turn, &identity)];
        mask_session(&mut session);
        assert_eq!(session[0].user, "falo do [ID_1], compra 2233334444");
    }

    #[test]
    fn masking_spares_the_exported_ids_and_links_equal_values() {
        let identity = [
            (SESSION_KEY, "5511900000001"),
            ("customer_key", "5511900000001"),
            ("account_key", "30001311"),
        ];
        let mut session = [
            with_identity(Turn::example("é 1133334444", "Anotado."), &identity),
            Turn::example("e o (11) 90000-0001?", "Ligo no telefone 11 3333-4444."),
        ];
        mask_session(&mut session);
        assert_eq!(session[0].identity[SESSION_KEY], "5511900000001");
        assert_eq!(session[0].identity["customer_key"], "[PHONE_1]");
        assert_eq!(session[0].identity["account_key"], "[ID_1]");
        assert_eq!(session[1].user, "e o [PHONE_1]?");
        // Ten bare digits could be anything, but a later turn shows that these are a phone number.
        assert_eq!(session[0].user, "é [PHONE_2]");
        assert_eq!(
            session[1].answer.text(),
            Some("Ligo no telefone [PHONE_2].")
        );
    }
}
