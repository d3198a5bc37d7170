//! Reads what was said out of an input or an output: a text, an object that wraps one, or a list of chat messages.

use serde_json::Value;

use super::paths;

/// Wrappers inside wrappers; real ones go four deep.
const DEEPEST: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Speaker {
    Customer,
    Agent,
    Tool,
}

/// What `speaker` said last in `value`. `keys` are those under which an object may hold it.
pub fn said(value: &Value, speaker: Speaker, keys: &[String]) -> Option<String> {
    Reader { speaker, keys }.read(value, DEEPEST)
}

/// The results in a list of messages since the customer last spoke, each with its tool's name.
pub fn tool_results(value: &Value) -> Vec<(String, String)> {
    let messages = value.as_array().or_else(|| value["messages"].as_array()).map_or(&[][..], Vec::as_slice);
    let results = this_turn(messages).iter().filter(|message| speaker(message) == Some(Speaker::Tool));
    let named = |message: &Value| {
        (
            message["name"].as_str().unwrap_or("tool").to_owned(),
            paths::plain(&message["content"]).into_owned(),
        )
    };
    results.map(named).collect()
}

struct Reader<'a> {
    speaker: Speaker,
    keys: &'a [String],
}

impl Reader<'_> {
    fn read(&self, value: &Value, depth: usize) -> Option<String> {
        let inner = |value: &Value| self.read(value, depth.checked_sub(1)?);
        match value {
            // JSON that was encoded twice arrives as a text.
            Value::String(text) if text.starts_with(['{', '[']) => serde_json::from_str(text)
                .ok()
                .and_then(|decoded| inner(&decoded))
                .or_else(|| paths::text(value)),
            Value::Array(messages) if messages.iter().any(|message| message.get("role").is_some()) => {
                match self.speaker {
                    Speaker::Customer => {
                        inner(messages.iter().rfind(|message| speaker(message) == Some(Speaker::Customer))?)
                    }
                    _ => this_turn(messages).iter().rev().find_map(inner),
                }
            }
            Value::Array(parts) => {
                let texts: Vec<_> =
                    parts.iter().filter_map(|part| inner(part).or_else(|| media(part))).collect();
                (!texts.is_empty()).then(|| texts.join("\n"))
            }
            Value::Object(object) if object.contains_key("role") => {
                (speaker(value) == Some(self.speaker)).then(|| inner(&value["content"]))?
            }
            Value::Object(object) => self.keys.iter().find_map(|key| inner(object.get(key)?)),
            _ => paths::text(value),
        }
    }
}

/// The messages after the customer's last.
fn this_turn(messages: &[Value]) -> &[Value] {
    let last = messages.iter().rposition(|message| speaker(message) == Some(Speaker::Customer));
    &messages[last.map_or(0, |last| last + 1)..]
}

fn speaker(message: &Value) -> Option<Speaker> {
    match message["role"].as_str()?.to_ascii_lowercase().as_str() {
        "user" | "human" => Some(Speaker::Customer),
        "assistant" | "ai" | "agent" | "model" => Some(Speaker::Agent),
        "tool" | "function" => Some(Speaker::Tool),
        _ => None,
    }
}

/// A picture or a recording is something said, though the judge cannot be shown it.
fn media(part: &Value) -> Option<String> {
    let kind = part["type"].as_str()?;
    ["image", "audio", "file"]
        .into_iter()
        .find(|media| kind.contains(media))
        .map(|media| format!("[{media}]"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(value: &Value, speaker: Speaker) -> Option<String> {
        said(value, speaker, &["messages", "choices", "text", "message"].map(String::from))
    }

    #[test]
    fn the_customers_last_message_is_found() {
        let chat = json!([
            {"role": "system", "content": "rules"},
            {"role": "user", "content": "earlier"},
            {"role": "assistant", "content": "reply"},
            {"role": "user", "content": [{"type": "text", "text": "oi"}]},
        ]);
        for input in
            [json!("oi"), json!({"text": "oi"}), json!(r#"{"text": "oi"}"#), json!({"messages": chat}), chat]
        {
            assert_eq!(read(&input, Speaker::Customer).as_deref(), Some("oi"), "{input}");
        }
        assert_eq!(read(&json!(42), Speaker::Customer).as_deref(), Some("42"));
        let picture =
            json!([{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:..."}}]}]);
        assert_eq!(read(&picture, Speaker::Customer).as_deref(), Some("[image]"));
        for silent in
            [json!(null), json!(" "), json!({"path": "/health"}), json!([{"role": "system", "content": "x"}])]
        {
            assert_eq!(read(&silent, Speaker::Customer), None, "{silent}");
        }
    }

    #[test]
    fn only_this_turns_reply_and_results_count() {
        let mut chat = vec![
            json!({"role": "tool", "content": "stale"}),
            json!({"role": "assistant", "content": "earlier reply"}),
            json!({"role": "user", "content": "oi"}),
            json!({"role": "assistant", "content": null, "tool_calls": []}),
            json!({"role": "tool", "name": "bill", "content": {"total": 9}}),
        ];
        assert_eq!(read(&json!(chat), Speaker::Agent), None);
        assert_eq!(
            tool_results(&json!({"messages": chat})),
            [("bill".to_owned(), r#"{"total":9}"#.to_owned())]
        );

        let reply = json!({"role": "assistant", "content": "olá"});
        chat.push(reply.clone());
        for output in [json!(chat), json!({"choices": [{"message": reply}]}), reply] {
            assert_eq!(read(&output, Speaker::Agent).as_deref(), Some("olá"), "{output}");
        }
    }
}
