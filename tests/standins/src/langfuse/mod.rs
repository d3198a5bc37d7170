//! A stand-in for Langfuse's public API, as strict as the real one and with its faults on demand.

mod data;
mod endpoint;
mod errors;
mod events;
mod faults;
mod filter;
mod ingestion;
mod lists;
mod metrics;
mod otlp;
mod query;
mod routes;
mod score_lists;
mod scores;
mod span;
mod store;
mod table;
#[cfg(test)]
mod tests;
mod writes;

use std::io;
use std::sync::{Arc, Mutex};

use axum::body::Bytes;
pub use data::Data;
pub use faults::Faults;
pub use score_lists::GivenScores;
pub use writes::WrittenTrace;

use crate::http::{Incoming, Reply, Server, lock};
use routes::Project;
use store::Store;

pub const PUBLIC_KEY: &str = "pk-lf-stand-in";
pub const SECRET_KEY: &str = "sk-lf-stand-in";

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Version {
    /// Self-hosted v3: the paged lists, and no `/v2/observations`.
    #[value(name = "3")]
    V3,
    /// v4 in `events_only` mode: `/v2/observations` alone.
    #[value(name = "4")]
    V4,
}

/// One request that the server answered.
#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// This is the whole path, such as `/api/public/traces`.
    pub path: String,
    pub query: Vec<(String, String)>,
    pub body: Bytes,
    pub status: u16,
    /// This is the size of the response's body.
    pub bytes: usize,
}

impl Request {
    /// Returns the first value of a query parameter.
    pub fn param(&self, name: &str) -> Option<&str> {
        self.query
            .iter()
            .find(|(key, _)| key == name)
            .map(|(_, value)| value.as_str())
    }
}

pub struct Langfuse {
    server: Server,
    project: Arc<Mutex<Project>>,
}

impl Langfuse {
    /// Starts on a free port.
    pub fn start(version: Version, data: Data) -> Self {
        let langfuse = Self::serve(version, data, 0).expect("a free loopback port");
        langfuse.clear_requests();
        langfuse
    }

    /// Starts on the given port and keeps no log of requests, for a server that runs for long.
    pub fn serve(version: Version, data: Data, port: u16) -> io::Result<Self> {
        let project = Arc::new(Mutex::new(Project::new(version, data)));
        let shared = Arc::clone(&project);
        let server = Server::start(port, move |incoming| respond(Arc::clone(&shared), incoming))?;
        Ok(Self { server, project })
    }

    /// Returns the host, without `/api/public`.
    pub fn url(&self) -> String {
        self.server.url()
    }

    /// Adds rows. One replaces another with the same id and UTC date, except that v4 keeps both
    /// observations.
    pub fn add(&self, data: Data) {
        lock(&self.project).store.add(data);
    }

    /// Makes a v3 server answer v4's routes too, as one does while it migrates. They serve these
    /// rows, which need not be all that it has.
    pub fn migrate(&self, data: Data) {
        let mut store = Store::new(Version::V4);
        store.add(data);
        lock(&self.project).migrated = Some(store);
    }

    /// Changes the faults, and counts reads from zero again.
    pub fn faults(&self, change: impl FnOnce(&mut Faults)) {
        let mut project = lock(&self.project);
        change(&mut project.faults);
        project.reads = 0;
    }

    pub fn requests(&self) -> Vec<Request> {
        lock(&self.project).log.clone().unwrap_or_default()
    }

    pub fn clear_requests(&self) {
        lock(&self.project).log = Some(Vec::new());
    }

    /// Returns the stored scores, each with the `timestamp` that it is dated by.
    pub fn scores(&self) -> Vec<serde_json::Value> {
        lock(&self.project).scores.values().cloned().collect()
    }

    /// Sets the scores that people have given.
    pub fn give_scores(&self, given: GivenScores) {
        lock(&self.project).given = given;
    }

    /// Returns the traces that clients wrote, in the order in which they first appeared.
    pub fn written(&self) -> Vec<WrittenTrace> {
        lock(&self.project).writes.traces()
    }
}

async fn respond(project: Arc<Mutex<Project>>, incoming: Incoming) -> Reply {
    let delay = lock(&project).faults.delay;
    if !delay.is_zero() {
        tokio::time::sleep(delay).await;
    }
    lock(&project).answer(&incoming)
}
