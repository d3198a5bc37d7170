//! The run table. A row is one agent's window, judged once.

use af_db::ColumnType::{Integer, LongText, Text, Time as TimeColumn};
use af_db::{Connection, Row, ignore_duplicate, params};
use af_formats::ToStored;
use af_model::analysis::Summary;
use af_model::fault::Result;
use af_model::ids::{ResultId, RunId};
use af_model::run::{
    AuditStage, EventKind, Failure, ItemCounts, Plan, PublishedFile, RowCount, Run, RunStatus,
    Sample, StoredRun,
};
use af_model::time::{Time, Window};
use chrono::{NaiveDate, Utc};
use serde_json::json;

use super::{event, item, run_row};
use crate::Ledger;
use crate::columns::json;
use crate::schema::{ID, Table};

pub static TABLE: Table = Table {
    name: "RUN",
    primary_key: Some("RUN_ID"),
    columns: &[
        ("RUN_ID", ID),
        ("AGENT_ID", Text(128)),
        ("SOURCE", Text(64)),
        ("PERIOD_START", TimeColumn),
        ("PERIOD_END", TimeColumn),
        ("STATUS", Text(32)),
        ("TOTAL_ITEMS", Integer),
        ("PROCESSED_ITEMS", Integer),
        ("FAILED_ITEMS", Integer),
        ("RETRY_COUNT", Integer),
        ("LAST_HEARTBEAT_AT", TimeColumn),
        ("CREATED_AT", TimeColumn),
        ("UPDATED_AT", TimeColumn),
        ("TOTAL_SESSIONS", Integer),
        ("TOTAL_BATCHES", Integer),
        ("ABANDONED", Integer),
        ("FINISHED_AT", TimeColumn),
        ("AUDIT_STAGE", Text(32)),
        ("AUDIT_ROUND", Integer),
        ("SCORES_SENT_TO", ID),
        ("PURGED_AT", TimeColumn),
        // The process or execution that last took the run up.
        ("RUNNER_ID", Text(512)),
        ("FAULT_KIND", Text(32)),
        ("PROBLEMS_PENDING", Integer),
        ("OUTPUT_FILE", Text(2000)),
        ("UPLOADED_TO", Text(2000)),
        // The runner that has planned the run, until a step begins to work on it.
        ("QUEUED_BY", Text(512)),
        ("SCORES_PENDING", Integer),
        ("TRACES_AT_START", Integer),
        ("OBSERVATIONS_AT_START", Integer),
        ("ERROR_MESSAGE", LongText),
        ("PLAN_JSON", LongText),
        ("COLLECTION_JSON", LongText),
        ("SUMMARY_JSON", LongText),
    ],
    indexes: &[
        ("RUN_IX", "CREATED_AT"),
        ("RUN_DAY_IX", "PERIOD_START, AGENT_ID"),
        ("RUN_QUEUE_IX", "QUEUED_BY"),
    ],
};

/// An agent that has runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AgentActivity {
    /// The agent's id.
    pub agent_id: String,
    /// The start of the latest period that it has a nightly run for, or else any run.
    pub latest_period_start: Time,
    /// The first day that it has a nightly run for.
    pub first_nightly_day: Option<NaiveDate>,
}

impl Ledger {
    /// Returns a run, if the ledger has it.
    pub async fn run(&self, run_id: &RunId) -> Result<Option<StoredRun>> {
        let select = "SELECT * FROM @RUN WHERE RUN_ID = $run_id";
        let mut found = self
            .query(select, params![run_id = run_id], run_row::read)
            .await?;
        Ok(found.pop())
    }

    /// Returns at most `limit` runs of one agent or of all, newest first. With `after`, the list
    /// starts after that run.
    pub async fn recent_runs(
        &self,
        agent_id: Option<&str>,
        after: Option<&StoredRun>,
        limit: u64,
    ) -> Result<Vec<StoredRun>> {
        let mut select = "SELECT * FROM @RUN WHERE 1 = 1".to_owned();
        if agent_id.is_some() {
            select += " AND AGENT_ID = $agent_id";
        }
        if after.is_some() {
            select += " AND (CREATED_AT < $created_at:time
                OR CREATED_AT = $created_at:time AND RUN_ID > $run_id)";
        }
        select += " ORDER BY CREATED_AT DESC, RUN_ID $limit:rows";
        let params = params![
            agent_id = agent_id,
            created_at = after.map(StoredRun::created_at),
            run_id = after.map(StoredRun::id),
            limit = limit,
        ];
        self.query(select, params, run_row::read).await
    }

    /// Returns the runs of one agent or of all whose periods begin in `window`, oldest first.
    pub async fn runs_in(&self, agent_id: Option<&str>, window: Window) -> Result<Vec<StoredRun>> {
        let mut select =
            "SELECT * FROM @RUN WHERE PERIOD_START >= $start:time AND PERIOD_START < $end:time"
                .to_owned();
        if agent_id.is_some() {
            select += " AND AGENT_ID = $agent_id";
        }
        select += " ORDER BY PERIOD_START, CREATED_AT";
        let params = params![start = window.start, end = window.end, agent_id = agent_id];
        self.query(select, params, run_row::read).await
    }

    /// Returns the runs that began after `time` and whose periods begin in `window`, oldest first.
    pub async fn runs_begun_after(&self, time: Time, window: Window) -> Result<Vec<StoredRun>> {
        let select = "SELECT * FROM @RUN
            WHERE PERIOD_START >= $start:time AND PERIOD_START < $end:time
                AND CREATED_AT > $after:time
            ORDER BY CREATED_AT";
        let params = params![start = window.start, end = window.end, after = time];
        self.query(select, params, run_row::read).await
    }

    /// Returns each agent that has a run, by id.
    pub async fn agents(&self) -> Result<Vec<AgentActivity>> {
        let select = "SELECT r.AGENT_ID, MAX(r.PERIOD_START) AS LATEST,
                MAX(CASE WHEN d.RUN_ID IS NOT NULL THEN r.PERIOD_START END) AS LATEST_NIGHTLY,
                MIN(d.RUN_DAY) AS FIRST_NIGHTLY_DAY
            FROM @RUN r LEFT JOIN @DAY d ON d.RUN_ID = r.RUN_ID
            WHERE r.AGENT_ID IS NOT NULL GROUP BY r.AGENT_ID ORDER BY r.AGENT_ID";
        self.query(select, params![], read_agent).await
    }

    /// Creates a trial or a manual run, queued by `owner`. Doing it again changes nothing.
    pub async fn create_run(&self, run_id: &RunId, plan: &Plan, owner: &str) -> Result<()> {
        let run_id = run_id.clone();
        let plan = plan.clone();
        let owner = owner.to_owned();
        let create = move |connection: &mut Connection| insert(connection, &run_id, &plan, &owner);
        self.db
            .call(move |connection| ignore_duplicate(connection.transaction(&create)))
            .await
    }

    /// Starts the run's next attempt, queued by `owner`. Of several callers that saw the same
    /// attempt, only one does.
    pub async fn reopen(&self, run: &Run, owner: &str) -> Result<()> {
        let update = "UPDATE @RUN
            SET STATUS = 'RUNNING', ERROR_MESSAGE = NULL, RETRY_COUNT = RETRY_COUNT + 1,
                QUEUED_BY = $owner, RUNNER_ID = $owner, LAST_HEARTBEAT_AT = $now:time,
                UPDATED_AT = $now:time
            WHERE RUN_ID = $run_id AND RETRY_COUNT = $attempt AND FINISHED_AT IS NULL
                AND ABANDONED = 0";
        let params = params![
            owner = owner,
            now = Utc::now(),
            run_id = &run.id,
            attempt = run.attempt
        ];
        let run_id = run.id.clone();
        let details = json!({"retry_count": run.attempt + 1});
        let reopen = move |connection: &mut Connection| {
            if connection.execute(update, &params)? == 0 {
                return Ok(());
            }
            event::insert(
                connection,
                &run_id,
                EventKind::RunResumed,
                "Resumed",
                &details,
            )
        };
        self.db
            .call(move |connection| connection.transaction(&reopen))
            .await
    }

    /// Shows that `owner` is alive and at work on the run. That also counts for the runs that it
    /// has queued, which no step is looking after yet.
    pub async fn heartbeat(&self, run_id: &RunId, owner: &str) -> Result<()> {
        let update = "UPDATE @RUN
            SET LAST_HEARTBEAT_AT = $now:time, RUNNER_ID = $owner,
                QUEUED_BY = CASE WHEN RUN_ID <> $run_id THEN QUEUED_BY END
            WHERE RUN_ID = $run_id OR QUEUED_BY = $owner";
        self.execute(
            update,
            params![now = Utc::now(), run_id = run_id, owner = owner],
        )
        .await
    }

    /// Records a failure, unless the run is finished or has failed for good.
    pub async fn fail(&self, run_id: &RunId, failure: Failure) -> Result<()> {
        let run_id = run_id.clone();
        let record = move |connection: &mut Connection| fail(connection, &run_id, &failure);
        self.db
            .call(move |connection| connection.transaction(&record))
            .await
    }

    /// Stores the summary of a run that is good enough to publish, or takes it back.
    pub async fn set_summary(&self, run_id: &RunId, summary: Option<&Summary>) -> Result<()> {
        let update = "UPDATE @RUN SET SUMMARY_JSON = $summary WHERE RUN_ID = $run_id AND FINISHED_AT IS NULL";
        let summary = summary.map(json::write).transpose()?;
        self.execute(update, params![summary = summary, run_id = run_id])
            .await
    }

    /// Marks the run as finished, with its file if it has one. Only the first call counts.
    pub async fn finish(
        &self,
        run_id: &RunId,
        summary: &Summary,
        file: Option<&PublishedFile>,
    ) -> Result<()> {
        let update = "UPDATE @RUN
            SET STATUS = $status, ERROR_MESSAGE = NULL, QUEUED_BY = NULL, OUTPUT_FILE = $file,
                UPLOADED_TO = $uploaded_to, FINISHED_AT = $now:time, UPDATED_AT = $now:time,
                PROBLEMS_PENDING = 1, SUMMARY_JSON = $summary
            WHERE RUN_ID = $run_id AND FINISHED_AT IS NULL";
        let params = params![
            status = RunStatus::on_finishing(summary).as_str(),
            file = file.map(|file| &file.file),
            uploaded_to = file.and_then(|file| file.uploaded_to.as_ref()),
            now = Utc::now(),
            summary = json::write(summary)?,
            run_id = run_id,
        ];
        let run_id = run_id.clone();
        let finish = move |connection: &mut Connection| {
            connection.execute(update, &params)?;
            store_counts(connection, &run_id)
        };
        self.db
            .call(move |connection| connection.transaction(&finish))
            .await
    }

    /// Records the last stage that the audit step dealt with, and the failures reported so far.
    pub async fn set_audit(&self, run_id: &RunId, stage: AuditStage, round: u64) -> Result<()> {
        let update =
            "UPDATE @RUN SET AUDIT_STAGE = $stage, AUDIT_ROUND = $round WHERE RUN_ID = $run_id";
        self.execute(
            update,
            params![stage = stage.as_str(), round = round, run_id = run_id],
        )
        .await
    }

    /// Records that Langfuse has accepted the scores of every result of the run up to `last`.
    pub async fn set_scores_sent(&self, last: &ResultId) -> Result<()> {
        let update = "UPDATE @RUN SET SCORES_SENT_TO = $last WHERE RUN_ID = $run_id";
        self.execute(update, params![last = last, run_id = last.item.run()])
            .await
    }

    /// Records whether the run has scores that Langfuse is still to get.
    pub async fn set_scores_pending(&self, run_id: &RunId, are_pending: bool) -> Result<()> {
        let update = "UPDATE @RUN SET SCORES_PENDING = $are_pending WHERE RUN_ID = $run_id";
        self.execute(update, params![are_pending = are_pending, run_id = run_id])
            .await
    }

    /// Records how much Langfuse holds of the run's day, before that is indexed.
    pub async fn set_rows_at_start(&self, run_id: &RunId, count: RowCount) -> Result<()> {
        let update = "UPDATE @RUN
            SET TRACES_AT_START = $traces, OBSERVATIONS_AT_START = $observations
            WHERE RUN_ID = $run_id";
        let (traces, observations) = match count {
            RowCount::Traces(traces) => (Some(traces), None),
            RowCount::Observations(observations) => (None, Some(observations)),
        };
        let params = params![
            traces = traces,
            observations = observations,
            run_id = run_id
        ];
        self.execute(update, params).await
    }

    /// Sets or clears the warning of a finished run.
    pub async fn set_warning(&self, run_id: &RunId, warning: Option<&str>) -> Result<()> {
        let update = "UPDATE @RUN SET ERROR_MESSAGE = $warning
            WHERE RUN_ID = $run_id AND FINISHED_AT IS NOT NULL";
        self.execute(update, params![warning = warning, run_id = run_id])
            .await
    }
}

fn read_agent(row: &Row) -> af_db::Result<AgentActivity> {
    let latest_nightly: Option<Time> = row.get("LATEST_NIGHTLY")?;
    Ok(AgentActivity {
        agent_id: row.get("AGENT_ID")?,
        latest_period_start: latest_nightly.unwrap_or(row.get("LATEST")?),
        first_nightly_day: row.parse_optional("FIRST_NIGHTLY_DAY")?,
    })
}

pub fn read_counts(row: &Row) -> af_db::Result<ItemCounts> {
    Ok(ItemCounts {
        total: row.get("TOTAL_ITEMS")?,
        processed: row.get("PROCESSED_ITEMS")?,
        failed: row.get("FAILED_ITEMS")?,
    })
}

pub fn insert(
    connection: &mut Connection,
    run_id: &RunId,
    plan: &Plan,
    owner: &str,
) -> af_db::Result<()> {
    let now = Utc::now();
    let row = params![
        run_id = run_id,
        agent_id = &plan.agent_id,
        source = plan.source.as_str(),
        // A run of a whole file is listed under the day on which it was made.
        period_start = plan.period().map_or(now, |period| period.start),
        period_end = plan.window.end,
        status = RunStatus::Running.as_str(),
        total_items = 0,
        processed_items = 0,
        failed_items = 0,
        retry_count = 0,
        abandoned = false,
        audit_round = 0,
        queued_by = owner,
        runner_id = owner,
        last_heartbeat_at = now,
        created_at = now,
        updated_at = now,
        plan_json = json::write(plan)?,
    ];
    TABLE.insert(connection, [row])?;
    let message = format!(
        "Created a {} run of {} for {}",
        plan.kind, plan.agent_id, plan.day
    );
    let mut details = json!(plan.to_stored());
    details["window"] = json!(plan.period());
    event::insert(
        connection,
        run_id,
        EventKind::RunCreated,
        &message,
        &details,
    )
}

/// Replaces the plan of an unfinished run, whose delivery can change when it is resumed.
pub fn replace_plan(connection: &mut Connection, run_id: &RunId, plan: &Plan) -> af_db::Result<()> {
    let update = "UPDATE @RUN SET PLAN_JSON = $plan WHERE RUN_ID = $run_id AND FINISHED_AT IS NULL";
    connection.execute(update, params![plan = json::write(plan)?, run_id = run_id])?;
    Ok(())
}

/// Stores the run's sample, and returns whether it had none.
pub fn set_sample(
    connection: &mut Connection,
    run_id: &RunId,
    sample: &Sample,
    turns: u64,
) -> af_db::Result<bool> {
    let update = "UPDATE @RUN
        SET TOTAL_ITEMS = $turns, TOTAL_SESSIONS = $sessions, TOTAL_BATCHES = $batches,
            COLLECTION_JSON = $collection
        WHERE RUN_ID = $run_id AND TOTAL_BATCHES IS NULL";
    let params = params![
        turns = turns,
        sessions = sample.sessions,
        batches = u64::from(sample.batches),
        collection = json::write(&sample.collection)?,
        run_id = run_id,
    ];
    Ok(connection.execute(update, params)? > 0)
}

pub fn fail(connection: &mut Connection, run_id: &RunId, failure: &Failure) -> af_db::Result<()> {
    if mark_failed(connection, run_id, failure)? {
        event::insert(
            connection,
            run_id,
            EventKind::Failed,
            &failure.message,
            &json!({}),
        )?;
    }
    store_counts(connection, run_id)
}

/// Returns whether the failure is new. Batches that run side by side meet the same outage, which is
/// one failure, so only a permanent failure replaces an earlier one.
pub fn mark_failed(
    connection: &mut Connection,
    run_id: &RunId,
    failure: &Failure,
) -> af_db::Result<bool> {
    let update = "UPDATE @RUN
        SET STATUS = 'FAILED', ABANDONED = $is_permanent, QUEUED_BY = NULL, UPDATED_AT = $now:time,
            FAULT_KIND = $kind, ERROR_MESSAGE = $message
        WHERE RUN_ID = $run_id AND FINISHED_AT IS NULL AND ABANDONED = 0
            AND (STATUS <> 'FAILED' OR $is_permanent = 1)";
    let params = params![
        is_permanent = !failure.is_resumable,
        now = Utc::now(),
        kind = failure.kind.map(|kind| kind.as_str()),
        message = &failure.message,
        run_id = run_id,
    ];
    Ok(connection.execute(update, params)? > 0)
}

/// The counts are always derived from the items, so that repeating a step cannot double them.
fn store_counts(connection: &mut Connection, run_id: &RunId) -> af_db::Result<()> {
    let counts = item::count(connection, run_id)?;
    let update = "UPDATE @RUN SET PROCESSED_ITEMS = $processed, FAILED_ITEMS = $failed WHERE RUN_ID = $run_id";
    let params = params![
        processed = counts.processed,
        failed = counts.failed,
        run_id = run_id
    ];
    connection.execute(update, params)?;
    Ok(())
}
