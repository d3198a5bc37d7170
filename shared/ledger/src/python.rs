//! The Python evaluator's rows, in the tables that the two programs share.
//!
//! A run of that program has no `PLAN_JSON` and no `ABANDONED`. It masked nothing that it stored,
//! so its text is masked here as it is read.

use af_db::{Connection, Row, params};
use af_model::conversation::{DimensionValues, Level};
use af_model::fault::Result;
use af_model::ids::RunId;
use af_model::mask::Masker;
use af_model::run::claim::PythonUpload;
use af_model::run::{ItemCounts, Plan, PythonRun, StoredRun};
use af_model::time::Window;
use chrono::TimeDelta;
use serde_json::Value as Json;

use crate::columns::scores;
use crate::results_page::select_results;
use crate::tables::result;
use crate::{AnyId, Event, Ledger, StoredResult};

/// Its driver drops a time's zone, so its midnight can be this far from ours.
const MAX_CLOCK_OFFSET: TimeDelta = TimeDelta::hours(12);

impl Ledger {
    /// Returns the Python evaluator's last upload of the file for the plan's day, if it made one.
    pub async fn python_upload(&self, plan: &Plan) -> Result<Option<PythonUpload>> {
        let select = "SELECT r.RUN_ID, e.MESSAGE, e.DETAILS_JSON
            FROM @RUN r JOIN @PROGRESS_EVENT e ON e.RUN_ID = r.RUN_ID
            WHERE r.AGENT_ID = $agent_id AND r.ABANDONED IS NULL AND e.STAGE = 'GCS_UPLOADED'
                AND r.PERIOD_START >= $earliest:time AND r.PERIOD_START < $latest:time
            ORDER BY e.ID";
        let params = params![
            agent_id = &plan.agent_id,
            earliest = plan.window.start - MAX_CLOCK_OFFSET,
            latest = plan.window.start + MAX_CLOCK_OFFSET,
        ];
        Ok(self.query(select, params, read_upload).await?.pop())
    }

    pub(crate) async fn python_results(
        &self,
        run_id: &RunId,
        level: Option<Level>,
        after: Option<&str>,
        limit: u64,
    ) -> Result<Vec<StoredResult>> {
        let mut select = select_results() + " WHERE RUN_ID = $run_id";
        if after.is_some() {
            select += " AND RESULT_ID > $after";
        }
        if level.is_some() {
            select += " AND JUDGE_TYPE = $level";
        }
        select += " ORDER BY RESULT_ID $limit:rows";
        let level = level.map(Level::as_str);
        let params = params![run_id = run_id, after = after, level = level, limit = limit];
        self.query(select, params, read_result).await
    }
}

/// Its tables differ between deployments. A column that one lacks is added empty, and a count that
/// was never kept reads as 0.
pub fn read_run(row: &Row) -> af_db::Result<StoredRun> {
    let count = |column| Ok(row.get::<Option<u64>>(column)?.unwrap_or(0));
    Ok(StoredRun::Python(Box::new(PythonRun {
        id: row.parse("RUN_ID")?,
        agent_id: row.text_or_empty("AGENT_ID")?.to_owned(),
        source: row.text_or_empty("SOURCE")?.to_owned(),
        window: Window {
            start: row.get("PERIOD_START")?,
            end: row.get("PERIOD_END")?,
        },
        status: row.parse("STATUS")?,
        attempt: count("RETRY_COUNT")?,
        counts: ItemCounts {
            total: count("TOTAL_ITEMS")?,
            processed: count("PROCESSED_ITEMS")?,
            failed: count("FAILED_ITEMS")?,
        },
        created_at: row.get("CREATED_AT")?,
        heartbeat_at: row.get("LAST_HEARTBEAT_AT")?,
        error: read_masked(row, "ERROR_MESSAGE")?,
    })))
}

pub fn read_event(row: &Row) -> af_db::Result<Event> {
    let mut masker = Masker::default();
    let message = masker.mask(row.text_or_empty("MESSAGE")?);
    // Python writes NaN into JSON, which no other parser takes. Such details are left out.
    let mut details = serde_json::from_str(row.text_or_empty("DETAILS_JSON")?).unwrap_or_default();
    mask_json(&mut details, &mut masker);
    Ok(Event {
        stage: row.get("STAGE")?,
        message,
        created_at: row.get("CREATED_AT")?,
        details,
    })
}

/// Removes the conversation text that only the Python evaluator stores for a run.
pub fn purge(connection: &mut Connection, run_id: &RunId) -> af_db::Result<()> {
    let run = params![run_id = run_id];
    let error = "UPDATE @RUN SET ERROR_MESSAGE = NULL WHERE RUN_ID = $run_id AND ABANDONED IS NULL";
    connection.execute(error, &run)?;
    let columns = connection.columns_of(result::TABLE.name)?;
    if columns.iter().any(|column| column == "REASONING") {
        connection.execute(
            "UPDATE @RESULT SET REASONING = NULL WHERE RUN_ID = $run_id",
            &run,
        )?;
    }
    Ok(())
}

/// That program records a file's name only in the text of an event.
fn read_upload(row: &Row) -> af_db::Result<PythonUpload> {
    let texts = [
        row.text_or_empty("MESSAGE")?,
        row.text_or_empty("DETAILS_JSON")?,
    ];
    let file_name = texts
        .iter()
        .flat_map(|text| text.split(['/', '"', ' ', '\'']))
        .find(|word| word.starts_with("AGENTE_") && word.ends_with(".TXT.GZ"));
    Ok(PythonUpload {
        run_id: row.parse("RUN_ID")?,
        file_name: file_name.map(str::to_owned),
    })
}

pub fn read_result(row: &Row) -> af_db::Result<StoredResult> {
    let result_id: String = row.get("RESULT_ID")?;
    Ok(StoredResult {
        cursor: result_id.clone(),
        result_id: AnyId::Python(result_id),
        item_id: AnyId::Python(row.text_or_empty("ITEM_ID")?.to_owned()),
        level: row.parse("JUDGE_TYPE")?,
        trace_id: row.get("TRACE_ID")?,
        session_id: row.text_or_empty("SESSION_ID")?.to_owned(),
        dimensions: DimensionValues::default(),
        unscored_reason: None,
        model: None,
        mode: None,
        scores: scores::read_all(row)?,
        rationale: read_masked(row, "RATIONALE")?,
        is_blind: false,
        cut_chars: 0,
    })
}

fn read_masked(row: &Row, column: &str) -> af_db::Result<Option<String>> {
    let text: Option<String> = row.get(column)?;
    Ok(text.map(|text| Masker::default().mask(&text)))
}

fn mask_json(value: &mut Json, masker: &mut Masker) {
    match value {
        Json::Null | Json::Bool(_) => {}
        Json::String(text) => *text = masker.mask(text),
        Json::Number(number) => {
            let digits = number.to_string();
            let masked = masker.mask(&digits);
            if masked != digits {
                *value = masked.into();
            }
        }
        Json::Array(items) => {
            for item in items {
                mask_json(item, masker);
            }
        }
        Json::Object(fields) => {
            for field in fields.values_mut() {
                mask_json(field, masker);
            }
        }
    }
}
