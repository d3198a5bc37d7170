//! The item table. A row is a sampled turn. `sample` [inserts it](super::sample), and `collect`
//! fills it in.

use std::ops::Range;
use std::sync::Arc;

use af_db::ColumnType::{Integer, LongText, Text, Time as TimeColumn};
use af_db::{Connection, Params, Row, params};
use af_model::conversation::{Answer, INTERACTION_KEY, Turn, exported_session_id, memory_of_each};
use af_model::fault::Result;
use af_model::ids::{BatchId, ItemId, RunId};
use af_model::judging::Judgement;
use af_model::run::ItemCounts;
use af_model::text::clip;
use af_model::time::Time;
use chrono::Utc;

use super::instructions::{self, InstructionReader, StoredTurn};
use super::sample;
use crate::Ledger;
use crate::columns::dimensions::{CHANNEL_BYTES, INTENT_BYTES, SHARED_COLUMN_BYTES};
use crate::columns::{dimensions, json, range_params};
use crate::schema::{ID, Table};

pub const MAX_MESSAGE_ID_BYTES: usize = 256;
pub const MAX_KEY_BYTES: usize = 1000;
const MAX_ENVIRONMENT_BYTES: usize = 64;
const MAX_UNGROUNDED_BYTES: usize = 256;

pub static TABLE: Table = Table {
    name: "ITEM",
    primary_key: Some("ITEM_ID"),
    columns: &[
        ("ITEM_ID", ID),
        ("RUN_ID", ID),
        ("TRACE_ID", Text(256)),
        ("SESSION_ID", Text(256)),
        ("MESSAGE_ID", Text(MAX_MESSAGE_ID_BYTES)),
        ("AGENT_ID", Text(128)),
        ("CHANNEL", Text(CHANNEL_BYTES)),
        ("STATUS", Text(32)),
        ("ATTEMPT_COUNT", Integer),
        ("CREATED_AT", TimeColumn),
        ("UPDATED_AT", TimeColumn),
        // The first item of the session, which the session's verdict belongs to.
        ("FIRST_ITEM_ID", ID),
        ("TURN_AT", TimeColumn),
        ("INTENT", Text(INTENT_BYTES)),
        ("CALL_ID", Text(MAX_KEY_BYTES)),
        // The session's id in the file. It is NULL until the turn has been fetched.
        ("SESSION_KEY", Text(MAX_KEY_BYTES)),
        ("INPUT_CHARS", Integer),
        ("PROMPT_SIZE", Integer),
        ("INTENT_STREAK", Integer),
        ("IS_REPEAT", Integer),
        ("SKIP_REASON", Text(32)),
        ("ENVIRONMENT", Text(MAX_ENVIRONMENT_BYTES)),
        ("UNGROUNDED", Text(MAX_UNGROUNDED_BYTES)),
        ("OTHER_DIMENSIONS", Text(SHARED_COLUMN_BYTES)),
        ("INSTRUCTION_DIGEST", ID),
        // An estimate of the memory that the turn takes once it is loaded.
        ("MEMORY_BYTES", Integer),
        // The profile that reads the trace. If it is NULL, that is the profile of the whole day.
        ("TRACE_PROFILE", Text(32)),
        // On a session's first item until it is fetched: its traces from just outside the window.
        ("MARGIN_TRACES", LongText),
        ("ERROR_MESSAGE", LongText),
        ("RAW_JSON", LongText),
    ],
    indexes: &[
        ("ITEM_IX", "RUN_ID, STATUS"),
        // These serve the search for a conversation by one of its ids.
        ("ITEM_SESSION_IX", "SESSION_ID"),
        ("ITEM_SESSION_KEY_IX", "SESSION_KEY"),
        ("ITEM_CALL_IX", "CALL_ID"),
        ("ITEM_MESSAGE_IX", "MESSAGE_ID"),
        ("ITEM_TRACE_IX", "TRACE_ID"),
    ],
};

af_model::spelled_enum! {
    /// The state of an item, as the Python evaluator's `STATUS` column spells it.
    pub enum ItemStatus {
        Pending = "PENDING",
        /// The turn has no answer to judge.
        Skipped = "SKIPPED",
        /// The turn is scored.
        Completed = "COMPLETED",
        /// The turn is unscored.
        Failed = "FAILED",
    }
}

impl Ledger {
    /// Stores all of a batch's turns, which are whole sessions in order, and returns whether this
    /// call did. Turns that are stored already stay as they are.
    pub async fn store_turns(&self, batch: &BatchId, turns: Arc<[Turn]>) -> Result<bool> {
        let batch = batch.clone();
        self.db
            .call(move |connection| {
                let digests = instructions::store(connection, &batch.run, &turns)?;
                connection
                    .transaction(|connection| fill_batch(connection, &batch, &turns, &digests))
            })
            .await
    }

    /// Divides a batch into parts of whole sessions, each with at most `max_bytes` of memory
    /// unless it is one session. Returns their positions, or `None` if the turns are not stored.
    pub async fn batch_parts(
        &self,
        batch: &BatchId,
        max_bytes: u64,
    ) -> Result<Option<Vec<Range<usize>>>> {
        // Schema version 1 has no estimate of the memory.
        let select = "SELECT COUNT(*) AS TURNS,
                SUM(CASE WHEN RAW_JSON IS NOT NULL THEN COALESCE(MEMORY_BYTES, LENGTH(RAW_JSON)) END)
                    AS TOTAL_BYTES
            FROM @ITEM
            WHERE ITEM_ID > $after AND ITEM_ID < $before
            GROUP BY FIRST_ITEM_ID ORDER BY FIRST_ITEM_ID";
        let read = |row: &Row| {
            Ok((
                row.get::<u32>("TURNS")?,
                row.get::<Option<u64>>("TOTAL_BYTES")?,
            ))
        };
        let sessions = self
            .query(select, range_params(batch.range()), read)
            .await?;

        let mut parts = Vec::new();
        let mut part = 0..0;
        let mut part_bytes = 0;
        for (turns, bytes) in sessions {
            let Some(bytes) = bytes else { return Ok(None) };
            if !part.is_empty() && part_bytes + bytes > max_bytes {
                parts.push(part.clone());
                part.start = part.end;
                part_bytes = 0;
            }
            part.end += turns as usize;
            part_bytes += bytes;
        }
        parts.push(part);
        Ok(Some(parts))
    }

    /// Returns the turns at some positions of a batch, if they are stored.
    pub async fn turns(
        &self,
        batch: &BatchId,
        positions: Range<usize>,
    ) -> Result<Option<Vec<Turn>>> {
        let select = format!(
            "SELECT {} FROM @ITEM WHERE ITEM_ID >= $first AND ITEM_ID < $end ORDER BY ITEM_ID",
            StoredTurn::COLUMNS
        );
        let params = params![
            first = &batch.item(positions.start),
            end = &batch.item(positions.end)
        ];
        let run_id = batch.run.clone();
        self.db
            .call(move |connection| {
                let mut instructions = InstructionReader::new(&run_id);
                let stored = connection.all_large(&select, &params, StoredTurn::read)?;
                stored
                    .into_iter()
                    .map(|turn| instructions.complete(connection, turn))
                    .collect()
            })
            .await
    }

    /// Returns an item's turn, unless it has not been fetched yet or has been purged.
    pub async fn turn(&self, item_id: &ItemId) -> Result<Option<Turn>> {
        let position = item_id.position;
        let turns = self.turns(&item_id.batch, position..position + 1).await?;
        Ok(turns.and_then(|mut turns| turns.pop()))
    }

    /// Returns the first item of each of the run's sessions.
    pub async fn first_items(&self, run_id: &RunId) -> Result<Vec<ItemId>> {
        let select = "SELECT ITEM_ID FROM @ITEM
            WHERE ITEM_ID > $after AND ITEM_ID < $before AND ITEM_ID = FIRST_ITEM_ID ORDER BY ITEM_ID";
        let range = range_params(run_id.batches_range());
        self.query(select, range, |row| row.parse("ITEM_ID")).await
    }

    /// Counts the run's items as they are now.
    pub async fn count_items(&self, run_id: &RunId) -> Result<ItemCounts> {
        let run_id = run_id.clone();
        self.db
            .call(move |connection| count(connection, &run_id))
            .await
    }
}

fn fill_batch(
    connection: &mut Connection,
    batch: &BatchId,
    turns: &[Turn],
    instruction_digests: &[Option<String>],
) -> af_db::Result<bool> {
    let now = Utc::now();
    // This locks the first row, so that of two overlapping fetches only one stores its turns.
    let lock =
        "UPDATE @ITEM SET UPDATED_AT = $now:time WHERE ITEM_ID = $item_id AND SESSION_KEY IS NULL";
    if connection.execute(lock, params![now = now, item_id = &batch.item(0)])? == 0 {
        return Ok(false);
    }
    sample::resize_batch(connection, batch, turns)?;

    let update = "UPDATE @ITEM
        SET TRACE_ID = $trace_id, SESSION_ID = $session_id, FIRST_ITEM_ID = $first_item_id,
            TURN_AT = $turn_at:time, MARGIN_TRACES = NULL,
            STATUS = $status, SKIP_REASON = $skip_reason, MESSAGE_ID = $message_id,
            CALL_ID = $call_id, SESSION_KEY = $session_key, INPUT_CHARS = $input_chars,
            PROMPT_SIZE = $prompt_size, INTENT_STREAK = $intent_streak, IS_REPEAT = $is_repeat,
            ENVIRONMENT = $environment, UNGROUNDED = $ungrounded, INTENT = $intent,
            CHANNEL = $channel, OTHER_DIMENSIONS = $other_dimensions, UPDATED_AT = $now:time,
            INSTRUCTION_DIGEST = $instruction_digest, ERROR_MESSAGE = $skip_reason,
            MEMORY_BYTES = $memory_bytes, RAW_JSON = $raw_json
        WHERE ITEM_ID = $item_id";
    let keyed_turns = turns.chunk_by(Turn::same_session).flat_map(|session| {
        let session_key = exported_session_id(session);
        session.iter().map(move |turn| (turn, session_key))
    });
    let memory_bytes = memory_of_each(turns);
    let mut first = 0;
    let rows = keyed_turns.enumerate().map(|(position, (turn, key))| {
        if !turn.same_session(&turns[first]) {
            first = position;
        }
        let row = filled_row(&batch.item(position), turn, key, now)?;
        let digest = instruction_digests[position].as_deref();
        Ok(row.and(params![
            instruction_digest = digest,
            memory_bytes = memory_bytes[position] as u64,
            first_item_id = &batch.item(first)
        ]))
    });
    connection.try_execute_many(update, rows)?;
    Ok(true)
}

fn filled_row(
    item_id: &ItemId,
    turn: &Turn,
    session_key: &str,
    now: Time,
) -> af_db::Result<Params> {
    let (status, skip_reason) = match &turn.answer {
        Answer::Delivered(_) => (ItemStatus::Pending, None),
        Answer::Missing(reason) => (ItemStatus::Skipped, Some(reason.as_str())),
    };
    let message_id = turn.message_id.as_ref().unwrap_or(&turn.trace_id);
    let call_id = turn.identity.get(INTERACTION_KEY);
    let environment = turn.environment.as_ref();
    let row = params![
        trace_id = &turn.trace_id,
        session_id = &turn.session_id,
        turn_at = turn.at,
        status = status.as_str(),
        skip_reason = skip_reason,
        message_id = clip(message_id, MAX_MESSAGE_ID_BYTES),
        call_id = call_id.map(|id| clip(id, MAX_KEY_BYTES)),
        session_key = clip(session_key, MAX_KEY_BYTES),
        input_chars = turn.input_chars,
        prompt_size = turn.prompt_size,
        intent_streak = turn.intent_streak,
        is_repeat = turn.repeated,
        environment = environment.map(|name| clip(name, MAX_ENVIRONMENT_BYTES)),
        ungrounded = clip(&turn.ungrounded.join("; "), MAX_UNGROUNDED_BYTES),
        now = now,
        raw_json = json::write(turn)?,
        item_id = item_id,
    ];
    Ok(row.and(dimensions::write(&turn.dimensions)?))
}

/// Marks each item as scored or unscored, by the judgement of its turn.
pub fn mark_judged<'a>(
    connection: &mut Connection,
    judged: impl Iterator<Item = (&'a ItemId, &'a Judgement)>,
) -> af_db::Result<()> {
    let update = "UPDATE @ITEM
        SET STATUS = $status, ATTEMPT_COUNT = ATTEMPT_COUNT + $calls, UPDATED_AT = $now:time,
            ERROR_MESSAGE = $problem
        WHERE ITEM_ID = $item_id";
    let now = Utc::now();
    let rows = judged.map(|(item_id, judgement)| {
        let problem = judgement.outcome.problem();
        let status = match problem {
            None => ItemStatus::Completed,
            Some(_) => ItemStatus::Failed,
        };
        params![
            status = status.as_str(),
            calls = judgement.usage.calls.max(1),
            now = now,
            problem = problem,
            item_id = item_id,
        ]
    });
    connection.execute_many(update, rows)
}

pub fn count(connection: &mut Connection, run_id: &RunId) -> af_db::Result<ItemCounts> {
    let select =
        "SELECT STATUS, COUNT(*) AS ITEMS FROM @ITEM WHERE RUN_ID = $run_id GROUP BY STATUS";
    let mut counts = ItemCounts::default();
    connection.for_each(select, params![run_id = run_id], |row| {
        let items: u64 = row.get("ITEMS")?;
        counts.total += items;
        match row.text_or_empty("STATUS")?.parse() {
            Ok(ItemStatus::Completed | ItemStatus::Skipped) => counts.processed += items,
            Ok(ItemStatus::Failed) => counts.failed += items,
            // The Python evaluator has more states for an item that is not done.
            Ok(ItemStatus::Pending) | Err(_) => {}
        }
        Ok(())
    })?;
    Ok(counts)
}
