//! Finds sessions by their ids, and purges them from a run.

use std::collections::{BTreeMap, BTreeSet};

use af_db::{Connection, Params, Row, params};
use af_model::fault::Result;
use af_model::ids::RunId;
use af_model::mask::shown_id;
use af_model::run::LEASE;
use chrono::Utc;
use serde_json::Value as Json;

use super::{CLEAR_EVENTS, EVENTS_WITH_TEXT, IS_IDLE, TEXT_COLUMNS, finish_purge};
use crate::{Ledger, python};

/// A query asks for many ids at once. Oracle allows a list of 1,000.
const IDS_PER_QUERY: usize = 400;

/// Where some sessions are.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FoundSessions {
    /// The runs that hold any of them.
    pub runs: Vec<SessionsOfRun>,
    /// The ids that were asked for, and that no run holds.
    pub unknown_ids: Vec<String>,
}

/// Some sessions of one run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SessionsOfRun {
    /// The run.
    pub run_id: RunId,
    /// The sessions' ids, as the source spells them.
    pub session_ids: BTreeSet<String>,
    /// Whether a runner is at work on the run, and could still write about them.
    pub is_at_work: bool,
}

/// A session of a run, with its id in the source and in the file.
struct StoredSession {
    run_id: RunId,
    source_id: String,
    file_id: Option<String>,
}

impl Ledger {
    /// Finds the sessions that have these ids, in the source or in the file.
    pub async fn find_sessions(&self, ids: &[String]) -> Result<FoundSessions> {
        let ids: BTreeSet<_> = ids.iter().cloned().collect();
        self.db.call(move |connection| find(connection, &ids)).await
    }

    /// Removes the text of some of a run's sessions. An unfinished run fails for good.
    pub async fn purge_sessions(&self, sessions: &SessionsOfRun) -> Result<()> {
        let sessions = sessions.clone();
        let purge = move |connection: &mut Connection| purge(connection, &sessions);
        self.db
            .call(move |connection| connection.transaction(&purge))
            .await
    }
}

fn find(connection: &mut Connection, ids: &BTreeSet<String>) -> af_db::Result<FoundSessions> {
    let mut stored = stored_sessions(connection, ids)?;
    let mut unknown_ids = ids.clone();
    let mut other_source_ids = BTreeSet::new();
    for id in ids {
        for source_id in python::source_ids(connection, id)? {
            unknown_ids.remove(id);
            other_source_ids.insert(source_id);
        }
    }
    for session in &stored {
        unknown_ids.remove(&session.source_id);
        unknown_ids.remove(session.file_id.as_deref().unwrap_or_default());
        other_source_ids.insert(session.source_id.clone());
    }
    // Another run can hold the same session without the file's id.
    other_source_ids.retain(|id| !ids.contains(id));
    stored.extend(stored_sessions(connection, &other_source_ids)?);

    let mut by_run = BTreeMap::<RunId, BTreeSet<String>>::new();
    for session in stored {
        let session_ids = by_run.entry(session.run_id).or_default();
        session_ids.insert(session.source_id);
    }
    let mut runs = Vec::new();
    for (run_id, session_ids) in by_run {
        runs.push(SessionsOfRun {
            is_at_work: is_at_work(connection, &run_id)?,
            run_id,
            session_ids,
        });
    }
    Ok(FoundSessions {
        runs,
        unknown_ids: unknown_ids.into_iter().collect(),
    })
}

fn stored_sessions(
    connection: &mut Connection,
    ids: &BTreeSet<String>,
) -> af_db::Result<Vec<StoredSession>> {
    let ids: Vec<_> = ids.iter().collect();
    let mut sessions = Vec::new();
    for some_ids in ids.chunks(IDS_PER_QUERY) {
        let mut params = Params::default();
        let mut marks = Vec::new();
        for (number, id) in some_ids.iter().enumerate() {
            params.push(format!("id_{number}"), *id);
            marks.push(format!("$id_{number}"));
        }
        let list = marks.join(", ");
        let select = format!(
            "SELECT DISTINCT RUN_ID, SESSION_ID, SESSION_KEY FROM @ITEM
            WHERE SESSION_ID IN ({list}) OR SESSION_KEY IN ({list})"
        );
        sessions.extend(connection.all(&select, params, read_session)?);
    }
    Ok(sessions)
}

fn read_session(row: &Row) -> af_db::Result<StoredSession> {
    Ok(StoredSession {
        run_id: row.parse("RUN_ID")?,
        source_id: row.get("SESSION_ID")?,
        file_id: row.get("SESSION_KEY")?,
    })
}

fn is_at_work(connection: &mut Connection, run_id: &RunId) -> af_db::Result<bool> {
    let select = format!("SELECT RUN_ID FROM @RUN WHERE RUN_ID = $run_id AND NOT {IS_IDLE}");
    let params = params![run_id = run_id, silent_since = Utc::now() - LEASE];
    Ok(connection.one(&select, params, |_| Ok(()))?.is_some())
}

fn purge(connection: &mut Connection, sessions: &SessionsOfRun) -> af_db::Result<()> {
    let run_id = &sessions.run_id;
    for text in &TEXT_COLUMNS {
        let condition = format!("{} AND {}", text.rows_of_run, text.rows_of_session);
        let ids = sessions.session_ids.iter();
        let params = ids.map(|id| params![run_id = run_id, session_id = id]);
        text.clear(connection, &condition, params)?;
    }
    clear_events(connection, sessions)?;
    finish_purge(connection, run_id)
}

/// Clears each event that can quote a conversation, unless its details show that it is about
/// something else.
fn clear_events(connection: &mut Connection, sessions: &SessionsOfRun) -> af_db::Result<()> {
    let purged: BTreeSet<_> = sessions.session_ids.iter().map(|id| shown_id(id)).collect();
    let select = format!("SELECT ID, DETAILS_JSON FROM @PROGRESS_EVENT WHERE {EVENTS_WITH_TEXT}");
    let mut to_clear = Vec::new();
    connection.for_each(&select, params![run_id = &sessions.run_id], |row| {
        let details: Json =
            serde_json::from_str(row.text_or_empty("DETAILS_JSON")?).unwrap_or_default();
        let is_about_others = match details["session_id"].as_str() {
            Some(id) => !purged.contains(&shown_id(id)),
            None => has_only_counts(&details),
        };
        if !is_about_others {
            to_clear.push(params![id = row.get::<u64>("ID")?]);
        }
        Ok(())
    })?;
    connection.execute_many(&format!("{CLEAR_EVENTS} WHERE ID = $id"), to_clear)
}

fn has_only_counts(details: &Json) -> bool {
    let fields = details.as_object();
    fields.is_some_and(|fields| !fields.is_empty() && fields.values().all(Json::is_number))
}
