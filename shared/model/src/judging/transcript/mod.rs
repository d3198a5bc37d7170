//! The conversation as the judge reads it.
//!
//! | Module | Job |
//! |---|---|
//! | `script` | Works out, once for each session, the texts that its prompts can show |
//! | `instructions` | Abbreviates the parts of changed instructions that were shown already |
//! | `outline` | Lists the texts of one prompt, each with its part in that prompt |
//! | `cutting` | Chooses what to keep of them, if they are over the budget |
//! | `writing` | Puts them between tags |
//!
//! In turn mode, a turn is written in the same way whether it is scored or only context. So one
//! turn's prompt is a prefix of the next, but for its last lines, and providers can cache it.

mod cutting;
mod instructions;
mod outline;
mod script;
mod writing;

use std::ops::Range;
use std::sync::Arc;

use chrono_tz::Tz;

use self::outline::Outline;
pub(super) use self::script::Script;
use super::PromptKind;
use crate::conversation::Turn;

/// What one call shows to the judge.
#[derive(Clone, Debug)]
pub struct PromptScope<'a> {
    /// What the call scores.
    pub kind: PromptKind,
    script: Arc<Script<'a>>,
    /// The positions in the script of the turns that are scored. No later turn is shown.
    scored: Range<usize>,
    /// The number of turns before those whose messages are shown.
    context_turns: usize,
    /// The position of the first turn whose evidence is shown.
    first_shown: usize,
}

/// A conversation as the judge sees it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transcript {
    /// The user message of the prompt.
    pub text: String,
    /// The byte offsets in `text` at which a prefix ends that other calls share, in order. The
    /// first is shared by every session with the same instructions, and each later one by the
    /// session's later calls.
    pub prefix_ends: Vec<usize>,
    /// The number of the conversation's characters that it shows, not counting tags.
    pub kept_chars: usize,
    /// The number of the conversation's characters that it leaves out.
    pub cut_chars: usize,
}

impl<'a> PromptScope<'a> {
    /// Returns the scope that scores the turn at position `n` of a session, after the messages of
    /// at most `context` earlier turns. Its times are in UTC.
    pub fn turn(session: &'a [Turn], n: usize, context: usize) -> Self {
        let script = Arc::new(Script::new(session, Tz::UTC));
        Self::new(PromptKind::Turn, script, n..n + 1, context)
    }

    /// Returns the scope that scores a whole session. Its times are in UTC.
    pub fn session(session: &'a [Turn]) -> Self {
        let script = Arc::new(Script::new(session, Tz::UTC));
        Self::new(PromptKind::Session, script, 0..session.len(), usize::MAX)
    }

    /// Makes a scope that scores the turns at these positions of the script's session.
    pub(super) fn new(
        kind: PromptKind,
        script: Arc<Script<'a>>,
        positions: Range<usize>,
        context_turns: usize,
    ) -> Self {
        let offset = script.earlier_turns;
        Self {
            kind,
            script,
            scored: offset + positions.start..offset + positions.end,
            context_turns,
            first_shown: 0,
        }
    }

    /// Returns the same scope with none of the turns that are only context, or `None` if it shows
    /// no such turn.
    pub fn without_context(&self) -> Option<Self> {
        if self.first_shown == self.scored.start {
            return None;
        }
        Some(Self {
            first_shown: self.scored.start,
            ..self.clone()
        })
    }

    /// Returns whether this turn's whole prompt starts as those of the earlier turns do. It stops
    /// doing so once the messages of the first turn are out of the context.
    pub fn extends_earlier_prompts(&self) -> bool {
        self.kind == PromptKind::Turn
            && self.first_shown == 0
            && self.scored.start <= self.context_turns
    }

    /// Returns whether an earlier turn of the session has a call, whose prompt starts with the same
    /// turns, or at least with the same evidence.
    pub fn follows_an_earlier_prompt(&self) -> bool {
        let earlier = &self.script.turns[self.script.earlier_turns..self.scored.start];
        self.kind == PromptKind::Turn && earlier.iter().any(|turn| turn.is_answered)
    }

    /// Returns whether the prompt of a later turn starts as this turn's whole prompt does.
    pub fn starts_a_later_prompt(&self) -> bool {
        let turns = self.script.turns.iter();
        let with_all_messages = turns.take(self.context_turns.saturating_add(1));
        let mut later = with_all_messages.skip(self.scored.end);
        self.extends_earlier_prompts() && later.any(|turn| turn.is_answered)
    }

    /// Writes the conversation for the judge, in at most `budget` characters and their tags.
    pub fn transcript(&self, budget: usize) -> Transcript {
        let outline = Outline::of(self);
        let kept = cutting::choose(&outline, budget);
        let mut transcript = writing::write(self, &outline, &kept);
        let hidden = &self.script.turns[..self.first_shown];
        transcript.cut_chars += hidden.iter().map(|turn| turn.own_chars()).sum::<usize>();
        transcript
    }
}

#[cfg(test)]
mod tests;
