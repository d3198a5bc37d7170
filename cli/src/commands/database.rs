//! `init-db` and `reset-db`.

use std::io::{self, Write};

use af_step::{Context, FaultKind, Result};
use serde_json::json;

use crate::output::Output;

pub async fn init(context: &Context, output: &Output) -> Result<()> {
    context.ledger.create_schema().await?;
    done("The ledger's tables are ready.", output);
    Ok(())
}

pub async fn reset(context: &Context, yes: bool, output: &Output) -> Result<()> {
    if !yes && !confirmed(&context.settings.database()?.to_string()) {
        return Err(
            FaultKind::Misconfigured.because("nothing was deleted. Answer yes, or pass --yes")
        );
    }
    context.ledger.reset_schema().await?;
    context.handoff()?.delete_all_runs().await?;
    done("The ledger is empty.", output);
    Ok(())
}

fn confirmed(ledger: &str) -> bool {
    let _ = write!(
        io::stderr(),
        "This deletes every run and result in {ledger}. Published files stay.\nDelete them? [y/N] "
    );
    let mut answer = String::new();
    io::stdin().read_line(&mut answer).is_ok()
        && matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
}

fn done(message: &str, output: &Output) {
    output.result(&json!({"status": "OK", "message": message}), || {
        message.to_owned()
    });
}

pub async fn purge(context: &Context, older_than_days: u16, output: &Output) -> Result<()> {
    let runs = context
        .ledger
        .purge(chrono::Utc::now() - chrono::Days::new(older_than_days.into()))
        .await?;
    for run_id in &runs {
        context.clear_handoff(run_id).await;
    }
    output.result(&serde_json::json!({"purged_runs": runs}), || {
        format!(
            "Removed the text of {} runs. Their scores are kept.",
            runs.len()
        )
    });
    Ok(())
}
