//! A stand-in for Google Cloud Storage's XML API that honours the generation precondition.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::body::Bytes;
use axum::extract::Query;
use axum::http::Method;

use crate::http::{Incoming, Reply, Server, lock};

pub struct Gcs {
    server: Server,
    state: Arc<Mutex<Buckets>>,
}

#[derive(Default)]
pub struct Buckets {
    /// By `bucket/name`.
    pub objects: BTreeMap<String, Bytes>,
    /// Every upload that arrived, stored or not.
    pub uploads: Vec<Bytes>,
    pub fault: Option<Fault>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Uploads get a 403.
    Forbidden,
    /// Uploads are stored, and then get a 503.
    LostAnswer,
    /// Uploads get a 200, and are not stored.
    Forgetful,
    /// Everything but an upload gets a 403.
    WriteOnly,
}

impl Gcs {
    pub fn start() -> Self {
        let state = Arc::<Mutex<Buckets>>::default();
        let shared = Arc::clone(&state);
        let server = Server::start(0, move |incoming| {
            std::future::ready(lock(&shared).answer(&incoming))
        });
        Self {
            server: server.expect("a free loopback port"),
            state,
        }
    }

    pub fn url(&self) -> String {
        self.server.url()
    }

    pub fn buckets(&self) -> MutexGuard<'_, Buckets> {
        lock(&self.state)
    }
}

impl Buckets {
    fn answer(&mut self, incoming: &Incoming) -> Reply {
        let status = |status| Reply::new(status, "application/xml", "");
        let path = percent_encoding::percent_decode_str(&incoming.uri.path()[1..])
            .decode_utf8_lossy()
            .into_owned();
        if !incoming
            .header("authorization")
            .is_some_and(|token| token.starts_with("Bearer ey"))
        {
            return status(401);
        }
        match (&incoming.method, self.fault) {
            (&Method::PUT, fault) => {
                self.uploads.push(incoming.body.clone());
                match fault {
                    Some(Fault::Forbidden) => return status(403),
                    _ if incoming.header("x-goog-if-generation-match") == Some("0")
                        && self.objects.contains_key(&path) =>
                    {
                        return status(412);
                    }
                    Some(Fault::Forgetful) => {}
                    _ => drop(self.objects.insert(path, incoming.body.clone())),
                }
                if fault == Some(Fault::LostAnswer) {
                    status(503)
                } else {
                    described(status(200))
                }
            }
            (_, Some(Fault::WriteOnly)) => status(403),
            (&Method::GET, _) if !path.contains('/') => self.list(&path, incoming),
            (&Method::DELETE, _) => status(if self.objects.remove(&path).is_some() {
                204
            } else {
                404
            }),
            _ => self.objects.get(&path).map_or(status(404), |bytes| {
                described(Reply::new(200, "application/octet-stream", bytes.clone()))
            }),
        }
    }

    fn list(&self, bucket: &str, incoming: &Incoming) -> Reply {
        let query: BTreeMap<String, String> = Query::try_from_uri(&incoming.uri)
            .map(|query| query.0)
            .unwrap_or_default();
        let start = format!(
            "{bucket}/{}",
            query.get("prefix").map_or("", String::as_str)
        );
        let entry = |(path, bytes): (&String, &Bytes)| {
            let (name, size) = (&path[bucket.len() + 1..], bytes.len());
            format!(
                "<Contents><Key>{name}</Key><Size>{size}</Size><LastModified>2026-08-14T05:00:00Z</LastModified></Contents>"
            )
        };
        let entries: String = self
            .objects
            .iter()
            .filter(|(path, _)| path.starts_with(&start))
            .map(entry)
            .collect();
        Reply::new(
            200,
            "application/xml",
            format!("<ListBucketResult>{entries}</ListBucketResult>"),
        )
    }
}

fn described(reply: Reply) -> Reply {
    reply
        .header("etag", "\"1\"")
        .header("x-goog-generation", 1)
        .header("last-modified", "Fri, 14 Aug 2026 05:00:00 GMT")
}
