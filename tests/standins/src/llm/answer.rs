//! What the stand-in replies to a call.

use std::time::Duration;

use serde_json::{Value, json};

use super::cache::CacheUse;
use super::completion::Completion;
use super::{Call, Problem};
use crate::http::Reply;

const TURN_VERDICT: &str =
    r#"{"rationale":"stand-in","judgeScore":0.8,"accuracyScore":0.9,"alucinationScore":0.1}"#;
const SESSION_VERDICT: &str =
    r#"{"rationale":"stand-in","inferredCsiScore":0.75,"resolution":1,"conversationPrecision":1}"#;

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
    Completion(Completion),
    Problem(Problem),
    Error { status: u16, body: Value },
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
        Self::new(Content::Completion(Completion::new(message, finish_reason)))
    }

    /// Replies as a model does that declines to answer.
    pub fn declined() -> Self {
        Self::message(
            json!({"role": "assistant", "content": ""}),
            "content_filter",
        )
    }

    /// Replies with an error, in the words of the call's wire format.
    pub fn problem(problem: Problem) -> Self {
        Self::new(Content::Problem(problem))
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

    /// Makes the model think for this many tokens before it replies.
    pub fn after_thinking(mut self, tokens: usize) -> Self {
        if let Content::Completion(completion) = &mut self.content {
            completion.thinking_tokens = tokens;
        }
        self
    }

    /// Makes the server read only this many tokens of the prompt, which shows only in its count.
    pub fn reading_at_most(mut self, tokens: usize) -> Self {
        if let Content::Completion(completion) = &mut self.content {
            completion.context_tokens = tokens;
        }
        self
    }

    pub(super) fn is_completion(&self) -> bool {
        matches!(self.content, Content::Completion(_))
    }

    fn new(content: Content) -> Self {
        Self {
            content,
            headers: Vec::new(),
            model: None,
            wait: Duration::ZERO,
        }
    }

    /// Returns the answer that a call gets when no script has another.
    pub fn default_for(call: &Call) -> Self {
        let turns = call.numbered_turns();
        if turns > 0 {
            Self::text(&joint_verdict(turns))
        } else if call.is_session() {
            Self::text(SESSION_VERDICT)
        } else {
            Self::text(TURN_VERDICT)
        }
    }

    pub(super) fn into_reply(self, call: &Call, cache: &CacheUse) -> Reply {
        let mut reply = match self.content {
            Content::Error { status, body } => Reply::json(status, body),
            Content::Problem(problem) => problem.to_reply(call.format),
            Content::Completion(completion) => {
                let mut body = completion.to_body(call, cache);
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
