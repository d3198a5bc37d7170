//! What a source held on a day, and which of its sessions are judged.

mod counts;
mod index;
mod sampling;

pub use counts::{Collection, Exclusion, TraceProfile};
pub use index::{DayIndex, IndexEntry, IndexedDay, Located, Origin};
pub use sampling::{SamplingRule, Share, batches};
