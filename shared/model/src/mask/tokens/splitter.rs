//! Cuts a text into tokens, in one pass.

use super::decode::{self, Decoded};
use super::{Case, Form, OUTSIDE, Token, Tokens};
use crate::mask::placeholders;
use crate::mask::vocabulary::Vocabulary;

const SPACES_PER_TAB: u8 = 4;
/// Most texts have about one token for this many bytes.
const BYTES_PER_TOKEN: usize = 3;

/// Returns the tokens of `text`, with the classes of its words.
pub fn split(text: &str, vocabulary: &Vocabulary) -> Tokens {
    let mut splitter = Splitter {
        text,
        vocabulary,
        offset: 0,
        spaces: 0,
        starts_line: true,
        tokens: Tokens {
            list: Vec::with_capacity(text.len() / BYTES_PER_TOKEN + 1),
            folded: String::with_capacity(text.len()),
        },
    };
    while let Some(next) = splitter.peek() {
        splitter.read(next);
    }
    splitter.tokens
}

struct Splitter<'a> {
    text: &'a str,
    vocabulary: &'a Vocabulary,
    offset: usize,
    /// The spaces since the last token or line break.
    spaces: u8,
    /// Whether there has been a line break since the last token.
    starts_line: bool,
    tokens: Tokens,
}

impl Splitter<'_> {
    #[inline]
    fn peek(&self) -> Option<Decoded> {
        let byte = *self.text.as_bytes().get(self.offset)?;
        if !byte.is_ascii() || matches!(byte, b'\\' | b'%' | b'&') {
            return decode::first(&self.text[self.offset..]);
        }
        Some(Decoded {
            character: char::from(byte),
            length: 1,
            depth: 0,
        })
    }

    fn read(&mut self, next: Decoded) {
        let character = next.character;
        if character.is_whitespace() || decode::is_invisible(character) {
            return self.skip(next);
        }
        let mut token = Token {
            spaces: self.spaces,
            starts_line: self.starts_line,
            source_start: self.offset as u32,
            folded_start: self.tokens.folded.len() as u32,
            ..OUTSIDE
        };
        token.form = if character.is_ascii_digit() {
            self.read_digits()
        } else if character.is_alphabetic() {
            self.read_word(character)
        } else {
            self.read_symbol(next)
        };
        token.source_end = self.offset as u32;
        if token.is_word() {
            self.classify(&mut token);
        }
        token.folded_end = self.tokens.folded.len() as u32;
        self.tokens.list.push(token);
        self.spaces = 0;
        self.starts_line = false;
    }

    fn skip(&mut self, blank: Decoded) {
        self.offset += blank.length;
        match blank.character {
            '\n' => {
                self.starts_line = true;
                self.spaces = 0;
            }
            '\t' => self.spaces = self.spaces.saturating_add(SPACES_PER_TAB),
            other if other.is_whitespace() => self.spaces = self.spaces.saturating_add(1),
            _ => {}
        }
    }

    fn read_digits(&mut self) -> Form {
        while let Some(next) = self.peek() {
            if next.character.is_ascii_digit() {
                self.tokens.folded.push(next.character);
            } else if !decode::is_invisible(next.character) {
                break;
            }
            self.offset += next.length;
        }
        Form::Digits
    }

    /// Reads letters up to a capital that follows a small one, so that camelCase is several words.
    fn read_word(&mut self, first: char) -> Form {
        let mut capitals = 0;
        let mut follows_lowercase = false;
        while let Some(next) = self.peek() {
            let letter = next.character;
            if letter.is_alphabetic() {
                if letter.is_uppercase() && follows_lowercase {
                    break;
                }
                capitals += usize::from(letter.is_uppercase());
                follows_lowercase = letter.is_lowercase();
                self.push_folded(letter);
            } else if !decode::is_invisible(letter) {
                break;
            }
            self.offset += next.length;
            follows_lowercase |= self.read_small_ascii_letters();
        }
        Form::Word(match capitals {
            _ if first.is_lowercase() => Case::Lower,
            0 | 1 => Case::Capital,
            _ => Case::Upper,
        })
    }

    /// Reads what most words are made of all at once, and returns whether there was any.
    fn read_small_ascii_letters(&mut self) -> bool {
        let rest = &self.text[self.offset..];
        let length = rest.bytes().take_while(u8::is_ascii_lowercase).count();
        self.tokens.folded.push_str(&rest[..length]);
        self.offset += length;
        length > 0
    }

    fn push_folded(&mut self, letter: char) {
        self.tokens.folded.push(if letter.is_ascii() {
            letter.to_ascii_lowercase()
        } else {
            decode::fold(letter)
        });
    }

    fn classify(&mut self, word: &mut Token) {
        let start = word.folded_start as usize;
        // Without its accent, "é" (is) would be "e" (and).
        let is_one_byte = word.source_end - word.source_start == 1;
        if !is_one_byte && &self.tokens.folded[start..] == "e" {
            self.tokens.folded.push('h');
        }
        if let Some(entry) = self.vocabulary.get(&self.tokens.folded[start..]) {
            word.classes = entry.classes;
        }
    }

    fn read_symbol(&mut self, symbol: Decoded) -> Form {
        if symbol.character == '['
            && let Some(length) = placeholders::leading_length(&self.text[self.offset..])
        {
            self.offset += length;
            return Form::Placeholder;
        }
        self.offset += symbol.length;
        let mark = if symbol.character.is_ascii() {
            symbol.character as u8
        } else {
            0
        };
        match mark {
            b'\'' | b'`' if self.is_inside_word() => Form::Symbol(b'\''),
            b'"' | b'\'' | b'`' => Form::Quote {
                mark,
                depth: symbol.depth,
            },
            _ => Form::Symbol(mark),
        }
    }

    /// Returns whether the symbol that was just read has a letter on each side.
    fn is_inside_word(&self) -> bool {
        let is_attached = self.spaces == 0 && !self.starts_line;
        let follows_word = self.tokens.list.last().is_some_and(Token::is_word);
        let precedes_word = self
            .peek()
            .is_some_and(|next| next.character.is_alphabetic());
        is_attached && follows_word && precedes_word
    }
}
