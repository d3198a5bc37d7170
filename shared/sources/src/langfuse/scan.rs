//! Indexes a window in a few passes over the cheapest rows that tell what a trace is.

use af_langfuse::{Cursor, Detail, List, ListItem, Query, Version};
use af_model::collection::{DayIndex, IndexEntry, TraceProfile};
use af_model::fault::Result;
use af_model::run::Plan;
use af_model::time::Window;
use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use super::convert::{into_observation, into_trace};
use super::{LangfuseSource, query_for};
use crate::read::{framework, generic, outline_entry};
use crate::trace::{Trace, WholeTrace};
use crate::{ScanProgress, ScanSummary};

/// Observations are listed this far beyond the window, so that a trace that crosses its edge is
/// seen whole.
const MARGIN: TimeDelta = TimeDelta::hours(1);
/// Incomplete traces are fetched in groups of this many, which is what fits into one request.
const INCOMPLETE_TRACES_PER_FETCH: usize = 100;

/// How far a scan of Langfuse has come. The names of its fields are a stored format.
#[derive(Default, Serialize, Deserialize)]
struct LangfuseProgress {
    passes_done: usize,
    /// The position within the present pass.
    cursor: Cursor,
    /// Whether the window holds the framework's anchor observation.
    saw_anchor: bool,
    /// The number of rows that the finished passes missed.
    #[serde(default)]
    missed_rows: u64,
    /// The API that the passes were made on. Format version 1 used the server's oldest.
    #[serde(default)]
    version: Option<Version>,
}

/// One walk through a list.
#[derive(Clone, Copy)]
enum Pass<'a> {
    /// The framework's anchor observations.
    Anchors,
    /// Version 3's trace rows.
    Traces(Detail),
    /// Version 4's observations of these names, or all of them, without their payloads.
    Outlines(&'a [String]),
    /// Version 4's root observations, which hold what a trace row would.
    Roots,
}

impl Pass<'_> {
    fn list(self) -> List {
        match self {
            Self::Traces(_) => List::Traces,
            Self::Anchors | Self::Outlines(_) | Self::Roots => List::Observations,
        }
    }
}

impl LangfuseSource {
    pub(super) async fn scan_window(
        &self,
        plan: &Plan,
        saved: &mut ScanProgress,
        index: &mut DayIndex,
    ) -> Result<ScanSummary> {
        let version = self.client.version().await?;
        let mut progress: LangfuseProgress = saved.load();
        // Each version has its own passes, so one cannot go on from the other's position.
        let oldest = self.client.oldest_version().await?;
        if progress.version.unwrap_or(oldest) != version {
            progress = LangfuseProgress::default();
        }
        progress.version = Some(version);
        while let Some(pass) = self.present_pass(plan, version, &progress) {
            let query = self.query(pass, plan.window);
            let cursor = &mut progress.cursor;
            if let Some(items) = self.client.next_page(pass.list(), &query, cursor).await? {
                for item in items {
                    let is_anchor = matches!(pass, Pass::Anchors);
                    progress.saw_anchor |= is_anchor && plan.window.contains(item.at);
                    self.add_to_index(item, pass, version, index);
                }
            } else {
                progress.passes_done += 1;
                progress.missed_rows += progress.cursor.missed_rows();
                progress.cursor = Cursor::default();
            }
            saved.save(&progress);
        }

        let profile = plan.profile.resolve(progress.saw_anchor);
        self.fetch_incomplete(plan.window, profile, index).await?;
        Ok(ScanSummary {
            profile,
            trace_link: Some(self.client.trace_link().await),
            missed_rows: progress.missed_rows,
        })
    }

    /// Returns the pass that the scan is in, or `None` after the last one. The anchors come first,
    /// so the profile is known before any pass that depends on it.
    fn present_pass(
        &self,
        plan: &Plan,
        version: Version,
        progress: &LangfuseProgress,
    ) -> Option<Pass<'_>> {
        let mut passes = Vec::new();
        if plan.profile != TraceProfile::Generic {
            passes.push(Pass::Anchors);
        }
        let requests = &self.rules.profiles.framework.requests;
        match (version, plan.profile.resolve(progress.saw_anchor)) {
            (Version::V3, TraceProfile::Generic) => passes.push(Pass::Traces(Detail::Full)),
            (Version::V3, _) => passes.push(Pass::Traces(Detail::Light)),
            (Version::V4, TraceProfile::Generic) => {
                passes.extend([Pass::Outlines(&[]), Pass::Roots]);
            }
            (Version::V4, _) if requests.is_empty() => {}
            (Version::V4, _) => passes.push(Pass::Outlines(requests)),
        }
        passes.get(progress.passes_done).copied()
    }

    fn query<'a>(&'a self, pass: Pass<'a>, window: Window) -> Query<'a> {
        let widened = window.widened(MARGIN, MARGIN);
        match pass {
            Pass::Traces(detail) => Query::all(window, detail),
            Pass::Anchors => Query {
                names: std::slice::from_ref(&self.rules.profiles.framework.anchor),
                ..Query::all(widened, Detail::Full)
            },
            Pass::Outlines(names) => Query {
                names,
                ..Query::all(widened, Detail::Light)
            },
            Pass::Roots => Query {
                roots_only: true,
                ..Query::all(widened, Detail::Full)
            },
        }
    }

    fn add_to_index(&self, item: ListItem, pass: Pass, version: Version, index: &mut DayIndex) {
        let trace = match pass {
            Pass::Traces(_) => into_trace(item),
            Pass::Outlines(_) | Pass::Roots => into_observation(item).into_partial_trace(),
            Pass::Anchors => {
                let anchor = into_observation(item);
                let entry = framework::index_entry(&anchor, &self.rules.profiles.framework);
                index.add(&anchor.trace_id, entry);
                // On version 3, the trace's own row alone says when it began.
                if version == Version::V3 {
                    return;
                }
                anchor.into_partial_trace()
            }
        };
        index.add(&trace.id, self.trace_entry(&trace, pass));
    }

    fn trace_entry(&self, trace: &Trace, pass: Pass) -> IndexEntry {
        match pass {
            Pass::Traces(Detail::Full) | Pass::Roots => {
                generic::index_entry(trace, &[], &self.rules)
            }
            Pass::Traces(Detail::Light) | Pass::Outlines(_) | Pass::Anchors => {
                outline_entry(trace, &self.rules)
            }
        }
    }

    /// Fetches whole each trace whose session or message the passes did not show. The index itself
    /// records which are done, so this needs no progress of its own.
    async fn fetch_incomplete(
        &self,
        window: Window,
        profile: TraceProfile,
        index: &mut DayIndex,
    ) -> Result<()> {
        let include_silent = profile == TraceProfile::Generic;
        let incomplete = index.incomplete(window, include_silent);
        for group in incomplete.chunks(INCOMPLETE_TRACES_PER_FETCH) {
            let trace_ids: Vec<_> = group.iter().map(|(_, id)| id.clone()).collect();
            let query = query_for(&trace_ids, group.iter().map(|(at, _)| *at));
            let add_entry = |whole: WholeTrace| {
                let entry = generic::index_entry(&whole.trace, &whole.observations, &self.rules);
                index.add(&whole.trace.id, entry);
            };
            self.for_each_whole_trace(query, add_entry).await?;

            for trace_id in &trace_ids {
                let exhausted = IndexEntry {
                    exhausted: true,
                    ..IndexEntry::default()
                };
                index.add(trace_id, exhausted);
            }
        }
        Ok(())
    }
}
