//! The sampled turns of a run. An item's id is its place in its batch, so a batch is a range of keys.

use std::sync::Arc;

use af_model::export::{FileWriter, Layout, Row};
use af_model::fault::Result;
use af_model::index::{Collection, TraceRef};
use af_model::text::clip;
use af_model::turn::{Answer, INTERACTION_KEY, Turn, exported_session_id};
use af_model::window::Time;
use chrono::Utc;

use crate::db::values;
use crate::driver::{Error, Value};
use crate::{Ledger, Run, sql};

pub(crate) fn item_id(run_id: &str, batch: u32, position: usize) -> String {
    format!("{run_id}-{batch:07}-{position:07}")
}

/// The bounds between which the ids of a batch's items and results lie.
pub(crate) fn batch_bounds(run_id: &str, batch: u32) -> Vec<Value> {
    values![
        &format!("{run_id}-{batch:07}"),
        &format!("{run_id}-{:07}", batch + 1)
    ]
}

/// The same for all of a run's batches.
pub(crate) fn run_bounds(run_id: &str) -> Vec<Value> {
    values![&format!("{run_id}-0000000"), &format!("{run_id}-9999999")]
}

impl Ledger {
    /// Fixes the run's turns and their batches, which are numbered from 1 and hold whole sessions in order.
    /// Says whether this call did so; a sample that is frozen already stays as it is.
    pub async fn freeze_sample(
        &self,
        run: &Run,
        collection: &Collection,
        batches: Vec<Vec<TraceRef>>,
    ) -> Result<bool> {
        let (run_id, agent_id, now) = (run.id.clone(), run.agent_id.clone(), Utc::now());
        let same_session = |a: &TraceRef, b: &TraceRef| a.session_id == b.session_id;
        let turns = batches.iter().map(Vec::len).sum::<usize>() as u64;
        let sessions = batches
            .iter()
            .flat_map(|batch| batch.chunk_by(same_session))
            .count() as u64;
        let totals = values![
            turns,
            sessions,
            batches.len() as u64,
            Value::json(collection),
            &run_id
        ];
        self.call(move |db| {
            db.transaction(|db| {
                if db.execute(sql::FREEZE_RUN, &totals)? == 0 {
                    return Ok(false);
                }
                let rows = batches.iter().zip(1..).flat_map(|(traces, batch)| {
                    let (run_id, agent_id, mut first) = (&run_id, &agent_id, 0);
                    traces.iter().enumerate().map(move |(position, trace)| {
                        if !same_session(trace, &traces[first]) {
                            first = position;
                        }
                        let (id, first_id) = (
                            item_id(run_id, batch, position),
                            item_id(run_id, batch, first),
                        );
                        values![
                            &id,
                            run_id,
                            &trace.trace_id,
                            &trace.session_id,
                            agent_id,
                            &first_id,
                            trace.at,
                            now,
                            now
                        ]
                    })
                });
                db.batch(sql::INSERT_ITEM, rows).map(|()| true)
            })
        })
        .await
    }

    /// The batch's traces, or none once its turns are stored.
    pub async fn unread_traces(&self, run_id: &str, batch: u32) -> Result<Vec<TraceRef>> {
        let bounds = batch_bounds(run_id, batch);
        self.call(move |db| {
            db.all(sql::UNREAD_ITEMS, &bounds, |mut row| {
                Ok(TraceRef {
                    trace_id: row.text(),
                    session_id: row.text(),
                    at: row.time()?,
                })
            })
        })
        .await
    }

    /// Stores all of a batch's turns, in the order of its traces. The first to do so wins.
    pub async fn store_turns(&self, run_id: &str, batch: u32, turns: Arc<[Turn]>) -> Result<()> {
        let (run_id, now) = (run_id.to_owned(), Utc::now());
        self.call(move |db| {
            let keyed = turns.chunk_by(Turn::same_session).flat_map(|session| {
                session
                    .iter()
                    .zip(std::iter::repeat(exported_session_id(session)))
            });
            let rows = keyed.enumerate().map(|(n, (turn, session_key))| {
                filled(turn, session_key, &item_id(&run_id, batch, n), now)
            });
            db.transaction(|db| db.batch(sql::FILL_ITEM, rows))
        })
        .await
    }

    /// The batch's turns, if they are stored.
    pub async fn turns(&self, run_id: &str, batch: u32) -> Result<Option<Vec<Turn>>> {
        let bounds = batch_bounds(run_id, batch);
        self.call(move |db| {
            Ok(db
                .all(sql::BATCH_TURNS, &bounds, |mut row| row.json())?
                .into_iter()
                .collect())
        })
        .await
    }

    /// The run's file and its number of rows. Rows stream from the database into the compressor.
    pub async fn build_file(&self, run_id: &str, layout: Layout) -> Result<(Vec<u8>, u64)> {
        let values = values![run_id];
        let failed = |error: std::io::Error| {
            Error::Unavailable(format!("the file cannot be built: {error}"))
        };
        self.call(move |db| {
            let mut file = FileWriter::new(layout).map_err(failed)?;
            db.each(sql::EXPORT_ROWS, &values, |mut row| {
                let row = Row {
                    scores: std::array::from_fn(|_| row.maybe_number()),
                    input_chars: row.whole(),
                    prompt_size: row.whole(),
                    intent_streak: row.whole(),
                    repeated: row.whole() != 0,
                    call_id: row.text(),
                    channel: row.text(),
                    session_id: row.text(),
                    message_id: row.text(),
                };
                file.push(&row).map_err(failed)
            })?;
            file.finish().map_err(failed)
        })
        .await
    }
}

/// The values of [`sql::FILL_ITEM`].
fn filled(turn: &Turn, session_key: &str, item_id: &str, now: Time) -> Vec<Value> {
    let (status, reason) = match &turn.answer {
        Answer::Delivered(_) => ("PENDING", None),
        Answer::Missing(reason) => ("SKIPPED", Some(reason.as_str())),
    };
    values![
        status,
        reason,
        clip(turn.message_id.as_ref().unwrap_or(&turn.trace_id), 256),
        turn.channel.as_ref().map(|channel| clip(channel, 64)),
        turn.intent.as_ref().map(|intent| clip(intent, 256)),
        turn.identity.get(INTERACTION_KEY).map(|id| clip(id, 1000)),
        clip(session_key, 1000),
        turn.input_chars,
        turn.prompt_size,
        turn.intent_streak,
        turn.repeated,
        turn.environment.as_ref().map(|name| clip(name, 64)),
        clip(&turn.ungrounded.join("; "), 256),
        now,
        reason,
        Value::json(turn),
        item_id,
    ]
}
