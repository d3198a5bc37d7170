//! Indexes a window and its margins in a few passes over the cheapest rows that tell what a trace is.
//!
//! The framework's traces are known by their anchors, and their other rows are large and say
//! nothing. So on a day that has anchors, a page comes with payloads only after one that was mostly
//! of other traces. Any of those that came without is [fetched afterwards](super::complete).

use std::collections::BTreeSet;

use af_langfuse::{Cursor, Detail, List, ListItem, Query, Version};
use af_model::collection::{DayIndex, IndexEntry, Located, Origin, TraceProfile};
use af_model::fault::Result;
use af_model::run::Plan;
use serde::{Deserialize, Serialize};

use super::LangfuseSource;
use super::convert::{into_observation, into_trace};
use crate::read::Indexer;
use crate::trace::Trace;
use crate::{ScanProgress, ScanSummary};

/// How far a scan of Langfuse has come. The names of its fields are a stored format.
#[derive(Default, Serialize, Deserialize)]
struct LangfuseProgress {
    passes_done: usize,
    /// The position within the present pass.
    cursor: Cursor,
    /// Whether the framework's anchor observation has been seen.
    saw_anchor: bool,
    /// Whether most of the last page's traces were not the framework's.
    #[serde(default)]
    is_mostly_generic: bool,
    /// The number of rows that the finished passes missed.
    #[serde(default)]
    missed_rows: u64,
    /// The API that the passes were made on. Format version 1 used the server's oldest.
    #[serde(default)]
    version: Option<Version>,
    /// The names whose traces need not be fetched to find their agent.
    #[serde(default)]
    cleared_names: BTreeSet<String>,
}

/// One walk through a list.
#[derive(Clone, Copy)]
enum Pass<'a> {
    /// The framework's anchor observations.
    Anchors,
    /// Version 3's trace rows.
    Traces,
    /// Version 4's observations of these names, or all of them, without their input and output.
    Outlines(&'a [String]),
    /// Version 4's root observations, which hold what a trace row would.
    Roots,
}

impl Pass<'_> {
    fn list(self) -> List {
        match self {
            Self::Traces => List::Traces,
            Self::Anchors | Self::Outlines(_) | Self::Roots => List::Observations,
        }
    }
}

/// What decides how the rows of one page are indexed.
#[derive(Clone, Copy)]
struct PageReader<'a> {
    indexer: Indexer<'a>,
    pass: Pass<'a>,
    detail: Detail,
    version: Version,
    asked_profile: TraceProfile,
    saw_anchor: bool,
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
            let query = self.query(pass, plan, &progress);
            let add_page = |items: Vec<ListItem>| {
                progress.saw_anchor |= matches!(pass, Pass::Anchors) && !items.is_empty();
                let reader = PageReader {
                    indexer: Indexer::new(plan, &self.rules),
                    pass,
                    detail: query.detail,
                    version,
                    asked_profile: plan.profile,
                    saw_anchor: progress.saw_anchor,
                };
                progress.is_mostly_generic = reader.add_page(items, index);
            };
            let cursor = &mut progress.cursor;
            let has_page = self
                .client
                .next_page(pass.list(), &query, cursor, add_page)
                .await?;
            if !has_page {
                progress.passes_done += 1;
                progress.missed_rows += progress.cursor.missed_rows();
                progress.cursor = Cursor::default();
            }
            saved.save(&progress);
        }

        let cleared = self
            .complete_index(plan, progress.saw_anchor, &progress.cleared_names, index)
            .await?;
        progress.cleared_names.extend(cleared);
        saved.save(&progress);
        Ok(ScanSummary {
            profile: plan.profile.resolve(progress.saw_anchor),
            trace_link: Some(self.client.trace_link().await),
            missed_rows: progress.missed_rows,
        })
    }

    /// Returns the pass that the scan is in, or `None` after the last one. The anchors come first,
    /// so the framework's traces are known before any pass that depends on that.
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
        if version == Version::V3 {
            passes.push(Pass::Traces);
        } else if plan.profile.resolve(progress.saw_anchor) == TraceProfile::Generic {
            passes.extend([Pass::Outlines(&[]), Pass::Roots]);
        } else {
            if !requests.is_empty() {
                passes.push(Pass::Outlines(requests));
            }
            if plan.profile == TraceProfile::Auto {
                passes.push(Pass::Roots);
            }
        }
        passes.get(progress.passes_done).copied()
    }

    fn query<'a>(&'a self, pass: Pass<'a>, plan: &Plan, progress: &LangfuseProgress) -> Query<'a> {
        // The margins also show the whole of a trace that crosses an edge of the window.
        let window = plan.scope().with_margins();
        let is_generic = plan.profile.resolve(progress.saw_anchor) == TraceProfile::Generic;
        let outline = if plan.filter.reads_metadata() {
            Detail::Metadata
        } else {
            Detail::Light
        };
        let of_trace = if is_generic || progress.is_mostly_generic {
            Detail::Full
        } else {
            outline
        };
        match pass {
            Pass::Traces => Query::all(window, of_trace),
            Pass::Anchors => Query {
                names: std::slice::from_ref(&self.rules.profiles.framework.anchor),
                ..Query::all(window, Detail::Full)
            },
            Pass::Outlines(names) => Query {
                names,
                ..Query::all(window, outline)
            },
            Pass::Roots => Query {
                roots_only: true,
                ..Query::all(window, of_trace)
            },
        }
    }
}

impl PageReader<'_> {
    /// Indexes a page, and returns whether most of its traces are not the framework's.
    fn add_page(&self, items: Vec<ListItem>, index: &mut DayIndex) -> bool {
        let total = items.len();
        let mut generic = 0;
        for item in items {
            generic += usize::from(self.add(item, index));
        }
        2 * generic > total
    }

    /// Indexes a row, and returns whether its trace is read with the generic profile.
    fn add(&self, item: ListItem, index: &mut DayIndex) -> bool {
        let own_name = item.name.clone().unwrap_or_default();
        let trace = match self.pass {
            Pass::Traces => into_trace(item),
            Pass::Anchors | Pass::Outlines(_) | Pass::Roots => {
                let observation = into_observation(item);
                if let Pass::Anchors = self.pass {
                    index.add(&observation.trace_id, self.indexer.anchor(&observation));
                }
                // On version 3, the trace's own row alone says when it began.
                if self.version == Version::V3 {
                    return false;
                }
                if let Some(name) = observation.given_trace_name() {
                    index.add(&observation.trace_id, named(name));
                }
                observation.into_partial_trace()
            }
        };

        let is_frameworks = self.is_frameworks(&trace, &own_name, index);
        let has_payloads = self.detail == Detail::Full;
        let mut entry = if has_payloads && !is_frameworks {
            self.indexer.generic(&trace, &[])
        } else {
            self.indexer.outline(&trace)
        };
        // A request of the framework's that has no anchor is no turn, whatever else it has.
        let has_anchor = || {
            index
                .get(&trace.id)
                .is_some_and(|known| known.customer_spoke)
        };
        entry.exhausted |= is_frameworks && !has_anchor();
        index.add(&trace.id, entry);
        !is_frameworks
    }

    fn is_frameworks(&self, trace: &Trace, row_name: &str, index: &DayIndex) -> bool {
        if self.asked_profile != TraceProfile::Auto {
            return self.asked_profile == TraceProfile::AgentFramework;
        }
        let is_known =
            |known: &IndexEntry| !known.is_generic && (known.customer_spoke || known.exhausted);
        self.saw_anchor
            && (index.get(&trace.id).is_some_and(is_known) || self.indexer.is_frameworks(row_name))
    }
}

/// Returns the entry for a name that the application gave a trace, which outranks its root's.
fn named(trace_name: &str) -> IndexEntry {
    IndexEntry {
        agent: Some(Located::new(Origin::TraceName, trace_name)),
        ..IndexEntry::default()
    }
}
