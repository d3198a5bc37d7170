//! Asks until there is a verdict, or a reason why there is none.

use std::sync::atomic::Ordering;

use af_model::prompt::{Subject, Transcript};
use af_model::reply;
use af_model::verdict::{Judgement, Outcome, Unscored, Usage};
use tokio_util::sync::CancellationToken;

use crate::provider::{End, Request};
use crate::retry::Answer;
use crate::{Halt, Llm};

/// A model that reasons can spend many times a verdict's length before it writes one.
const CAP_GROWTH: usize = 4;
const HIGHEST_CAP: usize = 16_000;

impl Llm {
    pub async fn judge(
        &self,
        instructions: &str,
        subject: Subject<'_>,
        mut transcript: Transcript,
        stop: &CancellationToken,
    ) -> Result<Judgement, Halt> {
        let (mut usage, mut hinted) = (Usage::default(), None);
        let mut max_tokens = self.cap.load(Ordering::Relaxed);
        let unscored = |reason, detail: &str| Outcome::Unscored { reason, detail: detail.to_owned() };
        let outcome = loop {
            let with_hint = hinted.as_ref().map(|problem| {
                format!("{}\n\nYour last reply could not be used, because {problem}. Reply with only the JSON object.", transcript.text)
            });
            let user = with_hint.as_ref().unwrap_or(&transcript.text);
            let reply = match self
                .complete(&Request { level: subject.level, system: instructions, user, max_tokens }, stop)
                .await?
            {
                Answer::Reply(reply) => reply,
                Answer::Filtered => {
                    break unscored(Unscored::Filtered, "the provider's filter refused the conversation");
                }
                Answer::Failed(problem) => break unscored(Unscored::CallFailed, &problem),
                Answer::ContextOverflow => {
                    let shorter = subject.transcript(transcript.kept_chars / 2);
                    if shorter.kept_chars >= transcript.kept_chars {
                        break unscored(
                            Unscored::TooLong,
                            "it overflows the model's context however far it is cut",
                        );
                    }
                    transcript = shorter;
                    continue;
                }
            };
            usage += reply.usage;
            match reply.end {
                End::Declined => break unscored(Unscored::Filtered, "the model declined to answer"),
                End::Cut if max_tokens >= HIGHEST_CAP.max(self.first_cap * 2) => {
                    break unscored(
                        Unscored::Truncated,
                        &format!("the reply did not end within {max_tokens} tokens"),
                    );
                }
                End::Cut => max_tokens = (max_tokens * CAP_GROWTH).min(HIGHEST_CAP.max(self.first_cap * 2)),
                End::Finished => match reply::read(&reply.text, subject.level, &transcript.text) {
                    Ok(verdict) => {
                        // So that the next items do not each pay for a reply that is cut.
                        self.cap.fetch_max(max_tokens, Ordering::Relaxed);
                        break Outcome::Scored(verdict);
                    }
                    Err(problem) if hinted.is_some() => {
                        break unscored(Unscored::BadReply, &problem.to_string());
                    }
                    Err(problem) => hinted = Some(problem),
                },
            }
        };
        Ok(Judgement { outcome, usage, cut_chars: transcript.cut_chars })
    }
}
