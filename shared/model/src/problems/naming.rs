//! Plans the calls that assign a survey's sentences to problems, and keeps what they answer.
//!
//! The calls follow each other, so that each sees the problems that the ones before it named.

use std::collections::HashMap;

use super::prompt::{self, BadAssignment, Choice};
use super::survey::{Sentence, SentenceKey};
use super::{History, MAX_TITLE_BYTES, Method, Origin, ProblemId, Survey, wording};
use crate::judging::{Usage, estimate_tokens};
use crate::text::tidy_line;

/// Grouping may use this percentage of the tokens that judging the run used.
const MAX_TOKEN_PERCENTAGE: u64 = 3;
/// Models lose their place in longer lists, and a reply with one mistake is refused.
const MAX_SENTENCES_PER_CALL: usize = 150;
/// A sample of fewer sentences says less than grouping every turn by kind and intent.
const MIN_SAMPLE_SENTENCES: usize = 30;
/// The model is shown this many known problems: the most recent, and of those the largest.
const MAX_KNOWN_SHOWN: usize = 60;
/// Nobody reads more new problems than this in one night, and each lengthens every later prompt.
const MAX_NEW_PROBLEMS: usize = 40;
/// The estimate of a prompt's tokens is for prose. Numbered lists, other scripts and the schema
/// take more, so this percentage of it is set aside.
const PROMPT_MARGIN_PERCENTAGE: u64 = 150;
/// A reply needs about 6 tokens for each sentence, and 20 for a new title now and then.
const REPLY_TOKENS_PER_SENTENCE: u64 = 8;
const REPLY_BASE_TOKENS: u64 = 150;

/// The tokens that grouping a run may still use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TokenAllowance(u64);

impl TokenAllowance {
    /// Returns what is left, given the run's whole bill and the part of it that was for grouping.
    pub fn new(bill: Usage, for_grouping: Usage) -> Self {
        let allowed = (bill - for_grouping).tokens() * MAX_TOKEN_PERCENTAGE / 100;
        Self(allowed.saturating_sub(for_grouping.tokens()))
    }

    /// Takes off what a call used.
    pub fn charge(&mut self, used: Usage) {
        self.0 = self.0.saturating_sub(used.tokens());
    }

    /// Returns the longest reply to `call` that is allowed.
    pub fn max_reply_tokens(self, call: &NamingCall) -> u64 {
        self.0.saturating_sub(call.prompt_tokens)
    }
}

/// One planned call.
#[derive(Clone, Debug)]
pub struct NamingCall {
    /// The user's message.
    pub message: String,
    /// The positions in the survey of the sentences that it lists.
    positions: Vec<usize>,
    prompt_tokens: u64,
}

impl NamingCall {
    fn estimated_tokens(&self) -> u64 {
        let sentences = self.positions.len() as u64;
        self.prompt_tokens + REPLY_BASE_TOKENS + sentences * REPLY_TOKENS_PER_SENTENCE
    }
}

/// A problem that sentences can be assigned to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct NamedProblem {
    pub id: ProblemId,
    pub title: String,
}

/// What became of a survey's sentences.
#[derive(Clone, Debug)]
pub struct Assignments {
    pub(super) method: Method,
    pub(super) note: Option<String>,
    pub(super) problems: Vec<NamedProblem>,
    /// The position in `problems` for each sentence that was read, unless it belongs to none.
    pub(super) by_sentence: HashMap<SentenceKey, Option<usize>>,
}

impl Assignments {
    /// Leaves the sentences aside, so that turns are grouped by kind and intent. `reason` says why
    /// the model does not group them.
    pub fn none(survey: &Survey, reason: &str) -> Self {
        let mut assignments = Self {
            method: Method::NoSentences,
            note: None,
            problems: Vec::new(),
            by_sentence: HashMap::new(),
        };
        if survey.has_sentences() {
            assignments.method = Method::KindAndIntent;
            assignments.note = Some(reason.to_owned());
        }
        assignments
    }
}

/// The state of assigning a survey's sentences.
pub struct Naming<'a> {
    agent_id: &'a str,
    sentences: &'a [Sentence],
    history: &'a History,
    /// The problems that the next call shows.
    problems: Vec<NamedProblem>,
    new_problems: usize,
    /// The position in `problems` for each sentence that has been read, in the survey's order.
    assigned: Vec<Option<usize>>,
    sentences_per_call: usize,
    /// Whether the sentences that belong to no problem were last seen in different calls.
    are_leftovers_scattered: bool,
}

impl<'a> Naming<'a> {
    /// Starts from the agent's known problems, with no sentence read.
    pub fn new(agent_id: &'a str, survey: &'a Survey, history: &'a History) -> Self {
        let mut problems = history.named_problems();
        problems.truncate(MAX_KNOWN_SHOWN);
        Self {
            agent_id,
            sentences: &survey.sentences,
            history,
            problems,
            new_problems: 0,
            assigned: Vec::new(),
            sentences_per_call: MAX_SENTENCES_PER_CALL,
            are_leftovers_scattered: false,
        }
    }

    /// Makes each distinct sentence a problem, with no model. It suits only the mock judge, which
    /// has a few fixed sentences.
    pub fn by_wording(mut self) -> Assignments {
        let as_title =
            |sentence: &Sentence| Choice::New(tidy_line(&sentence.text, MAX_TITLE_BYTES));
        let choices: Vec<_> = self.sentences.iter().map(as_title).collect();
        let positions: Vec<_> = (0..choices.len()).collect();
        self.assign(&positions, &choices);
        self.into_assignments(Method::Wording)
    }

    /// Returns the next call, or `None` if none is needed or none fits the allowance.
    pub fn next_call(&self, allowance: TokenAllowance) -> Option<NamingCall> {
        let mut positions = self.waiting_positions();
        positions.truncate(self.sentences_per_call);
        let fits =
            |count: &usize| self.call_for(&positions[..*count]).estimated_tokens() <= allowance.0;
        let counts: Vec<_> = (1..=positions.len()).collect();
        let count = counts.partition_point(fits);
        let is_cut_short = count < positions.len();
        if count == 0 || (is_cut_short && self.assigned.len() + count < MIN_SAMPLE_SENTENCES) {
            return None;
        }
        Some(self.call_for(&positions[..count]))
    }

    /// Takes in the model's reply to `call`. A reply that is refused changes nothing.
    pub fn accept(&mut self, call: &NamingCall, reply: &str) -> Result<(), BadAssignment> {
        let known = self.problems.len();
        let choices = prompt::read(reply, &call.message, known, call.positions.len())?;
        let is_first = self.assigned.is_empty();
        let is_about_leftovers = self.has_read_all();
        self.are_leftovers_scattered = !is_first && !is_about_leftovers;
        self.assign(&call.positions, &choices);
        Ok(())
    }

    /// Makes later calls half the size of one that failed, which is easier and is another prompt.
    pub fn shorten_calls(&mut self, failed: &NamingCall) {
        self.sentences_per_call = failed.positions.len().div_ceil(2);
    }

    /// Returns the assignments, or `None` if too few sentences were read to stand for the rest.
    pub fn finish(self) -> Option<Assignments> {
        if !self.has_read_all() && self.assigned.len() < MIN_SAMPLE_SENTENCES {
            return None;
        }
        Some(self.into_assignments(Method::Model))
    }

    fn has_read_all(&self) -> bool {
        self.assigned.len() == self.sentences.len()
    }

    /// Returns the sentences that have not been read. After those come the leftovers once more,
    /// because a rare problem can have had just one sentence in each call.
    fn waiting_positions(&self) -> Vec<usize> {
        if !self.has_read_all() {
            return (self.assigned.len()..self.sentences.len()).collect();
        }
        if !self.are_leftovers_scattered {
            return Vec::new();
        }
        let all = 0..self.assigned.len();
        all.filter(|at| self.assigned[*at].is_none()).collect()
    }

    fn call_for(&self, positions: &[usize]) -> NamingCall {
        let titles: Vec<_> = self.problems.iter().map(|known| &*known.title).collect();
        let sentences: Vec<_> = positions.iter().map(|at| &self.sentences[*at]).collect();
        let message = prompt::message(&titles, &sentences);
        let estimate = estimate_tokens([&prompt::template().instructions, &message]);
        NamingCall {
            message,
            positions: positions.to_vec(),
            prompt_tokens: estimate * PROMPT_MARGIN_PERCENTAGE / 100,
        }
    }

    fn assign(&mut self, positions: &[usize], choices: &[Choice]) {
        let sentences = self.sentences;
        for (position, choice) in positions.iter().zip(choices) {
            let problem = match choice {
                Choice::NoProblem => None,
                Choice::Known(problem) => Some(*problem),
                Choice::New(title) => {
                    let chosen = positions.iter().zip(choices);
                    let alike = chosen.filter(|(_, other)| *other == choice);
                    let alike: Vec<_> = alike.map(|(at, _)| &sentences[*at]).collect();
                    self.find_or_add(title, &alike)
                }
            };
            match self.assigned.get_mut(*position) {
                Some(leftover) => *leftover = problem,
                None => self.assigned.push(problem),
            }
        }
    }

    /// Returns the position of the problem with this title, which `sentences` were assigned to.
    ///
    /// A new problem needs two sessions. So one-offs do not crowd out the known problems, and no
    /// title is about one customer.
    fn find_or_add(&mut self, title: &str, sentences: &[&Sentence]) -> Option<usize> {
        let id = ProblemId::derive(self.agent_id, Origin::Sentences, &wording(title));
        if let Some(position) = self.problems.iter().position(|known| known.id == id) {
            return Some(position);
        }
        let known = self.history.latest(&id);
        if known.is_none() {
            if self.new_problems == MAX_NEW_PROBLEMS || !span_two_sessions(sentences) {
                return None;
            }
            self.new_problems += 1;
        }
        let title = known.map_or(title, |known| &known.title).to_owned();
        self.problems.push(NamedProblem { id, title });
        Some(self.problems.len() - 1)
    }

    fn into_assignments(self, method: Method) -> Assignments {
        let keys = self.sentences.iter().map(|sentence| sentence.key);
        Assignments {
            method,
            note: None,
            problems: self.problems,
            by_sentence: keys.zip(self.assigned).collect(),
        }
    }
}

fn span_two_sessions(sentences: &[&Sentence]) -> bool {
    sentences.iter().any(|sentence| {
        sentence.sessions > 1 || sentence.first_session != sentences[0].first_session
    })
}
