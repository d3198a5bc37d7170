//! Finds the hits in the value of a personal field. A value must also look like its kind, so that
//! `"phone": null` and `"senha": "expirada"` stay as they are.

use std::ops::Range;

use super::keys::{Key, Meaning};
use super::parser::{Field, Style};
use super::{Context, Owner};
use crate::mask::Kind;
use crate::mask::find::{addresses, codes, dates, names, numbers};
use crate::mask::hit::{Certainty, Hit, Reach};
use crate::mask::rules::Treatment;
use crate::mask::scan::Text;
use crate::mask::tokens::{Case, Form, Token, Tokens};
use crate::mask::vocabulary::{Class, Label};

/// A value with more words than this is a sentence about its key.
const MAX_VALUE_WORDS: usize = 8;
/// A coordinate with fewer decimals gives only the city.
const MIN_COORDINATE_DECIMALS: usize = 2;

/// Adds the hits in one field's value.
pub fn find(text: Text, field: &Field, key: &Key, context: &Context, hits: &mut Vec<Hit>) {
    let value = field.value.clone();
    if value.is_empty() {
        return;
    }
    let tokens = text.tokens;
    let is_exact = field.style != Style::Open;
    let first_new = hits.len();
    match key.meaning {
        Meaning::Person => names::add(tokens, &persons_name(tokens, field), hits),
        Meaning::Unknown => names::add(tokens, &unannounced_name(tokens, field, context), hits),
        Meaning::Labelled(Label::Weak(Kind::Name)) => {
            names::add(tokens, &bare_name(tokens, field, context), hits);
        }
        Meaning::Labelled(Label::Strong(Kind::Name))
        | Meaning::Own(Treatment::Mask(Kind::Name)) => {
            names::add(tokens, &stated_name(tokens, field), hits);
        }
        Meaning::Own(Treatment::Mask(kind)) => add_own(tokens, field, kind, hits),
        Meaning::Labelled(Label::Strong(Kind::Address) | Label::Weak(Kind::Address)) => {
            if key.classes.contains(Class::District) {
                addresses::add_district(tokens, value, hits);
            } else {
                addresses::add_value(tokens, value, is_exact, hits);
            }
        }
        Meaning::Labelled(Label::Strong(Kind::Location) | Label::Weak(Kind::Location)) => {
            add_coordinates(tokens, value, hits);
        }
        // A table's cell with spaces describes the password, and does not hold it.
        Meaning::Labelled(Label::Strong(Kind::Secret)) if is_described(tokens, field) => {}
        Meaning::Labelled(label) if is_exact => add_exact(text, value, label, hits),
        _ => {}
    }
    if can_name_a_holder(key) && hits.len() == first_new {
        names::add(tokens, &persons_name(tokens, field), hits);
    }
    if is_exact {
        for hit in &mut hits[first_new..] {
            hit.certainty = Certainty::Stated;
        }
    }
}

/// Returns whether a key can hold a person as well as a number, as `account_holder` can.
fn can_name_a_holder(key: &Key) -> bool {
    use Kind::{Account, Card, Document, Phone, Pix};
    let is_held = matches!(key.kind(), Some(Account | Card | Document | Phone | Pix));
    is_held && key.classes.contains(Class::Person)
}

fn is_described(tokens: &Tokens, field: &Field) -> bool {
    let later = tokens.slice(field.value.start + 1..field.value.end);
    field.style == Style::Cell && later.iter().any(|token| token.spaces > 0)
}

fn add_exact(text: Text, value: Range<usize>, label: Label, hits: &mut Vec<Hit>) {
    let tokens = text.tokens;
    let content = tokens.slice(value.clone());
    let has_digits = content.iter().any(Token::is_number);
    let has_letters = content.iter().any(Token::is_word);
    match label {
        _ if label.kind().is_none() || is_empty_or_status(tokens, &value) => {}
        Label::Strong(Kind::BirthDate) | Label::Weak(Kind::BirthDate) => {
            let mut starts = value.clone();
            match starts.find_map(|start| dates::read(text, start)) {
                Some(date) => hits.push(date.hit(tokens)),
                None if has_digits && label == Label::Strong(Kind::BirthDate) => {
                    hits.push(Hit::of(tokens, value, Kind::BirthDate).reaching(Reach::Nowhere));
                }
                None => {}
            }
        }
        Label::Strong(kind @ (Kind::Secret | Kind::Code)) if has_digits || kind == Kind::Secret => {
            hits.push(Hit::of(tokens, value, kind));
        }
        Label::Strong(Kind::User) if codes::could_be_user_name(tokens, value.clone()) => {
            hits.push(Hit::of(tokens, value, Kind::User));
        }
        Label::Strong(Kind::User | Kind::Email) => {}
        Label::Strong(kind) | Label::Weak(kind) if has_letters && has_digits => {
            match in_exponent_form(text, &value) {
                Some(digits) => {
                    let key = numbers::key_of(&digits).to_owned();
                    hits.push(Hit::with_key(tokens.span(value), kind, key));
                }
                None => codes::add_each(tokens, value, label, hits),
            }
        }
        _ => {}
    }
}

/// Adds the value of a team's own key, whatever it looks like.
fn add_own(tokens: &Tokens, field: &Field, kind: Kind, hits: &mut Vec<Hit>) {
    let mut value = field.value.clone();
    while !value.is_empty()
        && field.style == Style::Open
        && !tokens[value.end - 1].is_alphanumeric()
    {
        value.end -= 1;
    }
    let content = tokens.slice(value.clone());
    let is_constant = field.style == Style::Bare && tokens[value.start].is_word();
    let is_masked = content.iter().any(|token| token.form == Form::Placeholder);
    if content.iter().any(Token::is_alphanumeric) && !is_constant && !is_masked {
        hits.push(Hit::of(tokens, value, kind));
    }
}

/// Returns whether a value is blanked out, masked already, a constant, a status or a sentence.
fn is_empty_or_status(tokens: &Tokens, value: &Range<usize>) -> bool {
    let content = tokens.slice(value.clone());
    let has = |test: fn(&Token) -> bool| content.iter().any(test);
    let spaces = content[1..].iter().filter(|token| token.spaces > 0).count();
    !has(Token::is_alphanumeric)
        || has(|token| token.form == Form::Placeholder)
        || spaces >= MAX_VALUE_WORDS
        || (has(|token| token.is(Class::Everyday))
            && !has(|token| token.is_number() || token.is_name_or_unknown()))
}

/// Reads `5.2998224725e10`, as a spreadsheet or pandas can write a long number.
fn in_exponent_form(text: Text, value: &Range<usize>) -> Option<String> {
    let written = &text.source[text.tokens.span(value.clone())];
    let number: f64 = written.parse().ok()?;
    (written.contains('.') && number.fract() == 0.0).then(|| format!("{number:.0}"))
}

fn add_coordinates(tokens: &Tokens, value: Range<usize>, hits: &mut Vec<Hit>) {
    for start in value {
        if let Some(range) = numbers::coordinate(tokens, start, MIN_COORDINATE_DECIMALS) {
            hits.push(Hit::of(tokens, range, Kind::Location));
        }
    }
}

/// Returns the words of a value that is known to be a name.
fn stated_name(tokens: &Tokens, field: &Field) -> Vec<usize> {
    let value = field.value.clone();
    let mut words: Vec<_> = value
        .clone()
        .filter(|word| tokens[*word].is_word())
        .collect();
    if field.style == Style::Open || words.len() > MAX_VALUE_WORDS {
        let name = names::read(tokens, value.start, true);
        let is_sure = names::is_common(tokens, &name) || names::ends_clause(tokens, &name);
        return if is_sure { name } else { Vec::new() };
    }
    let is_alone = value.len() == 1;
    if is_no_name(tokens.slice(value)) {
        return Vec::new();
    }
    words.retain(|word| {
        let word = &tokens[*word];
        let is_link = word.is(Class::Particle) || word.is(Class::Title);
        word.length() > 1 && (is_alone || !is_link)
    });
    words
}

/// Returns whether a value only says that there is no name, as `null` and "não informado" do.
fn is_no_name(value: &[Token]) -> bool {
    let could_be_name = |word: &Token| word.is_name_or_unknown() || word.is_any(names::COMMON);
    // "So" and "He" are surnames.
    let is_short = matches!(value, [word] if word.length() <= 2);
    value[0].is(Class::Everyday) && !is_short && !value.iter().any(could_be_name)
}

/// Returns the words of a value that is a person, if it is given as a name.
fn persons_name(tokens: &Tokens, field: &Field) -> Vec<usize> {
    let name = names::read(tokens, field.value.start, false);
    let is_exact = field.style != Style::Open;
    let fills_value = name.last().is_some_and(|last| last + 1 == field.value.end);
    let is_name = match *name {
        [] => false,
        [word] => is_exact && fills_value && tokens[word].form == Form::Word(Case::Capital),
        _ => (is_exact && fills_value) || is_whole_value(tokens, field, &name),
    };
    if is_name || names::is_common(tokens, &name) {
        name
    } else {
        Vec::new()
    }
}

/// Returns the words of a value whose key says nothing, such as `pago_por`, if they are a full
/// name.
fn unannounced_name(tokens: &Tokens, field: &Field, context: &Context) -> Vec<usize> {
    let is_of_a_thing = context.owner == Owner::Thing || context.is_commercial;
    if is_of_a_thing || !tokens[field.value.start].is_capitalised() {
        return Vec::new();
    }
    let name = names::read(tokens, field.value.start, false);
    let is_full_name = name.len() > 1 && names::is_common(tokens, &name);
    if is_full_name && names::has_only_names(tokens, &name) && is_whole_value(tokens, field, &name)
    {
        name
    } else {
        Vec::new()
    }
}

/// Returns the words of the value of `name` or `nome`, if that is a person's and not a thing's.
fn bare_name(tokens: &Tokens, field: &Field, context: &Context) -> Vec<usize> {
    let name = names::read(tokens, field.value.start, false);
    let is_common = names::is_common(tokens, &name);
    let content = tokens.slice(field.value.clone());
    let is_like_a_thing = |token: &Token| {
        token.form == Form::Digits || token.is_symbol("_/") || token.is_any(names::OF_THINGS)
    };
    let could_be_person = match field.style {
        Style::Open => names::ends_clause(tokens, &name),
        _ => !content.iter().any(is_like_a_thing),
    };
    let is_person = match (context.owner, context.tool_owner) {
        _ if context.has_document => is_common || could_be_person,
        (Owner::Thing, _) => names::is_common_full_name(tokens, &name),
        (Owner::Person, _) => is_common || could_be_person,
        _ if context.is_commercial => names::is_common_full_name(tokens, &name),
        _ if is_common => could_be_person || name.len() > 1,
        (_, Owner::Thing) => false,
        (_, Owner::Person) => could_be_person,
        _ if context.has_contact || context.has_address => could_be_person,
        _ => !context.has_amount && name.len() > 1 && is_whole_value(tokens, field, &name),
    };
    if is_person {
        stated_name(tokens, field)
    } else {
        Vec::new()
    }
}

/// Returns whether a name is in capitals, and is all that a field holds.
fn is_whole_value(tokens: &Tokens, field: &Field, name: &[usize]) -> bool {
    let is_at_end = match field.style {
        Style::Open => names::ends_clause(tokens, name),
        _ => name.last().is_some_and(|last| last + 1 == field.value.end),
    };
    is_at_end && name.iter().all(|word| tokens[*word].is_capitalised())
}
