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
    /// The objects are keyed by `bucket/name`.
    pub objects: BTreeMap<String, Bytes>,
    /// This holds every upload that arrived, stored or not.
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
        let token = incoming.header("authorization").unwrap_or_default();
        if !token.starts_with("Bearer ey") {
            return status(401);
        }
        let path = percent_encoding::percent_decode_str(&incoming.uri.path()[1..])
            .decode_utf8_lossy()
            .into_owned();
        match incoming.method {
            Method::PUT => self.upload(path, incoming),
            _ if self.fault == Some(Fault::WriteOnly) => status(403),
            Method::GET if !path.contains('/') => self.list(&path, incoming),
            Method::DELETE => self.delete(&path),
            _ => self.download(&path),
        }
    }

    fn upload(&mut self, path: String, incoming: &Incoming) -> Reply {
        self.uploads.push(incoming.body.clone());
        if self.fault == Some(Fault::Forbidden) {
            return status(403);
        }
        let must_be_new = incoming.header("x-goog-if-generation-match") == Some("0");
        if must_be_new && self.objects.contains_key(&path) {
            return status(412);
        }
        if self.fault != Some(Fault::Forgetful) {
            self.objects.insert(path, incoming.body.clone());
        }
        if self.fault == Some(Fault::LostAnswer) {
            return status(503);
        }
        with_object_headers(status(200))
    }

    fn download(&self, path: &str) -> Reply {
        let Some(bytes) = self.objects.get(path) else {
            return status(404);
        };
        with_object_headers(Reply::new(200, "application/octet-stream", bytes.clone()))
    }

    fn delete(&mut self, path: &str) -> Reply {
        match self.objects.remove(path) {
            Some(_) => status(204),
            None => status(404),
        }
    }

    fn list(&self, bucket: &str, incoming: &Incoming) -> Reply {
        let query: BTreeMap<String, String> = Query::try_from_uri(&incoming.uri)
            .map(|query| query.0)
            .unwrap_or_default();
        let prefix = query.get("prefix").map_or("", String::as_str);
        let start = format!("{bucket}/{prefix}");
        let entries: String = self
            .objects
            .iter()
            .filter(|(path, _)| path.starts_with(&start))
            .map(|(path, bytes)| list_entry(&path[bucket.len() + 1..], bytes.len()))
            .collect();
        let body = format!("<ListBucketResult>{entries}</ListBucketResult>");
        Reply::new(200, "application/xml", body)
    }
}

fn list_entry(name: &str, size: usize) -> String {
    format!(
        "<Contents><Key>{name}</Key><Size>{size}</Size>\
         <LastModified>2026-08-14T05:00:00Z</LastModified></Contents>"
    )
}

fn status(status: u16) -> Reply {
    Reply::new(status, "application/xml", "")
}

fn with_object_headers(reply: Reply) -> Reply {
    reply
        .header("etag", "\"1\"")
        .header("x-goog-generation", 1)
        .header("last-modified", "Fri, 14 Aug 2026 05:00:00 GMT")
}
