//! A client for Langfuse's public API.
//!
//! Version 3 lists traces and observations by page. Version 4 lists only observations, by cursor.
//! The client finds out which one it is talking to, and returns every row as a [`ListItem`].
//!
//! - [`Langfuse::next_page`] walks through a window of time.
//! - [`Langfuse::read_by_ids`] reads the rows of chosen traces.
//! - [`Langfuse::write_audit`] and [`Langfuse::write_scores`] write.

#![warn(missing_docs)]

mod audit;
mod body;
mod by_ids;
mod http;
mod item;
mod paging;
mod query;
mod scores;
mod surrogates;
mod wire;

use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use af_config::LangfuseAccess;
use af_model::fault::{FaultKind, Result};
use af_model::time::Window;
pub use audit::AuditTrace;
pub use body::{BodyReader, DroppedField, TrimmedJson};
pub use by_ids::ReadOn;
use chrono::{TimeDelta, Utc};
pub use item::{ListItem, RawPayload};
pub use paging::Cursor;
pub use query::{Detail, List, Query};
pub use scores::Score;
pub use surrogates::repair_surrogates;
use tokio::sync::OnceCell;

use crate::http::{Http, RequestError};
use crate::query::Route;

/// The generation of Langfuse's API that a server speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    /// It lists traces and observations.
    V3,
    /// It lists only observations, and each repeats its trace's name, session and user.
    V4,
}

/// A client for one project on one server.
pub struct Langfuse {
    http: Http,
    version: OnceCell<Version>,
    /// The most trace ids in one request. It is lowered when the server cannot answer for so many.
    ids_per_request: AtomicUsize,
}

impl Langfuse {
    /// Makes a client. A request is retried for `retry_timeout` before the server counts as down.
    pub fn new(access: LangfuseAccess, retry_timeout: Duration) -> Result<Self> {
        Ok(Self {
            http: Http::new(access, retry_timeout)?,
            version: OnceCell::new(),
            ids_per_request: by_ids::MAX_IDS_PER_REQUEST.into(),
        })
    }

    /// Makes the client receive each reply through a reader that `new_reader` returns. Without
    /// one, a reply is kept whole, so a single huge row fails its request.
    pub fn with_body_reader(mut self, new_reader: fn() -> Box<dyn BodyReader>) -> Self {
        self.http.new_body_reader = new_reader;
        self
    }

    /// Returns the address of a trace's page, less the trace's id at its end. Langfuse redirects
    /// it to the page within the trace's project.
    pub fn trace_link(&self) -> String {
        self.http.address("trace/").into()
    }

    /// Returns the server's version, which is asked for only once.
    pub async fn version(&self) -> Result<Version> {
        let version = self.version.get_or_try_init(|| self.probe_version());
        version.await.copied()
    }

    /// Tries each version's list, since a server's version number does not tell which routes are
    /// on. Where both answer, the older is used: the newer can lag, or lack history.
    async fn probe_version(&self) -> Result<Version> {
        let now = Utc::now();
        let last_second = Window {
            start: now - TimeDelta::seconds(1),
            end: now,
        };
        let query = Query::all(last_second, Detail::Light);
        for (route, version) in [(Route::Traces, Version::V3), (Route::Events, Version::V4)] {
            let parameters = query.parameters(route, last_second, 1);
            match self.http.list(route, &parameters).await {
                Ok(_) | Err(RequestError::TooLarge(_)) => return Ok(version),
                Err(RequestError::NoSuchRoute) => {}
                Err(RequestError::Fatal(fault)) => return Err(fault),
            }
        }
        Err(FaultKind::Misconfigured.because(format!(
            "{} does not answer as Langfuse v3 or v4 does. Set the host to the address of \
             Langfuse's home page",
            self.http.name()
        )))
    }

    /// Returns the route on which this server has `list`.
    async fn route(&self, list: List) -> Result<Route> {
        Ok(match (list, self.version().await?) {
            (List::Traces, _) => Route::Traces,
            (List::Observations, Version::V3) => Route::Observations,
            (List::Observations, Version::V4) => Route::Events,
        })
    }
}
