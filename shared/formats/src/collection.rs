//! What a day held, in `RUN.COLLECTION_JSON`, and the lines of the handoff's index.

use std::borrow::Cow;
use std::collections::BTreeMap;

use af_model::collection::{Collection, Exclusion, IndexEntry, Located, Origin, TraceProfile};
use af_model::conversation::TraceRef;
use af_model::time::Time;
use serde::{Deserialize, Serialize};

use crate::{FormatVersion, FromStored, ToStored};

#[derive(Serialize, Deserialize)]
pub struct StoredCollection {
    #[serde(default)]
    format_version: FormatVersion,
    profile: TraceProfile,
    traces_read: u64,
    turns: u64,
    native_sessions_read: u64,
    metadata_sessions_recovered: u64,
    traces_without_session: u64,
    excluded: BTreeMap<Exclusion, u64>,
    agents_seen: BTreeMap<String, u64>,
    #[serde(default)]
    rows_missed: u64,
    trace_link: Option<String>,
}

impl ToStored for Collection {
    fn to_stored(&self) -> impl Serialize {
        StoredCollection {
            format_version: FormatVersion,
            profile: self.profile,
            traces_read: self.traces_read,
            turns: self.turns,
            native_sessions_read: self.native_sessions_read,
            metadata_sessions_recovered: self.metadata_sessions_recovered,
            traces_without_session: self.traces_without_session,
            excluded: self.excluded.clone(),
            agents_seen: self.agents_seen.clone(),
            rows_missed: self.rows_missed,
            trace_link: self.trace_link.clone(),
        }
    }
}

impl FromStored for Collection {
    type Stored = StoredCollection;

    fn from_stored(stored: StoredCollection) -> Option<Self> {
        Some(Self {
            profile: stored.profile,
            traces_read: stored.traces_read,
            turns: stored.turns,
            native_sessions_read: stored.native_sessions_read,
            metadata_sessions_recovered: stored.metadata_sessions_recovered,
            traces_without_session: stored.traces_without_session,
            excluded: stored.excluded,
            agents_seen: stored.agents_seen,
            rows_missed: stored.rows_missed,
            trace_link: stored.trace_link,
        })
    }
}

/// A line of the finished index. The version is on the first line only, as there can be millions.
#[derive(Serialize, Deserialize)]
pub struct StoredTraceRef<'a> {
    trace_id: Cow<'a, str>,
    session_id: Cow<'a, str>,
    at: Time,
}

impl ToStored for TraceRef {
    fn to_stored(&self) -> impl Serialize {
        StoredTraceRef {
            trace_id: Cow::from(&self.trace_id),
            session_id: Cow::from(&self.session_id),
            at: self.at,
        }
    }
}

impl FromStored for TraceRef {
    type Stored = StoredTraceRef<'static>;

    fn from_stored(stored: Self::Stored) -> Option<Self> {
        Some(Self {
            trace_id: stored.trace_id.into_owned(),
            session_id: stored.session_id.into_owned(),
            at: stored.at,
        })
    }
}

/// A line of an index that is still being built is a pair: a trace's id, and this.
#[derive(Serialize, Deserialize)]
pub struct StoredIndexEntry<'a> {
    at: Option<Time>,
    session: Option<StoredLocated<'a>>,
    agent: Option<StoredLocated<'a>>,
    customer_spoke: bool,
    anonymous: bool,
    excluded: Option<Exclusion>,
    exhausted: bool,
}

#[derive(Serialize, Deserialize)]
struct StoredLocated<'a>(#[serde(with = "StoredOrigin")] Origin, Cow<'a, str>);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Origin")]
enum StoredOrigin {
    Native,
    Trace,
    Observation,
    LastResort,
}

impl ToStored for (&str, &IndexEntry) {
    fn to_stored(&self) -> impl Serialize {
        let (trace_id, entry) = *self;
        let stored = StoredIndexEntry {
            at: entry.at,
            session: entry.session.as_ref().map(StoredLocated::from),
            agent: entry.agent.as_ref().map(StoredLocated::from),
            customer_spoke: entry.customer_spoke,
            anonymous: entry.anonymous,
            excluded: entry.excluded,
            exhausted: entry.exhausted,
        };
        (trace_id, stored)
    }
}

impl FromStored for (String, IndexEntry) {
    type Stored = (String, StoredIndexEntry<'static>);

    fn from_stored((trace_id, stored): Self::Stored) -> Option<Self> {
        let entry = IndexEntry {
            at: stored.at,
            session: stored.session.map(Located::from),
            agent: stored.agent.map(Located::from),
            customer_spoke: stored.customer_spoke,
            anonymous: stored.anonymous,
            excluded: stored.excluded,
            exhausted: stored.exhausted,
        };
        Some((trace_id, entry))
    }
}

impl<'a> From<&'a Located> for StoredLocated<'a> {
    fn from(located: &'a Located) -> Self {
        Self(located.origin, Cow::from(&*located.value))
    }
}

impl From<StoredLocated<'_>> for Located {
    fn from(StoredLocated(origin, value): StoredLocated) -> Self {
        Self::new(origin, value)
    }
}
