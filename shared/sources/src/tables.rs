//! Turns from the Agent Framework's session and message tables.

use std::collections::HashMap;

use af_ledger::Ledger;
use af_model::fault::Result;
use af_model::index::{DayIndex, Origin, Sighting, TraceRef};
use af_model::run::{Plan, Profile};
use af_model::turn::Turn;
use async_trait::async_trait;
use chrono::TimeDelta;

use crate::read::framework::shared_session;
use crate::read::stored;
use crate::{Rules, Scan, Source};

const PAGE: u64 = 2000;

pub struct TableSource {
    pub ledger: Ledger,
    pub rules: Rules,
}

#[async_trait]
impl Source for TableSource {
    async fn scan(&self, plan: &Plan, scan: &mut Scan, index: &mut DayIndex) -> Result<Profile> {
        loop {
            let page = self
                .ledger
                .framework_openings(plan.window, scan.last_row, PAGE)
                .await?;
            let Some(last) = page.last() else {
                return Ok(Profile::AgentFramework);
            };
            scan.last_row = last.id;
            for opening in page {
                let shared = opening
                    .agent
                    .as_ref()
                    .map(|agent| shared_session(opening.tenant.as_deref(), agent));
                let seen = Sighting {
                    at: Some(opening.at),
                    anonymous: shared.as_ref() == Some(&opening.session_id),
                    session: Some((Origin::Native, opening.session_id.into())),
                    agent: opening.agent.map(|agent| (Origin::Native, agent.into())),
                    customer_spoke: true,
                    ..Sighting::default()
                };
                // Times are whole seconds and often tie, so the id is padded to sort as the rows do.
                index.note(&format!("{:018}", opening.id), seen);
            }
        }
    }

    async fn read(&self, plan: &Plan, _: Profile, traces: &[TraceRef]) -> Result<Vec<Turn>> {
        let row = |trace: &TraceRef| trace.trace_id.parse().unwrap_or(0);
        let mut sessions: Vec<_> = traces
            .iter()
            .map(|trace| trace.session_id.as_str())
            .collect();
        sessions.dedup();
        // The reply to a day's last message can be stored after midnight.
        let (first, until) = (
            traces.iter().map(row).min().unwrap_or(0),
            plan.window.end + TimeDelta::hours(1),
        );
        let messages = self
            .ledger
            .framework_messages(&sessions, first, until)
            .await?;
        let mut by_session = HashMap::<&str, Vec<_>>::new();
        messages.iter().for_each(|message| {
            by_session
                .entry(&message.session_id)
                .or_default()
                .push(message)
        });

        let turn = |trace: &TraceRef| {
            let session = by_session.get(&*trace.session_id)?;
            let at = session
                .binary_search_by_key(&row(trace), |message| message.id)
                .ok()?;
            Some(stored::turn(
                trace,
                session[at],
                &session[at + 1..],
                &self.rules,
            ))
        };
        Ok(traces
            .iter()
            .map(|trace| turn(trace).unwrap_or_else(|| Turn::unread(trace)))
            .collect())
    }
}
