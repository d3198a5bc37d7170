//! Reads long lists one part at a time.
//!
//! This is cursor pagination: a request's `after` names the last entry that the visitor has seen.

use af_ledger::{Ledger, StoredResult};
use af_model::run::StoredRun;
use axum::http::Uri;
use url::form_urlencoded;

use crate::error::{HttpError, HttpResult};
use crate::query::{ResultsQuery, RunsQuery, query_pairs};

const UNKNOWN_AFTER: HttpError = HttpError::bad_request("`after` must be a run's id.");

/// The part of a list that one response holds.
pub struct ListPart<T> {
    /// The entries, in the list's order.
    pub entries: Vec<T>,
    /// The `after` of the next part, if the list goes on.
    next_cursor: Option<String>,
}

impl<T> ListPart<T> {
    /// Keeps the first `limit` of `entries`. Callers read one more, to learn whether there is more.
    fn new(mut entries: Vec<T>, limit: u64, cursor_of: fn(&T) -> String) -> Self {
        let mut next_cursor = None;
        if entries.len() as u64 > limit {
            entries.truncate(limit as usize);
            next_cursor = entries.last().map(cursor_of);
        }
        Self {
            entries,
            next_cursor,
        }
    }

    /// Returns the address of the next part, relative to `uri`, which is this one's.
    pub fn next_url(&self, uri: &Uri) -> Option<String> {
        let cursor = self.next_cursor.as_ref()?;
        let other_parameters = query_pairs(uri).filter(|(name, _)| name != "after");
        let query = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(other_parameters)
            .append_pair("after", cursor)
            .finish();
        Some(format!("?{query}"))
    }
}

/// Returns a part of the runs, newest first.
pub async fn runs(ledger: &Ledger, query: &RunsQuery) -> HttpResult<ListPart<StoredRun>> {
    let after = match &query.after {
        Some(run_id) => Some(ledger.run(run_id).await?.ok_or(UNKNOWN_AFTER)?),
        None => None,
    };
    let runs = ledger
        .recent_runs(query.agent_id.as_deref(), after.as_ref(), query.limit + 1)
        .await?;
    Ok(ListPart::new(runs, query.limit, |run| run.id().to_string()))
}

/// Returns a part of a run's results, worst first.
pub async fn results(
    ledger: &Ledger,
    run: &StoredRun,
    query: &ResultsQuery,
) -> HttpResult<ListPart<StoredResult>> {
    let results = ledger
        .results(run, &query.filter, query.after.as_deref(), query.limit + 1)
        .await?;
    Ok(ListPart::new(results, query.limit, |result| {
        result.cursor.clone()
    }))
}
