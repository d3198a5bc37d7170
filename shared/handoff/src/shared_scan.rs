//! The scan of a Langfuse project that several agents' runs share.

use af_model::fault::Result;
use af_model::ids::RunId;
use chrono::NaiveDate;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Handoff, PartialIndex, RUNS_FOLDER};

/// The name of a shared scan.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SharedScanId {
    /// The day that is scanned.
    pub day: NaiveDate,
    /// A digest of all else that decides what the scan finds.
    pub key: String,
}

impl SharedScanId {
    fn path(&self, name: &str) -> String {
        format!("{}/{}/{name}", day_folder(self.day), self.key)
    }
}

fn day_folder(day: NaiveDate) -> String {
    format!("{RUNS_FOLDER}/scans/{day}")
}

impl Handoff {
    /// Records that the run does the scan, unless another is recorded. Returns the one that is.
    pub async fn claim_shared_scan(&self, id: &SharedScanId, run_id: &RunId) -> Result<RunId> {
        let path = id.path("scanner");
        let mut recorded = self.store.get(&path).await?;
        if recorded.is_none() {
            self.store.create(&path, run_id.to_string().into()).await?;
            recorded = self.store.get(&path).await?;
        }
        Ok(match recorded {
            Some(bytes) => RunId::from(&*String::from_utf8_lossy(&bytes)),
            None => run_id.clone(),
        })
    }

    /// Records that the run does the scan, in place of any other.
    pub async fn take_over_shared_scan(&self, id: &SharedScanId, run_id: &RunId) -> Result<()> {
        let scanner = run_id.to_string().into();
        self.store.replace(&id.path("scanner"), scanner).await
    }

    /// Saves the finished scan.
    pub async fn save_shared_scan<P: Serialize>(
        &self,
        id: &SharedScanId,
        scan: &PartialIndex<P>,
    ) -> Result<()> {
        self.save_scan(&id.path("scan.jsonl"), scan).await
    }

    /// Loads the finished scan, if it is there.
    pub async fn load_shared_scan<P: DeserializeOwned>(
        &self,
        id: &SharedScanId,
    ) -> Result<Option<PartialIndex<P>>> {
        self.load_scan(&id.path("scan.jsonl")).await
    }

    /// Deletes every shared scan of a day.
    pub async fn delete_shared_scans(&self, day: NaiveDate) -> Result<()> {
        self.store.delete_folder(&day_folder(day)).await
    }
}
