//! The conversation as the judge reads it: fenced, and cut to size.

use std::collections::HashSet;
use std::fmt::Write;

use crate::form::Scope;
use crate::text::{clip, one_line};
use crate::turn::{Answer, Evidence, Turn};

/// A text cut shorter than this says nothing, so whole turns are left out instead.
const SHORTEST_CUT: usize = 120;

/// The turns that one call is about.
#[derive(Clone, Copy, Debug)]
pub struct Subject<'a> {
    pub scope: Scope,
    turns: &'a [Turn],
    /// How many of them are only context for the rest.
    earlier: usize,
}

/// A conversation as the judge sees it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transcript {
    pub text: String,
    /// Characters of the conversation that it shows, tags aside.
    pub kept_chars: usize,
    pub cut_chars: usize,
}

impl<'a> Subject<'a> {
    /// Turn `n` of a session, after at most `context` earlier ones. Later turns would give the judge hindsight.
    pub fn turn(session: &'a [Turn], n: usize, context: usize) -> Self {
        Self {
            scope: Scope::Turn,
            turns: &session[n.saturating_sub(context)..=n],
            earlier: n.min(context),
        }
    }

    pub fn session(session: &'a [Turn]) -> Self {
        Self {
            scope: Scope::Session,
            turns: session,
            earlier: 0,
        }
    }

    /// Every answered turn after the `earlier` ones, numbered from 1.
    pub fn together(turns: &'a [Turn], earlier: usize) -> Self {
        Self {
            scope: Scope::Together,
            turns,
            earlier,
        }
    }

    /// Shows about `budget` characters of the conversation. The longest texts lose their middles first.
    pub fn transcript(&self, budget: usize) -> Transcript {
        let mut turns = self.blocks();
        let total = chars(&turns);
        let (gap, left_out) = match self.scope {
            // Each turn has a number to keep, and was chosen to fit.
            Scope::Together => (0, 0),
            scope => drop_turns(&mut turns, budget, scope),
        };
        let longest = fair_share(
            turns.iter().flatten().map(|block| block.chars).collect(),
            budget,
        )
        .max(SHORTEST_CUT);

        let mut text = String::from("<conversation>\n");
        let (mut kept_chars, mut numbered) = (0, 0);
        for (n, blocks) in turns.iter().enumerate() {
            if n == gap && left_out > 0 {
                let _ = writeln!(text, "[... {left_out} turns cut ...]");
            }
            let tag = match self.scope {
                Scope::Turn if n + 1 == turns.len() => "turn_to_judge",
                Scope::Turn => "earlier_turn",
                Scope::Together if n < self.earlier => "earlier_turn",
                Scope::Together if matches!(self.turns[n].answer, Answer::Delivered(_)) => {
                    "turn_to_judge"
                }
                Scope::Together | Scope::Session => "turn",
            };
            let _ = if self.scope == Scope::Together && tag == "turn_to_judge" {
                numbered += 1;
                writeln!(text, "<{tag} number=\"{numbered}\">")
            } else {
                writeln!(text, "<{tag}>")
            };
            for block in blocks {
                block.write(&mut text, longest);
                kept_chars += block.chars.min(longest);
            }
            let _ = writeln!(text, "</{tag}>");
        }
        text.push_str("</conversation>");
        Transcript {
            text,
            kept_chars,
            cut_chars: total - kept_chars,
        }
    }

    fn blocks(&self) -> Vec<Vec<Block>> {
        // Agents often call the same tool on every turn; an unchanged result is paid for once.
        let mut shown = HashSet::new();
        let blocks = |(n, turn): (usize, &'a Turn)| {
            let evidence = turn.evidence.iter().filter(|_| n >= self.earlier);
            std::iter::once(Block::new("customer", turn.user.clone()))
                .chain(evidence.map(|evidence| Block::evidence(evidence, shown.insert(evidence))))
                .chain([Block::new("agent", turn.answer.shown())])
                .collect()
        };
        self.turns.iter().enumerate().map(blocks).collect()
    }
}

/// One fenced text.
struct Block {
    tag: &'static str,
    text: String,
    chars: usize,
}

impl Block {
    fn new(tag: &'static str, text: String) -> Self {
        Self {
            tag,
            chars: text.chars().count(),
            text,
        }
    }

    fn evidence(evidence: &Evidence, is_new: bool) -> Self {
        let text = if is_new {
            &evidence.text
        } else {
            "[the same result as before]"
        };
        Self::new(
            evidence.kind.as_str(),
            format!("{}: {text}", one_line(clip(&evidence.name, 100))),
        )
    }

    /// With no `<` left in it, a text can neither close its fence nor open another.
    fn write(&self, out: &mut String, longest: usize) {
        let fenced = |text: &str| text.replace('<', "&lt;");
        let body = if self.chars <= longest {
            fenced(&self.text)
        } else {
            let offset = |chars: usize| {
                self.text
                    .char_indices()
                    .nth(chars)
                    .map_or(self.text.len(), |(at, _)| at)
            };
            let cut = self.chars - longest;
            let (head, tail) = (
                &self.text[..offset(longest / 2)],
                &self.text[offset(longest / 2 + cut)..],
            );
            format!(
                "{}[... {cut} characters cut ...]{}",
                fenced(head),
                fenced(tail)
            )
        };
        let _ = writeln!(out, "<{0}>{body}</{0}>", self.tag);
    }
}

fn chars(turns: &[Vec<Block>]) -> usize {
    turns.iter().flatten().map(|block| block.chars).sum()
}

/// Leaves out turns until the rest fit when cut: a turn's oldest context, or a session's middle.
/// Returns where they were, and how many.
fn drop_turns(turns: &mut Vec<Vec<Block>>, budget: usize, scope: Scope) -> (usize, usize) {
    let mut by_worth: Vec<usize> = (0..turns.len()).rev().collect();
    if scope == Scope::Session {
        by_worth.sort_by_key(|n| (*n).min(turns.len() - 1 - n));
    }
    let mut used = 0;
    let fitting = by_worth.iter().take_while(|n| {
        used += turns[**n]
            .iter()
            .map(|block| block.chars.min(SHORTEST_CUT))
            .sum::<usize>();
        used <= budget
    });
    let dropped = &by_worth[fitting.count().max(1).min(by_worth.len())..];
    let first = dropped.iter().copied().min().unwrap_or(0);
    turns.drain(first..first + dropped.len());
    (first, dropped.len())
}

/// The greatest length to which texts can be cut so that they add up to at most `budget`.
fn fair_share(mut lengths: Vec<usize>, mut budget: usize) -> usize {
    lengths.sort_unstable();
    for (n, length) in lengths.iter().enumerate() {
        let share = budget / (lengths.len() - n);
        if *length > share {
            return share;
        }
        budget -= length;
    }
    usize::MAX
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::turn::tests::turn;
    use crate::turn::{EvidenceKind, NoAnswer};

    fn session() -> Vec<Turn> {
        let mut session: Vec<_> = (1..=4)
            .map(|n| turn(&format!("q{n}"), &format!("a{n}")))
            .collect();
        session[1].answer = Answer::Missing(NoAnswer::InputBlocked);
        for n in [0, 2] {
            session[n].evidence.push(Evidence {
                kind: EvidenceKind::ToolResult,
                name: "bill".into(),
                text: "9".into(),
            });
        }
        session
    }

    #[test]
    fn a_turn_sees_its_evidence_and_limited_context_but_nothing_later() {
        assert_eq!(
            Subject::turn(&session(), 2, 1).transcript(1000).text,
            "<conversation>\n\
             <earlier_turn>\n<customer>q2</customer>\n<agent>[reply not recorded: input_blocked]</agent>\n</earlier_turn>\n\
             <turn_to_judge>\n<customer>q3</customer>\n<tool_result>bill: 9</tool_result>\n<agent>a3</agent>\n</turn_to_judge>\n\
             </conversation>"
        );
    }

    #[test]
    fn a_session_shows_a_repeated_result_once() {
        let text = Subject::session(&session()).transcript(1000).text;
        assert_eq!(
            (
                text.matches("bill: 9").count(),
                text.matches("same result").count()
            ),
            (1, 1)
        );
    }

    #[test]
    fn only_the_long_text_is_cut_and_from_its_middle() {
        let session = [turn("short", &format!("início{}fim", "é".repeat(5000)))];
        let transcript = Subject::turn(&session, 0, 6).transcript(505);
        assert_eq!((transcript.kept_chars, transcript.cut_chars), (505, 4509));
        assert!(
            transcript
                .text
                .contains("<customer>short</customer>\n<agent>inícioé")
        );
        assert!(
            transcript.text.contains("é[... 4509 characters cut ...]é")
                && transcript.text.contains("éfim</agent>")
        );
    }

    #[test]
    fn a_very_long_session_keeps_both_ends() {
        let session: Vec<_> = (1000..2000)
            .map(|n| turn(&format!("q{n}"), &format!("a{n}")))
            .collect();
        let text = Subject::session(&session).transcript(40).text;
        assert!(
            text.contains(
                "a1001</agent>\n</turn>\n[... 996 turns cut ...]\n<turn>\n<customer>q1998"
            ),
            "{text}"
        );
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_text_leaves_its_fence_or_the_budget(
            texts in prop::collection::vec("(</agent>|<turn>|<|é| |x{90}){0,12}", 1..12), budget in 300_usize..3000,
        ) {
            let session: Vec<_> = texts.iter().map(|text| turn(text, text)).collect();
            let transcript = Subject::session(&session).transcript(budget);
            let turns = transcript.text.matches("<turn>").count();
            prop_assert_eq!(transcript.text.matches('<').count(), 2 + 6 * turns);
            prop_assert!(transcript.kept_chars <= budget);
        }
    }
}
