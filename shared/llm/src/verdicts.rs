//! Asks the model until there is a verdict, or a reason why there is none.
//!
//! The retry layer repeats a request as it is. This layer changes the request: it raises the limit
//! for a reply that was cut short, halves a conversation that is too long, and adds a hint after a
//! reply that cannot be read.

use std::borrow::Cow;
use std::sync::atomic::{AtomicUsize, Ordering};

use af_model::judging::reply::{self, BadReply};
use af_model::judging::{
    Judgement, Outcome, PromptScope, PromptTemplate, Transcript, Unscored, Usage, Verdict,
};

use crate::provider::{Request, StopReason};
use crate::retry::Completion;
use crate::{Caller, Halt, Llm};

/// A reply that is cut short is asked for again with this many times the tokens. A reasoning model
/// can spend many times a verdict's length before it writes one, and every try is paid for.
const REPLY_LIMIT_GROWTH: usize = 4;
/// A reply that has not ended by this many tokens is taken never to end.
const MAX_REPLY_TOKENS: usize = 16_000;
/// This is room for one turn's scores and rationale, in a reply that scores several turns.
const TOKENS_PER_TURN: usize = 150;

/// The verdicts of one call that scored several turns and their session.
#[derive(Clone, Debug, PartialEq)]
pub struct JointVerdicts {
    /// The verdict of each turn in order, and then the session's. One that is `None` was missing or
    /// could not be trusted, and should be asked for alone.
    pub verdicts: Vec<Option<Verdict>>,
    /// What the call used, retries included.
    pub usage: Usage,
    /// The model that answered, if the reply named it.
    pub reply_model: Option<String>,
}

/// The limit on a reply's tokens, which rises once the model has shown that it needs more.
pub(crate) struct ReplyLimit {
    /// The limit that each request starts with.
    current: AtomicUsize,
    max: usize,
}

impl ReplyLimit {
    pub fn new(configured: usize) -> Self {
        Self {
            current: AtomicUsize::new(configured),
            // However high a team has set the limit, it can still be raised once.
            max: MAX_REPLY_TOKENS.max(configured * 2),
        }
    }
}

/// What came of asking for a reply that is not cut short.
enum WholeReply {
    Text(String),
    Missing { reason: Unscored, detail: String },
}

impl WholeReply {
    fn missing(reason: Unscored, detail: impl Into<String>) -> Self {
        Self::Missing {
            reason,
            detail: detail.into(),
        }
    }
}

/// The calls that are made for one judgement, and what they have used so far.
struct Exchange<'a> {
    llm: &'a Llm,
    template: &'a PromptTemplate,
    caller: Caller<'a>,
    usage: Usage,
    /// The model that the latest reply named.
    reply_model: Option<String>,
}

impl Llm {
    /// Gets the verdict on one turn or one session.
    ///
    /// `transcript` is `scope` as the judge should see it. If it is too long for the model, shorter
    /// ones are made from `scope`.
    pub async fn judge(
        &self,
        template: &PromptTemplate,
        scope: &PromptScope<'_>,
        mut transcript: Transcript,
        caller: Caller<'_>,
    ) -> Result<Judgement, Halt> {
        let mut exchange = Exchange::new(self, template, caller);
        let mut earlier_problem = None;
        let outcome = loop {
            let message = user_message(&transcript, earlier_problem.as_ref());
            let text = match exchange.whole_reply(&message, 0).await? {
                WholeReply::Text(text) => text,
                WholeReply::Missing { reason, detail } => {
                    if reason == Unscored::TooLong
                        && let Some(shorter) = halved(scope, &transcript)
                    {
                        transcript = shorter;
                        continue;
                    }
                    break Outcome::Unscored { reason, detail };
                }
            };
            match reply::read(&text, template.metrics(), &transcript.text) {
                Ok(verdict) => break Outcome::Scored(verdict),
                // A model that gets it wrong in spite of a hint is not asked a third time.
                Err(problem) if earlier_problem.is_some() => {
                    break Outcome::Unscored {
                        reason: Unscored::BadReply,
                        detail: problem.to_string(),
                    };
                }
                Err(problem) => earlier_problem = Some(problem),
            }
        };
        Ok(Judgement {
            usage: exchange.usage,
            cut_chars: transcript.cut_chars,
            reply_model: exchange.reply_model,
            ..Judgement::new(outcome)
        })
    }

    /// Asks once for the verdicts on `turns` numbered turns of `conversation`, and on its session.
    pub async fn judge_together(
        &self,
        template: &PromptTemplate,
        conversation: &str,
        turns: usize,
        caller: Caller<'_>,
    ) -> Result<JointVerdicts, Halt> {
        let mut exchange = Exchange::new(self, template, caller);
        let extra_tokens = turns * TOKENS_PER_TURN;
        let text = match exchange.whole_reply(conversation, extra_tokens).await? {
            WholeReply::Text(text) => text,
            WholeReply::Missing { .. } => String::new(),
        };
        Ok(JointVerdicts {
            verdicts: reply::read_together(&text, template, turns, conversation),
            usage: exchange.usage,
            reply_model: exchange.reply_model,
        })
    }
}

impl<'a> Exchange<'a> {
    fn new(llm: &'a Llm, template: &'a PromptTemplate, caller: Caller<'a>) -> Self {
        Self {
            llm,
            template,
            caller,
            usage: Usage::default(),
            reply_model: None,
        }
    }

    /// Asks for a reply, and raises the limit on its tokens until it is not cut short. The reply
    /// gets `extra_tokens` on top of that limit.
    async fn whole_reply(&mut self, user: &str, extra_tokens: usize) -> Result<WholeReply, Halt> {
        let reply_limit = &self.llm.reply_limit;
        let mut limit = reply_limit.current.load(Ordering::Relaxed);
        loop {
            let request = Request {
                template: self.template,
                user,
                max_tokens: limit + extra_tokens,
            };
            let reply = match self.llm.calls.complete(&request, self.caller).await? {
                Completion::Reply(reply) => reply,
                Completion::Filtered => {
                    let detail = "the provider's filter refused the conversation";
                    return Ok(WholeReply::missing(Unscored::Filtered, detail));
                }
                Completion::ContextOverflow => {
                    let detail = "it overflows the model's context however far it is cut";
                    return Ok(WholeReply::missing(Unscored::TooLong, detail));
                }
                Completion::Failed(problem) => {
                    return Ok(WholeReply::missing(Unscored::CallFailed, problem));
                }
            };
            self.usage += reply.usage;
            self.reply_model = reply.model;
            match reply.stop_reason {
                StopReason::Finished => {
                    // Later requests start from here, so that they do not each pay for a cut reply.
                    reply_limit.current.fetch_max(limit, Ordering::Relaxed);
                    return Ok(WholeReply::Text(reply.text));
                }
                StopReason::Declined => {
                    let detail = "the model declined to answer";
                    return Ok(WholeReply::missing(Unscored::Filtered, detail));
                }
                StopReason::MaxTokens if limit >= reply_limit.max => {
                    let detail = format!("the reply did not end within {limit} tokens");
                    return Ok(WholeReply::missing(Unscored::Truncated, detail));
                }
                StopReason::MaxTokens => limit = (limit * REPLY_LIMIT_GROWTH).min(reply_limit.max),
            }
        }
    }
}

/// Returns the conversation, followed by a hint if the model's last reply had a `problem`.
fn user_message<'a>(transcript: &'a Transcript, problem: Option<&BadReply>) -> Cow<'a, str> {
    match problem {
        Some(problem) => Cow::Owned(format!(
            "{}\n\nYour last reply could not be used, because {problem}. \
             Reply with only the JSON object.",
            transcript.text
        )),
        None => Cow::Borrowed(&transcript.text),
    }
}

/// Returns a transcript of about half the length, or `None` if it cannot be cut any further.
fn halved(scope: &PromptScope, transcript: &Transcript) -> Option<Transcript> {
    let shorter = scope.transcript(transcript.kept_chars / 2);
    if shorter.kept_chars >= transcript.kept_chars {
        return None;
    }
    Some(shorter)
}
