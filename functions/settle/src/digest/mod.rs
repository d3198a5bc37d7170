//! The digest: one chat message that says how a night went.
//!
//! `entry` puts one run into words, `message` lays the entries out for a chat, and `post` sends it.

mod entry;
mod message;
mod post;

use af_model::run::{Run, RunStatus};
use af_step::{Context, Result};
use af_views::Report;

use self::entry::Entry;

/// Posts the digest of these runs, if there is a webhook. A failure is only logged, because the
/// night's work is done.
pub async fn send(context: &Context, reports: &[Report]) {
    if let Err(fault) = try_to_send(context, reports).await {
        tracing::warn!("the digest was not posted: {fault}");
    }
}

async fn try_to_send(context: &Context, reports: &[Report]) -> Result<()> {
    let Some(webhook) = context.settings.webhook()? else {
        return Ok(());
    };
    let entries = unposted_entries(context, reports).await?;
    if entries.is_empty() {
        return Ok(());
    }
    let body = message::body(&entries, webhook.format, webhook.monitor_page.as_deref());
    post::post(&webhook.url, &body).await?;
    for entry in &entries {
        let ledger = &context.ledger;
        ledger
            .set_notified_state(&entry.agent_id, entry.day, &entry.state)
            .await?;
    }
    Ok(())
}

/// Returns an entry for each nightly run whose day is not as it was last posted.
async fn unposted_entries(context: &Context, reports: &[Report]) -> Result<Vec<Entry>> {
    let ledger = &context.ledger;
    let mut entries = Vec::new();
    for report in reports {
        // A run that is still at work is another runner's, which posts its own digest.
        if report.day.is_none() || report.status == RunStatus::Running {
            continue;
        }
        let run = context.load(&report.run_id).await?;
        if !run.plan.is_nightly() || is_superseded(context, &run).await? {
            continue;
        }
        let findings = ledger.findings(&run.id).await?;
        let problems = ledger.problems(&run.id).await?;
        let entry = Entry::new(&run, report, &findings, problems.as_ref());
        let posted = ledger.notified_state(&entry.agent_id, entry.day).await?;
        if posted.as_ref() != Some(&entry.state) {
            entries.push(entry);
        }
    }
    Ok(entries)
}

/// The newer run's own night says what became of such a run's day.
async fn is_superseded(context: &Context, run: &Run) -> Result<bool> {
    let day = context.ledger.day(&run.plan.agent_id, run.plan.day).await?;
    Ok(day.is_some_and(|day| day.run_id != run.id))
}
