//! Tells a thanks or a goodbye that needed no reply from a turn whose reply could not be read.

use super::{Answer, NoAnswer, Turn};

/// A longer message in the middle of a session asks for something, even if it also says thanks.
const MAX_MID_SESSION_WORDS: usize = 6;

/// The words with which customers end a conversation.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ClosingVocabulary {
    phrases: Vec<String>,
    whole_messages: Vec<String>,
}

impl ClosingVocabulary {
    /// Makes a vocabulary of `phrases` that can stand anywhere in a closing message, and of texts
    /// that close a session only if they are the whole of its last message.
    pub fn new(phrases: &[String], whole_messages: &[String]) -> Self {
        Self {
            phrases: phrases.iter().map(|text| spaced_words(text)).collect(),
            whole_messages: whole_messages
                .iter()
                .map(|text| spaced_words(text))
                .collect(),
        }
    }

    /// Marks each of a session's closing messages that has no reply.
    pub(super) fn mark(&self, session: &mut [Turn]) {
        let mut is_at_the_end = session.last().is_some_and(|last| !last.continues);
        for turn in session.iter_mut().rev() {
            let is_unanswered = turn.answer == Answer::Missing(NoAnswer::NotFound);
            if is_unanswered && self.is_closing(&turn.user, is_at_the_end) {
                turn.answer = Answer::Missing(NoAnswer::Closing);
            } else {
                is_at_the_end = false;
            }
        }
    }

    fn is_closing(&self, message: &str, is_at_the_end: bool) -> bool {
        if message.contains('?') {
            return false;
        }
        let words = spaced_words(message);
        let has_phrase = self.phrases.iter().any(|phrase| words.contains(phrase));
        if is_at_the_end {
            has_phrase || self.whole_messages.contains(&words)
        } else {
            has_phrase && words.split_whitespace().count() <= MAX_MID_SESSION_WORDS
        }
    }
}

/// Returns a text's words in lower case, with one space before and after each, so that a phrase
/// matches only whole words.
fn spaced_words(text: &str) -> String {
    let lower = text.to_lowercase();
    let is_separator = |c: char| c.is_whitespace() || c.is_ascii_punctuation() || c == '’';
    let words: Vec<_> = lower
        .split(is_separator)
        .filter(|word| !word.is_empty())
        .collect();
    format!(" {} ", words.join(" "))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns whether `message`, left without a reply, is a closing one.
    fn closes(message: &str, is_last: bool) -> bool {
        let vocabulary =
            ClosingVocabulary::new(&["obrigado".into(), "that's all".into()], &["ok".into()]);
        let mut session = vec![Turn {
            answer: Answer::Missing(NoAnswer::NotFound),
            ..Turn::example(message, "")
        }];
        if !is_last {
            session.push(Turn::example("q", "a"));
        }
        vocabulary.mark(&mut session);
        session[0].answer == Answer::Missing(NoAnswer::Closing)
    }

    #[test]
    fn a_thanks_closes_unless_it_asks_for_more() {
        let long = "Obrigado, agora cancele o plano e mande o comprovante";
        for (message, is_last, expected) in [
            ("Muito OBRIGADO!", true, true),
            ("That’s all for now.", true, true),
            ("Ok.", true, true),
            ("obrigado", false, true),
            ("Ok.", false, false),
            ("ok, cancele", true, false),
            ("Obrigado. E a multa?", true, false),
            ("desobrigado", true, false),
            (long, false, false),
        ] {
            assert_eq!(closes(message, is_last), expected, "{message}");
        }
    }
}
