//! The instructions table. A row is a masked system message, which a run stores once for all the
//! items that name its digest.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use af_db::ColumnType::LongText;
use af_db::{Connection, Error, Row, ignore_duplicate, params};
use af_model::conversation::{DistinctInstructions, Turn};
use af_model::ids::RunId;
use af_model::text::digest;

use crate::columns::json;
use crate::schema::{ID, Table};

const DIGEST_CHARS: usize = 32;

pub static TABLE: Table = Table {
    name: "INSTRUCTION",
    primary_key: Some("RUN_ID, TEXT_DIGEST"),
    columns: &[("RUN_ID", ID), ("TEXT_DIGEST", ID), ("CONTENT", LongText)],
    indexes: &[],
};

/// Stores those of the turns' instructions that the run lacks, and returns each turn's digest.
///
/// It commits by itself, so that batches that share a text do not wait for each other.
pub fn store(
    connection: &mut Connection,
    run_id: &RunId,
    turns: &[Turn],
) -> af_db::Result<Vec<Option<String>>> {
    let distinct = DistinctInstructions::of(turns);
    let mut digests = Vec::new();
    let mut rows = Vec::new();
    for text in &distinct.texts {
        let digest = digest(&[text], DIGEST_CHARS);
        rows.push(params![
            run_id = run_id,
            text_digest = &digest,
            content = &**text
        ]);
        digests.push(digest);
    }
    let all_at_once = connection.transaction(|connection| TABLE.insert(connection, rows.clone()));
    if matches!(all_at_once, Err(Error::Duplicate)) {
        for row in rows {
            ignore_duplicate(TABLE.insert(connection, [row]))?;
        }
    } else {
        all_at_once?;
    }
    let positions = distinct.positions.iter();
    Ok(positions
        .map(|position| position.map(|position| digests[position].clone()))
        .collect())
}

/// A turn as its item holds it, with a digest in place of its instructions.
pub struct StoredTurn {
    turn: Option<Turn>,
    digest: Option<String>,
}

impl StoredTurn {
    /// The columns of an item that [`StoredTurn::read`] needs.
    pub const COLUMNS: &str = "INSTRUCTION_DIGEST, RAW_JSON";

    pub fn read(row: &Row) -> af_db::Result<Self> {
        Ok(Self {
            digest: row.get("INSTRUCTION_DIGEST")?,
            turn: json::read(row, "RAW_JSON")?,
        })
    }
}

/// Gives a run's turns their instructions, and reads each text once.
pub struct InstructionReader<'a> {
    run_id: &'a RunId,
    texts: HashMap<String, Option<Arc<str>>>,
}

impl<'a> InstructionReader<'a> {
    pub fn new(run_id: &'a RunId) -> Self {
        Self {
            run_id,
            texts: HashMap::new(),
        }
    }

    /// Returns the whole turn, unless it has not been fetched yet or has been purged.
    pub fn complete(
        &mut self,
        connection: &mut Connection,
        stored: StoredTurn,
    ) -> af_db::Result<Option<Turn>> {
        let Some(mut turn) = stored.turn else {
            return Ok(None);
        };
        if let Some(digest) = stored.digest {
            turn.instructions = self.text(connection, digest)?;
        }
        Ok(Some(turn))
    }

    fn text(
        &mut self,
        connection: &mut Connection,
        digest: String,
    ) -> af_db::Result<Option<Arc<str>>> {
        let unread = match self.texts.entry(digest) {
            Entry::Occupied(known) => return Ok(known.get().clone()),
            Entry::Vacant(unread) => unread,
        };
        let select =
            "SELECT CONTENT FROM @INSTRUCTION WHERE RUN_ID = $run_id AND TEXT_DIGEST = $digest";
        let params = params![run_id = self.run_id, digest = unread.key()];
        let text = connection.one(select, params, |row| {
            Ok(Arc::from(row.text_or_empty("CONTENT")?))
        })?;
        Ok(unread.insert(text).clone())
    }
}
