//! A client for Langfuse's public API.
//!
//! Version 3 lists traces and observations by page. Version 4 lists only observations, by cursor.
//! The client finds out which one to use, and returns every row as a [`ListItem`].
//!
//! - [`Langfuse::next_page`] walks through a window of time.
//! - [`Langfuse::read_by_ids`] reads the rows of chosen traces.
//! - [`Langfuse::given_scores`] reads people's scores.
//! - [`Langfuse::write_audit`] and [`Langfuse::write_scores`] write.

#![warn(missing_docs)]

mod audit;
mod batch;
mod body;
mod by_ids;
mod count;
mod given_scores;
mod http;
mod item;
mod known;
mod metadata;
mod paging;
mod probe;
mod query;
mod scores;
mod surrogates;
mod wire;

use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use af_config::LangfuseAccess;
use af_model::fault::Result;
use af_model::time::Window;
pub use audit::AuditTrace;
pub use body::{BodyReader, DroppedField, TrimmedJson};
pub use by_ids::ReadOn;
pub use given_scores::{GivenScore, ScoreCategory, ScoreConfig, ScoreTarget, ScoreValue};
pub use item::{ListItem, RawPayload};
pub use known::KnownProjects;
pub use paging::Cursor;
pub use query::{Detail, List, Query};
pub use scores::{MAX_SCORES_PER_REQUEST, Score};
use serde::{Deserialize, Serialize};
pub use surrogates::repair_surrogates;
use tokio::sync::OnceCell;

use crate::http::Http;
use crate::known::ProjectFacts;
use crate::metadata::MetadataCuts;
use crate::query::Route;
use crate::scores::ScoreWriting;

/// A generation of Langfuse's API. The names of the variants are a stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Version {
    /// It lists traces and observations.
    V3,
    /// It lists only observations, and each repeats its trace's name, session and user.
    V4,
}

/// A client for one project on one server.
pub struct Langfuse {
    http: Http,
    /// The period that the client is to read, if it has been told.
    window: Option<Window>,
    facts: Arc<ProjectFacts>,
    version: OnceCell<Version>,
    /// The most trace ids in one request. It is lowered when the server cannot answer for so many.
    ids_per_request: AtomicUsize,
    metadata_cuts: Mutex<MetadataCuts>,
    score_writing: Mutex<ScoreWriting>,
}

#[derive(Deserialize)]
struct Projects {
    data: Vec<Project>,
}

#[derive(Deserialize)]
struct Project {
    id: String,
}

impl Langfuse {
    /// Makes a client. A request is retried for `retry_timeout` before the server counts as down.
    pub fn new(access: LangfuseAccess, retry_timeout: Duration) -> Result<Self> {
        Ok(Self {
            http: Http::new(access, retry_timeout)?,
            window: None,
            facts: Arc::default(),
            version: OnceCell::new(),
            ids_per_request: by_ids::MAX_IDS_PER_REQUEST.into(),
            metadata_cuts: Mutex::default(),
            score_writing: Mutex::default(),
        })
    }

    /// Tells the client which period it is to read. On a server that has both versions of the API,
    /// that decides which is used.
    pub fn for_window(mut self, window: Window) -> Self {
        self.window = Some(window);
        self
    }

    /// Makes the client receive each reply through a reader that `new_reader` returns. Without
    /// one, a reply is kept whole, so a single huge row fails its request.
    pub fn with_body_reader(mut self, new_reader: fn() -> Box<dyn BodyReader>) -> Self {
        self.http.new_body_reader = new_reader;
        self
    }

    /// Returns the address of a trace's page, less the trace's id at its end.
    ///
    /// No night fails for a link. If the project's id cannot be had, this is the address without
    /// it, which only version 3 can resolve.
    pub async fn trace_link(&self) -> String {
        let project_id = self.facts.id.get_or_init(|| self.read_project_id()).await;
        let path = match project_id {
            Some(id) => format!("project/{id}/traces/"),
            None => "trace/".to_owned(),
        };
        self.http.address(&path).into()
    }

    async fn read_project_id(&self) -> Option<String> {
        match self.http.get::<Projects>("projects", &Vec::new()).await {
            Ok(projects) => projects.data.into_iter().next().map(|project| project.id),
            Err(error) => {
                tracing::warn!("links to traces may not work: {}", self.http.fault(error));
                None
            }
        }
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

/// Locks what the client has learnt of its server, which stays valid even after a panic.
fn lock<T>(learnt: &Mutex<T>) -> MutexGuard<'_, T> {
    learnt.lock().unwrap_or_else(PoisonError::into_inner)
}
