//! `compare`, as a person and as a gate for CI uses it.

use af_standins::days::GenericTurn;
use af_standins::langfuse::{Data, Version};
use af_standins::llm::{Answer, Call};
use serde_json::{Value, json};

use crate::world::*;

fn marks_down_rudeness(call: &Call) -> Option<Answer> {
    let verdict = r#"{"judgeScore": 0.3, "accuracyScore": 0.9, "alucinationScore": 0.1}"#;
    let is_rude = call.judged_turn()?.contains("rude");
    is_rude.then(|| Answer::text(verdict))
}

/// Judges 40 chats, of which the first `rude` get a rude answer, and returns the run's id.
fn judge_version(world: &World, rude: usize) -> String {
    let chat = |number: usize| {
        let answer = if number < rude { "rude" } else { "kind" };
        let messages = [
            message("user", format!("q{number}")),
            message("assistant", answer),
        ];
        json!({"session_id": format!("case-{number}"), "messages": messages})
    };
    let chats: Vec<_> = (0..40).map(chat).collect();
    world.write("version.jsonl", &to_lines(&chats));
    let report = world.run("run --input version.jsonl --json").json(0);
    run_id(&report).to_owned()
}

#[test]
fn the_gate_fails_only_a_version_that_is_clearly_worse() {
    let world = World::with_sessions(0);
    world.llm.script(marks_down_rudeness);
    let [main, nearly_same, worse] = [0, 1, 16].map(|rude| judge_version(&world, rude));
    let gate = |a: &str, b: &str| world.run(&format!("compare {a} {b} --fail-if-worse --json"));

    let failed = gate(&main, &worse).json(1);
    let quality = &failed["metrics"]["judgeScore"];
    assert_eq!(quality["difference"], -0.2);
    assert!(number(&quality["low"]) < -0.2 && number(&quality["high"]) < 0.0);
    assert_eq!(quality["outcome"], "worse");
    assert_eq!(failed["metrics"]["resolution"]["outcome"], "unclear");
    assert_eq!(failed["paired_sessions"], 40);
    assert_eq!(array(&failed["changed_most"]).len(), 10);

    assert_eq!(
        gate(&worse, &main).json(0)["metrics"]["judgeScore"]["outcome"],
        "better"
    );
    let passed = gate(&main, &nearly_same).json(0);
    assert_eq!(texts_of(&passed["changed_most"], "session_id"), ["case-0"]);
    let printed = world.stdout(&format!("compare {main} {worse}"));
    assert_says(&printed, &["-0.20 (", "Clearly worse", "Quality -0.50"]);
}

#[test]
fn the_gate_fails_a_replay_that_stopped_early_or_gave_no_answers() {
    let world = World::with_sessions(0);
    let main = judge_version(&world, 0);
    let whole = world.read("version.jsonl");
    let first_two: Vec<_> = whole.lines().take(2).collect();
    for (candidate, words) in [
        (first_two.join("\n"), "B has 2 sessions, and A has 40"),
        (whole.replacen("kind", "", 9), "9 of B's 40 turns"),
    ] {
        world.write("version.jsonl", &candidate);
        let report = world.run("run --input version.jsonl --json").json(0);
        let gate = world.run(&format!(
            "compare {main} {} --fail-if-worse",
            run_id(&report)
        ));
        assert_says(&gate.exits(1).stdout, &["B is incomplete", words]);
    }
}

#[test]
fn a_gate_uses_the_agents_own_judge_and_leaves_its_days_alone() {
    let world = World::with_sessions(2);
    world.write("rules.md", "Never promise a refund.");
    world.agents(
        "[{agentId: billing, percentage: 0.5, policy: rules.md, langfuse_agent_aliases: [chat]}]",
    );
    let night = world.night("", 0);
    let chat = |number: usize| json!({"messages": [message("user", format!("case {number}")), message("assistant", "a")]});
    world.write(
        "cases.jsonl",
        &to_lines(&(0..6).map(chat).collect::<Vec<_>>()),
    );

    let gate = world
        .run("run --input cases.jsonl --agent-id billing --json")
        .json(0);
    assert_eq!(gate["agent_id"], "billing");
    assert_eq!(gate["summary"]["sessions"], 6);
    assert_eq!(gate["output_file"], Value::Null);
    let call = &world.calls_about("case 0")[0];
    assert!(call.user().contains("Never promise a refund."));
    assert_says(&world.stdout("report --json"), &[run_id(&night)]);
    assert_says(
        &world.usage_error("run --input cases.jsonl --agent-id sales"),
        &["sales"],
    );
}

#[test]
fn different_judges_are_compared_only_on_request() {
    let mut world = World::with_sessions(0);
    let first = judge_version(&world, 0);
    let second = judge_version(world.set("LLM_MODEL", "another"), 0);
    let command = format!("compare {first} {second}");
    assert_says(
        &world.usage_error(&command),
        &["different judges", "--allow-different-judges"],
    );
    let printed = world.stdout(&format!("{command} --allow-different-judges"));
    assert_says(
        &printed,
        &["Warning: different judges scored the turns and sessions"],
    );
    assert_says(
        &world.usage_error(&format!("compare {first} nope")),
        &["no run `nope`"],
    );
}

#[test]
fn two_values_of_a_dimension_are_compared_over_several_nights() {
    let mut data = Data::default();
    for day in 11..=13 {
        for number in 0..20 {
            let id = format!("{day}-{number}");
            let channel = if number % 2 == 0 { "web" } else { "voice" };
            let answer = if number % 4 == 1 { "rude" } else { "kind" };
            let turn = GenericTurn::new(&id, &format!("2026-08-{day}T15:00:00Z"), "q", answer);
            data.extend(turn.session(&id).meta("channel", channel).build());
        }
    }
    let world = World::new(Version::V3, data);
    world.llm.script(marks_down_rudeness);
    for day in 11..=13 {
        world
            .run(&format!("run-agents --date 2026-08-{day}"))
            .exits(0);
    }

    let command = "compare --agent-id billing --from 2026-08-12 --to 2026-08-13 --by channel web";
    let compared: Value = world.run(&format!("{command} voice --json")).json(0);
    let quality = &compared["metrics"]["judgeScore"];
    assert_eq!(
        (&quality["difference"], &quality["outcome"]),
        (&json!(-0.25), &json!("worse"))
    );
    assert_eq!(quality["b"]["sessions"], 20);
    assert_says(
        &world.usage_error(&format!("{command} fax")),
        &["`fax`", "voice, web"],
    );
}
