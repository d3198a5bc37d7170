//! What a provider does: one call, with its failure named for the next move.

use std::time::Duration;

use af_model::fault::Fault;
use af_model::verdict::{Level, Usage};
use async_trait::async_trait;

#[async_trait]
pub trait Provider: Send + Sync {
    async fn call(&self, request: &Request<'_>) -> Result<Reply, Failure>;
}

#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    pub level: Level,
    pub system: &'a str,
    pub user: &'a str,
    pub max_tokens: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reply {
    pub text: String,
    pub end: End,
    pub usage: Usage,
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
