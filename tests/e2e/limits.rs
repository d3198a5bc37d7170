//! One item past a limit is skipped with its reason, in little memory, and the night goes on.

use af_standins::days::GenericTurn;
use af_standins::langfuse::{Data, Version};
use af_standins::llm::Answer;
use serde_json::{Value, json};

use crate::files::gzip;
use crate::world::*;

/// In KiB, of what the process may allocate: as much as the CronJob's pod has.
const MEMORY: &str = "-d 524288";

fn within(world: &World, memory: &str, arguments: &str) -> Ran {
    Ran::of(
        world
            .limited(memory, arguments)
            .env("TOKIO_WORKER_THREADS", "2")
            .spawn()
            .unwrap(),
    )
}

fn capped(world: &World, arguments: &str, code: i32) -> Value {
    let mut report = within(world, MEMORY, &format!("{arguments} --json")).json(code);
    if report.is_array() {
        report[0].take()
    } else {
        report
    }
}

fn night(world: &World) -> Value {
    capped(world, &format!("run-agents --date {DAY}"), 0)
}

fn turn(id: &str, user: impl Into<Value>) -> GenericTurn {
    GenericTurn::new(id, &format!("{DAY}T15:00:00Z"), user, "ok").session(id)
}

/// Under 10 KB of text for each MiB that it takes once it is parsed.
fn weighing(mebibytes: usize) -> Value {
    vec![json!([[[[[[[[0]]]]]]]]); 500 * mebibytes].into()
}

fn heavy() -> Value {
    weighing(33)
}

#[test]
fn a_huge_trace_is_skipped_and_its_neighbours_are_not() {
    for version in VERSIONS {
        let heavy_in_all = (0..12).fold(turn("many", "oi"), |turn, _| turn.tool("t", weighing(12)));
        let odd = [
            turn("input", heavy()),
            turn("tool", "oi").tool("t", heavy()),
            heavy_in_all,
        ];
        let world = World::new(
            version,
            odd.map(GenericTurn::build)
                .into_iter()
                .chain([chats(DAY, 3)])
                .collect(),
        );
        let report = night(&world);
        assert_eq!(
            json!([report["evaluations"], report["summary"]["reasons"]]),
            json!([6, {"too_large": 3}])
        );
        assert_eq!(
            world.sql("SELECT SESSION_ID FROM @ITEM WHERE STATUS = 'SKIPPED' ORDER BY 1"),
            ["input", "many", "tool"]
        );
    }
}

#[test]
fn a_day_of_heavy_traces_is_read_whole_in_little_memory() {
    // The day weighs more than the memory allowed. The light traces come first, and promise that many will fit.
    let state = json!({"name": "node", "output": weighing(4)});
    let trace = |n: usize| {
        let at = format!("{DAY}T15:{n:02}:00Z");
        let turn = GenericTurn::new(&format!("t{n}"), &at, format!("q{n}"), "ok")
            .tool("bill", format!("r{n}").into());
        let turn =
            (0..if n < 8 { 0 } else { 4 }).fold(turn, |turn, _| turn.observation(state.clone()));
        // Without a session of its own, a trace is read whole for the index too.
        turn.observation(json!({"metadata": {"session_id": format!("s{}", n / 3)}}))
            .build()
    };
    for version in VERSIONS {
        let world = World::new(version, (0..40).map(trace).collect());
        assert_eq!(night(&world)["evaluations"], 40);
        (0..40).for_each(|n| {
            assert_says(
                &world.prompt_for(&format!("q{n}")),
                &[&format!("bill: r{n}<")],
            )
        });
    }
}

#[test]
fn a_reply_that_is_too_large_is_asked_for_in_smaller_pages() {
    for version in VERSIONS {
        // Each row weighs 26 MB, within its own limit.
        let noted = |n| {
            turn(&format!("t{n}"), "oi")
                .meta("seen", "[".repeat(100_000))
                .build()
        };
        let world = World::new(version, (0..3).map(noted).collect());
        assert_eq!(night(&world)["evaluations"], 3);
        assert!(
            world
                .langfuse
                .requests()
                .iter()
                .any(|request| request.param("limit") == Some("3"))
        );
    }
}

#[test]
fn a_huge_row_of_a_file_is_skipped_in_every_format() {
    let world = World::with_sessions(0);
    let chat = |user: Value| json!({"messages": [{"role": "user", "content": user}, {"role": "assistant", "content": "ok"}]});
    let chats = [
        chat("a".into()),
        chat(heavy()),
        chat("x".repeat(9 << 20).into()),
        chat("b".into()),
    ];
    let table = format!(
        "session_id,role,content\na,user,oi\na,ai,ok\nb,user,\"{0}\"\nb,ai,ok\nc,user,oi\nc,ai,ok\nd,user,oi\nd,ai,\"{0}\"",
        heavy()
    );
    for content in [
        json!(chats).to_string(),
        chats.map(|chat| chat.to_string()).join("\n"),
        table,
    ] {
        world.write("big", &content);
        let report = capped(&world, "run --input big", 0);
        assert_eq!(
            json!([report["evaluations"], report["summary"]["reasons"]]),
            json!([2, {"too_large": 2}])
        );
    }
}

#[test]
fn a_turn_with_too_much_text_is_let_go_before_the_rest_of_its_batch_is_read() {
    let (world, large) = (World::with_sessions(0), "x".repeat(9 << 20));
    let rows = (0..33).map(|n| {
        format!(
            "s,user,oi\ns,ai,{}\n",
            if n % 2 == 0 { "ok" } else { &large }
        )
    });
    world.write(
        "big.csv",
        &format!("session_id,role,content\n{}", rows.collect::<String>()),
    );
    // The 16 large ones take 144 MiB together.
    let ran = within(&world, "-d 147456", "run --input big.csv");
    assert_says(&ran.stdout, &["17/33", "unscored or skipped: too_large 16"]);
}

#[test]
fn a_batch_that_is_too_large_to_hand_off_is_judged_from_the_ledger() {
    let large = |n| {
        turn(&format!("t{n}"), format!("q{n}"))
            .tool("bill", format!("{} r{n}", "x".repeat(6 << 20)).into())
    };
    let world = World::new(Version::V3, (0..3).map(|n| large(n).build()).collect());
    assert_eq!(night(&world)["evaluations"], 3);
    (0..3).for_each(|n| assert_says(&world.prompt_for(&format!("q{n}")), &[&format!("x r{n}<")]));
}

#[test]
fn a_turn_of_many_heavy_messages_is_skipped() {
    let world = World::with_sessions(0);
    let message =
        |role, content: Value| json!({"role": role, "content": content}).to_string() + "\n";
    let turn = |tools| {
        let results = message("tool", weighing(16)).repeat(tools);
        [
            message("user", "oi".into()),
            results,
            message("ai", "ok".into()),
        ]
        .concat()
    };
    world.write("rows", &[turn(1), turn(40), turn(1)].concat());
    let report = capped(&world, "run --input rows", 0);
    assert_eq!(
        json!([report["evaluations"], report["summary"]["reasons"]]),
        json!([2, {"too_large": 1}])
    );
}

#[test]
fn a_row_of_many_small_lists_or_objects_is_weighed_by_the_memory_that_it_takes() {
    let world = World::with_sessions(0);
    let chat = |result: &str| {
        format!(
            r#"{{"messages":[{{"role":"user","content":"oi"}},{{"role":"tool","content":[{result}]}},{{"role":"ai","content":"ok"}}]}}"#
        )
    };
    for (open, close) in [("[", "]"), (r#"{"a":"#, "}")] {
        let nested = |count| {
            chat(&vec![format!("{}0{}", open.repeat(20), close.repeat(20)); count].join(","))
        };
        world.write(
            "many",
            &[nested(100_000), nested(5000), chat("1")].join("\n"),
        );
        let report = capped(&world, "run --input many", 0);
        assert_eq!(
            json!([report["evaluations"], report["summary"]["reasons"]]),
            json!([2, {"too_large": 1}])
        );
    }
}

#[test]
fn a_chat_whose_metadata_is_too_large_for_each_turn_to_carry_is_skipped() {
    let world = World::with_sessions(0);
    let chat = |turns: usize, notes: Value| {
        let turn = [
            json!({"role": "user", "content": "oi"}),
            json!({"role": "ai", "content": "ok"}),
        ];
        json!({"metadata": {"notes": notes}, "messages": vec![turn; turns].concat()}).to_string()
    };
    world.write(
        "noted",
        &[chat(8, weighing(9)), chat(1, heavy()), chat(10, "x".into())].join("\n"),
    );
    let report = capped(&world, "run --input noted", 0);
    assert_eq!(
        json!([report["evaluations"], report["summary"]["reasons"]]),
        json!([10, {"too_large": 9}])
    );
}

#[test]
fn a_day_that_is_mostly_too_large_is_refused_as_that() {
    let world = World::new(
        Version::V3,
        (0..2)
            .map(|n| turn(&format!("t{n}"), heavy()).build())
            .collect(),
    );
    let report = capped(&world, &format!("run-agents --date {DAY}"), 1);
    assert_says(
        text(&report["error"]),
        &["2 of 2 turns are too large", "log less"],
    );
}

#[test]
fn a_result_that_is_nested_deeply_is_still_shown() {
    let world = World::with_sessions(0);
    for depth in [120, 124, 125, 126, 127, 128, 100_000] {
        let deep = format!("{}7{}", "[".repeat(depth), "]".repeat(depth));
        let messages = format!(
            r#"[{{"role":"user","content":"oi"}},{{"role":"tool","content":{deep}}},{{"role":"ai","content":"ok"}}]"#
        );
        world.write("deep", &format!(r#"{{"messages":{messages}}}"#));
        let turn = capped(&world, "inspect --input deep", 0)["turns"][0].take();
        assert!(
            text(&turn["evidence"][0]["text"]).contains(&deep[3..deep.len() - 3]),
            "{depth}"
        );
    }
}

#[test]
fn a_file_that_unpacks_without_end_is_refused() {
    let world = World::with_sessions(0);
    let bomb = [
        gzip(br#"{"messages": ""#),
        gzip(&vec![b'a'; 1 << 20]).repeat(150),
    ]
    .concat();
    std::fs::write(world.path("bomb.gz"), bomb).unwrap();
    assert_says(
        text(&capped(&world, "run --input bomb.gz", 1)["error"]),
        &["bomb.gz", "row 1", "500 times"],
    );
}

#[test]
fn a_session_of_too_many_turns_is_left_out_and_counted() {
    let endless = (0..2001).map(|n| {
        GenericTurn::new(
            &format!("e{n}"),
            &format!("{DAY}T15:00:00.{:03}Z", n % 1000),
            "oi",
            "ok",
        )
    });
    let day: Data = endless
        .map(|turn| turn.session("everyone").build())
        .chain([chats(DAY, 1)])
        .collect();
    let world = World::new(Version::V4, day);
    let report = night(&world);
    assert_eq!(
        json!([report["evaluations"], report["collection"]["excluded"]]),
        json!([2, {"session_too_long": 2001}])
    );
    assert_says(
        &world.run(&format!("run-agents --date {DAY}")).stdout,
        &["a session of too many turns: 2001"],
    );
}

#[test]
fn a_long_chat_within_the_limit_keeps_each_answer_with_its_question() {
    let world = World::with_sessions(0);
    let rows: String = (0..2000)
        .map(|n| format!("user,q{n}\nai,a{n}\nai,!\n"))
        .collect();
    world.write("long.csv", &format!("role,content\n{rows}"));
    let turns = capped(&world, "inspect --input long.csv", 0)["turns"].take();
    let read = turns.as_array().unwrap().iter().map(|turn| {
        format!(
            "{} {}",
            text(&turn["user"]),
            text(&turn["answer"]["delivered"])
        )
    });
    assert!(read.eq((0..2000).map(|n| format!("q{n} a{n}\n!"))));
}

#[test]
fn a_huge_reply_from_the_judge_is_unscored() {
    let world = World::with_sessions(3);
    world
        .llm
        .script(|call| judges(call, "ask 0a").then(|| Answer::text(&"x".repeat(5 << 20))));
    assert_eq!(
        night(&world)["summary"]["reasons"],
        json!({"call_failed": 1})
    );
    assert_says(
        &world.sql("SELECT ERROR_MESSAGE FROM @ITEM WHERE STATUS = 'FAILED'")[0],
        &["over 4 MiB"],
    );
}
