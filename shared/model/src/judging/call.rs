//! Which calls to the judge a batch needs, and which verdicts each call is for.

use std::ops::Range;
use std::sync::Arc;

use chrono_tz::Tz;

use super::transcript::Script;
use super::{JudgeMode, PromptKind, PromptScope};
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
    /// The most earlier turns whose messages are shown, which is `CONTEXT_TURN_LIMIT`.
    pub context_turns: usize,
    /// The most characters of conversation in one prompt, which is `PROMPT_CHAR_BUDGET`.
    pub char_budget: usize,
    /// The zone in which times are shown.
    pub zone: Tz,
}

/// One planned call to the judge.
#[derive(Clone, Debug)]
pub struct JudgeCall<'a> {
    /// The turns that the call shows.
    pub scope: PromptScope<'a>,
    /// The verdicts that it asks for: those of turns in their order, then the session's.
    pub keys: Vec<VerdictKey>,
    session: PlannedSession<'a>,
}

impl<'a> JudgeCall<'a> {
    /// Returns the whole session that the call is about.
    pub fn session(&self) -> &'a [Turn] {
        self.session.turns
    }

    /// Returns the scope of a call that asks for just one of this call's verdicts.
    pub fn alone(&self, key: VerdictKey) -> PromptScope<'a> {
        let position = key.position - self.session.start;
        match key.level {
            Level::Turn => self.session.scope(PromptKind::Turn, position..position + 1),
            Level::Session => self.session.whole(PromptKind::Session),
        }
    }

    /// Returns the turn that one of this call's verdicts is about. For the session's verdict, that
    /// is its first turn.
    pub fn turn(&self, key: VerdictKey) -> &'a Turn {
        &self.session.turns[key.position - self.session.start]
    }

    /// Returns whether a verdict is given without something that the agent knew, because a tool's
    /// result was not recorded, or because the session shows neither instructions nor any tool.
    pub fn is_blind(&self, key: VerdictKey) -> bool {
        let position = match key.level {
            Level::Turn => key.position - self.session.start,
            Level::Session => self.session.turns.len() - 1,
        };
        self.session.script.is_blind_at(position)
    }
}

/// Plans calls that ask once about every turn that has an answer, and about every session that has
/// an assessable turn.
///
/// `turns` must hold whole sessions, each in order.
pub fn plan_calls(turns: &[Turn], options: JudgeOptions) -> Vec<JudgeCall<'_>> {
    let mut calls = Vec::new();
    let mut start = 0;
    for turns in turns.chunk_by(Turn::same_session) {
        if turns.iter().any(|turn| turn.answer.is_assessable()) {
            let session = PlannedSession {
                turns,
                start,
                script: Arc::new(Script::new(turns, options.zone)),
                options,
            };
            session.add_calls(&mut calls);
        }
        start += turns.len();
    }
    calls
}

/// The positions in a session of the answered turns that one call scores. It is never empty.
type TurnGroup = Vec<usize>;

/// A session, with what all its calls share.
#[derive(Clone, Debug)]
struct PlannedSession<'a> {
    turns: &'a [Turn],
    /// The position in the batch of the session's first turn.
    start: usize,
    script: Arc<Script<'a>>,
    options: JudgeOptions,
}

impl<'a> PlannedSession<'a> {
    fn add_calls(&self, calls: &mut Vec<JudgeCall<'a>>) {
        let groups = self.turn_groups();
        if let [only_group] = &groups[..]
            && self.options.mode == JudgeMode::Session
            && self.fits_budget(0..self.turns.len())
        {
            calls.push(self.call_for_everything(only_group));
            return;
        }
        for group in &groups {
            calls.push(self.call_for_turns(group));
        }
        calls.push(self.call(self.whole(PromptKind::Session), vec![self.session_key()]));
    }

    /// Divides the answered turns into groups that one call can score without cutting them.
    fn turn_groups(&self) -> Vec<TurnGroup> {
        let mut groups: Vec<TurnGroup> = Vec::new();
        for (position, turn) in self.turns.iter().enumerate() {
            if turn.answer.text().is_none() {
                continue;
            }
            match groups.last_mut() {
                Some(group) if self.can_join(group, position) => group.push(position),
                _ => groups.push(vec![position]),
            }
        }
        groups
    }

    fn can_join(&self, group: &TurnGroup, position: usize) -> bool {
        self.options.mode == JudgeMode::Session
            && group.len() < MAX_TURNS_PER_CALL
            && self.fits_budget(group[0]..position + 1)
    }

    /// Returns whether these turns fit beside the instructions. Instructions that take over half of
    /// the budget are cut instead, or no turns could share a call.
    fn fits_budget(&self, positions: Range<usize>) -> bool {
        let budget = self.options.char_budget;
        let instructions = self.script.instructions.as_ref();
        let instruction_chars = instructions.map_or(0, |text| text.chars);
        let turn_chars: usize = positions.map(|n| self.script.chars_at(n)).sum();
        instruction_chars.min(budget / 2) + turn_chars <= budget
    }

    fn call_for_everything(&self, group: &TurnGroup) -> JudgeCall<'a> {
        let keys = self.turn_keys(group).chain([self.session_key()]);
        self.call(self.whole(PromptKind::Together), keys.collect())
    }

    fn call_for_turns(&self, group: &TurnGroup) -> JudgeCall<'a> {
        let kind = match group.len() {
            1 => PromptKind::Turn,
            _ => PromptKind::Together,
        };
        let positions = group[0]..group[group.len() - 1] + 1;
        self.call(self.scope(kind, positions), self.turn_keys(group).collect())
    }

    fn whole(&self, kind: PromptKind) -> PromptScope<'a> {
        self.scope(kind, 0..self.turns.len())
    }

    fn scope(&self, kind: PromptKind, positions: Range<usize>) -> PromptScope<'a> {
        let script = Arc::clone(&self.script);
        PromptScope::new(kind, script, positions, self.options.context_turns)
    }

    fn call(&self, scope: PromptScope<'a>, keys: Vec<VerdictKey>) -> JudgeCall<'a> {
        JudgeCall {
            scope,
            keys,
            session: self.clone(),
        }
    }

    fn turn_keys(&self, group: &TurnGroup) -> impl Iterator<Item = VerdictKey> {
        group.iter().map(|position| VerdictKey {
            level: Level::Turn,
            position: self.start + position,
        })
    }

    fn session_key(&self) -> VerdictKey {
        VerdictKey {
            level: Level::Session,
            position: self.start,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::conversation::{Answer, Evidence, EvidenceKind, NoAnswer};

    const CHAR_BUDGET: usize = 1000;

    fn options(mode: JudgeMode) -> JudgeOptions {
        JudgeOptions {
            mode,
            context_turns: 2,
            char_budget: CHAR_BUDGET,
            zone: chrono_tz::America::Sao_Paulo,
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

    #[test]
    fn only_a_session_that_says_something_about_the_agent_gets_a_verdict() {
        for (reason, expected) in [
            (NoAnswer::NotFound, 0),
            (NoAnswer::TraceGone, 0),
            (NoAnswer::TooLarge, 0),
            (NoAnswer::Closing, 0),
            (NoAnswer::AgentError, 1),
            (NoAnswer::InputBlocked, 1),
        ] {
            let session = [Turn {
                answer: Answer::Missing(reason),
                ..Turn::example("q", "")
            }];
            let calls = plan_calls(&session, options(JudgeMode::Turn));
            assert_eq!(calls.len(), expected, "{reason}");
        }
    }

    #[test]
    fn a_known_time_is_shown_in_the_evaluators_zone() {
        let session = [Turn {
            at: "2026-08-13T17:05:59Z".parse().unwrap(),
            time_is_known: true,
            ..Turn::example("q", "a")
        }];
        let calls = plan_calls(&session, options(JudgeMode::Session));
        let text = calls[0].scope.transcript(CHAR_BUDGET).text;
        assert!(text.contains(r#"<turn_to_judge number="1" time="2026-08-13 14:05">"#));
    }

    #[test]
    fn verdicts_are_blind_with_no_evidence_at_all_or_from_an_unrecorded_result_on() {
        let blind = |session: &[Turn]| -> Vec<bool> {
            let calls = plan_calls(session, options(JudgeMode::Turn));
            calls
                .iter()
                .map(|call| call.is_blind(call.keys[0]))
                .collect()
        };
        let mut session = vec![Turn::example("q", "a"); 2];
        assert_eq!(blind(&session), [true, true, true]);
        session[1].evidence = vec![Evidence::new(EvidenceKind::ToolResult, "bill", "9")];
        assert_eq!(blind(&session), [false, false, false]);
        session[1].evidence[0].kind = EvidenceKind::Unrecorded;
        assert_eq!(blind(&session), [false, true, true]);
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
