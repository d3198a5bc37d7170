//! Reads the source, twice: cheaply for the whole day, and then in full for each batch of the sample.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use af_handoff::Key;
use af_model::index::{DayIndex, Sighting};
use af_model::run::{Kind, Plan, Source as SourceKind, Stage};
use af_model::turn::{prepare, text_bytes};
use af_sources::{Rules, Scan, Source};
use af_step::{Context, Planned, Progress, Result, RunRef};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio_util::sync::CancellationToken;

/// An object is written and read whole, which doubles a batch in memory. One with more text goes by the ledger alone.
const MOST_TEXT_HANDED_OFF: usize = 16 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    pub run: RunRef,
    /// The batch to fetch. Without one, the day is indexed.
    pub batch: Option<u32>,
}

/// Keeps each agent's source between calls, with its connections and what it has learnt of its server.
pub struct Collect {
    rules: Rules,
    sources: Mutex<HashMap<SourceKey, Arc<dyn Source>>>,
}

/// The source, the run's kind and agent, and for files the run itself, since they hold only its window.
type SourceKey = (SourceKind, Kind, String, Option<String>);

impl Collect {
    pub fn new(context: &Context) -> Result<Self> {
        Ok(Self {
            rules: Rules::load(&context.settings)?,
            sources: Mutex::default(),
        })
    }

    /// Once `stop` is cancelled, it saves what it has and asks to be called again.
    pub async fn run(
        &self,
        context: &Context,
        request: &Request,
        stop: &CancellationToken,
    ) -> Result<Progress> {
        let work = async |planned| match request.batch {
            None => self.index(context, &planned, stop).await,
            Some(batch) => self.fetch(context, &planned, batch, stop).await,
        };
        context.guarded(&request.run, Progress::DONE, work).await
    }

    async fn index(
        &self,
        context: &Context,
        Planned { run, plan }: &Planned,
        stop: &CancellationToken,
    ) -> Result<Progress> {
        let (ledger, handoff) = (&context.ledger, context.handoff()?);
        if plan.delivery.is_some() {
            // A run that could not deliver is stopped here, before anything is read or paid for.
            context.settings.check_delivery_is_on()?;
        }
        if run.batches.is_some() || handoff.holds(&run.id, Key::Index).await? {
            return Ok(Progress::DONE);
        }
        let mut index = DayIndex::default();
        let saved = handoff
            .read(&run.id, Key::Scan, |(id, seen): (String, Sighting)| {
                index.note(&id, seen)
            })
            .await?;
        if saved.is_none() {
            let message = format!(
                "Reading {} from {} to {}",
                plan.source, plan.window.start, plan.window.end
            );
            ledger
                .note(&run.id, Stage::Collecting, &message, json!(plan.window))
                .await?;
        }
        let mut scan: Scan = saved.unwrap_or_default();
        let source = self.source(context, &run.id, plan)?;
        let Some(profile) = stop
            .run_until_cancelled(source.scan(plan, &mut scan, &mut index))
            .await
        else {
            handoff
                .write(&run.id, Key::Scan, &scan, index.entries())
                .await?;
            return Ok(Progress::MORE);
        };

        let (turns, mut collection) = index.finish(plan.window, &plan.aliases, profile?);
        collection.trace_link = source.trace_link();
        handoff
            .write(&run.id, Key::Index, &collection, turns)
            .await?;
        let message = format!(
            "Collected {} turns in {} sessions from {} traces, with the {} profile",
            collection.turns,
            collection.sessions(),
            collection.traces_read,
            collection.profile
        );
        ledger
            .note(&run.id, Stage::Collected, &message, json!(collection))
            .await?;
        Ok(Progress::DONE)
    }

    async fn fetch(
        &self,
        context: &Context,
        Planned { run, plan }: &Planned,
        batch: u32,
        stop: &CancellationToken,
    ) -> Result<Progress> {
        let traces = context.ledger.unread_traces(&run.id, batch).await?;
        if traces.is_empty() {
            return Ok(Progress::DONE);
        }
        let (source, profile) = (
            self.source(context, &run.id, plan)?,
            run.collection
                .as_ref()
                .map_or(plan.profile, |day| day.profile),
        );
        let read = context.room.admit(source.read(plan, profile, &traces));
        let Some(read) = stop.run_until_cancelled(read).await else {
            return Ok(Progress::MORE);
        };
        let (mut turns, _place) = read?;
        prepare(&mut turns, context.settings.mask_pii);
        let turns = Arc::<[_]>::from(turns);
        let handed_off = if text_bytes(&turns) > MOST_TEXT_HANDED_OFF {
            &[]
        } else {
            &*turns
        };
        // The ledger's copy marks the batch as read, so it is written last.
        context
            .handoff()?
            .write(&run.id, Key::Batch(batch), &turns.len(), handed_off)
            .await?;
        context
            .ledger
            .store_turns(&run.id, batch, Arc::clone(&turns))
            .await?;

        let message = format!(
            "Batch {batch} of {} has {} turns",
            run.batches.unwrap_or(batch),
            turns.len()
        );
        context
            .ledger
            .note(
                &run.id,
                Stage::BatchStarted,
                &message,
                json!({"batch": batch, "turns": turns.len()}),
            )
            .await?;
        for key in self.rules.identity.iter().filter(|key| key.required) {
            let missing = turns
                .iter()
                .filter(|turn| !turn.identity.contains_key(&key.name))
                .count();
            if missing > 0 {
                let message = format!("{missing} turns of batch {batch} have no {}", key.name);
                context
                    .ledger
                    .note(
                        &run.id,
                        Stage::IdentityMissing,
                        &message,
                        json!({"key": key.name, "turns": missing}),
                    )
                    .await?;
            }
        }
        Ok(Progress::DONE)
    }

    fn source(&self, context: &Context, run_id: &str, plan: &Plan) -> Result<Arc<dyn Source>> {
        let key = (
            plan.source,
            plan.kind,
            plan.agent_id.clone(),
            plan.input.is_some().then(|| run_id.to_owned()),
        );

        let mut sources = self.sources.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(source) = sources.get(&key) {
            return Ok(Arc::clone(source));
        }
        let source = af_sources::open(&context.settings, plan, self.rules.clone(), || {
            Ok(context.ledger.clone())
        })?;
        sources.insert(key, Arc::clone(&source));
        Ok(source)
    }
}
