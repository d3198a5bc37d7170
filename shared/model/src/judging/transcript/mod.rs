//! The conversation as the judge reads it: each text between tags, and all of it cut to a budget.
//!
//! A conversation that is over the budget is shortened in two ways. The longest texts lose their
//! middles, and if even that cannot make it fit, whole turns are left out.

use std::collections::HashSet;
use std::fmt::Write;
use std::ops::Range;

use super::PromptKind;
use crate::conversation::{Evidence, Turn};
use crate::text::{clip, one_line};

/// A text that is cut shorter than this says nothing, so whole turns are left out instead.
const MIN_CUT_TEXT_CHARS: usize = 120;
/// A tool's name comes from the trace, and must not crowd out its result.
const MAX_EVIDENCE_NAME_BYTES: usize = 100;
/// Agents often call the same tool on every turn. This note saves paying for its result again.
const REPEATED_EVIDENCE_NOTE: &str = "[the same result as before]";

/// The turns that one call shows to the judge.
#[derive(Clone, Copy, Debug)]
pub struct PromptScope<'a> {
    /// What the call scores.
    pub kind: PromptKind,
    turns: &'a [Turn],
    /// This many of the first turns are only context for the rest.
    context_turns: usize,
}

/// A conversation as the judge sees it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transcript {
    /// The user message of the prompt.
    pub text: String,
    /// The byte offsets in `text` at which a prefix ends that other calls share, in order. The
    /// first may be shared by every session, and each later one by the session's later calls.
    pub prefix_ends: Vec<usize>,
    /// The number of the conversation's characters that it shows, not counting tags.
    pub kept_chars: usize,
    /// The number of the conversation's characters that it leaves out.
    pub cut_chars: usize,
}

impl<'a> PromptScope<'a> {
    /// Returns the scope that scores the turn at position `n` of a session, after at most `context`
    /// earlier turns. It shows no later turn, which would give the judge hindsight.
    pub fn turn(session: &'a [Turn], n: usize, context: usize) -> Self {
        let context_turns = context.min(n);
        Self {
            kind: PromptKind::Turn,
            turns: &session[n - context_turns..=n],
            context_turns,
        }
    }

    /// Returns the scope that scores a whole session.
    pub fn session(session: &'a [Turn]) -> Self {
        Self {
            kind: PromptKind::Session,
            turns: session,
            context_turns: 0,
        }
    }

    /// Returns the scope that scores several turns at once. The first `earlier` turns are only
    /// context, and each later one that has an answer is numbered, from 1.
    pub fn together(turns: &'a [Turn], earlier: usize) -> Self {
        Self {
            kind: PromptKind::Together,
            turns,
            context_turns: earlier,
        }
    }

    /// Returns the same scope with none of the turns that are only context, or `None` if it shows
    /// no such turn.
    pub fn without_context(&self) -> Option<Self> {
        (self.context_turns > 0).then(|| Self {
            kind: self.kind,
            turns: &self.turns[self.context_turns..],
            context_turns: 0,
        })
    }

    /// Writes the conversation for the judge, in about `budget` characters.
    pub fn transcript(&self, budget: usize) -> Transcript {
        let mut turns = self.tagged_turns();
        let total_chars: usize = text_lengths(&turns).sum();
        let left_out = turns_to_leave_out(&turns, budget, self.kind);
        turns.drain(left_out.clone());
        let fair_share = max_min_fair_share(text_lengths(&turns).collect(), budget);
        let max_text_chars = fair_share.max(MIN_CUT_TEXT_CHARS);

        let mut text = String::from("<conversation>\n");
        let mut kept_chars = 0;
        let mut prefix_ends = Vec::new();
        for (position, turn) in turns.iter().enumerate() {
            if position == left_out.start && !left_out.is_empty() {
                let _ = writeln!(text, "[... {} turns cut ...]", left_out.len());
            }
            turn.write(&mut text, max_text_chars);
            prefix_ends.push(text.len());
            kept_chars += turn.chars_when_cut_to(max_text_chars);
        }
        text.push_str("</conversation>");
        Transcript {
            text,
            prefix_ends,
            kept_chars,
            cut_chars: total_chars - kept_chars,
        }
    }

    fn tagged_turns(&self) -> Vec<TaggedTurn> {
        let mut tagged = Vec::with_capacity(self.turns.len());
        let mut shown_evidence = HashSet::new();
        let mut last_number = 0;
        for (position, turn) in self.turns.iter().enumerate() {
            let tag = match self.kind {
                _ if position < self.context_turns => TurnTag::Context,
                PromptKind::Turn => TurnTag::ToJudge,
                PromptKind::Together if turn.answer.text().is_some() => {
                    last_number += 1;
                    TurnTag::Numbered(last_number)
                }
                PromptKind::Together | PromptKind::Session => TurnTag::Plain,
            };
            tagged.push(TaggedTurn::new(tag, turn, &mut shown_evidence));
        }
        tagged
    }
}

/// The tag around a turn, which tells the judge what to do with it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum TurnTag {
    /// The turn is only context for later ones, and is shown without its evidence.
    Context,
    /// The turn is the only one to score.
    ToJudge,
    /// The turn is one of several to score, and the reply must give this number with its verdict.
    Numbered(usize),
    /// The turn is part of the session, and gets no scores of its own.
    Plain,
}

impl TurnTag {
    fn name(self) -> &'static str {
        match self {
            Self::Context => "earlier_turn",
            Self::ToJudge | Self::Numbered(_) => "turn_to_judge",
            Self::Plain => "turn",
        }
    }
}

/// A turn's message, evidence and answer, ready to be cut and written.
struct TaggedTurn {
    tag: TurnTag,
    texts: Vec<TaggedText>,
}

impl TaggedTurn {
    fn new<'a>(tag: TurnTag, turn: &'a Turn, shown_evidence: &mut HashSet<&'a Evidence>) -> Self {
        let mut texts = Vec::new();
        texts.push(TaggedText::new("customer", turn.user.clone()));
        if tag != TurnTag::Context {
            for evidence in &turn.evidence {
                let is_new = shown_evidence.insert(evidence);
                texts.push(TaggedText::of_evidence(evidence, is_new));
            }
        }
        texts.push(TaggedText::new("agent", turn.answer.shown()));
        Self { tag, texts }
    }

    fn chars_when_cut_to(&self, max_text_chars: usize) -> usize {
        self.texts
            .iter()
            .map(|text| text.chars.min(max_text_chars))
            .sum()
    }

    fn write(&self, out: &mut String, max_text_chars: usize) {
        let name = self.tag.name();
        let _ = match self.tag {
            TurnTag::Numbered(number) => writeln!(out, "<{name} number=\"{number}\">"),
            _ => writeln!(out, "<{name}>"),
        };
        for text in &self.texts {
            text.write(out, max_text_chars);
        }
        let _ = writeln!(out, "</{name}>");
    }
}

/// One text of a turn, with the tag that says where it came from.
struct TaggedText {
    tag: &'static str,
    text: String,
    chars: usize,
}

impl TaggedText {
    fn new(tag: &'static str, text: String) -> Self {
        Self {
            tag,
            chars: text.chars().count(),
            text,
        }
    }

    fn of_evidence(evidence: &Evidence, is_new: bool) -> Self {
        let name = one_line(clip(&evidence.name, MAX_EVIDENCE_NAME_BYTES));
        let result = if is_new {
            &evidence.text
        } else {
            REPEATED_EVIDENCE_NOTE
        };
        Self::new(evidence.kind.as_str(), format!("{name}: {result}"))
    }

    fn write(&self, out: &mut String, max_chars: usize) {
        let tag = self.tag;
        let body = if self.chars <= max_chars {
            escape(&self.text)
        } else {
            escape(&self.without_middle(max_chars))
        };
        let _ = writeln!(out, "<{tag}>{body}</{tag}>");
    }

    /// Returns `kept_chars` characters from the two ends of the text, with a note between them.
    fn without_middle(&self, kept_chars: usize) -> String {
        let head_chars = kept_chars / 2;
        let cut_chars = self.chars - kept_chars;
        let head = &self.text[..self.byte_offset(head_chars)];
        let tail = &self.text[self.byte_offset(head_chars + cut_chars)..];
        format!("{head}[... {cut_chars} characters cut ...]{tail}")
    }

    fn byte_offset(&self, chars: usize) -> usize {
        match self.text.char_indices().nth(chars) {
            Some((offset, _)) => offset,
            None => self.text.len(),
        }
    }
}

/// Escapes every `<`, so that a text can neither close its own tag nor open another.
fn escape(text: &str) -> String {
    text.replace('<', "&lt;")
}

fn text_lengths(turns: &[TaggedTurn]) -> impl Iterator<Item = usize> {
    turns
        .iter()
        .flat_map(|turn| &turn.texts)
        .map(|text| text.chars)
}

/// Returns the turns that must go for the rest to fit once their texts are cut: the oldest context
/// of a turn, or the middle of a session. At least one turn always stays.
fn turns_to_leave_out(turns: &[TaggedTurn], budget: usize, kind: PromptKind) -> Range<usize> {
    // These turns have numbers to keep, and were chosen to fit.
    if kind == PromptKind::Together {
        return 0..0;
    }
    let mut by_importance: Vec<usize> = (0..turns.len()).rev().collect();
    if kind == PromptKind::Session {
        by_importance.sort_by_key(|position| distance_from_an_end(*position, turns.len()));
    }
    let mut used_chars = 0;
    for (rank, position) in by_importance.iter().enumerate() {
        used_chars += turns[*position].chars_when_cut_to(MIN_CUT_TEXT_CHARS);
        if used_chars > budget && rank > 0 {
            // In either order, the least important turns are next to each other.
            let left_out = &by_importance[rank..];
            let start = *left_out.iter().min().unwrap_or(position);
            return start..start + left_out.len();
        }
    }
    0..0
}

fn distance_from_an_end(position: usize, length: usize) -> usize {
    position.min(length - 1 - position)
}

/// Returns the greatest length to which texts can be cut so that they add up to at most `budget`.
///
/// This is max-min fair allocation: short texts stay whole, and the long ones share the rest
/// equally.
fn max_min_fair_share(mut lengths: Vec<usize>, budget: usize) -> usize {
    lengths.sort_unstable();
    let mut remaining_budget = budget;
    for (position, length) in lengths.iter().enumerate() {
        let remaining_texts = lengths.len() - position;
        let equal_share = remaining_budget / remaining_texts;
        if *length > equal_share {
            return equal_share;
        }
        remaining_budget -= length;
    }
    usize::MAX
}

#[cfg(test)]
mod tests;
