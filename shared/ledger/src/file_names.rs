//! Reserves the name of a day's file. [`af_model::run::file_name`] has the rule; this module reads
//! the names that the agent's days have used, and records the choice.

use af_db::{Connection, Row, params};
use af_model::fault::Result;
use af_model::run::file_name::{self, UsedName};
use af_model::run::{Plan, Run, StoredRun};
use af_model::time::Window;

use crate::tables::run_row;
use crate::{Ledger, python};

/// This changes nothing, but locks one row of the agent's, so that two days cannot choose at once.
const LOCK_AGENT: &str = "UPDATE @DAY SET REVISION = REVISION WHERE AGENT_ID = $agent_id
    AND RUN_DAY = (SELECT MIN(RUN_DAY) FROM @DAY WHERE AGENT_ID = $agent_id)";
const SET_FILE_NAME: &str = "UPDATE @DAY SET FILE_NAME = $file_name, REVISION = REVISION + 1
    WHERE AGENT_ID = $agent_id AND RUN_DAY = $run_day AND RUN_ID = $run_id";

impl Ledger {
    /// Chooses the name of a nightly run's file, and records that the file is about to exist.
    ///
    /// The name is `planned`, unless the day's file is `at_destination` under another, or another
    /// day has that name.
    pub async fn reserve_file_name(
        &self,
        run: &Run,
        planned: &str,
        at_destination: Vec<String>,
    ) -> Result<String> {
        let run = run.clone();
        let planned = planned.to_owned();
        let reserve =
            move |connection: &mut Connection| reserve(connection, &run, &planned, &at_destination);
        self.db
            .call(move |connection| connection.transaction(&reserve))
            .await
    }
}

fn reserve(
    connection: &mut Connection,
    run: &Run,
    planned: &str,
    at_destination: &[String],
) -> af_db::Result<String> {
    let plan = &run.plan;
    connection.execute(LOCK_AGENT, params![agent_id = &plan.agent_id])?;
    let mut used = reserved_names(connection, plan)?;
    let own = used.iter().find(|used| used.is_own);
    let preferred = own.map_or(planned, |own| &own.name).to_owned();
    used.extend(published_names(connection, plan, &preferred)?);
    used.extend(python_names(connection, plan)?);

    let name = file_name::choose(&preferred, at_destination, &used);
    let params = params![
        file_name = &name,
        agent_id = &plan.agent_id,
        run_day = plan.day.to_string(),
        run_id = &run.id,
    ];
    connection.execute(SET_FILE_NAME, params)?;
    Ok(name)
}

fn reserved_names(connection: &mut Connection, plan: &Plan) -> af_db::Result<Vec<UsedName>> {
    let select =
        "SELECT RUN_DAY, FILE_NAME FROM @DAY WHERE AGENT_ID = $agent_id AND FILE_NAME IS NOT NULL";
    let read = |row: &Row| {
        Ok(UsedName {
            name: row.get("FILE_NAME")?,
            is_own: plan.day == row.parse("RUN_DAY")?,
            published_at: None,
        })
    };
    connection.all(select, params![agent_id = &plan.agent_id], read)
}

/// Returns each time that a nightly run has published a file with this name.
fn published_names(
    connection: &mut Connection,
    plan: &Plan,
    name: &str,
) -> af_db::Result<Vec<UsedName>> {
    let select = "SELECT * FROM @RUN WHERE AGENT_ID = $agent_id AND OUTPUT_FILE LIKE $pattern";
    let params = params![agent_id = &plan.agent_id, pattern = format!("%/{name}")];
    let runs = connection.all(select, params, run_row::read)?;
    let mut used = Vec::new();
    for run in runs.into_iter().filter_map(StoredRun::into_ours) {
        if let Some(finished) = run.finished()
            && run.plan.is_nightly()
        {
            used.push(UsedName {
                name: name.to_owned(),
                is_own: run.plan.day == plan.day,
                published_at: Some(finished.at),
            });
        }
    }
    Ok(used)
}

fn python_names(connection: &mut Connection, plan: &Plan) -> af_db::Result<Vec<UsedName>> {
    let own_starts = python::starts_of(plan.window);
    let mut used = Vec::new();
    for upload in python::uploads(connection, &plan.agent_id, Window::ALL_TIME)? {
        if let Some(name) = upload.file_name {
            used.push(UsedName {
                name,
                is_own: own_starts.contains(upload.period_start),
                published_at: Some(upload.uploaded_at),
            });
        }
    }
    Ok(used)
}
