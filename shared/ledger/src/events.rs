//! What happened in a run, in order, for people.

use af_model::fault::Result;
use af_model::run::Stage;
use af_model::text::clip;
use af_model::window::Time;
use chrono::Utc;
use serde::Serialize;
use serde_json::Value as Json;

use crate::db::{Db, values};
use crate::driver::{self, Value};
use crate::{Ledger, sql};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Event {
    pub stage: String,
    pub message: String,
    pub created_at: Time,
    pub details: Json,
}

impl Ledger {
    pub async fn note(&self, run_id: &str, stage: Stage, message: &str, details: Json) -> Result<()> {
        self.change(sql::INSERT_EVENT, row(run_id, stage, message, &details)).await
    }

    /// The last `limit` events, oldest first.
    pub async fn events(&self, run_id: &str, limit: u64) -> Result<Vec<Event>> {
        let values = values![run_id, limit];
        let read = |mut row: driver::Row| {
            Ok(Event {
                stage: row.text(),
                message: row.text(),
                created_at: row.time()?,
                details: row.json()?.unwrap_or_default(),
            })
        };
        let mut events = self.call(move |db| db.all(sql::LAST_EVENTS, values, read)).await?;
        events.reverse();
        Ok(events)
    }
}

pub(crate) fn insert(
    db: &mut Db,
    run_id: &str,
    stage: Stage,
    message: &str,
    details: &Json,
) -> driver::Result<()> {
    db.execute(sql::INSERT_EVENT, row(run_id, stage, message, details)).map(drop)
}

fn row(run_id: &str, stage: Stage, message: &str, details: &Json) -> Vec<Value> {
    values![run_id, stage.as_str(), clip(message, 1000), Utc::now(), Value::json(details)]
}
