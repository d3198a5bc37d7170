//! Indexes a window in a few passes over the cheapest rows that tell what a trace is.

use af_langfuse::{Cursor, Detail, Query, Version};
use af_model::fault::Result;
use af_model::index::{DayIndex, Sighting};
use af_model::run::{Plan, Profile};
use af_model::window::Window;
use chrono::TimeDelta;

use super::{LangfuseSource, spanning};
use crate::Scan;
use crate::read::{framework, generic, partial_trace, sight_row};

/// Observations are listed this far beyond the window, so that a trace that crosses its edge is seen whole.
const MARGIN: TimeDelta = TimeDelta::hours(1);
const DOUBTFUL_AT_ONCE: usize = 100;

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

impl LangfuseSource {
    pub(super) async fn scan_window(
        &self,
        plan: &Plan,
        scan: &mut Scan,
        index: &mut DayIndex,
    ) -> Result<Profile> {
        let version = self.client.version().await?;
        let profile = loop {
            let profile = plan.profile.settled(scan.saw_anchor);
            // The anchors come first, so the profile is settled before any pass that depends on it.
            let mut passes =
                Vec::from_iter((plan.profile != Profile::Generic).then_some(Pass::Anchors));
            match (version, profile) {
                (Version::V3, Profile::Generic) => passes.push(Pass::Traces(Detail::Full)),
                (Version::V3, _) => passes.push(Pass::Traces(Detail::Light)),
                (Version::V4, Profile::Generic) => {
                    passes.extend([Pass::Outlines(&[]), Pass::Roots])
                }
                (Version::V4, _) => {
                    let requests = &self.rules.profiles.framework.requests;
                    passes.extend((!requests.is_empty()).then_some(Pass::Outlines(requests)));
                }
            }
            let Some(pass) = passes.get(scan.passes_done) else {
                break profile;
            };
            if !self
                .next_page(*pass, version, plan.window, scan, index)
                .await?
            {
                (scan.passes_done, scan.cursor) = (scan.passes_done + 1, Cursor::default());
            }
        };
        self.settle_doubts(plan.window, profile, index).await?;
        Ok(profile)
    }

    /// Says whether there was one.
    async fn next_page(
        &self,
        pass: Pass<'_>,
        version: Version,
        window: Window,
        scan: &mut Scan,
        index: &mut DayIndex,
    ) -> Result<bool> {
        let (rules, wide) = (&self.rules, window.widened(MARGIN, MARGIN));
        let query = match pass {
            Pass::Traces(detail) => {
                let Some(traces) = self
                    .client
                    .next_traces(&Query::all(window, detail), &mut scan.cursor)
                    .await?
                else {
                    return Ok(false);
                };
                for trace in traces {
                    let seen = if detail == Detail::Full {
                        generic::sight(&trace, &[], rules)
                    } else {
                        sight_row(&trace, rules)
                    };
                    index.note(&trace.id, seen);
                }
                return Ok(true);
            }
            Pass::Anchors => Query {
                names: std::slice::from_ref(&rules.profiles.framework.anchor),
                ..Query::all(wide, Detail::Full)
            },
            Pass::Outlines(names) => Query {
                names,
                ..Query::all(wide, Detail::Light)
            },
            Pass::Roots => Query {
                roots_only: true,
                ..Query::all(wide, Detail::Full)
            },
        };
        let Some(observations) = self
            .client
            .next_observations(&query, &mut scan.cursor)
            .await?
        else {
            return Ok(false);
        };
        for observation in observations {
            if let Pass::Anchors = pass {
                scan.saw_anchor |= window.contains(observation.at);
                index.note(
                    &observation.trace_id,
                    framework::sight(&observation, &rules.profiles.framework),
                );
            }
            // On version 3 the trace row alone says when a trace happened.
            if version == Version::V4 {
                let trace = partial_trace(observation);
                let seen = if let Pass::Roots = pass {
                    generic::sight(&trace, &[], rules)
                } else {
                    sight_row(&trace, rules)
                };
                index.note(&trace.id, seen);
            }
        }
        Ok(true)
    }

    /// Reads whole the traces whose session, or whose message, the passes did not show.
    async fn settle_doubts(
        &self,
        window: Window,
        profile: Profile,
        index: &mut DayIndex,
    ) -> Result<()> {
        for doubtful in index
            .doubtful(window, profile == Profile::Generic)
            .chunks(DOUBTFUL_AT_ONCE)
        {
            let ids: Vec<_> = doubtful.iter().map(|(_, id)| id.clone()).collect();
            let query = Query {
                trace_ids: &ids,
                ..Query::all(spanning(doubtful.iter().map(|(at, _)| *at)), Detail::Full)
            };
            let mut sightings = self
                .client
                .whole_traces(query, |trace, rows| {
                    generic::sight(trace, rows, &self.rules)
                })
                .await?;
            for id in &ids {
                index.note(
                    id,
                    Sighting {
                        exhausted: true,
                        ..sightings.remove(id).unwrap_or_default()
                    },
                );
            }
        }
        Ok(())
    }
}
