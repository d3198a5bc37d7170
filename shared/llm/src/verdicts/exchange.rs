//! Asks about one transcript until the reply is whole and can be read.

use std::sync::atomic::Ordering;

use af_config::ServiceTier;
use af_model::judging::reply::{self, BadReply};
use af_model::judging::{Outcome, PromptTemplate, Unscored, Usage, Verdict};
use af_model::time::Time;

use crate::cache::SharedPrefixes;
use crate::limiter::Priority;
use crate::provider::{Request, StopReason};
use crate::retry::{Completion, OnOverflow};
use crate::{Caller, Halt, Llm};

/// Why a transcript got no verdict.
pub enum Obstacle {
    /// The service refused it as too long for the model's context.
    Overflow,
    /// A reply, which was paid for, showed that it does not fit in the model's context.
    TooLong,
    /// A filter refused it, or the model declined. This says which.
    Filtered(&'static str),
    /// The service kept failing on it, with this error. Its size or its words may be the cause.
    Failed(String),
    /// Showing less of it would not help.
    Other { reason: Unscored, detail: String },
}

impl From<Obstacle> for Outcome {
    fn from(obstacle: Obstacle) -> Self {
        let unscored = |reason, detail: &str| Self::Unscored {
            reason,
            detail: detail.to_owned(),
        };
        match obstacle {
            Obstacle::Overflow | Obstacle::TooLong => unscored(
                Unscored::TooLong,
                "it overflows the model's context however far it is cut",
            ),
            Obstacle::Filtered(detail) => unscored(Unscored::Filtered, detail),
            Obstacle::Failed(problem) => unscored(Unscored::CallFailed, &problem),
            Obstacle::Other { reason, detail } => unscored(reason, &detail),
        }
    }
}

/// The calls that are made for one judgement, and what they have used so far.
pub struct Exchange<'a> {
    llm: &'a Llm,
    template: &'a PromptTemplate,
    caller: Caller<'a>,
    pub priority: Priority,
    pub usage: Usage,
    /// The model that the latest reply named.
    pub reply_model: Option<String>,
}

impl<'a> Exchange<'a> {
    pub fn new(llm: &'a Llm, template: &'a PromptTemplate, caller: Caller<'a>) -> Self {
        Self {
            llm,
            template,
            caller,
            priority: Priority::Normal,
            usage: Usage::default(),
            reply_model: None,
        }
    }

    /// Asks for the verdict on a conversation. A reply that cannot be read gets one more try, with
    /// a hint.
    pub async fn verdict(
        &mut self,
        conversation: &str,
        prefixes: SharedPrefixes<'_>,
    ) -> Result<Result<Verdict, Obstacle>, Halt> {
        let metrics = self.template.metrics();
        let read =
            |text: String| reply::read(&text, metrics, self.template.categories(), conversation);
        let problem = match self.whole_reply(conversation, prefixes, 0).await?.map(read) {
            Ok(Ok(verdict)) => return Ok(Ok(verdict)),
            Ok(Err(problem)) => problem,
            Err(obstacle) => return Ok(Err(obstacle)),
        };
        let message = with_hint(conversation, &problem);
        let second_reply = self.whole_reply(&message, prefixes, 0).await?;
        Ok(second_reply.and_then(|text| read(text).map_err(unreadable)))
    }

    /// Asks for a reply, and changes the limit on its tokens until it ends and fits. The reply gets
    /// `extra_tokens` on top of that limit.
    pub async fn whole_reply(
        &mut self,
        user: &str,
        prefixes: SharedPrefixes<'_>,
        extra_tokens: usize,
    ) -> Result<Result<String, Obstacle>, Halt> {
        let llm = self.llm;
        let mut limit = llm.reply_limit.search();
        let obstacle = loop {
            let request = Request {
                prefixes,
                priority: self.priority,
                flex_until: self.flex_until(),
                ..Request::new(self.template, user, limit.tokens + extra_tokens)
            };
            let on_overflow = if limit.can_lower() {
                OnOverflow::Believe
            } else {
                OnOverflow::Confirm
            };
            let completion = llm.calls.complete_with(&request, on_overflow, self.caller);
            let reply = match completion.await? {
                Completion::Reply(reply) => reply,
                Completion::ContextOverflow if limit.lower() => continue,
                Completion::ContextOverflow => break Obstacle::Overflow,
                Completion::Filtered => {
                    break Obstacle::Filtered("the provider's filter refused the conversation");
                }
                Completion::Rejected(problem) | Completion::Failed(problem) => {
                    break Obstacle::Failed(problem);
                }
                Completion::Throttled(detail) => {
                    let reason = Unscored::CallFailed;
                    break Obstacle::Other { reason, detail };
                }
            };
            self.usage += reply.usage;
            llm.order.record(reply.usage, &llm.calls.limiter);
            self.reply_model = reply.model;
            let prompt_tokens = reply.usage.prompt_tokens;
            match reply.stop_reason {
                StopReason::Finished => {
                    let detector = &llm.silent_cuts;
                    let was_cut =
                        detector.was_cut(&llm.calls, &request, prompt_tokens, self.caller);
                    if was_cut.await? {
                        break Obstacle::TooLong;
                    }
                    let used = reply.usage.completion_tokens as usize;
                    llm.reply_limit
                        .record(limit.tokens, used.saturating_sub(extra_tokens));
                    llm.longest_answered_bytes
                        .fetch_max(user.len(), Ordering::Relaxed);
                    return Ok(Ok(reply.text));
                }
                StopReason::Declined => break Obstacle::Filtered("the model declined to answer"),
                StopReason::ContextFull => break Obstacle::TooLong,
                StopReason::MaxTokens if limit.raise() => {}
                StopReason::MaxTokens if limit.is_crowded_out(prompt_tokens) => {
                    break Obstacle::TooLong;
                }
                StopReason::MaxTokens => {
                    break Obstacle::Other {
                        reason: Unscored::Truncated,
                        detail: format!("the reply did not end within {} tokens", limit.tokens),
                    };
                }
            }
        };
        Ok(Err(obstacle))
    }

    /// Returns until when this run's calls may use the flex tier.
    fn flex_until(&self) -> Option<Time> {
        match self.llm.tier {
            ServiceTier::Standard => None,
            ServiceTier::Flex { time_limit } => Some(self.caller.meter.run_start() + time_limit),
        }
    }
}

fn with_hint(conversation: &str, problem: &BadReply) -> String {
    format!(
        "{conversation}\n\nYour last reply could not be used, because {problem}. \
         Reply with only the JSON object."
    )
}

fn unreadable(problem: BadReply) -> Obstacle {
    Obstacle::Other {
        reason: Unscored::BadReply,
        detail: problem.to_string(),
    }
}
