//! Finds the personal numbers in one run of digits. It tries their shapes first, then the whole run
//! as one dictated number, and then the label or the question.

use std::ops::Range;

use super::{MIN_DIGITS, MIN_SHAPED_DIGITS, key_of};
use crate::mask::find::labels::{Closeness, Nearby};
use crate::mask::find::{check_digits, runs, shapes};
use crate::mask::hit::{Certainty, Hit};
use crate::mask::scan::Scan;
use crate::mask::tokens::{Form, Tokens};
use crate::mask::vocabulary::{Class, Label};
use crate::mask::{Kind, Question};

/// A card's number is the longest that is known by its shape.
const MAX_SHAPED_DIGITS: usize = 19;
/// `+55 11 9 8765 4321` has five pieces, and each digit of its area code can be one more.
const MAX_SHAPED_PIECES: usize = 6;
const MAX_LABELLED_DIGITS: usize = 32;
/// Any number this long under a personal key is masked, even if it is too short for its kind.
const MIN_FIELD_DIGITS: usize = 5;

/// Some pieces of a run, which could be one number.
struct Candidate {
    range: Range<usize>,
    pieces: usize,
    digits: String,
}

impl Candidate {
    fn new(tokens: &Tokens, pieces: &[Range<usize>]) -> Self {
        let mut range = pieces[0].start..pieces[pieces.len() - 1].end;
        let mut inside = tokens.slice(range.clone()).iter();
        let first_bracket = inside.find(|token| token.is_symbol("()"));
        let has_open_bracket = first_bracket.is_some_and(|token| token.is_symbol(")"));
        for _ in 0..2 {
            let before = tokens.before(range.start, 1);
            let is_own = before.is_symbol("+") || (before.is_symbol("(") && has_open_bracket);
            if is_own && tokens[range.start].is_attached() {
                range.start -= 1;
            }
        }
        Self {
            digits: runs::digits(tokens, range.clone()),
            pieces: pieces.len(),
            range,
        }
    }

    fn is_bare(&self) -> bool {
        self.range.len() == 1
    }
}

/// The first few pieces of a run.
struct Prefix {
    count: usize,
    digit_count: usize,
}

/// A personal number, and how many pieces it takes.
struct Found {
    hit: Hit,
    pieces: usize,
}

/// Reads one run, with what is known about it.
pub struct RunReader<'a> {
    pub tokens: &'a Tokens,
    pub label: Option<Nearby>,
    /// The question that it answers, unless it has a label of its own.
    pub question: Option<&'a Question>,
    /// Whether the text says nothing but its numbers.
    pub is_bare_reply: bool,
}

impl RunReader<'_> {
    pub fn read(&self, pieces: &[Range<usize>], scan: &mut Scan) {
        let whole = Candidate::new(self.tokens, pieces);
        if shapes::is_toll_free(&whole.digits) && !self.calls_it(Kind::Cpf) {
            return;
        }
        if self.is_reference() && whole.digits.len() >= MIN_SHAPED_DIGITS {
            let key = key_of(&whole.digits).to_owned();
            scan.exemptions.push((key, Certainty::Doubtful));
        }
        let mut first = 0;
        while first < pieces.len() {
            let rest = &pieces[first..];
            let found = self
                .by_shape(rest, first == 0)
                .or_else(|| self.as_dictated(pieces, first))
                .or_else(|| self.by_label(rest, first == 0));
            let Some(found) = found else {
                first += 1;
                continue;
            };
            first += found.pieces;
            scan.hits.push(found.hit);
        }
    }

    fn is_reference(&self) -> bool {
        let label = self.label.map(|nearby| nearby.label);
        matches!(label, Some(Label::Reference | Label::Quantity))
    }

    fn calls_it(&self, kind: Kind) -> bool {
        self.labels().any(|label| label.kind() == Some(kind))
    }

    /// Iterates over the run's label, or else over what the question asks for.
    fn labels(&self) -> impl Iterator<Item = Label> {
        let asked = self.question.map_or(&[][..], Question::labels);
        let own = self.label.map(|nearby| nearby.label);
        own.into_iter().chain(asked.iter().copied())
    }

    /// Returns the longest number at the start of `pieces` that is written as personal numbers are.
    fn by_shape(&self, pieces: &[Range<usize>], is_first: bool) -> Option<Found> {
        let prefixes = self.prefixes(pieces, MAX_SHAPED_PIECES, MAX_SHAPED_DIGITS);
        for Prefix { count, digit_count } in prefixes.into_iter().rev() {
            if digit_count < MIN_SHAPED_DIGITS {
                break;
            }
            let number = Candidate::new(self.tokens, &pieces[..count]);
            let written = runs::written(self.tokens, number.range.clone());
            let Some(shape) = shapes::of(&written, &number.digits) else {
                continue;
            };
            let is_distinctive = match shape.kind {
                // An order's number can be grouped like a card's, so there the check digit decides.
                Kind::Card if shape.is_distinctive => {
                    check_digits::are_valid(Kind::Card, &number.digits)
                }
                Kind::Postcode => false,
                // `11-33334444` can be the middle of a UUID.
                Kind::Phone
                    if number.range.len() == 3 && runs::is_in_code(self.tokens, &number.range) =>
                {
                    false
                }
                // Twelve bare digits end one UUID in some thousands, but thirteen never do.
                _ => shape.is_distinctive && !(number.is_bare() && digit_count == 12),
            };
            if let Some(hit) = self.shaped_hit(&number, shape.kind, is_distinctive, is_first) {
                return Some(Found {
                    pieces: number.pieces,
                    hit,
                });
            }
        }
        None
    }

    /// Reads the whole run as one number that was dictated in any groups. It may have one stray
    /// word at an end, such as the article "um".
    fn as_dictated(&self, pieces: &[Range<usize>], first: usize) -> Option<Found> {
        let is_stray = |piece: &Range<usize>| self.tokens[piece.start].is(Class::DoubtfulNumber);
        if first > usize::from(is_stray(&pieces[0])) || pieces.len() > MAX_SHAPED_DIGITS {
            return None;
        }
        let strays = usize::from(is_stray(&pieces[pieces.len() - 1]));
        for end in (pieces.len() - strays..=pieces.len()).rev() {
            if end <= first {
                break;
            }
            let number = Candidate::new(self.tokens, &pieces[first..end]);
            let digits = &number.digits;
            let is_checked = |kind: &Kind| {
                shapes::is_usual(*kind, digits) && check_digits::are_valid(*kind, digits)
            };
            let checked = [Kind::Cpf, Kind::Cnpj, Kind::Card]
                .into_iter()
                .find(is_checked);
            let is_mobile = number.pieces > 1 && shapes::is_mobile(digits);
            let is_fraction = number.range.len() == 3 && number.pieces == 1;
            if let Some(kind) = checked.or(is_mobile.then_some(Kind::Phone))
                && !is_fraction
                && let Some(hit) = self.shaped_hit(&number, kind, false, true)
            {
                return Some(Found {
                    pieces: number.pieces,
                    hit,
                });
            }
        }
        None
    }

    /// Decides about a number that has the shape of this kind.
    fn shaped_hit(
        &self,
        number: &Candidate,
        kind: Kind,
        is_distinctive: bool,
        is_first: bool,
    ) -> Option<Hit> {
        let names_it = |label: &Label| {
            let is_usual = label
                .kind()
                .is_some_and(|kind| shapes::is_usual(kind, &number.digits));
            is_usual && shapes::lengths(*label).contains(&number.digits.len())
        };
        if self.calls_it(kind) {
            return Some(self.hit(number, kind));
        }
        if let Some(named) = self.labels().find(names_it).and_then(Label::kind) {
            return Some(self.hit(number, if is_distinctive { kind } else { named }));
        }
        if kind == Kind::Phone && !is_distinctive && self.calls_it(Kind::Document) {
            return Some(self.hit(number, Kind::Document));
        }
        let is_called_personal = self.label.is_some_and(|near| near.label.kind().is_some());
        if is_distinctive || (is_called_personal && kind != Kind::Postcode) {
            return Some(self.hit(number, kind));
        }

        // A customer who is asked for a bill or an order often gives a CPF.
        let is_about_reference = self.labels().any(|label| label.kind().is_none());
        let is_shielded =
            (self.is_reference() && is_first) || (is_about_reference && kind != Kind::Cpf);
        let is_something_else = runs::is_in_code(self.tokens, &number.range)
            || runs::is_quantity(self.tokens, &number.range);
        if is_shielded || is_something_else {
            return None;
        }
        Some(Hit {
            certainty: Certainty::Doubtful,
            ..self.hit(number, kind)
        })
    }

    /// Returns the number at the start of `pieces` that the label or the question calls personal.
    fn by_label(&self, pieces: &[Range<usize>], is_first: bool) -> Option<Found> {
        if self.labels().all(|label| label.kind().is_none()) {
            return None;
        }
        let mut prefixes = self.prefixes(pieces, MAX_LABELLED_DIGITS, MAX_LABELLED_DIGITS);
        // A long first piece is a whole number. Otherwise as much as fits is taken.
        prefixes.reverse();
        if prefixes
            .last()
            .is_some_and(|shortest| shortest.digit_count >= MIN_SHAPED_DIGITS)
        {
            prefixes.rotate_right(1);
        }
        for Prefix { count, digit_count } in prefixes {
            let mut fitting = self.labels().filter(|label| self.fits(*label, digit_count));
            if fitting.next().is_none() || (digit_count < MIN_SHAPED_DIGITS && !is_first) {
                continue;
            }
            let number = Candidate::new(self.tokens, &pieces[..count]);
            if let Some(kind) = self.labelled_kind(&number) {
                let hit = self.hit(&number, kind);
                return Some(Found {
                    pieces: number.pieces,
                    hit,
                });
            }
        }
        None
    }

    fn fits(&self, label: Label, digit_count: usize) -> bool {
        let lengths = shapes::lengths(label);
        if lengths.is_empty() {
            return false;
        }
        let is_short_kind = *lengths.start() < MIN_SHAPED_DIGITS;
        let is_long = digit_count >= MIN_SHAPED_DIGITS;
        let is_strong = matches!(label, Label::Strong(_));
        let is_secret = matches!(label.kind(), Some(Kind::Secret | Kind::Code));
        match (self.label.map(|nearby| nearby.closeness), self.question) {
            (Some(Closeness::Key), _) if is_strong && label != Label::Strong(Kind::Card) => {
                digit_count >= MIN_FIELD_DIGITS.min(*lengths.start())
            }
            (Some(Closeness::Distant), _) => {
                lengths.contains(&digit_count) && (is_long || is_secret)
            }
            (Some(_), _) => lengths.contains(&digit_count),
            (None, Some(question)) if lengths.contains(&digit_count) => {
                self.is_bare_reply || question.is_direct() || (is_long && is_strong)
            }
            // A long number can be dictated in parts, over several turns.
            (None, Some(question)) => {
                let is_part = (MIN_DIGITS..*lengths.start()).contains(&digit_count);
                let is_all_that_is_asked = is_strong && !question.asks_for_more();
                is_part && !is_short_kind && is_all_that_is_asked && self.is_bare_reply
            }
            (None, None) => false,
        }
    }

    fn labelled_kind(&self, number: &Candidate) -> Option<Kind> {
        let tokens = self.tokens;
        let is_field = self
            .label
            .is_some_and(|near| near.closeness == Closeness::Key);
        let is_short = number.digits.len() < MIN_SHAPED_DIGITS;
        // In "conta de 2025" and "cartão de 5000", the number only describes the label.
        let describes = tokens.before(number.range.start, 1).is(Class::Particle) && is_short;
        let is_in_code = is_short && !is_field && runs::is_in_code(tokens, &number.range);
        let is_blanked = tokens.before(number.range.start, 1).is_symbol("*") && is_field;
        if runs::is_quantity(tokens, &number.range)
            || runs::has_decimals(tokens, &number.range)
            || describes
            || is_in_code
            || (is_blanked && is_short)
        {
            return None;
        }
        let fitting = self
            .labels()
            .filter(|label| self.fits(*label, number.digits.len()));
        let mut kinds: Vec<_> = fitting.filter_map(Label::kind).collect();
        let is_usual = |kind: &Kind| shapes::is_usual(*kind, &number.digits);
        let has_alternative = self.question.is_some_and(Question::asks_for_more);
        if kinds.iter().any(is_usual) || has_alternative {
            kinds.retain(is_usual);
        }
        kinds.first().copied()
    }

    /// Lists the numbers that `pieces` could begin with, shortest first.
    fn prefixes(
        &self,
        pieces: &[Range<usize>],
        max_pieces: usize,
        max_digits: usize,
    ) -> Vec<Prefix> {
        let mut prefixes = Vec::new();
        let mut digits = 0;
        for (piece, count) in pieces.iter().zip(1..=max_pieces) {
            if piece.len() > 2 * max_digits {
                break;
            }
            digits += self.tokens.digit_count(piece.clone());
            if digits > max_digits {
                break;
            }
            prefixes.push(Prefix {
                count,
                digit_count: digits,
            });
        }
        prefixes
    }

    fn hit(&self, number: &Candidate, kind: Kind) -> Hit {
        let tokens = self.tokens;
        let has_plus = tokens[number.range.start].form == Form::Symbol(b'+');
        let digits = match number.digits.strip_prefix('1') {
            Some(north_american) if has_plus && north_american.len() == 10 => north_american,
            _ => &number.digits,
        };
        let span = tokens.span(number.range.clone());
        let mut hit = Hit::with_key(span, kind, key_of(digits).to_owned());
        if self
            .label
            .is_some_and(|near| near.closeness == Closeness::Key)
        {
            hit.certainty = Certainty::Stated;
        }
        hit
    }
}
