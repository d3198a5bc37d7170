//! Reads one session of a run, with its text and its verdicts.

use af_db::{Connection, Row, params};
use af_model::conversation::{DimensionValues, Level, NoAnswer, Turn};
use af_model::fault::Result;
use af_model::ids::ItemId;
use af_model::mask::shown_id;

use crate::columns::{dimensions, range_params};
use crate::results_page::{self, select_results};
use crate::tables::instructions::{InstructionReader, StoredTurn};
use crate::{Ledger, StoredResult};

/// A session with its verdicts.
#[derive(Clone, Debug, PartialEq)]
pub struct Conversation {
    /// The session's id, with any personal value in it [masked](shown_id).
    pub session_id: String,
    /// The turns, in order.
    pub turns: Vec<JudgedTurn>,
    /// The verdict on the whole session, if it has one yet.
    pub verdict: Option<StoredResult>,
}

/// A turn with its verdict.
#[derive(Clone, Debug, PartialEq)]
pub struct JudgedTurn {
    /// The turn's item.
    pub item_id: ItemId,
    /// The turn's trace.
    pub trace_id: String,
    /// The session's id in the file. Like the next four, it is known once the turn is fetched, and
    /// outlasts a purge.
    pub session_key: Option<String>,
    /// The call's id in the file.
    pub call_id: Option<String>,
    /// The message's id in the file.
    pub message_id: Option<String>,
    /// The turn's intent, channel and other dimensions.
    pub dimensions: DimensionValues,
    /// Why the judge is not asked about the turn.
    pub skip_reason: Option<NoAnswer>,
    /// The turn itself. It is `None` until it is fetched, and once it is purged.
    pub turn: Option<Turn>,
    /// The verdict on the turn, if it has one yet.
    pub verdict: Option<StoredResult>,
}

impl Conversation {
    /// Returns the turn that is this item.
    pub fn turn(&self, item_id: &ItemId) -> Option<&JudgedTurn> {
        self.position_of(item_id)
            .map(|position| &self.turns[position])
    }

    /// Returns the verdict on this item's turn, or on the session.
    pub fn verdict_at(&self, level: Level, item_id: &ItemId) -> Option<&StoredResult> {
        match level {
            Level::Turn => self.turn(item_id)?.verdict.as_ref(),
            Level::Session => self.verdict.as_ref(),
        }
    }

    fn position_of(&self, item_id: &ItemId) -> Option<usize> {
        self.turns
            .binary_search_by(|turn| turn.item_id.cmp(item_id))
            .ok()
    }

    fn attach(&mut self, result: StoredResult) {
        if result.level == Level::Session {
            self.verdict = Some(result);
        } else if let Some(position) = result.item_id.ours().and_then(|id| self.position_of(id)) {
            self.turns[position].verdict = Some(result);
        }
    }
}

impl Ledger {
    /// Returns the session that holds an item, if there is such an item.
    pub async fn conversation(&self, item_id: &ItemId) -> Result<Option<Conversation>> {
        let item_id = item_id.clone();
        self.db
            .call(move |connection| read(connection, &item_id))
            .await
    }
}

fn read(connection: &mut Connection, item_id: &ItemId) -> af_db::Result<Option<Conversation>> {
    let find_session = "SELECT FIRST_ITEM_ID, SESSION_ID FROM @ITEM WHERE ITEM_ID = $item_id";
    let session = connection.one(find_session, params![item_id = item_id], |row| {
        Ok((
            row.parse::<ItemId>("FIRST_ITEM_ID")?,
            shown_id(row.text_or_empty("SESSION_ID")?),
        ))
    })?;
    let Some((first, session_id)) = session else {
        return Ok(None);
    };

    let turns = read_turns(connection, &first)?;
    let last = turns.last().map_or(&first, |turn| &turn.item_id);
    let range = range_params(first.results_range(last));
    let select = select_results() + " WHERE RESULT_ID > $after AND RESULT_ID < $before";
    let mut conversation = Conversation {
        session_id,
        turns,
        verdict: None,
    };
    for result in connection.all(&select, range, results_page::read)? {
        conversation.attach(result);
    }
    Ok(Some(conversation))
}

/// Reads the turns of the session whose first item is `first`, without their verdicts.
fn read_turns(connection: &mut Connection, first: &ItemId) -> af_db::Result<Vec<JudgedTurn>> {
    let select = format!(
        "SELECT ITEM_ID, TRACE_ID, SESSION_KEY, CALL_ID, MESSAGE_ID, SKIP_REASON, {}, {}
        FROM @ITEM i
        WHERE ITEM_ID >= $first AND ITEM_ID < $before AND FIRST_ITEM_ID = $first ORDER BY ITEM_ID",
        dimensions::select("i"),
        StoredTurn::COLUMNS
    );
    let params = params![first = first, before = first.batch.range().before];
    let rows = connection.all_large(&select, params, |row: &Row| {
        Ok((read_without_text(row)?, StoredTurn::read(row)?))
    })?;

    let mut instructions = InstructionReader::new(&first.batch.run);
    let mut turns = Vec::new();
    for (mut judged, stored) in rows {
        judged.turn = instructions.complete(connection, stored)?;
        turns.push(judged);
    }
    Ok(turns)
}

fn read_without_text(row: &Row) -> af_db::Result<JudgedTurn> {
    Ok(JudgedTurn {
        item_id: row.parse("ITEM_ID")?,
        trace_id: row.get("TRACE_ID")?,
        session_key: row.get("SESSION_KEY")?,
        call_id: row.get("CALL_ID")?,
        message_id: row.get("MESSAGE_ID")?,
        dimensions: dimensions::read(row)?,
        skip_reason: row.parse_optional("SKIP_REASON")?,
        turn: None,
        verdict: None,
    })
}
