//! Reads people's names. Each word of a name is a value of its own, so that "Maria" has the same
//! placeholder alone as it has in "Maria Souza".

mod cues;
mod mentions;

pub use self::cues::find;
use crate::mask::Kind;
use crate::mask::hit::Hit;
use crate::mask::tokens::{Case, Form, Token, Tokens};
use crate::mask::vocabulary::{Class, Classes};

const MAX_WORDS: usize = 7;
/// "A. de" is the most that stands between two words of a name.
const MAX_LINK_TOKENS: usize = 4;

/// The classes of the names that the vocabulary lists.
pub const COMMON: Classes = Classes::of(&[Class::GivenName, Class::Surname]);
/// The classes of the words that suggest a plan's, a product's or a company's name.
pub const OF_THINGS: Classes = Classes::of(&[Class::Thing, Class::Brand]);

/// Adds a hit for each word of a name.
pub fn add(tokens: &Tokens, name: &[usize], hits: &mut Vec<Hit>) {
    for word in name {
        hits.push(Hit::of(tokens, *word..word + 1, Kind::Name));
    }
}

/// Returns the positions of the words of a name that begins at `start`, without its particles. If
/// it `is_certain` that one does, more words can be a part of it.
pub fn read(tokens: &Tokens, start: usize, is_certain: bool) -> Vec<usize> {
    let mut name: Vec<usize> = Vec::new();
    let mut position = after_title(tokens, start);
    while name.len() < MAX_WORDS {
        let previous = name.last().map(|last| &tokens[*last]);
        if !is_name_word(tokens, position, previous, is_certain) {
            break;
        }
        name.push(position);
        match next_word(tokens, position) {
            Some(next) => position = next,
            None => break,
        }
    }
    name
}

/// Returns the positions of the common surnames that follow a word which is known to be a name.
pub fn surnames_after(tokens: &Tokens, word: usize) -> Vec<usize> {
    let later = read(tokens, word, true).into_iter().skip(1);
    let is_surname = |word: &usize| tokens[*word].is(Class::Surname);
    let mut surnames: Vec<_> = later.take_while(is_surname).collect();
    // In "maria dias depois", the surname is an everyday word.
    if !surnames
        .iter()
        .any(|word| tokens[*word].is_name_or_unknown())
    {
        surnames.clear();
    }
    surnames
}

fn after_title(tokens: &Tokens, position: usize) -> usize {
    if !tokens[position].is(Class::Title) {
        return position;
    }
    position + 1 + usize::from(tokens[position + 1].is_symbol("."))
}

/// Returns where a name's next word would be, after any particle, initial or joining symbol.
pub fn next_word(tokens: &Tokens, word: usize) -> Option<usize> {
    for position in word + 1..=word + MAX_LINK_TOKENS {
        if tokens[position].is_break() {
            return None;
        }
        if !is_link(tokens, position) {
            return Some(position);
        }
    }
    None
}

fn is_link(tokens: &Tokens, position: usize) -> bool {
    let token = &tokens[position];
    if token.is_word() {
        let is_initial = token.length() == 1 && tokens.text(position) != "i";
        return token.is(Class::Particle) || (is_initial && token.is_capitalised());
    }
    let ends_initial = token.is_symbol(".") && tokens[position - 1].length() == 1;
    let is_inside_word = token.is_attached() && tokens[position + 1].is_attached();
    // Airlines write "SOUZA/MARIA".
    let is_upper = |word: usize| tokens[word].form == Form::Word(Case::Upper);
    let follows_surname = token.is_symbol("/")
        && is_upper(position - 1)
        && is_upper(position + 1)
        && tokens[position + 1].is(Class::GivenName);
    ends_initial || follows_surname || (is_inside_word && token.is_symbol("-'_+."))
}

fn is_name_word(
    tokens: &Tokens,
    position: usize,
    previous: Option<&Token>,
    is_certain: bool,
) -> bool {
    let word = &tokens[position];
    let next = &tokens[position + 1];
    let is_date = word.is(Class::Month) && next.is_number();
    let is_key = word.label.is_some() && next.is_symbol(":");
    if !word.is_word() || word.length() < 2 || is_date || is_key {
        return false;
    }
    // Someone who began the name with a capital would not go on without one.
    let follows_capital = previous.is_some_and(Token::is_capitalised);
    if word.is_name_or_unknown() {
        return word.is_capitalised() || !follows_capital || word.is_any(COMMON);
    }
    if word.is_any(COMMON) || word.is(Class::OrdinaryName) {
        let is_expected = is_certain || (previous.is_some() && word.is_any(COMMON));
        return word.is_capitalised() || (is_expected && !follows_capital);
    }
    is_certain && word.form == Form::Word(Case::Capital) && word.is_any(OF_THINGS)
}

/// Returns whether a name begins with a common given name, or has a common surname after a
/// capitalised word.
pub fn is_common(tokens: &Tokens, name: &[usize]) -> bool {
    let Some((first, rest)) = name.split_first() else {
        return false;
    };
    let has_surname = rest.iter().any(|word| tokens[*word].is(Class::Surname));
    tokens[*first].is(Class::GivenName) || (has_surname && tokens[*first].is_capitalised())
}

/// Returns whether a name is a common given name and another common name, and so is a person's
/// wherever it stands.
pub fn is_common_full_name(tokens: &Tokens, name: &[usize]) -> bool {
    let [first, second, later @ ..] = name else {
        return false;
    };
    let is_surely_common = |position: &usize| {
        let word = &tokens[*position];
        word.is_any(COMMON) && (word.is_capitalised() || word.is_name_or_unknown())
    };
    let mut later = later.iter().filter(|word| tokens[**word].is_capitalised());
    tokens[*first].is(Class::GivenName)
        && is_surely_common(first)
        && (is_surely_common(second) || later.any(is_surely_common))
}

/// Returns whether each word is a common name or an unknown word, which "João Pessoa"'s are not.
pub fn has_only_names(tokens: &Tokens, name: &[usize]) -> bool {
    let mut words = name.iter().map(|word| &tokens[*word]);
    words.all(|word| word.is_name_or_unknown() || word.is_any(COMMON))
}

/// Returns whether nothing more is said in a name's clause, other than a number or another label.
pub fn ends_clause(tokens: &Tokens, name: &[usize]) -> bool {
    let Some(last) = name.last() else {
        return false;
    };
    let next = &tokens[last + 1];
    tokens.ends_clause(last + 1) || next.is_number() || next.label.is_some()
}
