//! Fetches a batch's turns, masks them, and stores them.

use std::collections::HashSet;
use std::sync::Arc;

use af_model::conversation::{TraceProfile, TraceRef, Turn, prepare};
use af_model::ids::BatchId;
use af_model::run::{EventKind, Run};
use af_model::text::counted;
use af_step::{Context, Result, StepStatus};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use crate::Collect;

/// Returns the ids of the window's traces in which no turn begins. Each is a part of a turn that
/// began in another trace, a repeat of one, or a side task.
pub fn traces_without_turn<'a>(traces: &'a [TraceRef], turns: &[Turn]) -> Vec<&'a str> {
    let with_turn: HashSet<_> = turns.iter().map(|turn| &turn.trace_id).collect();
    let within = traces.iter().filter(|trace| trace.is_within_window());
    let without_turn = within.filter(|trace| !with_turn.contains(&trace.trace_id));
    without_turn.map(|trace| &*trace.trace_id).collect()
}

impl Collect {
    pub(crate) async fn fetch(
        &self,
        context: &Context,
        run: &Run,
        batch: BatchId,
        stop: &CancellationToken,
    ) -> Result<StepStatus> {
        let mut traces = context.ledger.unfetched_traces(&batch).await?;
        let Some(sample) = run.sample().filter(|_| !traces.is_empty()) else {
            return Ok(StepStatus::DONE);
        };
        Self::check_reading_rules(context, run)?;
        let settings = context.settings_of(run);
        let preparation = settings.preparation()?;

        for trace in traces
            .iter_mut()
            .filter(|trace| trace.profile == TraceProfile::Auto)
        {
            trace.profile = sample.collection.profile;
        }

        let source = self.sources.get(context, run).await?;
        let read = source.read(&run.plan, &traces);
        let Some(reserved) = stop.run_until_cancelled(context.memory.reserve(read)).await else {
            return Ok(StepStatus::MORE);
        };
        let mut reserved = reserved?;
        prepare(&mut reserved.turns, &preparation);
        let turns: Arc<[Turn]> = std::mem::take(&mut reserved.turns).into();

        // Two overlapping fetches can read different turns. The handoff is a cache of the ledger,
        // so only the fetch whose turns the ledger accepted writes to it.
        if !context
            .ledger
            .store_turns(&batch, Arc::clone(&turns))
            .await?
        {
            return Ok(StepStatus::DONE);
        }

        let number = batch.number;
        let mut message = format!(
            "Batch {number} of {} has {}",
            sample.batches,
            counted(turns.len() as u64, "turn")
        );
        let mut details = json!({"batch": number, "turns": turns.len()});
        let without_turn = traces_without_turn(&traces, &turns).len();
        if without_turn > 0 {
            message +=
                &format!("; {without_turn} of its traces are side tasks, or parts of those turns");
            details["traces_without_turn"] = without_turn.into();
        }
        context
            .ledger
            .log_event(&run.id, EventKind::BatchStarted, &message, details)
            .await?;
        self.log_missing_identity(context, &batch, &turns).await?;
        context.handoff()?.save_batch(&batch, &turns).await?;
        Ok(StepStatus::DONE)
    }

    async fn log_missing_identity(
        &self,
        context: &Context,
        batch: &BatchId,
        turns: &[Turn],
    ) -> Result<()> {
        for key in self.identity.iter().filter(|key| key.required) {
            let lacking = turns
                .iter()
                .filter(|turn| !turn.identity.contains_key(&key.name));
            let count = lacking.count();
            if count > 0 {
                let message = format!(
                    "{count} turns of batch {} have no {}",
                    batch.number, key.name
                );
                let details = json!({"key": key.name, "turns": count});
                context
                    .ledger
                    .log_event(&batch.run, EventKind::IdentityMissing, &message, details)
                    .await?;
            }
        }
        Ok(())
    }
}
