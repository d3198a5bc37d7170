//! Reads a text's characters through the encodings that can hide a value: JSON's escapes,
//! percent-encoding and HTML's numeric entities.

/// The distance from a full-width character, such as `５`, to its ASCII twin.
const FULL_WIDTH_OFFSET: u32 = 0xFEE0;
/// `&#x10FFFF;` is the longest numeric entity.
const MAX_ENTITY_BYTES: usize = 10;
const MAX_UTF8_BYTES: usize = 4;

/// A character, and how it was written.
#[derive(Clone, Copy)]
pub struct Decoded {
    pub character: char,
    /// The number of bytes that it takes in the text.
    pub length: usize,
    /// For a quote, how many strings deep it is. `"` is at 0, `\"` at 1 and `\\\"` at 2.
    pub depth: u8,
}

impl Decoded {
    fn new(character: char, length: usize) -> Self {
        Self {
            character: plain_form(character),
            length,
            depth: 0,
        }
    }
}

/// Returns the first character of `text`, unless that is empty.
pub fn first(text: &str) -> Option<Decoded> {
    let character = text.chars().next()?;
    let encoded = match character {
        '\\' => Some(escape(text)),
        '%' => percent_encoded(text),
        '&' => entity(text),
        _ => None,
    };
    Some(encoded.unwrap_or_else(|| Decoded::new(character, character.len_utf8())))
}

/// Reads a run of backslashes. JSON inside JSON doubles them, so any number can begin an escape.
fn escape(text: &str) -> Decoded {
    let rest = text.trim_start_matches('\\');
    let backslashes = text.len() - rest.len();
    let escaped = |character| Decoded::new(character, backslashes + 1);
    let only_backslashes = Decoded::new('\\', backslashes);
    match rest.chars().next() {
        Some('n') => escaped('\n'),
        Some('t') => escaped('\t'),
        Some('r' | 'b' | 'f') => escaped(' '),
        Some('/') => escaped('/'),
        Some('u') => match rest.get(1..5).and_then(|digits| code_point(digits, 16)) {
            Some(character) => hidden_character(character, backslashes + 5),
            None => only_backslashes,
        },
        Some(quote @ ('"' | '\'')) => {
            let depth = backslashes.trailing_ones();
            let of_the_quote = (1 << depth) - 1;
            if of_the_quote < backslashes {
                return Decoded::new('\\', backslashes - of_the_quote);
            }
            Decoded {
                depth: depth as u8,
                ..escaped(quote)
            }
        }
        _ => only_backslashes,
    }
}

/// Returns a character that was written by its code. Such a quote cannot end a string of JSON, so
/// it gets a depth that no backslashes give.
fn hidden_character(character: char, length: usize) -> Decoded {
    Decoded {
        depth: u8::MAX,
        ..Decoded::new(character, length)
    }
}

fn percent_encoded(text: &str) -> Option<Decoded> {
    let mut bytes = Vec::new();
    let mut rest = text;
    while bytes.len() < MAX_UTF8_BYTES {
        rest = rest.strip_prefix('%')?;
        // A link inside a link is encoded twice, so `@` is `%2540`.
        if let Some(inner) = rest.strip_prefix("25")
            && leading_hex_byte(inner).is_some()
        {
            rest = inner;
        }
        bytes.push(leading_hex_byte(rest)?);
        rest = &rest[2..];
        if let Ok(decoded) = std::str::from_utf8(&bytes) {
            let character = decoded.chars().next()?;
            return Some(hidden_character(character, text.len() - rest.len()));
        }
    }
    None
}

fn leading_hex_byte(text: &str) -> Option<u8> {
    let mut byte = [0];
    hex::decode_to_slice(text.get(..2)?, &mut byte).ok()?;
    Some(byte[0])
}

fn entity(text: &str) -> Option<Decoded> {
    let (name, _) = crate::text::clip(text, MAX_ENTITY_BYTES).split_once(';')?;
    let character = match name.strip_prefix("&#x") {
        Some(digits) => code_point(digits, 16)?,
        None if name == "&nbsp" => ' ',
        None => code_point(name.strip_prefix("&#")?, 10)?,
    };
    Some(hidden_character(character, name.len() + 1))
}

/// Reads a character's number. Half of a surrogate pair reads as some symbol.
fn code_point(digits: &str, radix: u32) -> Option<char> {
    let number = u32::from_str_radix(digits, radix).ok()?;
    Some(char::from_u32(number).unwrap_or(char::REPLACEMENT_CHARACTER))
}

/// Returns the ASCII character that a typographic one stands for.
fn plain_form(character: char) -> char {
    match character {
        '\u{2010}'..='\u{2015}' | '\u{2212}' => '-',
        '\u{201C}' | '\u{201D}' | '\u{2018}' | '\u{2019}' => '`',
        '\u{2026}' => '.',
        '€' | '£' => '$',
        '°' => 'º',
        '\u{FF03}'..='\u{FF5E}' => {
            char::from_u32(character as u32 - FULL_WIDTH_OFFSET).unwrap_or(character)
        }
        _ => character,
    }
}

/// Returns whether a character takes no room of its own: a zero-width character, a mark of
/// direction, a soft hyphen, or an accent that is written apart from its letter.
pub fn is_invisible(character: char) -> bool {
    matches!(
        character,
        '\u{AD}'
            | '\u{300}'..='\u{36F}'
            | '\u{200B}'..='\u{200F}'
            | '\u{202A}'..='\u{202E}'
            | '\u{2060}'..='\u{2069}'
            | '\u{20E3}'
            | '\u{FE00}'..='\u{FE0F}'
            | '\u{FEFF}'
    )
}

/// Returns a letter in lower case, and without the accents of western European languages.
pub fn fold(letter: char) -> char {
    match letter.to_lowercase().next().unwrap_or(letter) {
        'à'..='å' | 'ª' => 'a',
        'ç' => 'c',
        'è'..='ë' => 'e',
        'ì'..='ï' => 'i',
        'ñ' => 'n',
        'ò'..='ö' | 'º' => 'o',
        'ù'..='ü' => 'u',
        other => other,
    }
}
