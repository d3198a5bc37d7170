//! Finds the judged conversation that a label is about.

use std::collections::HashMap;

use af_ledger::{IdKind, Ledger};
use af_model::ids::{ItemId, RunId};
use af_model::run::{Run, StoredRun};
use af_step::Result;

use super::scored_run::Subject;

/// Looks ids up in some of the ledger's runs, or in all of them.
pub struct Locator<'a> {
    ledger: &'a Ledger,
    /// The runs that have been looked at. One that cannot be used is `None`.
    runs: HashMap<RunId, Option<Run>>,
    is_open_to_any_run: bool,
}

impl<'a> Locator<'a> {
    /// Makes a locator for the `chosen` runs. With none, any run that has been judged can be used.
    pub fn new(ledger: &'a Ledger, chosen: Vec<Run>) -> Self {
        Self {
            ledger,
            is_open_to_any_run: chosen.is_empty(),
            runs: chosen
                .into_iter()
                .map(|run| (run.id.clone(), Some(run)))
                .collect(),
        }
    }

    /// Returns a run that [`Locator::find`] has found an item in.
    pub fn run(&self, id: &RunId) -> Option<&Run> {
        self.runs.get(id)?.as_ref()
    }

    /// Returns the subject's first turn. Of several runs that hold it, the latest that counts for
    /// its day is taken.
    pub async fn find(&mut self, subject: &Subject) -> Result<Option<ItemId>> {
        let candidates = match subject {
            Subject::Item(item_id) => vec![item_id.clone()],
            Subject::Trace(id) => self.search(id, IdKind::Trace).await?,
            Subject::Session(id) => self.search(id, IdKind::Session).await?,
        };
        for item_id in &candidates {
            self.load(item_id.run()).await?;
        }
        let rank = |item_id: &ItemId| {
            let run = self.run(item_id.run())?;
            Some((run.plan.kind.counts_for_trends(), run.created_at))
        };
        let usable = candidates.into_iter().filter(|item| rank(item).is_some());
        Ok(usable.max_by_key(rank))
    }

    async fn search(&self, id: &str, kind: IdKind) -> Result<Vec<ItemId>> {
        let hits = self.ledger.search_for(kind, id).await?;
        Ok(hits.into_iter().filter_map(|hit| hit.item_id).collect())
    }

    async fn load(&mut self, id: &RunId) -> Result<()> {
        if self.is_open_to_any_run && !self.runs.contains_key(id) {
            let run = self.ledger.run(id).await?.and_then(StoredRun::into_ours);
            let judged = run.filter(|run| run.summary().is_some());
            self.runs.insert(id.clone(), judged);
        }
        Ok(())
    }
}
