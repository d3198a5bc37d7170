//! Notices traces that reach Langfuse after their day has been judged.
//!
//! A day's rows are counted before it is indexed, and again when the next day is published. This is
//! only a check, so a count that cannot be had is done without.

use std::time::Duration;

use af_langfuse::Langfuse;
use af_model::run::{EventKind, Phase, Plan, RowCount, Run, SourceKind};
use af_step::{Context, Result};
use chrono::Days;
use serde_json::json;

/// The first count comes before the night's own work, which must not wait long for it.
const COUNT_TIMEOUT: Duration = Duration::from_secs(15);

/// Records how much Langfuse holds of a day that is about to be indexed.
pub async fn count_at_start(context: &Context, run: &Run, client: &Langfuse) -> Result<()> {
    if run.phase != Phase::Indexing {
        return Ok(());
    }
    match count(client, &run.plan).await {
        Some(count) => context.ledger.set_rows_at_start(&run.id, count).await,
        None => Ok(()),
    }
}

/// Puts a warning on the run of the day before, if much of that day has arrived since.
pub async fn check_day_before(context: &Context, tonight: &Run, client: &Langfuse) -> Result<()> {
    let ledger = &context.ledger;
    let agent_id = &tonight.plan.agent_id;
    let day = tonight.plan.day - Days::new(1);
    if !tonight.plan.is_nightly() {
        return Ok(());
    }
    let Some(record) = ledger.day(agent_id, day).await? else {
        return Ok(());
    };
    let run = context.load(&record.run_id).await?;
    let Some(at_start) = run.audit.rows_at_start.filter(|_| run.is_finished()) else {
        return Ok(());
    };
    let now = count(client, &run.plan).await;
    let Some(share) = now.and_then(|now| now.late_share(at_start)) else {
        return Ok(());
    };

    let warning = format!(
        "{:.0}% of what the Langfuse project holds of {day} arrived after that day's run began, so \
         its file may lack turns. To replace the file, run the day again with --force",
        share * 100.0
    );
    tracing::warn!("{agent_id}: {warning}");
    ledger.set_warning(&run.id, Some(&warning)).await?;
    let details = json!({"late_share": share});
    ledger
        .log_event(&run.id, EventKind::LateTraces, &warning, details)
        .await
}

async fn count(client: &Langfuse, plan: &Plan) -> Option<RowCount> {
    if !plan.is_nightly() || plan.source != SourceKind::Langfuse {
        return None;
    }
    let problem = match tokio::time::timeout(COUNT_TIMEOUT, client.count_rows(plan.window)).await {
        Ok(Ok(count)) => return count,
        Ok(Err(fault)) => fault.message,
        Err(_) => "the count took too long".to_owned(),
    };
    let Plan { agent_id, day, .. } = plan;
    tracing::info!("{agent_id} {day}: late traces cannot be noticed: {problem}");
    None
}
