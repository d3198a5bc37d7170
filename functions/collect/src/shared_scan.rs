//! Lets the agents of one Langfuse project share a night's scan of it.
//!
//! The first run to come scans the project, and leaves its index in the handoff. The others wait
//! for that index, and pick their own turns out of it. Two runs that both scan only cost requests,
//! so the claim need not be exact.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use af_handoff::{PartialIndex, SharedScanId};
use af_model::collection::TraceFilter;
use af_model::run::{Phase, Plan, Run, SourceKind, StoredRun};
use af_model::text::digest;
use af_sources::{ScanProgress, Source};
use af_step::{Context, Result};
use chrono::Utc;
use serde_json::json;

/// A small day is scanned at once and a large one takes minutes, so the waits grow between these.
const MIN_POLL_INTERVAL: Duration = Duration::from_millis(50);
const MAX_POLL_INTERVAL: Duration = Duration::from_secs(5);

/// A scan that several agents' runs can use.
pub struct SharedScan {
    id: SharedScanId,
    /// Every rule of those agents' filters, so that each trace is tested against all of them.
    pub filter: TraceFilter,
    /// The aliases of each of the other agents that have some.
    others_aliases: BTreeSet<Vec<String>>,
}

impl SharedScan {
    /// Returns the scan that the run shares, unless no other agent reads its project in its way.
    pub async fn of(context: &Context, run: &Run, owner: &str) -> Result<Option<Self>> {
        let plan = &run.plan;
        let Some(subject) = subject_of(context, plan).filter(|_| plan.period().is_some()) else {
            return Ok(None);
        };
        let runs = context.ledger.runs_in(None, plan.window).await?;
        let plans = runs.iter().filter_map(StoredRun::ours).map(|run| &run.plan);
        let alike = plans.filter(|other| subject_of(context, other).as_ref() == Some(&subject));
        // Runs come oldest first, so each agent's latest plan is kept.
        let mut by_agent: BTreeMap<_, _> = alike.map(|other| (&other.agent_id, other)).collect();
        by_agent.insert(&plan.agent_id, plan);
        if by_agent.len() == 1 {
            return Ok(None);
        }

        let filters = by_agent.values().map(|agent| &agent.filter);
        let filter = TraceFilter::union(filters).unwrap_or_else(|| plan.filter.clone());
        let others_aliases = by_agent
            .values()
            .map(|agent| agent.aliases.clone())
            .filter(|aliases| !aliases.is_empty() && *aliases != plan.aliases)
            .collect();
        // The owner keeps a later night from using a scan that has become stale.
        let key = digest(&[owner, &subject, &filter.to_string()], 16);
        let id = SharedScanId { day: plan.day, key };
        Ok(Some(Self {
            id,
            filter,
            others_aliases,
        }))
    }

    /// Scans as each of the other agents would. The first call reads the day. The rest only fetch
    /// the few traces that show whether a name can hide an agent, which would otherwise be fetched
    /// again for each agent.
    pub async fn scan_for_others(
        &self,
        source: &dyn Source,
        plan: &Plan,
        scan: &mut PartialIndex<ScanProgress>,
    ) -> Result<()> {
        let mut plan = plan.clone();
        for aliases in &self.others_aliases {
            plan.aliases.clone_from(aliases);
            source
                .scan(&plan, &mut scan.progress, &mut scan.index)
                .await?;
        }
        Ok(())
    }

    /// Waits until another run has finished the scan, and returns what it found. Returns `None` if
    /// this run is to do the scan.
    pub async fn wait_or_claim(
        &self,
        context: &Context,
        run: &Run,
    ) -> Result<Option<PartialIndex<ScanProgress>>> {
        let handoff = context.handoff()?;
        let mut interval = MIN_POLL_INTERVAL;
        loop {
            let scanner = handoff.claim_shared_scan(&self.id, &run.id).await?;
            let is_own = scanner == run.id;
            // This is asked first, because a scanner saves its index before it goes on.
            let is_at_work = !is_own && is_scanning(context.ledger.run(&scanner).await?);
            if let Some(finished) = handoff.load_shared_scan(&self.id).await? {
                return Ok(Some(finished));
            }
            if !is_at_work {
                handoff.take_over_shared_scan(&self.id, &run.id).await?;
                return Ok(None);
            }
            tokio::time::sleep(interval).await;
            interval = (interval * 2).min(MAX_POLL_INTERVAL);
        }
    }

    /// Leaves the finished scan for the other runs.
    pub async fn publish(
        &self,
        context: &Context,
        scan: &PartialIndex<ScanProgress>,
    ) -> Result<()> {
        context.handoff()?.save_shared_scan(&self.id, scan).await
    }
}

/// Returns a text that is equal for plans whose scans are alike, or `None` if its scan cannot be shared.
fn subject_of(context: &Context, plan: &Plan) -> Option<String> {
    if plan.source != SourceKind::Langfuse {
        return None;
    }
    let project = context.settings.langfuse_of(plan).ok()?.project_digest();
    Some(json!([project, plan.window, plan.profile, plan.own_profile]).to_string())
}

fn is_scanning(run: Option<StoredRun>) -> bool {
    let at_work = run.filter(|run| run.is_at_work(Utc::now()));
    at_work
        .and_then(StoredRun::into_ours)
        .is_some_and(|run| run.phase == Phase::Indexing)
}
