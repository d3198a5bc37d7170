//! The `collect` step reads the source twice: cheaply for the whole day, to build its index, and
//! then in full for each batch of the sample.

#![warn(missing_docs)]

mod fetch;
mod index;
mod shared_scan;
mod sources;

use af_config::IdentityKey;
use af_model::run::Run;
use af_step::{Context, FaultKind, Result, RunRef, StepStatus};
pub use fetch::traces_without_turn;
pub use index::finish_index;
use serde::{Deserialize, Serialize};
pub use sources::{open_source, rules_of};
use tokio_util::sync::CancellationToken;

use crate::sources::OpenSources;

/// What the step is asked to do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    /// The run.
    pub run: RunRef,
    /// The number of the batch to fetch. Without one, the day is indexed.
    pub batch: Option<u32>,
}

/// The step, with what it keeps between calls.
pub struct Collect {
    identity: Vec<IdentityKey>,
    sources: OpenSources,
}

impl Collect {
    /// Reads the settings that say how traces are read.
    pub fn new(context: &Context) -> Result<Self> {
        Ok(Self {
            identity: context.settings.identity()?,
            sources: OpenSources::default(),
        })
    }

    /// Indexes the day or fetches a batch. Once `stop` is cancelled, it saves what it has and asks
    /// to be called again.
    pub async fn run(
        &self,
        context: &Context,
        request: &Request,
        stop: &CancellationToken,
    ) -> Result<StepStatus> {
        let work = async |run: Run| match request.batch {
            None => self.index(context, &run, &request.run.owner, stop).await,
            Some(number) => self.fetch(context, &run, run.id.batch(number), stop).await,
        };
        context.guarded(&request.run, StepStatus::DONE, work).await
    }

    /// Fails if the run was planned under other rules. A redrive skips `plan`, so after a new
    /// deployment one file could otherwise hold turns that were read in two ways.
    fn check_reading_rules(context: &Context, run: &Run) -> Result<()> {
        let present = af_step::reading_rules_digest(&context.settings_of(run))?;
        match &run.plan.reading_rules {
            Some(planned) if *planned != present => Err(FaultKind::StartAnew.because(
                "trace_profiles.yaml, identity.yaml, masking.yaml, the policy or MASK_PII has \
                 changed since this run was planned. Run the day again, so that all its turns are \
                 read in one way",
            )),
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests;
