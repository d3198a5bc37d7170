//! The Agent Framework's traces, in every way that they mislead.

use af_standins::days::{FrameworkTurn, Outcome, Shape, framework_noise, seeded_day};
use af_standins::langfuse::{Data, Version};
use serde_json::{Value, json};

use crate::world::*;

/// The rejected draft is as long as the text that replaced it, so only the guardrail's verdict
/// gives it away.
const DRAFT: &str = "Vou estornar tudo";
const FALLBACK: &str = "Não posso ajudar.";
const JUDGED: &str = "0.80,0.90,0.10";
const SKIPPED: &str = "0.00,0.00,0.00";

fn turn(id: &str, second: u32, session: &str, user: &str, answer: &str) -> FrameworkTurn {
    let at = format!("{DAY}T12:00:{second:02}.000Z");
    FrameworkTurn::new(id, &at, "contas", session, user, answer)
}

fn day(shape: Shape) -> Data {
    let output_blocked = Outcome::OutputBlocked {
        draft: DRAFT.into(),
    };
    let replaced = Outcome::Replaced {
        draft: DRAFT.into(),
    };
    let turns = [
        turn("a1", 1, "a", "Fatura?", "[Billing] R$ 9")
            .tool("bill", json!({"total": 9}))
            .retrieved("Multa de 2%")
            .call_id("URA-1")
            .channel("voice"),
        turn("a2", 2, "a", "De novo", "Bloqueado")
            .outcome(Outcome::InputBlocked)
            .call_id("URA-1")
            .channel("voice"),
        turn("a3", 3, "a", "E agora?", "[Billing] Pago")
            .history(&["De novo", "Bloqueado"])
            .call_id("URA-1")
            .channel("voice"),
        turn("b1", 4, "b", "Oi", "[Billing] Olá").no_native_session(),
        turn("b2", 5, "b", "Estorna", FALLBACK)
            .outcome(output_blocked)
            .no_native_session(),
        turn("c1", 6, "c", "Humano", FALLBACK).outcome(replaced),
        turn("d1", 7, "d", "Quebra", "").outcome(Outcome::Error),
        turn("d2", 8, "d", "Alô", "[Billing] Oi").history(&["Quebra"]),
        turn("anonymous", 9, "", "Quem?", "[Billing] Eu"),
    ];
    let mut data = Data::default();
    for turn in turns {
        let turn = match shape {
            Shape::Compact => turn.compact(),
            _ => turn,
        };
        data.extend(turn.build());
    }
    let at = format!("{DAY}T13:00:00.000Z");
    let noise = ["/health", "/debug/route", "/gateway/message"];
    for (n, path) in noise.into_iter().enumerate() {
        data.extend(framework_noise(&format!("noise{n}"), &at, path));
    }
    data
}

/// Counts the characters of the input of the trace's anchor observation.
fn anchor_length(data: &Data, trace_id: &str) -> usize {
    let is_anchor =
        |row: &&Value| row["traceId"] == trace_id && row["name"] == "agent.gateway_message";
    let anchor = data.observations.iter().find(is_anchor).unwrap();
    anchor["input"].to_string().chars().count()
}

fn expected_lines(data: &Data, shape: Shape) -> Vec<String> {
    // A compact trace shows only the draft of an answer that was blocked.
    let blocked = if shape == Shape::Compact {
        SKIPPED
    } else {
        JUDGED
    };
    let rows = [
        // The blocked turn repeats its predecessor's intent, which would make the streak 3.
        ("a1", JUDGED, 1, "URA-1,voice,a"),
        ("a2", JUDGED, 1, "URA-1,voice,a"),
        ("a3", JUDGED, 1, "URA-1,voice,a"),
        ("b1", JUDGED, 2, "m-b1,web,b"),
        ("b2", blocked, 2, "m-b2,web,b"),
        ("c1", SKIPPED, 1, "m-c1,web,c"),
        ("d1", SKIPPED, 2, "m-d1,web,d"),
        ("d2", JUDGED, 2, "m-d2,web,d"),
    ];
    let mut lines = vec![HEADER.to_owned()];
    for (id, scores, streak, ids) in rows {
        let length = anchor_length(data, id);
        lines.push(format!("{scores},{length},{streak},0.75,1,1,{ids},m-{id}"));
    }
    lines.push("TOTAL,8".to_owned());
    lines
}

#[test]
fn the_delivered_answer_is_judged_and_never_a_draft() {
    for version in VERSIONS {
        check_delivered_answers(version, Shape::Verbose);
        check_delivered_answers(version, Shape::Compact);
    }
}

fn check_delivered_answers(version: Version, shape: Shape) {
    let data = day(shape);
    let expected = expected_lines(&data, shape);
    let world = World::new(version, data);
    world.agents("[{agentId: billing, aliases: [contas]}]");
    let report = world.night("", 0);
    assert_eq!(world.lines(&report), expected, "{version:?}, {shape:?}");

    let collection = &report["collection"];
    assert_eq!(collection["profile"], "agent_framework");
    assert_eq!(collection["native_sessions_read"], 3);
    assert_eq!(collection["metadata_sessions_recovered"], 1);
    assert_eq!(collection["traces_without_session"], 1);
    assert_eq!(collection["excluded"], json!({"no_customer_message": 3}));

    assert_says(
        &world.prompt_for("Fatura?"),
        &[
            "bill: {\"total\":9}",
            "Multa de 2%</retrieved_text>",
            "<agent>[Billing] R$ 9</agent>",
        ],
    );
    assert_says(
        &world.prompt_for("De novo"),
        &["<customer>De novo</customer>\n<agent>Bloqueado</agent>"],
    );
    for call in world.llm.calls() {
        assert_omits(&call.user(), &[DRAFT]);
    }

    let skipped =
        world.sql("SELECT SKIP_REASON FROM @ITEM WHERE STATUS = 'SKIPPED' ORDER BY ITEM_ID");
    if shape == Shape::Compact {
        assert_eq!(
            skipped,
            ["output_blocked", "replaced_at_review", "agent_error"]
        );
    } else {
        assert_eq!(skipped, ["replaced_at_review", "agent_error"]);
    }
}

#[test]
fn layout_v1_takes_the_agents_own_prompt_tokens() {
    let mut world = World::new(Version::V3, day(Shape::Verbose));
    let report = world.set("EXPORT_LAYOUT", "v1").night("", 0);
    let lines = world.lines(&report);
    let lengths: Vec<_> = lines[..4]
        .iter()
        .map(|line| line.split(',').nth(3).unwrap())
        .collect();
    assert_eq!(lengths, ["637", "7", "8", "637"]);
}

#[test]
fn the_generic_profile_on_these_traces_fails_rather_than_judge_the_wrong_text() {
    let world = World::new(Version::V3, day(Shape::Compact));
    world.agents("[{agentId: billing, trace_profile: generic}]");
    assert_says(&world.night_error(""), &["trace profile is probably wrong"]);
}

#[test]
fn a_verbose_day_is_read_without_most_of_its_observations() {
    for version in VERSIONS {
        let data = seeded_day(1, DAY, "contas", 12, Shape::Verbose);
        let turns = data.traces.len();
        let stored_bytes = json!(data.observations).to_string().len();
        let world = World::new(version, data);
        assert_eq!(world.night("", 0)["evaluations"], turns);

        let requests = world.langfuse.requests();
        let count = requests.len();
        assert!(count < turns / 2, "{count} requests for {turns} turns");
        let served_bytes: usize = requests.iter().map(|request| request.bytes).sum();
        assert!(served_bytes < stored_bytes / 5);
    }
}
