//! Reads what a key says about its value.

use std::ops::Range;

use crate::mask::Kind;
use crate::mask::rules::{MaskRules, Treatment};
use crate::mask::tokens::{Token, Tokens};
use crate::mask::vocabulary::{Class, Classes, Entry, Label};

/// A shorter word is not two words run together.
const MIN_COMPOUND_BYTES: usize = 6;
/// These words leave a weak label's meaning as it is.
const NEUTRAL: Classes = Classes::of(&[
    Class::Qualifier,
    Class::Person,
    Class::Particle,
    Class::Mine,
    Class::Yours,
    Class::Filler,
]);
const ADDRESS_PARTS: Classes = Classes::of(&[
    Class::AddressUnit,
    Class::StreetPrefix,
    Class::StreetSuffix,
    Class::District,
]);

/// What a key says that its value is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Meaning {
    /// A team's rule names the key.
    Own(Treatment),
    /// The value is what this label says.
    Labelled(Label),
    /// The value is a person, as under `cliente`.
    Person,
    /// The value is a plan, a product or the like.
    Thing,
    /// The value is about something, as its `type` or `status` is.
    Attribute,
    #[default]
    Unknown,
}

/// A key, and what its words say.
#[derive(Clone, Copy, Debug, Default)]
pub struct Key {
    pub meaning: Meaning,
    /// Whether it is a key such as `number` or `value`, whose meaning comes from what it is in.
    pub is_generic: bool,
    /// The classes of all its words.
    pub classes: Classes,
}

impl Key {
    pub fn read(tokens: &Tokens, range: Range<usize>, rules: &MaskRules) -> Self {
        let mut words = KeyWords::default();
        for position in range.clone() {
            let token = &tokens[position];
            if !token.is_word() {
                continue;
            }
            match compound(tokens, position, rules) {
                Some(parts) => parts.into_iter().for_each(|part| words.add_entry(part)),
                None => words.add(token.label, token.classes),
            }
        }
        let own = own_treatment(tokens, range, rules);
        Self {
            meaning: own.map_or_else(|| words.meaning(), Meaning::Own),
            is_generic: own.is_none() && !words.has_specific,
            classes: words.classes,
        }
    }

    /// Returns the kind of personal value that the key names, if it names one.
    pub fn kind(&self) -> Option<Kind> {
        match self.meaning {
            Meaning::Own(Treatment::Mask(kind)) => Some(kind),
            Meaning::Labelled(label) => label.kind(),
            _ => None,
        }
    }

    pub fn is_address_part(&self) -> bool {
        self.classes.intersects(ADDRESS_PARTS) && self.meaning != Meaning::Attribute
    }
}

fn own_treatment(tokens: &Tokens, key: Range<usize>, rules: &MaskRules) -> Option<Treatment> {
    if rules.own_keys.is_empty() || key.is_empty() {
        return None;
    }
    rules.own_keys.get(&tokens.key(key)).copied()
}

fn compound<'a>(tokens: &Tokens, position: usize, rules: &'a MaskRules) -> Option<[&'a Entry; 2]> {
    let token: &Token = &tokens[position];
    if token.classes != Classes::NONE || token.length() < MIN_COMPOUND_BYTES {
        return None;
    }
    rules.vocabulary.split_compound(tokens.text(position))
}

/// A summary of a key's words.
#[derive(Default)]
struct KeyWords {
    classes: Classes,
    strong: Option<Kind>,
    weak: Option<Kind>,
    impersonal: Option<Label>,
    has_name_label: bool,
    has_attribute: bool,
    /// Whether some word is neither a label nor neutral.
    has_other: bool,
    /// Whether some word is not a qualifier.
    has_specific: bool,
}

impl KeyWords {
    fn add_entry(&mut self, entry: &Entry) {
        let alone = entry.phrases.last();
        let alone = alone.filter(|phrase| phrase.later_words.is_empty());
        self.add(alone.map(|phrase| phrase.label), entry.classes);
    }

    fn add(&mut self, label: Option<Label>, classes: Classes) {
        self.classes = self.classes.union(classes);
        self.has_specific |= !classes.contains(Class::Qualifier);
        self.has_name_label |= label.and_then(Label::kind) == Some(Kind::Name);
        match label {
            // In `card_password`, the value is the password.
            Some(Label::Strong(kind @ (Kind::Secret | Kind::Code))) => self.strong = Some(kind),
            Some(Label::Strong(kind)) => self.strong = self.strong.or(Some(kind)),
            Some(Label::Weak(kind)) => self.weak = self.weak.or(Some(kind)),
            Some(Label::Quantity) if classes.contains(Class::Qualifier) => {
                self.impersonal = self.impersonal.or(label);
            }
            Some(Label::Quantity | Label::Ending) => {
                self.impersonal = label;
                self.has_attribute = true;
            }
            Some(Label::Reference | Label::Bill) => self.impersonal = Some(Label::Reference),
            None if classes.contains(Class::Attribute) => self.has_attribute = true,
            None => self.has_other |= !classes.intersects(NEUTRAL),
        }
    }

    fn meaning(&self) -> Meaning {
        let is_person = self.classes.contains(Class::Person);
        let is_thing = self.classes.contains(Class::Thing);
        let is_plain = !self.has_attribute && !self.has_other && self.impersonal.is_none();
        if self.has_name_label && is_person && !self.has_attribute && !is_thing {
            return Meaning::Labelled(Label::Strong(Kind::Name));
        }
        match (self.strong, self.weak, self.impersonal) {
            (Some(Kind::Name), ..) if is_thing => Meaning::Thing,
            (Some(Kind::BirthDate), ..) => Meaning::Labelled(Label::Strong(Kind::BirthDate)),
            (Some(kind), ..) if !self.has_attribute => Meaning::Labelled(Label::Strong(kind)),
            (None, Some(kind), _) if is_plain => Meaning::Labelled(Label::Weak(kind)),
            (.., Some(label)) => Meaning::Labelled(label),
            _ if self.has_attribute => Meaning::Attribute,
            _ if is_thing => Meaning::Thing,
            _ if is_person => Meaning::Person,
            _ => Meaning::Unknown,
        }
    }
}
