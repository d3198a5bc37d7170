//! Files as a source, and the commands that a newcomer meets first.

use af_standins::days::{Shape, seeded_day};
use af_standins::langfuse::Version;
use serde_json::{Value, json};

use crate::deployment::start_gcs;
use crate::world::*;

/// Each key of Langfuse's API, with its name in an export to blob storage.
const BLOB_COLUMNS: [(&str, &str); 12] = [
    ("id", "id"),
    ("traceId", "trace_id"),
    ("timestamp", "timestamp"),
    ("startTime", "start_time"),
    ("name", "name"),
    ("type", "type"),
    ("level", "level"),
    ("sessionId", "session_id"),
    ("parentObservationId", "parent_observation_id"),
    ("input", "input"),
    ("output", "output"),
    ("metadata", "metadata"),
];

/// Writes rows as blob storage gets them: gzipped CSV, with JSON as text and times with no zone.
fn as_blob_export(rows: &[Value]) -> Vec<u8> {
    let mut columns = BLOB_COLUMNS.to_vec();
    columns.retain(|(key, _)| rows.iter().any(|row| row.get(key).is_some()));
    let mut csv = csv::Writer::from_writer(Vec::new());
    let header = columns.iter().map(|(_, name)| name);
    csv.write_record(header).unwrap();
    for row in rows {
        let cells = columns.iter().map(|(key, name)| blob_cell(name, &row[key]));
        csv.write_record(cells).unwrap();
    }
    gzip(&csv.into_inner().unwrap())
}

fn blob_cell(column: &str, value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(time) if column.contains("time") => time.replace('T', " ").replace('Z', ""),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

#[test]
fn exports_give_the_rows_that_the_server_gives() {
    for shape in [Shape::Generic, Shape::Compact] {
        let day = seeded_day(1, DAY, "billing", 6, shape);
        let world = World::new(Version::V3, day.clone());
        let wanted = world.lines(&world.night("--trial", 0));

        let with_bom = format!("\u{feff}{}", json!(day.traces));
        world.write("page/traces.json", &with_bom);
        let with_blank_lines: String = day
            .observations
            .iter()
            .map(|row| format!("{row}\r\n\r\n"))
            .collect();
        world.write("page/observations.jsonl", &with_blank_lines);

        world.write("blob/manifests/1.json", r#"{"version": 1}"#);
        for (name, rows) in [
            ("traces", &day.traces),
            ("observations", &day.observations),
            ("overlap", &day.observations),
        ] {
            let path = world.path(&format!("blob/{name}.csv.gz"));
            std::fs::write(path, as_blob_export(rows)).unwrap();
        }

        for folder in ["page", "blob"] {
            let report = world.night(&format!("--trial --source file --input {folder}"), 0);
            assert_eq!(world.lines(&report), wanted, "{folder}");
        }
    }
}

#[test]
fn a_newcomer_judges_chat_messages_in_one_command() {
    let mut world = World::with_sessions(0);
    let messages = [
        message("system", "rules"),
        message("user", "oi"),
        message("tool", "9"),
        message("assistant", "olá"),
        message("user", "e?"),
        message("assistant", "só"),
    ];
    let image = "data:image/png;base64,AAAA";
    let rows = [
        json!({"messages": messages}),
        json!({"session_id": "b", "role": "user", "content": image}),
        json!({"session_id": "b", "role": "assistant", "content": image}),
    ];
    world.write("chats.jsonl", &to_lines(&rows));
    world.unset("LANGFUSE_HOST");
    let report = world.run("run --input chats.jsonl --json").json(0);
    assert_eq!(report["evaluations"], 3);
    assert_eq!(report["summary"]["sessions"], 2);
    assert_says(
        &world.prompt_for("oi"),
        &["<tool_result>tool: 9</tool_result>\n<agent>olá</agent>"],
    );
    assert_says(&world.prompt_for("[image]"), &["<agent>[image]</agent>"]);

    assert_says(
        &world.stdout("inspect --input chats.jsonl"),
        &[
            "the turn is from the chat's messages",
            &world.prompt_for("e?"),
        ],
    );
    assert_eq!(world.llm.calls().len(), 5);
}

/// Judges a file that must be refused, and returns the error.
#[track_caller]
fn refusal_of(world: &World, content: &str) -> String {
    world.write("bad.json", content);
    let report = world.run("run --input bad.json --json").json(1);
    text(&report["error"]).to_owned()
}

#[test]
fn a_broken_file_is_refused_by_its_row() {
    let world = World::with_sessions(0);
    let chat = one_turn_chat("a").to_string();
    let cut_short = format!("{chat}\n{{\"messages\": [");
    let unknown_role = chat.replace("user", "caller");
    for (content, phrase) in [
        (cut_short.as_str(), "row 2: it is not whole JSON"),
        (
            "id,timestamp\nt,yesterday",
            "row 1: its timestamp is not a time",
        ),
        (&unknown_role, "row 1: it has a `role` that is not known"),
        (
            "role,content\nuser,oi, tudo bem",
            "row 1: it has 3 cells, and the header has 2",
        ),
        (
            "role,content,\nuser,oi, tudo bem",
            "row 1: it has 3 cells, and the header has 2",
        ),
        (
            "role,content\nuser,oi\nai,\"ok\nuser,e?",
            "row 2: a quote is never closed",
        ),
        (
            "session,role,content\na,user,oi\n,ai,ok",
            "row 2: its session id is empty",
        ),
        (
            "ticket,role,content\n7,user,oi",
            "row 1: it has no `session_id`",
        ),
    ] {
        assert_says(&refusal_of(&world, content), &[phrase, "bad.json"]);
    }

    let unknown_keys = r#"{"messages": [{"who": "me", "what": "oi"}]}"#;
    let too_deep = format!("{{\"a\": {}", "[".repeat(100_000));
    for (content, phrase) in [
        (unknown_keys, "the keys {who, what}"),
        ("[]", "no trace, observation or chat"),
        (&too_deep, "not whole JSON"),
    ] {
        assert_says(&refusal_of(&world, content), &[phrase]);
    }
}

/// The words that one format has for the parts of a chat.
struct Spelling {
    messages: &'static str,
    role: &'static str,
    content: &'static str,
    customer: &'static str,
    agent: &'static str,
}

impl Spelling {
    /// Returns a chat in which the agent speaks first, and answers one question in two messages.
    fn chat(&self) -> String {
        let said = [
            (self.agent, "hello"),
            (self.customer, "q1"),
            (self.agent, "a1"),
            (self.agent, "more?"),
            (self.customer, "q2"),
            (self.agent, "a2"),
        ];
        let messages = said.map(|(who, what)| json!({self.role: who, self.content: what}));
        json!({"id": "s", self.messages: messages}).to_string()
    }
}

#[test]
fn chats_read_alike_in_every_spelling_and_order() {
    let world = World::with_sessions(0);
    let capitalised = Spelling {
        messages: "Messages",
        role: "Role",
        content: "Content",
        customer: "User",
        agent: "Assistant",
    };
    let share_gpt = Spelling {
        messages: "conversations",
        role: "from",
        content: "value",
        customer: "human",
        agent: "gpt",
    };
    let help_desk = Spelling {
        messages: "messages",
        role: "sender",
        content: "message",
        customer: "customer",
        agent: "bot",
    };
    let written_twice = format!("{0}\n{0}", help_desk.chat());
    let newest_first = "role|text|created_at\n\
        ai|a2|2026-08-13 10:01\n\
        user|q2|2026-08-13 10:01\n\
        ai|more?|2026-08-13 10:00\n\
        ai|a1|2026-08-13 10:00\n\
        user|q1|2026-08-13 10:00";
    let traces_with_scores = "id,timestamp,input,output,sessionId,Role,Output\n\
        1,2026-08-13 10:00,q1,\"a1\nmore?\",s,1,1\n\
        2,2100-01-01,q2,a2,s,1,1";
    for content in [
        &capitalised.chat(),
        &share_gpt.chat(),
        &written_twice,
        newest_first,
        traces_with_scores,
    ] {
        world.write("chat", content);
        let inspected = world.run("inspect --input chat --json").json(0);
        let read: Vec<_> = array(&inspected["turns"])
            .iter()
            .map(|turn| [text(&turn["user"]), text(&turn["answer"]["delivered"])])
            .collect();
        assert_eq!(read, [["q1", "a1\nmore?"], ["q2", "a2"]], "{content}");
    }
}

fn ten_chats() -> Vec<Value> {
    let chat = |n| json!({"messages": [message("user", format!("ask {n}")), message("ai", "ok")]});
    (0..10).map(chat).collect()
}

/// Runs a command on the ten chats, of which the judge scores the first before its quota is spent.
/// Returns the command's JSON, and leaves the judge working again.
fn fail_after_first_chat(world: &mut World, command: &str) -> Value {
    world.write("chats.jsonl", &to_lines(&ten_chats()));
    world.llm.script(|call| (call.number > 2).then(quota_spent));
    world.set("LLM_MAX_CONCURRENCY", "1");
    let failed = world.run(&format!("{command} --input chats.jsonl --json"));
    world.llm.script(|_| None);
    world.llm.clear_calls();
    failed.json(1)
}

#[test]
fn a_manual_run_goes_on_and_can_be_purged() {
    let mut world = World::with_sessions(0);
    let failed = fail_after_first_chat(&mut world, "run");
    let resumed = world.run("run --input chats.jsonl --json").json(0);
    assert_eq!(resumed["run_id"], failed["run_id"]);
    assert_eq!(world.llm.calls().len(), 20 - 2);
    world.run("purge --older-than 0").exits(0);
    assert_eq!(world.sql("SELECT COUNT(RAW_JSON) FROM @ITEM"), ["0"]);
}

#[test]
fn a_manual_run_whose_file_has_changed_is_not_resumed() {
    let mut world = World::with_sessions(0);
    fail_after_first_chat(&mut world, "run");
    world.write("chats.jsonl", &to_lines(&ten_chats()[3..]));
    let report = world.run("run --input chats.jsonl --json").json(0);
    assert_eq!(report["total_items"], 7);
}

#[test]
fn tonights_source_is_never_taken_for_an_earlier_days() {
    let mut world = World::with_sessions(0);
    let earlier = (chrono::Utc::now() - chrono::Days::new(4)).date_naive();
    let earlier_night = format!("run-agents --date {earlier}");
    let failed = fail_after_first_chat(&mut world, &earlier_night);

    world.write("tonight.jsonl", &to_lines(&ten_chats()[..1]));
    for tonight in [
        "run-agents --json --input tonight.jsonl",
        "run-agents --json",
    ] {
        assert_eq!(array(&world.run(tonight).json(0)).len(), 1);
    }
    let resumed = world
        .run(&format!("{earlier_night} --input chats.jsonl --json"))
        .json(0);
    assert_eq!(resumed[0]["run_id"], failed[0]["run_id"]);
    assert_eq!(resumed[0]["evaluations"], 10);
}

#[test]
fn a_night_on_one_message_a_row_is_resumed_by_another_process() {
    let mut world = World::with_sessions(0);
    let mut table = "Chats, by day\r\n\r\nSession ID;Role;Content\r\n".to_owned();
    for n in 0..20 {
        table += &format!("s{n};Cliente ;ask {n}\r\n s{n}; assistant;ok\r\n;;\r\n");
    }
    world.write("chats.csv", &table);
    let options = "--source file --input chats.csv";
    world.llm.script(|_| Some(quota_spent()));
    world.set("BATCH_SIZE", "1").night(options, 1);

    world.llm.script(|_| None);
    let mark_unfetched = "UPDATE AGENTFW_EVALUATION_ITEM SET SESSION_KEY = NULL";
    world.open_ledger().execute(mark_unfetched, []).unwrap();
    assert_eq!(world.night(options, 0)["evaluations"], 20);
}

#[test]
fn a_chats_time_puts_it_in_its_local_day_however_it_is_written() {
    let mut world = World::with_sessions(0);
    let gcs = start_gcs(&mut world);
    let inside = [
        json!("2026-08-13"),
        json!("2026/08/13 00:30"),
        json!("2026-08-14T02:59:59Z"),
        json!(1_786_626_000),
        json!(1_786_626_000_123_u64),
    ];
    let outside = [json!("2026-08-12 23:59:59"), json!("2026-08-14 00:00")];
    let messages = [message("user", "oi"), message("assistant", "ok")];
    let mut chats = String::new();
    for time in inside.iter().chain(&outside) {
        chats += &format!("{}\n", json!({"timestamp": time, "messages": messages}));
    }
    let name = "in/day/chats.jsonl.gz".to_owned();
    let packed = gzip(chats.as_bytes());
    gcs.buckets().objects.insert(name, packed.into());
    let report = world.night("--source file --input gs://in/day/", 0);
    assert_eq!(report["evaluations"], 5);
}

#[test]
fn init_writes_a_configuration_that_works_and_replaces_nothing() {
    let world = World::with_sessions(1);
    let initialised = world.run("init --json").json(0);
    assert_eq!(initialised["kept"], json!(["configs/judge/agents.yaml"]));
    assert_eq!(world.night("", 0)["agent_id"], "billing");
    assert_says(
        &world.stdout("completions bash"),
        &["run-agents", "--older-than"],
    );
}
