//! Finds the fields that hold what each side said, in a row that is a whole turn.
//!
//! A key such as `user` or `agent` can hold what that side said, but also its name or its id.

use af_config::Term;
use af_model::dialogue::Role;
use af_model::text::is_sentence;
use serde_json::Value;

use super::arguments::looks_like_id;
use super::{Fields, ShapeError, Shapes, is_prose};
use crate::read::paths::is_filled;

/// The field that holds what one side said.
#[derive(Clone, Copy)]
pub struct Column<'v> {
    pub key: &'v str,
    pub value: &'v Value,
    role: Role,
    /// Whether its key is only a role's name.
    pub is_role_name: bool,
}

/// The terms of one side of a turn.
struct SideTerms {
    keys: Term,
    roles: Term,
}

impl SideTerms {
    fn of(role: Role) -> Self {
        match role {
            Role::Customer => Self {
                keys: Term::TurnMessage,
                roles: Term::CustomerRoles,
            },
            _ => Self {
                keys: Term::TurnAnswer,
                roles: Term::AgentRoles,
            },
        }
    }
}

impl Shapes<'_> {
    /// Returns the field that holds what the customer or the agent said, even if it is empty.
    pub fn column<'v>(&self, row: &Fields<'_, 'v>, role: Role) -> Option<Column<'v>> {
        let terms = SideTerms::of(role);
        let column = |key: &'v str, value| Column {
            key,
            value,
            role,
            is_role_name: self.lexicon.is(terms.roles, key),
        };
        let listed = row.all(terms.keys).into_iter();
        let mut columns: Vec<_> = listed.map(|one| column(one.key, one.value)).collect();
        if columns.first().is_some_and(|first| !first.is_role_name) {
            return Some(columns[0]);
        }
        for (key, value) in row.object {
            let is_empty_column = !is_filled(value) && self.lexicon.is(terms.keys, key);
            if is_empty_column || self.is_joined_key(key, &terms) {
                columns.push(column(key, value));
            }
        }
        columns.into_iter().min_by_key(|column| {
            match (column.is_role_name, is_filled(column.value)) {
                (false, true) => 0,
                (true, true) if !column.looks_like_name() => 1,
                (false, false) => 2,
                (true, _) => 3,
            }
        })
    }

    /// Returns whether a key joins a role's name with a word for a text, as `bot_reply` does.
    fn is_joined_key(&self, key: &str, terms: &SideTerms) -> bool {
        let is_role = |word: &str| self.lexicon.is(terms.roles, word);
        let is_text = |word: &str| {
            let is_listed = self.lexicon.first_of(&[terms.keys, Term::Content], word);
            is_listed.is_some() && !self.lexicon.is(terms.roles, word)
        };
        let is_cut = |c: char| matches!(c, '_' | '-' | ' ') || c.is_uppercase();
        key.match_indices(is_cut).any(|(position, _)| {
            let (first, second) = key.split_at(position);
            (is_role(first) && is_text(second)) || (is_text(first) && is_role(second))
        })
    }

    /// Returns a problem if a column seems to hold a name, while an unknown one holds a sentence.
    pub(super) fn doubt_about(&self, column: Column, row: &Fields) -> Option<ShapeError> {
        if !column.is_role_name || !column.looks_like_name() {
            return None;
        }
        let is_unknown_speech = |(key, value): (&String, &Value)| {
            let mut sides = [Role::Customer, Role::Agent].into_iter().map(SideTerms::of);
            value.as_str().is_some_and(is_sentence)
                && !self.lexicon.knows(key)
                && !sides.any(|terms| self.is_joined_key(key, &terms))
        };
        let has_speech = row.object.iter().any(is_unknown_speech);
        has_speech.then(|| ShapeError::NameForText {
            key: column.key.to_owned(),
            keys: row.describe(),
            term: SideTerms::of(column.role).keys,
        })
    }
}

impl Column<'_> {
    /// A customer often says a single word, and an agent hardly ever does.
    fn looks_like_name(&self) -> bool {
        let Some(text) = self.value.as_str().filter(|text| !is_sentence(text)) else {
            return false;
        };
        if is_prose(text) {
            let mut words = text.split_whitespace();
            words.all(|word| word.starts_with(char::is_uppercase))
        } else {
            looks_like_id(text) || self.role == Role::Agent
        }
    }
}
