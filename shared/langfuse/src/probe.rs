//! Finds out which version of the API to use, by trying each. A server's version number does not
//! tell which routes are on.

use std::ops::ControlFlow;

use af_model::fault::{FaultKind, Result};
use af_model::time::Window;
use chrono::{TimeDelta, Utc};

use crate::http::RequestError;
use crate::item::ListItem;
use crate::paging::Cursor;
use crate::query::{Detail, Query, Route};
use crate::{Langfuse, Version};

/// A trace's first observation begins well within this time of the trace.
const MAX_OBSERVATION_OFFSET: TimeDelta = TimeDelta::hours(1);

/// The versions of the API that a server answers.
#[derive(Clone, Copy)]
pub(crate) enum Apis {
    Only(Version),
    /// It answers both, as it does during a migration.
    Both,
}

impl Langfuse {
    /// Returns the version that the client uses, which is chosen only once.
    ///
    /// Version 4 is preferred: it is faster, has higher rate limits and will outlast version 3. But
    /// on a server that has both, it can lack the history or lag behind. It is then used only if it
    /// has the client's [window](Self::for_window).
    pub async fn version(&self) -> Result<Version> {
        let version = self.version.get_or_try_init(|| self.choose_version());
        version.await.copied()
    }

    /// Returns the oldest version that the server answers.
    pub async fn oldest_version(&self) -> Result<Version> {
        Ok(match self.apis().await? {
            Apis::Only(version) => version,
            Apis::Both => Version::V3,
        })
    }

    async fn choose_version(&self) -> Result<Version> {
        match (self.apis().await?, self.window) {
            (Apis::Only(version), _) => Ok(version),
            (Apis::Both, None) => Ok(Version::V4),
            (Apis::Both, Some(window)) => match self.v4_has(window).await {
                Ok(true) => Ok(Version::V4),
                // If the server is too busy to tell, version 3 is sure to have everything.
                Ok(false) | Err(RequestError::TooLarge(_)) => Ok(Version::V3),
                Err(error) => Err(self.http.fault(error)),
            },
        }
    }

    async fn apis(&self) -> Result<Apis> {
        let apis = self.facts.apis.get_or_try_init(|| self.probe_apis());
        apis.await.copied()
    }

    async fn probe_apis(&self) -> Result<Apis> {
        let has_v3 = self.answers(Route::Traces).await?;
        let has_v4 = match self.answers(Route::Events).await {
            // The keys are right, so it is a gateway that lets only some routes through.
            Err(fault) if has_v3 && fault.kind == FaultKind::Misconfigured => false,
            answers => answers?,
        };
        match (has_v3, has_v4) {
            (true, true) => Ok(Apis::Both),
            (true, false) => Ok(Apis::Only(Version::V3)),
            (false, true) => Ok(Apis::Only(Version::V4)),
            (false, false) => Err(FaultKind::Misconfigured.because(format!(
                "{} does not answer as Langfuse v3 or v4 does. Set the host to the address of \
                 Langfuse's home page",
                self.http.name()
            ))),
        }
    }

    /// Returns whether the server has a route, by asking it for next to nothing.
    async fn answers(&self, route: Route) -> Result<bool> {
        let now = Utc::now();
        let last_second = Window {
            start: now - TimeDelta::seconds(1),
            end: now,
        };
        let parameters = Query::all(last_second, Detail::Light).parameters(route, last_second, 1);
        match self.http.list(route, &parameters).await {
            Ok(_) | Err(RequestError::TooLarge(_)) => Ok(true),
            Err(RequestError::NoSuchRoute) => Ok(false),
            Err(error) => Err(self.http.fault(error)),
        }
    }

    /// Returns whether version 4 has the first and the last trace that version 3 lists in `window`.
    async fn v4_has(&self, window: Window) -> std::result::Result<bool, RequestError> {
        for order in ["timestamp.asc", "timestamp.desc"] {
            let query = Query::all(window, Detail::Light);
            let mut parameters = query.parameters(Route::Traces, window, 1);
            parameters.push(("orderBy", order.to_owned()));
            let page = self.http.list(Route::Traces, &parameters).await?;
            if let Some(trace) = page.items.first()
                && !self.v4_has_trace(trace).await?
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    async fn v4_has_trace(&self, trace: &ListItem) -> std::result::Result<bool, RequestError> {
        let around = Window {
            start: trace.at - MAX_OBSERVATION_OFFSET,
            end: trace.at + MAX_OBSERVATION_OFFSET,
        };
        let query = Query {
            trace_ids: std::slice::from_ref(&trace.trace_id),
            ..Query::all(around, Detail::Light)
        };
        let mut cursor = Cursor::default();
        loop {
            let mut is_found = false;
            let mut visit = |items: Vec<ListItem>| {
                is_found |= !items.is_empty();
                ControlFlow::Continue(())
            };
            let step = self
                .step(Route::Events, &query, &mut cursor, &mut visit)
                .await?;
            if is_found || step.is_none() {
                return Ok(is_found);
            }
        }
    }
}
