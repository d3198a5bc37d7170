//! The tests of grouping, with the sessions and the stand-in model that they share.

mod counting;
mod history;
mod naming;
mod pool;

use std::collections::HashMap;

use chrono::{Days, NaiveDate};
use chrono_tz::UTC;
use serde_json::json;

use super::*;
use crate::conversation::{Level, NoAnswer};
use crate::ids::RunId;
use crate::judging::{Diagnosis, Metric, Usage, Verdict};
use crate::run::state::tests::{finished, nightly};
use crate::run::{Run, StoredRun};
use crate::time::Window;

/// Returns a verdict whose scores are all equally good.
fn verdict(level: Level, goodness: f64, kind: &str, sentence: &str) -> Verdict {
    let score = |metric: &Metric| (metric.name.clone(), metric.goodness(goodness));
    Verdict {
        categories: Default::default(),
        scores: Metric::built_in_at(level).map(score).collect(),
        rationale: String::new(),
        diagnosis: Diagnosis::new(kind, sentence),
    }
}

fn turn(goodness: f64, kind: &str, sentence: &str) -> TurnVerdict {
    TurnVerdict {
        item_id: RunId::from("r").batch(1).item(0),
        intent: Some("bill".to_owned()),
        no_answer: None,
        verdict: Some(verdict(Level::Turn, goodness, kind, sentence)),
    }
}

fn good() -> TurnVerdict {
    turn(1.0, "", "")
}

fn bad(sentence: &str) -> TurnVerdict {
    turn(0.25, "policy_breach", sentence)
}

fn unanswered(reason: NoAnswer) -> TurnVerdict {
    TurnVerdict {
        no_answer: Some(reason),
        verdict: None,
        ..good()
    }
}

fn session(turns: impl Into<Vec<TurnVerdict>>) -> SessionVerdicts {
    SessionVerdicts {
        turns: turns.into(),
        verdict: None,
    }
}

/// Surveys the sessions, each as a batch of its own.
fn survey(sessions: impl IntoIterator<Item = SessionVerdicts>) -> Survey {
    let mut surveyor = Surveyor::default();
    for (mut session, batch) in sessions.into_iter().zip(1..) {
        for (position, turn) in session.turns.iter_mut().enumerate() {
            turn.item_id = RunId::from("r").batch(batch).item(position);
        }
        surveyor.add(&session);
    }
    surveyor.finish()
}

/// Surveys `total` sessions. Each topic has this many, each with a sentence of its own.
fn survey_of_topics(total: usize, topics: &[(&str, usize)]) -> Survey {
    let mut sessions = Vec::new();
    for (topic, count) in topics {
        sessions.extend((0..*count).map(|n| session([bad(&format!("{topic} {n}"))])));
    }
    sessions.resize(total, session([good()]));
    survey(sessions)
}

/// Returns the allowance of a run that used this many tokens.
fn allowance_of(tokens: u64) -> TokenAllowance {
    let bill = Usage {
        prompt_tokens: tokens,
        ..Usage::default()
    };
    TokenAllowance::new(bill, Usage::default())
}

/// Replies as a model that groups sentences by their first word, and follows the rule for one-offs.
fn reply_by_first_word(message: &str) -> String {
    let first_words = |list: &str| -> Vec<String> {
        let items = list.lines().filter_map(|line| line.split(' ').nth(1));
        items.map(str::to_owned).collect()
    };
    let (known, notes) = message.split_once("<notes>\n").unwrap();
    let mut titles = first_words(known);
    let topics = first_words(notes);
    let mut new = Vec::new();
    let mut assigned = Vec::new();
    for (topic, (line, number)) in topics.iter().zip(notes.lines().zip(1..)) {
        let is_shared = line.contains("(x") || topics.iter().filter(|t| *t == topic).count() > 1;
        if is_shared && !titles.contains(topic) {
            titles.push(topic.clone());
            new.push(json!({"number": titles.len(), "title": topic}));
        }
        let position = titles.iter().position(|title| title == topic);
        assigned.push([number, position.map_or(0, |at| at + 1)]);
    }
    json!({"new": new, "assigned": assigned}).to_string()
}

/// Makes at most `max_calls` calls to that model.
fn assign(survey: &Survey, history: &History, max_calls: usize) -> Assignments {
    let mut naming = Naming::new("billing", survey, history);
    for _ in 0..max_calls {
        if let Some(call) = naming.next_call(allowance_of(1 << 40)) {
            naming
                .accept(&call, &reply_by_first_word(&call.message))
                .unwrap();
        }
    }
    naming.finish().unwrap()
}

fn by_model(survey: &Survey) -> CountedProblems {
    let history = History::default();
    count(
        &nightly("r"),
        survey,
        &assign(survey, &history, 20),
        &history,
    )
}

fn by_kind(survey: &Survey) -> CountedProblems {
    let assignments = Assignments::none(survey, "there is none");
    count(&nightly("r"), survey, &assignments, &History::default())
}

/// Lists each problem as its title and its number of sessions.
fn listed(found: &RunProblems) -> Vec<String> {
    let describe = |problem: &Problem| format!("{} {}", problem.title, problem.sessions);
    found.problems.iter().map(describe).collect()
}

fn titled<'a>(found: &'a RunProblems, title: &str) -> &'a Problem {
    let mut problems = found.problems.iter();
    problems
        .find(|problem| problem.title == title)
        .expect(title)
}
