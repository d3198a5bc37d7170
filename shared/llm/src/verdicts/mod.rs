//! Asks the model until there is a verdict, or a reason why there is none.
//!
//! The retry layer repeats a request as it is. This layer changes the request. `exchange` changes
//! the limit on the reply and adds a hint, and this module shortens the conversation.
//!
//! | What stands in the way | What is tried next |
//! |---|---|
//! | The prompt is too long | Half of it |
//! | A filter | The turn without the earlier ones |
//! | An error that is not understood | The turn without the earlier ones, and then half of it |
//!
//! A verdict on less is a worse verdict. So after an overflow or such an error, once less has been
//! answered, the whole is asked for once more, in case the error has simply passed.

mod exchange;
mod reply_limit;
mod silent_cut;

use std::borrow::Cow;
use std::sync::atomic::Ordering;

use af_model::judging::{
    Judgement, Outcome, PromptScope, PromptTemplate, Transcript, Usage, Verdict, reply,
};

use self::exchange::{Exchange, Obstacle};
pub(crate) use self::reply_limit::ReplyLimit;
pub(crate) use self::silent_cut::SilentCutDetector;
use crate::cache::SharedPrefixes;
use crate::limiter::Priority;
use crate::{Caller, Halt, Llm};

/// This is room for one turn's scores and rationale, in a reply that scores several turns.
const TOKENS_PER_TURN: usize = 150;
/// A conversation with fewer characters fits in any model, so its size explains no failure.
const MIN_SUSPECT_CHARS: usize = 2000;
/// Size explains no failure either if a prompt this many times as long has been answered. Dense
/// text can have twice the tokens of prose.
const SIZE_MARGIN: usize = 2;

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

/// As much of a conversation as the judge is shown in one try.
struct Excerpt<'a> {
    scope: PromptScope<'a>,
    transcript: Cow<'a, Transcript>,
}

impl<'a> Excerpt<'a> {
    /// Returns the prefixes that an earlier call has cached, or that a later one will read.
    fn prefixes(&self) -> SharedPrefixes<'_> {
        let ends = &self.transcript.prefix_ends[..];
        // No two prompts are cut alike.
        if self.transcript.cut_chars > 0 || !self.scope.extends_earlier_prompts() {
            return SharedPrefixes::only_first(ends);
        }
        match ends {
            [earlier @ .., _own] if !self.scope.starts_a_later_prompt() => {
                SharedPrefixes::all(earlier)
            }
            _ => SharedPrefixes::all(ends),
        }
    }

    /// Returns about half of it, or `None` if it cannot be cut any further.
    fn halved(&self) -> Option<Self> {
        let half = Self::new(self.scope.clone(), self.transcript.kept_chars / 2);
        (half.transcript.kept_chars < self.transcript.kept_chars).then_some(half)
    }

    /// Returns it without the earlier turns, or `None` if it has none.
    fn without_context(&self) -> Option<Self> {
        let scope = self.scope.without_context()?;
        Some(Self::new(scope, self.transcript.kept_chars))
    }

    fn new(scope: PromptScope<'a>, budget: usize) -> Self {
        let transcript = Cow::Owned(scope.transcript(budget));
        Self { scope, transcript }
    }

    async fn ask(&self, exchange: &mut Exchange<'_>) -> Result<Result<Verdict, Obstacle>, Halt> {
        exchange
            .verdict(&self.transcript.text, self.prefixes())
            .await
    }
}

impl Llm {
    /// Gets the verdict on one turn or one session.
    ///
    /// `transcript` is `scope` as the judge should see it. If the model does not take it, shorter
    /// ones are made from `scope`.
    pub async fn judge(
        &self,
        template: &PromptTemplate,
        scope: &PromptScope<'_>,
        transcript: &Transcript,
        caller: Caller<'_>,
    ) -> Result<Judgement, Halt> {
        let planned_cut_chars = transcript.cut_chars;
        let mut exchange = Exchange::new(self, template, caller);
        if scope.follows_an_earlier_prompt() {
            exchange.priority = Priority::High;
        }
        let mut shown = Excerpt {
            scope: scope.clone(),
            transcript: Cow::Borrowed(transcript),
        };
        // This is the longest excerpt that failed with an error that may pass.
        let mut in_doubt = None;
        let mut outcome = loop {
            let obstacle = match shown.ask(&mut exchange).await? {
                Ok(verdict) => break Outcome::Scored(verdict),
                Err(obstacle) => obstacle,
            };
            let Some(shorter) = self.next_excerpt(&shown, &obstacle) else {
                break obstacle.into();
            };
            let longer = std::mem::replace(&mut shown, shorter);
            if matches!(obstacle, Obstacle::Overflow | Obstacle::Failed(_)) {
                in_doubt.get_or_insert(longer);
            }
        };
        if let (Outcome::Scored(_), Some(longer)) = (&outcome, in_doubt)
            && let Ok(verdict) = longer.ask(&mut exchange).await?
        {
            outcome = Outcome::Scored(verdict);
            shown = longer;
        }

        let cut_chars = shown.transcript.cut_chars;
        if cut_chars > planned_cut_chars && outcome.verdict().is_some() {
            self.first_shortened.call_once(|| {
                tracing::warn!(
                    "the judge did not take a whole conversation, so it scored a part of it. \
                     Each verdict records how much it did not see, as cut_chars"
                );
            });
        }
        Ok(Judgement {
            usage: exchange.usage,
            cut_chars,
            reply_model: exchange.reply_model,
            ..Judgement::new(outcome)
        })
    }

    /// Asks once for the verdicts on `turns` numbered turns of `transcript`, and on its session.
    pub async fn judge_together(
        &self,
        template: &PromptTemplate,
        transcript: &Transcript,
        turns: usize,
        caller: Caller<'_>,
    ) -> Result<JointVerdicts, Halt> {
        let conversation = &transcript.text;
        let prefixes = SharedPrefixes::only_first(&transcript.prefix_ends);
        let mut exchange = Exchange::new(self, template, caller);
        let extra_tokens = turns * TOKENS_PER_TURN;
        let reply = exchange.whole_reply(conversation, prefixes, extra_tokens);
        let text = reply.await?.unwrap_or_default();
        Ok(JointVerdicts {
            verdicts: reply::read_together(&text, template, turns, conversation),
            usage: exchange.usage,
            reply_model: exchange.reply_model,
        })
    }

    /// Returns what to show the judge after `shown` has met `obstacle`, if less could help.
    fn next_excerpt<'a>(&self, shown: &Excerpt<'a>, obstacle: &Obstacle) -> Option<Excerpt<'a>> {
        match obstacle {
            Obstacle::Overflow | Obstacle::TooLong => shown.halved(),
            Obstacle::Filtered(_) => shown.without_context(),
            Obstacle::Failed(_) => shown
                .without_context()
                .or_else(|| self.halved_if_size_is_suspect(shown)),
            Obstacle::Other { .. } => None,
        }
    }

    fn halved_if_size_is_suspect<'a>(&self, shown: &Excerpt<'a>) -> Option<Excerpt<'a>> {
        let transcript = &shown.transcript;
        let longest_answered = self.longest_answered_bytes.load(Ordering::Relaxed);
        if transcript.kept_chars < MIN_SUSPECT_CHARS
            || transcript.text.len() * SIZE_MARGIN <= longest_answered
        {
            return None;
        }
        shown.halved()
    }
}
