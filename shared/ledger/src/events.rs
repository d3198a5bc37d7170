//! What happened in a run, in order, for people.

use af_model::fault::Result;
use af_model::mask::Masker;
use af_model::run::{Plan, Stage};
use af_model::text::clip;
use af_model::window::Time;
use chrono::{TimeDelta, Utc};
use serde::Serialize;
use serde_json::Value as Json;

use crate::db::{Db, values};
use crate::driver::{self, Value};
use crate::{Ledger, sql};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Event {
    pub stage: String,
    pub message: String,
    pub created_at: Time,
    pub details: Json,
}

impl Event {
    /// For an event of the Python evaluator, which did not mask what it stored.
    pub fn mask(&mut self) {
        fn mask_all(value: &mut Json, masker: &mut Masker) {
            match value {
                Json::Array(items) => items.iter_mut().for_each(|item| mask_all(item, masker)),
                Json::Object(fields) => fields
                    .values_mut()
                    .for_each(|field| mask_all(field, masker)),
                Json::String(text) => *text = masker.mask(text),
                number => {
                    let masked = masker.mask(&number.to_string());
                    *number = serde_json::from_str(&masked).unwrap_or(masked.into());
                }
            }
        }
        let mut masker = Masker::default();
        self.message = masker.mask(&self.message);
        mask_all(&mut self.details, &mut masker);
    }
}

impl Ledger {
    pub async fn note(
        &self,
        run_id: &str,
        stage: Stage,
        message: &str,
        details: Json,
    ) -> Result<()> {
        self.change(sql::INSERT_EVENT, row(run_id, stage, message, &details))
            .await
    }

    /// The run of the Python evaluator that uploaded this day's file, if one did, with the file's name if it is known.
    pub async fn uploaded_by_python(
        &self,
        plan: &Plan,
    ) -> Result<Option<(String, Option<String>)>> {
        // Its driver drops a time's zone, so its midnight can be some hours from ours.
        let (start, slack) = (plan.window.start, TimeDelta::hours(12));
        let values = values![&plan.agent_id, start - slack, start + slack];
        let file_name = |mut row: driver::Row| {
            let said = format!("{} {}", row.text(), row.text());
            let name = said
                .split(['/', '"', ' ', '\''])
                .find(|word| word.starts_with("AGENTE_") && word.ends_with(".TXT.GZ"));
            Ok(name.map(str::to_owned))
        };
        self.call(move |db| {
            match db.one(sql::PYTHON_UPLOADS, &values, |mut row| {
                Ok((row.text(), row.whole()))
            })? {
                Some((run_id, event)) => Ok(Some((
                    run_id,
                    db.one(sql::EVENT_TEXT, values![event], file_name)?
                        .flatten(),
                ))),
                None => Ok(None),
            }
        })
        .await
    }

    /// The last `limit` events, oldest first.
    pub async fn events(&self, run_id: &str, limit: u64) -> Result<Vec<Event>> {
        let values = values![run_id, limit];
        let read = |mut row: driver::Row| {
            Ok(Event {
                stage: row.text(),
                message: row.text(),
                created_at: row.time()?,
                details: row.json().ok().flatten().unwrap_or_default(),
            })
        };
        let mut events = self
            .call(move |db| db.all(sql::LAST_EVENTS, &values, read))
            .await?;
        events.reverse();
        Ok(events)
    }
}

pub(crate) fn insert(
    db: &mut Db,
    run_id: &str,
    stage: Stage,
    message: &str,
    details: &Json,
) -> driver::Result<()> {
    db.execute(sql::INSERT_EVENT, row(run_id, stage, message, details))
        .map(drop)
}

fn row(run_id: &str, stage: Stage, message: &str, details: &Json) -> Vec<Value> {
    values![
        run_id,
        stage.as_str(),
        clip(message, 1000),
        Utc::now(),
        Value::json(details)
    ]
}
