//! The handoff: the JSON Lines that one step leaves in an object store for the next.
//!
//! ```text
//! runs/<run>/scan.jsonl          the source's progress, then the index so far; it is saved when
//!                                `collect` has to stop before the day is indexed
//! runs/<run>/index.jsonl         the day's counts, then one line for each of the agent's turns
//! runs/<run>/source.json         what a file source learnt while it indexed the day
//! runs/<run>/batches.json        the batch numbers, for the state machine to map over
//! runs/<run>/batches/<n>.jsonl   the batch's instructions, then its turns, all masked
//! runs/scans/<day>/<key>/        a scan that several agents share, and the id of the run that does it
//! ```
//!
//! It is only a cache: all of it can be made again from the ledger and the source. So an object
//! that is damaged is treated as absent.

#![warn(missing_docs)]

mod shared_scan;

use std::time::Duration;

use af_config::Location;
use af_formats::{BatchHead, FromStored, ToStored};
use af_model::collection::{DayIndex, IndexEntry, IndexedDay, TraceFilter};
use af_model::conversation::{DistinctInstructions, Turn, memory_of_each};
use af_model::fault::{FaultKind, Result};
use af_model::ids::{BatchId, RunId};
use af_model::text::digest;
use af_store::{Store, create_private_dir};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
pub use shared_scan::SharedScanId;

const RUNS_FOLDER: &str = "runs";
/// An object is written and read whole, which doubles a batch in memory. So a batch that takes more
/// than this is not handed off, and `judge` reads it from the ledger.
const MAX_BATCH_BYTES: usize = 16 << 20;

/// The handoff of all runs.
pub struct Handoff {
    store: Store,
    location: Location,
}

/// An object as Step Functions addresses it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ObjectRef {
    /// The bucket. On a local store, this is the folder.
    pub bucket: String,
    /// The object's key within it.
    pub key: String,
}

/// An index that is still being built.
#[derive(Debug, Default)]
pub struct PartialIndex<P> {
    /// Where the source is to go on from.
    pub progress: P,
    /// The traces that it has seen so far.
    pub index: DayIndex,
}

impl<P> PartialIndex<P> {
    /// Takes over a scan that has come further, and keeps what this one has learnt of its traces.
    pub fn go_on_from(&mut self, further: Self) {
        let own = std::mem::replace(self, further);
        self.index.merge(own.index);
    }
}

impl Handoff {
    /// Opens the handoff. Requests to a cloud store are retried for `retry_timeout`.
    pub fn open(location: &Location, retry_timeout: Duration) -> Result<Self> {
        if let Location::Local(folder) = location {
            create_private_dir(folder)?;
        }
        Ok(Self {
            store: Store::open(location, retry_timeout)?,
            location: location.clone(),
        })
    }

    /// Saves an index that is still being built. Its traces were tested against `filter`.
    pub async fn save_partial_index<P: Serialize>(
        &self,
        run_id: &RunId,
        filter: &TraceFilter,
        partial: &PartialIndex<P>,
    ) -> Result<()> {
        self.save_scan(&scan_path(run_id, filter), partial).await
    }

    /// Loads an index that is still being built, if one was saved for this filter.
    pub async fn load_partial_index<P: DeserializeOwned>(
        &self,
        run_id: &RunId,
        filter: &TraceFilter,
    ) -> Result<Option<PartialIndex<P>>> {
        self.load_scan(&scan_path(run_id, filter)).await
    }

    async fn save_scan<P: Serialize>(&self, path: &str, partial: &PartialIndex<P>) -> Result<()> {
        let mut lines = JsonLines::starting_with(&partial.progress)?;
        for entry in partial.index.entries() {
            lines.push(&entry.to_stored())?;
        }
        self.save(path, lines).await
    }

    async fn load_scan<P: DeserializeOwned>(&self, path: &str) -> Result<Option<PartialIndex<P>>> {
        let mut index = DayIndex::default();
        let add = |(trace_id, entry): (String, IndexEntry)| index.add(&trace_id, entry);
        let progress = self.load(path, add).await?;
        Ok(progress.map(|progress| PartialIndex { progress, index }))
    }

    /// Saves what a source learnt from a finished scan, for other processes that fetch batches.
    pub async fn save_source_notes(&self, run_id: &RunId, notes: &impl Serialize) -> Result<()> {
        self.save(&source_path(run_id), JsonLines::starting_with(notes)?)
            .await
    }

    /// Loads what [`Handoff::save_source_notes`] saved, if it is there.
    pub async fn load_source_notes<N: DeserializeOwned>(
        &self,
        run_id: &RunId,
    ) -> Result<Option<N>> {
        let bytes = self.store.get(&source_path(run_id)).await?;
        Ok(bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()))
    }

    /// Saves the finished index of a run's day.
    pub async fn save_index(&self, run_id: &RunId, day: IndexedDay) -> Result<()> {
        let mut lines = JsonLines::starting_with(&day.collection.to_stored())?;
        // Each turn is dropped once it is written, since a day can have millions.
        for turn in day.turns {
            lines.push(&turn.to_stored())?;
        }
        self.save(&index_path(run_id), lines).await
    }

    /// Returns whether the run's day has been indexed.
    pub async fn has_index(&self, run_id: &RunId) -> Result<bool> {
        self.store.exists(&index_path(run_id)).await
    }

    /// Loads the finished index of a run's day, if it is there.
    pub async fn load_index(&self, run_id: &RunId) -> Result<Option<IndexedDay>> {
        let mut turns = Vec::new();
        let head = self
            .load(&index_path(run_id), |turn| turns.push(turn))
            .await?;
        let collection = head.and_then(FromStored::from_stored);
        Ok(collection.map(|collection| IndexedDay { turns, collection }))
    }

    /// Saves a batch's turns, unless they are very large. They must be those that the ledger holds.
    pub async fn save_batch(&self, batch: &BatchId, turns: &[Turn]) -> Result<()> {
        if memory_of_each(turns).iter().sum::<usize>() > MAX_BATCH_BYTES {
            return Ok(());
        }
        let mut lines =
            JsonLines::starting_with(&BatchHead::from(DistinctInstructions::of(turns)))?;
        for turn in turns {
            lines.push(&turn.to_stored())?;
        }
        self.save(&batch_path(batch), lines).await
    }

    /// Loads a batch's turns, if they are all there.
    pub async fn load_batch(&self, batch: &BatchId) -> Result<Option<Vec<Turn>>> {
        let mut turns = Vec::new();
        let head: Option<BatchHead> = self
            .load(&batch_path(batch), |turn| turns.push(turn))
            .await?;
        let restored = head.and_then(|head| head.restore(&mut turns));
        Ok(restored.map(|()| turns))
    }

    /// Saves the numbers from 1 to `count`, and returns where they are. The state machine reads
    /// them from there, because a list in a payload would grow with the day.
    pub async fn save_batch_list(&self, run_id: &RunId, count: u32) -> Result<ObjectRef> {
        let path = format!("{}/batches.json", run_folder(run_id));
        let numbers: Vec<_> = (1..=count).collect();
        self.save(&path, JsonLines::starting_with(&numbers)?)
            .await?;
        Ok(match &self.location {
            Location::Local(folder) => ObjectRef {
                bucket: folder.display().to_string(),
                key: path,
            },
            Location::S3 { bucket, folder, .. } | Location::Gcs { bucket, folder, .. } => {
                ObjectRef {
                    bucket: bucket.clone(),
                    key: format!("{folder}/{path}")
                        .trim_start_matches('/')
                        .to_owned(),
                }
            }
        })
    }

    /// Deletes everything of one run.
    pub async fn delete_run(&self, run_id: &RunId) -> Result<()> {
        self.store.delete_folder(&run_folder(run_id)).await
    }

    /// Deletes everything of every run.
    pub async fn delete_all_runs(&self) -> Result<()> {
        self.store.delete_folder(RUNS_FOLDER).await
    }

    /// Writes an object, which appears whole or not at all.
    async fn save(&self, path: &str, lines: JsonLines) -> Result<()> {
        self.store.replace(path, lines.0.into()).await
    }

    /// Gives each line after the first to `visit`, and returns the first. Returns `None` if the
    /// object is absent or damaged; the caller then drops what it was given.
    async fn load<Head: DeserializeOwned, Line: FromStored>(
        &self,
        path: &str,
        visit: impl FnMut(Line),
    ) -> Result<Option<Head>> {
        let bytes = self.store.get(path).await?;
        Ok(bytes.and_then(|bytes| parse_lines(&bytes, visit)))
    }
}

fn run_folder(run_id: &RunId) -> String {
    format!("{RUNS_FOLDER}/{run_id}")
}

/// An entry records the rules that it matches by their positions, so each filter has its own file.
fn scan_path(run_id: &RunId, filter: &TraceFilter) -> String {
    let folder = run_folder(run_id);
    if filter.is_empty() {
        return format!("{folder}/scan.jsonl");
    }
    format!("{folder}/scan-{}.jsonl", digest(&[&filter.to_string()], 16))
}

fn source_path(run_id: &RunId) -> String {
    format!("{}/source.json", run_folder(run_id))
}

fn index_path(run_id: &RunId) -> String {
    format!("{}/index.jsonl", run_folder(run_id))
}

fn batch_path(batch: &BatchId) -> String {
    format!("{}/batches/{}.jsonl", run_folder(&batch.run), batch.number)
}

fn parse_lines<Head: DeserializeOwned, Line: FromStored>(
    bytes: &[u8],
    mut visit: impl FnMut(Line),
) -> Option<Head> {
    let mut lines = std::str::from_utf8(bytes).ok()?.lines();
    let head = serde_json::from_str(lines.next()?).ok()?;
    for line in lines {
        visit(af_formats::from_json(line).ok()?);
    }
    Some(head)
}

/// An object that is being written.
struct JsonLines(Vec<u8>);

impl JsonLines {
    fn starting_with(head: &impl Serialize) -> Result<Self> {
        let mut lines = Self(Vec::new());
        lines.push(head)?;
        Ok(lines)
    }

    fn push(&mut self, line: &impl Serialize) -> Result<()> {
        serde_json::to_writer(&mut self.0, line).map_err(|error| {
            FaultKind::StartAnew.because(format!("a handoff line cannot be written: {error}"))
        })?;
        self.0.push(b'\n');
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_batch_comes_back_until_it_is_damaged_or_its_run_is_deleted() {
        let folder = tempfile::tempdir().unwrap();
        let handoff =
            Handoff::open(&Location::Local(folder.path().into()), Duration::ZERO).unwrap();
        let mut turns = vec![Turn::example("a\nb", "é"); 2];
        turns[1].instructions = Some("Be brief.".into());
        let deleted = RunId::from("r1").batch(1);
        let kept = RunId::from("r10").batch(1);
        for batch in [&deleted, &kept] {
            handoff.save_batch(batch, &turns).await.unwrap();
        }
        handoff.delete_run(&deleted.run).await.unwrap();
        assert_eq!(handoff.load_batch(&deleted).await, Ok(None));
        assert_eq!(handoff.load_batch(&kept).await, Ok(Some(turns)));

        for damaged in ["2\n\"cut", "2\n"] {
            std::fs::write(folder.path().join("runs/r10/batches/1.jsonl"), damaged).unwrap();
            assert_eq!(handoff.load_batch(&kept).await, Ok(None));
        }
    }
}
