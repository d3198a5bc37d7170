//! The Python evaluator's rows, in the tables that the two programs share.
//!
//! A run of that program has no `PLAN_JSON` and no `ABANDONED`. It masked nothing that it stored,
//! so its text is masked here as it is read.

use af_db::{Connection, Row, params};
use af_model::conversation::{DimensionValues, Level};
use af_model::fault::Result;
use af_model::ids::RunId;
use af_model::judging::Diagnosis;
use af_model::mask::{Masker, shown_id};
use af_model::run::catch_up::StartedDay;
use af_model::run::claim::PythonUpload;
use af_model::run::{ItemCounts, Plan, PythonRun, StoredRun};
use af_model::time::{Time, Window, local_day};
use chrono::{NaiveDate, TimeDelta};
use chrono_tz::Tz;
use serde_json::Value as Json;

use crate::columns::scores;
use crate::results_page::{read_shown_id, select_results};
use crate::tables::event;
use crate::{AnyId, Event, Ledger, StoredResult};

/// Its driver drops a time's zone, so its midnight can be this far from ours.
const MAX_CLOCK_OFFSET: TimeDelta = TimeDelta::hours(12);

/// An upload in the Python evaluator's log of events.
pub struct LoggedUpload {
    run_id: RunId,
    pub file_name: Option<String>,
    pub period_start: Time,
    pub uploaded_at: Time,
}

impl Ledger {
    /// Returns the Python evaluator's last upload of the file for the plan's day, if it made one.
    pub async fn python_upload(&self, plan: &Plan) -> Result<Option<PythonUpload>> {
        let uploads = self.python_uploads(&plan.agent_id, starts_of(plan.window));
        Ok(uploads.await?.pop().map(|upload| PythonUpload {
            run_id: upload.run_id,
            file_name: upload.file_name,
        }))
    }

    /// Returns the days from `first` on whose files the Python evaluator uploaded.
    pub async fn python_days(
        &self,
        agent_id: &str,
        first: NaiveDate,
        zone: Tz,
    ) -> Result<Vec<StartedDay>> {
        let starts = Window {
            start: starts_of(Window::of_day(first, zone)).start,
            ..Window::ALL_TIME
        };
        let uploads = self.python_uploads(agent_id, starts).await?;
        let to_day = |upload: &LoggedUpload| StartedDay {
            day: local_day(upload.period_start + MAX_CLOCK_OFFSET, zone),
            has_file: true,
            is_done: true,
        };
        Ok(uploads.iter().map(to_day).collect())
    }

    async fn python_uploads(&self, agent_id: &str, starts: Window) -> Result<Vec<LoggedUpload>> {
        let agent_id = agent_id.to_owned();
        self.db
            .call(move |connection| uploads(connection, &agent_id, starts))
            .await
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

/// Returns the times at which its period can start, if that is the same day as `window`.
pub fn starts_of(window: Window) -> Window {
    Window {
        start: window.start - MAX_CLOCK_OFFSET,
        end: window.start + MAX_CLOCK_OFFSET,
    }
}

/// Returns its uploads of the agent's files whose periods start in `starts`, oldest first.
pub fn uploads(
    connection: &mut Connection,
    agent_id: &str,
    starts: Window,
) -> af_db::Result<Vec<LoggedUpload>> {
    let select = "SELECT r.RUN_ID, r.PERIOD_START, e.CREATED_AT, e.MESSAGE, e.DETAILS_JSON
        FROM @RUN r JOIN @PROGRESS_EVENT e ON e.RUN_ID = r.RUN_ID
        WHERE r.AGENT_ID = $agent_id AND r.ABANDONED IS NULL AND e.STAGE = 'GCS_UPLOADED'
            AND r.PERIOD_START >= $start:time AND r.PERIOD_START < $end:time
        ORDER BY e.ID";
    let params = params![agent_id = agent_id, start = starts.start, end = starts.end];
    connection.all(select, params, read_upload)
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
    event::hide_ids(&mut details);
    mask_json(&mut details, &mut masker);
    Ok(Event {
        stage: row.get("STAGE")?,
        message,
        created_at: row.get("CREATED_AT")?,
        details,
    })
}

/// Removes a run's error if the run is the Python evaluator's, whose errors quote conversations.
pub fn clear_error(connection: &mut Connection, run_id: &RunId) -> af_db::Result<()> {
    let update =
        "UPDATE @RUN SET ERROR_MESSAGE = NULL WHERE RUN_ID = $run_id AND ABANDONED IS NULL";
    connection.execute(update, params![run_id = run_id])?;
    Ok(())
}

/// Returns the source's id of each of that program's sessions that has this id in the file.
///
/// It keeps the file's id only inside the item's JSON. The Agent Framework's own id ends with it.
pub fn source_ids(connection: &mut Connection, file_id: &str) -> af_db::Result<Vec<String>> {
    let select = "SELECT DISTINCT SESSION_ID FROM @ITEM
        WHERE RUN_ID IN (SELECT RUN_ID FROM @RUN WHERE ABANDONED IS NULL) AND SESSION_ID IS NOT NULL
            AND (SESSION_ID LIKE $ending ESCAPE '!' OR RAW_JSON LIKE $member ESCAPE '!')";
    let literal = file_id
        .replace('!', "!!")
        .replace('%', "!%")
        .replace('_', "!_");
    let params = params![
        ending = format!("%:{literal}"),
        member = format!("%\"session!_key\": \"{literal}\"%"),
    ];
    connection.all(select, params, |row| row.get("SESSION_ID"))
}

/// That program records a file's name only in the text of an event.
fn read_upload(row: &Row) -> af_db::Result<LoggedUpload> {
    let texts = [
        row.text_or_empty("MESSAGE")?,
        row.text_or_empty("DETAILS_JSON")?,
    ];
    let file_name = texts
        .iter()
        .flat_map(|text| text.split(['/', '"', ' ', '\'']))
        .find(|word| word.starts_with("AGENTE_") && word.ends_with(".TXT.GZ"));
    Ok(LoggedUpload {
        run_id: row.parse("RUN_ID")?,
        file_name: file_name.map(str::to_owned),
        period_start: row.get("PERIOD_START")?,
        uploaded_at: row.get("CREATED_AT")?,
    })
}

pub fn read_result(row: &Row) -> af_db::Result<StoredResult> {
    let result_id: String = row.get("RESULT_ID")?;
    Ok(StoredResult {
        cursor: result_id.clone(),
        result_id: AnyId::Python(result_id),
        item_id: AnyId::Python(row.text_or_empty("ITEM_ID")?.to_owned()),
        level: row.parse("JUDGE_TYPE")?,
        trace_id: read_shown_id(row, "TRACE_ID")?,
        session_id: shown_id(row.text_or_empty("SESSION_ID")?),
        dimensions: DimensionValues::default(),
        unscored_reason: None,
        model: None,
        mode: None,
        scores: scores::read_all(row)?,
        rationale: read_masked(row, "RATIONALE")?,
        is_blind: false,
        cut_chars: 0,
        diagnosis: Diagnosis::default(),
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
