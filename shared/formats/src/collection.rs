//! What a day held, in `RUN.COLLECTION_JSON`, and the lines of the handoff's index.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use af_model::collection::{
    Collection, Environment, Exclusion, IndexEntry, Located, ObservedAgents, Origin, RuleMatches,
    Silence, TraceProfile, Traffic,
};
use af_model::conversation::{Placement, TraceRef};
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
    #[serde(default)]
    continuations: u64,
    native_sessions_read: u64,
    metadata_sessions_recovered: u64,
    traces_without_session: u64,
    excluded: BTreeMap<Exclusion, u64>,
    agents_seen: BTreeMap<String, u64>,
    #[serde(default)]
    environments_seen: BTreeMap<String, u64>,
    #[serde(default)]
    filtered_by: BTreeMap<String, u64>,
    #[serde(default)]
    unknown_shapes: BTreeMap<String, u64>,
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
            continuations: self.continuations,
            environments_seen: self.environments_seen.clone(),
            filtered_by: self.filtered_by.clone(),
            unknown_shapes: self.unknown_shapes.clone(),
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
            continuations: stored.continuations,
            environments_seen: stored.environments_seen,
            filtered_by: stored.filtered_by,
            unknown_shapes: stored.unknown_shapes,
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
    #[serde(default, skip_serializing_if = "is_default")]
    profile: TraceProfile,
    #[serde(default, skip_serializing_if = "is_default")]
    placement: Placement,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl ToStored for TraceRef {
    fn to_stored(&self) -> impl Serialize {
        StoredTraceRef {
            trace_id: Cow::from(&self.trace_id),
            session_id: Cow::from(&self.session_id),
            at: self.at,
            profile: self.profile,
            placement: self.placement,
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
            profile: stored.profile,
            placement: stored.placement,
        })
    }
}

/// A session's traces from just outside the window are a list, in `ITEM.MARGIN_TRACES`.
impl ToStored for Vec<&TraceRef> {
    fn to_stored(&self) -> impl Serialize {
        let stored = self.iter().map(|trace| trace.to_stored());
        stored.collect::<Vec<_>>()
    }
}

impl FromStored for Vec<TraceRef> {
    type Stored = Vec<StoredTraceRef<'static>>;

    fn from_stored(stored: Self::Stored) -> Option<Self> {
        stored.into_iter().map(TraceRef::from_stored).collect()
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    environment: Option<(Traffic, Cow<'a, str>)>,
    #[serde(default, skip_serializing_if = "is_default")]
    matches: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    silence: Option<StoredSilence<'a>>,
    #[serde(default, skip_serializing_if = "is_default")]
    is_generic: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    observed_agents: Option<Cow<'a, [String]>>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredSilence<'a> {
    Continuation,
    SideTask,
    UnknownShape(Cow<'a, str>),
}

impl<'a> From<&'a Silence> for StoredSilence<'a> {
    fn from(silence: &'a Silence) -> Self {
        match silence {
            Silence::Continuation => Self::Continuation,
            Silence::SideTask => Self::SideTask,
            Silence::UnknownShape(keys) => Self::UnknownShape(Cow::from(&**keys)),
        }
    }
}

impl From<StoredSilence<'_>> for Box<Silence> {
    fn from(stored: StoredSilence) -> Self {
        Self::new(match stored {
            StoredSilence::Continuation => Silence::Continuation,
            StoredSilence::SideTask => Silence::SideTask,
            StoredSilence::UnknownShape(keys) => Silence::UnknownShape(keys.into()),
        })
    }
}

#[derive(Serialize, Deserialize)]
struct StoredLocated<'a>(#[serde(with = "StoredOrigin")] Origin, Cow<'a, str>);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Origin")]
enum StoredOrigin {
    Native,
    Trace,
    Observation,
    TraceName,
    LastResort,
}

impl ToStored for (&str, &IndexEntry) {
    fn to_stored(&self) -> impl Serialize {
        let (trace_id, entry) = *self;
        let environment = entry.environment.as_ref();
        let stored = StoredIndexEntry {
            at: entry.at,
            session: entry.session.as_ref().map(StoredLocated::from),
            agent: entry.agent.as_ref().map(StoredLocated::from),
            customer_spoke: entry.customer_spoke,
            anonymous: entry.anonymous,
            excluded: entry.excluded,
            exhausted: entry.exhausted,
            environment: environment.map(|own| (own.traffic, Cow::from(&own.name))),
            matches: entry.matches.0,
            silence: entry.silence.as_deref().map(StoredSilence::from),
            is_generic: entry.is_generic,
            observed_agents: entry
                .observed_agents
                .as_ref()
                .map(|names| Cow::from(&names.0)),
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
            environment: stored.environment.map(|(traffic, name)| {
                let name = name.into_owned();
                Arc::new(Environment { traffic, name })
            }),
            matches: RuleMatches(stored.matches),
            silence: stored.silence.map(Box::from),
            is_generic: stored.is_generic,
            observed_agents: stored
                .observed_agents
                .map(|names| Box::new(ObservedAgents(names.into_owned()))),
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
