//! Chooses what to keep of a prompt that is over its budget.
//!
//! Each text is divided into passages. [`PRIORITIES`] then says which passages are kept first.

use std::collections::BTreeSet;
use std::ops::Range;

use aho_corasick::AhoCorasick;

use super::outline::{Entry, Outline, Role};

/// A passage has a sixteenth of the budget, within these limits in bytes.
const MIN_PASSAGE_BYTES: usize = 60;
const MAX_PASSAGE_BYTES: usize = 400;
const PASSAGES_PER_BUDGET: usize = 16;
/// Earlier turns are searched for this many times the budget, from the nearest. Without a limit,
/// the time for a session would grow with the square of its size.
const MAX_SEARCHED_BUDGETS: usize = 20;
/// A word of an answer is searched for if it has this many letters, or two characters with a digit.
const MIN_TERM_LETTERS: usize = 5;
const MAX_TERM_BYTES: usize = 64;
const MAX_TERMS: usize = 300;
/// What stands this near to a term gives it its meaning, as a key does for a value.
const TERM_CONTEXT_BYTES: usize = 60;

/// Which passages one step takes.
#[derive(Clone, Copy)]
enum Selection {
    /// The first and the last passage of each text with this role.
    Ends(Role),
    /// All passages of the texts with this role, from their ends to their middles.
    Whole(Role),
    /// The passages that hold the rarest terms of the scored messages, wherever they are.
    Relevant,
}

/// The steps in order, each with the share of the budget that it may take. The first steps are
/// limited so that no one kind of text crowds out the others, and the last ones spend what is left.
const PRIORITIES: [(Selection, f64); 12] = [
    (Selection::Whole(Role::ScoredMessage), 0.3),
    (Selection::Ends(Role::ScoredEvidence), 0.1),
    (Selection::Relevant, 0.2),
    (Selection::Whole(Role::Instructions), 0.3),
    (Selection::Whole(Role::EarlierMessage), 0.1),
    (Selection::Whole(Role::ScoredMessage), 1.0),
    (Selection::Whole(Role::ScoredEvidence), 1.0),
    (Selection::Whole(Role::Instructions), 1.0),
    (Selection::Whole(Role::EarlierMessage), 1.0),
    (Selection::Ends(Role::EarlierEvidence), 0.2),
    (Selection::Relevant, 1.0),
    (Selection::Whole(Role::EarlierEvidence), 1.0),
];

/// What a prompt keeps of its texts.
pub enum Kept {
    Everything,
    /// For each entry of the outline, the byte ranges that are kept, in order.
    Parts(Vec<Vec<Range<usize>>>),
}

/// A piece of a text, which is kept or cut as a whole.
struct Passage {
    entry: usize,
    bytes: Range<usize>,
    chars: usize,
    /// The number of passages between this one and the nearer end of its text.
    depth: usize,
    relevance: f64,
    is_kept: bool,
}

/// Chooses at most `budget` characters of the outline's texts.
pub fn choose(outline: &Outline, budget: usize) -> Kept {
    let entries = &outline.entries;
    if entries.iter().map(Entry::chars).sum::<usize>() <= budget {
        return Kept::Everything;
    }
    let mut passages = divide(entries, budget);
    rate_relevance(entries, &mut passages);
    let nearest_first = by_nearness(entries, &passages);
    let mut most_relevant_first = nearest_first.clone();
    most_relevant_first.sort_by(|a, b| passages[*b].relevance.total_cmp(&passages[*a].relevance));

    let mut unspent = budget;
    for (selection, share) in PRIORITIES {
        let mut allowance = unspent.min((budget as f64 * share) as usize);
        let order = match selection {
            Selection::Relevant => &most_relevant_first,
            Selection::Ends(_) | Selection::Whole(_) => &nearest_first,
        };
        for position in order {
            let passage = &mut passages[*position];
            if passage.is_kept || !selection.takes(passage, entries[passage.entry].role) {
                continue;
            }
            if passage.chars > allowance {
                break;
            }
            passage.is_kept = true;
            allowance -= passage.chars;
            unspent -= passage.chars;
        }
    }

    let mut parts = vec![Vec::new(); entries.len()];
    for passage in passages.into_iter().filter(|passage| passage.is_kept) {
        parts[passage.entry].push(passage.bytes);
    }
    Kept::Parts(parts)
}

/// Returns the positions of the passages, from those that are near the scored turns and near the
/// ends of their texts.
fn by_nearness(entries: &[Entry], passages: &[Passage]) -> Vec<usize> {
    let mut positions: Vec<usize> = (0..passages.len()).collect();
    positions.sort_by_cached_key(|position| {
        let passage = &passages[*position];
        let entry = &entries[passage.entry];
        match entry.role {
            // An earlier result is worth most when it is whole.
            Role::EarlierEvidence => (entry.distance, passage.depth),
            _ => (passage.depth, entry.distance),
        }
    });
    positions
}

impl Selection {
    fn takes(self, passage: &Passage, role_of_text: Role) -> bool {
        match self {
            Self::Ends(role) => role == role_of_text && passage.depth == 0,
            Self::Whole(role) => role == role_of_text,
            Self::Relevant => passage.relevance > 0.0,
        }
    }
}

/// Divides the texts that are near enough to be searched. An entry's passages are in order.
fn divide(entries: &[Entry], budget: usize) -> Vec<Passage> {
    let passage_bytes = (budget / PASSAGES_PER_BUDGET).clamp(MIN_PASSAGE_BYTES, MAX_PASSAGE_BYTES);
    let mut nearest_first: Vec<usize> = (0..entries.len()).collect();
    nearest_first.sort_by_key(|position| entries[*position].distance);

    let mut passages = Vec::new();
    let mut searchable_chars = budget.saturating_mul(MAX_SEARCHED_BUDGETS);
    for position in nearest_first {
        let entry = &entries[position];
        let is_evidence = entry.tool.is_some();
        if entry.distance > 0 && is_evidence {
            let Some(left) = searchable_chars.checked_sub(entry.chars()) else {
                continue;
            };
            searchable_chars = left;
        }
        divide_text(position, entry.text(), passage_bytes, &mut passages);
    }
    passages
}

fn divide_text(entry: usize, text: &str, passage_bytes: usize, passages: &mut Vec<Passage>) {
    let count = text.len().div_ceil(passage_bytes);
    let boundary = |number: usize| text.floor_char_boundary(text.len() * number / count);
    for number in 0..count {
        let bytes = boundary(number)..boundary(number + 1);
        passages.push(Passage {
            entry,
            chars: text[bytes.clone()].chars().count(),
            bytes,
            depth: number.min(count - 1 - number),
            relevance: 0.0,
            is_kept: false,
        });
    }
}

/// Rates each passage by the terms that it shares with the scored messages. A term's weight is
/// divided among the passages that hold it, so a rare one counts most.
fn rate_relevance(entries: &[Entry], passages: &mut [Passage]) {
    let terms = terms(entries);
    let searcher = AhoCorasick::builder()
        .ascii_case_insensitive(true)
        .build(&terms);
    let Ok(searcher) = searcher else { return };

    let mut holders: Vec<Vec<usize>> = vec![Vec::new(); terms.len()];
    for (position, passage) in passages.iter().enumerate() {
        let entry = &entries[passage.entry];
        if entry.role == Role::ScoredMessage {
            continue;
        }
        let text = entry.text().as_bytes();
        let start = passage.bytes.start.saturating_sub(TERM_CONTEXT_BYTES);
        let end = text.len().min(passage.bytes.end + TERM_CONTEXT_BYTES);
        for found in searcher.find_overlapping_iter(&text[start..end]) {
            let holders = &mut holders[found.pattern()];
            if holders.last() != Some(&position) {
                holders.push(position);
            }
        }
    }
    for holders in holders {
        for position in &holders {
            passages[*position].relevance += 1.0 / holders.len() as f64;
        }
    }
}

/// Returns the numbers, ids and longer words of the scored messages, from the last message back.
fn terms<'a>(entries: &'a [Entry]) -> Vec<&'a str> {
    let messages = entries
        .iter()
        .rev()
        .filter(|entry| entry.role == Role::ScoredMessage);
    let words = messages.flat_map(|entry| entry.text().split(|c: char| !c.is_alphanumeric()));
    let mut terms = BTreeSet::new();
    for word in words.filter(|word| is_term(word)) {
        terms.insert(word);
        if terms.len() == MAX_TERMS {
            break;
        }
    }
    terms.into_iter().collect()
}

fn is_term(word: &str) -> bool {
    let has_digit = word.bytes().any(|byte| byte.is_ascii_digit());
    let min_bytes = if has_digit { 2 } else { MIN_TERM_LETTERS };
    (min_bytes..=MAX_TERM_BYTES).contains(&word.len())
}
