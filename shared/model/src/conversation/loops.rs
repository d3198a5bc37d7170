//! Measures whether a conversation goes in circles.

use super::Turn;

/// A message counts as repeated when it occurs [`MIN_REPEATS`] times in this many messages.
const REPEAT_WINDOW: usize = 7;
const MIN_REPEATS: usize = 3;

/// Sets `intent_streak` and `repeated` on each turn. It must see the text before it is masked.
pub fn measure_loops(session: &mut [Turn]) {
    let intent_streak = longest_intent_streak(session);
    let messages: Vec<String> = session.iter().map(normalized_message).collect();
    for (position, turn) in session.iter_mut().enumerate() {
        let message = &messages[position];
        let recent = &messages[(position + 1).saturating_sub(REPEAT_WINDOW)..=position];
        let occurrences = recent.iter().filter(|other| *other == message).count();
        turn.intent_streak = intent_streak;
        turn.repeated = !message.is_empty() && occurrences >= MIN_REPEATS;
    }
}

fn longest_intent_streak(session: &[Turn]) -> u64 {
    session
        .chunk_by(|a, b| a.intent() == b.intent())
        .filter(|streak| streak[0].intent().is_some())
        .map(|streak| streak.len() as u64)
        .max()
        .unwrap_or(0)
}

fn normalized_message(turn: &Turn) -> String {
    let without_spaces: String = turn.user.split_whitespace().collect();
    without_spaces.to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::conversation::Dimension;

    /// A dash stands for a turn with no intent.
    fn with_intent(letter: char) -> Turn {
        let mut turn = Turn::example("", "");
        let intent = (letter != '-').then(|| letter.to_string());
        turn.dimensions.set(Dimension::INTENT, intent);
        turn
    }

    #[test]
    fn the_streak_is_the_longest_series_of_one_intent() {
        for (intents, expected) in [
            ("bbbpp", 3),
            ("bb-bb", 2),
            ("---", 0),
            ("b", 1),
            ("b---p", 1),
        ] {
            let mut session: Vec<_> = intents.chars().map(with_intent).collect();
            measure_loops(&mut session);
            for turn in session {
                assert_eq!(turn.intent_streak, expected, "{intents}");
            }
        }
    }

    #[test]
    fn a_third_repeat_within_seven_messages_is_flagged() {
        let texts = [
            "Não sei",
            "não  sei",
            "a",
            " NÃO SEI",
            "b",
            "c",
            "d",
            "e",
            "não sei",
        ];
        let mut session = texts.map(|text| Turn::example(text, ""));
        measure_loops(&mut session);
        let flagged: Vec<_> = (0..session.len())
            .filter(|n| session[*n].repeated)
            .collect();
        assert_eq!(flagged, [3]);
    }
}
