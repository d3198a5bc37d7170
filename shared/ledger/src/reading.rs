//! Results and conversations, as people read them.

use std::collections::BTreeMap;

use af_model::fault::Result;
use af_model::mask::Masker;
use af_model::turn::Turn;
use af_model::verdict::{Level, METRICS};
use serde::Serialize;

use crate::db::values;
use crate::driver::{self, Row};
use crate::items::run_bounds;
use crate::results::{UNSCORED_RANK, rank_prefix, read_scores};
use crate::{Ledger, Run, sql};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct StoredResult {
    /// Where the page after this result begins.
    #[serde(skip)]
    pub key: String,
    pub result_id: String,
    pub item_id: String,
    pub level: &'static str,
    pub trace_id: Option<String>,
    pub session_id: String,
    pub intent: Option<String>,
    pub channel: Option<String>,
    pub unscored_reason: Option<String>,
    pub model: Option<String>,
    pub mode: Option<String>,
    /// Empty if it is unscored.
    pub scores: BTreeMap<String, f64>,
    pub rationale: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Filter {
    pub level: Option<Level>,
    /// Needs a level.
    pub only_unscored: bool,
    pub intent: Option<String>,
    pub channel: Option<String>,
}

/// A session with its verdicts.
#[derive(Clone, Debug, PartialEq)]
pub struct Conversation {
    pub session_id: String,
    pub turns: Vec<Exchange>,
    pub verdict: Option<StoredResult>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Exchange {
    pub item_id: String,
    pub trace_id: String,
    /// `None` until it is collected, and once it is purged.
    pub turn: Option<Turn>,
    pub verdict: Option<StoredResult>,
}

impl Ledger {
    /// The next `limit` results after the key: sessions, then turns, each worst first and unscored last.
    /// The Python evaluator's come masked and in no such order, and only `level` filters them.
    pub async fn results(
        &self,
        run: &Run,
        filter: &Filter,
        after: Option<&str>,
        limit: u64,
    ) -> Result<Vec<StoredResult>> {
        if run.plan.is_none() {
            let values = values![
                &run.id,
                after.unwrap_or(" "),
                filter.level.is_some(),
                filter.level.map_or("-", Level::as_str),
                limit
            ];
            let mask = |result: StoredResult| {
                let rationale = result
                    .rationale
                    .as_ref()
                    .map(|text| Masker::default().mask(text));
                StoredResult {
                    key: result.result_id.clone(),
                    rationale,
                    ..result
                }
            };
            return self
                .call(move |db| {
                    db.all(sql::PYTHON_RESULTS, &values, |row| {
                        read_result(row).map(mask)
                    })
                })
                .await;
        }
        let prefix = filter.level.map_or("", rank_prefix);
        let first = if filter.only_unscored {
            format!("{prefix}{UNSCORED_RANK}")
        } else {
            format!("{prefix} ")
        };
        let mut values = values![
            &run.id,
            after.unwrap_or("").max(&first),
            &format!("{prefix}Z")
        ];
        for wanted in [&filter.intent, &filter.channel] {
            values.extend(values![wanted.is_some(), wanted.as_deref().unwrap_or("-")]);
        }
        values.push(limit.into());
        self.call(move |db| db.all(sql::RANKED_RESULTS, &values, read_result))
            .await
    }

    /// The stored turn of each item, where there is one.
    pub async fn turns_of(&self, item_ids: Vec<String>) -> Result<Vec<Option<Turn>>> {
        self.call(move |db| {
            let turn = |id: &String| {
                Ok(db
                    .one(sql::ITEM_TURN, values![id], |mut row| row.json())?
                    .flatten())
            };
            item_ids.iter().map(turn).collect()
        })
        .await
    }

    /// The session that holds the item.
    pub async fn conversation(&self, run_id: &str, item_id: &str) -> Result<Option<Conversation>> {
        let item = values![item_id, run_id];
        self.call(move |db| {
            let found = db.one(sql::SESSION_OF_ITEM, &item, |mut row| {
                Ok((row.maybe_text(), row.text()))
            })?;
            let Some((Some(first), session_id)) = found else {
                return Ok(None);
            };
            let batch_end = format!(
                "{}-9999999",
                first.rsplit_once('-').map_or("", |(batch, _)| batch)
            );
            let exchange = |mut row: Row| {
                Ok(Exchange {
                    item_id: row.text(),
                    trace_id: row.text(),
                    turn: row.json()?,
                    verdict: None,
                })
            };
            let turns = db.all(
                sql::SESSION_ITEMS,
                values![&first, &batch_end, &first],
                exchange,
            )?;
            let last = format!("{}-Z", turns.last().map_or(&first, |turn| &turn.item_id));
            let mut conversation = Conversation {
                session_id,
                turns,
                verdict: None,
            };
            for result in db.all(sql::RESULTS_BETWEEN, values![&first, &last], read_result)? {
                let place = conversation
                    .turns
                    .binary_search_by(|turn| turn.item_id.cmp(&result.item_id));
                match place {
                    Ok(n) if result.level == Level::Turn.noun() => {
                        conversation.turns[n].verdict = Some(result)
                    }
                    _ => conversation.verdict = Some(result),
                }
            }
            Ok(Some(conversation))
        })
        .await
    }

    /// The first item of each of the run's sessions.
    pub async fn session_items(&self, run_id: &str) -> Result<Vec<String>> {
        let bounds = run_bounds(run_id);
        self.call(move |db| db.all(sql::FIRST_ITEMS, &bounds, |mut row| Ok(row.text())))
            .await
    }
}

fn read_result(mut row: Row) -> driver::Result<StoredResult> {
    Ok(StoredResult {
        key: row.text(),
        result_id: row.text(),
        item_id: row.text(),
        level: row.parsed::<Level>()?.noun(),
        trace_id: row.maybe_text(),
        session_id: row.text(),
        intent: row.maybe_text(),
        channel: row.maybe_text(),
        unscored_reason: row.maybe_text(),
        model: row.maybe_text(),
        mode: row.maybe_text(),
        scores: read_scores(&mut row, &METRICS)?
            .into_iter()
            .map(|(name, score)| (name.into_owned(), score))
            .collect(),
        rationale: row.maybe_text(),
    })
}
