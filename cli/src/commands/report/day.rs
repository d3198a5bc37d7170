//! A day's agents side by side.

use af_ledger::Ledger;
use af_model::judging::Metric;
use af_model::run::by_day;
use af_model::time::{Window, local_day};
use af_step::Result;
use chrono::NaiveDate;
use chrono_tz::Tz;

use super::FullReport;
use crate::describe;
use crate::output::{Output, or_dash, table};
use crate::problems::headlines;

/// The agents share this many lines for their problems, which leaves room on a screen for the
/// table.
const PROBLEM_LINES: usize = 20;
const MAX_PROBLEMS_PER_AGENT: usize = 5;

/// Shows the run that stands for each agent's day. With no `date`, that is the latest day.
pub async fn compare_agents(
    ledger: &Ledger,
    date: Option<NaiveDate>,
    zone: Tz,
    show_all: bool,
    output: &Output,
) -> Result<()> {
    let day = match date {
        Some(date) => date,
        None => latest_day(ledger, zone).await?,
    };
    let runs = ledger.runs_in(None, Window::of_day(day, zone)).await?;
    let mut agents = Vec::new();
    for runs in by_day(runs, zone) {
        agents.push(FullReport::of(ledger, &runs.reported()).await?);
    }
    output.result(&agents, || {
        top_problems(&agents, show_all) + &describe_day(day, &agents)
    });
    Ok(())
}

async fn latest_day(ledger: &Ledger, zone: Tz) -> Result<NaiveDate> {
    let agents = ledger.agents().await?;
    // A manual run's day counts only in a ledger that has nothing else.
    let latest = agents.iter().max_by_key(|agent| {
        let is_configured = agent.agent_id != af_model::run::MANUAL_AGENT;
        (is_configured, agent.latest_period_start)
    });
    let start = latest.map_or_else(chrono::Utc::now, |agent| agent.latest_period_start);
    Ok(local_day(start, zone))
}

fn top_problems(agents: &[FullReport], show_all: bool) -> String {
    let limit = if show_all {
        usize::MAX
    } else {
        (PROBLEM_LINES / agents.len().max(1)).clamp(1, MAX_PROBLEMS_PER_AGENT)
    };
    let mut rows = Vec::new();
    for agent in agents {
        for headline in headlines(&agent.problems, limit) {
            rows.push([agent.report.agent_id.clone(), headline]);
        }
    }
    if rows.is_empty() {
        return String::new();
    }
    table(
        [
            "AGENT",
            "TOP PROBLEMS, with their share of the sessions (95% interval)",
        ],
        rows,
    ) + "\n"
}

fn describe_day(day: NaiveDate, agents: &[FullReport]) -> String {
    if agents.is_empty() {
        return "No run for that day. `af-evaluator runs` lists them.".to_owned();
    }
    let header = row(&day.to_string(), agents, |agent| {
        agent.report.agent_id.clone()
    });
    let mut rows = vec![
        row("run", agents, |agent| agent.report.run_id.to_string()),
        row("status", agents, |agent| describe::status(&agent.report)),
    ];
    for name in describe::in_metric_order(agents.iter().flat_map(|agent| agent.metrics.keys())) {
        let title = Metric::title_of(name);
        rows.push(row(title, agents, |agent| or_dash(agent.metrics.get(name))));
    }
    rows.push(row("findings", agents, |agent| {
        agent.findings.len().to_string()
    }));
    table(header, rows) + "\nEach mean has its 95% interval. Agents differ in their customers too."
}

/// Returns a title followed by a cell for each agent.
fn row(title: &str, agents: &[FullReport], cell: impl Fn(&FullReport) -> String) -> Vec<String> {
    let mut row = vec![title.to_owned()];
    row.extend(agents.iter().map(cell));
    row
}
