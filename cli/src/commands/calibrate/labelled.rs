//! Reads labelled conversations, and checks their labels against the metrics.

use std::collections::BTreeMap;
use std::path::Path;

use af_config::{Agent, Settings};
use af_model::conversation::{Level, Turn};
use af_model::dialogue::Label;
use af_model::judging::{Metric, Scores, VerdictKey};
use af_sources::{LabelledChat, read_labelled_chats};
use af_step::{FaultKind, Result};

use super::bad_file;

/// The conversations of a file, with their labels.
#[derive(Default)]
pub struct Labelled {
    /// All the turns. A session's id is its number in the file.
    pub turns: Vec<Turn>,
    /// The line of the file on which each turn is.
    pub lines: Vec<u64>,
    /// The labels of each turn and session that has any.
    pub labels: BTreeMap<VerdictKey, Scores>,
}

/// Reads the first `max_sessions` sessions. An error names the file, and the line or the row.
pub fn read(
    path: &Path,
    settings: &Settings,
    agent: &Agent,
    max_sessions: usize,
) -> Result<Labelled> {
    let rules = af_collect::rules_of(settings, agent.own_profile.as_deref())?;
    let chats = read_labelled_chats(path, settings.zone, rules, max_sessions)
        .map_err(|fault| FaultKind::BadRequest.because(fault.message))?;
    let metrics = settings.rubrics()?.metrics;
    let mut labelled = Labelled::default();
    for (chat, number) in chats.into_iter().zip(1..) {
        labelled
            .add_session(chat, number, &metrics)
            .map_err(|problem| bad_file(path, &problem))?;
    }
    Ok(labelled)
}

impl Labelled {
    fn add_session(
        &mut self,
        chat: LabelledChat,
        number: usize,
        metrics: &[Metric],
    ) -> std::result::Result<(), String> {
        self.label_next(Level::Session, &chat.labels, metrics)
            .map_err(|problem| format!("line {}: {problem}", chat.line))?;
        for entry in chat.turns {
            self.label_next(Level::Turn, &entry.labels, metrics)
                .map_err(|problem| format!("line {}: {problem}", entry.line))?;
            self.lines.push(entry.line);
            self.turns.push(Turn {
                session_id: number.to_string(),
                ..entry.turn
            });
        }
        Ok(())
    }

    /// Checks and keeps the labels of the turn that is added next, or of the session that it starts.
    fn label_next(
        &mut self,
        level: Level,
        labels: &[Label],
        metrics: &[Metric],
    ) -> std::result::Result<(), String> {
        let key = VerdictKey {
            level,
            position: self.turns.len(),
        };
        for Label { name, value } in labels {
            let Some(value) = *value else {
                return Err(format!(
                    r#"`{name}` is not as labels are written, like "labels": {{"resolution": 1}}"#
                ));
            };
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

fn find_metric<'a>(
    name: &str,
    level: Level,
    metrics: &'a [Metric],
) -> std::result::Result<&'a Metric, String> {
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
