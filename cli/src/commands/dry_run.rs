//! `run-agents --dry-run`: the sample, and about what judging it would use.

use std::fmt::Write;
use std::process::ExitCode;

use af_config::Settings;
use af_model::index::Collection;
use af_model::run::Plan;
use af_model::sampling::Draw;
use af_model::spend::{Spend, Usage, estimate_tokens};
use af_step::{FaultKind, Result};
use chrono::NaiveDate;
use serde::Serialize;

use crate::output::{Output, or_dash, table};
use crate::preview::{self, Preview};

/// The estimate is scaled up from so many sessions.
const SESSIONS_READ: usize = 50;
const SESSIONS_PRINTED: usize = 10;
/// A rationale of two sentences, and the scores.
const TOKENS_PER_VERDICT: u64 = 80;

#[derive(Serialize)]
struct DryRun {
    agent_id: String,
    day: NaiveDate,
    sampled_sessions: usize,
    sampled_turns: usize,
    estimate: Spend,
    over_budget: bool,
    collection: Collection,
    sessions: Vec<String>,
}

pub async fn run(
    settings: &Settings,
    request: &af_plan::Request,
    output: &Output,
) -> Result<ExitCode> {
    let (mut runs, mut status) = (Vec::new(), ExitCode::SUCCESS);
    for agent in settings.chosen_agents(&request.agents)? {
        match estimate(settings, &af_plan::draft(settings, request, &agent)?).await {
            Ok(run) => runs.push(run),
            Err(fault) => {
                output.complain(&format!("{}: {fault}", agent.id));
                status = ExitCode::FAILURE;
            }
        }
    }
    output.result(&runs, || describe(&runs));
    Ok(status)
}

async fn estimate(settings: &Settings, plan: &Plan) -> Result<DryRun> {
    let billing = settings.billing()?;
    let (preview, mut turns) = Preview::index(settings, plan).await?;
    if turns.is_empty() && !plan.allow_empty {
        return Err(FaultKind::StartAnew.because(af_sample::empty_day(plan, &preview.day)));
    }
    let draw = Draw {
        agent_id: &plan.agent_id,
        day: plan.day,
        share: plan.share,
        limit: plan.limit,
    };
    let few = Draw {
        limit: Some(
            plan.limit
                .map_or(SESSIONS_READ, |limit| limit.min(SESSIONS_READ)),
        ),
        ..draw
    };
    let read = preview.read(&few.sessions(&mut turns).concat()).await?;
    let sessions = draw.sessions(&mut turns);
    let sampled_turns = sessions.iter().map(|session| session.len()).sum();

    let calls = preview::calls(settings, &read)?;
    let scaled = |of: fn(&preview::Call) -> u64| {
        calls.iter().map(of).sum::<u64>() * sampled_turns as u64 / read.len().max(1) as u64
    };
    let usage = Usage {
        calls: scaled(|_| 1),
        prompt_tokens: scaled(|call| estimate_tokens([&call.system, &call.user])),
        cached_tokens: 0,
        completion_tokens: scaled(|call| call.question.slots.len() as u64 * TOKENS_PER_VERDICT),
    };
    let estimate = Spend::new(usage, billing.prices);
    Ok(DryRun {
        agent_id: plan.agent_id.clone(),
        day: plan.day,
        sampled_sessions: sessions.len(),
        sampled_turns,
        estimate,
        over_budget: billing.budget.is_reached(&estimate),
        sessions: sessions
            .iter()
            .map(|session| session[0].session_id.clone())
            .collect(),
        collection: preview.day,
    })
}

fn describe(runs: &[DryRun]) -> String {
    let row = |run: &DryRun| {
        [
            run.agent_id.clone(),
            run.day.to_string(),
            format!("{} of {}", run.sampled_sessions, run.collection.sessions()),
            run.sampled_turns.to_string(),
            run.estimate.usage.calls.to_string(),
            run.estimate.usage.prompt_tokens.to_string(),
            run.estimate.usage.completion_tokens.to_string(),
            or_dash(run.estimate.cost.map(|cost| format!("{cost:.4}")))
                + if run.over_budget {
                    ", over the budget"
                } else {
                    ""
                },
        ]
    };
    let mut text = table(
        [
            "AGENT",
            "DAY",
            "SESSIONS",
            "TURNS",
            "CALLS",
            "PROMPT TOKENS",
            "COMPLETION TOKENS",
            "COST",
        ],
        runs.iter().map(row),
    );
    for run in runs {
        let listed = run
            .sessions
            .iter()
            .take(SESSIONS_PRINTED)
            .map(|id| [format!("  {id}")]);
        let _ = write!(
            text,
            "\n{}: the first sampled sessions; --json lists them all\n{}",
            run.agent_id,
            table([""], listed)
        );
    }
    text + "\nNothing was judged or recorded. The estimate leaves out caching, retries and a model's reasoning."
}
