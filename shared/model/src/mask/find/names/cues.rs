//! Finds names in sentences, by the words that announce them and by the question before them.

use std::ops::Range;

use super::{COMMON, add, ends_clause, is_common, mentions, read};
use crate::mask::Kind;
use crate::mask::find::labels;
use crate::mask::hit::Hit;
use crate::mask::scan::{Origin, Text};
use crate::mask::tokens::{Case, Form, Token, Tokens};
use crate::mask::vocabulary::{Class, Classes, Label};

/// "Completo da minha mãe" is the most that stands between a cue and its verb or name.
const MAX_LINK_TOKENS: usize = 4;
/// A name that is asked for comes this early in the reply.
const MAX_REPLY_TOKENS: usize = 60;

const OWNERS: Classes = Classes::of(&[Class::Mine, Class::Yours, Class::Person]);
const INTRODUCTIONS: Classes = Classes::of(&[Class::Introduction, Class::SelfNaming]);
const CUES: Classes = Classes::of(&[
    Class::Introduction,
    Class::SelfNaming,
    Class::Person,
    Class::Title,
    Class::Greeting,
    Class::Acknowledgement,
    Class::GivenName,
]);

/// The positions of a name's words. It is empty where there is no name.
type Name = Vec<usize>;

pub fn find(text: Text, hits: &mut Vec<Hit>) {
    let tokens = text.tokens;
    for (label, words) in labels::each(tokens) {
        if label.kind() == Some(Kind::Name) {
            add(tokens, &after_label(text, label, words), hits);
        }
    }
    let mut position = 0;
    while position < tokens.all().end {
        if tokens[position].is_any(CUES) || mentions::can_begin(&tokens[position]) {
            let name = at_cue(text, position);
            if !introduces_the_agent(text, position) {
                add(tokens, &name, hits);
            }
            position = name.last().map_or(position, |last| *last);
        }
        position += 1;
    }
    if text.is_reply_with(Kind::Name) {
        add_replied(tokens, hits);
    }
}

/// Reads the name in "meu nome é Ana" or "em nome de Ana".
fn after_label(text: Text, label: Label, words: Range<usize>) -> Name {
    let tokens = text.tokens;
    let owner = tokens.before(words.start, 1);
    if is_the_agents(text.origin, owner) {
        return Name::new();
    }
    let has_apostrophe = tokens.before(words.start, 2).is_symbol("'");
    let mut is_persons =
        matches!(label, Label::Strong(_)) || owner.is_any(OWNERS) || has_apostrophe;
    for position in words.end..=words.end + MAX_LINK_TOKENS {
        let token = &tokens[position];
        if token.is_break() {
            break;
        }
        if token.is(Class::Copula) || token.is_symbol(":") {
            return after_verb(text, position, is_persons);
        }
        if !labels::is_filler(token) && !token.is_symbol("_,") {
            return if_plausible(text, read(tokens, position, false));
        }
        is_persons |= token.is_any(OWNERS);
    }
    Name::new()
}

fn after_verb(text: Text, verb: usize, is_persons: bool) -> Name {
    let tokens = text.tokens;
    let start = verb + 1 + usize::from(tokens[verb + 1].is_symbol(",:"));
    // "E" can be "é" without its accent, but is more often "and".
    let is_clear = tokens[verb].is_word() && !tokens[verb].is(Class::Conjunction);
    let has_capital = tokens[start].is_capitalised();
    let is_name = match text.origin {
        Origin::Customer(_) => is_clear || has_capital,
        _ => is_clear && has_capital,
    };
    if is_persons && is_name {
        read(tokens, start, true)
    } else {
        if_plausible(text, read(tokens, start, false))
    }
}

/// Returns whether a possessive makes a name the agent's own, which is a persona and not a person.
fn is_the_agents(origin: Origin, possessive: &Token) -> bool {
    match origin {
        Origin::Agent => possessive.is(Class::Mine),
        Origin::Instructions => possessive.is(Class::Yours) || possessive.is(Class::Mine),
        _ => false,
    }
}

/// Returns whether the agent says "sou a Clara" at `cue`. In "falo com a Maria?", it names someone
/// else.
fn introduces_the_agent(text: Text, cue: usize) -> bool {
    let tokens = text.tokens;
    matches!(text.origin, Origin::Agent)
        && tokens[cue].is_any(INTRODUCTIONS)
        && !tokens[cue + 1].is(Class::With)
}

/// Reads the name that the word at `cue` begins or announces.
fn at_cue(text: Text, cue: usize) -> Name {
    let tokens = text.tokens;
    let word = &tokens[cue];
    if word.is(Class::GivenName) || !word.is_any(CUES) {
        return mentions::read_at(text, cue);
    }
    if word.is(Class::Title) {
        return after_title(tokens, cue);
    }
    let Some(start) = name_start(tokens, cue) else {
        return Name::new();
    };
    if word.is(Class::SelfNaming) {
        read(tokens, start, true)
    } else if word.is(Class::Greeting) || word.is(Class::Acknowledgement) {
        after_greeting(text, cue, start)
    } else {
        after_person(text, cue, start)
    }
}

/// Reads the name in "minha mãe, Ana" or "sou a Ana".
fn after_person(text: Text, cue: usize, start: usize) -> Name {
    let tokens = text.tokens;
    let name = read(tokens, start, false);
    let Some(last) = name.last() else {
        return name;
    };
    let is_name = match text.origin {
        Origin::Customer(_) => {
            let has_capital = tokens[start].form == Form::Word(Case::Capital);
            let is_introduced = tokens[cue].is(Class::Introduction) && ends_clause(tokens, &name);
            let is_relative = tokens.before(cue, 1).is(Class::Mine);
            has_capital && (is_introduced || is_relative)
        }
        // A heading such as "Passenger Contact Details" has no word in lower case.
        Origin::Tool(_) | Origin::Agent => {
            let after = &tokens[last + 1];
            let goes_on = after.form == Form::Word(Case::Lower) && !after.is_break();
            let is_note = goes_on && matches!(text.origin, Origin::Tool(_));
            is_several_capitalised(tokens, &name) && (is_note || !tokens[cue].is_capitalised())
        }
        Origin::Instructions | Origin::Tag => false,
    };
    if is_name {
        name
    } else {
        if_plausible(text, name)
    }
}

/// Returns where a name would begin after its cue, as in "aqui é a Ana".
fn name_start(tokens: &Tokens, cue: usize) -> Option<usize> {
    const LINKS: Classes = Classes::of(&[Class::Copula, Class::Article, Class::With]);
    for position in cue + 1..=cue + MAX_LINK_TOKENS {
        let token = &tokens[position];
        let is_signature =
            tokens[cue].is(Class::Introduction) && tokens[position - 1].is_symbol(",");
        if (token.is_break() && !is_signature) || token.is(Class::Saint) {
            return None;
        }
        if !token.is_any(LINKS) && !token.is_symbol(",(") {
            return Some(position);
        }
    }
    None
}

fn after_title(tokens: &Tokens, title: usize) -> Name {
    let name = read(tokens, title, false);
    let Some(first) = name.first().map(|first| &tokens[*first]) else {
        return name;
    };
    let is_name = first.form == Form::Word(Case::Capital) || first.is_any(COMMON);
    // "Ms" is also a unit.
    let follows_number = tokens.before(title, 1).is_number();
    name_if(is_name && !first.is_break() && !follows_number, name)
}

/// Reads the name in the agent's "Obrigado, Ana!". A customer's greeting is to the agent's persona.
fn after_greeting(text: Text, greeting: usize, start: usize) -> Name {
    let tokens = text.tokens;
    if !matches!(text.origin, Origin::Agent) {
        return Name::new();
    }
    let name = read(tokens, start, false);
    let Some(last) = name.last() else {
        return name;
    };
    let is_set_apart = tokens[start - 1].is_symbol(",") || tokens.starts_sentence(greeting);
    let is_addressed = is_set_apart
        && tokens[greeting].is(Class::Greeting)
        && tokens[start].form == Form::Word(Case::Capital)
        && tokens[last + 1].is_symbol(",.!?");
    name_if(is_addressed || is_common(tokens, &name), name)
}

/// Returns the name if it is a common one, or if a customer wrote it as several capitalised words.
/// Others write headings that way.
fn if_plausible(text: Text, name: Name) -> Name {
    let is_typed = text.question().is_some() && is_several_capitalised(text.tokens, &name);
    name_if(is_typed || is_common(text.tokens, &name), name)
}

fn is_several_capitalised(tokens: &Tokens, name: &[usize]) -> bool {
    let has_capital = |word: &usize| tokens[*word].form == Form::Word(Case::Capital);
    name.len() > 1 && name.iter().all(has_capital)
}

fn name_if(is_name: bool, name: Name) -> Name {
    if is_name { name } else { Name::new() }
}

/// Adds the names in a reply to a request for one. They are the common ones, and a clause that
/// could be nothing else if it is capitalised or comes first.
fn add_replied(tokens: &Tokens, hits: &mut Vec<Hit>) {
    let mut is_first_clause = true;
    let mut starts_clause = true;
    for position in tokens.all().take(MAX_REPLY_TOKENS) {
        let token = &tokens[position];
        starts_clause |= token.starts_line;
        if starts_clause && token.is_word() && !is_lead_in(token) {
            let name = read(tokens, position, is_first_clause);
            let stands_out = is_first_clause || is_several_capitalised(tokens, &name);
            if is_common(tokens, &name) || (stands_out && is_whole_clause(tokens, &name)) {
                add(tokens, &name, hits);
            }
            // A clause such as "CPF 123" gives something else that was asked for.
            is_first_clause &= token.label.is_some();
            starts_clause = false;
        }
        let is_punctuation = token.is_symbol(",;.!") && !tokens[position + 1].is_attached();
        starts_clause |= is_punctuation || token.is(Class::Conjunction);
    }
}

fn is_lead_in(word: &Token) -> bool {
    let leads = labels::is_filler(word) || word.is_any(INTRODUCTIONS) || word.is(Class::Greeting);
    leads && !word.is_any(COMMON)
}

/// Returns whether a name is all of its clause, and is not a question or part of a code.
fn is_whole_clause(tokens: &Tokens, name: &[usize]) -> bool {
    let Some(next) = name.last().map(|last| &tokens[last + 1]) else {
        return false;
    };
    let goes_on = next.is_symbol("?@_") || (next.is_number() && next.is_attached());
    ends_clause(tokens, name) && !goes_on
}
