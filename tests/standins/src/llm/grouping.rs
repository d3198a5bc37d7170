//! A judge that finds faults, and groups them into problems by the first word of their sentences.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::json;

use super::{Answer, Call};

/// The number of problems that the faults fall into.
const TOPICS: u64 = 20;

impl Answer {
    /// Finds a fault in `percent` of the turns, each in a sentence of its own. It returns `None` for
    /// any other turn.
    pub fn finding_faults(call: &Call, percent: u64) -> Option<Self> {
        if call.is_grouping() {
            return Some(Self::grouping_by_first_word(&call.user()));
        }
        let mut hasher = DefaultHasher::new();
        call.judged_turn()?.hash(&mut hasher);
        let hash = hasher.finish();
        if hash % 100 >= percent {
            return None;
        }
        let topic = hash / 100 % TOPICS;
        let verdict = json!({
            "rationale": "It went wrong.",
            "judgeScore": 0.25,
            "accuracyScore": 1,
            "alucinationScore": 0,
            "kind": "policy_breach",
            "problem": format!("Topic{topic} is handled against the policy, in way {hash:x}"),
        });
        Some(Self::text(&verdict.to_string()))
    }

    /// Replies to a prompt that asks for grouping. A new title ends in the prompt's number of
    /// notes, so a problem that is named twice gets two.
    pub fn grouping_by_first_word(prompt: &str) -> Self {
        let (known, notes) = prompt.split_once("<notes>").unwrap_or_default();
        let mut topics = first_words(known);
        let notes = first_words(notes);
        let mut new = Vec::new();
        let mut assigned = Vec::new();
        for (topic, note_number) in notes.iter().zip(1..) {
            let position = topics.iter().position(|known| known == topic);
            let topic_number = position.unwrap_or(topics.len()) + 1;
            if position.is_none() {
                topics.push(topic);
                let title = format!("{topic} TITLE{}", notes.len());
                new.push(json!({"number": topic_number, "title": title}));
            }
            assigned.push([note_number, topic_number]);
        }
        Self::text(&json!({"new": new, "assigned": assigned}).to_string())
    }
}

/// Returns the word that follows the number on each line of a numbered list.
fn first_words(list: &str) -> Vec<&str> {
    let words = list.lines().filter_map(|line| line.split(' ').nth(1));
    words.collect()
}
