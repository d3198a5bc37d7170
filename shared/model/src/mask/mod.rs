//! Replaces personal data with numbered placeholders, such as `[PHONE_1]`.
//!
//! A session is masked in two passes:
//!
//! 1. Each text is [scanned](Scan). It is split into `tokens`, and its personal values are found by
//!    their `fields`, and by the shapes, labels and [questions](Question) that `find` knows.
//! 2. A [`Masker`] learns all that was found, and then masks each text. So a value that is `known`
//!    from one text is masked in all the others, and equal values get equal placeholders.
//!
//! The words that these steps rely on are data, in `configs/masking_vocabulary.yaml`.

mod fields;
mod find;
mod hit;
mod ids;
mod kind;
mod known;
mod placeholders;
mod question;
mod rules;
mod scan;
mod tokens;
mod vocabulary;

use std::borrow::Cow;
use std::ops::Range;

use self::find::numbers::{self, MIN_SHAPED_DIGITS};
use self::hit::{Certainty, Hit, merge_overlaps};
pub use self::ids::shown_id;
pub use self::kind::Kind;
use self::known::Known;
use self::placeholders::Placeholders;
pub use self::question::Question;
pub use self::rules::{MaskRules, Treatment};
use self::scan::Text;
pub use self::scan::{Origin, Scan};
use self::tokens::{Token, Tokens};

/// An identity key's value that is shorter than this could be any number.
const MIN_IDENTIFIER_BYTES: usize = 5;

/// Masks the texts of one session. It remembers what it has learnt and replaced.
#[derive(Debug)]
pub struct Masker<'a> {
    rules: &'a MaskRules,
    known: Known,
    placeholders: Placeholders,
}

impl Default for Masker<'static> {
    fn default() -> Self {
        Self::new(MaskRules::built_in())
    }
}

/// A part of a text, and what takes its place.
struct Replacement {
    span: Range<usize>,
    text: String,
}

impl<'a> Masker<'a> {
    /// Makes a masker that has learnt nothing yet.
    pub fn new(rules: &'a MaskRules) -> Self {
        Self {
            rules,
            known: Known::default(),
            placeholders: Placeholders::default(),
        }
    }

    /// Scans a text, learns from it and masks it, all at once.
    pub fn mask(&mut self, text: &str) -> String {
        let no_question = Question::default();
        let origin = Origin::Customer(&no_question);
        let scan = Scan::new(text, origin, self.rules);
        self.learn(&scan);
        self.mask_scanned(text, origin, &scan).into_owned()
    }

    /// Remembers the personal values of a text, so that they are masked in every other.
    pub fn learn(&mut self, scan: &Scan) {
        self.known.learn(scan);
        for placeholder in &scan.placeholders {
            self.placeholders.reserve(placeholder);
        }
    }

    /// Remembers the value of an identity key, whatever its shape, unless the key names an order or
    /// the like.
    pub fn learn_identifier(&mut self, key: &str, value: &str) {
        if fields::is_reference_key(key, self.rules) {
            return;
        }
        let mut scan = Scan::new(value, Origin::Tag, self.rules);
        let tokens = scan.tokens.take().unwrap_or_default();
        let text = Text {
            source: value,
            tokens: &tokens,
            origin: Origin::Tag,
            rules: self.rules,
        };
        fields::find_under_key(key, text, &mut scan.hits);
        if scan.hits.is_empty() {
            scan.hits.extend(whole_identifier(&tokens));
        }
        for hit in &mut scan.hits {
            hit.certainty = Certainty::Stated;
        }
        self.learn(&scan);
    }

    /// Returns a text with a placeholder in the place of each personal value. `scan` must be the
    /// text's own, and must have been learnt.
    pub fn mask_scanned<'t>(&mut self, text: &'t str, origin: Origin, scan: &Scan) -> Cow<'t, str> {
        if self.known.is_empty() {
            return Cow::Borrowed(text);
        }
        let tokens = match &scan.tokens {
            Some(tokens) => Cow::Borrowed(tokens),
            None => Cow::Owned(scan::marked_tokens(text, origin, self.rules)),
        };
        let scanned = Text {
            source: text,
            tokens: &tokens,
            origin,
            rules: self.rules,
        };
        let mut replacements = self.replace_values(scanned, scan);
        if !matches!(origin, Origin::Instructions) {
            replacements.extend(self.link_endings(&tokens));
        }
        apply(text, replacements)
    }

    /// Masks the value of an identity key. If many digits are left after the usual masking, the
    /// whole value is replaced.
    pub fn mask_identifier(&mut self, value: &str) -> String {
        let scan = Scan::new(value, Origin::Tag, self.rules);
        self.learn(&scan);
        let masked = self.mask_scanned(value, Origin::Tag, &scan);
        let digits_left = masked.bytes().filter(u8::is_ascii_digit).count();
        if digits_left < MIN_SHAPED_DIGITS {
            return masked.into_owned();
        }
        self.placeholders.of(Kind::Id, value).to_owned()
    }

    fn replace_values(&mut self, text: Text, scan: &Scan) -> Vec<Replacement> {
        let mut hits = scan.hits.clone();
        self.known.find(text, &mut hits);
        // What the instructions show by themselves is masked alike in every session.
        let own_count = match text.origin {
            Origin::Instructions => scan.hits.len(),
            _ => 0,
        };
        let is_spared =
            |hit: &mut Hit| self.known.is_exempt(&hit.key) || scan.kept.overlap(&hit.span);
        hits.extract_if(own_count.., is_spared).for_each(drop);

        for hit in &mut hits {
            if let Some(number) = scan.json_number_around(&hit.span) {
                hit.span = number.span.clone();
            }
        }
        merge_overlaps(&mut hits);

        let mut replacements = Vec::new();
        for hit in hits {
            let placeholder = self.placeholders.of(hit.kind, self.known.shared_key(&hit));
            let quote = match scan.json_number_around(&hit.span) {
                Some(number) => number.quote.clone().map_or("\"", |span| &text.source[span]),
                None => "",
            };
            replacements.push(Replacement {
                text: format!("{quote}{placeholder}{quote}"),
                span: hit.span,
            });
        }
        replacements
    }

    /// Puts a number's placeholder after its last digits, as in "final 1111 [CARD_1]", so that the
    /// judge can tell which number they are of.
    fn link_endings(&mut self, tokens: &Tokens) -> Vec<Replacement> {
        let mut links = Vec::new();
        for ending in self.known.endings(tokens) {
            links.push(Replacement {
                span: ending.offset..ending.offset,
                text: format!(" {}", self.placeholders.of(ending.kind, &ending.key)),
            });
        }
        links
    }
}

/// Returns a hit for the whole of an identity key's value, unless it is a word such as "anonymous".
fn whole_identifier(tokens: &Tokens) -> Option<Hit> {
    let content = tokens.slice(tokens.all());
    let mut hit = Hit::of(tokens, tokens.all(), Kind::Id);
    let is_specific = content
        .iter()
        .any(|token| token.is_number() || token.is_name_or_unknown());
    if !content.iter().any(Token::is_word) {
        hit.key = numbers::key_of(&hit.key).to_owned();
    }
    (is_specific && hit.key.len() >= MIN_IDENTIFIER_BYTES).then_some(hit)
}

fn apply(text: &str, mut replacements: Vec<Replacement>) -> Cow<'_, str> {
    if replacements.is_empty() {
        return Cow::Borrowed(text);
    }
    replacements.sort_by_key(|replacement| replacement.span.start);
    let mut masked = String::with_capacity(text.len());
    let mut copied_up_to = 0;
    for Replacement { span, text: new } in replacements {
        // The last digits of a number that is itself replaced need no link.
        if span.end <= copied_up_to {
            continue;
        }
        masked.push_str(&text[copied_up_to..span.start]);
        masked.push_str(&new);
        copied_up_to = span.end;
    }
    masked.push_str(&text[copied_up_to..]);
    Cow::Owned(masked)
}

#[cfg(test)]
mod tests;
