//! Takes a request to its handler, with the checks in the order in which Langfuse makes them.

use std::collections::BTreeMap;

use axum::extract;
use axum::http::Method;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::query::Query;
use super::store::{PROJECT_ID, Store};
use super::writes::Writes;
use super::{
    Data, Faults, GivenScores, PUBLIC_KEY, Request, SECRET_KEY, Version, errors, events, ingestion,
    lists, metrics, otlp, scores,
};
use crate::http::{Incoming, Reply};

const MAX_URL_BYTES: usize = 8 * 1024;

#[derive(Clone, Copy)]
enum List {
    Traces,
    Observations,
    Sessions,
    Events,
    Metrics,
}

pub(super) struct Project {
    pub store: Store,
    /// A v3 server that is migrating also serves `/v2/observations`, from these rows.
    pub migrated: Option<Store>,
    pub faults: Faults,
    pub writes: Writes,
    /// Scores are keyed by id, name and UTC date, which is how Langfuse tells them apart.
    pub scores: BTreeMap<String, Value>,
    pub given: GivenScores,
    pub reads: usize,
    served: Served,
    /// This is `None` when requests are not logged.
    pub log: Option<Vec<Request>>,
}

/// What the server has sent since `/counts` was last asked.
#[derive(Default)]
struct Served {
    requests: usize,
    bytes: usize,
}

impl Project {
    pub fn new(version: Version, data: Data) -> Self {
        let mut store = Store::new(version);
        store.add(data);
        Self {
            store,
            migrated: None,
            faults: Faults::default(),
            writes: Writes::default(),
            scores: BTreeMap::new(),
            given: GivenScores::default(),
            reads: 0,
            served: Served::default(),
            log: None,
        }
    }

    pub fn answer(&mut self, incoming: &Incoming) -> Reply {
        if incoming.uri.path() == "/counts" {
            let Served { requests, bytes } = std::mem::take(&mut self.served);
            return Reply::json(200, json!({"requests": requests, "bytes": bytes}));
        }
        let query: Vec<(String, String)> = extract::Query::try_from_uri(&incoming.uri)
            .map(|query| query.0)
            .unwrap_or_default();
        let reply = self
            .route(incoming, Query(query.clone()))
            .unwrap_or_else(|refusal| refusal);
        self.served.requests += 1;
        self.served.bytes += reply.body.len();
        if let Some(log) = &mut self.log {
            log.push(Request {
                method: incoming.method.to_string(),
                path: incoming.uri.path().into(),
                query,
                body: incoming.body.clone(),
                status: reply.status,
                bytes: reply.body.len(),
            });
        }
        reply
    }

    fn route(&mut self, incoming: &Incoming, query: Query) -> Result<Reply, Reply> {
        if incoming.uri.to_string().len() > MAX_URL_BYTES {
            return Err(Reply::new(431, "text/plain", ""));
        }
        let path = incoming
            .uri
            .path()
            .strip_prefix("/api/public/")
            .unwrap_or_default();
        if path == "health" {
            return Ok(self.health());
        }
        if self.faults.down {
            return Err(Reply::json(503, json!({"message": "Service Unavailable"})));
        }
        let is_legacy = matches!(
            path.split('/').next(),
            Some("traces" | "observations" | "sessions")
        );
        if is_legacy && self.store.version == Version::V4 {
            let status = self.faults.old_routes_status;
            return Err(status.map_or_else(errors::events_only, errors::retired));
        }
        match path {
            "projects" => {
                admit(incoming, Method::GET)?;
                Ok(projects())
            }
            "scores" => {
                admit(incoming, Method::POST)?;
                scores::post(self, &incoming.body)
            }
            "ingestion" if self.faults.no_ingestion => Err(errors::no_route()),
            "ingestion" => {
                admit(incoming, Method::POST).map_err(errors::from_ingestion)?;
                ingestion::ingest(self, &incoming.body)
            }
            "otel/v1/traces" => {
                admit(incoming, Method::POST)?;
                Ok(otlp::export(self, incoming))
            }
            "traces" => self.read(List::Traces, incoming, query),
            "observations" => self.read(List::Observations, incoming, query),
            "sessions" => self.read(List::Sessions, incoming, query),
            "v2/observations" => self.read(List::Events, incoming, query),
            "v2/metrics" => self.read(List::Metrics, incoming, query),
            _ => self.read_scores(path, incoming, &query),
        }
    }

    /// The stand-in's v3 is one of those that lack `/v3/scores`.
    fn read_scores(&self, path: &str, incoming: &Incoming, query: &Query) -> Result<Reply, Reply> {
        let reply = match (path.split_once('/'), self.store.version) {
            (Some(("v2", "scores")), Version::V3) => self.given.old_list(query),
            (Some(("v3", "scores")), Version::V4) => self.given.list(query),
            (Some(("score-configs", id)), _) => self.given.config(id),
            _ => return Err(errors::no_route()),
        };
        admit(incoming, Method::GET)?;
        reply
    }

    fn health(&self) -> Reply {
        let version = match self.store.version {
            Version::V3 => "3.225.4",
            Version::V4 => "4.16.0",
        };
        if self.faults.down {
            let status = "Database not available";
            return Reply::json(503, json!({"status": status, "version": version}));
        }
        Reply::json(200, json!({"status": "OK", "version": version}))
    }

    fn read(&mut self, list: List, incoming: &Incoming, mut query: Query) -> Result<Reply, Reply> {
        admit(incoming, Method::GET)?;
        if let Some((_, late)) = self.faults.late.take_if(|(after, _)| *after <= self.reads) {
            self.store.add(late);
        }
        self.reads += 1;
        self.faults.check_read(self.reads)?;
        if self.faults.ignore_filter {
            query
                .0
                .retain(|(name, _)| name != "filter" && name != "fields");
        }
        match list {
            List::Traces => lists::traces(&self.store, &query, &self.faults),
            List::Observations => lists::observations(&self.store, &query, &self.faults),
            List::Sessions => lists::sessions(&self.store, &query),
            List::Events => events::observations(self.v4_store()?, &query, &self.faults),
            List::Metrics => metrics::count(self.v4_store()?, &query),
        }
    }

    fn v4_store(&self) -> Result<&Store, Reply> {
        match self.store.version {
            Version::V3 => self.migrated.as_ref().ok_or_else(errors::v2_turned_off),
            Version::V4 => Ok(&self.store),
        }
    }
}

/// Checks the request's method and its credentials.
fn admit(incoming: &Incoming, method: Method) -> Result<(), Reply> {
    if incoming.method != method {
        return Err(errors::wrong_method());
    }
    let expected = format!(
        "Basic {}",
        STANDARD.encode(format!("{PUBLIC_KEY}:{SECRET_KEY}"))
    );
    match incoming.header("authorization") {
        Some(given) if given == expected => Ok(()),
        Some(_) => Err(errors::unauthorized(
            "Invalid credentials. Confirm that you've configured the correct host.",
        )),
        None => Err(errors::unauthorized("No authorization header")),
    }
}

fn projects() -> Reply {
    let organization = json!({"id": "stand-in-org", "name": "stand-in"});
    let project =
        json!({"id": PROJECT_ID, "name": "stand-in", "organization": organization, "metadata": {}});
    Reply::json(200, json!({"data": [project]}))
}
