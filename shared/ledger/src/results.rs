//! Verdicts: one row for each judged turn and one for each session, scored or not.

use std::collections::HashMap;
use std::sync::Arc;

use af_model::fault::Result;
use af_model::run::Stage;
use af_model::summary::Summary;
use af_model::text::clip;
use af_model::verdict::{Judgement, Level, METRICS, Outcome, Verdict};
use af_model::window::Time;
use chrono::Utc;
use serde_json::json;

use crate::db::{Db, values};
use crate::driver::{self, Error, Value};
use crate::items::{batch_bounds, item_id};
use crate::{Ledger, Run, events, runs, sql};

/// What a verdict is about: a turn of a batch, or the session that starts with that turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Slot {
    pub level: Level,
    pub position: usize,
}

/// What decides whether a stored verdict can stand.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Recorded {
    pub prompt_digest: String,
    pub scored: bool,
    /// The run's attempt in which it was asked for.
    pub attempt: u64,
}

#[derive(Clone, Debug)]
pub struct NewResult {
    pub slot: Slot,
    pub trace_id: String,
    pub session_id: String,
    pub model: Arc<str>,
    /// Of the model and the rubric. A file must come from one judge.
    pub judge_digest: Arc<str>,
    /// Of the judge and the conversation that it was shown.
    pub prompt_digest: String,
    pub judgement: Judgement,
}

/// A verdict, with what a score in Langfuse needs.
#[derive(Clone, Debug, PartialEq)]
pub struct Scored {
    pub result_id: String,
    /// `None` for a session's verdict.
    pub trace_id: Option<String>,
    pub session_id: String,
    /// The time of the turn, or of the session's first.
    pub at: Time,
    pub environment: Option<String>,
    pub verdict: Verdict,
}

impl Ledger {
    /// The run's next `limit` scored results after the one named.
    pub async fn scored(&self, run_id: &str, after: Option<&str>, limit: u64) -> Result<Vec<Scored>> {
        let values = values![after.unwrap_or(run_id), &item_id(run_id, 9_999_999, 0), limit];
        let read = |mut row: driver::Row| {
            let (result_id, trace_id, session_id, at, environment) =
                (row.text(), row.maybe_text(), row.text(), row.time()?, row.maybe_text());
            Ok(row.json::<Judgement>()?.and_then(Judgement::verdict).map(|verdict| Scored {
                result_id,
                trace_id,
                session_id,
                at,
                environment,
                verdict,
            }))
        };
        self.call(move |db| Ok(db.all(sql::SCORED_RESULTS, &values, read)?.into_iter().flatten().collect()))
            .await
    }

    pub async fn recorded(&self, run_id: &str, batch: u32) -> Result<HashMap<Slot, Recorded>> {
        let bounds = batch_bounds(run_id, batch);
        let read = |mut row: driver::Row| {
            let id = row.text();
            let mut parts = id.rsplit('-');
            let level = if parts.next() == Some("S") { Level::Session } else { Level::Turn };
            let slot = parts
                .next()
                .and_then(|position| position.parse().ok())
                .map(|position| Slot { level, position });
            Ok(slot.zip(Some(Recorded {
                prompt_digest: row.text(),
                scored: row.maybe_text().is_none(),
                attempt: row.whole(),
            })))
        };
        self.call(move |db| Ok(db.all(sql::BATCH_RESULTS, &bounds, read)?.into_iter().flatten().collect()))
            .await
    }

    /// Stores verdicts. One that is scored already for the same prompt stays, so that two workers agree.
    pub async fn record(&self, run: &Run, batch: u32, results: Vec<NewResult>) -> Result<()> {
        let place =
            Place { run_id: run.id.clone(), agent_id: run.agent_id.clone(), attempt: run.attempt, batch };
        self.call(move |db| match db.transaction(|db| place.write(db, &results)) {
            Err(Error::Duplicate) => {
                results.chunks(1).try_for_each(|one| match db.transaction(|db| place.write(db, one)) {
                    Err(Error::Duplicate) => Ok(()),
                    other => other,
                })
            }
            other => other,
        })
        .await
    }

    /// The run's totals, derived from its rows.
    pub async fn summarize(&self, run: &Run) -> Result<Summary> {
        let (run_id, sessions) = (run.id.clone(), run.sessions);
        self.call(move |db| {
            let items = runs::tally(db, &run_id)?;
            let skipped =
                db.all(sql::SKIP_REASONS, values![&run_id], |mut row| Ok((row.text(), row.whole())))?;
            let mut summary = Summary {
                turns: items.total,
                scored_turns: items.completed,
                unscored_turns: items.failed,
                skipped_turns: items.skipped,
                sessions,
                zero_filled_rows: db
                    .one(sql::ZERO_FILLED_ROWS, values![&run_id], |mut row| Ok(row.whole()))?
                    .unwrap_or(0),
                reasons: skipped.into_iter().collect(),
                ..Summary::default()
            };
            db.each(sql::RESULT_TOTALS, values![&run_id], |mut row| {
                let (level, reason, count) = (row.parsed::<Level>()?, row.maybe_text(), row.whole());
                let sessions = if level == Level::Session { count } else { 0 };
                if let Some(reason) = reason {
                    summary.unscored_sessions += sessions;
                    *summary.reasons.entry(reason).or_default() += count;
                } else {
                    summary.scored_sessions += sessions;
                    // Six decimals hide the noise of summing in floating point.
                    let means = METRICS
                        .iter()
                        .filter_map(|m| Some((m.name.to_owned(), (row.maybe_number()? * 1e6).round() / 1e6)));
                    summary.means.extend(means);
                }
                Ok(())
            })?;
            Ok(summary)
        })
        .await
    }

    /// Whether the run's turns, or its sessions, were scored under more than one rubric or model.
    pub async fn mixes_judges(&self, run_id: &str) -> Result<bool> {
        let values = values![run_id];
        self.call(move |db| {
            Ok(db.all(sql::JUDGES, &values, |mut row| Ok(row.whole()))?.iter().any(|judges| *judges > 1))
        })
        .await
    }
}

/// The batch that verdicts are written to.
struct Place {
    run_id: String,
    agent_id: String,
    attempt: u64,
    batch: u32,
}

impl Place {
    fn write(&self, db: &mut Db, results: &[NewResult]) -> driver::Result<()> {
        let outdated =
            results.iter().map(|result| values![&self.result_id(result.slot), &result.prompt_digest]);
        db.batch(sql::DELETE_OUTDATED_RESULT, outdated)?;
        db.batch(sql::INSERT_RESULT, results.iter().map(|result| self.row(result)))?;

        let mut items = Vec::new();
        for result in results {
            let is_turn = result.slot.level == Level::Turn;
            let problem = match &result.judgement.outcome {
                Outcome::Scored(_) => None,
                Outcome::Unscored { reason, detail } => Some(format!("{reason}: {detail}")),
            };
            if let Some(problem) = &problem {
                let stage = if is_turn { Stage::ItemFailed } else { Stage::SessionJudgeFailed };
                let about =
                    json!({"trace_id": is_turn.then_some(&result.trace_id), "session_id": result.session_id});
                events::insert(db, &self.run_id, stage, problem, &about)?;
            }
            if is_turn {
                let status = if problem.is_none() { "COMPLETED" } else { "FAILED" };
                items.push(values![
                    status,
                    result.judgement.usage.calls,
                    Utc::now(),
                    problem.as_ref(),
                    &self.item_id(result.slot)
                ]);
            }
        }
        db.batch(sql::FINISH_ITEM, items)
    }

    fn row(&self, result: &NewResult) -> Vec<Value> {
        let (verdict, unscored) = match &result.judgement.outcome {
            Outcome::Scored(verdict) => (Some(verdict), None),
            Outcome::Unscored { reason, .. } => (None, Some(reason.as_str())),
        };
        let level = result.slot.level;
        let scores = METRICS
            .iter()
            .map(|metric| verdict.and_then(|verdict| verdict.scores.get(metric.name).copied()).into());
        let rest = values![
            &self.result_id(result.slot),
            &self.run_id,
            &self.item_id(result.slot),
            (level == Level::Turn).then_some(&result.trace_id),
            &result.session_id,
            &self.agent_id,
            level.judge_name(),
            level.as_str(),
            unscored,
            clip(&result.model, 512),
            &*result.judge_digest,
            &result.prompt_digest,
            self.attempt,
            Utc::now(),
            verdict.map(|verdict| &verdict.rationale),
            Value::json(&result.judgement),
        ];
        scores.chain(rest).collect()
    }

    fn item_id(&self, slot: Slot) -> String {
        item_id(&self.run_id, self.batch, slot.position)
    }

    fn result_id(&self, slot: Slot) -> String {
        format!("{}-{}", self.item_id(slot), if slot.level == Level::Turn { "T" } else { "S" })
    }
}
