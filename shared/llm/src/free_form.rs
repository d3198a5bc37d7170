//! Asks the model for something other than a verdict.

use af_model::judging::PromptTemplate;

use crate::provider::{Request, StopReason};
use crate::retry::Completion;
use crate::{Caller, Halt, Llm};

const TOO_LONG: &str = "the prompt is too long for it";

/// What came of one request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FreeFormReply {
    /// The model wrote this, and stopped by itself.
    Text(String),
    /// The reply reached the limit on its tokens.
    Truncated,
    /// The service is up, and this request got no reply, for this reason.
    Refused(String),
}

impl Llm {
    /// Sends one request, paced, retried and metered as a verdict's is. It pays for at most one
    /// reply, so the caller can bound its cost.
    pub async fn ask(
        &self,
        template: &PromptTemplate,
        user: &str,
        max_tokens: usize,
        caller: Caller<'_>,
    ) -> Result<FreeFormReply, Halt> {
        let request = Request::new(template, user, max_tokens);
        let refused = |reason: &str| FreeFormReply::Refused(reason.to_owned());
        Ok(match self.calls.complete(&request, caller).await? {
            Completion::Reply(reply) => match reply.stop_reason {
                StopReason::Finished => FreeFormReply::Text(reply.text),
                StopReason::MaxTokens => FreeFormReply::Truncated,
                StopReason::Declined => refused("it declined to answer"),
                StopReason::ContextFull => refused(TOO_LONG),
            },
            Completion::ContextOverflow => refused(TOO_LONG),
            Completion::Filtered => refused("the provider's filter refused the prompt"),
            Completion::Failed(reason)
            | Completion::Rejected(reason)
            | Completion::Throttled(reason) => FreeFormReply::Refused(reason),
        })
    }
}
