//! Reads labelled conversations: one session a line.

use std::collections::BTreeMap;

use af_model::index::TraceRef;
use af_model::question::Slot;
use af_model::turn::{Answer, Evidence, EvidenceKind, NoAnswer, Turn};
use af_model::verdict::{Level, Metric};
use serde::Deserialize;

/// A missing or null label means that it is not labelled.
type Labels = BTreeMap<String, Option<f64>>;

#[derive(Deserialize)]
struct Session {
    turns: Vec<Exchange>,
    #[serde(default)]
    labels: Labels,
}

#[derive(Deserialize)]
struct Exchange {
    user: String,
    agent: Option<String>,
    #[serde(default)]
    context: Vec<String>,
    #[serde(default)]
    labels: Labels,
}

#[derive(Default)]
pub struct Labelled {
    /// A session's id is its line's number.
    pub turns: Vec<Turn>,
    pub labels: BTreeMap<Slot, BTreeMap<String, f64>>,
}

pub fn read(text: &str, metrics: &[Metric], most_sessions: usize) -> Result<Labelled, String> {
    let mut all = Labelled::default();
    let lines = text.lines().flat_map(|line| line.split('\r'));
    for (line, number) in lines
        .zip(1_usize..)
        .filter(|(line, _)| !line.trim().is_empty())
        .take(most_sessions)
    {
        let shape = r#"{"turns": [{"user", "agent", "context", "labels"}], "labels"}"#;
        let session: Session = serde_json::from_str(line).map_err(|error| {
            format!("line {number} cannot be read at column {}. Write each session on one line, as {shape}, with numbers for labels", error.column())
        })?;
        let mut note = |level: Level, position, labels: Labels| {
            for (name, value) in labels
                .into_iter()
                .filter_map(|(name, value)| Some((name, value?)))
            {
                let known = || metrics.iter().filter(|metric| metric.level == level);
                let Some(metric) = known().find(|metric| metric.name.eq_ignore_ascii_case(&name))
                else {
                    let names: Vec<_> = known().map(|metric| &*metric.name).collect();
                    return Err(format!(
                        "line {number}: `{name}` is no metric of a {}. Use {}",
                        level.noun(),
                        names.join(", ")
                    ));
                };
                if !metric.scale.holds(value) {
                    return Err(format!(
                        "line {number}: {name} cannot be {value}. A score is from 0 to 1, and a flag is 0 or 1"
                    ));
                }
                all.labels
                    .entry(Slot { level, position })
                    .or_default()
                    .insert(metric.name.to_string(), value);
            }
            Ok(())
        };
        if session.turns.is_empty() {
            return Err(format!("line {number} has no turns. Remove it"));
        }
        note(Level::Session, all.turns.len(), session.labels)?;
        for exchange in session.turns {
            note(Level::Turn, all.turns.len(), exchange.labels)?;
            let evidence = |text| Evidence {
                kind: EvidenceKind::Retrieved,
                name: "context".to_owned(),
                text,
            };
            let answer = exchange.agent.filter(|text| !text.trim().is_empty());
            all.turns.push(Turn {
                user: exchange.user,
                answer: answer.map_or(Answer::Missing(NoAnswer::NotFound), Answer::Delivered),
                evidence: exchange.context.into_iter().map(evidence).collect(),
                ..Turn::unread(&TraceRef {
                    trace_id: String::new(),
                    session_id: number.to_string(),
                    at: Default::default(),
                })
            });
        }
    }
    Ok(all)
}
