//! The Agent Framework's own session and message tables, which share the ledger's database. They are only read.

use af_model::fault::Result;
use af_model::window::{Time, Window};
use serde_json::Value as Json;

use crate::db::values;
use crate::driver::{Row, Value};
use crate::{Ledger, sql};

/// A customer's message, as far as an index needs it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Opening {
    pub id: u64,
    pub session_id: String,
    pub at: Time,
    pub tenant: Option<String>,
    pub agent: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    pub id: u64,
    pub session_id: String,
    pub message_id: Option<String>,
    pub role: String,
    pub channel: Option<String>,
    pub user_id: Option<String>,
    pub content: String,
    pub metadata: Json,
}

impl Ledger {
    /// The next `limit` customer messages of `window` after the row `after`.
    pub async fn framework_openings(
        &self,
        window: Window,
        after: u64,
        limit: u64,
    ) -> Result<Vec<Opening>> {
        let values = values![after, window.start, window.end, limit];
        let read = |mut row: Row| {
            Ok(Opening {
                id: row.whole(),
                session_id: row.text(),
                at: row.time()?,
                tenant: row.maybe_text(),
                agent: row.maybe_text(),
            })
        };
        self.call(move |db| db.all(sql::OPENINGS, &values, read))
            .await
    }

    /// These sessions' messages from the row `first` on and before `until`. Each session's are in order.
    pub async fn framework_messages(
        &self,
        sessions: &[&str],
        first: u64,
        until: Time,
    ) -> Result<Vec<Message>> {
        let read = |mut row: Row| {
            Ok(Message {
                id: row.whole(),
                session_id: row.text(),
                message_id: row.maybe_text(),
                role: row.text().to_lowercase(),
                channel: row.maybe_text(),
                user_id: row.maybe_text(),
                content: row.text(),
                metadata: row.json().ok().flatten().unwrap_or_default(),
            })
        };
        let mut messages = Vec::new();
        for sessions in sessions.chunks(sql::SESSIONS_AT_ONCE) {
            // A short list is filled up with repeats, so that there is one statement to parse.
            let ids = sessions
                .iter()
                .cycle()
                .take(sql::SESSIONS_AT_ONCE)
                .map(|id| Value::from(*id));
            let values: Vec<_> = ids.chain(values![first, until]).collect();
            messages.extend(
                self.call(move |db| db.all(sql::MESSAGES, &values, read))
                    .await?,
            );
        }
        Ok(messages)
    }
}
