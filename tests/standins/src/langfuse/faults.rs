//! Ways in which a real Langfuse misbehaves.

use std::time::Duration;

use super::filter::Selection;
use super::{Data, errors};
use crate::http::Reply;

/// The faults are all off by default. A *read* is an authorised request to one of the lists.
#[derive(Clone, Debug, Default)]
pub struct Faults {
    /// This is added to `totalItems`, as unmerged row versions are.
    pub count_overshoot: usize,
    /// `filter` and `fields` are dropped, as on an old v3.
    pub ignore_filter: bool,
    /// A wider or open time range times out, unless trace ids select the rows.
    pub max_window: Option<Duration>,
    /// A higher `limit` makes the response too large.
    pub max_limit: Option<usize>,
    /// A longer list of trace or session ids times out.
    pub max_ids: Option<usize>,
    /// A page that skips more rows times out.
    pub max_offset: Option<usize>,
    /// Every nth read is a plain-text 429.
    pub throttle_every: Option<usize>,
    /// Every nth read is a proxy's 502.
    pub fail_every: Option<usize>,
    /// Everything is a 503.
    pub down: bool,
    /// Ingestion answers 207 with only errors, and OTLP answers 400.
    pub refuse_writes: bool,
    /// The batch route is gone, as Langfuse Cloud has announced.
    pub no_ingestion: bool,
    /// On v4, every row also appears with an earlier `updatedAt`.
    pub duplicate_rows: bool,
    /// The server waits this long before every answer.
    pub delay: Duration,
    /// These rows arrive after that many reads.
    pub late: Option<(usize, Data)>,
}

impl Faults {
    pub(super) fn check_read(&self, number: usize) -> Result<(), Reply> {
        let is_due = |every: Option<usize>| every.is_some_and(|every| number.is_multiple_of(every));
        if is_due(self.throttle_every) {
            return Err(errors::throttled());
        }
        if is_due(self.fail_every) {
            return Err(errors::bad_gateway());
        }
        Ok(())
    }

    pub(super) fn check_cost(
        &self,
        selection: &Selection,
        limit: usize,
        offset: usize,
    ) -> Result<(), Reply> {
        let too_wide =
            selection.trace_ids().is_none() && exceeds(selection.width(), self.max_window);
        let too_many_ids = exceeds(selection.longest_id_list(), self.max_ids);
        if too_wide || too_many_ids || exceeds(offset, self.max_offset) {
            return Err(errors::timed_out());
        }
        if exceeds(limit, self.max_limit) {
            return Err(errors::too_large());
        }
        Ok(())
    }
}

fn exceeds<T: PartialOrd>(value: T, max: Option<T>) -> bool {
    max.is_some_and(|max| value > max)
}
