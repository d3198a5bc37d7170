//! A turn of a conversation, and the measures that need its whole session.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::grounding::mark_ungrounded;
use crate::index::TraceRef;
use crate::mask::Masker;
use crate::window::Time;

/// The identity keys that the file carries. They stay whole, because analysts join on them.
pub const INTERACTION_KEY: &str = "interaction_key";
pub const SESSION_KEY: &str = "session_key";
const CUSTOMER_KEY: &str = "customer_key";
/// Bytes of a turn's message, evidence and answer together. A prompt shows about a hundredth of that.
const LARGEST_TURN: usize = 8 << 20;

crate::spelled_enum! {
    /// Why the text that the customer received is not known.
    pub enum NoAnswer {
        InputBlocked = "input_blocked",
        OutputBlocked = "output_blocked",
        ReplacedAtReview = "replaced_at_review",
        AgentError = "agent_error",
        NotFound = "answer_not_found",
        TraceGone = "trace_gone",
        TooLarge = "too_large",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Delivered(String),
    Missing(NoAnswer),
}

impl Answer {
    /// As a judge reads it, whether a model or a person.
    pub fn shown(&self) -> String {
        match self {
            Self::Delivered(text) => text.clone(),
            Self::Missing(reason) => format!("[reply not recorded: {reason}]"),
        }
    }
}

crate::spelled_enum! {
    pub enum EvidenceKind {
        ToolResult = "tool_result",
        FailedTool = "failed_tool",
        Retrieved = "retrieved_text",
    }
}

/// Something that the agent had in hand when it answered.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Evidence {
    pub kind: EvidenceKind,
    pub name: String,
    pub text: String,
}

/// One thing that a customer said, and what came of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Turn {
    pub trace_id: String,
    pub session_id: String,
    pub at: Time,
    /// Langfuse's environment, which a score has to repeat.
    pub environment: Option<String>,
    pub message_id: Option<String>,
    pub channel: Option<String>,
    pub intent: Option<String>,
    pub identity: BTreeMap<String, String>,
    pub user: String,
    pub answer: Answer,
    pub evidence: Vec<Evidence>,
    /// Characters of the turn's input: `promptLength` in layout v2.
    pub input_chars: u64,
    /// The agent's prompt tokens, or the nearest measure that was logged: `promptLength` in layout v1.
    pub prompt_size: u64,
    /// The session's longest run of one intent: `loop` in layout v2.
    pub intent_streak: u64,
    /// The customer keeps sending this message: `loop` in layout v1.
    pub repeated: bool,
    /// Amounts and dates in the answer that nothing before it holds.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ungrounded: Vec<String>,
    /// For `inspect`: where in the trace each part was found.
    #[serde(skip)]
    pub read_from: Vec<(&'static str, String)>,
}

impl Turn {
    /// A turn of which only the index entry is known.
    pub fn unread(trace: &TraceRef) -> Self {
        Self {
            trace_id: trace.trace_id.clone(),
            session_id: trace.session_id.clone(),
            at: trace.at,
            environment: None,
            message_id: None,
            channel: None,
            intent: None,
            identity: BTreeMap::new(),
            user: String::new(),
            answer: Answer::Missing(NoAnswer::TraceGone),
            evidence: Vec::new(),
            input_chars: 0,
            prompt_size: 0,
            intent_streak: 0,
            repeated: false,
            ungrounded: Vec::new(),
            read_from: Vec::new(),
        }
    }

    /// In the order in which a reader meets them.
    pub fn texts(&self) -> impl Iterator<Item = &String> {
        let answer = match &self.answer {
            Answer::Delivered(text) => Some(text),
            Answer::Missing(_) => None,
        };
        std::iter::once(&self.user)
            .chain(self.evidence.iter().map(|evidence| &evidence.text))
            .chain(answer)
    }

    /// Lets go of its text if that is past the limit, or if its trace `was_cut`. It keeps its ids, and so its row.
    pub fn skip_if_too_large(&mut self, was_cut: bool) {
        if was_cut || text_bytes(std::slice::from_ref(self)) > LARGEST_TURN {
            (self.user, self.evidence, self.answer) = (
                "[too large to read]".to_owned(),
                Vec::new(),
                Answer::Missing(NoAnswer::TooLarge),
            );
        }
    }

    pub fn same_session(&self, other: &Self) -> bool {
        self.session_id == other.session_id
    }
}

pub fn text_bytes(turns: &[Turn]) -> usize {
    turns.iter().flat_map(Turn::texts).map(String::len).sum()
}

/// The session's id in the file: its clean key if a turn carries one.
pub fn exported_session_id(session: &[Turn]) -> &str {
    let key = session
        .iter()
        .find_map(|turn| turn.identity.get(SESSION_KEY));
    key.or(session.first().map(|turn| &turn.session_id))
        .map_or("", String::as_str)
}

/// Makes whole sessions, as a source gave them, ready to be stored and judged.
pub fn prepare(turns: &mut [Turn], mask: bool) {
    turns
        .iter_mut()
        .for_each(|turn| turn.skip_if_too_large(false));
    for session in turns.chunk_by_mut(Turn::same_session) {
        measure_loops(session);
        if mask {
            mask_session(session);
        }
        mark_ungrounded(session);
    }
}

/// Fills both loop measures. It must see the text as typed.
fn measure_loops(session: &mut [Turn]) {
    let streaks = session
        .chunk_by(|a, b| a.intent == b.intent)
        .filter(|run| run[0].intent.is_some());
    let longest = streaks.map(<[Turn]>::len).max().unwrap_or(0) as u64;
    let folded: Vec<String> = session
        .iter()
        .map(|turn| {
            turn.user
                .split_whitespace()
                .collect::<String>()
                .to_lowercase()
        })
        .collect();
    for (n, turn) in session.iter_mut().enumerate() {
        let last_seven = &folded[n.saturating_sub(6)..=n];
        turn.intent_streak = longest;
        turn.repeated = !folded[n].is_empty()
            && last_seven.iter().filter(|text| **text == folded[n]).count() >= 3;
    }
}

/// Replaces personal data, with the same placeholder for the same value throughout the session.
fn mask_session(session: &mut [Turn]) {
    let mut masker = Masker::default();
    for turn in session.iter() {
        turn.texts()
            .chain(turn.identity.values())
            .for_each(|text| masker.learn(text));
    }
    session
        .iter()
        .filter_map(|turn| turn.identity.get(CUSTOMER_KEY))
        .for_each(|value| masker.learn_customer(value));
    for turn in session {
        turn.user = masker.mask(&turn.user);
        for evidence in &mut turn.evidence {
            evidence.name = masker.mask(&evidence.name);
            evidence.text = masker.mask(&evidence.text);
        }
        if let Answer::Delivered(text) = &mut turn.answer {
            *text = masker.mask(text);
        }
        turn.intent = turn.intent.as_deref().map(|intent| masker.mask(intent));
        for (key, value) in &mut turn.identity {
            if key != INTERACTION_KEY && key != SESSION_KEY {
                *value = masker.mask_identifier(value);
            }
        }
    }
}

/// What stands for a session's intent or channel: its most frequent one, and of those the earliest.
pub fn most_common<'a>(values: impl Iterator<Item = &'a Option<String>>) -> Option<&'a str> {
    let mut counts = BTreeMap::new();
    for (n, value) in values.flatten().enumerate() {
        counts
            .entry(value.as_str())
            .or_insert((0, std::cmp::Reverse(n)))
            .0 += 1;
    }
    counts
        .into_iter()
        .max_by_key(|(_, rank)| *rank)
        .map(|(value, _)| value)
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    pub fn turn(user: &str, answer: &str) -> Turn {
        let trace = TraceRef {
            trace_id: "t".into(),
            session_id: "s".into(),
            at: Time::UNIX_EPOCH,
        };
        Turn {
            user: user.into(),
            answer: Answer::Delivered(answer.into()),
            ..Turn::unread(&trace)
        }
    }

    #[test]
    fn the_streak_is_the_longest_run_of_one_intent() {
        for (intents, expected) in [
            ("bbbpp", 3),
            ("bb-bb", 2),
            ("---", 0),
            ("b", 1),
            ("b---p", 1),
        ] {
            let with_intent = |c: char| Turn {
                intent: (c != '-').then(|| c.to_string()),
                ..turn("", "")
            };
            let mut session: Vec<_> = intents.chars().map(with_intent).collect();
            measure_loops(&mut session);
            assert!(
                session.iter().all(|turn| turn.intent_streak == expected),
                "{intents}"
            );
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
        let mut session = texts.map(|text| turn(text, ""));
        measure_loops(&mut session);
        let flagged: Vec<_> = (0..session.len())
            .filter(|n| session[*n].repeated)
            .collect();
        assert_eq!(flagged, [3]);
    }

    #[test]
    fn the_customers_own_number_is_masked_whatever_its_shape() {
        let mut session = [turn("falo do 1133334444, compra 2233334444", "")];
        session[0].identity = [
            ("customer_key".into(), "1133334444".into()),
            ("contract_key".into(), "2233334444".into()),
        ]
        .into();
        mask_session(&mut session);
        assert_eq!(session[0].user, "falo do [ID_1], compra 2233334444");
    }

    #[test]
    fn masking_spares_the_exported_ids_and_links_equal_values() {
        let mut first = turn("é 1133334444", "Anotado.");
        first.identity = [
            (SESSION_KEY, "5511900000001"),
            ("customer_key", "5511900000001"),
            ("account_key", "30001311"),
        ]
        .map(|(key, value)| (key.to_owned(), value.to_owned()))
        .into();
        let mut session = [
            first,
            turn("e o (11) 90000-0001?", "Ligo no telefone 11 3333-4444."),
        ];
        mask_session(&mut session);
        assert_eq!(session[0].identity[SESSION_KEY], "5511900000001");
        assert_eq!(session[0].identity["customer_key"], "[PHONE_1]");
        assert_eq!(session[0].identity["account_key"], "[ID_1]");
        assert_eq!(session[1].user, "e o [PHONE_1]?");
        // Ten bare digits could be anything, but a later turn shows that these are a phone.
        assert_eq!(session[0].user, "é [PHONE_2]");
        assert_eq!(
            session[1].answer,
            Answer::Delivered("Ligo no telefone [PHONE_2].".into())
        );
    }
}
