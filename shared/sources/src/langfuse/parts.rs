//! Splits a list of traces into parts that fit in memory.
//!
//! A framework that logs its state at every step makes traces of megabytes, of which a turn keeps a
//! few lines. Their size is known only once they have come, so each part is sized by the one before
//! it. A part that passes its budget is dropped, and is read again in smaller parts.

use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::sync::{Mutex, MutexGuard};

use crate::limits::ByteBudget;

/// The budget of a part, in estimated memory. Four batches are fetched at once in a small process.
pub const MAX_PART_BYTES: usize = 32 << 20;
/// A part aims at half of its budget, so that traces somewhat larger than the last still fit.
const TARGET_PART_BYTES: usize = MAX_PART_BYTES / 2;
/// It is not known by how much a dropped part was too large, so it is split into this many.
const SPLIT_FACTOR: usize = 4;
/// The number of traces in a part before any part has been measured, which is all that are wanted.
const UNMEASURED: usize = usize::MAX;

/// What a source has learnt about the size of its traces. Its concurrent reads share it.
pub struct PartSizer {
    traces_per_part: AtomicUsize,
    /// The first part, and a part of a single trace, can take several times the budget. Each holds
    /// this lock while it is read, so that no other part begins meanwhile.
    large_part: Mutex<()>,
}

impl PartSizer {
    pub fn new() -> Self {
        Self {
            traces_per_part: UNMEASURED.into(),
            large_part: Mutex::default(),
        }
    }

    /// Begins to split `trace_ids`.
    pub fn split<'a>(&'a self, trace_ids: &'a [String]) -> Parts<'a> {
        Parts {
            sizer: self,
            remaining: trace_ids,
            traces_per_part: UNMEASURED,
        }
    }
}

/// The parts of one list. Take each with [`Parts::next`], and give it back to [`Parts::finish`].
pub struct Parts<'a> {
    sizer: &'a PartSizer,
    remaining: &'a [String],
    traces_per_part: usize,
}

/// Some traces to read, and the memory that they may take.
pub struct Part<'a> {
    pub trace_ids: &'a [String],
    pub budget: ByteBudget,
    _large_part: Option<MutexGuard<'a, ()>>,
}

impl<'a> Parts<'a> {
    /// Returns the next part, once no large one is being read.
    pub async fn next(&mut self) -> Option<Part<'a>> {
        if self.remaining.is_empty() {
            return None;
        }
        let lock = self.sizer.large_part.lock().await;
        let learnt = self.sizer.traces_per_part.load(Ordering::Relaxed);
        let size = self.traces_per_part.min(learnt);
        let large_part = if size == 1 || size == UNMEASURED {
            Some(lock)
        } else {
            drop(lock);
            None
        };
        // A single trace cannot be split further, so only the limit on a trace bounds it.
        let limit = if size == 1 {
            usize::MAX
        } else {
            MAX_PART_BYTES
        };
        Some(Part {
            trace_ids: &self.remaining[..size.min(self.remaining.len())],
            budget: ByteBudget::new(limit),
            _large_part: large_part,
        })
    }

    /// Sizes the next part by this one. If this one passed its budget, its traces come again.
    pub fn finish(&mut self, part: Part<'a>) {
        let count = part.trace_ids.len();
        if part.budget.is_exceeded() {
            self.traces_per_part = count.div_ceil(SPLIT_FACTOR);
        } else {
            let fitting = count * TARGET_PART_BYTES / part.budget.spent().max(1);
            self.traces_per_part = fitting.max(1);
            self.remaining = &self.remaining[count..];
        }
        let learnt = &self.sizer.traces_per_part;
        learnt.store(self.traces_per_part, Ordering::Relaxed);
    }
}
