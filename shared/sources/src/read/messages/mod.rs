//! Reads what was said out of an input or an output, which can be a text, an object that wraps one,
//! or a list of chat messages.

mod media;
mod python;
mod roles;

use af_model::conversation::{Evidence, EvidenceKind};
pub use roles::{Speaker, has_unknown_role, speaker};
use serde_json::Value;

use self::roles::{content, is_message, own_fields, tool_result_in};
use super::paths;

/// Wrappers are opened to this depth. Real ones go six deep.
const MAX_WRAPPER_DEPTH: usize = 10;

/// Returns what `speaker` said last in `value`. `keys` are those under which an object may hold it.
pub fn said(value: &Value, speaker: Speaker, keys: &[String]) -> Option<String> {
    let text = Search { speaker, keys }.in_value(value, MAX_WRAPPER_DEPTH)?;
    Some(media::replace_with_labels(&text).into_owned())
}

/// Returns the tools' results in a list of messages, since the customer last spoke.
pub fn tool_results(value: &Value) -> Vec<Evidence> {
    let holders = [
        value,
        &value["messages"],
        &value["contents"],
        &value["input"],
    ];
    let Some(messages) = holders.into_iter().find_map(Value::as_array) else {
        return Vec::new();
    };
    since_customer_spoke(messages)
        .iter()
        .filter(|message| speaker(message) == Some(Speaker::Tool))
        .flat_map(results_in)
        .filter_map(as_evidence)
        .collect()
}

/// Returns a tool's result as the judge reads it.
pub fn result_text(result: &Value) -> String {
    media::replace_with_labels(&paths::as_plain_text(result)).into_owned()
}

/// Returns the results that a tool's message has as its parts, or else the message itself.
fn results_in(message: &Value) -> Vec<&Value> {
    let parts = content(message).as_array().into_iter().flatten();
    let results: Vec<_> = parts.filter_map(tool_result_in).collect();
    if results.is_empty() {
        vec![own_fields(message)]
    } else {
        results
    }
}

fn as_evidence(result: &Value) -> Option<Evidence> {
    let returned = paths::first_field(result, &["content", "response", "output", "result"])?;
    // Some frameworks list the tools on offer as if they were results.
    if returned["type"] == "function" {
        return None;
    }
    let name = paths::first_field(result, &["name", "toolName", "tool_name", "tool"]);
    Some(Evidence {
        kind: EvidenceKind::ToolResult,
        name: name.and_then(Value::as_str).unwrap_or("tool").to_owned(),
        arguments: String::new(),
        text: result_text(returned),
    })
}

fn is_from_customer(message: &Value) -> bool {
    speaker(message) == Some(Speaker::Customer)
}

/// Returns the messages after the customer's last one.
fn since_customer_spoke(messages: &[Value]) -> &[Value] {
    match messages.iter().rposition(is_from_customer) {
        Some(last) => &messages[last + 1..],
        None => messages,
    }
}

/// A search for what one speaker said. Each method's `depth` is how many more wrappers it may open.
struct Search<'a> {
    speaker: Speaker,
    keys: &'a [String],
}

impl Search<'_> {
    fn in_value(&self, value: &Value, depth: usize) -> Option<String> {
        match value {
            Value::String(text) if text.starts_with(['{', '[']) => self.in_encoded(text, depth),
            Value::Array(items) if items.iter().any(is_message) => self.in_messages(items, depth),
            Value::Array(parts) => self.in_parts(parts, depth),
            Value::Object(_) if is_message(value) => self.in_message(value, depth),
            Value::Object(fields) => {
                let mut wrapped = self.keys.iter().filter_map(|key| fields.get(key));
                wrapped.find_map(|inner| self.in_wrapped(inner, depth))
            }
            _ => paths::as_text(value),
        }
    }

    fn in_wrapped(&self, inner: &Value, depth: usize) -> Option<String> {
        self.in_value(inner, depth.checked_sub(1)?)
    }

    /// JSON that was encoded twice arrives as a text, and so does a Python object. If neither holds
    /// what is looked for, the text itself is what was said.
    fn in_encoded(&self, text: &str, depth: usize) -> Option<String> {
        let decoded = serde_json::from_str(text)
            .ok()
            .or_else(|| python::parse(text));
        let found = decoded.and_then(|decoded| self.in_wrapped(&decoded, depth));
        Some(found.unwrap_or_else(|| text.to_owned()))
    }

    fn in_messages(&self, messages: &[Value], depth: usize) -> Option<String> {
        if self.speaker == Speaker::Customer {
            let last = messages.iter().rfind(|message| is_from_customer(message))?;
            return self.in_wrapped(last, depth);
        }
        // What the agent said before it called a tool is not its answer.
        since_customer_spoke(messages)
            .iter()
            .rev()
            .take_while(|message| speaker(message) != Some(Speaker::Tool))
            .find_map(|message| self.in_wrapped(message, depth))
    }

    fn in_message(&self, message: &Value, depth: usize) -> Option<String> {
        if speaker(message) != Some(self.speaker) {
            return None;
        }
        self.in_wrapped(content(message), depth)
    }

    fn in_parts(&self, parts: &[Value], depth: usize) -> Option<String> {
        let texts: Vec<_> = parts
            .iter()
            .filter(|part| !is_unspoken(part))
            .filter_map(|part| media::label(part).or_else(|| self.in_wrapped(part, depth)))
            .collect();
        if texts.is_empty() {
            return None;
        }
        Some(texts.join("\n"))
    }
}

/// Returns whether a part of a message is reasoning, or traffic with tools.
fn is_unspoken(part: &Value) -> bool {
    let kind = part["type"].as_str().unwrap_or_default();
    let unspoken_kinds = ["thinking", "reasoning", "tool", "function"];
    part["thought"] == true || unspoken_kinds.iter().any(|word| kind.contains(word))
}

#[cfg(test)]
mod tests;
