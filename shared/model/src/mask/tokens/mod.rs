//! Splits a text into words, numbers and symbols. Every later step works on these tokens, so none
//! of them has to know about case, accents, encodings or numbers that are spelled out.

mod decode;
mod labels;
mod splitter;
mod spoken;

use std::ops::{Index, IndexMut, Range};

use super::vocabulary::{Class, Classes, Label, Vocabulary};

/// No value is written with more tokens than this and no space. The limit keeps searches linear.
const MAX_CHUNK_TOKENS: usize = 2048;
/// A full stop after a longer label ends its sentence.
const MAX_ABBREVIATION_BYTES: usize = 4;

/// How a word is capitalised.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Case {
    Lower,
    /// Only its first letter is a capital, or its script has no capitals.
    Capital,
    Upper,
}

/// What a token is made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Word(Case),
    Digits,
    /// A number in words. Its text is its digits.
    Spoken,
    /// One symbol, which is 0 if it is not ASCII.
    Symbol(u8),
    /// A quote. Only one with the same mark and depth can close it.
    Quote {
        mark: u8,
        depth: u8,
    },
    /// A placeholder that the text held already.
    Placeholder,
    /// What lies before the first token and after the last.
    Outside,
}

/// A word, a number or a symbol.
#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub form: Form,
    /// The number of spaces before it, which for the first token of a line is its indentation.
    pub spaces: u8,
    pub starts_line: bool,
    /// Whether it begins a field's value or key, which nothing before it is a part of.
    pub starts_value: bool,
    /// For a word, the label that it is part of. For a number, the label of its field.
    pub label: Option<Label>,
    pub classes: Classes,
    source_start: u32,
    source_end: u32,
    folded_start: u32,
    folded_end: u32,
}

static OUTSIDE: Token = Token {
    form: Form::Outside,
    spaces: 0,
    starts_line: true,
    starts_value: false,
    label: None,
    classes: Classes::NONE,
    source_start: 0,
    source_end: 0,
    folded_start: 0,
    folded_end: 0,
};

impl Token {
    pub fn is(&self, class: Class) -> bool {
        self.classes.contains(class)
    }

    pub fn is_any(&self, classes: Classes) -> bool {
        self.classes.intersects(classes)
    }

    pub fn is_word(&self) -> bool {
        matches!(self.form, Form::Word(_))
    }

    pub fn is_capitalised(&self) -> bool {
        matches!(self.form, Form::Word(Case::Capital | Case::Upper))
    }

    pub fn is_number(&self) -> bool {
        matches!(self.form, Form::Digits | Form::Spoken)
    }

    pub fn is_alphanumeric(&self) -> bool {
        self.is_word() || self.is_number()
    }

    pub fn is_quote(&self) -> bool {
        matches!(self.form, Form::Quote { .. })
    }

    /// Returns whether it is one of these ASCII symbols.
    pub fn is_symbol(&self, symbols: &str) -> bool {
        matches!(self.form, Form::Symbol(symbol) if symbols.bytes().any(|one| one == symbol))
    }

    /// Returns whether it follows the token before it with no space.
    pub fn is_attached(&self) -> bool {
        self.spaces == 0 && !self.starts_line
    }

    /// Returns whether it begins a line or a field's value, so that no value goes on into it.
    pub fn is_break(&self) -> bool {
        self.starts_line || self.starts_value
    }

    /// Returns whether it is a word that can only be a name, as far as the vocabulary knows.
    pub fn is_name_or_unknown(&self) -> bool {
        const NAME_ONLY: Classes = Classes::of(&[Class::GivenName, Class::Surname]);
        self.is_word() && self.classes.is_within(NAME_ONLY)
    }

    /// Returns the length in bytes of its [text](Tokens::text).
    pub fn length(&self) -> usize {
        (self.folded_end - self.folded_start) as usize
    }
}

/// The tokens of one text. Indexing outside them gives a token of the form [`Form::Outside`].
#[derive(Clone, Debug, Default)]
pub struct Tokens {
    list: Vec<Token>,
    /// The words and numbers, in lower case and without accents.
    folded: String,
}

impl Tokens {
    pub fn new(text: &str, vocabulary: &Vocabulary) -> Self {
        let mut tokens = splitter::split(text, vocabulary);
        spoken::merge_numbers(&mut tokens, vocabulary);
        labels::mark(&mut tokens, vocabulary);
        tokens
    }

    /// Returns the positions of all the tokens.
    pub fn all(&self) -> Range<usize> {
        0..self.list.len()
    }

    /// Returns the tokens at some positions.
    pub fn slice(&self, range: Range<usize>) -> &[Token] {
        #[cfg(test)]
        super::tests::count_operations(range.len());
        self.list.get(range).unwrap_or_default()
    }

    /// Returns the token that is `distance` places before `position`.
    pub fn before(&self, position: usize, distance: usize) -> &Token {
        &self[position.wrapping_sub(distance)]
    }

    /// Returns a word in lower case and without accents, or a number's digits. A symbol has no
    /// text.
    pub fn text(&self, position: usize) -> &str {
        let token = &self[position];
        &self.folded[token.folded_start as usize..token.folded_end as usize]
    }

    /// Returns the letters and digits of some tokens, which are the same however a value is
    /// written.
    pub fn key(&self, range: Range<usize>) -> String {
        range.map(|position| self.text(position)).collect()
    }

    /// Returns the number of digits in some tokens.
    pub fn digit_count(&self, range: Range<usize>) -> usize {
        let numbers = self.slice(range).iter().filter(|token| token.is_number());
        numbers.map(Token::length).sum()
    }

    /// Returns where some tokens are in the text, in bytes.
    pub fn span(&self, range: Range<usize>) -> Range<usize> {
        self[range.start].source_start as usize..self.before(range.end, 1).source_end as usize
    }

    /// Returns the tokens that lie at least partly in a span of bytes.
    pub fn overlapping(&self, span: Range<usize>) -> Range<usize> {
        let ends_before = |token: &Token| token.source_end as usize <= span.start;
        let starts_within = |token: &Token| (token.source_start as usize) < span.end;
        self.list.partition_point(ends_before)..self.list.partition_point(starts_within)
    }

    /// Returns the chunk that begins at `start`: the tokens up to the next space or quote, less the
    /// punctuation at their end.
    pub fn chunk(&self, start: usize) -> Range<usize> {
        let mut end = start + 1;
        while end - start < MAX_CHUNK_TOKENS && self.continues_chunk(end) {
            end += 1;
        }
        while end > start + 1 && self[end - 1].is_symbol(".,;:?)]}*&") {
            end -= 1;
        }
        start..end
    }

    fn continues_chunk(&self, position: usize) -> bool {
        let token = &self[position];
        token.is_attached() && !token.starts_value && !token.is_quote() && !token.is_symbol("<|")
    }

    /// Returns whether a sentence ends just before the token at `position`.
    pub fn starts_sentence(&self, position: usize) -> bool {
        let token = &self[position];
        let follows_stop = token.spaces > 0 && self.before(position, 1).is_symbol(".?!");
        token.starts_line || (follows_stop && !self.follows_abbreviated_label(position))
    }

    /// Returns whether a token is the number in "nasc. 03/12/1941".
    fn follows_abbreviated_label(&self, position: usize) -> bool {
        let word = self.before(position, 2);
        let is_short_label =
            word.is_word() && word.label.is_some() && word.length() <= MAX_ABBREVIATION_BYTES;
        is_short_label && self.before(position, 1).is_symbol(".") && self[position].is_number()
    }

    /// Returns whether the clause that has reached `position` ends there.
    pub fn ends_clause(&self, position: usize) -> bool {
        let token = &self[position];
        token.is_break() || !token.is_alphanumeric() || token.is(Class::Conjunction)
    }
}

impl Index<usize> for Tokens {
    type Output = Token;

    fn index(&self, position: usize) -> &Token {
        #[cfg(test)]
        super::tests::count_operations(1);
        self.list.get(position).unwrap_or(&OUTSIDE)
    }
}

impl IndexMut<usize> for Tokens {
    fn index_mut(&mut self, position: usize) -> &mut Token {
        &mut self.list[position]
    }
}
