//! One item past a limit is skipped with its reason, in little memory, and the night goes on.

use af_standins::days::GenericTurn;
use af_standins::langfuse::{Data, Version};
use af_standins::llm::Answer;
use serde_json::{Value, json};

use crate::world::*;

/// The process may allocate as much as the CronJob's pod has.
const POD_MEBIBYTES: usize = 512;

fn run_within(world: &World, mebibytes: usize, arguments: &str) -> Ran {
    let limit = format!("-d {}", mebibytes * 1024);
    let mut command = world.limited(&limit, arguments);
    command.env("TOKIO_WORKER_THREADS", "2");
    Ran::of(command.spawn().unwrap())
}

/// Runs a command in a pod's memory, expects the exit status, and returns its JSON.
#[track_caller]
fn run_capped(world: &World, arguments: &str, code: i32) -> Value {
    run_within(world, POD_MEBIBYTES, &format!("{arguments} --json")).json(code)
}

#[track_caller]
fn capped_night(world: &World, code: i32) -> Value {
    run_capped(world, &format!("run-agents --date {DAY}"), code)[0].take()
}

/// Writes a file, judges it in a pod's memory, and returns the report.
#[track_caller]
fn judge_file(world: &World, content: &str) -> Value {
    world.write("big", content);
    run_capped(world, "run --input big", 0)
}

#[track_caller]
fn assert_scored_and_too_large(report: &Value, scored: usize, too_large: usize) {
    assert_eq!(report["evaluations"], scored);
    assert_eq!(
        report["summary"]["reasons"],
        json!({"too_large": too_large})
    );
}

fn turn(id: &str, user: impl Into<Value>) -> GenericTurn {
    GenericTurn::new(id, &format!("{DAY}T15:00:00Z"), user, "ok").session(id)
}

/// Returns a value that takes this much memory once it is parsed, with under 10 KB of text a MiB.
fn value_taking(mebibytes: usize) -> Value {
    vec![json!([[[[[[[[0]]]]]]]]); 500 * mebibytes].into()
}

/// Returns a value that is just past the limit for one row.
fn oversized() -> Value {
    value_taking(33)
}

#[test]
fn a_huge_trace_is_skipped_and_its_neighbours_are_not() {
    for version in VERSIONS {
        let mut many_tools = turn("many", "oi");
        for _ in 0..12 {
            many_tools = many_tools.tool("t", value_taking(12));
        }
        let data = Data::from_iter([
            turn("input", oversized()).build(),
            turn("tool", "oi").tool("t", oversized()).build(),
            many_tools.build(),
            chats(DAY, 3),
        ]);
        let world = World::new(version, data);
        assert_scored_and_too_large(&capped_night(&world, 0), 6, 3);
        let skipped = world.sql("SELECT SESSION_ID FROM @ITEM WHERE STATUS = 'SKIPPED' ORDER BY 1");
        assert_eq!(skipped, ["input", "many", "tool"]);
    }
}

/// Returns the nth trace of a day that takes more than the memory allowed. The first traces are
/// small, which suggests that many will fit.
fn trace_of_large_day(n: usize) -> Data {
    let at = format!("{DAY}T15:{n:02}:00Z");
    let mut turn = GenericTurn::new(&format!("t{n}"), &at, format!("q{n}"), "ok")
        .tool("bill", format!("r{n}").into());
    if n >= 8 {
        for _ in 0..4 {
            turn = turn.observation(json!({"name": "node", "output": value_taking(4)}));
        }
    }
    // Without a session of its own, a trace is read whole for the index too.
    let session = json!({"metadata": {"session_id": format!("s{}", n / 3)}});
    turn.observation(session).build()
}

#[test]
fn a_day_of_heavy_traces_is_read_whole_in_little_memory() {
    for version in VERSIONS {
        let world = World::new(version, (0..40).map(trace_of_large_day).collect());
        assert_eq!(capped_night(&world, 0)["evaluations"], 40);
        for n in 0..40 {
            let prompt = world.prompt_for(&format!("q{n}"));
            assert_says(&prompt, &[&format!("bill: r{n}<")]);
        }
    }
}

#[test]
fn a_reply_that_is_too_large_is_asked_for_in_smaller_pages() {
    // Each row is estimated at 26 MB, which is within its own limit.
    let brackets = "[".repeat(100_000);
    let trace = |n| {
        turn(&format!("t{n}"), "oi")
            .meta("seen", &*brackets)
            .build()
    };
    for version in VERSIONS {
        let world = World::new(version, (0..3).map(trace).collect());
        assert_eq!(capped_night(&world, 0)["evaluations"], 3);
        let requests = world.langfuse.requests();
        assert!(
            requests
                .iter()
                .any(|request| request.param("limit") == Some("3"))
        );
    }
}

#[test]
fn a_huge_row_of_a_file_is_skipped_in_every_format() {
    let world = World::with_sessions(0);
    let chats = [
        one_turn_chat("a"),
        one_turn_chat(oversized()),
        one_turn_chat("x".repeat(9 << 20)),
        one_turn_chat("b"),
    ];
    let huge = oversized();
    let table = format!(
        "session_id,role,content\n\
         a,user,oi\na,ai,ok\n\
         b,user,\"{huge}\"\nb,ai,ok\n\
         c,user,oi\nc,ai,ok\n\
         d,user,oi\nd,ai,\"{huge}\""
    );
    for content in [json!(chats).to_string(), to_lines(&chats), table] {
        assert_scored_and_too_large(&judge_file(&world, &content), 2, 2);
    }
}

#[test]
fn a_turn_with_too_much_text_is_let_go_before_the_rest_of_its_batch_is_read() {
    let world = World::with_sessions(0);
    let large = "x".repeat(9 << 20);
    let mut table = "session_id,role,content\n".to_owned();
    for n in 0..33 {
        let answer = if n % 2 == 0 { "ok" } else { &large };
        table += &format!("s,user,oi\ns,ai,{answer}\n");
    }
    world.write("big.csv", &table);
    // The 16 large ones take 144 MiB together.
    let ran = run_within(&world, 144, "run --input big.csv");
    assert_says(
        &ran.stdout,
        &["17/33", "turns with no row and no score: too_large 16"],
    );
}

#[test]
fn a_batch_that_is_too_large_to_hand_off_is_judged_from_the_ledger() {
    let filler = "x".repeat(6 << 20);
    let mut data = Data::default();
    for n in 0..3 {
        let result = format!("{filler} r{n}");
        let turn = turn(&format!("t{n}"), format!("q{n}")).tool("bill", result.into());
        data.extend(turn.build());
    }
    let world = World::new(Version::V3, data);
    assert_eq!(capped_night(&world, 0)["evaluations"], 3);
    for n in 0..3 {
        assert_says(&world.prompt_for(&format!("q{n}")), &[&format!("x r{n}<")]);
    }
}

/// Returns a turn with one message to a line, and this many tool results of 16 MiB.
fn turn_with_large_results(count: usize) -> String {
    let question = message("user", "oi");
    let results = format!("{}\n", message("tool", value_taking(16))).repeat(count);
    let answer = message("ai", "ok");
    format!("{question}\n{results}{answer}\n")
}

#[test]
fn a_turn_of_many_heavy_messages_counts_only_by_its_text() {
    let world = World::with_sessions(0);
    let rows = [40, 60, 1].map(turn_with_large_results).concat();
    assert_scored_and_too_large(&judge_file(&world, &rows), 2, 1);
}

/// Returns a chat whose tool result is given as JSON text, which may be too deep to parse here.
fn chat_with_result(result: &str) -> String {
    let question = message("user", "oi");
    let answer = message("ai", "ok");
    format!(r#"{{"messages":[{question},{{"role":"tool","content":{result}}},{answer}]}}"#)
}

#[test]
fn a_row_of_many_small_lists_or_objects_is_weighed_by_the_memory_that_it_takes() {
    let world = World::with_sessions(0);
    for (open, close) in [("[", "]"), (r#"{"a":"#, "}")] {
        let nested = format!("{}0{}", open.repeat(20), close.repeat(20));
        let list_of = |count| format!("[{}]", vec![nested.as_str(); count].join(","));
        let chats = [
            chat_with_result(&list_of(100_000)),
            chat_with_result(&list_of(5000)),
            chat_with_result("[1]"),
        ];
        assert_scored_and_too_large(&judge_file(&world, &chats.join("\n")), 2, 1);
    }
}

fn chat_with_metadata(turns: usize, notes: Value) -> Value {
    let turn = [message("user", "oi"), message("ai", "ok")];
    json!({"metadata": {"notes": notes}, "messages": vec![turn; turns].concat()})
}

#[test]
fn a_chats_metadata_is_kept_once_and_is_held_to_the_limit_on_a_row() {
    let world = World::with_sessions(0);
    let chats = [
        chat_with_metadata(8, value_taking(9)),
        chat_with_metadata(1, oversized()),
        chat_with_metadata(10, "x".into()),
    ];
    assert_scored_and_too_large(&judge_file(&world, &to_lines(&chats)), 18, 1);
}

#[test]
fn a_day_that_is_mostly_too_large_is_refused_as_that() {
    let traces = ["t0", "t1"].map(|id| turn(id, oversized()).build());
    let world = World::new(Version::V3, Data::from_iter(traces));
    let report = capped_night(&world, 1);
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
        world.write("deep", &chat_with_result(&deep));
        let inspected = run_capped(&world, "inspect --input deep", 0);
        let shown = text(&inspected["turns"][0]["evidence"][0]["text"]);
        assert!(shown.contains(&deep[3..deep.len() - 3]), "{depth}");
    }
}

#[test]
fn a_file_that_unpacks_without_end_is_refused() {
    let world = World::with_sessions(0);
    let opening = gzip(br#"{"messages": ""#);
    let filler = gzip(&vec![b'a'; 1 << 20]).repeat(150);
    std::fs::write(world.path("bomb.gz"), [opening, filler].concat()).unwrap();
    let report = run_capped(&world, "run --input bomb.gz", 1);
    assert_says(text(&report["error"]), &["bomb.gz", "row 1", "500 times"]);
}

#[test]
fn a_session_of_too_many_turns_is_left_out_and_counted() {
    let mut day = Data::default();
    for n in 0..2001 {
        let at = format!("{DAY}T15:00:00.{:03}Z", n % 1000);
        let turn = GenericTurn::new(&format!("e{n}"), &at, "oi", "ok");
        day.extend(turn.session("everyone").build());
    }
    day.extend(chats(DAY, 1));
    let world = World::new(Version::V4, day);
    let report = capped_night(&world, 0);
    assert_eq!(report["evaluations"], 2);
    assert_eq!(
        report["collection"]["excluded"],
        json!({"session_too_long": 2001})
    );
    let shown = world.stdout(&format!("run-agents --date {DAY}"));
    assert_says(&shown, &["a session of too many turns: 2001"]);
}

#[test]
fn a_long_chat_within_the_limit_keeps_each_answer_with_its_question() {
    let world = World::with_sessions(0);
    let rows: String = (0..2000)
        .map(|n| format!("user,q{n}\nai,a{n}\nai,!\n"))
        .collect();
    world.write("long.csv", &format!("role,content\n{rows}"));
    let inspected = run_capped(&world, "inspect --input long.csv", 0);
    let turns = array(&inspected["turns"]);
    assert_eq!(turns.len(), 2000);
    for (n, turn) in turns.iter().enumerate() {
        assert_eq!(turn["user"], format!("q{n}"));
        assert_eq!(turn["answer"]["delivered"], format!("a{n}\n!"));
    }
}

#[test]
fn a_huge_reply_from_the_judge_is_unscored() {
    let world = World::with_sessions(3);
    world
        .llm
        .script(|call| judges(call, "ask 0a").then(|| Answer::text(&"x".repeat(5 << 20))));
    let report = capped_night(&world, 0);
    assert_eq!(report["summary"]["reasons"], json!({"call_failed": 1}));
    let errors = world.sql("SELECT ERROR_MESSAGE FROM @ITEM WHERE STATUS = 'FAILED'");
    assert_says(&errors[0], &["over 4 MiB"]);
}
