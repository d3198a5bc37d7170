//! Object stores, and the JSON Lines that one step leaves for the next.
//!
//! ```text
//! runs/<run>/scan.jsonl           an index in the making, saved when `collect` runs out of time
//! runs/<run>/index.jsonl          the day's counts, then one line for each of the agent's turns
//! runs/<run>/batches.json         the batch numbers, for the state machine to map over
//! runs/<run>/batches/<n>.jsonl    a batch's count, then its turns, masked, unless they are very large
//! ```
//!
//! All of it can be made again from the ledger and the source.

mod disk;
mod store;

use std::time::Duration;

use af_config::Location;
use af_model::fault::{FaultKind, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
pub use store::{Store, create_private_dir};

const RUNS: &str = "runs";

/// An object of one run.
#[derive(Clone, Copy, Debug)]
pub enum Key {
    Scan,
    Index,
    Batch(u32),
}

impl Key {
    fn path(self, run_id: &str) -> String {
        match self {
            Self::Scan => format!("{RUNS}/{run_id}/scan.jsonl"),
            Self::Index => format!("{RUNS}/{run_id}/index.jsonl"),
            Self::Batch(number) => format!("{RUNS}/{run_id}/batches/{number}.jsonl"),
        }
    }
}

pub struct Handoff {
    store: Store,
    location: Location,
}

/// An object as Step Functions addresses it. On a local store, the bucket is the folder.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, serde::Deserialize)]
pub struct ObjectRef {
    pub bucket: String,
    pub key: String,
}

impl Handoff {
    pub fn open(location: &Location, patience: Duration) -> Result<Self> {
        if let Location::Local(folder) = location {
            create_private_dir(folder)?;
        }
        Ok(Self {
            store: Store::open(location, false, patience)?,
            location: location.clone(),
        })
    }

    /// Writes `head` and then each of `lines`. The object appears whole or not at all.
    pub async fn write<L: Serialize>(
        &self,
        run_id: &str,
        key: Key,
        head: &(impl Serialize + Sync),
        lines: impl IntoIterator<Item = L>,
    ) -> Result<()> {
        let mut bytes = Vec::new();
        push_line(&mut bytes, head)?;
        lines
            .into_iter()
            .try_for_each(|line| push_line(&mut bytes, &line))?;
        self.store.replace(&key.path(run_id), bytes.into()).await
    }

    /// The object's head, after giving each line to `each`. `None` if it is absent or damaged, since
    /// either way it has to be made again; the caller then drops what it was given.
    pub async fn read<H: DeserializeOwned, L: DeserializeOwned>(
        &self,
        run_id: &str,
        key: Key,
        mut each: impl FnMut(L),
    ) -> Result<Option<H>> {
        let Some(bytes) = self.store.get(&key.path(run_id)).await? else {
            return Ok(None);
        };
        let mut lines = bytes.split_inclusive(|byte| *byte == b'\n');
        let head = lines
            .next()
            .and_then(|line| serde_json::from_slice(line).ok());
        let whole = lines
            .try_for_each(|line| serde_json::from_slice(line).map(&mut each))
            .is_ok();
        Ok(head.filter(|_| whole))
    }

    /// Writes the numbers from 1 to `count`. A list in a payload would grow with the day.
    pub async fn list_batches(&self, run_id: &str, count: u32) -> Result<ObjectRef> {
        let (path, mut bytes) = (format!("{RUNS}/{run_id}/batches.json"), Vec::new());
        push_line(&mut bytes, &(1..=count).collect::<Vec<_>>())?;
        self.store.replace(&path, bytes.into()).await?;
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

    pub async fn holds(&self, run_id: &str, key: Key) -> Result<bool> {
        self.store.exists(&key.path(run_id)).await
    }

    pub async fn delete_run(&self, run_id: &str) -> Result<()> {
        self.store.delete_folder(&format!("{RUNS}/{run_id}")).await
    }

    pub async fn delete_all_runs(&self) -> Result<()> {
        self.store.delete_folder(RUNS).await
    }
}

fn push_line(bytes: &mut Vec<u8>, line: &impl Serialize) -> Result<()> {
    serde_json::to_writer(&mut *bytes, line).map_err(|error| {
        FaultKind::StartAnew.because(format!("a handoff line cannot be written: {error}"))
    })?;
    bytes.push(b'\n');
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn read(handoff: &Handoff, run_id: &str) -> Option<(u32, Vec<String>)> {
        let mut lines = Vec::new();
        let head = handoff
            .read(run_id, Key::Batch(1), |line| lines.push(line))
            .await
            .unwrap();
        head.map(|head| (head, lines))
    }

    #[tokio::test]
    async fn lines_come_back_until_their_run_is_deleted() {
        let dir = tempfile::tempdir().unwrap();
        let handoff = Handoff::open(&Location::Local(dir.path().into()), Duration::ZERO).unwrap();
        for run_id in ["r1", "r10"] {
            handoff
                .write(run_id, Key::Batch(1), &2, ["a\nb", "é"])
                .await
                .unwrap();
        }
        handoff.delete_run("r1").await.unwrap();
        assert_eq!(read(&handoff, "r1").await, None);
        assert_eq!(
            read(&handoff, "r10").await,
            Some((2, vec!["a\nb".into(), "é".into()]))
        );

        std::fs::write(dir.path().join("runs/r10/batches/1.jsonl"), "2\n\"cut").unwrap();
        assert_eq!(read(&handoff, "r10").await, None);
    }

    #[tokio::test]
    async fn creating_again_succeeds_only_for_the_same_bytes() {
        let dir = tempfile::tempdir().unwrap();
        let store = Store::open(&Location::Local(dir.path().into()), true, Duration::ZERO).unwrap();
        assert_eq!(store.create("ação/f", "one".into()).await, Ok(true));
        std::fs::write(dir.path().join("ação/.f.killed"), "o").unwrap();
        assert_eq!(store.create("ação/f", "one".into()).await, Ok(true));
        assert_eq!(store.create("ação/f", "two".into()).await, Ok(false));
        assert_eq!(std::fs::read(dir.path().join("ação/f")).unwrap(), b"one");
        assert_eq!(dir.path().join("ação").read_dir().unwrap().count(), 1);
    }
}
