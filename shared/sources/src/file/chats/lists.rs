//! Finds a chat's list of messages by its structure, where no known key has it.

use std::collections::HashSet;

use serde_json::{Map, Value};

use crate::shapes::{Shapes, decoded};

/// The list is looked for this far into a row.
const MAX_DEPTH: usize = 3;

/// Returns the first list within a row in which a customer speaks.
pub fn in_row(row: &Map<String, Value>, shapes: Shapes) -> Option<Vec<Value>> {
    in_object(row, shapes, 1)
}

/// Returns the first list within a field in which a customer speaks.
pub fn in_field(value: &Value, shapes: Shapes) -> Option<Vec<Value>> {
    in_value(value, shapes, 1)
}

fn in_object(object: &Map<String, Value>, shapes: Shapes, depth: usize) -> Option<Vec<Value>> {
    let in_any_field = || {
        object
            .values()
            .find_map(|value| in_value(value, shapes, depth))
    };
    current_branch(object).or_else(in_any_field)
}

fn in_value(value: &Value, shapes: Shapes, depth: usize) -> Option<Vec<Value>> {
    match &*decoded(value) {
        Value::Array(entries) if shapes.has_customer_message(entries) => Some(entries.clone()),
        Value::Object(inner) if depth < MAX_DEPTH => in_object(inner, shapes, depth + 1),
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
