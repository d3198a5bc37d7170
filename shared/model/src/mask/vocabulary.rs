//! The words that masking knows, which `configs/masking_vocabulary.yaml` lists.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::Kind;

const BUILT_IN: &str = include_str!("../../../../configs/masking_vocabulary.yaml");
/// A shorter label could begin or end many words by chance.
const MIN_COMPOUND_PART_BYTES: usize = 3;

/// What a word can be used as. The vocabulary's file explains each class.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Class {
    Particle,
    Copula,
    Conjunction,
    Mine,
    Yours,
    Filler,
    Hesitation,
    NumberSign,
    Qualifier,
    Attribute,
    TypeKey,
    ProductKey,
    AreaCode,
    DatePart,
    Person,
    Thing,
    Brand,
    Introduction,
    SelfNaming,
    Article,
    With,
    Title,
    Greeting,
    Acknowledgement,
    Saint,
    StreetPrefix,
    StreetSuffix,
    AddressUnit,
    District,
    Country,
    Unit,
    Request,
    Retry,
    AtSign,
    MailProvider,
    TopLevelDomain,
    SecretPrefix,
    DoubtfulNumber,
    CompoundNumber,
    Everyday,
    OrdinaryName,
    GivenName,
    Surname,
    Symbol,
    Number,
    Repeater,
    Ordinal,
    Month,
    /// The word is the first of some label.
    StartsLabel,
}

/// A set of classes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Classes(u64);

impl Classes {
    pub const NONE: Self = Self(0);

    pub const fn of(classes: &[Class]) -> Self {
        let mut bits = 0;
        let mut position = 0;
        while position < classes.len() {
            bits |= 1 << classes[position] as u8;
            position += 1;
        }
        Self(bits)
    }

    pub fn contains(self, class: Class) -> bool {
        self.0 & (1 << class as u8) != 0
    }

    pub fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    #[must_use]
    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// Returns whether it holds no class but those of `other`.
    pub fn is_within(self, other: Self) -> bool {
        self.0 & !other.0 == 0
    }

    fn insert(&mut self, class: Class) {
        self.0 |= 1 << class as u8;
    }
}

/// What a label says that a value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Label {
    /// It is personal.
    Strong(Kind),
    /// It is personal if nothing suggests that the label has another meaning.
    Weak(Kind),
    /// It is the number of an order, a protocol or the like.
    Reference,
    /// It is the number of a bill, unless it is a valid CPF.
    Bill,
    /// It is an amount or a count.
    Quantity,
    /// It is the last few digits of a number.
    Ending,
}

impl Label {
    /// Returns the kind of personal value that the label names, if it names one.
    pub fn kind(self) -> Option<Kind> {
        match self {
            Self::Strong(kind) | Self::Weak(kind) => Some(kind),
            _ => None,
        }
    }
}

/// A label, less its first word.
#[derive(Clone, Debug)]
pub struct Phrase {
    pub later_words: Vec<String>,
    pub label: Label,
}

/// All that is known of one word.
#[derive(Clone, Debug, Default)]
pub struct Entry {
    pub classes: Classes,
    /// The number that it stands for, as a number, an ordinal or a repeater.
    pub number: u32,
    /// The month that it names, from 1.
    pub month: u32,
    /// The symbol that it names.
    pub symbol: char,
    /// The labels that begin with it, longest first.
    pub phrases: Vec<Phrase>,
}

type WordIndex = FxHashMap<[u8; MIN_COMPOUND_PART_BYTES], Vec<String>>;

/// The known words, in lower case and without accents.
#[derive(Clone, Debug, Default)]
pub struct Vocabulary {
    entries: FxHashMap<String, Entry>,
    /// The labels of one word that name something personal, by their first and last few bytes.
    personal_words_by_start: WordIndex,
    personal_words_by_end: WordIndex,
}

/// The vocabulary's file. Each text is a list of words with spaces between them.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct VocabularyFile {
    labels: BTreeMap<Kind, String>,
    weak_labels: BTreeMap<Kind, String>,
    references: String,
    bills: String,
    quantities: String,
    endings: String,
    words: BTreeMap<Class, String>,
    symbols: BTreeMap<char, String>,
    numbers: BTreeMap<u32, String>,
    repeaters: BTreeMap<u32, String>,
    ordinals: BTreeMap<u32, String>,
    months: BTreeMap<u32, String>,
}

impl Vocabulary {
    /// Reads the vocabulary that is built into the program.
    #[expect(
        clippy::expect_used,
        reason = "the file is built in, and every test of masking reads it"
    )]
    pub fn built_in() -> Self {
        let file: VocabularyFile = serde_saphyr::from_str(BUILT_IN).expect("a valid vocabulary");
        let mut vocabulary = Self::default();
        vocabulary.add_words(&file);
        vocabulary.add_labels(&file);
        vocabulary
    }

    pub fn get(&self, word: &str) -> Option<&Entry> {
        self.entries.get(word)
    }

    /// Splits a word such as `cpftitular` into a personal label and another known word.
    pub fn split_compound(&self, word: &str) -> Option<[&Entry; 2]> {
        let bytes = word.as_bytes();
        let at_start = self.personal_words_by_start.get(bytes.first_chunk()?);
        let at_end = self.personal_words_by_end.get(bytes.last_chunk()?);
        for label in at_start.into_iter().chain(at_end).flatten() {
            if let Some(rest) = word.strip_prefix(label).or(word.strip_suffix(label))
                && let Some(other) = self.get(rest)
            {
                return Some([self.get(label)?, other]);
            }
        }
        None
    }

    /// Adds a label, which replaces any other with the same words.
    pub fn add_label(&mut self, words: &[&str], label: Label) {
        let is_particle = |word: &str| {
            let entry = self.get(word);
            entry.is_some_and(|entry| entry.classes.contains(Class::Particle))
        };
        let mut main_words = words.to_vec();
        main_words.retain(|word| !is_particle(word));
        self.add_phrase(&main_words, label);
        if words.len() > 1 {
            self.add_phrase(&[&words.concat()], label);
        }
    }

    fn add_phrase(&mut self, words: &[&str], label: Label) {
        let Some((first, later)) = words.split_first() else {
            return;
        };
        let later_words: Vec<_> = later.iter().map(|word| word.to_string()).collect();
        let phrases = &mut self.entry(first, Class::StartsLabel).phrases;
        phrases.retain(|phrase| phrase.later_words != later_words);
        let position = phrases.partition_point(|phrase| phrase.later_words.len() > later.len());
        phrases.insert(position, Phrase { later_words, label });
    }

    fn add_words(&mut self, file: &VocabularyFile) {
        for (class, word) in each_word(&file.words) {
            self.entry(word, class);
            if matches!(class, Class::Person | Class::Thing) {
                self.entry(&plural(word), class);
            }
        }
        for (symbol, word) in each_word(&file.symbols) {
            self.entry(word, Class::Symbol).symbol = symbol;
        }
        for (month, word) in each_word(&file.months) {
            self.entry(word, Class::Month).month = month;
        }
        for (class, words) in [
            (Class::Number, &file.numbers),
            (Class::Repeater, &file.repeaters),
            (Class::Ordinal, &file.ordinals),
        ] {
            for (number, word) in each_word(words) {
                self.entry(word, class).number = number;
            }
        }
    }

    fn add_labels(&mut self, file: &VocabularyFile) {
        let mut labels = Vec::new();
        labels.extend(each_word(&file.labels).map(|(kind, term)| (Label::Strong(kind), term)));
        labels.extend(each_word(&file.weak_labels).map(|(kind, term)| (Label::Weak(kind), term)));
        for (label, terms) in [
            (Label::Reference, &file.references),
            (Label::Bill, &file.bills),
            (Label::Quantity, &file.quantities),
            (Label::Ending, &file.endings),
        ] {
            labels.extend(terms.split_whitespace().map(|term| (label, term)));
        }

        // Plurals come first, so that one which is listed in its own right replaces them.
        for (label, term) in &labels {
            let words: Vec<_> = term.split('_').collect();
            for position in [0, words.len() - 1] {
                let plural_word = plural(words[position]);
                let mut plural_words = words.clone();
                plural_words[position] = &plural_word;
                self.add_label(&plural_words, *label);
            }
        }
        for (label, term) in labels {
            self.add_label(&term.split('_').collect::<Vec<_>>(), label);
            if !term.contains('_') && label.kind().is_some() {
                self.index_personal_word(term);
            }
        }
    }

    fn index_personal_word(&mut self, word: &str) {
        let bytes = word.as_bytes();
        if let (Some(start), Some(end)) = (bytes.first_chunk(), bytes.last_chunk()) {
            let by_start = self.personal_words_by_start.entry(*start).or_default();
            by_start.push(word.to_owned());
            let by_end = self.personal_words_by_end.entry(*end).or_default();
            by_end.push(word.to_owned());
        }
    }

    /// Puts a word in a class, and returns its entry.
    fn entry(&mut self, word: &str, class: Class) -> &mut Entry {
        let entry = self.entries.entry(word.to_owned()).or_default();
        entry.classes.insert(class);
        entry
    }
}

fn each_word<K: Copy>(lists: &BTreeMap<K, String>) -> impl Iterator<Item = (K, &str)> {
    lists
        .iter()
        .flat_map(|(key, words)| words.split_whitespace().map(|word| (*key, word)))
}

/// Returns a word's plural by the regular rules of both languages. A word of two letters is an
/// abbreviation, which has none.
fn plural(word: &str) -> String {
    if word.len() <= 2 {
        return word.to_owned();
    }
    if let Some(stem) = word.strip_suffix("ao") {
        return format!("{stem}oes");
    }
    let takes_es = ["ar", "dor", "lor", "ss"]
        .iter()
        .any(|ending| word.ends_with(ending));
    if takes_es {
        format!("{word}es")
    } else {
        format!("{word}s")
    }
}
