//! Finds the conversations that have an id, in any run. Each kind of id has an index.

use std::collections::HashSet;

use af_db::{Row, params};
use af_model::fault::Result;
use af_model::ids::{ItemId, RunId};
use af_model::text::clip;

use crate::Ledger;
use crate::tables::item::{MAX_KEY_BYTES, MAX_MESSAGE_ID_BYTES};

/// An id such as `unknown` can be on every turn, so only this many are read from each index.
const MAX_TURNS_READ: u64 = 2000;

af_model::spelled_enum! {
    /// What an id names.
    pub enum IdKind {
        /// A session, as the source or the file spells it.
        Session = "session",
        Call = "call",
        Trace = "trace",
        Message = "message",
    }
}

/// A column that holds ids.
struct IdColumn {
    name: &'static str,
    kind: IdKind,
    /// A longer id is stored cut to this length, or not at all.
    max_bytes: usize,
}

const ID_COLUMNS: [IdColumn; 5] = [
    id_column("SESSION_ID", IdKind::Session, MAX_KEY_BYTES),
    id_column("SESSION_KEY", IdKind::Session, MAX_KEY_BYTES),
    id_column("CALL_ID", IdKind::Call, MAX_KEY_BYTES),
    id_column("TRACE_ID", IdKind::Trace, MAX_KEY_BYTES),
    id_column("MESSAGE_ID", IdKind::Message, MAX_MESSAGE_ID_BYTES),
];

const fn id_column(name: &'static str, kind: IdKind, max_bytes: usize) -> IdColumn {
    IdColumn {
        name,
        kind,
        max_bytes,
    }
}

/// A conversation that has the id.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SearchHit {
    /// The run that holds it.
    pub run_id: RunId,
    /// Its session's id, as the source spells it.
    pub session_id: String,
    /// Its first turn that has the id. The Python evaluator's turns have no id of this kind.
    pub item_id: Option<ItemId>,
    /// What the id names in it.
    pub kind: IdKind,
}

/// The outcome of a search.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SearchHits {
    /// Each conversation once for each run that holds it, the latest day first.
    pub hits: Vec<SearchHit>,
    /// Whether the id is on too many turns to read them all.
    pub is_partial: bool,
}

impl Ledger {
    /// Returns the conversations with exactly this session, call, trace or message id.
    pub async fn search(&self, id: &str) -> Result<SearchHits> {
        let mut found = SearchHits::default();
        for column in &ID_COLUMNS {
            let hits = self.search_column(column, id).await?;
            found.is_partial |= hits.len() as u64 == MAX_TURNS_READ;
            found.hits.extend(hits);
        }
        // A run's id starts with its day.
        found.hits.sort_by(|a, b| {
            let within_run = (a.kind, &a.item_id).cmp(&(b.kind, &b.item_id));
            b.run_id.cmp(&a.run_id).then(within_run)
        });
        let mut seen = HashSet::new();
        found
            .hits
            .retain(|hit| seen.insert((hit.run_id.clone(), hit.session_id.clone())));
        Ok(found)
    }

    /// Returns every turn that has this id of this kind, the last first.
    pub async fn search_for(&self, kind: IdKind, id: &str) -> Result<Vec<SearchHit>> {
        let mut hits = Vec::new();
        for column in ID_COLUMNS.iter().filter(|column| column.kind == kind) {
            hits.extend(self.search_column(column, id).await?);
        }
        hits.sort_by(|a, b| b.item_id.cmp(&a.item_id));
        Ok(hits)
    }

    async fn search_column(&self, column: &IdColumn, id: &str) -> Result<Vec<SearchHit>> {
        let select = format!(
            "SELECT ITEM_ID, RUN_ID, SESSION_ID FROM @ITEM WHERE {} = $id $limit:rows",
            column.name
        );
        let params = params![id = clip(id, column.max_bytes), limit = MAX_TURNS_READ];
        let kind = column.kind;
        self.db
            .call(move |connection| connection.all(&select, &params, |row| read_hit(row, kind)))
            .await
    }
}

fn read_hit(row: &Row, kind: IdKind) -> af_db::Result<SearchHit> {
    Ok(SearchHit {
        run_id: row.parse("RUN_ID")?,
        session_id: row.text_or_empty("SESSION_ID")?.to_owned(),
        item_id: row.text_or_empty("ITEM_ID")?.parse().ok(),
        kind,
    })
}
