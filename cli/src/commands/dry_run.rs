//! `run-agents --dry-run`: shows the sample, and estimates what judging it would use.

use std::collections::BTreeMap;
use std::process::ExitCode;

use af_config::Settings;
use af_model::analysis::MetricForecast;
use af_model::collection::Collection;
use af_model::judging::{JudgeMode, Spend, Usage, estimate_tokens};
use af_model::mask::shown_id;
use af_model::run::Plan;
use af_plan::Request;
use af_step::Result;
use chrono::NaiveDate;
use serde::Serialize;

use crate::forecast;
use crate::output::{Output, lines, table};
use crate::preview::{Preview, RenderedCall, render_calls};

/// The estimate is scaled up from this many sessions.
const MAX_SESSIONS_READ: usize = 50;
const MAX_SESSIONS_PRINTED: usize = 10;
/// This is a rationale of two sentences, and the scores.
const TOKENS_PER_VERDICT: u64 = 80;

#[derive(Serialize)]
struct DryRun {
    agent_id: String,
    day: NaiveDate,
    sampled_sessions: usize,
    sampled_turns: usize,
    /// The mode that is set, which `estimate` is for.
    mode: JudgeMode,
    estimate: Spend,
    estimates: BTreeMap<JudgeMode, Spend>,
    over_budget: bool,
    collection: Collection,
    forecast: BTreeMap<String, MetricForecast>,
    sessions: Vec<String>,
}

pub async fn run(settings: &Settings, requests: &[Request], output: &Output) -> Result<ExitCode> {
    let mut runs = Vec::new();
    let mut status = ExitCode::SUCCESS;
    let mut plans = Vec::new();
    for request in requests {
        for agent in settings.chosen_agents(&request.agents)? {
            plans.push(af_plan::draft(settings, request, &agent)?);
        }
    }
    for plan in plans {
        match dry_run(settings, &plan).await {
            Ok(run) => runs.push(run),
            Err(fault) => {
                output.error(&format!("{}: {fault}", plan.agent_id));
                status = ExitCode::FAILURE;
            }
        }
    }
    output.result(&runs, || describe(&runs));
    Ok(status)
}

async fn dry_run(settings: &Settings, plan: &Plan) -> Result<DryRun> {
    let billing = settings.for_agent(&plan.agent_id, &plan.judge).billing()?;
    let mut preview = Preview::index(settings, plan).await?;
    preview.check_not_empty()?;
    let forecast = forecast::read(settings, plan).await;
    let sample = plan
        .sized_sampling_rule(&forecast)
        .sessions(&mut preview.turns);
    let traces = sample.iter().flat_map(|session| session.iter());
    let sampled_traces = traces.filter(|trace| trace.is_within_window()).count();
    let sessions: Vec<_> = sample
        .iter()
        .map(|session| shown_id(&session[0].session_id))
        .collect();

    let read = preview
        .read_sessions(sessions.len().min(MAX_SESSIONS_READ))
        .await?;
    // A trace can hold several turns, or none, so the estimate is scaled by traces.
    let with_turns = read.chunk_by(|a, b| a.trace_id == b.trace_id).count();
    let traces_read = with_turns + preview.traces_without_turn.len();
    let sampled_turns = read.len() * sampled_traces / traces_read.max(1);
    let mut estimates = BTreeMap::new();
    for mode in [JudgeMode::Turn, JudgeMode::Session] {
        let mut settings = settings.clone();
        settings.judge_options.mode = mode;
        let usage_of_read = estimate_usage(&render_calls(&settings, plan, &read)?);
        let usage = scale(usage_of_read, traces_read, sampled_traces);
        estimates.insert(mode, Spend::new(usage, billing.prices));
    }
    let mode = settings.judge_options.mode;
    let estimate = estimates[&mode];
    Ok(DryRun {
        agent_id: plan.agent_id.clone(),
        day: plan.day,
        sampled_sessions: sessions.len(),
        sampled_turns,
        mode,
        estimate,
        estimates,
        over_budget: billing.budget.is_reached(&estimate),
        collection: preview.collection,
        forecast: forecast.with_sessions(sessions.len() as u64),
        sessions,
    })
}

fn estimate_usage(calls: &[RenderedCall]) -> Usage {
    let mut usage = Usage::default();
    for rendered in calls {
        usage.calls += 1;
        usage.prompt_tokens += estimate_tokens([&rendered.system, &rendered.user]);
        usage.completion_tokens += rendered.call.keys.len() as u64 * TOKENS_PER_VERDICT;
    }
    usage
}

fn scale(usage: Usage, from_traces: usize, to_traces: usize) -> Usage {
    let scaled = |count: u64| count * to_traces as u64 / from_traces.max(1) as u64;
    Usage {
        calls: scaled(usage.calls),
        prompt_tokens: scaled(usage.prompt_tokens),
        cached_tokens: scaled(usage.cached_tokens),
        completion_tokens: scaled(usage.completion_tokens),
        ..Usage::default()
    }
}

fn describe(runs: &[DryRun]) -> String {
    let header = [
        "AGENT",
        "DAY",
        "SESSIONS",
        "TURNS",
        "CALLS",
        "PROMPT TOKENS",
        "COMPLETION TOKENS",
        "COST",
    ];
    let mut text = table(header, runs.iter().map(table_row));
    for run in runs {
        text += &describe_other_modes(run);
        text += &format!(
            "\n{}: the first sampled sessions; --json lists them all\n",
            run.agent_id
        );
        let listed = run.sessions.iter().take(MAX_SESSIONS_PRINTED);
        text += &lines(listed.map(|id| format!("  {id}")));
        text += &forecast::describe(&run.agent_id, &run.forecast);
    }
    text + "\nNothing was judged or recorded. The estimate leaves out caching, retries and a \
            model's reasoning."
}

/// Says what the run would use in each mode that is not set.
fn describe_other_modes(run: &DryRun) -> String {
    let mut text = String::new();
    for (mode, estimate) in run.estimates.iter().filter(|(mode, _)| **mode != run.mode) {
        let usage = estimate.usage;
        text += &format!(
            "\n{}: with JUDGE_MODE={mode}, {} calls, {} prompt tokens, {} completion tokens",
            run.agent_id, usage.calls, usage.prompt_tokens, usage.completion_tokens
        );
        if let Some(cost) = estimate.cost {
            text += &format!(", cost {cost:.4}");
        }
    }
    text
}

fn table_row(run: &DryRun) -> [String; 8] {
    let usage = run.estimate.usage;
    let mut cost = match run.estimate.cost {
        Some(cost) => format!("{cost:.4}"),
        None => "-".to_owned(),
    };
    if run.over_budget {
        cost += ", over the budget";
    }
    [
        run.agent_id.clone(),
        run.day.to_string(),
        format!("{} of {}", run.sampled_sessions, run.collection.sessions()),
        run.sampled_turns.to_string(),
        usage.calls.to_string(),
        usage.prompt_tokens.to_string(),
        usage.completion_tokens.to_string(),
        cost,
    ]
}
