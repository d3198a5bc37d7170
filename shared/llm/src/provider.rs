//! What a provider does: one call, with its failure named for the next move.

use std::borrow::Cow;
use std::time::Duration;

use af_model::fault::Fault;
use af_model::form::Form;
use af_model::spend::Usage;
use async_trait::async_trait;
use serde_json::Value;

#[async_trait]
pub trait Provider: Send + Sync {
    async fn call(&self, request: &Request<'_>) -> Result<Reply, Failure>;
}

#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    pub form: &'a Form,
    pub user: &'a str,
    pub max_tokens: usize,
}

impl Request<'_> {
    /// Each role, as OpenAI names it, with its text.
    pub fn messages(&self, system_role: bool) -> Vec<(&'static str, Cow<'_, str>)> {
        if system_role {
            return vec![
                ("system", self.form.instructions.as_str().into()),
                ("user", self.user.into()),
            ];
        }
        vec![(
            "user",
            format!("{}\n\n{}", self.form.instructions, self.user).into(),
        )]
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reply {
    pub text: String,
    pub end: End,
    pub usage: Usage,
}

impl Reply {
    /// `tokens` are those of the prompt, of its cached part, and of the completion.
    pub fn new(text: String, finish_reason: &Value, refusal: &Value, tokens: [&Value; 3]) -> Self {
        let end = match finish_reason
            .as_str()
            .unwrap_or_default()
            .to_ascii_lowercase()
            .as_str()
        {
            "length" | "max_tokens" => End::Cut,
            "content_filter" | "refusal" | "safety" | "error_toxic" => End::Declined,
            _ if refusal.as_str().is_some_and(|refusal| !refusal.is_empty()) => End::Declined,
            _ => End::Finished,
        };
        let [prompt_tokens, cached_tokens, completion_tokens] =
            tokens.map(|count| count.as_u64().unwrap_or(0).min(u32::MAX.into()));
        Self {
            text,
            end,
            usage: Usage {
                calls: 1,
                prompt_tokens,
                cached_tokens,
                completion_tokens,
            },
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Finished,
    /// The token cap was reached.
    Cut,
    /// The model or its filter declined.
    Declined,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Failure {
    /// The provider has learnt to leave something out. Send the request again.
    Adjusted,
    Throttled {
        wait: Option<Duration>,
        problem: String,
    },
    /// The service or this request is at fault, and trying again will tell which.
    Failed {
        wait: Option<Duration>,
        problem: String,
    },
    /// As `Failed`, but the service is up and said no.
    Rejected(String),
    ContextOverflow,
    Filtered,
    /// No call can succeed.
    Fatal(Fault),
}
