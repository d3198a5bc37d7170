//! Verifies the check digits of a CPF, a CNPJ or a card number.

use crate::mask::Kind;

/// From the right, a CPF's digits are weighted 2 to 11.
const CPF_WEIGHT_CYCLE: u32 = 10;
/// From the right, a CNPJ's digits are weighted 2 to 9, and then from 2 again.
const CNPJ_WEIGHT_CYCLE: u32 = 8;

/// Returns whether a number's check digits are right. A kind that has none always passes.
pub fn are_valid(kind: Kind, digits: &str) -> bool {
    let from_right: Vec<u32> = digits
        .chars()
        .rev()
        .filter_map(|c| c.to_digit(10))
        .collect();
    match kind {
        Kind::Cpf => passes_modulo_11(&from_right, CPF_WEIGHT_CYCLE),
        Kind::Cnpj => passes_modulo_11(&from_right, CNPJ_WEIGHT_CYCLE),
        Kind::Card => passes_luhn(&from_right),
        _ => true,
    }
}

/// Returns whether each of the last two digits is the modulo-11 check digit of those to its left.
fn passes_modulo_11(from_right: &[u32], weight_cycle: u32) -> bool {
    from_right[0] == modulo_11_digit(&from_right[1..], weight_cycle)
        && from_right[1] == modulo_11_digit(&from_right[2..], weight_cycle)
}

fn modulo_11_digit(from_right: &[u32], weight_cycle: u32) -> u32 {
    let mut sum = 0;
    for (digit, position) in from_right.iter().zip(0..) {
        let weight = 2 + position % weight_cycle;
        sum += digit * weight;
    }
    sum * 10 % 11 % 10
}

/// Applies the Luhn algorithm: every second digit is doubled, and all digits then add up to a
/// multiple of ten.
fn passes_luhn(from_right: &[u32]) -> bool {
    let mut sum = 0;
    for (position, digit) in from_right.iter().enumerate() {
        let value = if position % 2 == 0 { *digit } else { digit * 2 };
        sum += value / 10 + value % 10;
    }
    sum % 10 == 0
}
