//! What went wrong: bad verdicts grouped into problems, from night to night.

use std::time::Duration;

use af_standins::days::GenericTurn;
use af_standins::langfuse::{Data, Version};
use af_standins::llm::{Answer, Call};
use serde_json::{Value, json};

use crate::world::*;

/// The topics of a day's sessions that go wrong, each with its number of sessions.
type Topics<'a> = &'a [(&'a str, usize)];

const SESSIONS: usize = 80;
pub const USUAL: Topics = &[("slow", 8)];
const INCIDENT: Topics = &[("fine", 16), ("slow", 8)];

/// Returns a day of one-turn sessions. In those that go wrong, the customer says `bad <topic> <n>`.
fn day_of(day: &str, topics: Topics) -> Data {
    let mut messages = Vec::new();
    for (topic, sessions) in topics {
        messages.extend((0..*sessions).map(|n| format!("bad {topic} {n}")));
    }
    messages.resize(SESSIONS.max(messages.len()), "all well".to_owned());
    let at = format!("{day}T12:00:00Z");
    let session = |(n, message): (usize, String)| {
        let id = format!("{day}-{n}");
        let turn = GenericTurn::new(&id, &at, message, "the reply");
        turn.session(&id).meta("intent", "bill").build()
    };
    messages.into_iter().enumerate().map(session).collect()
}

/// Judges a bad turn with a sentence that starts with its topic, and groups by that word.
pub fn working_model(call: &Call) -> Option<Answer> {
    if call.is_grouping() {
        return Some(Answer::grouping_by_first_word(&call.user()));
    }
    let turn = call.judged_turn()?;
    let (topic_and_number, _) = turn.split_once("<customer>bad ")?.1.split_once('<')?;
    let verdict = json!({
        "rationale": "It went wrong.",
        "judgeScore": 0.25,
        "accuracyScore": 1,
        "alucinationScore": 0,
        "kind": "policy_breach",
        "problem": format!("{topic_and_number} SENTENCE"),
    });
    Some(Answer::text(&verdict.to_string()))
}

/// Makes a world with these days, the last of which is [`DAY`].
pub fn world_with(days: &[Topics]) -> World {
    let first = 14 - days.len();
    let days = days.iter().zip(first..);
    let data = days.map(|(topics, day)| day_of(&format!("2026-08-{day:02}"), topics));
    let world = World::new(Version::V3, data.collect());
    world.llm.script(working_model);
    world
}

pub fn answer_grouping_with(world: &World, answer: Answer) {
    world.llm.script(move |call| {
        if call.is_grouping() {
            return Some(answer.clone());
        }
        working_model(call)
    });
}

fn night_of(world: &World, day: u32, more: &str) -> Value {
    let arguments = format!("run-agents --json --date 2026-08-{day:02} {more}");
    world.run(&arguments).json(0)[0].take()
}

pub fn listed(report: &Value) -> Vec<String> {
    let describe = |problem: &Value| {
        let title = text(&problem["title"]);
        format!(
            "{title} {} {}",
            problem["sessions"],
            text(&problem["trend"])
        )
    };
    array(&report["problems"]).iter().map(describe).collect()
}

fn grouping_calls(world: &World) -> usize {
    world
        .llm
        .calls()
        .into_iter()
        .filter(Call::is_grouping)
        .count()
}

fn assert_within_3_percent(world: &World, night: &Value) {
    let tokens = |rows: &str| -> f64 {
        let run = run_id(night);
        let sum = "SELECT TOTAL(PROMPT_TOKENS + COMPLETION_TOKENS) FROM @SPEND";
        let query = format!("{sum} WHERE SPEND_ID LIKE '{run}-{rows}%'");
        world.sql(&query)[0].parse().unwrap()
    };
    let share = tokens("0000000") / tokens("");
    assert!(share > 0.0 && share <= 0.03, "{share}");
}

const BY_KIND: &str = "Breaks its instructions (bill)";

#[test]
fn a_problem_keeps_its_id_and_title_and_the_report_leads_with_it() {
    let world = world_with(&[USUAL, INCIDENT]);
    let first = night_of(&world, 12, "");
    assert_eq!(listed(&first), ["slow TITLE8 8 steady"]);
    world.llm.clear_calls();
    let night = world.night("", 0);
    assert_eq!(
        listed(&night),
        ["fine TITLE24 16 new", "slow TITLE8 8 steady"]
    );
    assert_eq!(night["problems"][1]["id"], first["problems"][0]["id"]);
    assert_eq!(night["usage"]["calls"], 2 * SESSIONS + 1);
    assert_within_3_percent(&world, &night);
    assert_omits(&night.to_string(), &["SENTENCE", "the reply"]);

    let report = format!("report {}", run_id(&night));
    let mut fine = world.run(&format!("{report} --json")).json(0)["problems"][0].take();
    let examples = fine["examples"].take();
    let expected = json!({
        "id": night["problems"][0]["id"], "title": "fine TITLE24", "kind": "policy_breach",
        "sessions": 16, "share": 0.2, "low": 0.127028, "high": 0.300462,
        "first_seen": DAY, "trend": "new", "examples": null,
    });
    assert_eq!(fine, expected);
    let quoted = texts_of(&examples, "customer");
    assert_eq!(quoted.len(), 3);
    assert!(quoted.iter().all(|said| said.starts_with("bad fine")));

    let headline = "fine TITLE24: 16 sessions, 20% (13 to 30), new on 13 Aug";
    let printed = world.stdout(&report);
    assert_eq!(printed.lines().nth(3).unwrap(), format!("1. {headline}"));
    assert_says(&world.stdout("report"), &[headline]);

    // A rerun shows the same problems, and pays nothing.
    world.llm.clear_calls();
    assert_says(
        &world.stdout(&format!("run-agents --date {DAY}")),
        &[headline],
    );
    assert_eq!(world.night("", 0)["problems"], night["problems"]);
    assert!(world.llm.calls().is_empty());

    assert!(world.has_stored("SENTENCE") && world.has_stored("TITLE24"));
    world.run("purge --older-than 0").exits(0);
    assert!(!world.has_stored("SENTENCE") && !world.has_stored("TITLE24"));
    assert_says(
        &world.stdout(&report),
        &["Breaks its instructions: 16 sessions"],
    );
}

#[test]
fn a_failure_of_the_model_holds_nothing_back_and_the_next_rerun_tries_again() {
    let hang = Answer::text("").after(Duration::from_secs(60));
    for answer in [
        quota_spent(),
        Answer::text("I cannot"),
        Answer::cut("{"),
        hang,
    ] {
        let mut world = world_with(&[&[("slow", 2)]]);
        world
            .set("MAX_ATTEMPTS", "1")
            .set("LLM_TIMEOUT_SECONDS", "5");
        answer_grouping_with(&world, answer);
        let night = world.night("", 0);
        assert_eq!(listed(&night), [format!("{BY_KIND} 2 steady")]);
        assert_eq!(night["grouping"]["pending"], true);
        assert_eq!(night["error"], Value::Null);
        assert_eq!(world.lines(&night).len(), SESSIONS + 2);
        assert_eq!(world.sql("SELECT AUDIT_STAGE FROM @RUN"), ["completed"]);

        world.llm.script(working_model);
        world.llm.clear_calls();
        let rerun = world.night("", 0);
        assert_eq!(listed(&rerun), ["slow TITLE2 2 steady"]);
        assert_eq!(world.llm.calls().len(), 1);
        assert_within_3_percent(&world, &rerun);
    }
}

#[test]
fn reruns_together_stay_within_3_percent() {
    let world = world_with(&[USUAL]);
    answer_grouping_with(&world, Answer::text(&"Let me see. ".repeat(80)));
    let mut nights = (0..10).map(|_| world.night("", 0));
    let last = nights.find(|night| night["grouping"]["pending"] == false);
    assert_within_3_percent(&world, &last.unwrap());
}

#[test]
fn a_night_without_the_model_a_trial_and_a_forced_rerun_change_no_id() {
    let world = world_with(&[USUAL, USUAL, INCIDENT, INCIDENT]);
    let first = night_of(&world, 10, "");
    answer_grouping_with(&world, quota_spent());
    assert_eq!(
        listed(&night_of(&world, 11, "")),
        [format!("{BY_KIND} 8 steady")]
    );

    world.llm.script(working_model);
    let expected = ["fine TITLE24 16 new", "slow TITLE8 8 steady"];
    assert_eq!(listed(&night_of(&world, 12, "--trial")), expected);
    let night = world.night("", 0);
    assert_eq!(listed(&night), expected);
    assert_eq!(
        texts_of(&night["problems"], "first_seen"),
        [DAY, "2026-08-10"]
    );
    assert_eq!(night["problems"][1]["id"], first["problems"][0]["id"]);

    let forced = world.night("--force", 0);
    assert_eq!(listed(&forced), expected);
    assert_eq!(
        texts_of(&forced["problems"], "id"),
        texts_of(&night["problems"], "id")
    );
}

#[test]
fn a_tiny_run_and_a_spent_budget_are_grouped_without_the_model() {
    let mut world = world_with(&[&[("slow", SESSIONS)]]);
    let tiny = world
        .run(&format!("run {DAY} 2026-08-14 --limit 3 --json"))
        .json(0);
    assert_eq!(listed(&tiny), [format!("{BY_KIND} 3 steady")]);
    assert_eq!(tiny["grouping"]["pending"], false);
    let printed = world.stdout(&format!("report {}", run_id(&tiny)));
    assert_says(
        &printed,
        &["by kind and intent", "3% of the run's tokens", "no trends"],
    );
    assert_eq!(grouping_calls(&world), 0);

    answer_grouping_with(&world, quota_spent());
    world.night("", 0);
    world.llm.clear_calls();
    let rerun = world.set("RUN_MAX_TOKENS", "1000").night("", 0);
    assert_says(text(&rerun["grouping"]["note"]), &["RUN_MAX_TOKENS"]);
    assert_eq!(grouping_calls(&world), 0);
}

#[test]
fn a_run_waits_its_turn_while_another_names_the_agents_problems() {
    let world = world_with(&[USUAL, INCIDENT]);
    let reply = Answer::grouping_by_first_word(&format!("<notes>{}", "\n1. slow".repeat(8)));
    answer_grouping_with(&world, reply.after(Duration::from_secs(100)));
    let mut first = world
        .command("run-agents --date 2026-08-12")
        .spawn()
        .unwrap();
    wait_until("the first night is grouping", || {
        grouping_calls(&world) == 1
    });

    world.llm.script(working_model);
    assert_eq!(world.night("", 0)["grouping"]["pending"], true);
    assert_eq!(grouping_calls(&world), 1);
    kill(&mut first);
    assert_eq!(listed(&night_of(&world, 12, "")), ["slow TITLE8 8 steady"]);
    assert_eq!(listed(&world.night("", 0))[1], "slow TITLE8 8 steady");
}

#[test]
fn a_report_fits_a_screen_and_shows_a_turn_once() {
    let names: Vec<_> = (0..35).map(|n| format!("topic{n}")).collect();
    let topics: Vec<_> = names.iter().map(|name| (name.as_str(), 2)).collect();
    let world = world_with(&[&topics]);
    let night = world.night("", 0);
    assert_eq!(array(&night["problems"]).len(), 35);
    let printed = world.stdout(&format!("report {}", run_id(&night)));
    assert_eq!(printed.lines().count(), 40, "{printed}");
    assert_says(&printed, &[" more\n", "Quality", "--all"]);
}

#[test]
fn the_demos_incident_is_a_new_problem_beside_steady_ones() {
    let world = World::with_sessions(0);
    let night = world.run("demo --json").json(0)[0].take();
    assert_eq!(night["problems"][0]["title"], "Invents a loyalty fine");
    let trends = texts_of(&night["problems"], "trend");
    assert_eq!(trends[0], "new");
    assert!(trends.contains(&"steady"), "{trends:?}");
    assert_eq!(night["grouping"]["method"], "wording");

    let printed = world.stdout(&format!("report {}", run_id(&night)));
    assert!(printed.lines().count() <= 40, "{printed}");
    assert_says(&printed, &["multa de fidelidade", "release changed"]);
    let all = world.stdout(&format!("report {} --all", run_id(&night)));
    let mut turns: Vec<_> = all
        .split("trace_id: ")
        .skip(1)
        .map(|rest| rest.lines().next())
        .collect();
    turns.sort_unstable();
    assert!(
        turns.len() > 20 && turns.windows(2).all(|pair| pair[0] != pair[1]),
        "{all}"
    );
}
