//! Compares labels with the verdicts that the ledger holds.

use std::collections::{BTreeMap, BTreeSet};

use af_ledger::{Conversation, Ledger, StoredResult};
use af_model::conversation::Level;
use af_model::ids::{ItemId, RunId};
use af_model::judging::{Metric, Scores};
use af_model::run::Run;
use af_model::stats::agreement::{Agreement, Pair, Ranged, corrected};
use af_model::stats::{Estimate, mean};
use af_step::{FaultKind, Result};
use serde::Serialize;

use super::disagreements::{self, Disagreement};
use super::{Agreements, agreement_table};
use crate::describe::in_metric_order;
use crate::output::{or_dash, table};

/// What a label is about.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Subject {
    /// A turn of one run, as a sheet from `label` names it.
    Item(ItemId),
    Trace(String),
    Session(String),
}

/// The labels that one row of a sheet, or one score in Langfuse, gives.
pub struct Labels {
    pub subject: Subject,
    pub values: Scores,
    /// The row's number. Two rows must agree, whereas several people's scores are averaged.
    pub row_number: Option<usize>,
}

/// A judged session, with the labels on it and on its turns.
struct LabelledSession {
    conversation: Conversation,
    labels: Vec<(ItemId, Labels)>,
}

/// Labels, gathered by the session that they are about.
#[derive(Default)]
pub struct LabelledSessions {
    /// Each session under its first item, so that the order of the labels changes no interval.
    by_first_item: BTreeMap<ItemId, LabelledSession>,
    /// The number of labels on conversations that no run has judged.
    not_found: usize,
}

#[derive(Serialize)]
pub struct Calibration {
    /// The run that the labels are about, unless there are several.
    run_id: Option<RunId>,
    runs: BTreeSet<RunId>,
    metrics: Agreements,
    /// Each labelled metric's mean over the whole run, if there is only one.
    means: BTreeMap<String, Means>,
    /// The number of labels that the judge has no score for.
    unpaired_labels: usize,
    disagreements: Vec<Disagreement>,
}

#[derive(Serialize)]
struct Means {
    judge: Estimate,
    /// The judge's mean, corrected by its bias. That needs labels on a random sample.
    corrected: Option<Ranged>,
}

impl LabelledSessions {
    /// Adds labels about the turn `item_id`, or about its session. Returns whether that is judged.
    pub async fn add(
        &mut self,
        ledger: &Ledger,
        item_id: Option<ItemId>,
        labels: Labels,
    ) -> Result<bool> {
        if let Some(item_id) = item_id
            && let Some(session) = self.session_of(ledger, &item_id).await?
        {
            session.labels.push((item_id, labels));
            return Ok(true);
        }
        self.not_found += labels.values.len();
        Ok(false)
    }

    async fn session_of(
        &mut self,
        ledger: &Ledger,
        item_id: &ItemId,
    ) -> Result<Option<&mut LabelledSession>> {
        let before = self.by_first_item.range(..=item_id).next_back();
        if let Some((first, session)) = before
            && session.conversation.turn(item_id).is_some()
        {
            let first = first.clone();
            return Ok(self.by_first_item.get_mut(&first));
        }
        let Some(conversation) = ledger.conversation(item_id).await? else {
            return Ok(None);
        };
        let first = conversation
            .turns
            .first()
            .map_or(item_id, |turn| &turn.item_id);
        let entry = self.by_first_item.entry(first.clone());
        Ok(Some(entry.or_insert(LabelledSession {
            conversation,
            labels: Vec::new(),
        })))
    }

    /// Returns the runs that hold the sessions.
    pub fn runs(&self) -> BTreeSet<RunId> {
        self.by_first_item
            .keys()
            .map(|item| item.run().clone())
            .collect()
    }

    /// Measures the judge against the labels. `only_run` is the run that holds them all, if one does.
    pub fn calibrate(
        &self,
        metrics: &[Metric],
        only_run: Option<&Run>,
        is_random_sample: bool,
    ) -> Result<Calibration> {
        let mut calibration = Calibration {
            run_id: only_run.map(|run| run.id.clone()),
            runs: self.runs(),
            metrics: Agreements::new(),
            means: BTreeMap::new(),
            unpaired_labels: self.not_found,
            disagreements: Vec::new(),
        };
        let summary = only_run.and_then(Run::summary);
        for metric in metrics {
            let pairs = self.pairs(metric, &mut calibration)?;
            let Some(agreement) = Agreement::of(&pairs) else {
                continue;
            };
            let name = metric.name.to_string();
            if let Some(judge) = summary.and_then(|summary| summary.metrics.get(&name)) {
                let means = Means {
                    judge: *judge,
                    corrected: corrected(judge, &pairs).filter(|_| is_random_sample),
                };
                calibration.means.insert(name.clone(), means);
            }
            calibration.metrics.insert(name, agreement);
        }
        calibration.disagreements = disagreements::worst(calibration.disagreements);
        Ok(calibration)
    }

    /// Pairs a metric's labels with its scores, and notes in `calibration` what does not pair or agree.
    fn pairs(&self, metric: &Metric, calibration: &mut Calibration) -> Result<Vec<Pair>> {
        let mut pairs = Vec::new();
        for (labelled, session) in self.by_first_item.values().zip(0..) {
            for given in labelled.given_for(metric)? {
                let verdicts = labelled.verdicts(metric.level, given.item_id, given.subject);
                let score_of = |verdict: &&StoredResult| verdict.scores.get(&metric.name).copied();
                let scores: Vec<_> = verdicts.iter().filter_map(score_of).collect();
                if scores.is_empty() {
                    calibration.unpaired_labels += 1;
                    continue;
                }
                let judge = mean(scores);
                let label = mean(given.values);
                pairs.push(Pair {
                    session,
                    judge,
                    label,
                });
                calibration.disagreements.push(Disagreement {
                    metric: metric.name.clone(),
                    place: match &verdicts[0].trace_id {
                        Some(trace_id) => format!("trace {trace_id}"),
                        None => format!("session {}", verdicts[0].session_id),
                    },
                    session_id: Some(verdicts[0].session_id.clone()),
                    trace_id: verdicts[0].trace_id.clone(),
                    judge,
                    label,
                    rationale: verdicts[0].rationale.clone(),
                });
            }
        }
        Ok(pairs)
    }
}

/// All the values of one metric that were given to one turn or session.
struct Given<'a> {
    item_id: &'a ItemId,
    subject: &'a Subject,
    first_row: Option<usize>,
    values: Vec<f64>,
}

impl LabelledSession {
    /// Returns a metric's labels. A session's label can be on any of its turns, or on all of them.
    fn given_for(&self, metric: &Metric) -> Result<Vec<Given<'_>>> {
        let mut by_turn = BTreeMap::new();
        for (item_id, labels) in &self.labels {
            let Some(&value) = labels.values.get(&metric.name) else {
                continue;
            };
            let is_of_turn =
                metric.level == Level::Turn && !matches!(labels.subject, Subject::Session(_));
            let given = by_turn
                .entry(is_of_turn.then_some(item_id))
                .or_insert(Given {
                    item_id,
                    subject: &labels.subject,
                    first_row: labels.row_number,
                    values: Vec::new(),
                });
            if let (Some(first_row), Some(row)) = (given.first_row, labels.row_number)
                && given.values.iter().any(|earlier| *earlier != value)
            {
                return Err(FaultKind::BadRequest.because(format!(
                    "rows {first_row} and {row} give one {} different values of {}. Keep one",
                    metric.level.noun(),
                    metric.name
                )));
            }
            given.values.push(value);
        }
        Ok(by_turn.into_values().collect())
    }

    /// Returns the verdicts that a label is compared with. A label on a whole call's trace, or on a
    /// session, is about all of its turns.
    fn verdicts(&self, level: Level, item_id: &ItemId, subject: &Subject) -> Vec<&StoredResult> {
        let conversation = &self.conversation;
        if level == Level::Session {
            return conversation.verdict.iter().collect();
        }
        let turns = conversation.turns.iter().filter(|turn| match subject {
            Subject::Item(_) => turn.item_id == *item_id,
            Subject::Trace(id) => turn.trace_id == *id,
            Subject::Session(_) => true,
        });
        turns.filter_map(|turn| turn.verdict.as_ref()).collect()
    }
}

impl Calibration {
    /// Returns whether no label could be compared with a score.
    pub fn is_empty(&self) -> bool {
        self.metrics.is_empty()
    }

    pub fn describe(&self) -> String {
        let subject = match &self.run_id {
            Some(id) => format!("Run {id}"),
            None => format!("{} runs", self.runs.len()),
        };
        format!(
            "{subject}: the judge against the labels, with 95% intervals. Bias is the judge minus the \
             labels.\n\n{}\n{}{}\nLabels with no verdict to compare: {}",
            agreement_table(&self.metrics),
            self.describe_means(),
            disagreements::describe(&self.disagreements),
            self.unpaired_labels
        )
    }

    fn describe_means(&self) -> String {
        if self.means.values().all(|means| means.corrected.is_none()) {
            return "No mean is corrected, because that needs labels on a random sample of one run. \
                    `af-evaluator label` draws one.\n".to_owned();
        }
        let mut rows = Vec::new();
        for name in in_metric_order(self.means.keys()) {
            let means = &self.means[name];
            rows.push([
                Metric::title_of(name).to_owned(),
                means.judge.to_string(),
                or_dash(means.corrected),
            ]);
        }
        table(
            ["METRIC", "THE JUDGE'S MEAN", "CORRECTED BY THE LABELS"],
            rows,
        )
    }
}
