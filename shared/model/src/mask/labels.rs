//! Reads the words just before a number, such as "my phone is", for what kind of number it is.

use super::Kind;

/// A word that is further back than either of these limits is about something else.
const MAX_LOOKBACK_BYTES: usize = 64;
const MAX_LOOKBACK_WORDS: usize = 4;

const CPF_WORDS: &[&str] = &["cpf", "documento", "document"];
const CNPJ_WORDS: &[&str] = &["cnpj"];
const CARD_WORDS: &[&str] = &["cartão", "cartao", "card"];
const PHONE_WORDS: &[&str] = &[
    "tel",
    "telefone",
    "fone",
    "celular",
    "cel",
    "fixo",
    "whats",
    "whatsapp",
    "zap",
    "linha",
    "contato",
    "liga",
    "ligar",
    "ligue",
    "ligo",
    "phone",
    "telephone",
    "mobile",
    "cell",
    "call",
    "msisdn",
    "ani",
];
const REFERENCE_WORDS: &[&str] = &[
    "pedido",
    "order",
    "protocolo",
    "protocol",
    "fatura",
    "invoice",
    "rastreio",
    "rastreamento",
    "tracking",
    "nota",
    "ticket",
    "chamado",
    "boleto",
    "sku",
];
/// One of these after a possessive, as in "my number", means a phone number.
const NUMBER_WORDS: &[&str] = &["número", "numero", "number"];
const POSSESSIVE_WORDS: &[&str] = &["meu", "nosso", "seu", "novo", "my", "our", "your", "new"];
/// Only these may stand between a reference word and its number.
const FILLER_WORDS: &[&str] = &[
    "é", "is", "n", "nº", "no", "num", "número", "numero", "number", "id",
];

/// What the words before a number say that it is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Label {
    /// It is a personal value of this kind.
    Personal(Kind),
    /// It is the number of an order, an invoice or the like.
    Reference,
}

/// Returns the label at the end of `before`, which is the text before a number.
///
/// A personal label may be a few words away. A reference label can leave a number unmasked, so it
/// counts only if it is right next to the number.
pub fn find(before: &str) -> Option<Label> {
    let start = before.ceil_char_boundary(before.len().saturating_sub(MAX_LOOKBACK_BYTES));
    let nearby = before[start..].replace("\\n", "\n");
    let clause = nearby.rsplit(ends_clause).next()?;
    let up_to_last_word = clause.trim_end_matches(|c: char| !c.is_alphabetic());
    let after_last_word = &clause[up_to_last_word.len()..];
    let sentence = up_to_last_word.rsplit(ends_sentence).next()?;
    let words = lowercase_words(sentence);

    let mut is_next_to_number = !after_last_word.contains(ends_sentence);
    for position in (0..words.len()).rev().take(MAX_LOOKBACK_WORDS) {
        let word = words[position].as_str();
        if REFERENCE_WORDS.contains(&word) {
            return is_next_to_number.then_some(Label::Reference);
        }
        if let Some(kind) = personal_kind(&words, position) {
            return Some(Label::Personal(kind));
        }
        if !FILLER_WORDS.contains(&word) {
            is_next_to_number = false;
        }
    }
    None
}

/// Returns the kind of personal value that the word at `position` names, if it names one.
fn personal_kind(words: &[String], position: usize) -> Option<Kind> {
    let word = words[position].as_str();
    let previous = words[..position].last().map_or("", String::as_str);
    let next = words.get(position + 1).map_or("", String::as_str);
    let is_call_id = word == "call" && next == "id";
    let is_someones_number = NUMBER_WORDS.contains(&word) && POSSESSIVE_WORDS.contains(&previous);
    if CPF_WORDS.contains(&word) {
        Some(Kind::Cpf)
    } else if CNPJ_WORDS.contains(&word) {
        Some(Kind::Cnpj)
    } else if CARD_WORDS.contains(&word) {
        Some(Kind::Card)
    } else if (PHONE_WORDS.contains(&word) && !is_call_id) || is_someones_number {
        Some(Kind::Phone)
    } else {
        None
    }
}

/// Returns whether a label stops applying at `c`. A digit counts, since the label was then about
/// an earlier number.
fn ends_clause(c: char) -> bool {
    c.is_ascii_digit() || matches!(c, ',' | ';')
}

fn ends_sentence(c: char) -> bool {
    matches!(c, '.' | '?' | '!' | '\n')
}

/// Splits a text into lower-case words. `customerPhone` and `customer_phone` are each two words.
fn lowercase_words(text: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut follows_lowercase = false;
    for c in text.chars() {
        if follows_lowercase && c.is_uppercase() {
            spaced.push(' ');
        }
        spaced.extend(c.to_lowercase());
        follows_lowercase = c.is_lowercase();
    }
    spaced
        .split(|c: char| !c.is_alphabetic())
        .filter(|word| !word.is_empty())
        .map(str::to_owned)
        .collect()
}
