//! The source that reads the Agent Framework's session and message tables. Each message from a
//! customer is a turn, and its row's number stands in for a trace id.

mod sql;

use std::collections::HashMap;

use af_db::Db;
use af_model::collection::{DayIndex, IndexEntry, Located, Origin, TraceProfile};
use af_model::conversation::{TraceRef, Turn};
use af_model::fault::Result;
use af_model::run::Plan;
use async_trait::async_trait;
use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use self::sql::CustomerMessage;
use crate::read::framework::is_shared_session;
use crate::read::stored::{self, StoredMessage};
use crate::read::turns::{self, TraceRecord};
use crate::{Rules, ScanProgress, ScanSummary, Source};

/// The reply to a day's last message can be stored this long after midnight.
const REPLY_MARGIN: TimeDelta = TimeDelta::hours(1);

pub struct FrameworkTables {
    db: Db,
    rules: Rules,
}

/// How far a scan of the tables has come. The name of its field is a stored format.
#[derive(Default, Serialize, Deserialize)]
struct TablesProgress {
    /// The number of the last row that is in the index.
    last_row: u64,
}

/// Each session's messages, in order.
type Sessions = HashMap<String, Vec<StoredMessage>>;

impl FrameworkTables {
    pub fn new(db: Db, rules: Rules) -> Self {
        Self { db, rules }
    }

    async fn sessions_of(&self, plan: &Plan, traces: &[TraceRef]) -> Result<Sessions> {
        let mut session_ids: Vec<_> = traces.iter().map(|trace| &*trace.session_id).collect();
        session_ids.dedup();
        let first = traces.iter().filter_map(row_number).min().unwrap_or(0);
        let until = plan.window.end + REPLY_MARGIN;

        let mut sessions = Sessions::new();
        for message in sql::session_messages(&self.db, &session_ids, first, until).await? {
            let session = sessions.entry(message.session_id.clone()).or_default();
            session.push(message);
        }
        Ok(sessions)
    }

    fn record(&self, indexed: &TraceRef, sessions: &Sessions) -> Option<TraceRecord> {
        let session = sessions.get(&indexed.session_id)?;
        let row = row_number(indexed)?;
        let position = session.binary_search_by_key(&row, |message| message.id);
        let (message, later) = session[position.ok()?..].split_first()?;
        Some(stored::record(indexed, message, later, &self.rules))
    }
}

#[async_trait]
impl Source for FrameworkTables {
    async fn scan(
        &self,
        plan: &Plan,
        saved: &mut ScanProgress,
        index: &mut DayIndex,
    ) -> Result<ScanSummary> {
        let mut progress: TablesProgress = saved.load();
        let window = plan.scope().with_margins();
        loop {
            let page = sql::customer_messages(&self.db, window, progress.last_row).await?;
            if page.is_empty() {
                return Ok(ScanSummary::new(TraceProfile::AgentFramework));
            }
            for message in page {
                progress.last_row = message.id;
                index.add(&trace_id(message.id), index_entry(message));
            }
            saved.save(&progress);
        }
    }

    async fn read(&self, plan: &Plan, traces: &[TraceRef]) -> Result<Vec<Turn>> {
        let sessions = self.sessions_of(plan, traces).await?;
        let records = |indexed: &TraceRef| Some(vec![self.record(indexed, &sessions)?]);
        Ok(turns::of_sessions(traces, records))
    }
}

fn index_entry(message: CustomerMessage) -> IndexEntry {
    let tenant = message.tenant.as_deref();
    let is_shared = |agent: &String| is_shared_session(&message.session_id, tenant, agent);
    let anonymous = message.agent.as_ref().is_some_and(is_shared);
    IndexEntry {
        at: Some(message.at),
        session: Some(Located::new(Origin::Native, message.session_id)),
        agent: message.agent.map(|name| Located::new(Origin::Native, name)),
        customer_spoke: true,
        anonymous,
        ..IndexEntry::default()
    }
}

/// Times in the table are whole seconds and often tie, so the id is padded to sort as the rows do.
fn trace_id(row_number: u64) -> String {
    format!("{row_number:018}")
}

fn row_number(trace: &TraceRef) -> Option<u64> {
    trace.trace_id.parse().ok()
}

#[cfg(test)]
mod tests;
