use std::time::Duration;

use af_config::LangfuseAccess;
use std::sync::Arc;

use af_standins::days::{FrameworkTurn, GenericTurn, Outcome, Shape, seeded_day};
use af_standins::langfuse::{self as stand_in, Data, Version};
use serde_json::json;

use super::parts::MAX_PART_BYTES;
use super::*;
use crate::SourceConfig;
use crate::limits::ByteBudget;
use crate::testing::{
    self, DAY, NOON, dialogue, finish_day, json_of_mebibytes, plan, read_day, text_of_mebibytes,
    too_large_json,
};

const VERSIONS: [Version; 2] = [Version::V3, Version::V4];

fn access(server: &stand_in::Langfuse) -> LangfuseAccess {
    LangfuseAccess {
        host: server.url().parse().unwrap(),
        public_key: stand_in::PUBLIC_KEY.into(),
        secret_key: stand_in::SECRET_KEY.into(),
        network: Default::default(),
        shown: Vec::new(),
    }
}

fn open(server: &stand_in::Langfuse) -> Arc<dyn Source> {
    testing::open(SourceConfig::Langfuse {
        window: af_model::time::Window::ALL_TIME,
        client: Box::new(Langfuse::new(access(server), Duration::ZERO).unwrap()),
    })
}

async fn turns_of(version: Version, data: Data) -> Vec<Turn> {
    let server = stand_in::Langfuse::start(version, data);
    read_day(&*open(&server)).await.unwrap()
}

fn generic_turn(id: &str, message: impl Into<serde_json::Value>) -> GenericTurn {
    GenericTurn::new(id, NOON, message, "ok").session(id)
}

fn framework_turn(id: &str, session: &str, message: &str, answer: &str) -> FrameworkTurn {
    FrameworkTurn::new(id, NOON, "contas", session, message, answer)
}

#[tokio::test]
async fn both_versions_give_the_same_turns() {
    for shape in [Shape::Generic, Shape::Compact, Shape::Verbose] {
        let data = seeded_day(1, DAY, "billing", 3, shape);
        let mut from_v3 = turns_of(Version::V3, data.clone()).await;
        let mut from_v4 = turns_of(Version::V4, data).await;
        for turn in from_v3.iter_mut().chain(&mut from_v4) {
            turn.read_from.clear();
        }
        assert!(from_v3.iter().any(|turn| turn.answer.text().is_some()));
        assert_eq!(from_v3, from_v4);
    }
}

#[tokio::test]
async fn a_missing_answer_is_taken_only_from_its_own_sessions_next_turn() {
    let blocked = |id, session| {
        framework_turn(id, session, "De novo", "Bloqueado").outcome(Outcome::InputBlocked)
    };
    let next = |id, session| {
        framework_turn(id, session, "E agora?", "Pago").history(&["De novo", "Bloqueado"])
    };
    let day = [
        blocked("a1", "a"),
        next("a2", "a"),
        blocked("b1", "b"),
        next("c1", "c"),
    ];
    let data = day.into_iter().map(FrameworkTurn::build).collect();
    assert_eq!(
        dialogue(&turns_of(Version::V3, data).await),
        [
            "De novo > Bloqueado",
            "E agora? > Pago",
            "input_blocked",
            "E agora? > Pago"
        ]
    );
}

#[tokio::test]
async fn a_trace_that_is_too_large_is_skipped_and_its_neighbours_are_not() {
    let mut large_in_all = generic_turn("c", "oi");
    for _ in 0..5 {
        large_in_all = large_in_all.tool("t", text_of_mebibytes(27));
    }
    let day = [
        generic_turn("a", too_large_json()),
        generic_turn("b", "oi").tool("t", too_large_json()),
        large_in_all,
        generic_turn("d", "oi"),
    ];
    let data: Data = day.into_iter().map(GenericTurn::build).collect();
    for version in VERSIONS {
        assert_eq!(
            dialogue(&turns_of(version, data.clone()).await),
            ["too_large", "too_large", "too_large", "oi > ok"]
        );
    }
}

/// Returns traces of the framework of which the facts together are past a part's budget.
fn large_framework_day() -> Data {
    let turn = |number| {
        framework_turn(&format!("t{number}"), "s", &format!("q{number}"), "ok")
            .compact()
            .tool("bill", json_of_mebibytes(5))
            .build()
    };
    (0..8).map(turn).collect()
}

#[tokio::test]
async fn the_frameworks_facts_are_fetched_no_further_than_their_budget() {
    let server = stand_in::Langfuse::start(Version::V3, large_framework_day());
    let client = Langfuse::new(access(&server), Duration::ZERO).unwrap();
    let trace_ids: Vec<_> = (0..8).map(|number| format!("t{number}")).collect();
    let query = query_for(&trace_ids, std::iter::once(NOON.parse().unwrap()));
    let rules = testing::rules();

    let mut budget = ByteBudget::new(MAX_PART_BYTES);
    let facts = fetch::framework_facts(&client, query, &mut budget, &rules).await;
    let kept = facts.unwrap().into_values().flatten();
    assert!(budget.is_exceeded());
    assert!(kept.map(|facts| facts.estimated_memory()).sum::<usize>() <= MAX_PART_BYTES);
}

#[tokio::test]
async fn a_framework_batch_that_is_past_the_budget_is_read_whole_in_parts() {
    let turns = turns_of(Version::V3, large_framework_day()).await;
    let expected: Vec<_> = (0..8).map(|number| format!("q{number} > ok")).collect();
    assert_eq!(dialogue(&turns), expected);
    assert!(
        turns
            .iter()
            .all(|turn| turn.evidence[0].text.len() > 40_000)
    );
}

#[tokio::test]
async fn a_scan_that_is_dropped_after_each_page_finds_every_turn() {
    let turn = |number: usize| {
        let at = format!("{DAY}T12:00:00.{number:03}Z");
        // Its session is only in an observation, so it is fetched whole for the index.
        GenericTurn::new(&format!("t{number}"), &at, "oi", "ok")
            .observation(json!({"metadata": {"session_id": "s"}}))
            .build()
    };
    for version in VERSIONS {
        let server = stand_in::Langfuse::start(version, (0..250).map(turn).collect());
        server.faults(|faults| faults.delay = Duration::from_millis(5));
        let plan = plan();
        let mut progress = ScanProgress::default();
        let mut index = DayIndex::default();
        // A new source asks for the version in up to two requests, and then reads a page or two.
        for _ in 0..4 {
            let source = open(&server);
            server.clear_requests();
            let enough_requests = async {
                while server.requests().len() < 4 {
                    tokio::time::sleep(Duration::from_millis(1)).await;
                }
            };
            tokio::select! {
                _ = source.scan(&plan, &mut progress, &mut index) => {}
                () = enough_requests => {}
            }
        }
        assert_ne!(progress, ScanProgress::default());
        let turns = finish_day(&*open(&server), progress, index).await;
        assert_eq!(turns.unwrap().len(), 250);
    }
}

#[tokio::test]
async fn a_scan_that_the_first_release_saved_goes_on_from_its_cursor() {
    let saved = r#"{"passes_done":1,"cursor":{"before":"2026-08-13T13:00:00.001Z","token":null,
        "slice_ms":null,"limit":6},"saw_anchor":false,"last_row":0}"#;
    let turn = |hour: u32| {
        let at = format!("{DAY}T{hour}:00:00.000Z");
        let turn = GenericTurn::new(&format!("t{hour}"), &at, format!("q{hour}"), "ok");
        turn.session("s").build()
    };
    let server = stand_in::Langfuse::start(Version::V3, (12..16).map(turn).collect());
    let progress = serde_json::from_str(saved).unwrap();

    // The later traces would be in the index that was saved with it.
    let turns = finish_day(&*open(&server), progress, DayIndex::default()).await;
    assert_eq!(dialogue(&turns.unwrap()), ["q12 > ok", "q13 > ok"]);
    // The first two requests are the probes of each version.
    assert_eq!(server.requests()[2].param("limit"), Some("6"));
}

#[tokio::test]
async fn rows_that_an_earlier_attempt_missed_are_in_the_summary() {
    let saved = json!({
        "passes_done": 1,
        "cursor": {"missed_rows": 3},
        "saw_anchor": false,
        "missed_rows": 2,
    });
    let server = stand_in::Langfuse::start(Version::V3, Data::default());
    let mut progress = serde_json::from_value(saved).unwrap();
    let mut index = DayIndex::default();
    let summary = open(&server).scan(&plan(), &mut progress, &mut index).await;
    assert_eq!(summary.unwrap().missed_rows, 5);
}

#[tokio::test]
async fn an_agent_that_only_a_child_span_names_is_found_on_every_nth_trace() {
    let turn = |number: usize| {
        let at = format!("{DAY}T12:00:00.{number:03}Z");
        let turn = GenericTurn::new(&format!("t{number}"), &at, "oi", "ok").session("s");
        match number % 3 {
            1 => turn.observation(json!({"metadata": {"agent_id": "billing"}})),
            _ => turn,
        }
        .build()
    };
    let mut plan = plan();
    plan.aliases = vec!["billing".to_owned()];
    for version in VERSIONS {
        let server = stand_in::Langfuse::start(version, (0..150).map(turn).collect());
        let mut index = DayIndex::default();
        let mut progress = ScanProgress::default();
        let scan = open(&server).scan(&plan, &mut progress, &mut index).await;
        let day = index.finish(&plan.scope(), scan.unwrap().profile);
        assert_eq!(day.turns.len(), 50);
    }
}
