//! Tells who a chat message is from, by the conventions of many frameworks.

use serde_json::Value;

use crate::read::paths;

// Every name here is as `normalise` leaves it.
const CUSTOMER_ROLES: [&str; 7] = [
    "user", "human", "customer", "client", "cliente", "usuario", "usuário",
];
const AGENT_ROLES: [&str; 10] = [
    "assistant",
    "ai",
    "agent",
    "model",
    "bot",
    "chatbot",
    "gpt",
    "assistente",
    "agente",
    "atendente",
];
const TOOL_ROLES: [&str; 3] = ["tool", "function", "function_call_output"];
const INSTRUCTION_ROLES: [&str; 2] = ["system", "developer"];
/// A `type` or a class can be many things besides a role, so only these count as one.
const ROLES_AS_TYPES: [&str; 7] = [
    "human",
    "user",
    "ai",
    "assistant",
    "system",
    "tool",
    "function_call_output",
];

/// Who a message is from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Speaker {
    Customer,
    Agent,
    Tool,
}

/// Returns who a message is from. Instructions, unknown roles and other values have no speaker.
pub fn speaker(message: &Value) -> Option<Speaker> {
    let role = role(message)?;
    let role = role.as_str();
    // Several APIs send a tool's result back under the customer's role.
    let answers_a_call = own_fields(message)["tool_call_id"].is_string();
    if TOOL_ROLES.contains(&role) || answers_a_call || holds_only_tool_results(message) {
        Some(Speaker::Tool)
    } else if CUSTOMER_ROLES.contains(&role) {
        Some(Speaker::Customer)
    } else if AGENT_ROLES.contains(&role) {
        Some(Speaker::Agent)
    } else {
        None
    }
}

/// Returns whether a value is a message whose role is neither a speaker's nor an instruction's.
pub fn has_unknown_role(message: &Value) -> bool {
    let is_not_instruction = |role: String| !INSTRUCTION_ROLES.contains(&role.as_str());
    speaker(message).is_none() && role(message).is_some_and(is_not_instruction)
}

/// Returns whether a value has a role, known or not.
pub(super) fn is_message(value: &Value) -> bool {
    role(value).is_some()
}

/// Returns the object that has the message's fields. A serialised class keeps them one level down.
pub(super) fn own_fields(message: &Value) -> &Value {
    [&message["kwargs"], &message["data"]]
        .into_iter()
        .find(|inner| inner.get("content").is_some())
        .unwrap_or(message)
}

/// Returns what a message says, as a text or a list of parts.
pub(super) fn content(message: &Value) -> &Value {
    paths::first_field(own_fields(message), &["content", "parts", "text"]).unwrap_or(&Value::Null)
}

/// Returns the tool's result that a part of a message is or holds.
pub(super) fn tool_result_in(part: &Value) -> Option<&Value> {
    if let Some("tool_result" | "tool-result" | "tool_call_response") = part["type"].as_str() {
        return Some(part);
    }
    ["function_response", "functionResponse", "toolResult"]
        .into_iter()
        .map(|key| &part[key])
        .find(|inner| inner.is_object())
}

fn holds_only_tool_results(message: &Value) -> bool {
    let Some(parts) = content(message).as_array() else {
        return false;
    };
    !parts.is_empty() && parts.iter().all(|part| tool_result_in(part).is_some())
}

/// Returns the role that a message names as its `role`, as its `type`, or by its class.
fn role(message: &Value) -> Option<String> {
    if let Some(role) = message["role"].as_str() {
        return Some(normalise(role));
    }
    // A serialised class has its import path as its `id`.
    let class = message["id"].as_array().and_then(|path| path.last());
    let name = normalise(class.unwrap_or(&message["type"]).as_str()?);
    ROLES_AS_TYPES.contains(&name.as_str()).then_some(name)
}

/// Makes `AIMessageChunk` and ` AI ` equal to `ai`.
fn normalise(role: &str) -> String {
    let mut name = role.trim().to_lowercase();
    let stem = name.trim_end_matches("chunk").trim_end_matches("message");
    name.truncate(stem.len());
    name
}
