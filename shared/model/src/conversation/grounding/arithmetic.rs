//! Tells whether an amount is a sum or a difference of known ones.

/// Only this many of the latest amounts are combined. Among more, nearly any amount would be the
/// sum of some two by chance.
const MAX_OPERANDS: usize = 32;
/// For the same reason, sums of more than two are tried only while there are at most this many.
const MAX_LONGER_SUMS: usize = 300;

/// The latest amounts of a conversation, in cents.
#[derive(Default)]
pub struct Operands(Vec<u64>);

impl Operands {
    pub fn push(&mut self, cents: u64) {
        if self.0.len() == MAX_OPERANDS {
            self.0.remove(0);
        }
        self.0.push(cents);
    }

    /// Returns whether `cents` is the difference of two of the amounts, or the sum of several.
    pub fn can_give(&self, cents: u64) -> bool {
        let amounts = &self.0;
        let is_difference = amounts
            .iter()
            .any(|a| amounts.iter().any(|b| a.abs_diff(*b) == cents));
        is_difference || is_sum(cents, amounts, max_terms(amounts.len()))
    }
}

/// Returns the most amounts that a sum may have, out of `count`.
fn max_terms(count: usize) -> usize {
    let mut terms = 2;
    let mut ways = count * count.saturating_sub(1) / 2;
    let mut longer_sums = 0;
    while terms < count {
        ways = ways * (count - terms) / (terms + 1);
        longer_sums += ways;
        if longer_sums > MAX_LONGER_SUMS {
            break;
        }
        terms += 1;
    }
    terms
}

fn is_sum(total: u64, amounts: &[u64], max_terms: usize) -> bool {
    if total == 0 || max_terms == 0 {
        return total == 0;
    }
    amounts.iter().enumerate().any(|(position, amount)| {
        let rest = total.checked_sub(*amount);
        rest.is_some_and(|rest| is_sum(rest, &amounts[position + 1..], max_terms - 1))
    })
}
