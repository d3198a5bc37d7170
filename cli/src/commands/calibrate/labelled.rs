//! Reads labelled conversations, which have one session on each line.

use std::collections::BTreeMap;

use af_model::conversation::{Answer, Evidence, EvidenceKind, Level, NoAnswer, Turn};
use af_model::judging::{Metric, Scores, VerdictKey};
use serde::Deserialize;

const LINE_SHAPE: &str = r#"{"turns": [{"user", "agent", "context", "labels"}], "labels"}"#;

/// Labels as the file has them. A null one means that the metric is not labelled.
type WrittenLabels = BTreeMap<String, Option<f64>>;

#[derive(Deserialize)]
struct SessionLine {
    turns: Vec<TurnEntry>,
    #[serde(default)]
    labels: WrittenLabels,
}

#[derive(Deserialize)]
struct TurnEntry {
    user: String,
    agent: Option<String>,
    #[serde(default)]
    context: Vec<String>,
    #[serde(default)]
    labels: WrittenLabels,
}

/// The conversations of a file, with their labels.
#[derive(Default)]
pub struct Labelled {
    /// All the turns. A session's id is the number of its line.
    pub turns: Vec<Turn>,
    /// The labels of each turn and session that has any.
    pub labels: BTreeMap<VerdictKey, Scores>,
}

/// Reads the first `max_sessions` sessions. An error names the line.
pub fn read(text: &str, metrics: &[Metric], max_sessions: usize) -> Result<Labelled, String> {
    let mut labelled = Labelled::default();
    let numbered = text
        .lines()
        .flat_map(|line| line.split('\r'))
        .zip(1_usize..);
    for (line, number) in numbered
        .filter(|(line, _)| !line.trim().is_empty())
        .take(max_sessions)
    {
        let session: SessionLine = serde_json::from_str(line).map_err(|error| {
            format!(
                "line {number} cannot be read at column {}. Write each session on one line, as \
                 {LINE_SHAPE}, with numbers for labels",
                error.column()
            )
        })?;
        if session.turns.is_empty() {
            return Err(format!("line {number} has no turns. Remove it"));
        }
        labelled
            .add_session(session, number, metrics)
            .map_err(|problem| format!("line {number}: {problem}"))?;
    }
    Ok(labelled)
}

impl Labelled {
    fn add_session(
        &mut self,
        session: SessionLine,
        line_number: usize,
        metrics: &[Metric],
    ) -> Result<(), String> {
        self.label_next(Level::Session, &session.labels, metrics)?;
        for entry in session.turns {
            self.label_next(Level::Turn, &entry.labels, metrics)?;
            self.turns.push(to_turn(entry, line_number));
        }
        Ok(())
    }

    /// Checks and keeps the labels of the turn that is added next, or of the session that it starts.
    fn label_next(
        &mut self,
        level: Level,
        written: &WrittenLabels,
        metrics: &[Metric],
    ) -> Result<(), String> {
        let key = VerdictKey {
            level,
            position: self.turns.len(),
        };
        for (name, value) in written {
            let Some(value) = *value else { continue };
            let metric = find_metric(name, level, metrics)?;
            if !metric.scale.holds(value) {
                return Err(format!(
                    "{name} cannot be {value}. A score is from 0 to 1, and a flag is 0 or 1"
                ));
            }
            self.labels
                .entry(key)
                .or_default()
                .insert(metric.name.clone(), value);
        }
        Ok(())
    }
}

fn find_metric<'a>(name: &str, level: Level, metrics: &'a [Metric]) -> Result<&'a Metric, String> {
    let at_level = || metrics.iter().filter(|metric| metric.level == level);
    at_level()
        .find(|metric| metric.name.eq_ignore_ascii_case(name))
        .ok_or_else(|| {
            let names: Vec<_> = at_level().map(|metric| &*metric.name).collect();
            format!(
                "`{name}` is no metric of a {}. Use {}",
                level.noun(),
                names.join(", ")
            )
        })
}

fn to_turn(entry: TurnEntry, line_number: usize) -> Turn {
    let answer = match entry.agent {
        Some(text) if !text.trim().is_empty() => Answer::Delivered(text),
        _ => Answer::Missing(NoAnswer::NotFound),
    };
    let evidence = entry.context.into_iter().map(|text| Evidence {
        kind: EvidenceKind::Retrieved,
        name: "context".to_owned(),
        arguments: String::new(),
        text,
    });
    Turn {
        session_id: line_number.to_string(),
        answer,
        evidence: evidence.collect(),
        ..Turn::example(&entry.user, "")
    }
}
