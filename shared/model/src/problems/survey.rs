//! One pass over a run's sessions, which gathers their flaws and their distinct sentences.
//!
//! A large day has more sentences than can be grouped. So each session draws a random priority, and
//! sentences are grouped in the order of their sessions' priorities. Wherever grouping stops, the
//! sessions before that point are a simple random sample. This is bottom-k sampling.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::flaws::{Flaw, SessionVerdicts};
use super::wording;
use crate::conversation::{Level, NoAnswer};
use crate::judging::ProblemKind;

/// This many sentences give a problem that has 1% of them a count within about half of the truth,
/// and take ten calls.
pub(super) const MAX_SENTENCES: usize = 1500;
/// An intent can be free text, so only this many pairs of a kind and an intent are told apart.
const MAX_CLASSES: usize = 5000;
/// The seed is fixed, so that the same verdicts always give the same sample.
const SEED: u64 = 1;

/// A hash of a sentence's wording.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct SentenceKey(u64);

/// A session's place in the random order. It is wide enough to identify the session too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Priority(u64);

/// What is known about a flaw without its sentence.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Class {
    pub kind: ProblemKind,
    pub intent: Option<String>,
    /// Why the agent gave no answer, if that is the flaw.
    pub no_answer: Option<NoAnswer>,
}

/// A flaw in 48 bytes, since a day can have a million.
#[derive(Clone, Debug)]
pub(super) struct FlawRecord {
    pub session: Priority,
    pub sentence: Option<SentenceKey>,
    /// The position of its class in [`Survey::classes`].
    pub class: u32,
    pub batch: u32,
    pub position: u32,
    pub goodness: f32,
    pub level: Level,
}

/// A distinct sentence.
#[derive(Clone, Debug)]
pub(super) struct Sentence {
    pub key: SentenceKey,
    pub text: String,
    /// The earliest session that has it.
    pub first_session: Priority,
    /// The number of sessions that have it.
    pub sessions: u64,
}

/// What went wrong in a run, before it is grouped.
#[derive(Debug, Default)]
pub struct Survey {
    pub(super) sampled_sessions: u64,
    pub(super) judged_sessions: u64,
    /// The flaws, in the order of their sessions' priorities.
    pub(super) flaws: Vec<FlawRecord>,
    pub(super) classes: Vec<Class>,
    /// The first [`MAX_SENTENCES`] sentences in that order.
    pub(super) sentences: Vec<Sentence>,
}

impl Survey {
    /// Returns whether any bad verdict has a sentence.
    pub fn has_sentences(&self) -> bool {
        !self.sentences.is_empty()
    }

    /// Iterates over the flaws of each session that has any.
    pub(super) fn flawed_sessions(&self) -> impl Iterator<Item = &[FlawRecord]> {
        self.flaws.chunk_by(|a, b| a.session == b.session)
    }
}

/// Makes a [`Survey`] from a run's sessions.
pub struct Surveyor {
    survey: Survey,
    random: fastrand::Rng,
    class_positions: HashMap<Class, u32>,
    sentences: HashMap<SentenceKey, Sentence>,
}

impl Default for Surveyor {
    fn default() -> Self {
        Self {
            survey: Survey::default(),
            random: fastrand::Rng::with_seed(SEED),
            class_positions: HashMap::new(),
            sentences: HashMap::new(),
        }
    }
}

impl Surveyor {
    /// Adds a session, unless it has no turns.
    pub fn add(&mut self, session: &SessionVerdicts) {
        if session.turns.is_empty() {
            return;
        }
        self.survey.sampled_sessions += 1;
        self.survey.judged_sessions += u64::from(session.is_judged());
        let priority = Priority(self.random.u64(..));
        for flaw in session.flaws() {
            let record = FlawRecord {
                session: priority,
                sentence: flaw.sentence.map(|text| self.add_sentence(text, priority)),
                class: self.class_of(&flaw),
                batch: flaw.turn.item_id.batch.number,
                position: flaw.turn.item_id.position as u32,
                goodness: flaw.goodness as f32,
                level: flaw.level,
            };
            self.survey.flaws.push(record);
        }
        // Pruning only at twice the limit keeps its cost for each sentence constant.
        if self.sentences.len() >= 2 * MAX_SENTENCES {
            self.keep_earliest_sentences();
        }
    }

    /// Returns the survey of the sessions that were added.
    pub fn finish(mut self) -> Survey {
        self.keep_earliest_sentences();
        for key in self.survey.flaws.iter().filter_map(|flaw| flaw.sentence) {
            if let Some(sentence) = self.sentences.get_mut(&key) {
                sentence.sessions += 1;
            }
        }
        self.survey.sentences = self.take_sentences_in_order();
        let flaws = &mut self.survey.flaws;
        flaws.sort_unstable_by_key(|flaw| (flaw.session, flaw.position));
        self.survey
    }

    fn add_sentence(&mut self, text: &str, session: Priority) -> SentenceKey {
        let mut hasher = DefaultHasher::new();
        wording(text).hash(&mut hasher);
        let key = SentenceKey(hasher.finish());
        let sentence = self.sentences.entry(key).or_insert_with(|| Sentence {
            key,
            text: text.to_owned(),
            first_session: session,
            sessions: 0,
        });
        sentence.first_session = sentence.first_session.min(session);
        key
    }

    fn class_of(&mut self, flaw: &Flaw) -> u32 {
        let no_answer = flaw.turn.agent_failure();
        let mut class = Class {
            kind: flaw.kind,
            intent: flaw.turn.intent.clone(),
            no_answer,
        };
        let classes = &mut self.survey.classes;
        let is_one_too_many =
            classes.len() >= MAX_CLASSES && !self.class_positions.contains_key(&class);
        if no_answer.is_some() || is_one_too_many {
            class.intent = None;
        }
        *self
            .class_positions
            .entry(class)
            .or_insert_with_key(|class| {
                classes.push(class.clone());
                classes.len() as u32 - 1
            })
    }

    fn keep_earliest_sentences(&mut self) {
        let earliest = self
            .take_sentences_in_order()
            .into_iter()
            .take(MAX_SENTENCES);
        self.sentences = earliest.map(|sentence| (sentence.key, sentence)).collect();
    }

    fn take_sentences_in_order(&mut self) -> Vec<Sentence> {
        let mut sentences: Vec<_> = std::mem::take(&mut self.sentences).into_values().collect();
        sentences.sort_by(|a, b| (a.first_session, &a.text).cmp(&(b.first_session, &b.text)));
        sentences
    }
}
