//! Which calls to the judge a batch needs, and which verdicts each call is for.

use super::{JudgeMode, PromptScope};
use crate::conversation::{Level, Turn};

/// Models lose track of longer lists, and a reply that does not match wastes the whole call.
const MAX_TURNS_PER_CALL: usize = 12;

/// Identifies a verdict within a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct VerdictKey {
    /// Whether the verdict is about a turn or a session.
    pub level: Level,
    /// The position in the batch of the turn, or of the session's first turn.
    pub position: usize,
}

/// How conversations are put to the judge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct JudgeOptions {
    /// How a session is divided into calls.
    pub mode: JudgeMode,
    /// The most earlier turns that are shown before a turn, which is `CONTEXT_TURN_LIMIT`.
    pub context_turns: usize,
    /// The most characters of conversation in one prompt, which is `PROMPT_CHAR_BUDGET`.
    pub char_budget: usize,
}

/// One planned call to the judge.
#[derive(Clone, Debug)]
pub struct JudgeCall<'a> {
    /// The turns that the call shows.
    pub scope: PromptScope<'a>,
    /// The verdicts that it asks for: those of turns in their order, then the session's.
    pub keys: Vec<VerdictKey>,
    /// The whole session that it is about.
    pub session: &'a [Turn],
    /// The position in the batch of the session's first turn.
    session_start: usize,
}

impl<'a> JudgeCall<'a> {
    /// Returns the scope of a call that asks for just one of this call's verdicts.
    pub fn alone(&self, key: VerdictKey, options: JudgeOptions) -> PromptScope<'a> {
        match key.level {
            Level::Turn => {
                let position = key.position - self.session_start;
                PromptScope::turn(self.session, position, options.context_turns)
            }
            Level::Session => PromptScope::session(self.session),
        }
    }

    /// Returns the turn that one of this call's verdicts is about. For the session's verdict, that
    /// is its first turn.
    pub fn turn(&self, key: VerdictKey) -> &'a Turn {
        &self.session[key.position - self.session_start]
    }
}

/// Plans calls that ask once about every session and every turn that has an answer.
///
/// `turns` must hold whole sessions, each in order.
pub fn plan_calls(turns: &[Turn], options: JudgeOptions) -> Vec<JudgeCall<'_>> {
    let mut calls = Vec::new();
    let mut session_start = 0;
    for session in turns.chunk_by(Turn::same_session) {
        let planner = SessionPlanner {
            session,
            session_start,
            options,
        };
        planner.add_calls(&mut calls);
        session_start += session.len();
    }
    calls
}

/// The positions in a session of the answered turns that one call scores. It is never empty.
type TurnGroup = Vec<usize>;

/// Plans the calls for one session.
struct SessionPlanner<'a> {
    session: &'a [Turn],
    session_start: usize,
    options: JudgeOptions,
}

impl<'a> SessionPlanner<'a> {
    fn add_calls(&self, calls: &mut Vec<JudgeCall<'a>>) {
        let groups = self.turn_groups();
        if let [only_group] = &groups[..]
            && self.options.mode == JudgeMode::Session
            && self.fits_budget(self.session)
        {
            calls.push(self.call_for_everything(only_group));
            return;
        }
        for group in &groups {
            calls.push(self.call_for_turns(group));
        }
        calls.push(self.call_for_session());
    }

    /// Divides the answered turns into groups that one call can score without cutting them.
    fn turn_groups(&self) -> Vec<TurnGroup> {
        let mut groups: Vec<TurnGroup> = Vec::new();
        for (position, turn) in self.session.iter().enumerate() {
            if turn.answer.text().is_none() {
                continue;
            }
            match groups.last_mut() {
                Some(group) if self.can_share_a_call(&self.session[group[0]..=position]) => {
                    group.push(position);
                }
                _ => groups.push(vec![position]),
            }
        }
        groups
    }

    fn can_share_a_call(&self, turns: &[Turn]) -> bool {
        self.options.mode == JudgeMode::Session
            && turns.len() <= MAX_TURNS_PER_CALL
            && self.fits_budget(turns)
    }

    fn fits_budget(&self, turns: &[Turn]) -> bool {
        let texts = turns.iter().flat_map(Turn::texts);
        let chars: usize = texts.map(|text| text.chars().count()).sum();
        chars <= self.options.char_budget
    }

    fn call_for_everything(&self, group: &TurnGroup) -> JudgeCall<'a> {
        let keys = self.turn_keys(group).chain([self.session_key()]);
        self.call(PromptScope::together(self.session, 0), keys.collect())
    }

    fn call_for_turns(&self, group: &TurnGroup) -> JudgeCall<'a> {
        let first = group[0];
        let last = group[group.len() - 1];
        let context_turns = self.options.context_turns.min(first);
        let scope = if first == last {
            PromptScope::turn(self.session, first, context_turns)
        } else {
            PromptScope::together(&self.session[first - context_turns..=last], context_turns)
        };
        self.call(scope, self.turn_keys(group).collect())
    }

    fn call_for_session(&self) -> JudgeCall<'a> {
        self.call(PromptScope::session(self.session), vec![self.session_key()])
    }

    fn call(&self, scope: PromptScope<'a>, keys: Vec<VerdictKey>) -> JudgeCall<'a> {
        JudgeCall {
            scope,
            keys,
            session: self.session,
            session_start: self.session_start,
        }
    }

    fn turn_keys(&self, group: &TurnGroup) -> impl Iterator<Item = VerdictKey> {
        group.iter().map(|position| VerdictKey {
            level: Level::Turn,
            position: self.session_start + position,
        })
    }

    fn session_key(&self) -> VerdictKey {
        VerdictKey {
            level: Level::Session,
            position: self.session_start,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::conversation::{Answer, NoAnswer};

    const CHAR_BUDGET: usize = 1000;

    fn options(mode: JudgeMode) -> JudgeOptions {
        JudgeOptions {
            mode,
            context_turns: 2,
            char_budget: CHAR_BUDGET,
        }
    }

    fn verdicts_per_call(session_length: usize, mode: JudgeMode) -> Vec<usize> {
        let session = vec![Turn::example("q", "a"); session_length];
        let calls = plan_calls(&session, options(mode));
        calls.iter().map(|call| call.keys.len()).collect()
    }

    #[test]
    fn a_short_session_is_one_call_and_a_long_one_is_divided() {
        assert_eq!(verdicts_per_call(3, JudgeMode::Turn), [1, 1, 1, 1]);
        assert_eq!(verdicts_per_call(5, JudgeMode::Session), [6]);
        assert_eq!(verdicts_per_call(25, JudgeMode::Session), [12, 12, 1, 1]);
    }

    #[derive(Debug)]
    struct TurnShape {
        answer: Answer,
        starts_session: bool,
    }

    prop_compose! {
        /// One turn in 8 has no answer, and one in 20 starts a session.
        fn turn_shape()(
            answer_chars in 0_usize..300,
            answer_roll in 0..8,
            session_roll in 0..20,
        ) -> TurnShape {
            let answer = match answer_roll {
                0 => Answer::Missing(NoAnswer::NotFound),
                _ => Answer::Delivered("a".repeat(answer_chars)),
            };
            TurnShape { answer, starts_session: session_roll == 0 }
        }
    }

    /// Returns a batch in which each message is `q` and its turn's position.
    fn batch(shapes: Vec<TurnShape>) -> Vec<Turn> {
        let mut turns = Vec::new();
        let mut session = 0;
        for (position, shape) in shapes.into_iter().enumerate() {
            if shape.starts_session {
                session += 1;
            }
            turns.push(Turn {
                session_id: session.to_string(),
                answer: shape.answer,
                ..Turn::example(&format!("q{position}"), "")
            });
        }
        turns
    }

    fn sorted_keys(turns: &[Turn], mode: JudgeMode) -> Vec<VerdictKey> {
        let calls = plan_calls(turns, options(mode));
        let mut keys: Vec<_> = calls.into_iter().flat_map(|call| call.keys).collect();
        keys.sort();
        keys
    }

    proptest! {
        #![proptest_config(crate::tests::seeded())]

        #[test]
        fn both_modes_ask_for_the_same_verdicts(shapes in vec(turn_shape(), 1..60)) {
            let turns = batch(shapes);
            prop_assert_eq!(
                sorted_keys(&turns, JudgeMode::Session),
                sorted_keys(&turns, JudgeMode::Turn)
            );
        }

        #[test]
        fn turns_that_share_a_call_are_numbered_like_its_keys(shapes in vec(turn_shape(), 1..60)) {
            let turns = batch(shapes);
            let calls = plan_calls(&turns, options(JudgeMode::Session));
            for call in calls.iter().filter(|call| call.keys.len() > 1) {
                let text = call.scope.transcript(CHAR_BUDGET).text;
                let turn_keys = call.keys.iter().filter(|key| key.level == Level::Turn);
                for (key, number) in turn_keys.zip(1..) {
                    let position = key.position;
                    let opening =
                        format!("<turn_to_judge number=\"{number}\">\n<customer>q{position}<");
                    prop_assert!(text.contains(&opening));
                }
            }
        }
    }
}
