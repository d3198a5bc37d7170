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
    /// The batch route is gone, as it is from the newest servers.
    pub no_ingestion: bool,
    /// On v4, the old lists answer with this status and not with 404. Langfuse Cloud's is 410.
    pub old_routes_status: Option<u16>,
    /// `POST /scores` takes a list of scores, each with its time, as on the newest servers.
    pub score_lists: bool,
    /// On v4, a metadata value is whole only if `expandMetadata` names its key.
    pub strict_metadata: bool,
    /// On v4, a list's first page is empty and has a cursor, as the newest servers' may.
    pub empty_pages: bool,
    /// A request with more scores is stored so slowly that the proxy answers 504.
    pub max_scores: Option<usize>,
    /// A score is refused once the project has this many.
    pub score_quota: Option<usize>,
    /// On v4, every row also appears with an earlier `updatedAt`.
    pub duplicate_rows: bool,
    /// The server waits this long before every answer.
    pub delay: Duration,
    /// These rows arrive after that many reads.
    pub late: Option<(usize, Data)>,
}

impl Faults {
    /// Makes v4 do only what the newest SDK's generated client says that servers do.
    pub fn follow_newest_api(&mut self) {
        self.no_ingestion = true;
        self.old_routes_status = Some(405);
        self.score_lists = true;
        self.strict_metadata = true;
        self.empty_pages = true;
    }

    pub(super) fn check_score_count(&self, count: usize) -> Result<(), Reply> {
        if exceeds(count, self.max_scores) {
            return Err(errors::gateway_timeout());
        }
        Ok(())
    }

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
