//! Finds people's names in sentences. Each word of a name is a value of its own, so that "Maria"
//! has the same placeholder alone as it has in "Maria Souza".

use super::labels;
use crate::mask::Kind;
use crate::mask::hit::Hit;
use crate::mask::scan::{Origin, Text};
use crate::mask::tokens::{Case, Form, Token, Tokens};
use crate::mask::vocabulary::{Class, Classes, Label};

const MAX_WORDS: usize = 7;
/// "Da minha mãe" and "completo do titular" are the most that stands between a label and its verb.
const MAX_LINK_TOKENS: usize = 4;
/// A name that is asked for comes this early in the reply.
const MAX_REPLY_TOKENS: usize = 60;

/// The classes of the names that the vocabulary lists.
pub const COMMON: Classes = Classes::of(&[Class::GivenName, Class::Surname]);
/// The classes of the words that suggest a plan's, a product's or a company's name.
pub const OF_THINGS: Classes = Classes::of(&[Class::Thing, Class::Brand]);
/// A name after one of these is a place's.
const BEFORE_PLACE: Classes = Classes::of(&[Class::Saint, Class::StreetPrefix, Class::Thing]);
const CUES: Classes = Classes::of(&[
    Class::Introduction,
    Class::SelfNaming,
    Class::Person,
    Class::Title,
    Class::Greeting,
    Class::GivenName,
]);

pub fn find(text: Text, hits: &mut Vec<Hit>) {
    let tokens = text.tokens;
    for (label, words) in labels::each(tokens) {
        if label.kind() == Some(Kind::Name) {
            add(
                tokens,
                &after_label(text, label, words.start, words.end),
                hits,
            );
        }
    }
    let mut position = 0;
    while position < tokens.all().end {
        if !tokens[position].is_any(CUES) {
            position += 1;
            continue;
        }
        if let Some(end) = agents_own_name_end(text, position) {
            position = end;
            continue;
        }
        let name = at_cue(text, position);
        add(tokens, &name, hits);
        position = name.last().map_or(position, |last| *last) + 1;
    }
    if text
        .question()
        .is_some_and(|asked| asked.asks_for(Kind::Name))
    {
        add_replied(tokens, hits);
    }
}

/// Adds a hit for each word of a name.
pub fn add(tokens: &Tokens, name: &[usize], hits: &mut Vec<Hit>) {
    let words = name.iter();
    hits.extend(words.map(|word| Hit::of(tokens, *word..word + 1, Kind::Name)));
}

/// Returns the positions of the words of a name that begins at `start`, without its particles. If
/// it `is_certain` that one does, any word with a capital can be a part of it.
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

fn after_title(tokens: &Tokens, position: usize) -> usize {
    if !tokens[position].is(Class::Title) {
        return position;
    }
    position + 1 + usize::from(tokens[position + 1].is_symbol("."))
}

/// Returns where a name's next word would be, after any particle, initial or joining symbol.
pub fn next_word(tokens: &Tokens, word: usize) -> Option<usize> {
    for position in word + 1..=word + MAX_LINK_TOKENS {
        let token = &tokens[position];
        if token.is_break() {
            return None;
        }
        let is_initial =
            token.is_capitalised() && token.length() == 1 && tokens.text(position) != "i";
        let ends_initial = token.is_symbol(".") && tokens[position - 1].length() == 1;
        let is_joiner =
            token.is_symbol("-'_+.") && token.is_attached() && tokens[position + 1].is_attached();
        if !(token.is(Class::Particle) || is_initial || ends_initial || is_joiner) {
            return Some(position);
        }
    }
    None
}

fn is_name_word(
    tokens: &Tokens,
    position: usize,
    previous: Option<&Token>,
    is_certain: bool,
) -> bool {
    let word = &tokens[position];
    let is_date = word.is(Class::Month) && tokens[position + 1].is_number();
    if !word.is_word() || word.length() < 2 || is_date {
        return false;
    }
    let is_in_lower_case = previous.is_none_or(|previous| !previous.is_capitalised());
    if word.is_name_or_unknown() {
        return word.is_capitalised() || is_in_lower_case || word.is_any(COMMON);
    }
    if word.is_any(COMMON) || word.is(Class::OrdinaryName) {
        let is_key = word.label.is_some() && tokens[position + 1].is_symbol(":");
        let fits_here = previous.is_some() && word.is_any(COMMON) || is_certain;
        return !is_key && (word.is_capitalised() || (is_in_lower_case && fits_here));
    }
    is_certain && word.form == Form::Word(Case::Capital) && word.is_any(OF_THINGS)
}

/// Returns whether a name begins with a common given name, or has a common surname after another
/// word.
pub fn is_common(tokens: &Tokens, name: &[usize]) -> bool {
    let Some((first, rest)) = name.split_first() else {
        return false;
    };
    let is_surname = |word: &usize| tokens[*word].is(Class::Surname);
    let has_surname = tokens[*first].is_capitalised() && rest.iter().any(is_surname);
    tokens[*first].is(Class::GivenName) || has_surname
}

/// Returns whether a name begins with a common given name, and has another common name.
pub fn is_common_full_name(tokens: &Tokens, name: &[usize]) -> bool {
    let Some((first, rest)) = name.split_first() else {
        return false;
    };
    let is_sure =
        |word: &usize| tokens[*word].is_capitalised() || tokens[*word].is_name_or_unknown();
    let second = rest.iter().find(|word| tokens[**word].is_any(COMMON));
    let is_in_one_case = |second: &usize| rest[0] == *second || tokens[*second].is_capitalised();
    tokens[*first].is(Class::GivenName)
        && is_sure(first)
        && second.is_some_and(|second| is_sure(second) && is_in_one_case(second))
}

/// Returns whether nothing more is said in a name's clause, other than a number or another label.
pub fn ends_clause(tokens: &Tokens, name: &[usize]) -> bool {
    name.last().is_some_and(|last| {
        let next = &tokens[last + 1];
        tokens.ends_clause(last + 1) || next.is_number() || next.label.is_some()
    })
}

/// Reads the name in "meu nome é Ana" or "em nome de Ana", whose label is from `start` to `end`.
fn after_label(text: Text, label: Label, start: usize, end: usize) -> Vec<usize> {
    let tokens = text.tokens;
    let owner = tokens.before(start, 1);
    if is_agents_own(text.origin, owner) {
        return Vec::new();
    }
    let is_owned =
        |token: &Token| token.is(Class::Mine) || token.is(Class::Yours) || token.is(Class::Person);
    let mut is_persons = matches!(label, Label::Strong(_))
        || is_owned(owner)
        || tokens.before(start, 2).is_symbol("'");
    for position in end..=end + MAX_LINK_TOKENS {
        let token = &tokens[position];
        if token.is_break() {
            break;
        }
        if token.is(Class::Copula) || token.is_symbol(":") {
            let first = position + 1 + usize::from(tokens[position + 1].is_symbol(",:"));
            // "E" can be "é" without its accent, but is more often "and".
            let is_verb = !token.is(Class::Conjunction) && token.is_word();
            let is_customers = text.question().is_some();
            let name = read(tokens, first, is_persons && is_verb);
            let is_certain =
                is_persons && is_verb && (is_customers || tokens[first].is_capitalised());
            let is_typed = is_persons && is_customers && tokens[first].is_capitalised();
            return if is_certain || is_typed {
                name
            } else {
                if_plausible(text, name)
            };
        }
        is_persons |= is_owned(token);
        if !labels::is_filler(token) && !token.is_symbol("_,") {
            return if_plausible(text, read(tokens, position, false));
        }
    }
    Vec::new()
}

/// Returns whether a possessive makes a name the agent's own, which is a persona and not a person.
fn is_agents_own(origin: Origin, possessive: &Token) -> bool {
    match origin {
        Origin::Agent => possessive.is(Class::Mine),
        Origin::Instructions => possessive.is(Class::Yours) || possessive.is(Class::Mine),
        _ => false,
    }
}

/// Returns the end of "sou a Clara" if the agent says it at `position`.
fn agents_own_name_end(text: Text, position: usize) -> Option<usize> {
    let tokens = text.tokens;
    let is_introduction =
        tokens[position].is(Class::Introduction) || tokens[position].is(Class::SelfNaming);
    if !is_introduction || !matches!(text.origin, Origin::Agent) {
        return None;
    }
    let start = name_start(tokens, position);
    // In "falo com Maria Souza?", the name is the customer's.
    let is_other_person = tokens.text(start - 1).len() > 2
        && tokens[start - 1].is(Class::BeforeName)
        || tokens.text(start.saturating_sub(2)) == "com";
    if is_other_person {
        return None;
    }
    read(tokens, start, false).last().map(|last| last + 1)
}

/// Returns where a name would begin after the cue at `cue`, as in "aqui é a Ana".
fn name_start(tokens: &Tokens, cue: usize) -> usize {
    let is_link = |token: &Token| {
        token.is(Class::Copula) && !token.is(Class::Saint)
            || token.is(Class::BeforeName)
            || token.is_symbol(",(")
    };
    let mut position = cue + 1;
    while position < cue + MAX_LINK_TOKENS && is_link(&tokens[position]) {
        position += 1;
    }
    position
}

/// Reads the name that the word at `cue` begins or announces.
fn at_cue(text: Text, cue: usize) -> Vec<usize> {
    let tokens = text.tokens;
    let word = &tokens[cue];
    if word.is(Class::GivenName) {
        let name = read(tokens, cue, false);
        let before = tokens.before(cue, 1 + usize::from(tokens.before(cue, 1).is_symbol(".")));
        let is_place = before.is_any(BEFORE_PLACE) && !word.is_break();
        return if is_common_full_name(tokens, &name) && !is_place {
            name
        } else {
            Vec::new()
        };
    }
    if word.is(Class::Title) {
        let name = read(tokens, cue, false);
        let first = name.first().map(|first| &tokens[*first]);
        let is_name = first.is_some_and(|first| {
            !first.is_break() && (first.form == Form::Word(Case::Capital) || first.is_any(COMMON))
        });
        return if is_name && !tokens.before(cue, 1).is_number() {
            name
        } else {
            Vec::new()
        };
    }

    let start = name_start(tokens, cue);
    if tokens.slice(cue + 1..start + 1).iter().any(Token::is_break) {
        return Vec::new();
    }
    if word.is(Class::SelfNaming) {
        return read(tokens, start, true);
    }
    let name = read(tokens, start, false);
    if !word.is(Class::Greeting) {
        return if_plausible(text, name);
    }
    // A customer's greeting is to the agent's persona.
    let is_set_apart = tokens[start - 1].is_symbol(",") || tokens.starts_sentence(cue);
    let is_addressed = is_set_apart
        && tokens[start].form == Form::Word(Case::Capital)
        && name
            .last()
            .is_some_and(|last| tokens[last + 1].is_symbol(",.!?"));
    if matches!(text.origin, Origin::Agent) && (is_common(tokens, &name) || is_addressed) {
        name
    } else {
        Vec::new()
    }
}

/// Returns the name if it is a common one, or if a customer wrote it as several capitalised words.
/// Others write headings that way.
fn if_plausible(text: Text, name: Vec<usize>) -> Vec<usize> {
    let is_capitalised = |word: &usize| text.tokens[*word].form == Form::Word(Case::Capital);
    let is_typed = text.question().is_some() && name.len() > 1 && name.iter().all(is_capitalised);
    if is_typed || is_common(text.tokens, &name) {
        name
    } else {
        Vec::new()
    }
}

/// Adds the names in a reply to a request for one: the common ones, and the first clause that could
/// be nothing else.
fn add_replied(tokens: &Tokens, hits: &mut Vec<Hit>) {
    let mut has_name = false;
    let mut starts_clause = true;
    let mut position = 0;
    while position < tokens.all().end.min(MAX_REPLY_TOKENS) {
        let token = &tokens[position];
        starts_clause |= token.starts_line;
        let is_lead_in = !token.is_any(COMMON)
            && (labels::is_filler(token)
                || token.is(Class::Introduction)
                || token.is(Class::Greeting));
        if token.is_word() && starts_clause && !is_lead_in {
            let name = read(tokens, position, !has_name);
            let is_alone = ends_clause(tokens, &name)
                && name.last().is_some_and(|last| {
                    !tokens[last + 1].is_symbol("?@_")
                        && !(tokens[last + 1].is_number() && tokens[last + 1].is_attached())
                });
            if is_common(tokens, &name) || (is_alone && !has_name) {
                add(tokens, &name, hits);
                has_name = true;
                position = name[name.len() - 1];
            }
            starts_clause = false;
        }
        starts_clause |= token.is_symbol(",;.!") && !tokens[position + 1].is_attached()
            || token.is(Class::Conjunction);
        position += 1;
    }
}
