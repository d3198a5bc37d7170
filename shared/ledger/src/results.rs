//! Verdicts: one row for each judged turn and one for each session, scored or not.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use af_model::fault::Result;
use af_model::question::Slot;
use af_model::run::Stage;
use af_model::spend::{Spend, Usage};
use af_model::text::clip;
use af_model::verdict::{JUDGE_SCORE, Judgement, Level, METRICS, Metric, Outcome, Verdict};
use af_model::window::Time;
use chrono::Utc;
use serde_json::json;

use crate::db::{Db, values};
use crate::driver::{self, Error, Value};
use crate::items::{batch_bounds, item_id, run_bounds};
use crate::{Ledger, Run, events, sql};

/// Sorts after every scored result's rank.
pub(crate) const UNSCORED_RANK: u32 = 9999;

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
    pub intent: Option<String>,
    pub channel: Option<String>,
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
    pub async fn scored(
        &self,
        run_id: &str,
        after: Option<&str>,
        limit: u64,
    ) -> Result<Vec<Scored>> {
        let values = values![
            after.unwrap_or(run_id),
            &item_id(run_id, 9_999_999, 0),
            limit
        ];
        let read = |mut row: driver::Row| {
            let (result_id, trace_id, session_id, at, environment) = (
                row.text(),
                row.maybe_text(),
                row.text(),
                row.time()?,
                row.maybe_text(),
            );
            Ok(row
                .json::<Judgement>()?
                .and_then(Judgement::verdict)
                .map(|verdict| Scored {
                    result_id,
                    trace_id,
                    session_id,
                    at,
                    environment,
                    verdict,
                }))
        };
        self.call(move |db| {
            Ok(db
                .all(sql::SCORED_RESULTS, &values, read)?
                .into_iter()
                .flatten()
                .collect())
        })
        .await
    }

    pub async fn recorded(&self, run_id: &str, batch: u32) -> Result<HashMap<Slot, Recorded>> {
        let bounds = batch_bounds(run_id, batch);
        let read = |mut row: driver::Row| {
            let id = row.text();
            let mut parts = id.rsplit('-');
            let level = if parts.next() == Some("S") {
                Level::Session
            } else {
                Level::Turn
            };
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
        self.call(move |db| {
            Ok(db
                .all(sql::BATCH_RESULTS, &bounds, read)?
                .into_iter()
                .flatten()
                .collect())
        })
        .await
    }

    /// Stores verdicts. One that is scored already for the same prompt stays, so that two workers agree.
    pub async fn record(&self, run: &Run, batch: u32, results: Vec<NewResult>) -> Result<()> {
        let place = Place {
            run_id: run.id.clone(),
            agent_id: run.agent_id.clone(),
            attempt: run.attempt,
            batch,
        };
        self.call(
            move |db| match db.transaction(|db| place.write(db, &results)) {
                Err(Error::Duplicate) => results.chunks(1).try_for_each(|one| {
                    match db.transaction(|db| place.write(db, one)) {
                        Err(Error::Duplicate) => Ok(()),
                        other => other,
                    }
                }),
                other => other,
            },
        )
        .await
    }

    /// Adds to the run's bill. It is kept apart from the verdicts, since one that is replaced was still paid for.
    pub async fn add_spend(
        &self,
        run_id: &str,
        batch: u32,
        Spend { usage, cost }: Spend,
    ) -> Result<()> {
        let id = format!("{run_id}-{batch:07}-{:016x}", fastrand::u64(..));
        let Usage {
            calls,
            prompt_tokens,
            cached_tokens,
            completion_tokens,
        } = usage;
        let values = values![
            &id,
            run_id,
            calls,
            prompt_tokens,
            cached_tokens,
            completion_tokens,
            cost,
            Utc::now()
        ];
        self.call(move |db| match db.execute(sql::INSERT_SPEND, &values) {
            Ok(_) | Err(Error::Duplicate) => Ok(()),
            Err(error) => Err(error),
        })
        .await
    }

    /// What all the run's attempts have used.
    pub async fn spend(&self, run_id: &str) -> Result<Spend> {
        let bounds = run_bounds(run_id);
        let read = |mut row: driver::Row| {
            let [calls, prompt_tokens, cached_tokens, completion_tokens] =
                std::array::from_fn(|_| row.whole());
            let cost = row.maybe_number().map(|cost| (cost * 1e8).round() / 1e8);
            Ok(Spend {
                usage: Usage {
                    calls,
                    prompt_tokens,
                    cached_tokens,
                    completion_tokens,
                },
                cost,
            })
        };
        self.call(move |db| Ok(db.one(sql::SPEND, &bounds, read)?.unwrap_or_default()))
            .await
    }
}

/// Reads a column for each of `metrics`, and then the one that holds the team's own.
pub(crate) fn read_scores(
    row: &mut driver::Row,
    metrics: &[Metric],
) -> driver::Result<Vec<(Cow<'static, str>, f64)>> {
    let mut scores: Vec<_> = metrics
        .iter()
        .filter_map(|metric| Some((metric.name.clone(), row.maybe_number()?)))
        .collect();
    scores.extend(row.json::<BTreeMap<Cow<str>, f64>>()?.into_iter().flatten());
    Ok(scores)
}

pub(crate) fn rank_prefix(level: Level) -> &'static str {
    if level == Level::Turn { "T" } else { "S" }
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
        let outdated = results
            .iter()
            .map(|result| values![&self.result_id(result.slot), &result.prompt_digest]);
        db.batch(sql::DELETE_OUTDATED_RESULT, outdated)?;
        db.batch(
            sql::INSERT_RESULT,
            results.iter().map(|result| self.row(result)),
        )?;

        let mut items = Vec::new();
        for result in results {
            let is_turn = result.slot.level == Level::Turn;
            let problem = match &result.judgement.outcome {
                Outcome::Scored(_) => None,
                Outcome::Unscored { reason, detail } => Some(format!("{reason}: {detail}")),
            };
            if let Some(problem) = &problem {
                let stage = if is_turn {
                    Stage::ItemFailed
                } else {
                    Stage::SessionJudgeFailed
                };
                let about = json!({"trace_id": is_turn.then_some(&result.trace_id), "session_id": result.session_id});
                events::insert(db, &self.run_id, stage, problem, &about)?;
            }
            if is_turn {
                let status = if problem.is_none() {
                    "COMPLETED"
                } else {
                    "FAILED"
                };
                items.push(values![
                    status,
                    result.judgement.usage.calls.max(1),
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
        let scores = METRICS.iter().map(|metric| {
            verdict
                .and_then(|verdict| verdict.scores.get(&*metric.name).copied())
                .into()
        });
        let is_own =
            |(name, _): &(&String, &f64)| METRICS.iter().all(|metric| metric.name != **name);
        let own: BTreeMap<_, _> = verdict
            .iter()
            .flat_map(|verdict| &verdict.scores)
            .filter(is_own)
            .collect();
        let rank = verdict.map_or(UNSCORED_RANK, |verdict| {
            (verdict.goodness() * 1000.0).round() as u32
        });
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
            result.judgement.mode.as_str(),
            &format!(
                "{}{rank:04}-{:07}-{:07}",
                rank_prefix(level),
                self.batch,
                result.slot.position
            ),
            result.intent.as_ref().map(|intent| clip(intent, 256)),
            result.channel.as_ref().map(|channel| clip(channel, 64)),
            (!own.is_empty()).then(|| Value::json(&own)),
            // The Python evaluator's readers know judgeScore under this name too.
            verdict.and_then(|verdict| verdict.scores.get(JUDGE_SCORE).copied()),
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
        format!("{}-{}", self.item_id(slot), rank_prefix(slot.level))
    }
}
