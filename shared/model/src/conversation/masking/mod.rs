//! Masks whole sessions, with the same placeholder for the same value throughout each.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::{Answer, DistinctInstructions, INTERACTION_KEY, SESSION_KEY, Turn};
use crate::mask::{MaskRules, Masker, Origin, Question, Scan};

/// The identity keys that name an order, a product or a call. The judge has to compare those, so
/// their values are not looked for in the conversation.
const IMPERSONAL_KEYS: [&str; 4] = ["contract_key", "resource_key", INTERACTION_KEY, SESSION_KEY];
/// Tokens take about ten times the memory of their text, so they are kept between the two passes
/// for only this much of a session's text, and for only this much of the instructions.
const MAX_TOKENIZED_BYTES: usize = 1 << 20;

/// Masks one session after another. It scans each distinct text of instructions only once.
pub struct SessionMasker<'a> {
    rules: &'a MaskRules,
    instruction_scans: HashMap<Arc<str>, Arc<Scan>>,
    /// The size of the texts in `instruction_scans`.
    instruction_bytes: usize,
    masked_instructions: HashSet<Arc<str>>,
}

impl<'a> SessionMasker<'a> {
    pub fn new(rules: &'a MaskRules) -> Self {
        Self {
            rules,
            instruction_scans: HashMap::new(),
            instruction_bytes: 0,
            masked_instructions: HashSet::new(),
        }
    }

    /// Masks a session, whose turns must be in order.
    pub fn mask(&mut self, session: &mut [Turn]) {
        let mut masker = Masker::new(self.rules);
        let mut instructions = DistinctInstructions::of(session);
        let texts = instructions.texts.iter();
        let instruction_scans: Vec<_> = texts.map(|text| self.scan_instructions(text)).collect();
        for scan in &instruction_scans {
            masker.learn(scan);
        }
        let scans = self.scan_turns(session, &mut masker);
        self.learn_identity(session, &mut masker);

        // The instructions take their placeholders first, so that those do not depend on the rest
        // of the session, and a provider can cache the prompt's start across sessions.
        for (text, scan) in instructions.texts.iter_mut().zip(&instruction_scans) {
            *text = match masker.mask_scanned(text, Origin::Instructions, scan) {
                Cow::Borrowed(_) => self.share(Arc::clone(text)),
                Cow::Owned(masked) => self.share(masked.into()),
            };
        }
        instructions.restore(session);

        let mut scans = scans.into_iter();
        let no_question = Question::default();
        for turn in session {
            for_each_text(turn, &no_question, |text, origin| {
                if let Some(scan) = scans.next()
                    && let Cow::Owned(masked) = masker.mask_scanned(text, origin, &scan)
                {
                    *text = masked;
                }
            });
            for (key, value) in &mut turn.identity {
                if key != INTERACTION_KEY && key != SESSION_KEY {
                    *value = masker.mask_identifier(value);
                }
            }
        }
    }

    fn scan_instructions(&mut self, text: &Arc<str>) -> Arc<Scan> {
        if let Some(scan) = self.instruction_scans.get(text) {
            return Arc::clone(scan);
        }
        let mut scan = Scan::new(text, Origin::Instructions, self.rules);
        self.instruction_bytes += text.len();
        if self.instruction_bytes > MAX_TOKENIZED_BYTES {
            scan.drop_tokens();
        }
        let scan = Arc::new(scan);
        self.instruction_scans
            .insert(Arc::clone(text), Arc::clone(&scan));
        scan
    }

    /// Returns the one copy of a masked text that all sessions share.
    fn share(&mut self, text: Arc<str>) -> Arc<str> {
        if let Some(shared) = self.masked_instructions.get(&text) {
            return Arc::clone(shared);
        }
        self.masked_instructions.insert(Arc::clone(&text));
        text
    }

    /// Scans and learns every text of the turns, and returns the scans in order.
    fn scan_turns(&self, session: &mut [Turn], masker: &mut Masker) -> Vec<Scan> {
        let mut scans = Vec::new();
        let mut question = Question::default();
        let mut bytes = 0;
        for turn in session {
            let mut next_question = None;
            for_each_text(turn, &question, |text, origin| {
                let mut scan = Scan::new(text, origin, self.rules);
                masker.learn(&scan);
                if matches!(origin, Origin::Agent) {
                    next_question = Some(scan.question_after(&question));
                }
                bytes += text.len();
                if bytes > MAX_TOKENIZED_BYTES {
                    scan.drop_tokens();
                }
                scans.push(scan);
            });
            question = next_question.unwrap_or(question);
        }
        scans
    }

    fn learn_identity(&self, session: &[Turn], masker: &mut Masker) {
        let identity: BTreeSet<_> = session.iter().flat_map(|turn| &turn.identity).collect();
        for (key, value) in identity {
            if !IMPERSONAL_KEYS.contains(&key.as_str()) {
                masker.learn_identifier(key, value);
            } else if key != INTERACTION_KEY {
                masker.learn(&Scan::new(value, Origin::Tag, self.rules));
            }
        }
        // A session's id is often the customer's phone number.
        if let Some(turn) = session.first() {
            masker.learn(&Scan::new(&turn.session_id, Origin::Tag, self.rules));
        }
    }
}

/// Visits each of a turn's own texts that a prompt or a report can show, always in the same order.
fn for_each_text(turn: &mut Turn, question: &Question, mut visit: impl FnMut(&mut String, Origin)) {
    visit(&mut turn.user, Origin::Customer(question));
    for evidence in &mut turn.evidence {
        visit(&mut evidence.arguments, Origin::Tool(&evidence.name));
        visit(&mut evidence.text, Origin::Tool(&evidence.name));
        visit(&mut evidence.name, Origin::Tag);
    }
    if let Answer::Delivered(text) = &mut turn.answer {
        visit(text, Origin::Agent);
    }
    for value in turn.dimensions.free_texts_mut() {
        visit(value, Origin::Tag);
    }
}

#[cfg(test)]
mod tests;
