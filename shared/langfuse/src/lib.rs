//! A client for Langfuse's public API. Version 3 lists traces and observations by page; version 4 lists
//! only observations, by cursor. Both come out of here as the same [`Trace`] and [`Observation`].

mod audit;
mod by_ids;
mod exports;
mod http;
mod paging;
mod query;
mod rows;
mod scores;
mod trim;
mod whole;
mod wire;

use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use af_config::LangfuseAccess;
use af_model::fault::{FaultKind, Result};
use af_model::window::Window;
pub use audit::AuditTrace;
use chrono::{TimeDelta, Utc};
pub use exports::ExportRow;
pub use paging::Cursor;
pub use query::{Detail, Query};
pub use rows::{Observation, Trace};
pub use scores::Score;
use tokio::sync::OnceCell;
pub use trim::{LARGEST_ROW, LARGEST_TRACE, Syntax, Trimmer, too_large, weight};

use crate::http::{Failure, Http};
use crate::query::List;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    V3,
    V4,
}

/// One project on one server.
pub struct Langfuse {
    http: Http,
    version: OnceCell<Version>,
    /// Lowered when the server cannot answer for so many.
    ids_at_once: AtomicUsize,
    parts: whole::Parts,
}

impl Langfuse {
    /// `patience` is how long a request is retried before the server counts as down.
    pub fn new(access: LangfuseAccess, patience: Duration) -> Result<Self> {
        Ok(Self {
            http: Http::new(access, patience)?,
            version: OnceCell::new(),
            ids_at_once: by_ids::MOST_IDS.into(),
            parts: whole::Parts::default(),
        })
    }

    /// Langfuse sends `/trace/<id>` on to that trace's page in its project.
    pub fn trace_link(&self) -> String {
        self.http.address("trace/").into()
    }

    /// Found by asking, since a server's version number does not tell which routes are on. Where both
    /// kinds answer, the older is used: the newer can lag, or lack history.
    pub async fn version(&self) -> Result<Version> {
        let probe = async {
            let now = Utc::now();
            let query = Query::all(
                Window {
                    start: now - TimeDelta::seconds(1),
                    end: now,
                },
                Detail::Light,
            );
            for (list, version) in [(List::Traces, Version::V3), (List::Events, Version::V4)] {
                match self
                    .http
                    .list(list, &query.parameters(list, query.window, 1))
                    .await
                {
                    Ok(_) | Err(Failure::TooHeavy(_)) => return Ok(version),
                    Err(Failure::NoSuchRoute) => {}
                    Err(Failure::Fatal(fault)) => return Err(fault),
                }
            }
            Err(FaultKind::Misconfigured.because(format!(
                "{} does not answer as Langfuse v3 or v4 does. Set the host to the address of Langfuse's home page",
                self.http.name()
            )))
        };
        self.version.get_or_try_init(|| probe).await.copied()
    }
}
