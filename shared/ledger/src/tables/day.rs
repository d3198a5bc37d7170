//! The day table. A row is one agent's day: its current run, its file's name, and who may work on
//! it.
//!
//! It uses optimistic locking. A change names the revision that it saw, so of two runners that
//! race, one loses and looks again.

use af_db::ColumnType::{Integer, Text, Time as TimeColumn};
use af_db::{Connection, Error, Params, Row, params};
use af_model::fault::Result;
use af_model::ids::RunId;
use af_model::run::catch_up::StartedDay;
use af_model::run::{AuditStage, Failure, LEASE, Plan};
use af_model::time::Time;
use chrono::{NaiveDate, Utc};

use super::{run, run_row};
use crate::Ledger;
use crate::schema::{ID, Table};

pub static TABLE: Table = Table {
    name: "DAY",
    primary_key: Some("AGENT_ID, RUN_DAY"),
    columns: &[
        ("AGENT_ID", Text(128)),
        ("RUN_DAY", Text(10)),
        ("RUN_ID", ID),
        ("FILE_NAME", Text(256)),
        ("OWNER_ID", Text(512)),
        ("LEASE_UNTIL", TimeColumn),
        ("REVISION", Integer),
        ("CREATED_AT", TimeColumn),
        ("NOTIFIED_STATE", ID),
    ],
    indexes: &[],
};

/// An agent's day, as it was when it was read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DayRecord {
    /// The day's current run.
    pub run_id: RunId,
    /// The file's name. It is reserved before the first upload, and kept after that, because the
    /// file may exist.
    pub file_name: Option<String>,
    /// The process or execution that last took the day.
    pub owner: String,
    /// When that owner's lease ends, unless it has released the day.
    pub lease_until: Option<Time>,
    /// When the day's first run began.
    pub first_started_at: Time,
    revision: u64,
}

/// A runner's bid for a day.
#[derive(Clone, Debug)]
pub struct DayClaim {
    /// The day as the runner saw it, or `None` if it had no row.
    pub seen: Option<DayRecord>,
    /// The run that is to be the day's.
    pub run_id: RunId,
    /// That run's plan, which names the agent and the day.
    pub plan: Plan,
    /// The process or execution that makes the bid.
    pub owner: String,
    /// When its night began.
    pub started_at: Time,
}

impl Ledger {
    /// Returns an agent's day, if it has ever had a nightly run.
    pub async fn day(&self, agent_id: &str, day: NaiveDate) -> Result<Option<DayRecord>> {
        let select = "SELECT * FROM @DAY WHERE AGENT_ID = $agent_id AND RUN_DAY = $run_day";
        let params = params![agent_id = agent_id, run_day = day.to_string()];
        Ok(self.query(select, params, read).await?.pop())
    }

    /// Returns the state of the day that the last digest told of, if any did.
    pub async fn notified_state(&self, agent_id: &str, day: NaiveDate) -> Result<Option<String>> {
        let select =
            "SELECT NOTIFIED_STATE FROM @DAY WHERE AGENT_ID = $agent_id AND RUN_DAY = $run_day";
        let params = params![agent_id = agent_id, run_day = day.to_string()];
        let states = self.query(select, params, |row| row.get("NOTIFIED_STATE"));
        Ok(states.await?.pop().flatten())
    }

    /// Records that a digest has told of this state of the day. It is no bid for the day, so the
    /// revision stays.
    pub async fn set_notified_state(
        &self,
        agent_id: &str,
        day: NaiveDate,
        state: &str,
    ) -> Result<()> {
        let update = "UPDATE @DAY SET NOTIFIED_STATE = $state
            WHERE AGENT_ID = $agent_id AND RUN_DAY = $run_day";
        let params = params![
            state = state,
            agent_id = agent_id,
            run_day = day.to_string()
        ];
        self.execute(update, params).await
    }

    /// Returns each of the agent's days that has had a nightly run.
    pub async fn started_days(&self, agent_id: &str) -> Result<Vec<StartedDay>> {
        let select = "SELECT d.RUN_DAY, d.FILE_NAME, r.AUDIT_STAGE, r.SCORES_PENDING,
                r.PROBLEMS_PENDING
            FROM @DAY d JOIN @RUN r ON r.RUN_ID = d.RUN_ID WHERE d.AGENT_ID = $agent_id";
        self.query(select, params![agent_id = agent_id], read_started_day)
            .await
    }

    /// Gives the day to the claim's run and owner, and returns whether it did. It does not if the
    /// day has changed since it was seen.
    ///
    /// A run that is not the day's current one is created, and supersedes that one.
    pub async fn claim_day(&self, claim: DayClaim) -> Result<bool> {
        self.db
            .call(move |connection| {
                match connection.transaction(|connection| take(connection, &claim)) {
                    Err(Error::Duplicate) => Ok(false),
                    outcome => outcome,
                }
            })
            .await
    }

    /// Gives `owner` a lease on the day from `now`, and returns whether it did. It does not if the
    /// day has changed since it was `seen`.
    pub async fn renew_lease(
        &self,
        seen: &DayRecord,
        plan: &Plan,
        owner: &str,
        now: Time,
    ) -> Result<bool> {
        let params = lease_params(seen, &seen.run_id, plan, owner, now);
        self.db
            .call(move |connection| Ok(connection.execute(SET_LEASE, &params)? > 0))
            .await
    }

    /// Ends `owner`'s lease, so that another runner can have the day at once.
    pub async fn release_day(&self, plan: &Plan, owner: &str) -> Result<()> {
        let update = "UPDATE @DAY SET LEASE_UNTIL = NULL, REVISION = REVISION + 1
            WHERE AGENT_ID = $agent_id AND RUN_DAY = $run_day AND OWNER_ID = $owner";
        self.execute(update, key_params(plan).and(params![owner = owner]))
            .await
    }
}

const SET_LEASE: &str = "UPDATE @DAY
    SET RUN_ID = $run_id, OWNER_ID = $owner, LEASE_UNTIL = $until:time, REVISION = REVISION + 1
    WHERE AGENT_ID = $agent_id AND RUN_DAY = $run_day AND REVISION = $revision";

fn key_params(plan: &Plan) -> Params {
    params![agent_id = &plan.agent_id, run_day = plan.day.to_string()]
}

fn lease_params(seen: &DayRecord, run_id: &RunId, plan: &Plan, owner: &str, now: Time) -> Params {
    let lease = params![
        run_id = run_id,
        owner = owner,
        until = now + LEASE,
        revision = seen.revision
    ];
    key_params(plan).and(lease)
}

fn take(connection: &mut Connection, claim: &DayClaim) -> af_db::Result<bool> {
    let DayClaim {
        run_id,
        plan,
        owner,
        ..
    } = claim;
    let now = Utc::now();
    let Some(seen) = &claim.seen else {
        let row = params![
            run_id = run_id,
            owner_id = owner,
            lease_until = now + LEASE,
            revision = 0,
            created_at = claim.started_at,
        ];
        TABLE.insert(connection, [key_params(plan).and(row)])?;
        run::insert(connection, run_id, plan, owner)?;
        return Ok(true);
    };

    if connection.execute(SET_LEASE, lease_params(seen, run_id, plan, owner, now))? == 0 {
        return Ok(false);
    }
    if seen.run_id == *run_id {
        run::replace_plan(connection, run_id, plan)?;
    } else {
        run::fail(connection, &seen.run_id, &Failure::superseded_by(run_id))?;
        run::insert(connection, run_id, plan, owner)?;
    }
    Ok(true)
}

fn read_started_day(row: &Row) -> af_db::Result<StartedDay> {
    let has_audit_trace = row.parse_optional("AUDIT_STAGE")? == Some(AuditStage::Completed);
    let has_pending_problems = row.get::<Option<u64>>("PROBLEMS_PENDING")? == Some(1);
    Ok(StartedDay {
        day: row.parse("RUN_DAY")?,
        has_file: row.get::<Option<String>>("FILE_NAME")?.is_some(),
        is_done: has_audit_trace && !run_row::has_pending_scores(row)? && !has_pending_problems,
    })
}

fn read(row: &Row) -> af_db::Result<DayRecord> {
    Ok(DayRecord {
        run_id: row.parse("RUN_ID")?,
        file_name: row.get("FILE_NAME")?,
        owner: row.get("OWNER_ID")?,
        lease_until: row.get("LEASE_UNTIL")?,
        first_started_at: row.get("CREATED_AT")?,
        revision: row.get("REVISION")?,
    })
}
