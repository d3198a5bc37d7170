//! What is masked: the built-in vocabulary, and what a team adds to it.

use std::sync::LazyLock;

use regex::Regex;
use rustc_hash::FxHashMap;

use super::Kind;
use super::tokens::Tokens;
use super::vocabulary::{Label, Vocabulary};

static BUILT_IN: LazyLock<MaskRules> = LazyLock::new(|| MaskRules {
    vocabulary: Vocabulary::built_in(),
    own_keys: FxHashMap::default(),
    patterns: Vec::new(),
});

/// What a team's rule does with the values that it matches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Treatment {
    /// They are masked as this kind.
    Mask(Kind),
    /// They are never masked.
    Keep,
}

/// The rules of masking.
#[derive(Clone, Debug)]
pub struct MaskRules {
    pub(super) vocabulary: Vocabulary,
    /// A team's keys, each as its letters and digits alone.
    pub(super) own_keys: FxHashMap<String, Treatment>,
    pub(super) patterns: Vec<(Regex, Treatment)>,
}

impl MaskRules {
    /// Returns the rules of a team that has added none.
    pub fn built_in() -> &'static Self {
        &BUILT_IN
    }

    /// Adds a key, which matches in any case and with any separators. A key that is masked also
    /// becomes a label in sentences and questions.
    pub fn add_key(&mut self, key: &str, treatment: Treatment) {
        let tokens = Tokens::new(key, &self.vocabulary);
        self.own_keys.insert(tokens.key(tokens.all()), treatment);
        if let Treatment::Mask(kind) = treatment {
            let words: Vec<_> = tokens
                .all()
                .filter(|position| tokens[*position].is_alphanumeric())
                .map(|position| tokens.text(position))
                .collect();
            self.vocabulary.add_label(&words, Label::Strong(kind));
        }
    }

    /// Adds a pattern. If it has a group, the rule is about the first group alone.
    pub fn add_pattern(&mut self, pattern: Regex, treatment: Treatment) {
        self.patterns.push((pattern, treatment));
    }
}
