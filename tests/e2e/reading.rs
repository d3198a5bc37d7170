//! Which traces a night reads, and how they become the turns of its file.

use std::collections::HashSet;

use af_standins::days::{FrameworkTurn, GenericTurn, Shape, seeded_day};
use af_standins::langfuse::{Data, Version};
use serde_json::{Value, json};

use crate::world::*;

fn at(clock: &str) -> String {
    format!("2026-08-{clock}:00.000Z")
}

/// Returns a turn at noon that is a session by itself, and whose message is its id.
fn turn(id: &str) -> GenericTurn {
    GenericTurn::new(id, &at("13T15:00"), id, "ok").session(id)
}

fn build(turns: impl IntoIterator<Item = GenericTurn>) -> Data {
    turns.into_iter().map(GenericTurn::build).collect()
}

/// Returns the data of a turn whose trace has one more field.
fn with_field(turn: GenericTurn, key: &str, value: Value) -> Data {
    let mut data = turn.build();
    data.traces[0][key] = value;
    data
}

fn inspected(world: &World, more: &str) -> Value {
    let arguments = format!("inspect --date {DAY} --sessions 500 --json {more}");
    world.run(&arguments).json(0)
}

/// Returns the messages of the turns that a night would judge, sorted.
fn messages_read(world: &World) -> Vec<String> {
    let inspected = inspected(world, "");
    let mut messages = texts_of(&inspected["turns"], "user");
    messages.sort_unstable();
    messages.into_iter().map(str::to_owned).collect()
}

fn day_of_environments() -> Data {
    let names = [
        "production",
        "staging-eu",
        "QA2",
        "sdk-experiment",
        "dev-portal-prod",
    ];
    build(names.map(|name| turn(name).environment(name)))
}

#[test]
fn test_traffic_is_left_out_and_every_command_says_so() {
    for version in VERSIONS {
        let world = World::new(version, day_of_environments());
        assert_eq!(messages_read(&world), ["dev-portal-prod", "production"]);
        let left_out = &inspected(&world, "")["left_out"];
        assert_eq!(
            texts_of(left_out, "reason"),
            ["experiment", "test_environment"]
        );
        for command in ["inspect", "doctor", "run-agents"] {
            assert_says(
                &world.stdout(&format!("{command} --date {DAY}")),
                &[
                    "left out for a test environment: 2",
                    "staging-eu 1",
                    "`include.environment`",
                ],
            );
        }
    }
}

#[test]
fn an_agent_with_only_test_traffic_is_judged_outside_production_or_when_it_asks() {
    let mut world = World::new(Version::V3, build([turn("a").environment("hml")]));
    assert_eq!(messages_read(&world), ["a"]);

    world.set("APP_ENV", "prod");
    let refused = world.run(&format!("inspect --date {DAY}"));
    assert_says(&refused.exits(1).stderr, &["test_environment 1", "hml 1"]);
    world.agents("[{agentId: billing, include: {environment: [HML]}}]");
    assert_eq!(messages_read(&world), ["a"]);
}

#[test]
fn include_and_exclude_choose_by_any_attribute() {
    let data = Data::from_iter([
        turn("plain").build(),
        with_field(turn("tagged"), "tags", json!(["eu", "loadtest"])),
        with_field(turn("released"), "release", json!("r2")),
        with_field(turn("staff"), "userId", json!("ana")),
        turn("named").name("probe").build(),
        turn("marked")
            .meta("origin", json!({"is_bot": true}))
            .build(),
    ]);
    for version in VERSIONS {
        let world = World::new(version, data.clone());
        world.agents("[{agentId: billing, include: {tag: [eu, us], name: chat}}]");
        assert_eq!(messages_read(&world), ["tagged"]);

        world.agents(
            "[{agentId: billing, exclude: {tag: [loadtest], release: [r2], user: [ana], \
             name: [probe], metadata.origin.is_bot: [true]}}]",
        );
        let report = world.night("", 0);
        assert_eq!(world.sql("SELECT TRACE_ID FROM @ITEM"), ["plain"]);
        let filtered_by = &report["collection"]["filtered_by"];
        assert_eq!(filtered_by.as_object().unwrap().len(), 5);
        assert_eq!(filtered_by["exclude.metadata.origin.is_bot"], 1);
    }

    let world = World::with_sessions(0);
    world.agents("[{agentId: billing, exclude: {label: [a]}}]");
    assert_says(
        &world.usage_error("run-agents"),
        &["exclude.label", "metadata.<key>"],
    );
}

#[test]
fn a_changed_filter_starts_a_new_run() {
    let world = World::new(Version::V3, build([turn("a"), turn("b").name("probe")]));
    world.llm.script(|_| Some(quota_spent()));
    let failed = world.night("", 1);
    world.llm.script(|_| None);
    world.agents("[{agentId: billing, exclude: {name: [probe]}}]");
    let report = world.night("", 0);
    assert_ne!(report["run_id"], failed["run_id"]);
    assert_eq!(report["total_items"], 1);
}

#[test]
fn each_trace_is_read_with_its_own_profile() {
    for version in VERSIONS {
        for (generic_sessions, framework_turns) in [(75, 1), (1, 120)] {
            let mut data = chats(DAY, generic_sessions);
            for n in 0..framework_turns {
                let id = format!("f{n}");
                let turn = FrameworkTurn::new(&id, &at("13T18:00"), "contas", &id, "Oi", "Olá");
                data.extend(turn.compact().build());
            }
            let mut world = World::new(version, data);
            let report = world.set("LLM_PROVIDER", "mock").night("", 0);
            assert_eq!(
                report["evaluations"],
                2 * generic_sessions + framework_turns
            );
            assert_eq!(report["collection"]["profile"], "auto");
        }
    }
}

#[test]
fn an_agent_is_found_on_a_child_span_without_fetching_every_other_agents_day() {
    let on_child = |n| {
        let child = json!({"metadata": {"agent_id": "contas"}});
        turn(&format!("own{n}"))
            .name("POST /chat")
            .observation(child)
    };
    let mut data = build((0..120).map(on_child));
    data.extend(build(
        (0..600).map(|n| turn(&format!("other{n}")).name("sales")),
    ));
    let specialist = json!({"metadata": {"agent": "router"}});
    data.extend(turn("named").name("contas").observation(specialist).build());
    for version in VERSIONS {
        let world = World::new(version, data.clone());
        world.agents("[{agentId: billing, aliases: [contas]}]");
        assert_eq!(messages_read(&world).len(), 121);

        let requests = world.langfuse.requests();
        let filters = requests
            .iter()
            .filter_map(|request| request.param("filter"));
        let ids = filters.flat_map(|filter| filter.split('"'));
        let others: HashSet<_> = ids.filter(|id| id.starts_with("other")).collect();
        assert_eq!(others.len(), 50);
    }
}

/// Returns a call of three turns in one trace.
fn whole_call(id: &str) -> GenericTurn {
    let mut trace = GenericTurn::new(id, &at("13T15:00"), Value::Null, Value::Null).session(id);
    let mut history = vec![message("system", "Speak slowly.")];
    for n in 1..=3 {
        history.push(message("user", format!("{id} asks {n}")));
        let reply = format!("Reply number {n}.");
        trace = trace.observation(json!({"type": "GENERATION", "input": history, "output": reply}));
        history.push(message("assistant", reply));
    }
    trace
}

/// Returns one turn in two traces, of which the second brings a tool's result.
fn spread_turn(id: &str) -> Data {
    let calls = json!([{"id": "c", "function": {"name": "bill", "arguments": "{}"}}]);
    let asking = json!({"role": "assistant", "tool_calls": calls});
    let asked = message("user", id);
    let resumed = json!([asked, asking, message("tool", "9")]);
    build([
        GenericTurn::new(&format!("{id}-1"), &at("13T16:00"), json!([asked]), asking).session(id),
        GenericTurn::new(&format!("{id}-2"), &at("13T16:01"), resumed, "It is 9.").session(id),
    ])
}

#[test]
fn the_file_and_the_scores_have_each_turn_once_however_traces_hold_them() {
    let data = Data::from_iter([
        whole_call("call").build(),
        spread_turn("x"),
        spread_turn("y"),
    ]);
    for (version, batch_size) in [(Version::V3, "1"), (Version::V4, "50")] {
        let mut world = World::new(version, data.clone());
        world
            .set("BATCH_SIZE", batch_size)
            .set("PUBLISH_LANGFUSE_SCORES", "true");
        let report = world.night("", 0);
        assert_eq!(report["total_items"], 5);
        assert_eq!(report["evaluations"], 5);
        assert_eq!(report["summary"]["sessions"], 3);

        let lines = world.lines(&report);
        let ids: Vec<_> = lines[1..]
            .iter()
            .filter_map(|line| line.rsplit(',').next())
            .collect();
        assert_eq!(ids, ["call", "call-2", "call-3", "x-1", "y-1", "5"]);

        let scores = world.langfuse.scores();
        let is_quality = |score: &&Value| score["name"] == "offline_judge_score";
        let quality = scores.iter().filter(is_quality);
        let mut targets: Vec<_> = quality.map(|score| text(&score["traceId"])).collect();
        targets.sort_unstable();
        assert_eq!(targets, ["call", "call", "call", "x-1", "y-1"]);
    }
}

fn sessions_across_midnight() -> Data {
    let said =
        |id: &str, clock, session| GenericTurn::new(id, &at(clock), id, "ok").session(session);
    build([
        said("too early", "12T22:59", "a"),
        said("evening", "12T23:00", "a").tool("bill", json!(9)),
        said("first", "13T03:01", "a"),
        said("last", "14T02:58", "a"),
        said("next night", "14T03:59", "a"),
        said("ended yesterday", "13T02:00", "b"),
        said("alone", "13T15:00", "c"),
        said("too late", "14T04:00", "c"),
    ])
}

#[test]
fn a_session_across_midnight_has_its_earlier_turns_as_context_and_no_more_rows() {
    for version in VERSIONS {
        let world = World::new(version, sessions_across_midnight());
        let report = world.night("", 0);
        assert_eq!(report["total_items"], 3);
        assert_eq!(report["collection"]["traces_read"], 3);
        assert_eq!(report["summary"]["sessions"], 2);
        let stored = world.sql(
            "SELECT TRACE_ID || ',' || COALESCE(json_array_length(RAW_JSON, '$.earlier'), 0) || ','
                || COALESCE(RAW_JSON ->> '$.earlier[0].evidence[0].text', '') || ','
                || COALESCE(RAW_JSON ->> '$.continues', 0) || COALESCE(MARGIN_TRACES, '')
            FROM @ITEM ORDER BY ITEM_ID",
        );
        assert_eq!(stored, ["first,1,9,0", "last,0,,1", "alone,0,,0"]);
    }
}

#[test]
fn the_frameworks_turn_has_its_own_instructions_and_its_calls_arguments() {
    let turn = FrameworkTurn::new("t", &at("13T15:00"), "contas", "s", "Oi", "[Billing] São 9")
        .tool("bill", json!(9))
        .retrieved("Multa de 2%");
    for data in [turn.clone().build(), turn.compact().build()] {
        let world = World::new(Version::V3, data);
        let turn = &inspected(&world, "")["turns"][0];
        assert_eq!(turn["instructions"], "Você atende clientes sobre faturas.");
        assert_eq!(
            turn["evidence"][0]["arguments"],
            r#"{"msisdn":"[PHONE_1]"}"#
        );
        assert_eq!(
            texts_of(&turn["evidence"], "kind"),
            ["tool_result", "retrieved_text"]
        );
    }
}

#[test]
fn an_agent_can_have_names_of_its_own() {
    let odd = GenericTurn::new(
        "t",
        &at("13T15:00"),
        json!({"frase": "oi"}),
        json!({"fala": "olá"}),
    );
    let world = World::new(Version::V3, odd.session("s").build());
    assert_says(
        &world.night_error(""),
        &["unknown_shape 1", "{frase} 1", "`generic.user`"],
    );

    world.write(
        "configs/trace_profiles.yaml",
        "profiles: {odd: {generic: {user: [frase]}, vocabulary: {answer: [fala]}}}",
    );
    world.agents("[{agentId: billing, trace_profile: odd}, {agentId: sales, allow_empty: true}]");
    let reports = Ran::of(world.start_night("")).json(0);
    assert_eq!(
        [&reports[0]["evaluations"], &reports[1]["evaluations"]],
        [1, 0]
    );

    world.agents("[{agentId: billing, trace_profile: even}]");
    assert_says(
        &world.usage_error("run-agents"),
        &["agents[0]", "`even`", "generic, odd"],
    );
}

#[test]
fn run_and_calibrate_read_the_same_chats() {
    let mut world = World::with_sessions(0);
    let labelled = |score| json!({"role": "assistant", "content": "ok", "labels": {"alucinationScore": score}});
    let messages = [
        message("user", "a"),
        labelled(0),
        message("user", "b"),
        labelled(1),
    ];
    let turns =
        json!([{"user": "c"}, {"user": "d", "agent": "ok", "labels": {"alucinationScore": 1}}]);
    let lines = [
        json!({"session_id": "x", "messages": messages, "labels": {"resolution": 1}}),
        json!({"session_id": "y", "turns": turns, "labels": {"resolution": 0}}),
        one_turn_chat("unlabelled"),
    ];
    world.write("chats.jsonl", &to_lines(&lines));

    let report = world.run("run --input chats.jsonl --json").json(0);
    assert_eq!([&report["total_items"], &report["evaluations"]], [5, 4]);
    let prompts = |world: &World| -> HashSet<_> {
        world.llm.calls().iter().map(|call| call.user()).collect()
    };
    let of_run = prompts(&world);
    world.llm.clear_calls();

    let found = world.run("calibrate chats.jsonl --json").json(0);
    let metrics = &found["judges"][0]["metrics"];
    assert_eq!(
        [
            &metrics["alucinationScore"]["n"],
            &metrics["resolution"]["n"]
        ],
        [3, 2]
    );
    assert_eq!(prompts(&world), of_run);

    for mode in ["turn", "session"] {
        world.set("JUDGE_MODE", mode);
        let found = world
            .run("calibrate chats.jsonl --level turn --json")
            .json(0);
        assert_eq!(found["judges"][0]["scored"], 4);
        assert!(found["judges"][0]["metrics"]["resolution"].is_null());
    }
}

#[test]
fn a_run_of_chats_with_no_time_is_dated_by_its_own_day() {
    let world = World::with_sessions(0);
    world.write("chats.jsonl", &one_turn_chat("oi").to_string());
    let report = world.run("run --input chats.jsonl --json").json(0);
    let run_id = run_id(&report);
    assert_says(&world.stdout("report"), &[run_id, text(&report["day"])]);
    for command in [
        "runs",
        "report",
        &format!("progress {run_id}"),
        "inspect --input chats.jsonl",
    ] {
        for format in ["", "--json"] {
            assert_omits(
                &world.stdout(&format!("{command} {format}")),
                &["1969-", "1970-"],
            );
        }
    }
}

#[test]
fn the_margins_add_under_a_fifth_to_the_requests_on_a_steady_project() {
    let day = |date| seeded_day(1, date, "billing", 200, Shape::Generic);
    let requests_on = |data: Data| {
        let mut world = World::new(Version::V3, data);
        world.agents("[{agentId: billing, percentage: 0.1}]");
        world.set("LLM_PROVIDER", "mock").night("", 0);
        world.langfuse.requests().len()
    };
    let alone = requests_on(day(DAY));
    let among_others = requests_on(
        ["2026-08-12", DAY, "2026-08-14"]
            .map(day)
            .into_iter()
            .collect(),
    );
    assert!(
        5 * among_others <= 6 * alone,
        "{among_others} against {alone}"
    );
}
