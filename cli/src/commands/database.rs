//! `init-db`, `reset-db` and `purge`.

use std::io::{self, Write};

use af_config::{Database, Settings};
use af_db::DbOptions;
use af_ledger::Ledger;
use af_step::{FaultKind, Result, open_handoff};
use chrono::{Days, Utc};
use serde_json::json;

use super::open_ledger;
use crate::output::Output;

pub async fn init(settings: &Settings, output: &Output) -> Result<()> {
    Ledger::new(DbOptions::from_settings(settings)?)
        .create_schema()
        .await?;
    report_done("The ledger's tables are ready.", output);
    Ok(())
}

pub async fn reset(settings: &Settings, is_confirmed: bool, output: &Output) -> Result<()> {
    let options = DbOptions::from_settings(settings)?;
    if !is_confirmed && !ask_to_confirm(&options.database) {
        return Err(FaultKind::BadRequest.because("nothing was deleted. Answer yes, or pass --yes"));
    }
    Ledger::new(options).reset_schema().await?;
    open_handoff(settings)?.delete_all_runs().await?;
    report_done("The ledger is empty.", output);
    Ok(())
}

pub async fn purge(settings: &Settings, older_than_days: u16, output: &Output) -> Result<()> {
    let ledger = open_ledger(settings).await?;
    let handoff = open_handoff(settings)?;
    let cutoff = Utc::now() - Days::new(older_than_days.into());
    let runs = ledger.purge(cutoff).await?;
    for run_id in &runs {
        if let Err(fault) = handoff.delete_run(run_id).await {
            tracing::warn!("the handoff of run {run_id} was not deleted: {fault}");
        }
    }
    output.result(&json!({"purged_runs": runs}), || {
        format!(
            "Removed the text of {} runs. Their scores are kept.",
            runs.len()
        )
    });
    Ok(())
}

fn ask_to_confirm(database: &Database) -> bool {
    let _ = write!(
        io::stderr(),
        "This deletes every run and result in {database}. Published files stay.\n\
         Delete them? [y/N] "
    );
    let mut answer = String::new();
    if io::stdin().read_line(&mut answer).is_err() {
        return false;
    }
    matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
}

fn report_done(message: &str, output: &Output) {
    output.result(&json!({"status": "OK", "message": message}), || {
        message.to_owned()
    });
}
