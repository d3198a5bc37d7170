//! The interface between the retry layer and a service: one call, with its failure classified by
//! what should happen next.

use std::borrow::Cow;
use std::time::Duration;

use af_model::fault::Fault;
use af_model::judging::{PromptTemplate, Usage, estimate_tokens};
use async_trait::async_trait;

/// A service that runs a model.
#[async_trait]
pub trait Provider: Send + Sync {
    /// Makes one call, without waiting beforehand or retrying afterwards.
    async fn call(&self, request: &Request<'_>) -> Result<Reply, Failure>;
}

/// What a model is asked.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// The instructions, and the schema of the reply.
    pub template: &'a PromptTemplate,
    /// The user's message, which holds the conversation to judge.
    pub user: &'a str,
    /// The limit on the tokens of the reply.
    pub max_tokens: usize,
}

/// One message of a chat request.
pub struct Message<'a> {
    pub role: Role,
    pub text: Cow<'a, str>,
}

/// Who a message is from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    System,
    User,
}

impl Role {
    /// Returns the role's name in OpenAI's API.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::System => "system",
            Self::User => "user",
        }
    }
}

impl Request<'_> {
    /// Returns the messages to send. For a model that has no system role, the instructions go in
    /// front of the user's message.
    pub fn messages(&self, has_system_role: bool) -> Vec<Message<'_>> {
        let instructions = self.template.instructions.as_str();
        if !has_system_role {
            return vec![Message {
                role: Role::User,
                text: format!("{instructions}\n\n{}", self.user).into(),
            }];
        }
        vec![
            Message {
                role: Role::System,
                text: instructions.into(),
            },
            Message {
                role: Role::User,
                text: self.user.into(),
            },
        ]
    }

    /// Estimates the number of tokens in the prompt.
    pub fn estimated_tokens(&self) -> u64 {
        estimate_tokens([&self.template.instructions, self.user])
    }
}

/// What a model answered.
#[derive(Clone, Debug, PartialEq)]
pub struct Reply {
    /// The model's text, without any reasoning.
    pub text: String,
    /// The model that answered, if the service names it.
    pub model: Option<String>,
    pub stop_reason: StopReason,
    pub usage: Usage,
}

/// Why a model stopped writing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StopReason {
    /// The reply is complete.
    Finished,
    /// The reply reached the limit on its tokens.
    MaxTokens,
    /// The model, or a filter on its output, declined to answer.
    Declined,
}

/// Why a call got no reply. A `problem` is safe to show, and a `wait` is what the service's retry
/// headers asked for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Failure {
    /// The provider will send the request differently, or has signed in again. Repeat it at once.
    Adjusted,
    /// The service has no quota for the call at present. Slow down, and repeat it.
    Throttled {
        wait: Option<Duration>,
        problem: String,
    },
    /// Either the service or this request is at fault, and trying again will tell which.
    Failed {
        wait: Option<Duration>,
        problem: String,
    },
    /// The service is up, and rejected the request for a reason that is not recognised.
    Rejected(String),
    /// The prompt is too long for the model.
    ContextOverflow,
    /// A content filter refused the prompt.
    Filtered,
    /// No call can succeed until somebody acts.
    Fatal(Fault),
}
