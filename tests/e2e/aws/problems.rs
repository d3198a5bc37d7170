//! The `problems` function, after the file.

use std::time::Duration;

use af_standins::llm::Answer;
use serde_json::json;

use super::walker::Walker;
use super::*;
use crate::digest::Chat;
use crate::problems::{USUAL, answer_grouping_with, listed, working_model, world_with};

#[test]
fn a_model_that_outlasts_the_function_fails_no_night_and_the_next_execution_tries_again() {
    let mut world = world_with(&[USUAL]);
    answer_grouping_with(&world, Answer::text("").after(Duration::from_secs(100)));
    let mut walker = Walker::new(&mut world);
    walker.time_limit = Duration::from_secs(10);
    let reports = walker.night("one", json!({"date": DAY})).unwrap();
    let report = || world.run(&format!("report {} --json", run_id(&reports[0])));
    let fallback = report().json(0);
    assert_eq!(
        listed(&fallback),
        ["Breaks its instructions (bill) 8 steady"]
    );
    assert_eq!(fallback["grouping"]["note"], "it did not answer in time");

    world.llm.script(working_model);
    world.llm.clear_calls();
    walker.night("two", json!({"date": DAY})).unwrap();
    assert_eq!(listed(&report().json(0)), ["slow TITLE8 8 steady"]);
    assert_eq!(walker.night("three", json!({"date": DAY})), Ok(json!([])));
    assert_eq!(world.llm.calls().len(), 1);
}

#[test]
fn a_failure_of_the_function_itself_is_caught() {
    let mut world = world_with(&[USUAL]);
    let walker = Walker::new(&mut world);
    world.run("init-db").exits(0);
    let drop_table = "DROP TABLE AGENTFW_EVALUATION_NAMING_LEASE";
    world.open_ledger().execute(drop_table, []).unwrap();
    let reports = walker.night("one", json!({"date": DAY})).unwrap();
    assert_eq!(world.lines(&reports[0]).len(), 80 + 2);
    assert_says(&world.read("problems.log"), &["NAMING_LEASE"]);
    assert_eq!(world.sql("SELECT SESSION_COUNT FROM @PROBLEM"), ["8"]);
}

#[test]
fn the_digest_comes_after_the_problems_and_only_once() {
    let mut world = world_with(&[USUAL]);
    let chat = Chat::start();
    world.set("NOTIFY_URL", &chat.url());
    let walker = Walker::new(&mut world);
    for name in ["one", "two"] {
        walker.night(name, json!({"date": DAY})).unwrap();
    }
    let posted = chat.take_only_text();
    assert_says(
        &posted,
        &["1 delivered", "Problem: slow TITLE8: 8 sessions"],
    );
    assert_omits(&posted, &["bad slow", "the reply", "SENTENCE"]);
}
