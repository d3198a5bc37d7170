//! Finds a chat's list of messages by its structure, where no known key has it.

use std::collections::HashSet;

use af_config::Term;
use af_model::dialogue::Role;
use serde_json::{Map, Value, json};

use crate::file::row::{FileRow, WholeRow};
use crate::shapes::{Shapes, decoded};

/// The list is looked for this far into a row.
const MAX_DEPTH: usize = 3;
/// A row that has a key of one of these terms is a chat itself, or a part of one.
const OF_ONE_CHAT: [Term; 5] = [
    Term::Session,
    Term::RowId,
    Term::Role,
    Term::TurnMessage,
    Term::TurnAnswer,
];

/// Returns the first list within a row in which someone of this role speaks.
pub fn in_row(row: &Map<String, Value>, speaker: Role, shapes: Shapes) -> Option<Vec<Value>> {
    in_object(row, speaker, shapes, 1)
}

/// Returns the first list within a field in which a customer speaks.
pub fn in_field(value: &Value, shapes: Shapes) -> Option<Vec<Value>> {
    in_value(value, Role::Customer, shapes, 1)
}

/// Returns a row for each chat of a row that holds several, as `{"chat-1": [...], "chat-2": [...]}`
/// does. It returns none for any other row.
pub fn several_in(row: &WholeRow, shapes: Shapes) -> Vec<FileRow<'static>> {
    let mut rows = Vec::new();
    if collect_chats(&row.fields, shapes, 1, &mut rows) && !rows.is_empty() {
        for key in &row.too_large {
            let mut lost = FileRow::from_value(json!({"session_id": key})).unwrap_or_default();
            lost.mark_too_large("messages");
            rows.push(lost);
        }
    }
    if rows.len() < 2 {
        rows.clear();
    }
    rows
}

/// Adds a row for each chat within an object, and returns whether the object is no chat itself.
fn collect_chats(
    object: &Map<String, Value>,
    shapes: Shapes,
    depth: usize,
    rows: &mut Vec<FileRow<'static>>,
) -> bool {
    let fields = shapes.lexicon.fields(object);
    let is_list = |value: &Value| {
        value
            .as_array()
            .is_some_and(|entries| shapes.has_message_from(Role::Customer, entries))
    };
    if OF_ONE_CHAT.into_iter().any(|term| fields.has(term))
        || fields
            .all(Term::Chat)
            .iter()
            .any(|field| field.value.is_string() || is_list(field.value))
    {
        return false;
    }
    for (key, value) in object {
        let mut chat = match value {
            Value::Array(_) if is_list(value) => json!({"messages": value}),
            Value::Array(items) => {
                let lists = items.iter().filter(|item| is_list(item));
                rows.extend(
                    lists.filter_map(|list| FileRow::from_value(json!({"messages": list}))),
                );
                continue;
            }
            Value::Object(inner) if depth < MAX_DEPTH => {
                let is_wrapper = !is_id(key) && collect_chats(inner, shapes, depth + 1, rows);
                if is_wrapper || in_row(inner, Role::Customer, shapes).is_none() {
                    continue;
                }
                value.clone()
            }
            _ => continue,
        };
        if let Value::Object(own) = &mut chat
            && is_id(key)
            && !shapes.lexicon.fields(own).has(Term::Session)
        {
            own.insert("session_id".to_owned(), key.as_str().into());
        }
        rows.extend(FileRow::from_value(chat));
    }
    true
}

/// A key with no digit, such as `chosen`, is likely to be on every row, and so names no session.
fn is_id(key: &str) -> bool {
    key.contains(|c: char| c.is_ascii_digit())
}

fn in_object(
    object: &Map<String, Value>,
    speaker: Role,
    shapes: Shapes,
    depth: usize,
) -> Option<Vec<Value>> {
    let in_any_field = || {
        object
            .values()
            .find_map(|value| in_value(value, speaker, shapes, depth))
    };
    current_branch(object).or_else(in_any_field)
}

fn in_value(value: &Value, speaker: Role, shapes: Shapes, depth: usize) -> Option<Vec<Value>> {
    match &*decoded(value) {
        Value::Array(entries) if shapes.has_message_from(speaker, entries) => Some(entries.clone()),
        Value::Object(inner) if depth < MAX_DEPTH => in_object(inner, speaker, shapes, depth + 1),
        _ => None,
    }
}

/// A chat whose messages can be edited is a tree, in which each node names its parent. Returns the
/// messages on the way to the node that the customer ended on.
fn current_branch(chat: &Map<String, Value>) -> Option<Vec<Value>> {
    let nodes = chat.get("mapping")?.as_object()?;
    let mut id = chat.get("current_node")?.as_str();
    let mut seen = HashSet::new();
    let mut branch = Vec::new();
    while let Some(node) = id
        .filter(|id| seen.insert(*id))
        .and_then(|id| nodes.get(id))
    {
        branch.push(node["message"].clone());
        id = node["parent"].as_str();
    }
    branch.reverse();
    Some(branch)
}
