//! The run table.

use af_model::fault::Result;
use af_model::index::Collection;
use af_model::run::{AuditStage, Kind, Plan, Stage, Status};
use af_model::summary::Summary;
use af_model::window::Time;
use chrono::Utc;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::db::{Db, values};
use crate::driver::{self, Error, Row, Value};
use crate::{Ledger, events, sql};

#[derive(Clone, Debug, PartialEq)]
pub struct Run {
    pub id: String,
    pub agent_id: String,
    pub source: String,
    pub period_start: Time,
    pub period_end: Time,
    pub status: Status,
    /// As of its last stop. [`Ledger::counts`] has those of a run in progress.
    pub counts: Counts,
    /// How many times it has been resumed.
    pub attempt: u64,
    pub sessions: u64,
    /// Set once the sample is frozen.
    pub batches: Option<u32>,
    /// It failed in a way that resuming cannot mend.
    pub abandoned: bool,
    pub created_at: Time,
    pub heartbeat_at: Option<Time>,
    /// Set once its file is published, or once it is judged if it has no file.
    pub finished_at: Option<Time>,
    /// The last stage that the audit step dealt with.
    pub audit_stage: Option<AuditStage>,
    /// How many failures the audit has reported.
    pub audit_round: u64,
    /// The last result whose scores Langfuse has taken.
    pub scores_sent_to: Option<String>,
    pub output: Option<Output>,
    /// Why it failed; on a finished run, why its audit is missing.
    pub error: Option<String>,
    /// `None` for a run that another program wrote.
    pub plan: Option<Plan>,
    pub collection: Option<Collection>,
    /// Set while its verdicts are fit to publish.
    pub summary: Option<Summary>,
}

/// A run's turns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub total: u64,
    /// Scored, or skipped for want of an answer.
    pub processed: u64,
    pub failed: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Output {
    pub file: String,
    pub uploaded_to: Option<String>,
}

impl Run {
    /// Its summary, or an empty one that only defines its metrics.
    pub fn summary_or_blank(&self) -> Summary {
        let own_metrics = self
            .plan
            .iter()
            .flat_map(|plan| plan.own_metrics.clone())
            .collect();
        self.summary.clone().unwrap_or(Summary {
            own_metrics,
            ..Summary::default()
        })
    }

    pub fn is_nightly(&self) -> bool {
        self.plan
            .as_ref()
            .is_some_and(|plan| plan.kind == Kind::Nightly)
    }

    /// Of an agent's runs for one day, the greatest by this stands for it: a nightly one before a trial, and then the latest.
    pub fn claim_to_its_day(&self) -> (bool, Time) {
        (self.plan.is_none() || self.is_nightly(), self.created_at)
    }

    fn read(mut row: Row) -> driver::Result<Self> {
        Ok(Self {
            id: row.text(),
            agent_id: row.text(),
            source: row.text(),
            period_start: row.time()?,
            period_end: row.time()?,
            status: row.parsed()?,
            counts: Counts {
                total: row.whole(),
                processed: row.whole(),
                failed: row.whole(),
            },
            attempt: row.whole(),
            sessions: row.whole(),
            batches: row.maybe_whole().map(|batches| batches as u32),
            abandoned: row.whole() != 0,
            created_at: row.time()?,
            heartbeat_at: row.maybe_time(),
            finished_at: row.maybe_time(),
            audit_stage: row.maybe_parsed()?,
            audit_round: row.whole(),
            scores_sent_to: row.maybe_text(),
            output: match (row.maybe_text(), row.maybe_text()) {
                (Some(file), uploaded_to) => Some(Output { file, uploaded_to }),
                (None, _) => None,
            },
            error: row.maybe_text(),
            plan: row.json()?,
            collection: row.json()?,
            summary: row.json()?,
        })
    }
}

impl Ledger {
    pub async fn run(&self, run_id: &str) -> Result<Option<Run>> {
        let values = values![run_id];
        self.call(move |db| db.one(sql::RUN, &values, Run::read))
            .await
    }

    /// Newest first: of one agent or of all, and from the start or from after another run.
    pub async fn recent_runs(
        &self,
        agent_id: Option<&str>,
        after: Option<&Run>,
        limit: u64,
    ) -> Result<Vec<Run>> {
        let (time, id) = after.map_or((Utc::now() + chrono::Days::new(1), " "), |run| {
            (run.created_at, &run.id)
        });
        let values = values![
            agent_id.is_some(),
            agent_id.unwrap_or("-"),
            time,
            time,
            id,
            limit
        ];
        self.call(move |db| db.all(sql::RUNS_BEFORE, &values, Run::read))
            .await
    }

    /// The runs whose periods begin from `start` up to `end`, in that order.
    pub async fn runs_between(
        &self,
        agent_id: Option<&str>,
        start: Time,
        end: Time,
    ) -> Result<Vec<Run>> {
        let values = values![start, end, agent_id.is_some(), agent_id.unwrap_or("-")];
        self.call(move |db| db.all(sql::RUNS_BETWEEN, &values, Run::read))
            .await
    }

    /// Each agent that has a run, with the start of its latest nightly run's period, or else of any run's.
    pub async fn agents(&self) -> Result<Vec<(String, Time)>> {
        self.call(|db| {
            db.all(sql::AGENTS, values![], |mut row| {
                let (agent_id, nightly) = (row.text(), row.maybe_time());
                Ok((agent_id, nightly.unwrap_or(row.time()?)))
            })
        })
        .await
    }

    /// Creates a run that stands for no day. Doing it again changes nothing.
    pub async fn create_run(&self, run_id: &str, plan: &Plan) -> Result<()> {
        let (run_id, plan) = (run_id.to_owned(), plan.clone());
        self.call(
            move |db| match db.transaction(|db| insert(db, &run_id, &plan)) {
                Err(Error::Duplicate) => Ok(()),
                other => other,
            },
        )
        .await
    }

    /// Starts the run's next attempt. Of several callers that saw the same attempt, one does.
    pub async fn reopen(&self, run: &Run) -> Result<()> {
        let (run_id, attempt, now) = (run.id.clone(), run.attempt, Utc::now());
        self.call(move |db| {
            db.transaction(|db| {
                match db.execute(sql::REOPEN_RUN, values![now, now, &run_id, attempt])? {
                    0 => Ok(()),
                    _ => events::insert(
                        db,
                        &run_id,
                        Stage::RunResumed,
                        "Resumed",
                        &json!({"retry_count": attempt + 1}),
                    ),
                }
            })
        })
        .await
    }

    pub async fn heartbeat(&self, run_id: &str) -> Result<()> {
        self.change(sql::HEARTBEAT, values![Utc::now(), run_id])
            .await
    }

    /// Records a failure, unless the run is over. `abandon` makes the next plan start a new run.
    pub async fn fail(&self, run_id: &str, message: &str, abandon: bool) -> Result<()> {
        let (run_id, message) = (run_id.to_owned(), message.to_owned());
        self.call(move |db| db.transaction(|db| fail(db, &run_id, &message, abandon)))
            .await
    }

    pub async fn set_summary(&self, run_id: &str, summary: Option<&Summary>) -> Result<()> {
        self.change(sql::SET_SUMMARY, values![summary.map(Value::json), run_id])
            .await
    }

    pub async fn finish(
        &self,
        run_id: &str,
        status: Status,
        output: Option<&Output>,
    ) -> Result<()> {
        let (file, uploaded_to) = (
            output.map(|out| &out.file),
            output.and_then(|out| out.uploaded_to.as_ref()),
        );
        let values = values![
            status.as_str(),
            file,
            uploaded_to,
            Utc::now(),
            Utc::now(),
            run_id
        ];
        let run_id = run_id.to_owned();
        self.call(move |db| {
            db.transaction(|db| {
                db.execute(sql::FINISH_RUN, &values)
                    .and_then(|_| store_counts(db, &run_id))
            })
        })
        .await
    }

    pub async fn set_audit(&self, run_id: &str, stage: AuditStage, round: u64) -> Result<()> {
        self.change(sql::SET_AUDIT, values![stage.as_str(), round, run_id])
            .await
    }

    pub async fn set_scores_sent(&self, run_id: &str, last_result_id: &str) -> Result<()> {
        self.change(sql::SET_SCORES_SENT, values![last_result_id, run_id])
            .await
    }

    /// Sets or clears the message of a finished run.
    pub async fn set_warning(&self, run_id: &str, warning: Option<&str>) -> Result<()> {
        self.change(sql::SET_WARNING, values![warning, run_id])
            .await
    }

    /// The run's counts as they stand now.
    pub async fn counts(&self, run: &Run) -> Result<Counts> {
        if run.status != Status::Running {
            return Ok(run.counts);
        }
        let run_id = run.id.clone();
        self.call(move |db| count_items(db, &run_id)).await
    }

    pub(crate) async fn change(&self, statement: &'static str, values: Vec<Value>) -> Result<()> {
        self.call(move |db| db.execute(statement, &values).map(drop))
            .await
    }
}

pub(crate) fn insert(db: &mut Db, run_id: &str, plan: &Plan) -> driver::Result<()> {
    let (now, window) = (Utc::now(), plan.window);
    let run = values![
        run_id,
        &plan.agent_id,
        plan.source.as_str(),
        window.start,
        window.end,
        now,
        now,
        now,
        Value::json(plan)
    ];
    db.execute(sql::INSERT_RUN, run)?;
    let message = format!(
        "Created a {} run of {} for {}",
        plan.kind, plan.agent_id, plan.day
    );
    events::insert(db, run_id, Stage::RunCreated, &message, &json!(plan))
}

pub(crate) fn fail(db: &mut Db, run_id: &str, message: &str, abandon: bool) -> driver::Result<()> {
    // Batches that run side by side meet the same outage; it is one failure.
    let known = db
        .one(sql::RUN, values![run_id], Run::read)?
        .is_some_and(|run| run.status == Status::Failed);
    if (abandon || !known)
        && db.execute(sql::FAIL_RUN, values![abandon, Utc::now(), message, run_id])? > 0
    {
        events::insert(db, run_id, Stage::Failed, message, &json!({}))?;
    }
    store_counts(db, run_id)
}

/// Counts are always derived from rows, so that repeating a step cannot double them.
fn count_items(db: &mut Db, run_id: &str) -> driver::Result<Counts> {
    let mut counts = Counts::default();
    for (status, count) in db.all(sql::ITEM_COUNTS, values![run_id], |mut row| {
        Ok((row.text(), row.whole()))
    })? {
        counts.total += count;
        match status.as_str() {
            "COMPLETED" | "SKIPPED" => counts.processed += count,
            "FAILED" => counts.failed += count,
            _ => {}
        }
    }
    Ok(counts)
}

fn store_counts(db: &mut Db, run_id: &str) -> driver::Result<()> {
    let counts = count_items(db, run_id)?;
    db.execute(
        sql::SET_COUNTS,
        values![counts.processed, counts.failed, run_id],
    )
    .map(drop)
}
