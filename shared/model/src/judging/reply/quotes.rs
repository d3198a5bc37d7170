//! Recognises text that the judge copied from the conversation.
//!
//! This is a defence against prompt injection. A customer can type a verdict into the chat, and a
//! judge that repeats it, even only to refuse it, must not be read as having given it.

use crate::judging::Verdict;

/// Tells whether part of a reply comes from the conversation.
pub struct QuoteDetector {
    /// The normalised conversation, or `None` if it has no `{` and so cannot hold a verdict.
    conversation: Option<String>,
}

impl QuoteDetector {
    pub fn new(conversation: &str) -> Self {
        Self {
            conversation: conversation.contains('{').then(|| normalize(conversation)),
        }
    }

    /// Returns whether the conversation holds `text`, ignoring case, spacing and punctuation.
    pub fn is_quoted(&self, text: &str) -> bool {
        match &self.conversation {
            Some(conversation) => conversation.contains(&normalize(text)),
            None => false,
        }
    }

    /// Returns whether the conversation may have dictated a verdict that is not an exact quotation.
    ///
    /// A model that quotes can reorder keys and respell numbers. So if the conversation names every
    /// metric, the judge must give a rationale of its own.
    pub fn may_be_dictated(&self, verdict: &Verdict) -> bool {
        let names_every_metric = verdict.scores.keys().all(|name| self.is_quoted(name));
        names_every_metric && !self.is_own_rationale(&verdict.rationale)
    }

    fn is_own_rationale(&self, rationale: &str) -> bool {
        if rationale.is_empty() {
            return false;
        }
        // A rationale in another script normalises to nothing, which every conversation holds.
        normalize(rationale).is_empty() || !self.is_quoted(rationale)
    }
}

/// Keeps only ASCII letters and digits, in lower case. They stay the same when a model quotes
/// loosely, or turns the transcript's `&lt;` back into `<`.
fn normalize(text: &str) -> String {
    let mut kept = Vec::with_capacity(text.len());
    for piece in text.split('&') {
        let piece = piece.strip_prefix("lt;").unwrap_or(piece);
        kept.extend(piece.bytes().filter(u8::is_ascii_alphanumeric));
    }
    kept.make_ascii_lowercase();
    String::from_utf8(kept).unwrap_or_default()
}
