//! A run's sample, as rows of the item table.
//!
//! `sample` inserts a row for each sampled trace. Only reading the traces shows how many turns they
//! hold, so a batch's rows are made to match its turns when those are stored.

use af_db::{Connection, Params, Row, params};
use af_model::collection::Collection;
use af_model::conversation::{TraceRef, Turn};
use af_model::fault::Result;
use af_model::ids::{BatchId, ItemId};
use af_model::run::{Run, Sample};
use af_model::time::Time;
use chrono::Utc;

use super::item::{ItemStatus, TABLE};
use super::run;
use crate::Ledger;
use crate::columns::{json, range_params};

impl Ledger {
    /// Stores the run's sample, and returns whether this call did. A sample that is frozen already
    /// stays as it is.
    ///
    /// Each of `batches` holds whole sessions, with their traces in order. A trace from outside the
    /// window gets no item.
    pub async fn freeze_sample(
        &self,
        run: &Run,
        collection: Collection,
        batches: Vec<Vec<TraceRef>>,
    ) -> Result<bool> {
        let traces = batches.iter().flatten();
        let items = traces.filter(|trace| trace.is_within_window()).count() as u64;
        let sessions = batches
            .iter()
            .flat_map(|batch| batch.chunk_by(TraceRef::same_session));
        let sample = Sample {
            collection,
            sessions: sessions.count() as u64,
            batches: batches.len() as u32,
        };
        let run = run.clone();
        let freeze = move |connection: &mut Connection| {
            if !run::set_sample(connection, &run.id, &sample, items)? {
                return Ok(false);
            }
            let numbered = batches.iter().zip(1..);
            let rows = numbered
                .clone()
                .flat_map(|(traces, number)| new_rows(&run, number, traces));
            TABLE.insert(connection, rows)?;
            for (traces, number) in numbered {
                store_margins(connection, &run.id.batch(number), traces)?;
            }
            Ok(true)
        };
        self.db
            .call(move |connection| connection.transaction(&freeze))
            .await
    }

    /// Returns the batch's traces with those of their margins, or none once its turns are stored.
    pub async fn unfetched_traces(&self, batch: &BatchId) -> Result<Vec<TraceRef>> {
        let select = "SELECT TRACE_ID, SESSION_ID, TURN_AT, TRACE_PROFILE, MARGIN_TRACES FROM @ITEM
            WHERE ITEM_ID > $after AND ITEM_ID < $before AND SESSION_KEY IS NULL ORDER BY ITEM_ID";
        let rows = self.query(select, range_params(batch.range()), read_traces);
        let mut traces = rows.await?.concat();
        for session in traces.chunk_by_mut(TraceRef::same_session) {
            session.sort_by_key(|trace| trace.placement);
        }
        Ok(traces)
    }
}

fn new_rows(run: &Run, batch_number: u32, traces: &[TraceRef]) -> Vec<Params> {
    let batch = run.id.batch(batch_number);
    let now = Utc::now();
    let mut rows = Vec::new();
    for session in traces.chunk_by(TraceRef::same_session) {
        let first_item = batch.item(rows.len());
        for trace in session.iter().filter(|trace| trace.is_within_window()) {
            let row = pending_row(&batch.item(rows.len()), &run.plan.agent_id, now);
            rows.push(row.and(params![
                trace_id = &trace.trace_id,
                session_id = &trace.session_id,
                first_item_id = &first_item,
                turn_at = trace.at,
                trace_profile = trace.profile.as_str(),
            ]));
        }
    }
    rows
}

fn pending_row(item_id: &ItemId, agent_id: &str, now: Time) -> Params {
    params![
        item_id = item_id,
        run_id = item_id.run(),
        agent_id = agent_id,
        status = ItemStatus::Pending.as_str(),
        attempt_count = 0,
        created_at = now,
        updated_at = now,
    ]
}

/// Gives each session's first item the session's traces from outside the window.
fn store_margins(
    connection: &mut Connection,
    batch: &BatchId,
    traces: &[TraceRef],
) -> af_db::Result<()> {
    let mut rows = Vec::new();
    let mut position = 0;
    for session in traces.chunk_by(TraceRef::same_session) {
        let margins = session.iter().filter(|trace| !trace.is_within_window());
        let margins: Vec<_> = margins.collect();
        if !margins.is_empty() {
            rows.push(params![
                margin_traces = json::write(&margins)?,
                item_id = &batch.item(position)
            ]);
        }
        position += session.len() - margins.len();
    }
    if rows.is_empty() {
        return Ok(());
    }
    let update = "UPDATE @ITEM SET MARGIN_TRACES = $margin_traces WHERE ITEM_ID = $item_id";
    connection.execute_many(update, rows)
}

/// Reads an item's trace, and the traces of its session's margins if it has those.
fn read_traces(row: &Row) -> af_db::Result<Vec<TraceRef>> {
    let mut traces: Vec<TraceRef> = json::read(row, "MARGIN_TRACES")?.unwrap_or_default();
    let trace_id: String = row.get("TRACE_ID")?;
    let session_id: String = row.get("SESSION_ID")?;
    traces.push(TraceRef {
        profile: row.parse_optional("TRACE_PROFILE")?.unwrap_or_default(),
        ..TraceRef::new(trace_id, session_id, row.get("TURN_AT")?)
    });
    Ok(traces)
}

/// What `sample` inserted for a batch.
struct FrozenBatch {
    items: u64,
    sessions: u64,
    agent_id: String,
}

/// Adds or removes rows at the batch's end until it has one for each turn, and corrects the run's
/// totals. The caller has locked the batch's first row.
pub fn resize_batch(
    connection: &mut Connection,
    batch: &BatchId,
    turns: &[Turn],
) -> af_db::Result<()> {
    let Some(frozen) = read_frozen(connection, batch)? else {
        return Ok(());
    };
    let items = turns.len() as u64;
    let sessions = turns.chunk_by(Turn::same_session).count() as u64;
    if items == frozen.items && sessions == frozen.sessions {
        return Ok(());
    }

    let delete = "DELETE FROM @ITEM WHERE ITEM_ID >= $first AND ITEM_ID < $before";
    let first_surplus = batch.item(turns.len());
    let surplus = params![first = &first_surplus, before = batch.range().before];
    connection.execute(delete, surplus)?;
    let now = Utc::now();
    let added = frozen.items as usize..turns.len();
    let rows = added.map(|position| pending_row(&batch.item(position), &frozen.agent_id, now));
    TABLE.insert(connection, rows)?;

    let update = "UPDATE @RUN
        SET TOTAL_ITEMS = TOTAL_ITEMS + $items - $frozen_items,
            TOTAL_SESSIONS = TOTAL_SESSIONS + $sessions - $frozen_sessions
        WHERE RUN_ID = $run_id";
    let totals = params![
        items = items,
        frozen_items = frozen.items,
        sessions = sessions,
        frozen_sessions = frozen.sessions,
        run_id = &batch.run,
    ];
    connection.execute(update, totals)?;
    Ok(())
}

fn read_frozen(connection: &mut Connection, batch: &BatchId) -> af_db::Result<Option<FrozenBatch>> {
    let select = "SELECT COUNT(*) AS ITEMS, COUNT(DISTINCT FIRST_ITEM_ID) AS SESSIONS,
            MAX(AGENT_ID) AS AGENT_ID
        FROM @ITEM WHERE ITEM_ID > $after AND ITEM_ID < $before";
    connection.one(select, range_params(batch.range()), |row: &Row| {
        Ok(FrozenBatch {
            items: row.get("ITEMS")?,
            sessions: row.get("SESSIONS")?,
            agent_id: row.get("AGENT_ID")?,
        })
    })
}
