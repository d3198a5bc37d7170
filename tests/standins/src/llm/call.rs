//! A request as the stand-in received it.

use std::collections::BTreeMap;

use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Call {
    /// Counted from 1, and never reset.
    pub number: usize,
    pub path: String,
    /// Names are in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Value,
}

impl Call {
    /// The system (or developer) message, empty if there is none.
    pub fn system(&self) -> &str {
        self.texts(&["system", "developer"])
            .next()
            .unwrap_or_default()
    }

    /// All user messages, joined by line breaks.
    pub fn user(&self) -> String {
        self.texts(&["user"]).collect::<Vec<_>>().join("\n")
    }

    /// Whether a whole session is being judged, rather than a turn.
    pub fn is_session(&self) -> bool {
        self.system().contains("inferredCsiScore")
    }

    /// How many turns are to be scored together.
    pub fn numbered_turns(&self) -> usize {
        self.texts(&["user"])
            .map(|text| text.matches("<turn_to_judge number=").count())
            .sum()
    }

    fn texts(&self, roles: &'static [&str]) -> impl Iterator<Item = &str> {
        let messages = self.body["messages"].as_array().into_iter().flatten();
        messages
            .filter(|message| roles.iter().any(|role| message["role"] == *role))
            .flat_map(|message| {
                let parts = message["content"].as_array().into_iter().flatten();
                message["content"]
                    .as_str()
                    .into_iter()
                    .chain(parts.filter_map(|part| part["text"].as_str()))
            })
    }
}
