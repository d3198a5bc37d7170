//! One row for each agent and day: its current run, its file's name, and who may work on it.
//!
//! A change names the revision that it saw, so that of two runners that race, one loses and looks again.

use af_model::fault::{Fault, FaultKind, Result};
use af_model::run::Plan;
use af_model::window::Time;
use chrono::{NaiveDate, TimeDelta, Utc};

use crate::db::{Db, values};
use crate::driver::{self, Error, Value};
use crate::{Ledger, presence, runs, sql};

/// How long a runner that has gone silent keeps its day.
pub const LEASE: TimeDelta = TimeDelta::minutes(5);
/// A lease younger than this is not renewed, so that many workers do not queue for one row.
const FRESH: TimeDelta = TimeDelta::seconds(20);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Day {
    pub run_id: String,
    /// Set before the first upload. From then on the day's file may exist, so its name cannot change.
    pub file_name: Option<String>,
    pub owner: String,
    /// `None` once the owner has let go.
    pub lease_until: Option<Time>,
    revision: u64,
    pub first_started_at: Time,
}

impl Ledger {
    pub async fn day(&self, agent_id: &str, day: NaiveDate) -> Result<Option<Day>> {
        let values = values![agent_id, &day.to_string()];
        self.call(move |db| {
            db.one(sql::DAY, &values, |mut row| {
                Ok(Day {
                    run_id: row.text(),
                    file_name: row.maybe_text(),
                    owner: row.text(),
                    lease_until: row.maybe_time(),
                    revision: row.whole(),
                    first_started_at: row.time()?,
                })
            })
        })
        .await
    }

    /// The days in `[from, until)` whose file or audit is still owed, oldest first.
    pub async fn unfinished_days(
        &self,
        agent_id: &str,
        from: NaiveDate,
        until: NaiveDate,
    ) -> Result<Vec<NaiveDate>> {
        let values = values![agent_id, &from.to_string(), &until.to_string()];
        self.call(move |db| db.all(sql::UNFINISHED_DAYS, &values, |mut row| row.parsed()))
            .await
    }

    /// Whether a runner other than `owner` is at work on the day. One on this machine is seen directly,
    /// so a killed run restarts at once; any other is trusted until its lease ends.
    pub fn is_held_by_another(&self, day: &Day, owner: &str, now: Time) -> bool {
        let alive =
            |until: Time| presence::is_alive(&self.owners, &day.owner).unwrap_or(until > now);
        day.owner != owner && day.lease_until.is_some_and(alive)
    }

    /// Makes `run_id` the day's run and `owner` its runner, if the day is still as `seen`. A new run is created,
    /// and an unfinished one that it replaces is abandoned. `started` is kept if this is the day's first run.
    pub async fn claim(
        &self,
        seen: Option<&Day>,
        run_id: &str,
        plan: &Plan,
        owner: &str,
        started: Time,
    ) -> Result<bool> {
        let (seen, run_id, plan, owner) = (
            seen.cloned(),
            run_id.to_owned(),
            plan.clone(),
            owner.to_owned(),
        );
        let claim = move |db: &mut Db| {
            let now = Utc::now();
            let Some(day) = &seen else {
                let day = values![
                    &run_id,
                    &owner,
                    now + LEASE,
                    &plan.agent_id,
                    &plan.day.to_string(),
                    started
                ];
                db.execute(sql::INSERT_DAY, day)?;
                return runs::insert(db, &run_id, &plan).map(|()| true);
            };
            if !take(db, day, &run_id, &plan, &owner, now)? {
                return Ok(false);
            }
            if day.run_id == run_id {
                db.execute(sql::REPLAN_RUN, values![Value::json(&plan), &run_id])?;
            } else {
                runs::fail(db, &day.run_id, &superseded(&run_id).message, true)?;
                runs::insert(db, &run_id, &plan)?;
            }
            Ok(true)
        };
        self.call(move |db| match db.transaction(&claim) {
            Err(Error::Duplicate) => Ok(false),
            other => other,
        })
        .await
    }

    /// Renews `owner`'s lease on the run's day, taking it if it is free.
    pub async fn hold(&self, run_id: &str, plan: &Plan, owner: &str, now: Time) -> Result<()> {
        loop {
            let day = self.day(&plan.agent_id, plan.day).await?;
            let day = day.ok_or_else(|| {
                FaultKind::StartAnew.because("the ledger has been reset. Run the day again")
            })?;
            if day.run_id != run_id {
                return Err(superseded(&day.run_id));
            }
            if self.is_held_by_another(&day, owner, now) {
                return Err(
                    FaultKind::Busy.because(format!("another runner is at work on run {run_id}"))
                );
            }
            if day.owner == owner
                && day
                    .lease_until
                    .is_some_and(|until| until > now + LEASE - FRESH)
            {
                return Ok(());
            }
            let (run_id, plan, owner) = (run_id.to_owned(), plan.clone(), owner.to_owned());
            if self
                .call(move |db| take(db, &day, &run_id, &plan, &owner, now))
                .await?
            {
                return Ok(());
            }
        }
    }

    /// Lets another runner have the day at once.
    pub async fn release(&self, plan: &Plan, owner: &str) -> Result<()> {
        self.change(
            sql::RELEASE_DAY,
            values![&plan.agent_id, &plan.day.to_string(), owner],
        )
        .await
    }

    /// Two days' names share a date when `daysBack` has been changed.
    pub async fn is_another_days_file(&self, plan: &Plan, file_name: &str) -> Result<bool> {
        let values = values![&plan.agent_id, file_name, &plan.day.to_string()];
        self.call(move |db| Ok(db.one(sql::DAYS_WITH_FILE, &values, |_| Ok(()))?.is_some()))
            .await
    }

    /// Notes that the day's file is about to exist under this name.
    pub async fn fix_file_name(&self, run_id: &str, plan: &Plan, file_name: &str) -> Result<()> {
        self.change(
            sql::FIX_FILE_NAME,
            values![file_name, &plan.agent_id, &plan.day.to_string(), run_id],
        )
        .await
    }
}

fn take(
    db: &mut Db,
    seen: &Day,
    run_id: &str,
    plan: &Plan,
    owner: &str,
    now: Time,
) -> driver::Result<bool> {
    let values = values![
        run_id,
        owner,
        now + LEASE,
        &plan.agent_id,
        &plan.day.to_string(),
        seen.revision
    ];
    Ok(db.execute(sql::TAKE_DAY, values)? > 0)
}

fn superseded(by: &str) -> Fault {
    FaultKind::Superseded.because(format!("superseded by run {by}"))
}
