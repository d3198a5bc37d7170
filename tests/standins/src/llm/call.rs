//! A request as the stand-in received it.

use std::collections::BTreeMap;

use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Call {
    /// Calls are counted from 1, and the count is never reset.
    pub number: usize,
    pub path: String,
    /// The headers' names are in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Value,
}

impl Call {
    /// Returns the system (or developer) message, which is empty if there is none.
    pub fn system(&self) -> &str {
        self.texts(&["system", "developer"])
            .next()
            .unwrap_or_default()
    }

    /// Returns all user messages, joined by line breaks.
    pub fn user(&self) -> String {
        self.texts(&["user"]).collect::<Vec<_>>().join("\n")
    }

    /// Says whether a whole session is being judged, rather than a turn.
    pub fn is_session(&self) -> bool {
        self.system().contains("inferredCsiScore")
    }

    /// Returns the text of the turn that is being judged alone, without its own tags.
    pub fn judged_turn(&self) -> Option<String> {
        let user = self.user();
        let (conversation, _) = user.split_once("</turn>\n</conversation>\n<turn_to_judge>")?;
        let (_, last_turn) = conversation.rsplit_once("<turn")?;
        Some(last_turn.split_once('\n')?.1.to_owned())
    }

    /// Counts the turns that are to be scored together.
    pub fn numbered_turns(&self) -> usize {
        self.texts(&["user"])
            .map(|text| text.matches("<turn_to_judge number=").count())
            .sum()
    }

    fn texts(&self, roles: &'static [&str]) -> impl Iterator<Item = &str> {
        let messages = self.body["messages"].as_array().into_iter().flatten();
        messages
            .filter(|message| roles.iter().any(|role| message["role"] == *role))
            .flat_map(|message| texts_of(&message["content"]))
    }
}

/// Returns the texts of a message's content, which is one text or a list of parts.
fn texts_of(content: &Value) -> Vec<&str> {
    match content {
        Value::String(text) => vec![text],
        Value::Array(parts) => parts
            .iter()
            .filter_map(|part| part["text"].as_str())
            .collect(),
        _ => Vec::new(),
    }
}
