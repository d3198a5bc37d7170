//! `init-db`, `reset-db` and `purge`.

use std::collections::BTreeSet;
use std::io::{self, Write};

use af_config::{Database, Settings};
use af_db::DbOptions;
use af_ledger::Ledger;
use af_model::mask::shown_id;
use af_model::text::counted;
use af_step::{FaultKind, Purger, Result, open_handoff};
use serde_json::json;

use super::open_ledger;
use crate::args::PurgeArgs;
use crate::output::{Output, lines};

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

pub async fn purge(settings: &Settings, args: PurgeArgs, output: &Output) -> Result<()> {
    let purger = Purger {
        ledger: &open_ledger(settings).await?,
        handoff: &open_handoff(settings)?,
    };
    let Some(days) = args.older_than else {
        return purge_sessions(&purger, &args.session, output).await;
    };
    let runs = purger.purge_older_than(days).await?;
    output.result(&json!({"purged_runs": runs}), || {
        format!(
            "Removed the text of {}. The scores are kept.",
            counted(runs.len() as u64, "run")
        )
    });
    Ok(())
}

async fn purge_sessions(purger: &Purger<'_>, ids: &[String], output: &Output) -> Result<()> {
    let found = purger.purge_sessions(ids).await?;
    let runs: Vec<_> = found.runs.iter().map(|run| &run.run_id).collect();
    let sessions: BTreeSet<_> = found.runs.iter().flat_map(|run| &run.session_ids).collect();
    let unknown: Vec<_> = found.unknown_ids.iter().map(|id| shown_id(id)).collect();
    let result = json!({"purged_sessions": sessions.len(), "runs": runs, "not_found": unknown});
    output.result(&result, || {
        let mut text = vec![format!(
            "Removed the text of {} from {}. The scores are kept.",
            counted(sessions.len() as u64, "session"),
            counted(runs.len() as u64, "run")
        )];
        for id in &unknown {
            text.push(format!(
                "No run holds the session {id}. It was never sampled, or its id is spelled \
                 otherwise in the source."
            ));
        }
        lines(text)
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
