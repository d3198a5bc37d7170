//! Picks the customer's message among the arguments of a function that was traced.

use serde_json::Value;

use super::{Context, Logged, Shapes, is_prose};

impl Shapes<'_> {
    /// Picks the message among a function's arguments, if one of them is likelier than the rest.
    pub(super) fn in_arguments(
        &self,
        arguments: &[Value],
        context: Context,
        depth: usize,
    ) -> Option<Logged> {
        let mut candidates = Vec::new();
        for argument in arguments {
            if let Some(found) = self.unwrap(argument, context, depth + 1) {
                candidates.push((likelihood(argument, &found, context), found));
            }
        }
        candidates.sort_by_key(|(likelihood, _)| *likelihood);
        let (best, mut found) = candidates.pop()?;
        let is_tied = candidates.last().is_some_and(|(next, _)| *next == best);
        let has_unread_sibling = candidates.len() + 1 < arguments.len();
        let is_only_an_id = best == Likelihood::Id && has_unread_sibling;
        let others = candidates.iter().filter_map(|(_, other)| other.message());
        found.alternatives = others.map(|other| other.text().into_owned()).collect();
        (!is_tied && !is_only_an_id).then_some(found)
    }
}

/// How much an argument looks like the customer's message. A later variant looks more so.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Likelihood {
    Placeholder,
    Id,
    History,
    Word,
    Sentence,
    /// It is under a message's key, or has the customer's role.
    Named,
}

fn likelihood(argument: &Value, found: &Logged, context: Context) -> Likelihood {
    let Some(message) = found.message() else {
        return Likelihood::Placeholder;
    };
    let text = message.text();
    let is_list_of_pairs = argument[0].is_array() && !found.has_roles;
    if found.ends_with_answer() || is_list_of_pairs {
        Likelihood::History
    } else if found.has_roles || argument.is_object() {
        Likelihood::Named
    } else if is_id(&text, context) {
        Likelihood::Id
    } else if is_prose(&text) {
        Likelihood::Sentence
    } else {
        Likelihood::Word
    }
}

/// Returns whether a text is one of the trace's ids, or looks like an id.
pub fn is_id(text: &str, context: Context) -> bool {
    context.known_ids.contains(&text) || looks_like_id(text)
}

/// Returns whether a text is one word that mixes letters with digits or dashes.
pub fn looks_like_id(text: &str) -> bool {
    let is_id_character = |c: char| c.is_ascii_digit() || matches!(c, '_' | '-' | '@');
    let is_mixed = text.contains(is_id_character) && text.contains(char::is_alphabetic);
    is_mixed && !text.contains(char::is_whitespace)
}
