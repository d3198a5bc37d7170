//! The result table. A row is the judge's verdict on a turn or a session, whether scored or not.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use af_db::ColumnType::{Integer, LongText, Number, Text, Time as TimeColumn};
use af_db::{Connection, Error, Params, Row, ignore_duplicate, params};
use af_model::conversation::{DimensionValues, Level};
use af_model::fault::Result;
use af_model::ids::{BatchId, ResultId, RunId};
use af_model::judging::{Judgement, MAX_SENTENCE_BYTES, Outcome, Scores, Verdict};
use af_model::run::{EventKind, Run};
use af_model::text::clip;
use af_model::time::Time;
use chrono::Utc;
use serde_json::json;

use super::{event, item};
use crate::columns::dimensions::{CHANNEL_BYTES, INTENT_BYTES, SHARED_COLUMN_BYTES};
use crate::columns::{diagnosis, dimensions, json, range_params, rank, scores};
use crate::schema::{ID, Table};
use crate::{Ledger, Origin};

const MAX_MODEL_BYTES: usize = 512;
/// A summary lists at most this many of the judge's models, whatever a gateway calls them.
const MAX_MODELS_COUNTED: u64 = 10;

pub static TABLE: Table = Table {
    name: "RESULT",
    primary_key: Some("RESULT_ID"),
    columns: &[
        ("RESULT_ID", ID),
        ("RUN_ID", ID),
        ("ITEM_ID", ID),
        ("TRACE_ID", Text(256)),
        ("SESSION_ID", Text(256)),
        ("AGENT_ID", Text(128)),
        ("JUDGE_NAME", Text(128)),
        ("JUDGE_TYPE", Text(32)),
        ("SCORE", Number),
        ("JUDGE_SCORE", Number),
        ("ACCURACY_SCORE", Number),
        ("ALUCINATION_SCORE", Number),
        ("INFERRED_CSI_SCORE", Number),
        ("RESOLUTION", Number),
        ("CONVERSATION_PRECISION", Number),
        ("CREATED_AT", TimeColumn),
        ("UNSCORED_REASON", Text(32)),
        ("JUDGE_MODEL", Text(MAX_MODEL_BYTES)),
        ("JUDGE_DIGEST", ID),
        ("PROMPT_DIGEST", ID),
        ("RUN_ATTEMPT", Integer),
        ("JUDGE_MODE", Text(16)),
        ("RANK_KEY", Text(32)),
        ("INTENT", Text(INTENT_BYTES)),
        ("CHANNEL", Text(CHANNEL_BYTES)),
        ("OWN_SCORES", Text(1000)),
        ("OTHER_DIMENSIONS", Text(SHARED_COLUMN_BYTES)),
        ("IS_BLIND", Integer),
        ("CUT_CHARS", Integer),
        // Later runs find the verdict by this. It is NULL if they may not reuse it.
        ("REUSE_KEY", ID),
        ("IS_REUSED", Integer),
        ("SAVED_TOKENS", Integer),
        ("PROBLEM_KIND", Text(32)),
        ("PROBLEM", Text(MAX_SENTENCE_BYTES)),
        ("REPLY_MODEL", Text(MAX_MODEL_BYTES)),
        ("RATIONALE", LongText),
        ("RESULT_JSON", LongText),
    ],
    indexes: &[
        ("RESULT_RANK_IX", "RUN_ID, RANK_KEY, INTENT, CHANNEL"),
        ("RESULT_REUSE_IX", "REUSE_KEY, CREATED_AT"),
    ],
};

/// A verdict that is to be stored.
#[derive(Clone, Debug)]
pub struct NewResult {
    /// The turn or session that it is about.
    pub id: ResultId,
    /// The trace of the turn, or of the session's first turn.
    pub trace_id: String,
    /// The session's id, as the source spells it.
    pub session_id: String,
    /// The dimensions of the turn or the session.
    pub dimensions: DimensionValues,
    /// The judge's model.
    pub model: Arc<str>,
    /// A digest of everything but the conversation that decides a verdict. A file must come from
    /// one judge.
    pub judge_digest: Arc<str>,
    /// A digest of the model, its parameters and the whole prompt.
    pub prompt_digest: String,
    /// Whether something that the agent knew was never recorded.
    pub is_blind: bool,
    /// Whether it comes from an earlier run, or can serve a later one.
    pub origin: Origin,
    /// The verdict, or the reason why there is none.
    pub judgement: Judgement,
}

/// What decides whether a stored verdict has to be asked for again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RecordedVerdict {
    /// The [`NewResult::judge_digest`] that it was stored with.
    pub judge_digest: String,
    /// The [`NewResult::prompt_digest`] that it was stored with.
    pub prompt_digest: String,
    /// Whether it has scores.
    pub is_scored: bool,
    /// Whether it was taken from an earlier run.
    pub is_reused: bool,
    /// The attempt at the run in which it was asked for.
    pub attempt: u64,
}

/// A scored verdict, with what a score in Langfuse needs.
#[derive(Clone, Debug, PartialEq)]
pub struct ScoredResult {
    /// The result's id.
    pub id: ResultId,
    /// The turn's trace. A session's verdict has none.
    pub trace_id: Option<String>,
    /// The session's id, as the source spells it.
    pub session_id: String,
    /// The time of the turn, or of the session's first turn.
    pub at: Time,
    /// The trace's environment in Langfuse.
    pub environment: Option<String>,
    /// The scores and the rationale.
    pub verdict: Verdict,
}

/// The number of turns that were scored, and that were not, in one attempt at a run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AttemptCounts {
    /// The turns that are scored, in this attempt or an earlier one.
    pub scored: u64,
    /// The turns that this attempt left unscored.
    pub unscored: u64,
}

impl Ledger {
    /// Stores verdicts. One that is already scored for the same prompt stays, so that two workers
    /// agree.
    pub async fn record(&self, run: &Run, results: Vec<NewResult>) -> Result<()> {
        let run = run.clone();
        self.db
            .call(move |connection| {
                let all_at_once =
                    connection.transaction(|connection| write(connection, &run, &results));
                if !matches!(all_at_once, Err(Error::Duplicate)) {
                    return all_at_once;
                }
                for one in results.chunks(1) {
                    ignore_duplicate(
                        connection.transaction(|connection| write(connection, &run, one)),
                    )?;
                }
                Ok(())
            })
            .await
    }

    /// Deletes verdicts that the run should not have.
    pub async fn delete_results(&self, ids: Vec<ResultId>) -> Result<()> {
        let delete = "DELETE FROM @RESULT WHERE RESULT_ID = $id";
        self.db
            .call(move |connection| {
                connection.execute_many(delete, ids.iter().map(|id| params![id = id]))
            })
            .await
    }

    /// Returns the verdicts that a batch has.
    pub async fn recorded(&self, batch: &BatchId) -> Result<HashMap<ResultId, RecordedVerdict>> {
        let select = "SELECT RESULT_ID, JUDGE_DIGEST, PROMPT_DIGEST, UNSCORED_REASON, RUN_ATTEMPT,
                IS_REUSED
            FROM @RESULT WHERE RESULT_ID > $after AND RESULT_ID < $before";
        let recorded = self
            .query(select, range_params(batch.range()), read_recorded)
            .await?;
        Ok(recorded.into_iter().collect())
    }

    /// Counts the run's scored turns, and those that its present attempt left unscored.
    pub async fn count_attempt(&self, run: &Run) -> Result<AttemptCounts> {
        let select = "SELECT COUNT(CASE WHEN UNSCORED_REASON IS NULL THEN 1 END) AS SCORED,
                COUNT(CASE WHEN UNSCORED_REASON IS NOT NULL AND RUN_ATTEMPT >= $attempt THEN 1 END)
                    AS UNSCORED
            FROM @RESULT WHERE RESULT_ID > $after AND RESULT_ID < $before AND JUDGE_TYPE = $level";
        let params = params![attempt = run.attempt, level = Level::Turn.as_str()];
        let params = params.and(range_params(run.id.batches_range()));
        let read = |row: &Row| {
            Ok(AttemptCounts {
                scored: row.get("SCORED")?,
                unscored: row.get("UNSCORED")?,
            })
        };
        Ok(self
            .query(select, params, read)
            .await?
            .pop()
            .unwrap_or_default())
    }

    /// Returns the run's next `limit` scored results, in the order of their ids.
    pub async fn scored_results(
        &self,
        run_id: &RunId,
        after: Option<&ResultId>,
        limit: u64,
    ) -> Result<Vec<ScoredResult>> {
        let select = format!(
            "SELECT r.RESULT_ID, r.TRACE_ID, r.SESSION_ID, i.TURN_AT, i.ENVIRONMENT, {},
                r.PROBLEM_KIND, r.PROBLEM, r.RATIONALE
            FROM @RESULT r JOIN @ITEM i ON i.ITEM_ID = r.ITEM_ID
            WHERE r.RESULT_ID > $after AND r.RESULT_ID < $before AND r.UNSCORED_REASON IS NULL
            ORDER BY r.RESULT_ID $limit:rows",
            scores::select_all("r")
        );
        let mut range = run_id.batches_range();
        if let Some(after) = after {
            range.after = after.to_string();
        }
        self.query(
            select,
            range_params(range).and(params![limit = limit]),
            read_scored,
        )
        .await
    }

    /// Returns the digest of each level's judge, or `None` if either level had more than one.
    pub async fn judge_digests(&self, run_id: &RunId) -> Result<Option<BTreeMap<Level, String>>> {
        let select = "SELECT JUDGE_TYPE, JUDGE_DIGEST FROM @RESULT
            WHERE RESULT_ID > $after AND RESULT_ID < $before
            GROUP BY JUDGE_TYPE, JUDGE_DIGEST ORDER BY JUDGE_TYPE";
        let range = range_params(run_id.batches_range());
        let read = |row: &Row| {
            Ok((
                row.parse::<Level>("JUDGE_TYPE")?,
                row.get::<String>("JUDGE_DIGEST")?,
            ))
        };
        let judges = self
            .db
            .long_read(move |connection| connection.all(select, &range, read))
            .await?;
        if judges.windows(2).any(|pair| pair[0].0 == pair[1].0) {
            return Ok(None);
        }
        Ok(Some(judges.into_iter().collect()))
    }

    /// Counts the run's scored verdicts by the model that the provider's reply named.
    pub async fn judge_models(&self, run_id: &RunId) -> Result<BTreeMap<String, u64>> {
        let select = "SELECT REPLY_MODEL, COUNT(*) AS VERDICTS FROM @RESULT
            WHERE RESULT_ID > $after AND RESULT_ID < $before
                AND REPLY_MODEL IS NOT NULL AND UNSCORED_REASON IS NULL
            GROUP BY REPLY_MODEL ORDER BY VERDICTS DESC, REPLY_MODEL $limit:rows";
        let params = range_params(run_id.batches_range()).and(params![limit = MAX_MODELS_COUNTED]);
        let read = |row: &Row| Ok((row.get("REPLY_MODEL")?, row.get("VERDICTS")?));
        let counts = self
            .db
            .long_read(move |connection| connection.all(select, &params, read))
            .await?;
        Ok(counts.into_iter().collect())
    }
}

fn write(connection: &mut Connection, run: &Run, results: &[NewResult]) -> af_db::Result<()> {
    let delete_outdated = "DELETE FROM @RESULT
        WHERE RESULT_ID = $id AND (PROMPT_DIGEST <> $prompt_digest OR JUDGE_DIGEST <> $judge_digest
            OR UNSCORED_REASON IS NOT NULL OR IS_REUSED = 1)";
    let keys = results.iter().map(|result| {
        params![
            id = &result.id,
            prompt_digest = &result.prompt_digest,
            judge_digest = &*result.judge_digest
        ]
    });
    connection.execute_many(delete_outdated, keys)?;

    let rows = results.iter().map(|result| row(run, result));
    TABLE.insert(connection, rows.collect::<af_db::Result<Vec<_>>>()?)?;

    for result in results {
        log_if_unscored(connection, &run.id, result)?;
    }
    let of_turns = results
        .iter()
        .filter(|result| result.id.level == Level::Turn);
    item::mark_judged(
        connection,
        of_turns.map(|result| (&result.id.item, &result.judgement)),
    )
}

fn log_if_unscored(
    connection: &mut Connection,
    run_id: &RunId,
    result: &NewResult,
) -> af_db::Result<()> {
    let Some(problem) = result.judgement.outcome.problem() else {
        return Ok(());
    };
    let kind = match result.id.level {
        Level::Turn => EventKind::ItemFailed,
        Level::Session => EventKind::SessionJudgeFailed,
    };
    let details = json!({"trace_id": own_trace(result), "session_id": result.session_id});
    event::insert(connection, run_id, kind, &problem, &details)
}

/// Returns the trace of a turn's verdict. A session's verdict belongs to no single trace.
fn own_trace(result: &NewResult) -> Option<&String> {
    (result.id.level == Level::Turn).then_some(&result.trace_id)
}

fn row(run: &Run, result: &NewResult) -> af_db::Result<Params> {
    let level = result.id.level;
    let verdict = result.judgement.outcome.verdict();
    let unscored_reason = match &result.judgement.outcome {
        Outcome::Scored(_) => None,
        Outcome::Unscored { reason, .. } => Some(reason.as_str()),
    };
    let reply_model = result.judgement.reply_model.as_deref();
    let reply_model = reply_model.filter(|model| !model.is_empty());
    let row = params![
        result_id = &result.id,
        run_id = &run.id,
        item_id = &result.id.item,
        trace_id = own_trace(result),
        session_id = &result.session_id,
        agent_id = &run.plan.agent_id,
        judge_name = level.judge_name(),
        judge_type = level.as_str(),
        created_at = Utc::now(),
        unscored_reason = unscored_reason,
        judge_model = clip(&result.model, MAX_MODEL_BYTES),
        reply_model = reply_model.map(|model| clip(model, MAX_MODEL_BYTES)),
        judge_digest = &*result.judge_digest,
        prompt_digest = &result.prompt_digest,
        run_attempt = run.attempt,
        judge_mode = result.judgement.mode.as_str(),
        is_blind = result.is_blind,
        cut_chars = result.judgement.cut_chars as u64,
        reuse_key = result.origin.reuse_key(),
        is_reused = matches!(result.origin, Origin::Reused { .. }),
        saved_tokens = result.origin.saved_tokens(),
        rank_key = rank::key(&result.id, verdict),
        rationale = verdict.map(|verdict| &verdict.rationale),
        result_json = json::write(&result.judgement)?,
    ];
    let row = row.and(diagnosis::write(verdict.map(|verdict| &verdict.diagnosis)));
    let no_scores = Scores::new();
    let scores = scores::write(verdict.map_or(&no_scores, |verdict| &verdict.scores))?;
    Ok(row.and(scores).and(dimensions::write(&result.dimensions)?))
}

fn read_recorded(row: &Row) -> af_db::Result<(ResultId, RecordedVerdict)> {
    let recorded = RecordedVerdict {
        judge_digest: row.get("JUDGE_DIGEST")?,
        prompt_digest: row.get("PROMPT_DIGEST")?,
        is_scored: row.get::<Option<String>>("UNSCORED_REASON")?.is_none(),
        is_reused: row.get::<Option<bool>>("IS_REUSED")? == Some(true),
        attempt: row.get("RUN_ATTEMPT")?,
    };
    Ok((row.parse("RESULT_ID")?, recorded))
}

fn read_scored(row: &Row) -> af_db::Result<ScoredResult> {
    Ok(ScoredResult {
        id: row.parse("RESULT_ID")?,
        trace_id: row.get("TRACE_ID")?,
        session_id: row.get("SESSION_ID")?,
        at: row.get("TURN_AT")?,
        environment: row.get("ENVIRONMENT")?,
        verdict: Verdict {
            categories: Default::default(),
            scores: scores::read_all(row)?,
            rationale: row.text_or_empty("RATIONALE")?.to_owned(),
            diagnosis: diagnosis::read(row)?,
        },
    })
}
