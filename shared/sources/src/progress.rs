//! How far a scan has come, in a form that the caller can save without knowing the source.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// How far a scan has come. The default is a scan that has not begun.
///
/// It holds a type that each source defines for itself, and never any text of a conversation.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ScanProgress(Value);

impl ScanProgress {
    /// Returns the source's own progress. If that cannot be read, the scan starts again, which is
    /// safe because index entries can be merged any number of times.
    pub(crate) fn load<T: DeserializeOwned + Default>(&self) -> T {
        T::deserialize(&self.0).unwrap_or_default()
    }

    /// Replaces the source's own progress.
    pub(crate) fn save(&mut self, progress: &impl Serialize) {
        // The progress that was saved before is still a right place to go on from.
        match serde_json::to_value(progress) {
            Ok(json) => self.0 = json,
            Err(error) => tracing::warn!("the scan's progress was not saved: {error}"),
        }
    }
}
