//! What the words just before a number say that it is.

use super::Kind;

/// How far back a word can be and still say what a number is.
const REACH_BYTES: usize = 64;
const REACH_WORDS: usize = 4;

const PERSONAL: [(Kind, &[&str]); 4] = [
    (Kind::Cpf, &["cpf", "documento", "document"]),
    (Kind::Cnpj, &["cnpj"]),
    (Kind::Card, &["cartão", "cartao", "card"]),
    (
        Kind::Phone,
        &[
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
        ],
    ),
];
const REFERENCES: &[&str] = &[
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
const NUMBER: &[&str] = &["número", "numero", "number"];
const OWNERS: &[&str] = &["meu", "nosso", "seu", "novo", "my", "our", "your", "new"];
/// All that may stand between a reference and its number.
const FILLERS: &[&str] = &[
    "é", "is", "n", "nº", "no", "num", "número", "numero", "number", "id",
];

pub enum Label {
    Personal(Kind),
    /// An order, a protocol or the like.
    Reference,
}

/// A personal label reaches over a few words. A reference spares a number, so it has to touch it.
pub fn of(before: &str) -> Option<Label> {
    let near = before[before.ceil_char_boundary(before.len().saturating_sub(REACH_BYTES))..]
        .replace("\\n", "\n");
    let near = near
        .rsplit(|c: char| c.is_ascii_digit() || matches!(c, ',' | ';'))
        .next()?;
    let gap = &near[near.trim_end_matches(|c: char| !c.is_alphabetic()).len()..];
    let ends_sentence = |c: char| matches!(c, '.' | '?' | '!' | '\n');
    let words = words(
        near[..near.len() - gap.len()]
            .rsplit(ends_sentence)
            .next()?,
    );

    let mut touching = !gap.contains(ends_sentence);
    for (n, word) in words.iter().enumerate().rev().take(REACH_WORDS) {
        let is = |list: &[&str]| list.contains(&word.as_str());
        if is(REFERENCES) {
            return touching.then_some(Label::Reference);
        }
        // A call's id is no phone.
        let is_id = word == "call" && words.get(n + 1).is_some_and(|next| next == "id");
        if let Some((kind, _)) = PERSONAL.iter().find(|(_, list)| is(list) && !is_id) {
            return Some(Label::Personal(*kind));
        }
        if is(NUMBER)
            && words[..n]
                .last()
                .is_some_and(|owner| OWNERS.contains(&owner.as_str()))
        {
            return Some(Label::Personal(Kind::Phone));
        }
        touching &= is(FILLERS);
    }
    None
}

/// In lower case, with `customerPhone` and `customer_phone` each as two.
fn words(text: &str) -> Vec<String> {
    let (mut spaced, mut after_lower) = (String::new(), false);
    for c in text.chars() {
        spaced.extend((after_lower && c.is_uppercase()).then_some(' '));
        spaced.extend(c.to_lowercase());
        after_lower = c.is_lowercase();
    }
    spaced
        .split(|c: char| !c.is_alphabetic())
        .filter(|word| !word.is_empty())
        .map(str::to_owned)
        .collect()
}
