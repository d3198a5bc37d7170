//! Retention: removes what was said, and keeps the scores.

use af_model::fault::Result;
use af_model::window::Time;
use chrono::Utc;

use crate::db::values;
use crate::{Ledger, schema, sql};

impl Ledger {
    /// Purges the runs that began, or whose periods ended, before `cutoff`, and returns their ids. An unfinished one could not go on
    /// without its text, so it is closed, and its day starts anew if it is run again. One at work is left for later.
    pub async fn purge(&self, cutoff: Time) -> Result<Vec<String>> {
        let quiet_since = Utc::now() - crate::LEASE;
        let due = self
            .call(move |db| {
                db.all(
                    sql::RUNS_TO_PURGE,
                    values![cutoff, cutoff, quiet_since],
                    |mut row| Ok(row.text()),
                )
            })
            .await?;
        for run_id in due.clone() {
            self.call(move |db| {
                db.transaction(|db| {
                    db.execute(
                        sql::FAIL_RUN,
                        values![
                            true,
                            Utc::now(),
                            "its text was purged before it finished. Run the day again",
                            &run_id
                        ],
                    )?;
                    let has_reasoning = schema::columns(db, "RESULT")?
                        .iter()
                        .any(|name| name == "REASONING");
                    sql::PURGE
                        .into_iter()
                        .chain(has_reasoning.then_some(sql::PURGE_PYTHON_REASONING))
                        .try_for_each(|statement| {
                            db.execute(statement, values![&run_id]).map(drop)
                        })?;
                    db.execute(sql::SET_PURGED, values![Utc::now(), &run_id])
                })
            })
            .await?;
        }
        if !due.is_empty() {
            self.call(|db| {
                db.driver
                    .dialect()
                    .erase_freed
                    .iter()
                    .try_for_each(|sql| db.writer()?.query(sql, &[], &mut |_| Ok(())))
            })
            .await?;
        }
        Ok(due)
    }
}
