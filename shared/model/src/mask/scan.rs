//! Finds the personal values that one text shows by itself.

use std::ops::Range;

use super::find::{addresses, codes, dates, emails, names, numbers, pix};
use super::hit::{Certainty, Hit, Spans};
use super::rules::{MaskRules, Treatment};
use super::tokens::{Form, Tokens};
use super::{Kind, Question, fields};

/// Where a text comes from, which decides what some of its words mean.
#[derive(Clone, Copy, Debug)]
pub enum Origin<'a> {
    /// The customer wrote it, in reply to this question.
    Customer(&'a Question),
    /// The agent answered it.
    Agent,
    /// It is the arguments or the result of the tool with this name.
    Tool(&'a str),
    /// It is the agent's system message.
    Instructions,
    /// It is a short value that a program chose, such as an intent or a tool's name.
    Tag,
}

/// A text that is being scanned.
#[derive(Clone, Copy)]
pub struct Text<'a> {
    pub source: &'a str,
    pub tokens: &'a Tokens,
    pub origin: Origin<'a>,
    pub rules: &'a MaskRules,
}

impl<'a> Text<'a> {
    /// Returns the question that the text is a reply to, if there is one.
    pub fn question(&self) -> Option<&'a Question> {
        match self.origin {
            Origin::Customer(question) => Some(question),
            _ => None,
        }
    }

    /// Returns whether the text is the reply to an outright request for a value of this kind.
    pub fn is_reply_with(&self, kind: Kind) -> bool {
        self.question().is_some_and(|asked| asked.asks_for(kind))
    }
}

/// A number that is a whole value in JSON. Its placeholder needs quotes.
#[derive(Clone, Debug)]
pub struct JsonNumber {
    pub span: Range<usize>,
    /// Where the text has a quote of the right kind and depth, if it has any.
    pub quote: Option<Range<usize>>,
}

/// What a text holds.
#[derive(Clone, Debug, Default)]
pub struct Scan {
    /// The personal values. They can overlap.
    pub(super) hits: Vec<Hit>,
    /// The keys of the values that it shows not to be personal, each with the highest certainty
    /// that this overrules.
    pub(super) exemptions: Vec<(String, Certainty)>,
    /// What a team's rules keep.
    pub(super) kept: Spans,
    /// The JSON numbers, in order.
    pub(super) json_numbers: Vec<JsonNumber>,
    /// The placeholders that it holds already.
    pub(super) placeholders: Vec<String>,
    /// The tokens, unless they were dropped to save memory.
    pub(super) tokens: Option<Tokens>,
}

impl Scan {
    /// Scans a text.
    pub fn new(source: &str, origin: Origin, rules: &MaskRules) -> Self {
        let mut scan = Self::default();
        let mut tokens = Tokens::new(source, &rules.vocabulary);
        let fields = fields::read(&mut tokens, origin, rules);
        let text = Text {
            source,
            tokens: &tokens,
            origin,
            rules,
        };

        let mut kept = fields.kept_spans(&tokens);
        scan.apply_patterns(text, &mut kept);
        emails::find(text, &mut scan.hits);
        numbers::find(text, &mut scan);
        fields.find(text, &mut scan.hits);
        dates::find(text, &mut scan.hits);
        codes::find(text, &mut scan.hits);
        addresses::find(text, &mut scan.hits);
        names::find(text, &mut scan.hits);
        pix::find(text, &mut scan.hits);
        scan.keep(&tokens, Spans::new(kept));

        scan.json_numbers = fields.json_numbers(&tokens, origin);
        for position in tokens.all() {
            if tokens[position].form == Form::Placeholder {
                let span = tokens.span(position..position + 1);
                scan.placeholders.push(source[span].to_owned());
            }
        }
        scan.tokens = Some(tokens);
        scan
    }

    /// Frees most of the scan's memory. The text is then split again when it is masked.
    pub fn drop_tokens(&mut self) {
        self.tokens = None;
    }

    /// Returns what is asked for once the agent has given the answer that this is the scan of.
    pub fn question_after(&self, earlier: &Question) -> Question {
        match &self.tokens {
            Some(answer) => earlier.after(answer),
            None => Question::default(),
        }
    }

    /// Returns the JSON number that holds a span, if one does.
    pub(super) fn json_number_around(&self, span: &Range<usize>) -> Option<&JsonNumber> {
        let numbers = &self.json_numbers;
        let number = numbers.get(numbers.partition_point(|number| number.span.end < span.end))?;
        (number.span.start <= span.start).then_some(number)
    }

    fn apply_patterns(&mut self, text: Text, kept: &mut Vec<Range<usize>>) {
        for (pattern, treatment) in &text.rules.patterns {
            let group = usize::from(pattern.captures_len() > 1);
            let matches = pattern.captures_iter(text.source);
            for found in matches.filter_map(|captures| captures.get(group)) {
                // Whole tokens are taken, so that no escape is cut in two.
                let range = text.tokens.overlapping(found.range());
                let tokens = text.tokens.slice(range.clone());
                if tokens.is_empty() || tokens.iter().any(|one| one.form == Form::Placeholder) {
                    continue;
                }
                match treatment {
                    Treatment::Keep => kept.push(text.tokens.span(range)),
                    Treatment::Mask(kind) => self.hits.push(Hit {
                        certainty: Certainty::Stated,
                        ..Hit::of(text.tokens, range, *kind)
                    }),
                }
            }
        }
    }

    /// Takes back the hits in what is kept. Those values are also kept where the agent repeats
    /// them.
    fn keep(&mut self, tokens: &Tokens, kept: Spans) {
        for hit in self.hits.extract_if(.., |hit| kept.overlap(&hit.span)) {
            self.exemptions.push((hit.key, Certainty::Likely));
        }
        for span in kept.iter() {
            let range = tokens.overlapping(span);
            let whole = tokens.key(range.clone());
            let words = range.map(|position| tokens.text(position).to_owned());
            let keys = words.chain([whole]);
            self.exemptions
                .extend(keys.map(|key| (key, Certainty::Likely)));
        }
        self.kept = kept;
    }
}

/// Returns a text's tokens as its scan had them.
pub fn marked_tokens(source: &str, origin: Origin, rules: &MaskRules) -> Tokens {
    let mut tokens = Tokens::new(source, &rules.vocabulary);
    fields::read(&mut tokens, origin, rules);
    tokens
}
