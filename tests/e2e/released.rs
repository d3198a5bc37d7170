//! What the release stored opens with the current program. `tests/released/README.md` describes it.

mod compare;
mod fixture;
mod oracle;
mod time_zones;

use af_standins::days::GenericTurn;
use af_standins::langfuse::Data;
use serde_json::Value;

use self::compare::{assert_holds, assert_in_order};
use self::fixture::{UnfinishedNight, expected, unfinished_nights};
use self::oracle::Tables;
use crate::monitor::{get, serve};
use crate::world::*;

#[test]
fn commands_give_the_releases_answers() {
    assert_commands_answer_alike(&fixture::open());
}

#[test]
fn the_monitor_gives_the_releases_answers() {
    assert_monitor_answers_alike(&fixture::open());
}

#[test]
fn published_days_are_left_alone() {
    assert_published_days_are_left_alone(&fixture::open());
}

#[test]
fn unfinished_nights_end_in_the_releases_files() {
    assert_nights_finish_alike(&fixture::open());
}

#[test]
fn new_oracle_tables_give_the_releases_answers() {
    assert_oracle_answers_alike(Tables::New);
}

#[test]
fn adopted_oracle_tables_give_the_releases_answers() {
    assert_oracle_answers_alike(Tables::Adopted);
}

#[test]
fn unfinished_nights_on_oracle_end_in_the_releases_files() {
    for tables in [Tables::New, Tables::Adopted] {
        let mut world = fixture::open();
        let Some(_oracle) = oracle::move_ledger(&mut world, tables) else {
            return;
        };
        assert_nights_finish_alike(&world);
        assert_published_days_are_left_alone(&world);
    }
}

/// The release's judge had another digest, so the night that it left half judged asks for all its
/// verdicts again. The one that it judged to its end asks for none.
#[test]
fn unfinished_nights_ask_for_what_the_release_would_unless_judges_would_be_mixed() {
    const HALF_JUDGED: &str = "2026-08-07";
    let world = fixture::open();
    for UnfinishedNight { day, asked, .. } in unfinished_nights() {
        world.llm.clear_calls();
        let report = run_day(&world, &day);
        if day == HALF_JUDGED {
            let summary = &report["summary"];
            let verdicts = number(&summary["scored_turns"]) + number(&summary["scored_sessions"]);
            assert_eq!(fixture::asked(&world).len() as f64, verdicts);
        } else {
            assert_eq!(fixture::asked(&world), asked, "{day}");
        }
    }
}

/// Langfuse has changed since the nights stopped, so reading anything again would change a file.
#[test]
fn what_was_indexed_or_fetched_is_not_read_again() {
    let mut traces = fixture::traces();
    let first_two_batches = "contas-08-07-0".."contas-08-07-4";
    traces
        .traces
        .retain(|trace| !first_two_batches.contains(&text(&trace["id"])));
    traces.extend(late_session("2026-08-08"));
    traces.extend(late_session("2026-08-09"));
    assert_nights_finish_alike(&fixture::open_with(traces));
}

#[test]
fn a_labelled_file_gives_the_releases_figures() {
    let world = fixture::open();
    let found = world.run("calibrate labelled.jsonl --json").json(0);
    let recorded = fixture::json_lines("expected/labelled.json");
    assert_holds("calibrate labelled.jsonl", &found, &recorded[0]);
}

/// Returns a session from the day's last hour, which a scan from newest to oldest passes first.
fn late_session(day: &str) -> Data {
    let at = format!("{day}T23:00:00Z");
    GenericTurn::new(&format!("late-{day}"), &at, "late", "reply")
        .session("late")
        .meta("agent_id", "contas")
        .build()
}

fn assert_oracle_answers_alike(tables: Tables) {
    let mut world = fixture::open();
    let Some(_oracle) = oracle::move_ledger(&mut world, tables) else {
        return;
    };
    // On Oracle, only this command and a night may add columns.
    world.run("init-db").exits(0);
    assert_commands_answer_alike(&world);
    assert_monitor_answers_alike(&world);
}

fn assert_commands_answer_alike(world: &World) {
    for recorded in expected("commands.jsonl") {
        let ran = world.run(&recorded.request);
        let found = if recorded.request.ends_with("--results jsonl") {
            Value::Array(parse_lines(&ran.exits(0).stdout))
        } else {
            ran.json(0)
        };
        assert_holds(&recorded.request, &found, &recorded.answer);
    }
}

fn assert_monitor_answers_alike(world: &World) {
    let monitor = serve(world);
    for recorded in expected("api.jsonl") {
        let body = get(&monitor, &recorded.request, 200).text;
        let found = serde_json::from_str(&body).unwrap();
        assert_holds(&recorded.request, &found, &recorded.answer);
    }
    for recorded in expected("conversations.jsonl") {
        let page = get(&monitor, &recorded.request, 200).text;
        let texts: Vec<_> = array(&recorded.answer).iter().map(text).collect();
        assert_in_order(&recorded.request, &page, &texts);
    }
    let gauges = get(&monitor, "/metrics", 200).text;
    for sample in fixture::read("expected/prometheus.txt").lines() {
        let is_there = gauges.lines().any(|line| line == sample);
        assert!(is_there, "`{sample}` is not in: {gauges}");
    }
}

fn assert_published_days_are_left_alone(world: &World) {
    let files_before = published_files(world);
    world.llm.clear_calls();
    for day in ["07-01", "07-30", "08-03", "08-04", "08-05"] {
        let report = run_day(world, &format!("2026-{day}"));
        assert_eq!(report["action"], "published", "{day}");
    }
    assert_eq!(world.llm.calls().len(), 0);
    assert_eq!(published_files(world), files_before);
}

fn assert_nights_finish_alike(world: &World) {
    let files_before = world.files("output/contas").len();
    let nights = unfinished_nights();
    for night in &nights {
        let report = run_day(world, &night.day);
        assert_holds(&night.day, &report, &night.report);
        assert_eq!(world.file(&report), night.file, "{}", night.day);
        assert_eq!(report["error"], Value::Null, "{}", night.day);
    }
    let files_after = world.files("output/contas").len();
    assert_eq!(files_after, files_before + nights.len());
    assert_eq!(world.files(".af-evaluator/work"), [""; 0]);
}

#[track_caller]
fn run_day(world: &World, day: &str) -> Value {
    let arguments = format!("run-agents --agent-id billing --date {day} --json");
    world.run(&arguments).json(0)[0].take()
}

/// Returns the name and the bytes of each of the agent's files.
fn published_files(world: &World) -> Vec<(String, Vec<u8>)> {
    let mut files = Vec::new();
    for name in world.files("output/contas") {
        let bytes = std::fs::read(world.path("output/contas").join(&name)).unwrap();
        files.push((name, bytes));
    }
    files
}
