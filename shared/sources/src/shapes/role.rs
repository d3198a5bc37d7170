//! Tells who a message is from.

use af_config::Term;
use af_model::dialogue::Role;
use serde_json::Value;

use super::{Fields, Shapes};

/// The terms that list roles. If a name is in two of them, the earlier counts.
const ROLE_TERMS: [Term; 6] = [
    Term::CustomerRoles,
    Term::AgentRoles,
    Term::CallRoles,
    Term::ToolRoles,
    Term::InstructionRoles,
    Term::NoteRoles,
];
/// A class is named like `AIMessageChunk`, whose role is what is left without these.
const CLASS_SUFFIXES: [&str; 2] = ["chunk", "message"];
/// No role has a longer name.
const MAX_ROLE_BYTES: usize = 48;

/// Who a message is from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sender {
    pub role: Role,
    /// Whether the message's content is a call to a tool.
    pub is_call: bool,
}

impl Sender {
    fn of(term: Term) -> Self {
        let role = match term {
            Term::CustomerRoles => Role::Customer,
            Term::ToolRoles => Role::Tool,
            Term::InstructionRoles => Role::Instructions,
            Term::NoteRoles => Role::Note,
            _ => Role::Agent,
        };
        let is_call = term == Term::CallRoles;
        Self { role, is_call }
    }
}

impl Shapes<'_> {
    /// Returns the sender that a role's name, or a class's, stands for.
    pub(super) fn sender_named(&self, name: &str) -> Option<Sender> {
        if name.len() > MAX_ROLE_BYTES {
            return None;
        }
        if let Some(term) = self.lexicon.first_of(&ROLE_TERMS, name) {
            return Some(Sender::of(term));
        }
        let lower = name.trim().to_lowercase();
        let without = |stem, suffix| str::trim_end_matches(stem, suffix);
        let stem = CLASS_SUFFIXES.into_iter().fold(lower.as_str(), without);
        self.lexicon.first_of(&ROLE_TERMS, stem).map(Sender::of)
    }

    /// Returns who an object says that it is from, if the vocabulary knows them.
    pub(super) fn sender(&self, fields: &Fields) -> Option<Sender> {
        if fields.is_marked(Term::NoteRoles) {
            return Some(Sender::of(Term::NoteRoles));
        }
        let named_under = |term| {
            let names = fields.all(term).into_iter();
            names
                .filter_map(|field| field.value.as_str())
                .find_map(|name| self.sender_named(name))
        };
        let marked = || ROLE_TERMS.into_iter().find(|term| fields.is_marked(*term));
        // A help desk calls its own staff users, so a message's direction says more than its sender.
        named_under(Term::Role)
            .or_else(|| marked().map(Sender::of))
            .or_else(|| named_under(Term::RoleHint))
            .or_else(|| self.sender_in_object(fields))
            .or_else(|| self.sender_by_class(fields))
    }

    /// A sender can be an object, such as `{"id": 7, "type": "contact"}`.
    fn sender_in_object(&self, fields: &Fields) -> Option<Sender> {
        let senders = fields.all(Term::Role).into_iter();
        let mut people = senders.filter_map(|field| field.value.as_object());
        people.find_map(|person| self.sender(&self.lexicon.fields(person)))
    }

    /// A serialised class has its import path as its `id`.
    fn sender_by_class(&self, fields: &Fields) -> Option<Sender> {
        let path = fields.object.get("id").and_then(Value::as_array)?;
        self.sender_named(path.last()?.as_str()?)
    }
}
