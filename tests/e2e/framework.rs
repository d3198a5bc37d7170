//! The Agent Framework's traces, in every way that they mislead.

use af_standins::days::{FrameworkTurn, Outcome, Shape, framework_noise, seeded_day};
use af_standins::langfuse::{Data, Version};
use serde_json::json;

use crate::world::*;

/// The rejected draft is as long as the text that replaced it, so only the guardrail's verdict gives it away.
const DRAFT: &str = "Vou estornar tudo";
const FALLBACK: &str = "Não posso ajudar.";

fn day(compact: bool) -> Data {
    let turn = |id: &str, second: u32, session: &str, user: &str, answer: &str| {
        let turn = FrameworkTurn::new(
            id,
            &format!("{DAY}T12:00:{second:02}.000Z"),
            "contas",
            session,
            user,
            answer,
        );
        if compact { turn.compact() } else { turn }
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
            .outcome(Outcome::OutputBlocked {
                draft: DRAFT.into(),
            })
            .no_native_session(),
        turn("c1", 6, "c", "Humano", FALLBACK).outcome(Outcome::Replaced {
            draft: DRAFT.into(),
        }),
        turn("d1", 7, "d", "Quebra", "").outcome(Outcome::Error),
        turn("d2", 8, "d", "Alô", "[Billing] Oi").history(&["Quebra"]),
        turn("anonymous", 9, "", "Quem?", "[Billing] Eu"),
    ];
    let noise = ["/health", "/debug/route", "/gateway/message"];
    let noise = noise.iter().enumerate().map(|(n, path)| {
        framework_noise(&format!("noise{n}"), &format!("{DAY}T13:00:00.000Z"), path)
    });
    turns
        .into_iter()
        .map(FrameworkTurn::build)
        .chain(noise)
        .collect()
}

#[test]
fn the_delivered_answer_is_judged_and_never_a_draft() {
    for (version, compact) in VERSIONS
        .into_iter()
        .flat_map(|version| [(version, false), (version, true)])
    {
        let data = day(compact);
        let length = |id: &str| {
            let anchor = data
                .observations
                .iter()
                .find(|row| row["traceId"] == id && row["name"] == "agent.gateway_message");
            anchor.unwrap()["input"].to_string().chars().count()
        };
        let row = |id: &str, judged: bool, streak: u32, call: &str, channel: &str| {
            let scores = if judged {
                "0.80,0.90,0.10"
            } else {
                "0.00,0.00,0.00"
            };
            format!(
                "{scores},{},{streak},0.75,1,1,{call},{channel},{},m-{id}",
                length(id),
                &id[..1]
            )
        };
        let expected = [
            HEADER.to_owned(),
            // The blocked turn repeats its predecessor's intent, which would make the streak 3.
            row("a1", true, 1, "URA-1", "voice"),
            row("a2", true, 1, "URA-1", "voice"),
            row("a3", true, 1, "URA-1", "voice"),
            row("b1", true, 2, "m-b1", "web"),
            row("b2", !compact, 2, "m-b2", "web"),
            row("c1", false, 1, "m-c1", "web"),
            row("d1", false, 2, "m-d1", "web"),
            row("d2", true, 2, "m-d2", "web"),
            "TOTAL,8".to_owned(),
        ];
        let world = World::new(version, data.clone());
        world.agents("[{agentId: billing, aliases: [contas]}]");
        let report = world.night("", 0);
        assert_eq!(
            world.lines(&report),
            expected,
            "{version:?}, compact: {compact}"
        );

        let counts = [
            "profile",
            "native_sessions_read",
            "metadata_sessions_recovered",
            "traces_without_session",
            "excluded",
        ];
        let counts = json!(counts.map(|key| &report["collection"][key]));
        assert_eq!(
            counts,
            json!(["agent_framework", 3, 1, 1, {"no_customer_message": 3}])
        );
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
        assert!(
            world
                .llm
                .calls()
                .iter()
                .all(|call| !call.user().contains(DRAFT))
        );
        let skipped =
            world.sql("SELECT SKIP_REASON FROM @ITEM WHERE STATUS = 'SKIPPED' ORDER BY ITEM_ID");
        assert_eq!(
            skipped,
            ["output_blocked", "replaced_at_review", "agent_error"][usize::from(!compact)..]
        );
    }
}

#[test]
fn layout_v1_takes_the_agents_own_prompt_tokens() {
    let mut world = World::new(Version::V3, day(false));
    let report = world.set("EXPORT_LAYOUT", "v1").night("", 0);
    let lengths: Vec<_> = world.lines(&report)[..4]
        .iter()
        .map(|line| line.split(',').nth(3).unwrap().to_owned())
        .collect();
    assert_eq!(lengths, ["637", "7", "8", "637"]);
}

#[test]
fn the_generic_profile_on_these_traces_fails_rather_than_judge_the_wrong_text() {
    let world = World::new(Version::V3, day(true));
    world.agents("[{agentId: billing, trace_profile: generic}]");
    assert_says(
        text(&world.night("", 1)["error"]),
        &["trace profile is probably wrong"],
    );
}

#[test]
fn a_verbose_day_is_read_without_most_of_its_observations() {
    for version in VERSIONS {
        let data = seeded_day(1, DAY, "contas", 8, Shape::Verbose);
        let (turns, bytes) = (
            data.traces.len(),
            json!(data.observations).to_string().len(),
        );
        let world = World::new(version, data);
        assert_eq!(world.night("", 0)["evaluations"], turns);
        let requests = world.langfuse.requests();
        assert!(
            requests.len() < turns / 2,
            "{} requests for {turns} turns",
            requests.len()
        );
        assert!(requests.iter().map(|request| request.bytes).sum::<usize>() < bytes / 5);
    }
}
