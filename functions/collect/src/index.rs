//! Indexes a run's day, and leaves the index in the handoff for `sample`.

use af_handoff::PartialIndex;
use af_model::collection::{DayIndex, IndexedDay, TraceFilter};
use af_model::run::{EventKind, Phase, Plan, Run};
use af_model::text::counted;
use af_sources::{ScanProgress, ScanSummary};
use af_step::{Context, FaultKind, Result, StepStatus};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use crate::Collect;
use crate::shared_scan::SharedScan;
use crate::sources::share_scan;

impl Collect {
    pub(crate) async fn index(
        &self,
        context: &Context,
        run: &Run,
        owner: &str,
        stop: &CancellationToken,
    ) -> Result<StepStatus> {
        let handoff = context.handoff()?;
        if run.plan.delivery.is_some() {
            // A run that could not deliver is stopped here, before anything is read or paid for.
            context.settings.check_delivery_is_on()?;
        }
        if run.phase != Phase::Indexing || handoff.has_index(&run.id).await? {
            return Ok(StepStatus::DONE);
        }
        Self::check_reading_rules(context, run)?;

        let mut shared = SharedScan::of(context, run, owner).await?;
        let mut scanned = run.plan.clone();
        if let Some(shared) = &shared {
            scanned.filter = shared.filter.clone();
        }
        let filter = &scanned.filter;
        let mut partial = load_or_begin(context, run, filter).await?;
        if let Some(scan) = &shared {
            let Some(found) = stop
                .run_until_cancelled(scan.wait_or_claim(context, run))
                .await
            else {
                // Saving keeps the next call from logging that it begins.
                handoff
                    .save_partial_index(&run.id, filter, &partial)
                    .await?;
                return Ok(StepStatus::MORE);
            };
            if let Some(finished) = found? {
                partial.go_on_from(finished);
                shared = None;
            }
        }

        let source = self.sources.get(context, run).await?;
        let scan = async {
            if let Some(shared) = &shared {
                shared
                    .scan_for_others(&*source, &scanned, &mut partial)
                    .await?;
            }
            source
                .scan(&scanned, &mut partial.progress, &mut partial.index)
                .await
        };
        match stop.run_until_cancelled(scan).await {
            Some(Ok(summary)) => {
                if let Some(scan) = &shared {
                    scan.publish(context, &partial).await?;
                }
                partial.index.narrow_filter(filter, &run.plan.filter);
                let day = finish_index(partial.index, &run.plan, summary);
                share_scan(context, run, &partial.progress).await?;
                save(context, run, day).await?;
                Ok(StepStatus::DONE)
            }
            Some(Err(fault)) => {
                // After any other fault the source has to be fixed, and then read from its start.
                if fault.kind == FaultKind::Outage
                    && let Err(unsaved) =
                        handoff.save_partial_index(&run.id, filter, &partial).await
                {
                    tracing::warn!("the index so far was not saved: {unsaved}");
                }
                Err(fault)
            }
            None => {
                handoff
                    .save_partial_index(&run.id, filter, &partial)
                    .await?;
                source.check_not_stalled(&partial.progress)?;
                Ok(StepStatus::MORE)
            }
        }
    }
}

/// Picks the plan's turns out of a finished scan.
pub fn finish_index(index: DayIndex, plan: &Plan, scan: ScanSummary) -> IndexedDay {
    let mut day = index.finish(&plan.scope(), scan.profile);
    day.collection.trace_link = scan.trace_link;
    day.collection.rows_missed = scan.missed_rows;
    day
}

async fn load_or_begin(
    context: &Context,
    run: &Run,
    filter: &TraceFilter,
) -> Result<PartialIndex<ScanProgress>> {
    if let Some(saved) = context
        .handoff()?
        .load_partial_index(&run.id, filter)
        .await?
    {
        return Ok(saved);
    }
    let window = run.plan.window;
    let source = run.plan.source;
    let (message, details) = if run.plan.period().is_none() {
        (format!("Reading all of the {source}"), json!({}))
    } else {
        let message = format!("Reading {source} from {} to {}", window.start, window.end);
        (message, json!(window))
    };
    context
        .ledger
        .log_event(&run.id, EventKind::Collecting, &message, details)
        .await?;
    Ok(PartialIndex::default())
}

async fn save(context: &Context, run: &Run, day: IndexedDay) -> Result<()> {
    let collection = &day.collection;
    let details = json!(collection);
    let message = format!(
        "Collected {} in {} from {}, with the {} profile",
        counted(collection.turns, "turn"),
        counted(collection.sessions(), "session"),
        counted(collection.traces_read, "trace"),
        collection.profile
    );
    context.handoff()?.save_index(&run.id, day).await?;
    context
        .ledger
        .log_event(&run.id, EventKind::Collected, &message, details)
        .await
}
