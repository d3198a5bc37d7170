//! What the stand-in replies to a call.

use std::time::Duration;

use serde_json::{Value, json};

use super::Call;
use crate::http::Reply;

const TURN_VERDICT: &str =
    r#"{"rationale":"stand-in","judgeScore":0.8,"accuracyScore":0.9,"alucinationScore":0.1}"#;
const SESSION_VERDICT: &str =
    r#"{"rationale":"stand-in","inferredCsiScore":0.75,"resolution":1,"conversationPrecision":1}"#;
const CHARS_PER_TOKEN: usize = 4;

#[derive(Clone, Debug)]
pub struct Answer {
    content: Content,
    headers: Vec<(String, String)>,
    /// The model that the reply names, if not the one that was asked for.
    model: Option<String>,
    pub(super) wait: Duration,
}

#[derive(Clone, Debug)]
enum Content {
    Completion {
        message: Value,
        finish_reason: String,
    },
    Error {
        status: u16,
        body: Value,
    },
}

impl Answer {
    pub fn text(content: &str) -> Self {
        Self::message(json!({"role": "assistant", "content": content}), "stop")
    }

    /// Replies with text that ran into the output limit.
    pub fn cut(content: &str) -> Self {
        Self::message(json!({"role": "assistant", "content": content}), "length")
    }

    /// Replies with a completion around a raw `message` object.
    pub fn message(message: Value, finish_reason: &str) -> Self {
        Self::new(Content::Completion {
            message,
            finish_reason: finish_reason.into(),
        })
    }

    /// Replies with any status, and `body` as the whole JSON body.
    pub fn error(status: u16, body: Value) -> Self {
        Self::new(Content::Error { status, body })
    }

    pub fn header(mut self, name: &str, value: impl ToString) -> Self {
        self.headers.push((name.into(), value.to_string()));
        self
    }

    /// Names this model in the reply, as a service does behind an alias.
    pub fn model(mut self, name: &str) -> Self {
        self.model = Some(name.into());
        self
    }

    /// Waits this long first, on top of the server's delay.
    pub fn after(mut self, wait: Duration) -> Self {
        self.wait = wait;
        self
    }

    fn new(content: Content) -> Self {
        Self {
            content,
            headers: Vec::new(),
            model: None,
            wait: Duration::ZERO,
        }
    }

    pub(super) fn default_for(call: &Call) -> Self {
        let turns = call.numbered_turns();
        if turns > 0 {
            Self::text(&joint_verdict(turns))
        } else if call.is_session() {
            Self::text(SESSION_VERDICT)
        } else {
            Self::text(TURN_VERDICT)
        }
    }

    /// Replies with an error in OpenAI's envelope.
    pub(super) fn refusal(status: u16, code: &str, message: &str) -> Self {
        let kind = if status == 429 {
            "requests"
        } else {
            "invalid_request_error"
        };
        Self::error(
            status,
            json!({"error": {"message": message, "type": kind, "param": null, "code": code}}),
        )
    }

    pub(super) fn into_reply(self, call: &Call) -> Reply {
        let mut reply = match self.content {
            Content::Error { status, body } => Reply::json(status, body),
            Content::Completion {
                message,
                finish_reason,
            } => {
                let mut body = completion(call, &message, &finish_reason);
                if let Some(model) = self.model {
                    body["model"] = model.into();
                }
                Reply::json(200, body)
            }
        };
        for (name, value) in &self.headers {
            reply = reply.header(name, value);
        }
        reply
    }
}

/// Returns the session's verdict, with those of its numbered turns inside it.
fn joint_verdict(turns: usize) -> String {
    let numbered = |number| TURN_VERDICT.replacen('{', &format!(r#"{{"turn":{number},"#), 1);
    let entries: Vec<_> = (1..=turns).map(numbered).collect();
    let opening = format!(r#"{{"turns":[{}],"#, entries.join(","));
    SESSION_VERDICT.replacen('{', &opening, 1)
}

fn count_tokens(text: &str) -> usize {
    text.chars().count().div_ceil(CHARS_PER_TOKEN)
}

fn completion(call: &Call, message: &Value, finish_reason: &str) -> Value {
    let prompt = count_tokens(call.system()) + count_tokens(&call.user());
    let written = count_tokens(message["content"].as_str().unwrap_or_default());
    json!({
        "id": format!("chatcmpl-{}", call.number),
        "object": "chat.completion",
        "created": chrono::Utc::now().timestamp(),
        "model": call.body["model"].as_str().unwrap_or("stand-in"),
        "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
        "usage": {
            "prompt_tokens": prompt,
            "completion_tokens": written,
            "total_tokens": prompt + written,
        },
    })
}
