//! The vocabulary of `trace_profiles.yaml`, arranged so that each key is looked up once.

use std::collections::{BTreeMap, HashMap};

use af_config::{Term, TraceProfiles, Vocabulary};
use af_model::text::fold_key;
use serde_json::{Map, Value};

use crate::read::paths::is_filled;

/// A message about a shape lists this many of its keys.
const MAX_KEYS_DESCRIBED: usize = 12;
/// A longer key, or one with more digits, is likely to be data, which no message may quote.
const MAX_KEY_BYTES_DESCRIBED: usize = 32;
const MAX_KEY_DIGITS_DESCRIBED: usize = 3;
/// No mark's value is longer, so a longer text is not folded to be compared with one.
const MAX_MARK_BYTES: usize = 32;

/// The terms whose entries are patterns for whole texts, and so are not folded.
const TEXT_PATTERNS: [Term; 3] = [
    Term::Placeholders,
    Term::ReasoningMarks,
    Term::TextCallMarks,
];

/// What each name stands for.
#[derive(Debug, Default)]
pub struct Lexicon {
    meanings: HashMap<String, Meaning>,
    patterns: BTreeMap<Term, Vec<Pattern>>,
    vocabulary: Vocabulary,
}

#[derive(Clone, Debug, Default)]
struct Meaning {
    terms: TermSet,
    /// The name's position in each of its terms' lists.
    ranks: Vec<(Term, usize)>,
    /// The values that make a field of this name stand for a term.
    marks: Vec<(Term, String)>,
}

#[derive(Clone, Copy, Debug, Default)]
struct TermSet(u128);

impl TermSet {
    fn insert(&mut self, term: Term) {
        self.0 |= 1 << term as u32;
    }

    fn contains(self, term: Term) -> bool {
        self.0 & (1 << term as u32) != 0
    }
}

/// A text in which `*` stands for anything, as the pieces between its stars.
#[derive(Debug)]
pub struct Pattern(Vec<String>);

impl Pattern {
    /// Returns the text before the first star, and the text after it.
    pub fn halves(&self) -> (&str, &str) {
        (&self.0[0], self.0.get(1).map_or("", String::as_str))
    }

    fn matches(&self, text: &str) -> bool {
        let [first, middle @ .., last] = &*self.0 else {
            return self.0[0] == text;
        };
        let inside = text.strip_prefix(first.as_str());
        let Some(mut rest) = inside.and_then(|rest| rest.strip_suffix(last.as_str())) else {
            return false;
        };
        for piece in middle {
            // Most texts lack the piece, and `contains` finds that out far sooner than a split.
            if !rest.contains(piece.as_str()) {
                return false;
            }
            rest = rest
                .split_once(piece.as_str())
                .map_or("", |(_, after)| after);
        }
        true
    }
}

impl Lexicon {
    pub fn new(profiles: &TraceProfiles) -> Self {
        let mut lexicon = Self {
            vocabulary: profiles.vocabulary.clone(),
            ..Self::default()
        };
        for (term, names) in profiles.vocabulary.iter() {
            let tried_first = match term {
                Term::Message => &*profiles.generic.user,
                Term::Answer => &*profiles.generic.answer,
                _ => &[],
            };
            for (rank, name) in tried_first.iter().chain(names).enumerate() {
                lexicon.add(term, name, rank);
            }
        }
        lexicon
    }

    fn add(&mut self, term: Term, name: &str, rank: usize) {
        let spelling = if TEXT_PATTERNS.contains(&term) {
            name.to_owned()
        } else {
            fold_key(name)
        };
        let pieces = spelling.split('*').map(str::to_owned).collect();
        self.patterns.entry(term).or_default().push(Pattern(pieces));

        if let Some((key, value)) = spelling.split_once('=') {
            let meaning = self.meanings.entry(key.to_owned()).or_default();
            meaning.marks.push((term, value.to_owned()));
        } else {
            let meaning = self.meanings.entry(spelling).or_default();
            meaning.terms.insert(term);
            meaning.ranks.push((term, rank));
        }
    }

    fn meaning(&self, name: &str) -> Option<&Meaning> {
        if name.bytes().all(|byte| byte.is_ascii_lowercase()) {
            self.meanings.get(name)
        } else {
            self.meanings.get(&fold(name))
        }
    }

    /// Returns whether `name` is one of the term's names.
    pub fn is(&self, term: Term, name: &str) -> bool {
        self.first_of(&[term], name).is_some()
    }

    /// Returns the first of `terms` that has this name.
    pub fn first_of(&self, terms: &[Term], name: &str) -> Option<Term> {
        let meaning = self.meaning(name)?;
        terms
            .iter()
            .copied()
            .find(|term| meaning.terms.contains(*term))
    }

    /// Returns the term's names as the settings spell them.
    pub fn spellings(&self, term: Term) -> &[String] {
        self.vocabulary.names(term)
    }

    pub fn patterns(&self, term: Term) -> &[Pattern] {
        self.patterns.get(&term).map_or(&[], Vec::as_slice)
    }

    /// Returns whether a name fits any of the term's patterns.
    pub fn name_fits(&self, term: Term, name: &str) -> bool {
        self.text_fits(term, &fold(name))
    }

    /// Returns whether a text, exactly as it is spelled, fits any of the term's patterns.
    pub fn text_fits(&self, term: Term, text: &str) -> bool {
        self.patterns(term).iter().any(|one| one.matches(text))
    }

    /// Returns whether a text fits one of the term's patterns that does not begin with `*`.
    pub fn text_fits_from_start(&self, term: Term, text: &str) -> bool {
        let mut patterns = self.patterns(term).iter();
        patterns.any(|one| !one.halves().0.is_empty() && one.matches(text))
    }

    /// Returns whether the vocabulary has this name, under any term.
    pub fn knows(&self, name: &str) -> bool {
        self.meaning(name).is_some()
    }

    /// Returns whether a type, such as `thinking_delta`, has any of the term's words in it.
    pub fn type_has(&self, term: Term, part_type: &str) -> bool {
        // By far the commonest type says nothing more.
        if part_type.is_empty() || part_type == "text" {
            return false;
        }
        let folded = fold(part_type);
        let mut words = self.patterns(term).iter();
        words.any(|word| folded.contains(word.halves().0))
    }

    /// Looks up the keys of an object.
    pub fn fields<'v>(&self, object: &'v Map<String, Value>) -> Fields<'_, 'v> {
        let mut fields = Fields {
            object,
            known: Vec::new(),
            terms: TermSet::default(),
            marked: TermSet::default(),
        };
        for (key, value) in object {
            let Some(meaning) = self.meaning(key) else {
                continue;
            };
            fields.terms.0 |= meaning.terms.0;
            if !meaning.marks.is_empty()
                && let Some(written) = mark_text(value)
            {
                for (term, mark) in &meaning.marks {
                    if is_mark(&written, mark) {
                        fields.marked.insert(*term);
                    }
                }
            }
            fields.known.push(Field {
                key,
                value,
                meaning,
            });
        }
        fields
    }
}

/// Does what [`fold_key`] does, more quickly for the usual name.
fn fold(name: &str) -> String {
    if !name.is_ascii() {
        return fold_key(name);
    }
    let mut folded = String::with_capacity(name.len());
    for byte in name.bytes() {
        if !matches!(byte, b'_' | b'-' | b' ' | b'\t'..=b'\r') {
            folded.push(char::from(byte.to_ascii_lowercase()));
        }
    }
    folded
}

fn mark_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) if text.len() <= MAX_MARK_BYTES => Some(fold(text)),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        _ => None,
    }
}

/// Databases and spreadsheets each have their own spelling of a boolean.
fn is_mark(written: &str, mark: &str) -> bool {
    match mark {
        "true" => matches!(written, "true" | "t" | "1" | "yes"),
        "false" => matches!(written, "false" | "f" | "0" | "no"),
        _ => written == mark,
    }
}

/// An object whose keys have been looked up.
pub struct Fields<'l, 'v> {
    pub object: &'v Map<String, Value>,
    known: Vec<Field<'l, 'v>>,
    terms: TermSet,
    marked: TermSet,
}

/// A field whose key is in the vocabulary.
#[derive(Clone, Copy)]
pub struct Field<'l, 'v> {
    pub key: &'v str,
    pub value: &'v Value,
    meaning: &'l Meaning,
}

impl Field<'_, '_> {
    pub fn is(&self, term: Term) -> bool {
        self.meaning.terms.contains(term)
    }

    fn rank(&self, term: Term) -> Option<usize> {
        let found = self.meaning.ranks.iter().find(|(own, _)| *own == term);
        found.map(|(_, rank)| *rank)
    }
}

impl<'l, 'v> Fields<'l, 'v> {
    /// Returns whether any key is one of the term's, even with an empty value.
    pub fn has(&self, term: Term) -> bool {
        self.terms.contains(term)
    }

    /// Returns whether a field is one of the term's `key=value` entries.
    pub fn is_marked(&self, term: Term) -> bool {
        self.marked.contains(term)
    }

    /// Returns the term's fields that have a value, in the order of the term's list.
    pub fn all(&self, term: Term) -> Vec<Field<'l, 'v>> {
        let mut found = Vec::new();
        if !self.has(term) {
            return found;
        }
        for field in &self.known {
            if field.is(term) && is_filled(field.value) {
                found.push(*field);
            }
        }
        if found.len() > 1 {
            found.sort_by_key(|field| field.rank(term));
        }
        found
    }

    /// Returns the value of the term's first field that has one.
    pub fn get(&self, term: Term) -> Option<&'v Value> {
        if !self.has(term) {
            return None;
        }
        self.all(term).first().map(|field| field.value)
    }

    /// Returns the first of the term's values that is a text or a number, without spaces around it.
    pub fn text(&self, term: Term) -> Option<String> {
        self.all(term).iter().find_map(|field| id_text(field.value))
    }

    /// Returns what the object says that it is, or an empty text.
    pub fn part_type(&self) -> &'v str {
        let types = self.all(Term::PartType);
        let first = types.iter().find_map(|field| field.value.as_str());
        first.unwrap_or_default()
    }

    /// Lists the object's keys for a message.
    pub fn describe(&self) -> String {
        describe_keys(self.object.keys().map(String::as_str))
    }
}

/// MongoDB writes an id as an object, such as `{"$oid": "..."}`.
fn id_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) if !text.trim().is_empty() => Some(text.trim().to_owned()),
        Value::Number(number) => Some(number.to_string()),
        Value::Object(fields) => {
            let (_, id) = fields.iter().find(|(key, _)| key.starts_with('$'))?;
            id_text(id)
        }
        _ => None,
    }
}

/// Lists keys for a message, like `{who, what}`. Any that may be someone's data is left out.
pub fn describe_keys<'a>(keys: impl Iterator<Item = &'a str>) -> String {
    let is_name = |key: &&str| {
        let is_plain = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-' | '.' | ' ');
        !key.is_empty()
            && key.len() <= MAX_KEY_BYTES_DESCRIBED
            && key.chars().all(is_plain)
            && key.matches(char::is_numeric).count() <= MAX_KEY_DIGITS_DESCRIBED
    };
    let names: Vec<_> = keys.filter(is_name).take(MAX_KEYS_DESCRIBED).collect();
    format!("{{{}}}", names.join(", "))
}
