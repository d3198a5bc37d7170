//! Each agent's own judge, and what a change to a judge does to its history.

use std::time::Duration;

use af_standins::llm::{Answer, Call, Llm};
use serde_json::Value;

use crate::world::*;

/// Returns a world whose agent `billing` has a judge of its own, with the server of that judge.
pub fn two_judges() -> (World, Llm) {
    let mut world = World::with_sessions(2);
    let second = Llm::start();
    let verdict = r#"{"judgeScore": 1, "accuracyScore": 1, "alucinationScore": 0, "warmth": 1}"#;
    second.script(move |call| (!call.is_session()).then(|| Answer::text(verdict)));
    world.set("CONFIG_DIR", "settings");
    let agents = "agents:
      - agentId: sales
      - agentId: billing
        trace_prompt: configs/turn.md
        session_prompt: settings/session.md
        policy: configs/policy.md
        metrics: configs/metrics.yaml
        llm_profile: large";
    let profiles = format!(
        "profiles: {{judge: {{temperature: 0}}, large: {{model: big, base_url: '{}'}}}}",
        second.url()
    );
    for (path, text) in [
        ("judge/agents.yaml", agents),
        ("llm_profiles/llm_profiles.yaml", &profiles),
        ("turn.md", "Own turn rubric."),
        ("session.md", "Own session rubric."),
        ("policy.md", "No refunds over 100."),
        (
            "metrics.yaml",
            "metrics: [{name: warmth, rubric: Is it warm?}]",
        ),
    ] {
        world.write(&format!("settings/{path}"), text);
    }
    (world, second)
}

/// Checks that each agent's six verdicts were asked of its own judge, in its own words.
pub fn assert_each_had_its_own_judge(world: &World, second: &Llm) {
    let whole = |call: &Call| call.body.to_string();
    assert_eq!((world.llm.calls().len(), second.calls().len()), (6, 6));
    for call in world.llm.calls() {
        assert_omits(&whole(&call), &["Own ", "No refunds", "warmth"]);
    }
    for call in second.calls() {
        let rubric: &[&str] = match call.is_session() {
            true => &["Own session rubric."],
            false => &["Own turn rubric.", "warmth: Is it warm?"],
        };
        assert_says(call.system(), rubric);
        assert_says(&call.user(), &["<agent_instructions>No refunds over 100.<"]);
        assert_eq!(call.body["model"], "big");
    }
}

#[test]
fn one_night_serves_agents_with_different_judges() {
    let (world, second) = two_judges();
    let nights = world
        .run(&format!("run-agents --date {DAY} --json"))
        .json(0);
    assert_each_had_its_own_judge(&world, &second);
    assert!(nights[0]["summary"]["metrics"]["warmth"].is_null());
    assert_eq!(nights[1]["summary"]["metrics"]["warmth"]["n"], 4);
    assert_eq!(
        world.sql("SELECT CONTENT FROM @INSTRUCTION"),
        ["No refunds over 100."]
    );

    let inspected = world.stdout(&format!("inspect --date {DAY} --agent-id billing"));
    assert_says(&inspected, &["Own turn rubric.", "No refunds over 100."]);
    assert_says(&world.stdout("show-config"), &["configs/policy.md", "big"]);
}

#[test]
fn a_mistake_in_an_agents_judge_names_its_key_before_anything_is_paid_for() {
    let world = World::with_sessions(1);
    for (setting, phrases) in [
        ("policy: gone.md", ["`policy` of agent billing", "gone.md"]),
        (
            "metrics: gone.yaml",
            ["`metrics` of agent billing", "gone.yaml"],
        ),
        (
            "llm_profile: huge",
            ["`llm_profile` of agent billing", "which has: judge"],
        ),
    ] {
        world.agents(&format!(
            "[{{agentId: sales}}, {{agentId: billing, {setting}}}]"
        ));
        let error = world.usage_error(&format!("run-agents --date {DAY}"));
        assert_says(&error, &phrases);
        assert_says(&error, &["agents.yaml"]);
    }
    assert_eq!(world.llm.calls().len(), 0);
}

#[test]
fn a_change_to_one_levels_rubric_leaves_the_other_levels_judge() {
    for mode in ["turn", "session"] {
        let mut world = World::with_sessions(1);
        world.set("JUDGE_MODE", mode);
        let judges =
            |world: &World| -> Value { world.night("--trial", 0)["summary"]["judges"].clone() };
        let first = judges(&world);
        world.write("session.md", "Another session rubric.");
        let second = judges(world.set("SESSION_PROMPT_PATH", "session.md"));
        assert_eq!(first["TRACE"], second["TRACE"]);
        assert_ne!(first["SESSION"], second["SESSION"]);

        world.write("policy.md", "No refunds.");
        let third = judges(world.set("POLICY_PATH", "policy.md"));
        assert_ne!(second["TRACE"], third["TRACE"]);
        assert_ne!(second["SESSION"], third["SESSION"]);
    }
}

#[test]
fn force_has_a_new_judge_score_a_run_that_was_judged_but_not_delivered() {
    let mut world = World::with_sessions(1);
    world.write(
        "output/billing/AGENTE_billing_LLM_JUDGE_20260814.TXT.GZ",
        "in the way",
    );
    world.set("EXPORT_LAYOUT", "v1").night_error("");
    world.set("LLM_MODEL", "better").night("--force", 0);
    assert_eq!(
        world.sql("SELECT DISTINCT JUDGE_MODEL FROM @RESULT"),
        ["better"]
    );
}

#[test]
fn agents_with_different_rubrics_share_the_limits_of_one_endpoint() {
    let mut world = World::with_sessions(3);
    world.llm.delay(Duration::from_millis(50));
    world.write("turn.md", "Own turn rubric.");
    let rubric = world.path("turn.md");
    world.agents(&format!(
        "[{{agentId: sales}}, {{agentId: billing, trace_prompt: '{}'}}]",
        rubric.display()
    ));
    world.set("LLM_MAX_CONCURRENCY", "1");
    world.run(&format!("run-agents --date {DAY}")).exits(0);
    let calls = world.llm.calls();
    let has_own_rubric = |call: &&Call| call.system().contains("Own turn rubric.");
    assert_eq!(calls.iter().filter(has_own_rubric).count(), 6);
    assert_eq!(calls.len(), 18);
    assert_eq!(world.llm.peak_in_flight(), 1);
}
