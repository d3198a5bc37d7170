//! The event table. A row is something that happened in a run, written for people.

use af_db::ColumnType::{Identity, LongText, Text, Time as TimeColumn};
use af_db::{Connection, Params, Row, params};
use af_model::fault::Result;
use af_model::ids::RunId;
use af_model::run::{EventKind, StoredRun};
use af_model::text::clip;
use af_model::time::Time;
use chrono::Utc;
use serde::Serialize;
use serde_json::Value as Json;

use crate::columns::json;
use crate::schema::{ID, Table};
use crate::{Ledger, python};

const MAX_MESSAGE_BYTES: usize = 1000;

pub static TABLE: Table = Table {
    name: "PROGRESS_EVENT",
    primary_key: None,
    columns: &[
        ("ID", Identity),
        ("RUN_ID", ID),
        ("STAGE", Text(64)),
        ("MESSAGE", Text(MAX_MESSAGE_BYTES)),
        ("CREATED_AT", TimeColumn),
        ("DETAILS_JSON", LongText),
    ],
    indexes: &[("EVENT_IX", "RUN_ID, ID")],
};

/// Something that happened in a run.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Event {
    /// The spelling of its [`EventKind`]. The Python evaluator has other kinds too.
    pub stage: String,
    /// What happened, in words.
    pub message: String,
    /// When it happened.
    pub created_at: Time,
    /// Figures that go with it. They are only shown, and no code depends on their shape.
    pub details: Json,
}

impl Ledger {
    /// Adds an event to a run's log.
    pub async fn log_event(
        &self,
        run_id: &RunId,
        kind: EventKind,
        message: &str,
        details: Json,
    ) -> Result<()> {
        let row = row(run_id, kind, message, &details)?;
        self.db
            .call(move |connection| TABLE.insert(connection, [row.clone()]))
            .await
    }

    /// Returns the run's last `limit` events, oldest first.
    pub async fn events(&self, run: &StoredRun, limit: u64) -> Result<Vec<Event>> {
        let select = "SELECT STAGE, MESSAGE, CREATED_AT, DETAILS_JSON FROM @PROGRESS_EVENT
            WHERE RUN_ID = $run_id ORDER BY ID DESC $limit:rows";
        let reader = match run {
            StoredRun::Ours(_) => read,
            StoredRun::Python(_) => python::read_event,
        };
        let mut events = self
            .query(select, params![run_id = run.id(), limit = limit], reader)
            .await?;
        events.reverse();
        Ok(events)
    }
}

pub fn insert(
    connection: &mut Connection,
    run_id: &RunId,
    kind: EventKind,
    message: &str,
    details: &impl Serialize,
) -> af_db::Result<()> {
    TABLE.insert(connection, [row(run_id, kind, message, details)?])
}

fn row(
    run_id: &RunId,
    kind: EventKind,
    message: &str,
    details: &impl Serialize,
) -> af_db::Result<Params> {
    Ok(params![
        run_id = run_id,
        stage = kind.as_str(),
        message = clip(message, MAX_MESSAGE_BYTES),
        created_at = Utc::now(),
        details_json = json::write_plain(details)?,
    ])
}

fn read(row: &Row) -> af_db::Result<Event> {
    Ok(Event {
        stage: row.get("STAGE")?,
        message: row.text_or_empty("MESSAGE")?.to_owned(),
        created_at: row.get("CREATED_AT")?,
        details: json::read_plain(row, "DETAILS_JSON")?,
    })
}
