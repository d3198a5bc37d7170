//! Marks the words that are labels, such as "data de nascimento" or `phoneNumber`.

use std::ops::Range;

use super::{Token, Tokens};
use crate::mask::vocabulary::{Class, Classes, Label, Phrase, Vocabulary};

/// What can stand between two words of a label, such as `_de_`, has at most this many tokens.
const MAX_LINK_TOKENS: usize = 3;
const LINKING_WORDS: Classes = Classes::of(&[Class::Particle, Class::Mine, Class::Yours]);

/// Sets the label of each word that is part of one.
pub fn mark(tokens: &mut Tokens, vocabulary: &Vocabulary) {
    let mut previous: Option<Range<usize>> = None;
    let mut position = 0;
    while position < tokens.list.len() {
        let Some((words, label)) = longest_label(tokens, position, vocabulary) else {
            position += 1;
            continue;
        };
        let head = previous.filter(|head| is_modifier_of(tokens, head.end, words.start));
        let head_label = head.and_then(|head| tokens[head.start].label);
        let label = in_context(tokens, &words, label, head_label, vocabulary);
        for word in words.clone() {
            tokens[word].label = Some(label);
        }
        position = words.end;
        previous = Some(words);
    }
}

fn longest_label(
    tokens: &Tokens,
    start: usize,
    vocabulary: &Vocabulary,
) -> Option<(Range<usize>, Label)> {
    if !tokens[start].is(Class::StartsLabel) {
        return None;
    }
    let mut phrases = vocabulary.get(tokens.text(start))?.phrases.iter();
    phrases.find_map(|phrase| Some((start..phrase_end(tokens, start, phrase)?, phrase.label)))
}

fn phrase_end(tokens: &Tokens, start: usize, phrase: &Phrase) -> Option<usize> {
    let mut end = start + 1;
    for word in &phrase.later_words {
        let next = skip_link(tokens, end);
        if tokens.text(next) != word || tokens.starts_sentence(next) {
            return None;
        }
        end = next + 1;
    }
    Some(end)
}

/// Returns the first position from `start` that holds no particle, possessive or joining symbol.
fn skip_link(tokens: &Tokens, start: usize) -> usize {
    let links = |token: &Token| token.is_any(LINKING_WORDS) || token.is_symbol("_-./'");
    let mut position = start;
    while position < start + MAX_LINK_TOKENS && links(&tokens[position]) {
        position += 1;
    }
    position
}

/// Returns whether the label at `start` only says more about the one that ends at `head_end`, as
/// the card does in "senha do cartão".
fn is_modifier_of(tokens: &Tokens, head_end: usize, start: usize) -> bool {
    let link = tokens.slice(head_end..start);
    skip_link(tokens, head_end) >= start && link.iter().any(|token| token.is(Class::Particle))
}

/// Returns what a label means among its neighbours.
fn in_context(
    tokens: &Tokens,
    words: &Range<usize>,
    label: Label,
    head: Option<Label>,
    vocabulary: &Vocabulary,
) -> Label {
    match (head, label) {
        (Some(head @ Label::Strong(_)), _) => head,
        (Some(head @ Label::Quantity), Label::Weak(_)) => head,
        (_, Label::Weak(_)) if belongs_to_a_thing(tokens, words, vocabulary) => Label::Reference,
        _ => label,
    }
}

/// Returns whether a label is about an order or a product, as in "código do pedido" or "plan name".
fn belongs_to_a_thing(tokens: &Tokens, words: &Range<usize>, vocabulary: &Vocabulary) -> bool {
    let is_thing = |position: usize| {
        let label = longest_label(tokens, position, vocabulary).map(|(_, label)| label);
        tokens[position].is(Class::Thing) || matches!(label, Some(Label::Reference | Label::Bill))
    };
    let has_underscore = tokens.before(words.start, 1).is_symbol("_");
    let before = words.start.wrapping_sub(1 + usize::from(has_underscore));
    let after = skip_link(tokens, words.end);
    let first = &tokens[words.start];
    let follows_thing = is_thing(before) && !first.starts_line && !first.is(Class::Mine);
    follows_thing || (is_thing(after) && !tokens.starts_sentence(after))
}
