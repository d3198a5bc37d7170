//! Reads what was said out of an input or an output: a text, an object that wraps one, or a list of chat messages.

use std::borrow::Cow;
use std::sync::LazyLock;

use af_model::text::pattern;
use regex::{Captures, Regex};
use serde_json::{Value, json};

use super::paths;

/// Wrappers inside wrappers; real ones go six deep.
const DEEPEST: usize = 10;
/// The parser of Python's spelling has no limit on nesting of its own.
const MOST_BRACKETS: usize = 100;

/// Langfuse's reference to an upload, or the bytes themselves.
static MEDIA: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"@@@langfuseMedia:type=([a-z]+)[^@]*@@@|data:([a-z]+)/[A-Za-z0-9.+=;-]+;base64,[A-Za-z0-9+/=]*",
    )
});
static PYTHON_WORD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|None|True|False"#));

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Speaker {
    Customer,
    Agent,
    Tool,
}

/// What `speaker` said last in `value`. `keys` are those under which an object may hold it.
pub fn said(value: &Value, speaker: Speaker, keys: &[String]) -> Option<String> {
    Reader { speaker, keys }
        .read(value, DEEPEST)
        .map(|text| without_media(&text).into_owned())
}

/// The results in a list of messages since the customer last spoke, each with its tool's name.
pub fn tool_results(value: &Value) -> Vec<(String, String)> {
    let list = [
        value,
        &value["messages"],
        &value["contents"],
        &value["input"],
    ]
    .into_iter()
    .find_map(Value::as_array);
    let mut results = Vec::new();
    for message in this_turn(list.map_or(&[][..], Vec::as_slice))
        .iter()
        .filter(|message| speaker(message) == Some(Speaker::Tool))
    {
        let parts: Vec<_> = content(message)
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(result_part)
            .collect();
        for result in if parts.is_empty() {
            vec![fields(message)]
        } else {
            parts
        } {
            let first = |keys: [&str; 4]| {
                keys.into_iter()
                    .map(|key| &result[key])
                    .find(|value| !value.is_null())
            };
            let name = first(["name", "toolName", "tool_name", "tool"])
                .and_then(Value::as_str)
                .unwrap_or("tool");
            // Some frameworks list the tools on offer as if they were results.
            let value = first(["content", "response", "output", "result"])
                .filter(|value| value["type"] != "function");
            results.extend(value.map(|value| (name.to_owned(), result_text(value))));
        }
    }
    results
}

/// A tool's result as the judge reads it.
pub fn result_text(value: &Value) -> String {
    without_media(&paths::plain(value)).into_owned()
}

/// A whole chat as its turns: what the customer said, which may be nothing, and all that followed until they spoke again.
/// A chat holds no drafts, so the answer, which comes last, is all that the agent said.
pub fn turns(messages: &[Value]) -> impl Iterator<Item = (String, Vec<Value>)> {
    let keys = ["text", "content"].map(String::from);
    let first = messages.iter().position(is_customers).unwrap_or(0);
    messages[first..]
        .chunk_by(|a, b| !begins_turn(a, b))
        .map(move |turn| {
            let all_of = |who| {
                turn.iter()
                    .filter_map(|message| said(message, who, &keys))
                    .collect::<Vec<_>>()
                    .join("\n")
            };
            let results = turn
                .iter()
                .filter(|message| speaker(message) == Some(Speaker::Tool))
                .cloned();
            let answer = json!({"role": "assistant", "content": all_of(Speaker::Agent)});
            (all_of(Speaker::Customer), results.chain([answer]).collect())
        })
}

/// Whether `so_far` ends with a whole turn, given what comes next. A greeting is none.
pub fn ends_turn(so_far: &[Value], next: &Value) -> bool {
    so_far.last().is_some_and(|last| begins_turn(last, next)) && so_far.iter().any(is_customers)
}

fn begins_turn(before: &Value, message: &Value) -> bool {
    is_customers(message) && !is_customers(before)
}

fn is_customers(message: &Value) -> bool {
    speaker(message) == Some(Speaker::Customer)
}

/// Whether it is a message from someone who cannot be placed.
pub fn has_unknown_role(message: &Value) -> bool {
    speaker(message).is_none()
        && role(message).is_some_and(|role| role != "system" && role != "developer")
}

struct Reader<'a> {
    speaker: Speaker,
    keys: &'a [String],
}

impl Reader<'_> {
    fn read(&self, value: &Value, depth: usize) -> Option<String> {
        let inner = |value: &Value| self.read(value, depth.checked_sub(1)?);
        match value {
            // JSON that was encoded twice arrives as a text, and so does a Python object.
            Value::String(text) if text.starts_with(['{', '[']) => {
                let decoded = serde_json::from_str(text)
                    .ok()
                    .or_else(|| from_python(text));
                decoded
                    .and_then(|decoded| inner(&decoded))
                    .or_else(|| paths::text(value))
            }
            Value::Array(messages) if messages.iter().any(|message| role(message).is_some()) => {
                match self.speaker {
                    Speaker::Customer => {
                        inner(messages.iter().rfind(|message| is_customers(message))?)
                    }
                    // What the agent said before it called a tool is not its answer.
                    _ => this_turn(messages)
                        .iter()
                        .rev()
                        .take_while(|message| speaker(message) != Some(Speaker::Tool))
                        .find_map(inner),
                }
            }
            Value::Array(parts) => {
                let spoken = parts.iter().filter(|part| !is_unspoken(part));
                let texts: Vec<_> = spoken
                    .filter_map(|part| media(part).or_else(|| inner(part)))
                    .collect();
                (!texts.is_empty()).then(|| texts.join("\n"))
            }
            Value::Object(_) if role(value).is_some() => {
                (speaker(value) == Some(self.speaker)).then(|| inner(content(value)))?
            }
            Value::Object(object) => self.keys.iter().find_map(|key| inner(object.get(key)?)),
            _ => paths::text(value),
        }
    }
}

/// The messages after the customer's last.
fn this_turn(messages: &[Value]) -> &[Value] {
    let last = messages.iter().rposition(is_customers);
    &messages[last.map_or(0, |last| last + 1)..]
}

/// A serialised object keeps its fields one level down.
fn fields(message: &Value) -> &Value {
    ["kwargs", "data"]
        .into_iter()
        .map(|key| &message[key])
        .find(|inner| inner.get("content").is_some())
        .unwrap_or(message)
}

fn content(message: &Value) -> &Value {
    ["content", "parts", "text"]
        .into_iter()
        .map(|key| &fields(message)[key])
        .find(|value| !value.is_null())
        .unwrap_or(&Value::Null)
}

/// Named as a role, as a type, or by the message's class. `None` for what is not a message.
fn role(message: &Value) -> Option<String> {
    let fold = |name: &str| {
        name.trim()
            .to_lowercase()
            .trim_end_matches("chunk")
            .trim_end_matches("message")
            .to_owned()
    };
    let class = message["id"]
        .as_array()
        .and_then(|path| path.last())
        .unwrap_or(&message["type"])
        .as_str()
        .map(fold);
    let is_a_role = |name: &String| {
        [
            "human",
            "user",
            "ai",
            "assistant",
            "system",
            "tool",
            "function_call_output",
        ]
        .contains(&&**name)
    };
    message["role"]
        .as_str()
        .map(fold)
        .or(class.filter(is_a_role))
}

fn speaker(message: &Value) -> Option<Speaker> {
    // Several APIs send a tool's result back under the customer's role.
    let holds_results = content(message).as_array().is_some_and(|parts| {
        !parts.is_empty() && parts.iter().all(|part| result_part(part).is_some())
    });
    match &*role(message)? {
        _ if holds_results || fields(message)["tool_call_id"].is_string() => Some(Speaker::Tool),
        "user" | "human" | "customer" | "client" | "cliente" | "usuario" | "usuário" => {
            Some(Speaker::Customer)
        }
        "assistant" | "ai" | "agent" | "model" | "bot" | "chatbot" | "gpt" | "assistente"
        | "agente" | "atendente" => Some(Speaker::Agent),
        "tool" | "function" | "function_call_output" => Some(Speaker::Tool),
        _ => None,
    }
}

fn result_part(part: &Value) -> Option<&Value> {
    let is_one = matches!(
        part["type"].as_str(),
        Some("tool_result" | "tool-result" | "tool_call_response")
    );
    is_one.then_some(part).or_else(|| {
        ["function_response", "functionResponse", "toolResult"]
            .into_iter()
            .map(|key| &part[key])
            .find(|it| it.is_object())
    })
}

/// Reasoning, and the traffic with tools.
fn is_unspoken(part: &Value) -> bool {
    let kind = part["type"].as_str().unwrap_or_default();
    part["thought"] == true
        || ["thinking", "reasoning", "tool", "function"]
            .iter()
            .any(|word| kind.contains(word))
}

/// A picture or a recording is something said, though the judge cannot be shown it.
fn media(part: &Value) -> Option<String> {
    let kind = part["type"].as_str().unwrap_or_default();
    let named = ["image", "audio", "video", "file", "document"]
        .into_iter()
        .find(|media| kind.contains(media));
    let attached = ["inline_data", "inlineData", "file_data", "fileData"]
        .iter()
        .any(|key| part[key].is_object());
    named
        .or(attached.then_some("file"))
        .map(|media| format!("[{media}]"))
}

fn without_media(text: &str) -> Cow<'_, str> {
    MEDIA.replace_all(text, |found: &Captures| {
        match found.get(1).or(found.get(2)).map(|kind| kind.as_str()) {
            Some(kind @ ("image" | "audio" | "video")) => format!("[{kind}]"),
            _ => "[file]".to_owned(),
        }
    })
}

fn from_python(text: &str) -> Option<Value> {
    let is_one = text.trim_start_matches('[').starts_with("{'")
        && text.matches(['{', '[']).count() <= MOST_BRACKETS;
    let respell = |found: &Captures| match &found[0] {
        "None" => "null".to_owned(),
        "True" | "False" => found[0].to_lowercase(),
        quoted => quoted.to_owned(),
    };
    is_one.then(|| json5::from_str(&PYTHON_WORD.replace_all(text, respell)).ok())?
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(value: &Value, speaker: Speaker) -> Option<String> {
        said(
            value,
            speaker,
            &["messages", "choices", "text", "message"].map(String::from),
        )
    }

    #[test]
    fn the_customers_last_message_is_found() {
        let chat = json!([
            {"role": "system", "content": "rules"},
            {"role": "user", "content": "earlier"},
            {"role": "assistant", "content": "reply"},
            {"role": "user", "content": [{"type": "text", "text": "oi"}]},
        ]);
        for input in [
            json!("oi"),
            json!({"text": "oi"}),
            json!(r#"{"text": "oi"}"#),
            json!({"messages": chat}),
            chat,
        ] {
            assert_eq!(
                read(&input, Speaker::Customer).as_deref(),
                Some("oi"),
                "{input}"
            );
        }
        assert_eq!(read(&json!(42), Speaker::Customer).as_deref(), Some("42"));
        let picture = json!([{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:..."}}]}]);
        assert_eq!(
            read(&picture, Speaker::Customer).as_deref(),
            Some("[image]")
        );
        for silent in [
            json!(null),
            json!(" "),
            json!({"path": "/health"}),
            json!([{"role": "system", "content": "x"}]),
        ] {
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
            assert_eq!(
                read(&output, Speaker::Agent).as_deref(),
                Some("olá"),
                "{output}"
            );
        }
    }
}
