//! Fetches a batch's turns, masks them, and stores them.

use std::sync::Arc;

use af_model::conversation::{Turn, prepare};
use af_model::ids::BatchId;
use af_model::run::{EventKind, Run};
use af_step::{Context, Result, StepStatus};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use crate::Collect;

impl Collect {
    pub(crate) async fn fetch(
        &self,
        context: &Context,
        run: &Run,
        batch: BatchId,
        stop: &CancellationToken,
    ) -> Result<StepStatus> {
        let traces = context.ledger.unfetched_traces(&batch).await?;
        let Some(sample) = run.sample().filter(|_| !traces.is_empty()) else {
            return Ok(StepStatus::DONE);
        };
        Self::check_reading_rules(context, run)?;
        let preparation = context.settings_of(run).preparation()?;

        let source = self.sources.get(context, run).await?;
        let read = source.read(&run.plan, sample.collection.profile, &traces);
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
        let message = format!(
            "Batch {number} of {} has {} turns",
            sample.batches,
            turns.len()
        );
        let details = json!({"batch": number, "turns": turns.len()});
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
        for key in self.rules.identity.iter().filter(|key| key.required) {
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
