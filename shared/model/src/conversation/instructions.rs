//! The agent's instructions, which many turns share, so that each text is handled only once.

use std::collections::HashMap;
use std::sync::Arc;

use super::Turn;

/// The instructions of some turns, with each text listed once.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DistinctInstructions {
    /// The texts, in the order in which they first occur.
    pub texts: Vec<Arc<str>>,
    /// For each turn, the position of its instructions in `texts`.
    pub positions: Vec<Option<usize>>,
}

impl DistinctInstructions {
    /// Lists the instructions of `turns`.
    pub fn of(turns: &[Turn]) -> Self {
        let mut distinct = Self::default();
        let mut known: HashMap<&str, usize> = HashMap::new();
        let mut last: Option<(&Arc<str>, usize)> = None;
        for turn in turns {
            let Some(text) = &turn.instructions else {
                distinct.positions.push(None);
                continue;
            };
            // Comparing with the last text is much cheaper than hashing, and nearly always enough.
            let position = match last {
                Some((last_text, position)) if last_text == text => position,
                _ => *known.entry(text).or_insert_with(|| {
                    distinct.texts.push(Arc::clone(text));
                    distinct.texts.len() - 1
                }),
            };
            last = Some((text, position));
            distinct.positions.push(Some(position));
        }
        distinct
    }

    /// Gives each turn its instructions. Returns `None` if these are not the instructions of as
    /// many turns.
    pub fn restore(&self, turns: &mut [Turn]) -> Option<()> {
        if turns.len() != self.positions.len() {
            return None;
        }
        for (turn, position) in turns.iter_mut().zip(&self.positions) {
            turn.instructions = match position {
                Some(position) => Some(Arc::clone(self.texts.get(*position)?)),
                None => None,
            };
        }
        Some(())
    }
}

/// Puts `policy` before each turn's instructions. A session that begins with none gets the policy
/// alone.
pub(super) fn add_policy(turns: &mut [Turn], policy: &Arc<str>) {
    let mut distinct = DistinctInstructions::of(turns);
    for text in &mut distinct.texts {
        if !text.contains(&**policy) {
            *text = format!("{policy}\n\n{text}").into();
        }
    }
    distinct.restore(turns);
    for session in turns.chunk_by_mut(Turn::same_session) {
        session[0]
            .instructions
            .get_or_insert_with(|| Arc::clone(policy));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_policy_joins_the_instructions_unless_they_hold_it() {
        let mut turns = [None, Some("Be brief."), Some("No refunds. Be kind.")].map(|text| Turn {
            instructions: text.map(Arc::from),
            ..Turn::example("q", "a")
        });
        add_policy(&mut turns, &"No refunds.".into());
        let texts = turns.map(|turn| turn.instructions.unwrap().to_string());
        let expected = [
            "No refunds.",
            "No refunds.\n\nBe brief.",
            "No refunds. Be kind.",
        ];
        assert_eq!(texts, expected);
    }

    #[test]
    fn each_text_is_listed_once_and_goes_back_to_its_turns() {
        let turns = [Some("a"), None, Some("b"), Some("b"), Some("a")].map(|text| Turn {
            instructions: text.map(Arc::from),
            ..Turn::example("q", "a")
        });
        let distinct = DistinctInstructions::of(&turns);
        assert_eq!(distinct.texts, ["a".into(), "b".into()]);

        let mut bare = vec![Turn::example("q", "a"); turns.len()];
        assert_eq!(distinct.restore(&mut bare), Some(()));
        assert_eq!(bare, turns);
        assert_eq!(distinct.restore(&mut bare[1..]), None);
    }
}
