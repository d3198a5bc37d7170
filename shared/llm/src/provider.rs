//! The interface between the retry layer and a service: one call, with its failure classified by
//! what should happen next.

use std::borrow::Cow;
use std::time::Duration;

use af_model::fault::Fault;
use af_model::judging::{PromptKind, PromptTemplate, Rubrics, Usage, estimate_tokens};
use af_model::time::Time;
use async_trait::async_trait;

use crate::cache::{Block, SharedPrefixes};
use crate::limiter::Priority;

/// Some services accept JSON mode only if the prompt holds the word "JSON".
const PROBE_INSTRUCTIONS: &str = "Reply with a JSON object.";
/// The user's message in a request that only tests the service.
pub const PROBE_MESSAGE: &str = "Are you there?";
/// Each of these is one token in every common tokenizer.
const FILLER_WORDS: [&str; 8] = [
    " one", " two", " six", " ten", " red", " sun", " day", " map",
];
/// This is the size of each of those words.
pub const FILLER_BYTES_PER_TOKEN: usize = 4;

/// A service that runs a model.
#[async_trait]
pub trait Provider: Send + Sync {
    /// Makes one call. It never waits, and never sends the same request twice.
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
    /// The parts of the user's message that are worth caching.
    pub prefixes: SharedPrefixes<'a>,
    /// Until when the call may use the flex tier. With `None`, it uses the standard one.
    pub flex_until: Option<Time>,
    /// Whether it goes before other calls that are waiting.
    pub priority: Priority,
}

/// One message of a chat request.
pub struct Message<'a> {
    pub role: Role,
    instructions: Option<&'a str>,
    user: Option<&'a str>,
    prefixes: SharedPrefixes<'a>,
}

impl<'a> Message<'a> {
    /// Returns the message as one text.
    pub fn text(&self) -> Cow<'a, str> {
        match (self.instructions, self.user) {
            (Some(instructions), Some(user)) => format!("{instructions}\n\n{user}").into(),
            (only, None) | (None, only) => only.unwrap_or_default().into(),
        }
    }

    /// Returns the message in blocks, with their marks for the prompt cache.
    pub fn blocks(&self) -> Vec<Block<'a>> {
        let mut blocks = Vec::new();
        if let Some(text) = self.instructions {
            blocks.push(Block {
                text,
                is_marked: true,
            });
        }
        if let Some(user) = self.user {
            blocks.extend(self.prefixes.blocks(user));
        }
        blocks
    }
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

impl<'a> Request<'a> {
    /// Makes a request for the standard tier, whose user's message no other call shares.
    pub fn new(template: &'a PromptTemplate, user: &'a str, max_tokens: usize) -> Self {
        Self {
            template,
            user,
            max_tokens,
            prefixes: SharedPrefixes::default(),
            flex_until: None,
            priority: Priority::Normal,
        }
    }

    /// Returns the messages to send. For a model that has no system role, the instructions go in
    /// front of the user's message.
    pub fn messages(&self, has_system_role: bool) -> Vec<Message<'a>> {
        let whole = Message {
            role: Role::User,
            instructions: Some(&self.template.instructions),
            user: Some(self.user),
            prefixes: self.prefixes,
        };
        if !has_system_role {
            return vec![whole];
        }
        let system = Message {
            role: Role::System,
            user: None,
            ..whole
        };
        let user = Message {
            instructions: None,
            ..whole
        };
        vec![system, user]
    }

    /// Returns the key under which the provider should cache the prompt.
    pub fn cache_key(&self) -> String {
        self.prefixes.key(&self.template.instructions, self.user)
    }

    /// Returns whether the request is for the flex tier.
    pub fn is_flex(&self) -> bool {
        self.flex_until.is_some()
    }

    /// Estimates the number of tokens in the prompt.
    pub fn estimated_tokens(&self) -> u64 {
        estimate_tokens([&self.template.instructions, self.user])
    }
}

/// Returns the template of a request that only tests the service. It has no rubric and no metrics.
pub fn probe_template() -> PromptTemplate {
    let no_rubrics = Rubrics {
        categories: Vec::new(),
        turn: String::new(),
        session: String::new(),
        metrics: Vec::new(),
    };
    PromptTemplate {
        instructions: PROBE_INSTRUCTIONS.to_owned(),
        ..PromptTemplate::new(PromptKind::Turn, &no_rubrics)
    }
}

/// Returns about `bytes` of words that mean nothing. They are random, so that no cache holds them.
pub fn filler(bytes: usize) -> String {
    let any_word = |_| FILLER_WORDS[fastrand::usize(..FILLER_WORDS.len())];
    (0..bytes / FILLER_BYTES_PER_TOKEN).map(any_word).collect()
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
    /// The prompt and the reply have filled the model's context.
    ContextFull,
    /// The model, or a filter on its output, declined to answer.
    Declined,
}

/// Why a call got no reply. A `problem` is safe to show, and a `wait` is what the service's retry
/// headers asked for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Failure {
    /// The provider has signed in again. Repeat the request at once.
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
    /// The service says that the fault is its own. Repeat the request for as long as in an outage.
    Unavailable {
        wait: Option<Duration>,
        problem: String,
    },
    /// The service refused the request as it would refuse a wrong key, address or account. A
    /// firewall can do that to one conversation, so `fault` holds only if a probe is refused too.
    Refused { problem: String, fault: Fault },
    /// The service is up, and rejected the request for a reason that is not recognised.
    Rejected(String),
    /// The service says that the prompt is too long for the model. Some word a throttle so.
    ContextOverflow {
        wait: Option<Duration>,
        problem: String,
    },
    /// The service says that a content filter refused the prompt. A filter that is down can too.
    Filtered(String),
    /// The service says that its quota will not be back soon. `fault` holds if it says so again.
    QuotaSpent { problem: String, fault: Fault },
    /// No call can succeed until somebody acts.
    Fatal(Fault),
}
