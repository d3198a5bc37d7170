//! What deserves a person's attention, with its evidence.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Judged, Line};
use crate::text::{clip, one_line};
use crate::turn::{Answer, Turn};
use crate::verdict::{HALLUCINATION, RESOLUTION, SATISFACTION};

const MOST_OF_A_KIND: usize = 10;
const LIKELY_HALLUCINATION: f64 = 0.7;
const UNHAPPY: f64 = 0.4;
/// So many turns on one intent are a loop if they settle nothing.
const LONG_STREAK: u64 = 5;
const LONGEST_QUOTE: usize = 600;

crate::spelled_enum! {
    /// In the order in which they are listed, within a severity.
    pub enum Category {
        Regression = "REGRESSION",
        Volume = "VOLUME",
        Hallucination = "HALLUCINATION",
        Unresolved = "UNRESOLVED",
        Ungrounded = "UNGROUNDED_VALUE",
        Loop = "LOOP",
    }
}

crate::spelled_enum! {
    pub enum Severity {
        High = "HIGH",
        Medium = "MEDIUM",
        Low = "LOW",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub category: Category,
    pub severity: Severity,
    /// It holds no conversation text, so it can go into the audit trace.
    pub title: String,
    pub description: String,
    /// The turn that it is about, or the first of its session.
    pub item_id: Option<String>,
    pub evidence: Value,
}

impl Finding {
    /// Adds what was said in the turn, and the judge's reasons.
    pub fn quote(&mut self, turn: &Turn, rationale: Option<&str>) {
        let answer = if let Answer::Delivered(text) = &turn.answer {
            Some(clip(text, LONGEST_QUOTE))
        } else {
            None
        };
        let evidence = &mut self.evidence;
        (evidence["trace_id"], evidence["session_id"]) =
            (json!(turn.trace_id), json!(turn.session_id));
        (evidence["customer"], evidence["agent"]) =
            (json!(clip(&turn.user, LONGEST_QUOTE)), json!(answer));
        evidence["rationale"] = json!(rationale.map(|text| clip(text, LONGEST_QUOTE)));
    }
}

/// How many conversations show each kind of trouble, and the worst few, each with its weight.
#[derive(Default)]
pub struct Suspects(BTreeMap<Category, (u64, Vec<(f64, Finding)>)>);

impl Suspects {
    pub(super) fn examine(&mut self, turns: &[Line], session: &Judged) {
        for turn in turns {
            let invented = turn.judged.score(HALLUCINATION).unwrap_or(0.0);
            if invented >= LIKELY_HALLUCINATION {
                let is_sure = invented >= 0.9 || turn.ungrounded.is_some();
                self.note(
                    Category::Hallucination,
                    invented + f64::from(is_sure),
                    turn,
                    || {
                        let description = format!(
                            "The judge gave this answer an {HALLUCINATION} of {invented:.2}."
                        );
                        let severity = if is_sure {
                            Severity::High
                        } else {
                            Severity::Medium
                        };
                        (
                            severity,
                            "Likely hallucination",
                            description,
                            json!({HALLUCINATION: invented}),
                        )
                    },
                );
            }
            if let Some(values) = &turn.ungrounded {
                self.note(Category::Ungrounded, invented, turn, || {
                    let description = "Neither a tool result nor the customer gave it. The agent worked it out, or made it up.";
                    (Severity::Medium, "An amount or date with no source", description.to_owned(), json!({"values": values}))
                });
            }
        }
        let Some(last) = turns.last() else { return };
        let is_unresolved = session.score(RESOLUTION) == Some(0.0);
        if let Some(csi) = session
            .score(SATISFACTION)
            .filter(|csi| is_unresolved && *csi <= UNHAPPY)
        {
            self.note(Category::Unresolved, 1.0 - csi, last, || {
                let description =
                    format!("The session ended unresolved, with an {SATISFACTION} of {csi:.2}.");
                let severity = if csi <= 0.1 {
                    Severity::High
                } else {
                    Severity::Medium
                };
                (
                    severity,
                    "An unhappy customer left with no solution",
                    description,
                    json!({SATISFACTION: csi}),
                )
            });
        }
        let repeat = turns.iter().find(|turn| turn.repeated);
        if repeat.is_some() || is_unresolved && last.intent_streak >= LONG_STREAK {
            self.note(
                Category::Loop,
                last.intent_streak as f64,
                repeat.unwrap_or(last),
                || {
                    let description = match repeat {
                        Some(_) => "The customer sent the same message three times.".to_owned(),
                        None => {
                            format!(
                                "{} turns in a row had one intent, and settled nothing.",
                                last.intent_streak
                            )
                        }
                    };
                    let severity = if is_unresolved {
                        Severity::Medium
                    } else {
                        Severity::Low
                    };
                    (
                        severity,
                        "The conversation went in circles",
                        description,
                        json!({"intent_streak": last.intent_streak}),
                    )
                },
            );
        }
    }

    pub(super) fn counts(&self) -> BTreeMap<Category, u64> {
        self.0
            .iter()
            .map(|(category, (count, _))| (*category, *count))
            .collect()
    }

    pub fn worst(&self) -> impl Iterator<Item = Finding> {
        self.0
            .values()
            .flat_map(|(_, worst)| worst)
            .map(|(_, finding)| finding.clone())
    }

    fn note(
        &mut self,
        category: Category,
        weight: f64,
        turn: &Line,
        describe: impl FnOnce() -> (Severity, &'static str, String, Value),
    ) {
        let (count, worst) = self.0.entry(category).or_default();
        *count += 1;
        let place = worst.partition_point(|(other, _)| *other >= weight);
        if place < MOST_OF_A_KIND {
            let (severity, title, description, evidence) = describe();
            let about = turn
                .intent
                .as_ref()
                .map(|intent| format!(" ({})", one_line(clip(intent, 100))));
            let title = format!("{title}{}", about.unwrap_or_default());
            let item_id = Some(turn.item_id.clone());
            worst.insert(
                place,
                (
                    weight,
                    Finding {
                        category,
                        severity,
                        title,
                        description,
                        item_id,
                        evidence,
                    },
                ),
            );
            worst.truncate(MOST_OF_A_KIND);
        }
    }
}
