//! The event table. A row is something that happened in a run, written for people.

use af_db::ColumnType::{Identity, LongText, Text, Time as TimeColumn};
use af_db::{Connection, Params, Row, params};
use af_model::fault::Result;
use af_model::ids::RunId;
use af_model::mask::shown_id;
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
/// The keys of an event's details that hold ids, which can be a customer's phone number.
const ID_KEYS: [&str; 3] = ["session_id", "sessions", "trace_id"];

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
    let mut details = serde_json::to_value(details).unwrap_or_default();
    hide_ids(&mut details);
    Ok(params![
        run_id = run_id,
        stage = kind.as_str(),
        message = clip(message, MAX_MESSAGE_BYTES),
        created_at = Utc::now(),
        details_json = json::write_plain(&details)?,
    ])
}

/// Masks the personal values in the ids that an event's details hold.
pub fn hide_ids(details: &mut Json) {
    for key in ID_KEYS {
        let ids = match details.get_mut(key) {
            Some(Json::Array(ids)) => &mut ids[..],
            Some(id) => std::slice::from_mut(id),
            None => &mut [],
        };
        for id in ids {
            if let Json::String(id) = id {
                *id = shown_id(id);
            }
        }
    }
}

fn read(row: &Row) -> af_db::Result<Event> {
    // A ledger can hold events whose ids were stored whole.
    let mut details = json::read_plain(row, "DETAILS_JSON")?;
    hide_ids(&mut details);
    Ok(Event {
        stage: row.get("STAGE")?,
        message: row.text_or_empty("MESSAGE")?.to_owned(),
        created_at: row.get("CREATED_AT")?,
        details,
    })
}
