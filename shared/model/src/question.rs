//! Which calls a batch needs, and which verdicts each one is for.

use crate::prompt::Subject;
use crate::turn::{Answer, Turn};
use crate::verdict::Level;

/// Models lose track of longer lists, and a reply that does not match wastes the whole call.
const MOST_TURNS_TOGETHER: usize = 12;

crate::spelled_enum! {
    #[derive(Default)]
    pub enum Mode {
        /// A call for each turn, and one for the session.
        #[default]
        Turn = "turn",
        /// One call for a session and all its turns.
        Session = "session",
    }
}

/// What a verdict is about: a turn of a batch, or the session that starts with that turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Slot {
    pub level: Level,
    pub position: usize,
}

/// How conversations are put to the judge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Style {
    pub mode: Mode,
    pub context_turns: usize,
    pub char_budget: usize,
}

/// One call.
#[derive(Clone, Debug)]
pub struct Question<'a> {
    pub subject: Subject<'a>,
    /// Turns in their order, then the session.
    pub slots: Vec<Slot>,
    pub session: &'a [Turn],
    /// The position of the session's first turn.
    first: usize,
}

impl<'a> Question<'a> {
    /// The subject of a call for that verdict alone.
    pub fn alone(&self, slot: Slot, style: Style) -> Subject<'a> {
        match slot.level {
            Level::Turn => Subject::turn(
                self.session,
                slot.position - self.first,
                style.context_turns,
            ),
            Level::Session => Subject::session(self.session),
        }
    }

    pub fn turn(&self, slot: Slot) -> &'a Turn {
        &self.session[slot.position - self.first]
    }
}

/// Covers every turn that has an answer, and every session, once.
pub fn questions(turns: &[Turn], style: Style) -> Vec<Question<'_>> {
    let (mut questions, mut first) = (Vec::new(), 0);
    for session in turns.chunk_by(Turn::same_session) {
        let whole = Slot {
            level: Level::Session,
            position: first,
        };
        let slot = |n: &usize| Slot {
            level: Level::Turn,
            position: first + n,
        };
        let mut ask = |subject, slots| {
            questions.push(Question {
                subject,
                slots,
                session,
                first,
            })
        };
        let windows = windows(session, style);
        match &windows[..] {
            [all] if style.mode == Mode::Session && size(session) <= style.char_budget => {
                ask(
                    Subject::together(session, 0),
                    all.iter().map(slot).chain([whole]).collect(),
                );
            }
            _ => {
                for window in &windows {
                    let (start, end) = (window[0], window[window.len() - 1]);
                    let context = start.min(style.context_turns);
                    let subject = match window.len() {
                        1 => Subject::turn(session, start, context),
                        _ => Subject::together(&session[start - context..=end], context),
                    };
                    ask(subject, window.iter().map(slot).collect());
                }
                ask(Subject::session(session), vec![whole]);
            }
        }
        first += session.len();
    }
    questions
}

/// The answered turns, in groups that one call can score without cutting them.
fn windows(session: &[Turn], style: Style) -> Vec<Vec<usize>> {
    let most = if style.mode == Mode::Session {
        MOST_TURNS_TOGETHER
    } else {
        1
    };
    let mut windows = Vec::<Vec<usize>>::new();
    for n in (0..session.len()).filter(|n| matches!(session[*n].answer, Answer::Delivered(_))) {
        match windows.last_mut() {
            Some(open)
                if n - open[0] < most && size(&session[open[0]..=n]) <= style.char_budget =>
            {
                open.push(n)
            }
            _ => windows.push(vec![n]),
        }
    }
    windows
}

fn size(turns: &[Turn]) -> usize {
    turns
        .iter()
        .flat_map(Turn::texts)
        .map(|text| text.chars().count())
        .sum()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::turn::NoAnswer;
    use crate::turn::tests::turn;

    fn style(mode: Mode) -> Style {
        Style {
            mode,
            context_turns: 2,
            char_budget: 1000,
        }
    }

    #[test]
    fn a_short_session_is_one_call_and_a_long_one_is_windows() {
        let sizes = |turns: usize, mode| {
            let session = vec![turn("q", "a"); turns];
            questions(&session, style(mode))
                .iter()
                .map(|question| question.slots.len())
                .collect::<Vec<_>>()
        };
        assert_eq!(sizes(3, Mode::Turn), [1, 1, 1, 1]);
        assert_eq!(sizes(5, Mode::Session), [6]);
        assert_eq!(sizes(25, Mode::Session), [12, 12, 1, 1]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn every_verdict_is_asked_for_once_under_its_own_number(
            shapes in prop::collection::vec((0_usize..300, 0..8, 0..20), 1..60),
        ) {
            let mut session = 0;
            let turns: Vec<_> = shapes.iter().enumerate().map(|(n, (length, answered, stays))| {
                session += usize::from(*stays == 0);
                let answer = if *answered == 0 { Answer::Missing(NoAnswer::NotFound) } else { Answer::Delivered("a".repeat(*length)) };
                Turn { session_id: session.to_string(), answer, ..turn(&format!("q{n}"), "") }
            }).collect();
            let asked = |mode| {
                let mut slots: Vec<_> = questions(&turns, style(mode)).into_iter().flat_map(|question| question.slots).collect();
                slots.sort();
                slots
            };
            prop_assert_eq!(asked(Mode::Session), asked(Mode::Turn));
            for question in questions(&turns, style(Mode::Session)).iter().filter(|question| question.slots.len() > 1) {
                let text = question.subject.transcript(1000).text;
                for (slot, number) in question.slots.iter().filter(|slot| slot.level == Level::Turn).zip(1..) {
                    let opening = format!("<turn_to_judge number=\"{number}\">\n<customer>q{}<", slot.position);
                    prop_assert!(text.contains(&opening));
                }
            }
        }
    }
}
