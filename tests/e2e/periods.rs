//! `report --from --to` and `report --conversations`.

use std::collections::BTreeSet;

use af_standins::llm::Call;
use serde_json::json;

use crate::alarms::{run_day, score_turns, sessions};
use crate::problems::{USUAL, working_model, world_with};
use crate::world::*;

#[test]
fn a_period_weighs_its_days_by_traffic_and_adds_up_all_that_they_cost() {
    let mut data = sessions(10, "billing", 30);
    data.extend(sessions(12, "billing", 10));
    let mut world = World::new(VERSIONS[0], data);
    world.agents("[{agentId: billing, max_sessions: 10}]");
    world.set("LLM_INPUT_PRICE", "1");
    world.set("LLM_OUTPUT_PRICE", "4");
    score_turns(&world, 0.25);
    run_day(&world, 10);
    score_turns(&world, 0.75);
    run_day(&world, 12);
    world.run("run-agents --trial --date 2026-08-12").exits(0);

    let period = "report --from 2026-08-10 --to 2026-08-13";
    let found = &world.run(&format!("{period} --json")).json(0)[0];
    assert_eq!(found["metrics"]["judgeScore"]["mean"], 0.375);
    assert_eq!(found["sessions"], 20);
    assert_eq!(found["missing_days"], 2);
    assert_eq!(found["judge_changes"], json!([]));
    assert_eq!(found["usage"]["calls"], world.llm.calls().len());
    assert_eq!(found["problems"][0]["sessions"], 10);
    assert_eq!(found["problems"][0]["share"], 0.75);
    assert_eq!(found["problems"][0]["examples"][0]["agent"], "reply");
    assert_says(
        &world.stdout(period),
        &[
            "billing, 2026-08-10 to 2026-08-13",
            "10 sessions, 75%",
            "cost 0.",
        ],
    );

    world.set("LLM_MODEL", "another");
    world.run("run-agents --force --date 2026-08-12").exits(0);
    assert_says(&world.stdout(period), &["The judge changed on 2026-08-12"]);
    assert_says(
        &world.usage_error(&format!("{period} --agent-id sales")),
        &["no finished run of sales"],
    );
}

#[test]
fn a_runs_conversations_give_the_judge_the_same_prompts_again() {
    let world = World::with_sessions(1);
    let prompts = || {
        let calls = world.llm.calls();
        world.llm.clear_calls();
        calls.iter().map(Call::user).collect::<BTreeSet<_>>()
    };
    let first = world.night("--source mock", 0);
    let first_prompts = prompts();
    let written = world.stdout(&format!("report {} --conversations", run_id(&first)));

    // A ledger of its own has no verdict to reuse.
    let mut world_again = World::with_sessions(1);
    world_again.write("set.jsonl", &written);
    world_again.set("LLM_BASE_URL", &world.llm.url());
    let again = world_again.run("run --input set.jsonl --json").json(0);
    assert_eq!(prompts(), first_prompts);
    for key in ["turns", "sessions", "reasons", "metrics"] {
        assert_eq!(again["summary"][key], first["summary"][key], "{key}");
    }
}

#[test]
fn a_problems_conversations_are_its_sessions_until_they_are_purged() {
    let world = world_with(&[USUAL]);
    world.llm.script(working_model);
    let night = world.night("", 0);
    let export = format!("report {} --conversations --problem", run_id(&night));
    let of_problem = format!("{export} {}", text(&night["problems"][0]["id"]));
    let written = world.stdout(&of_problem);
    assert_eq!(written.lines().count(), 8);
    assert_eq!(written.matches("bad slow").count(), 8);
    assert_says(
        &world.usage_error(&format!("{export} nope")),
        &["`nope`", "--all"],
    );

    world.run("purge --older-than 0").exits(0);
    assert_says(&world.usage_error(&of_problem), &["purged"]);
}
