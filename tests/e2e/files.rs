//! Files as a source, other frameworks' traces, and the commands that a newcomer meets first.

use std::io::Write;

use af_standins::days::{Shape, seeded_day};
use af_standins::langfuse::Version;
use af_standins::llm::Answer;
use serde_json::{Value, json};

use crate::world::*;

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    packer.write_all(bytes).unwrap();
    packer.finish().unwrap()
}

/// As blob storage gets it: CSV, snake_case keys, JSON as text, and times with no zone.
fn as_blob_export(rows: &[Value]) -> Vec<u8> {
    let keys = [
        "id",
        "traceId",
        "timestamp",
        "startTime",
        "name",
        "type",
        "level",
        "sessionId",
        "parentObservationId",
        "input",
        "output",
        "metadata",
    ];
    let keys: Vec<_> = keys
        .into_iter()
        .filter(|key| rows.iter().any(|row| row.get(key).is_some()))
        .collect();
    let mut csv = csv::Writer::from_writer(Vec::new());
    csv.write_record(keys.iter().map(|key| {
        key.replace("Id", "_id")
            .replace("Time", "_time")
            .replace("Obs", "_obs")
    }))
    .unwrap();
    let cell = |key: &str, value: &Value| match value {
        Value::Null => String::new(),
        Value::String(time) if key.to_lowercase().contains("time") => {
            time.replace('T', " ").replace('Z', "")
        }
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    rows.iter().for_each(|row| {
        csv.write_record(keys.iter().map(|key| cell(key, &row[key])))
            .unwrap()
    });
    gzip(&csv.into_inner().unwrap())
}

#[test]
fn exports_give_the_rows_that_the_server_gives() {
    for shape in [Shape::Generic, Shape::Compact] {
        let day = seeded_day(1, DAY, "billing", 6, shape);
        let world = World::new(Version::V3, day.clone());
        let wanted = world.lines(&world.night("--trial", 0));
        world.write(
            "page/traces.json",
            &format!("\u{feff}{}", json!(day.traces)),
        );
        world.write(
            "page/observations.jsonl",
            &day.observations
                .iter()
                .map(|row| format!("{row}\r\n\r\n"))
                .collect::<String>(),
        );
        world.write("blob/manifests/1.json", r#"{"version": 1}"#);
        for (name, rows) in [
            ("traces", &day.traces),
            ("observations", &day.observations),
            ("overlap", &day.observations),
        ] {
            std::fs::write(
                world.path(&format!("blob/{name}.csv.gz")),
                as_blob_export(rows),
            )
            .unwrap();
        }
        for folder in ["page", "blob"] {
            assert_eq!(
                world.lines(&world.night(&format!("--trial --source file --input {folder}"), 0)),
                wanted,
                "{folder}"
            );
        }
    }
}

#[test]
fn a_newcomer_judges_chat_messages_in_one_command() {
    let mut world = World::with_sessions(0);
    let said = |role: &str, content: &str| json!({"role": role, "content": content});
    let messages = [
        said("system", "rules"),
        said("user", "oi"),
        said("tool", "9"),
        said("assistant", "olá"),
        said("user", "e?"),
        said("assistant", "só"),
    ];
    let loose = ["user", "assistant"].map(
        |role| json!({"session_id": "b", "role": role, "content": "data:image/png;base64,AAAA"}),
    );
    world.write(
        "chats.jsonl",
        &format!(
            "{}\n{}\n{}",
            json!({"messages": messages}),
            loose[0],
            loose[1]
        ),
    );
    let report = world
        .unset("LANGFUSE_HOST")
        .run("run --input chats.jsonl --json")
        .json(0);
    assert_eq!(
        json!([&report["evaluations"], &report["summary"]["sessions"]]),
        json!([3, 2])
    );
    assert_says(
        &world.prompt_for("oi"),
        &["<tool_result>tool: 9</tool_result>\n<agent>olá</agent>"],
    );
    assert_says(&world.prompt_for("[image]"), &["<agent>[image]</agent>"]);

    let shown = world.run("inspect --input chats.jsonl");
    assert_says(
        &shown.exits(0).stdout,
        &[
            "the answer is from the output of the trace",
            &world.prompt_for("e?"),
        ],
    );
    assert_eq!(world.llm.calls().len(), 5);
}

#[test]
fn a_broken_file_is_refused_by_its_row() {
    let world = World::with_sessions(0);
    let chat = |user: &str| json!({"messages": [{"role": "user", "content": user}, {"role": "assistant", "content": "ok"}]});
    for (content, words) in [
        (
            format!("{}\n{{\"messages\": [", chat("a")),
            "row 2: it is not whole JSON",
        ),
        (
            "id,timestamp\nt,13/08/2026 14:02".to_owned(),
            "row 1: its timestamp is not a time",
        ),
        (
            chat("a").to_string().replace("user", "caller"),
            "row 1: it has a `role` that is not known",
        ),
        (
            "role,content\nuser,oi, tudo bem".to_owned(),
            "row 1: it has 3 cells, and the header has 2",
        ),
        (
            "role,content,\nuser,oi, tudo bem".to_owned(),
            "row 1: it has 3 cells, and the header has 2",
        ),
        (
            "role,content\nuser,oi\nai,\"ok\nuser,e?".to_owned(),
            "row 2: a quote is never closed",
        ),
        (
            "session,role,content\na,user,oi\n,ai,ok".to_owned(),
            "row 2: its session id is empty",
        ),
        (
            "ticket,role,content\n7,user,oi".to_owned(),
            "row 1: it has no `session_id`",
        ),
        (
            r#"{"messages": [{"who": "me", "what": "oi"}]}"#.to_owned(),
            "no_customer_message 1",
        ),
        ("[]".to_owned(), "no trace, observation or chat"),
        (
            format!("{{\"a\": {}", "[".repeat(100_000)),
            "not whole JSON",
        ),
    ] {
        world.write("bad.json", &content);
        let said = world.run("run --input bad.json --json").json(1)["error"].take();
        assert_says(
            text(&said),
            &[
                words,
                if words.contains("row") {
                    "bad.json"
                } else {
                    ""
                },
            ],
        );
    }
}

#[test]
fn chats_read_alike_in_every_spelling_and_order() {
    let world = World::with_sessions(0);
    let whole = |key: &str, [role, content]: [&str; 2], [customer, agent]: [&str; 2]| {
        let said = [
            (agent, "hello"),
            (customer, "q1"),
            (agent, "a1"),
            (agent, "more?"),
            (customer, "q2"),
            (agent, "a2"),
        ];
        json!({"id": "s", key: said.map(|(who, what)| json!({role: who, content: what}))})
            .to_string()
    };
    for content in [
        whole("Messages", ["Role", "Content"], ["User", "Assistant"]),
        whole("conversations", ["from", "value"], ["human", "gpt"]),
        [whole("messages", ["sender", "message"], ["customer", "bot"]).as_str(); 2].join("\n"),
        "role|text|created_at\nai|a2|2026-08-13 10:01\nuser|q2|2026-08-13 10:01\nai|more?|2026-08-13 10:00\n\
        ai|a1|2026-08-13 10:00\nuser|q1|2026-08-13 10:00".to_owned(),
        "id,timestamp,input,output,sessionId,Role,Output\n1,2026-08-13 10:00,q1,\"a1\nmore?\",s,1,1\n2,2100-01-01,q2,a2,s,1,1".to_owned(),
    ] {
        world.write("chat", &content);
        let turns = world.run("inspect --input chat --json").json(0)["turns"].take();
        let read = json!([0, 1, 2].map(|n| [&turns[n]["user"], &turns[n]["answer"]["delivered"]]));
        assert_eq!(read, json!([["q1", "a1\nmore?"], ["q2", "a2"], [null, null]]), "{content}");
    }
}

/// Ten chats, of which the judge has scored the first before its quota ran out.
fn stopped(arguments: &str) -> (World, Vec<String>, Value) {
    let mut world = World::with_sessions(0);
    let chat = |n| json!({"messages": [{"role": "user", "content": format!("ask {n}")}, {"role": "ai", "content": "ok"}]});
    let lines: Vec<_> = (0..10).map(|n| chat(n).to_string()).collect();
    world.write("chats.jsonl", &lines.join("\n"));
    world
        .llm
        .script(|call| (call.number > 2).then(|| Answer::error(402, json!({}))));
    let report = world
        .set("LLM_MAX_CONCURRENCY", "1")
        .run(&format!("{arguments} --input chats.jsonl --json"))
        .json(1);
    world.llm.script(|_| None);
    world.llm.clear_calls();
    (world, lines, report)
}

#[test]
fn a_manual_run_goes_on_unless_its_file_has_changed_and_can_be_purged() {
    let (world, _, failed) = stopped("run");
    let resumed = world.run("run --input chats.jsonl --json").json(0);
    assert_eq!(
        (&resumed["run_id"], world.llm.calls().len()),
        (&failed["run_id"], 20 - 2)
    );
    world.run("purge --older-than 0").exits(0);
    assert_eq!(world.sql("SELECT COUNT(RAW_JSON) FROM @ITEM"), ["0"]);

    let (world, lines, _) = stopped("run");
    world.write("chats.jsonl", &lines[3..].join("\n"));
    assert_eq!(
        world.run("run --input chats.jsonl --json").json(0)["total_items"],
        7
    );
}

#[test]
fn tonights_source_is_never_taken_for_an_earlier_days() {
    let earlier = (chrono::Utc::now() - chrono::Days::new(4)).date_naive();
    let (world, lines, failed) = stopped(&format!("run-agents --date {earlier}"));
    world.write("tonight.jsonl", &lines[0]);
    for tonight in [
        "run-agents --json --input tonight.jsonl",
        "run-agents --json",
    ] {
        assert_eq!(world.run(tonight).json(0).as_array().unwrap().len(), 1);
    }
    let resumed = world
        .run(&format!(
            "run-agents --date {earlier} --input chats.jsonl --json"
        ))
        .json(0);
    assert_eq!(
        (&resumed[0]["run_id"], &resumed[0]["evaluations"]),
        (&failed[0]["run_id"], &json!(10))
    );
}

#[test]
fn a_night_on_one_message_a_row_is_resumed_by_another_process() {
    let mut world = World::with_sessions(0);
    let rows = (0..20).map(|n| format!("s{n};Cliente ;ask {n}\r\n s{n}; assistant;ok\r\n;;\r\n"));
    world.write(
        "chats.csv",
        &format!(
            "Chats, by day\r\n\r\nSession ID;Role;Content\r\n{}",
            rows.collect::<String>()
        ),
    );
    world.llm.script(|_| Some(Answer::error(402, json!({}))));
    world
        .set("BATCH_SIZE", "1")
        .night("--source file --input chats.csv", 1);
    world.llm.script(|_| None);
    let unread = "UPDATE AGENTFW_EVALUATION_ITEM SET SESSION_KEY = NULL";
    rusqlite::Connection::open(world.path(".af-evaluator/ledger.sqlite"))
        .unwrap()
        .execute(unread, [])
        .unwrap();
    assert_eq!(
        world.night("--source file --input chats.csv", 0)["evaluations"],
        20
    );
}

#[test]
fn a_chats_time_puts_it_in_its_local_day_however_it_is_written() {
    let mut world = World::with_sessions(0);
    let gcs = crate::deployment::start_gcs(&mut world);
    let inside = [
        json!("2026-08-13"),
        json!("2026/08/13 00:30"),
        json!("2026-08-14T02:59:59Z"),
        json!(1_786_626_000),
        json!(1_786_626_000_123_u64),
    ];
    let messages =
        json!([{"role": "user", "content": "oi"}, {"role": "assistant", "content": "ok"}]);
    let times = inside
        .into_iter()
        .chain([json!("2026-08-12 23:59:59"), json!("2026-08-14 00:00")]);
    let chats: String = times
        .map(|time| format!("{}\n", json!({"timestamp": time, "messages": messages})))
        .collect();
    gcs.buckets().objects.insert(
        "in/day/chats.jsonl.gz".into(),
        gzip(chats.as_bytes()).into(),
    );
    assert_eq!(
        world.night("--source file --input gs://in/day/", 0)["evaluations"],
        5
    );
}

#[test]
fn other_frameworks_traces_are_read_by_their_conventions() {
    let folder = std::env::var("AF_SAMPLE_DATA")
        .map_or_else(|_| project("../shared/data"), Into::into)
        .join("other-frameworks");
    let Ok(expected) = std::fs::read_to_string(folder.join("expected.jsonl")) else {
        return skipped("there is no sample data");
    };
    let (world, mut misread) = (World::with_sessions(0), Vec::new());
    for wanted in expected
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
    {
        std::fs::copy(
            folder.join(format!("{}.json", text(&wanted["name"]))),
            world.path("trace.json"),
        )
        .unwrap();
        let turn = world.run("inspect --input trace.json --json").json(0)["turns"][0].take();
        let evidence: String = turn["evidence"]
            .as_array()
            .unwrap()
            .iter()
            .map(|evidence| text(&evidence["text"]))
            .collect();
        for (key, found) in [
            ("user", turn["user"].as_str()),
            ("answer", turn["answer"]["delivered"].as_str()),
            ("tool", Some(&*evidence).filter(|all| !all.is_empty())),
        ] {
            let fits = match (wanted[key].as_str(), found) {
                (Some(wanted), Some(found)) => {
                    found.contains(wanted) && (key == "tool" || !found.starts_with(['{', '[']))
                }
                (wanted, found) => wanted == found,
            };
            misread
                .extend((!fits).then(|| {
                    format!("{} {key}: {:.200}", wanted["name"], found.unwrap_or("none"))
                }));
        }
    }
    assert_eq!(misread, [""; 0]);
}

#[test]
fn init_writes_a_configuration_that_works_and_replaces_nothing() {
    let world = World::with_sessions(1);
    assert_eq!(
        world.run("init --json").json(0)["kept"],
        json!(["configs/judge/agents.yaml"])
    );
    assert_eq!(world.night("", 0)["agent_id"], "billing");
    assert_says(
        &world.run("completions bash").exits(0).stdout,
        &["run-agents", "--older-than"],
    );
}
