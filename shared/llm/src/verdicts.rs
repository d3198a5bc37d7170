//! Asks until there is a verdict, or a reason why there is none.

use std::sync::atomic::Ordering;

use af_model::form::Form;
use af_model::prompt::{Subject, Transcript};
use af_model::reply;
use af_model::spend::Usage;
use af_model::verdict::{Judgement, Outcome, Unscored, Verdict};

use crate::provider::{End, Reply, Request};
use crate::retry::Answer;
use crate::{Caller, Halt, Llm};

/// A model that reasons can spend many times a verdict's length before it writes one.
const CAP_GROWTH: usize = 4;
const HIGHEST_CAP: usize = 16_000;
/// Added to the cap for each turn that is scored together with others.
const TOKENS_PER_TURN: usize = 150;

type NoReply = (Unscored, String);

impl Llm {
    pub async fn judge(
        &self,
        form: &Form,
        subject: Subject<'_>,
        mut transcript: Transcript,
        caller: Caller<'_>,
    ) -> Result<Judgement, Halt> {
        let (mut usage, mut hinted) = (Usage::default(), None);
        let outcome = loop {
            let with_hint = hinted.as_ref().map(|problem| {
                format!("{}\n\nYour last reply could not be used, because {problem}. Reply with only the JSON object.", transcript.text)
            });
            let reply = match self
                .whole_reply(
                    form,
                    with_hint.as_ref().unwrap_or(&transcript.text),
                    0,
                    &mut usage,
                    caller,
                )
                .await?
            {
                Ok(reply) => reply,
                Err((reason, detail)) => {
                    let shorter = (reason == Unscored::TooLong)
                        .then(|| subject.transcript(transcript.kept_chars / 2));
                    match shorter.filter(|shorter| shorter.kept_chars < transcript.kept_chars) {
                        Some(shorter) => transcript = shorter,
                        None => break Outcome::Unscored { reason, detail },
                    }
                    continue;
                }
            };
            match reply::read(&reply.text, form.metrics(), &transcript.text) {
                Ok(verdict) => break Outcome::Scored(verdict),
                Err(problem) if hinted.is_some() => {
                    break Outcome::Unscored {
                        reason: Unscored::BadReply,
                        detail: problem.to_string(),
                    };
                }
                Err(problem) => hinted = Some(problem),
            }
        };
        Ok(Judgement {
            usage,
            cut_chars: transcript.cut_chars,
            ..Judgement::new(outcome)
        })
    }

    /// One try at `count` turns and then their session. What it leaves `None` is best asked for alone.
    pub async fn judge_together(
        &self,
        form: &Form,
        conversation: &str,
        count: usize,
        caller: Caller<'_>,
    ) -> Result<(Vec<Option<Verdict>>, Usage), Halt> {
        let mut usage = Usage::default();
        let reply = self
            .whole_reply(
                form,
                conversation,
                count * TOKENS_PER_TURN,
                &mut usage,
                caller,
            )
            .await?;
        let text = reply.map(|reply| reply.text).unwrap_or_default();
        Ok((
            reply::read_together(&text, form, count, conversation),
            usage,
        ))
    }

    /// Raises the token cap until the reply ends.
    async fn whole_reply(
        &self,
        form: &Form,
        user: &str,
        extra_tokens: usize,
        usage: &mut Usage,
        caller: Caller<'_>,
    ) -> Result<Result<Reply, NoReply>, Halt> {
        let (mut cap, highest) = (
            self.cap.load(Ordering::Relaxed),
            HIGHEST_CAP.max(self.first_cap * 2),
        );
        let (reason, detail) = loop {
            let reply = match self
                .complete(
                    &Request {
                        form,
                        user,
                        max_tokens: cap + extra_tokens,
                    },
                    caller,
                )
                .await?
            {
                Answer::Reply(reply) => reply,
                Answer::Filtered => {
                    break (
                        Unscored::Filtered,
                        "the provider's filter refused the conversation".to_owned(),
                    );
                }
                Answer::Failed(problem) => break (Unscored::CallFailed, problem),
                Answer::ContextOverflow => {
                    break (
                        Unscored::TooLong,
                        "it overflows the model's context however far it is cut".to_owned(),
                    );
                }
            };
            *usage += reply.usage;
            match reply.end {
                End::Declined => {
                    break (
                        Unscored::Filtered,
                        "the model declined to answer".to_owned(),
                    );
                }
                End::Cut if cap >= highest => {
                    break (
                        Unscored::Truncated,
                        format!("the reply did not end within {cap} tokens"),
                    );
                }
                End::Cut => cap = (cap * CAP_GROWTH).min(highest),
                End::Finished => {
                    // So that the next items do not each pay for a reply that is cut.
                    self.cap.fetch_max(cap, Ordering::Relaxed);
                    return Ok(Ok(reply));
                }
            }
        };
        Ok(Err((reason, detail)))
    }
}
