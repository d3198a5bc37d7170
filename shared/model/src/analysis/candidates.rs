//! Picks the conversations of a run that are most worth reading.

use std::collections::BTreeMap;

use super::{Category, Finding, Measure, SessionScores, Severity, TurnScores};
use crate::conversation::Dimension;
use crate::judging::Metric;
use crate::judging::metric::{HALLUCINATION, RESOLUTION, SATISFACTION};
use crate::text::{clip, one_line};

/// Nobody reads more examples of one kind than this. The summary counts them all.
const MAX_FINDINGS_PER_CATEGORY: usize = 10;
const MAX_VALUE_BYTES: usize = 100;
/// The hallucination scores from which an answer is flagged, and from which the flag is urgent.
const LIKELY_HALLUCINATION: f64 = 0.7;
const CERTAIN_HALLUCINATION: f64 = 0.9;
/// The satisfaction scores up to which a customer is flagged, and up to which the flag is urgent.
const UNHAPPY: f64 = 0.4;
const VERY_UNHAPPY: f64 = 0.1;
/// This many turns in a row with one intent are a loop, if the session ends unresolved.
const MIN_LOOP_STREAK: u64 = 5;

/// Counts the conversations that show each kind of trouble, and keeps the worst few of each.
#[derive(Default)]
pub struct FindingCandidates(BTreeMap<Category, Shortlist>);

#[derive(Default)]
struct Shortlist {
    count: u64,
    /// The worst is first.
    worst: Vec<Ranked>,
}

struct Ranked {
    badness: f64,
    finding: Finding,
}

/// A conversation that shows one kind of trouble.
struct Candidate<'a> {
    category: Category,
    /// Ranks it within its category. Greater is worse.
    badness: f64,
    turn: &'a TurnScores,
    severity: Severity,
    title: &'static str,
    description: String,
    measure: Measure,
}

impl FindingCandidates {
    /// Iterates over the worst conversations of each category. They quote nothing yet.
    pub fn worst(&self) -> impl Iterator<Item = Finding> {
        self.0
            .values()
            .flat_map(|shortlist| &shortlist.worst)
            .map(|ranked| ranked.finding.clone())
    }

    pub(super) fn examine(&mut self, session: &SessionScores) {
        for turn in &session.turns {
            self.consider(hallucination(turn));
            self.consider(ungrounded_value(turn));
        }
        self.consider(unhappy_customer(session));
        self.consider(conversation_loop(session));
    }

    pub(super) fn counts(&self) -> BTreeMap<Category, u64> {
        self.0
            .iter()
            .map(|(category, shortlist)| (*category, shortlist.count))
            .collect()
    }

    fn consider(&mut self, candidate: Option<Candidate>) {
        let Some(candidate) = candidate else { return };
        let shortlist = self.0.entry(candidate.category).or_default();
        shortlist.count += 1;
        let badness = candidate.badness;
        let rank = shortlist
            .worst
            .partition_point(|other| other.badness >= badness);
        if rank < MAX_FINDINGS_PER_CATEGORY {
            let finding = candidate.into_finding();
            shortlist.worst.insert(rank, Ranked { badness, finding });
            shortlist.worst.truncate(MAX_FINDINGS_PER_CATEGORY);
        }
    }
}

impl Candidate<'_> {
    fn into_finding(self) -> Finding {
        let title = match self.turn.dimensions.get(&Dimension::INTENT) {
            Some(intent) => format!("{} ({})", self.title, value_in_title(intent)),
            None => self.title.to_owned(),
        };
        Finding {
            category: self.category,
            severity: self.severity,
            title,
            description: self.description,
            item_id: Some(self.turn.item_id.clone()),
            evidence: self.measure.into(),
        }
    }
}

/// Shortens an intent or a name, which can be free text, so that it fits a finding's title.
pub(super) fn value_in_title(value: &str) -> String {
    one_line(clip(value, MAX_VALUE_BYTES))
}

fn hallucination(turn: &TurnScores) -> Option<Candidate<'_>> {
    let score = turn.verdict.score(HALLUCINATION)?;
    if score < LIKELY_HALLUCINATION {
        return None;
    }
    let is_certain = score >= CERTAIN_HALLUCINATION || turn.ungrounded.is_some();
    Some(Candidate {
        category: Category::Hallucination,
        badness: score + f64::from(is_certain),
        turn,
        severity: if is_certain {
            Severity::High
        } else {
            Severity::Medium
        },
        title: "Likely hallucination",
        description: format!(
            "The judge gave this answer {score:.2} for {}.",
            Metric::title_of(HALLUCINATION)
        ),
        measure: Measure::Hallucination { score },
    })
}

fn ungrounded_value(turn: &TurnScores) -> Option<Candidate<'_>> {
    let values = turn.ungrounded.clone()?;
    Some(Candidate {
        category: Category::Ungrounded,
        badness: turn.verdict.score(HALLUCINATION).unwrap_or(0.0),
        turn,
        severity: Severity::Medium,
        title: "An amount or date with no source",
        description: "No tool result, instruction or customer gave it, and it is no sum or \
                      difference of what they gave."
            .to_owned(),
        measure: Measure::Ungrounded { values },
    })
}

fn is_unresolved(session: &SessionScores) -> bool {
    session.verdict.score(RESOLUTION) == Some(0.0)
}

fn unhappy_customer(session: &SessionScores) -> Option<Candidate<'_>> {
    let satisfaction = session.verdict.score(SATISFACTION)?;
    if !is_unresolved(session) || satisfaction > UNHAPPY {
        return None;
    }
    Some(Candidate {
        category: Category::Unresolved,
        badness: 1.0 - satisfaction,
        turn: session.turns.last()?,
        severity: if satisfaction <= VERY_UNHAPPY {
            Severity::High
        } else {
            Severity::Medium
        },
        title: "An unhappy customer left with no solution",
        description: format!(
            "The session ended unresolved, with {satisfaction:.2} for {}.",
            Metric::title_of(SATISFACTION)
        ),
        measure: Measure::Unresolved { satisfaction },
    })
}

fn conversation_loop(session: &SessionScores) -> Option<Candidate<'_>> {
    let last = session.turns.last()?;
    let intent_streak = last.intent_streak;
    let repeat = session.turns.iter().find(|turn| turn.repeated);
    let description = if repeat.is_some() {
        "The customer sent the same message three times.".to_owned()
    } else if is_unresolved(session) && intent_streak >= MIN_LOOP_STREAK {
        format!("{intent_streak} turns in a row had one intent, and settled nothing.")
    } else {
        return None;
    };
    Some(Candidate {
        category: Category::Loop,
        badness: intent_streak as f64,
        turn: repeat.unwrap_or(last),
        severity: if is_unresolved(session) {
            Severity::Medium
        } else {
            Severity::Low
        },
        title: "The conversation went in circles",
        description,
        measure: Measure::Loop { intent_streak },
    })
}
