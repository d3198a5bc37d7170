//! Lists the days that a night looks at. Each is then planned in the same way.

use af_config::Agent;
use af_model::run::catch_up::{MAX_AGE, backlog};
use af_model::run::claim::Reason;
use af_step::{Context, Result};
use chrono::{Days, NaiveDate};

use crate::planner::Planner;

/// An agent's day that a night looks at.
#[derive(Clone, Copy)]
pub struct DueDay<'a> {
    pub agent: &'a Agent,
    pub day: NaiveDate,
    pub reason: Reason,
}

/// Returns the days in the order in which they are worked on: those that the request names come
/// first, so that no agent's file waits for another's backlog. The rest follow, oldest first.
pub async fn due<'a>(
    context: &Context,
    planner: &Planner<'_>,
    agents: &'a [Agent],
) -> Result<Vec<DueDay<'a>>> {
    let request = planner.request;
    let reason = if request.force {
        Reason::Forced
    } else {
        Reason::Requested
    };
    let is_usual_night = request.date.is_none() && !request.ledger_only;

    let mut requested = Vec::new();
    let mut earlier = Vec::new();
    for agent in agents {
        let day = planner.day_of(agent);
        requested.push(DueDay { agent, day, reason });
        if !is_usual_night || planner.is_trial(agent, day)? {
            continue;
        }
        let missed = days_to_catch_up(context, agent, day).await?;
        // An input holds one day's conversations, and says nothing about another day.
        if request.input.is_some() {
            warn_of_days_left(agent, &missed);
        } else {
            earlier.extend(missed);
        }
    }
    earlier.sort_by_key(|due| due.day);
    Ok([requested, earlier].concat())
}

fn warn_of_days_left(agent: &Agent, missed: &[DueDay]) {
    if missed.is_empty() {
        return;
    }
    let days: Vec<_> = missed.iter().map(|due| due.day.to_string()).collect();
    tracing::warn!(
        "{} has missed or unfinished days: {}. A night with --input makes up for no other day, so \
         run each of them with --date and its own input",
        agent.id,
        days.join(", ")
    );
}

async fn days_to_catch_up<'a>(
    context: &Context,
    agent: &'a Agent,
    tonight: NaiveDate,
) -> Result<Vec<DueDay<'a>>> {
    let ledger = &context.ledger;
    let mut started = ledger.started_days(&agent.id).await?;
    // A team that takes over from the Python evaluator loses no day in between. One that stopped it
    // long ago starts with tonight's day.
    let day_before = tonight - MAX_AGE - Days::new(1);
    let zone = context.settings.zone;
    started.extend(ledger.python_days(&agent.id, day_before, zone).await?);

    let backlog = backlog(tonight, &started);
    if let Some(days) = backlog.too_old {
        tracing::warn!(
            "{} has no file from {} to {}. A night makes up only for the past week, so run each of \
             those days with --date",
            agent.id,
            days.start(),
            days.end()
        );
    }
    let reason = Reason::CatchUp;
    let days = backlog.days.into_iter();
    Ok(days.map(|day| DueDay { agent, day, reason }).collect())
}
