//! Masks by field: a value is what its key, its parents' keys and its neighbours say that it is.

mod keys;
mod parser;
mod tables;
mod values;

use std::ops::Range;

use self::keys::{Key, Meaning};
use self::parser::{Field, Outline, ROOT, Style};
use super::Kind;
use super::hit::Hit;
use super::rules::{MaskRules, Treatment};
use super::scan::{JsonNumber, Origin, Text};
use super::tokens::{Form, Tokens};
use super::vocabulary::{Class, Classes, Label};

/// A longer value under `numero` is not a house number.
const MAX_HOUSE_NUMBER_DIGITS: usize = 5;
/// A shorter number under `valor` is an amount, whatever it is in.
const MIN_PERSONAL_AMOUNT_DIGITS: usize = 8;
/// A longer value under a key such as `order` is a text, whose numbers can be anything.
const MAX_REFERENCE_TOKENS: usize = 12;

/// Whose the names in a group are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Owner {
    Person,
    Thing,
    #[default]
    Unknown,
}

/// What a group's own key, its parents and its fields say about its values.
#[derive(Clone, Copy, Debug, Default)]
struct Context {
    /// The key of the group, or of the nearest one around it that has a key.
    key: Key,
    /// What the nearest key around it that names a person or a thing says.
    owner: Owner,
    /// What the name of the tool says, which is only a hint.
    tool_owner: Owner,
    /// The rule of a team that names it or a group around it.
    own: Option<Treatment>,
    /// What a field says that `number` or `value` holds, as `"type": "cpf"` does.
    typed_as: Option<Kind>,
    has_document: bool,
    has_contact: bool,
    has_address: bool,
    has_amount: bool,
    /// Whether a key such as `sku` or `cnpj` shows that the group is a product or a company.
    is_commercial: bool,
}

/// The fields of a text, with what each one holds.
pub struct Fields {
    outline: Outline,
    contexts: Vec<Context>,
    keys: Vec<Key>,
}

/// Finds a text's fields. It marks where their values start, and labels the numbers in them.
pub fn read(tokens: &mut Tokens, origin: Origin, rules: &MaskRules) -> Fields {
    let mut outline = Outline::of(tokens);
    tables::name_listed(tokens, &mut outline);
    tables::add_written(tokens, &mut outline);
    let mut fields = Fields {
        outline,
        contexts: Vec::new(),
        keys: Vec::new(),
    };
    if !fields.outline.fields.is_empty() {
        fields.read_keys(tokens, origin, rules);
        fields.mark(tokens);
    }
    fields
}

/// Returns the hits in a value that has a key of its own, outside any text.
pub fn find_under_key(key: &str, text: Text, hits: &mut Vec<Hit>) {
    let key_tokens = Tokens::new(key, &text.rules.vocabulary);
    let key = Key::read(&key_tokens, key_tokens.all(), text.rules);
    let field = Field {
        key: 0..0,
        value: text.tokens.all(),
        group: ROOT,
        style: Style::Quoted,
    };
    values::find(text, &field, &key, &Context::default(), hits);
}

/// Returns whether a key says that its value is the number of an order or the like.
pub fn is_reference_key(key: &str, rules: &MaskRules) -> bool {
    let tokens = Tokens::new(key, &rules.vocabulary);
    matches!(
        Key::read(&tokens, tokens.all(), rules).meaning,
        Meaning::Labelled(Label::Reference) | Meaning::Own(Treatment::Keep)
    )
}

impl Fields {
    /// Adds the values of the personal fields. Plain numbers are found by their labels instead.
    pub fn find(&self, text: Text, hits: &mut Vec<Hit>) {
        for (field, key) in self.outline.fields.iter().zip(&self.keys) {
            values::find(text, field, key, &self.contexts[field.group], hits);
        }
    }

    /// Returns where the values are that a team keeps.
    pub fn kept_spans(&self, tokens: &Tokens) -> Vec<Range<usize>> {
        let fields = self.outline.fields.iter().zip(&self.keys);
        fields
            .filter(|(_, key)| key.meaning == Meaning::Own(Treatment::Keep))
            .filter(|(field, _)| !field.value.is_empty())
            .map(|(field, _)| tokens.span(field.value.clone()))
            .collect()
    }

    /// Returns the numbers that are whole values of JSON, in order.
    pub fn json_numbers(&self, tokens: &Tokens, origin: Origin) -> Vec<JsonNumber> {
        let is_tool = matches!(origin, Origin::Tool(_));
        let mut numbers = Vec::new();
        if is_tool && is_json_number(tokens, tokens.all()) {
            let span = tokens.span(tokens.all());
            numbers.push(JsonNumber { span, quote: None });
        }
        for field in &self.outline.fields {
            if field.style != Style::Bare || !is_json_number(tokens, field.value.clone()) {
                continue;
            }
            let quote = self.outline.groups[field.group].quote;
            if quote.is_some() || (is_tool && self.is_outside_strings(field)) {
                numbers.push(JsonNumber {
                    span: tokens.span(field.value.clone()),
                    quote: quote.map(|quote| tokens.span(quote..quote + 1)),
                });
            }
        }
        numbers
    }

    fn is_outside_strings(&self, field: &Field) -> bool {
        let mut group = field.group;
        while self.outline.groups[group].is_list {
            group = self.outline.groups[group].parent;
        }
        group == ROOT
    }

    fn read_keys(&mut self, tokens: &Tokens, origin: Origin, rules: &MaskRules) {
        self.contexts.push(root_context(origin, rules));
        for group in &self.outline.groups[1..] {
            let key = Key::read(tokens, group.key.clone(), rules);
            let inner = self.contexts[group.parent].enter(key, group.key.is_empty());
            self.contexts.push(inner);
        }
        for field in &self.outline.fields {
            let key = Key::read(tokens, field.key.clone(), rules);
            self.contexts[field.group].note(tokens, field, &key);
            self.keys.push(key);
        }
        for (field, key) in self.outline.fields.iter().zip(&mut self.keys) {
            self.contexts[field.group].resolve(tokens, field, key);
        }
    }

    fn mark(&self, tokens: &mut Tokens) {
        for (field, key) in self.outline.fields.iter().zip(&self.keys) {
            let value = field.value.clone();
            if value.is_empty() {
                continue;
            }
            // In "CPF [123]", the brackets are only punctuation.
            let is_bracketed = field.style == Style::Bare
                && tokens.before(value.start, 1).is_symbol("[")
                && self.outline.groups[field.group].key.is_empty();
            if field.style != Style::Open && !is_bracketed {
                tokens[value.start].starts_value = true;
            }
            let before_key = tokens.before(field.key.start, 1);
            let is_assigned =
                tokens[field.key.end].is_symbol("=") && tokens[field.key.end].is_attached();
            if (is_assigned || before_key.is_quote()) && !field.key.is_empty() {
                tokens[field.key.start].starts_value = true;
            }
            if let Some(label) = label_of_numbers(field, key) {
                label_numbers(tokens, field, label);
            }
        }
    }
}

fn root_context(origin: Origin, rules: &MaskRules) -> Context {
    let mut context = Context::default();
    let Origin::Tool(name) = origin else {
        return context;
    };
    let tokens = Tokens::new(name, &rules.vocabulary);
    for token in tokens.slice(tokens.all()) {
        if token.is(Class::Thing) {
            context.tool_owner = Owner::Thing;
        } else if token.is(Class::Person) && context.tool_owner == Owner::Unknown {
            context.tool_owner = Owner::Person;
        }
        if let Some(Label::Strong(Kind::Secret | Kind::Code)) = token.label {
            context.key.meaning = Meaning::Labelled(Label::Weak(Kind::Code));
        }
    }
    context
}

impl Context {
    /// Returns the context of a group inside this one.
    fn enter(&self, key: Key, is_keyless: bool) -> Self {
        let is_transparent = is_keyless || (key.is_generic && self.key.kind().is_some());
        let owner = match key.meaning {
            Meaning::Person => Owner::Person,
            _ if key.classes.contains(Class::Thing) => Owner::Thing,
            _ if key.classes.contains(Class::Person) => Owner::Person,
            _ => self.owner,
        };
        Self {
            key: if is_transparent { self.key } else { key },
            owner,
            tool_owner: self.tool_owner,
            own: match key.meaning {
                Meaning::Own(treatment) => Some(treatment),
                _ => self.own,
            },
            ..Self::default()
        }
    }

    /// Notes what one of the group's fields says about the others.
    fn note(&mut self, tokens: &Tokens, field: &Field, key: &Key) {
        match key.kind() {
            Some(Kind::Cpf | Kind::Document | Kind::BirthDate) => self.has_document = true,
            Some(Kind::Email | Kind::Phone) => self.has_contact = true,
            Some(Kind::Address | Kind::Postcode) => self.has_address = true,
            Some(Kind::Cnpj) => self.is_commercial = true,
            Some(Kind::Account) => self.typed_as = self.typed_as.or(Some(Kind::Account)),
            _ => self.has_amount |= key.meaning == Meaning::Labelled(Label::Quantity),
        }
        self.is_commercial |= key.classes.contains(Class::ProductKey);
        if key.classes.contains(Class::AreaCode) {
            self.typed_as = Some(Kind::Phone);
        }
        let value = tokens.slice(field.value.clone());
        if key.classes.contains(Class::TypeKey)
            && let [first, ..] = value
            && let [.., last] = value
            && first.label == last.label
            && let Some(Label::Strong(kind) | Label::Weak(kind @ Kind::Name)) = first.label
        {
            self.typed_as = Some(kind);
        }
    }

    /// Gives a key the meaning that it takes from the group.
    fn resolve(&self, tokens: &Tokens, field: &Field, key: &mut Key) {
        if let Some(treatment) = self.own
            && !matches!(key.meaning, Meaning::Own(_))
            && (treatment == Treatment::Keep || key.meaning != Meaning::Attribute)
        {
            key.meaning = Meaning::Own(treatment);
        } else if field.key.is_empty() {
            *key = self.key;
        } else if let Some(label) = self.inherited_label(tokens, field, key) {
            key.meaning = Meaning::Labelled(label);
        }
    }

    fn inherited_label(&self, tokens: &Tokens, field: &Field, key: &Key) -> Option<Label> {
        let outer = match self.key.meaning {
            Meaning::Labelled(label) => Some(label),
            _ => None,
        };
        let outer_kind = self.key.kind();
        let is_in_address = self.has_address || outer_kind == Some(Kind::Address);
        let is_secret = matches!(outer_kind, Some(Kind::Secret | Kind::Code));
        if is_in_address && key.is_address_part() {
            return Some(Label::Strong(Kind::Address));
        }
        if outer_kind == Some(Kind::BirthDate) && key.classes.contains(Class::DatePart) {
            return outer;
        }
        if is_secret && key.kind() == Some(Kind::Code) {
            return Some(Label::Strong(Kind::Code));
        }
        if !key.is_generic {
            return None;
        }

        let digits = tokens.digit_count(field.value.clone());
        let label = match (self.typed_as, outer) {
            (Some(kind), _) => Label::Strong(kind),
            (None, Some(Label::Weak(Kind::Name))) => Label::Strong(Kind::Name),
            // A tool's name is too weak a hint for a key such as `number`.
            (None, Some(label)) if self.key.classes != Classes::NONE => label,
            _ if is_in_address && digits <= MAX_HOUSE_NUMBER_DIGITS => {
                let is_number = key.classes.contains(Class::NumberSign);
                return is_number.then_some(Label::Strong(Kind::Address));
            }
            _ => return None,
        };
        let is_amount = key.meaning == Meaning::Labelled(Label::Quantity)
            && (1..MIN_PERSONAL_AMOUNT_DIGITS).contains(&digits)
            && !matches!(label.kind(), Some(Kind::Secret | Kind::Code));
        (!is_amount).then_some(label)
    }
}

/// Returns the label that the numbers in a field's value get.
fn label_of_numbers(field: &Field, key: &Key) -> Option<Label> {
    match key.meaning {
        // A bare `code` is most often a status or a product's.
        Meaning::Labelled(Label::Weak(Kind::Code)) if field.style != Style::Open => None,
        Meaning::Labelled(label) if label.kind().is_some() => Some(label),
        Meaning::Labelled(_) if field.style == Style::Open => None,
        Meaning::Labelled(label) if field.value.len() <= MAX_REFERENCE_TOKENS => Some(label),
        Meaning::Own(Treatment::Mask(kind)) => Some(Label::Strong(kind)),
        _ => None,
    }
}

/// Labels the numbers of a value. In an open value, only those before its first word are its own.
fn label_numbers(tokens: &mut Tokens, field: &Field, label: Label) {
    for position in field.value.clone() {
        let token = &mut tokens[position];
        let begins_other_subject = token.label.is_some() || field.style == Style::Open;
        if token.is_word() && begins_other_subject {
            return;
        }
        if token.is_number() {
            token.label = Some(label);
        }
    }
}

fn is_json_number(tokens: &Tokens, range: Range<usize>) -> bool {
    let is_part = |position: usize| {
        let token = &tokens[position];
        let fits = token.form == Form::Digits || token.is_symbol("-+.");
        (fits || tokens.text(position) == "e") && (position == range.start || token.is_attached())
    };
    tokens.before(range.end, 1).form == Form::Digits && range.clone().all(is_part)
}
