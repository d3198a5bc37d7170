//! A night on generic traces: the file, the sample, the prompts, and what is left out.

mod failures;

use af_standins::days::GenericTurn;
use af_standins::langfuse::{Data, Version};
use af_standins::llm;
use chrono::{DateTime, NaiveTime, TimeDelta, Utc};
use serde_json::{Value, json};

use crate::world::*;

const NOON: &str = "13T12:00:00.000";
const AFTERNOON: &str = "13T13:00:00.000";

/// The file of the varied day, spelled out so that its quotes and separators are tested too.
const VARIED_FILE: &str = concat!(
    r#""judgeScore"|;"accuracyScore"|;"alucinationScore"|;"promptLength"|;"loop"|;"#,
    r#""inferredCsiScore"|;"resolution"|;"conversationPrecision"|;"#,
    r#""uraCallId"|;"channelId"|;"sessionId"|;"messageId"
"0.80"|;"0.90"|;"0.10"|;"2"|;"0"|;"0.75"|;"1"|;"1"|;""|;""|;"5511999990000"|;"b1"
"0.80"|;"0.90"|;"0.10"|;"12"|;"2"|;"0.75"|;"1"|;"1"|;"77"|;"voice"|;"a"|;"m""1"
"0.80"|;"0.90"|;"0.10"|;"17"|;"2"|;"0.75"|;"1"|;"1"|;""|;""|;"a"|;"a2"
"0.80"|;"0.90"|;"0.10"|;"107"|;"2"|;"0.75"|;"1"|;"1"|;""|;""|;"a"|;"a3"
"0.80"|;"0.90"|;"0.10"|;"2"|;"0"|;"0.75"|;"1"|;"1"|;""|;""|;"c"|;"c1"
"0.80"|;"0.90"|;"0.10"|;"2"|;"0"|;"0.75"|;"1"|;"1"|;"call-d"|;""|;"d"|;"d1"
"0.80"|;"0.90"|;"0.10"|;"37"|;"0"|;"0.75"|;"1"|;"1"|;""|;""|;"e"|;"e1"
"TOTAL"|;"7"
"#
);

/// Returns a turn of the agent `contas`. `clock` is a day of August 2026 and a time in UTC.
fn turn(id: &str, clock: &str, user: impl Into<Value>, answer: impl Into<Value>) -> GenericTurn {
    GenericTurn::new(id, &format!("2026-08-{clock}Z"), user, answer).meta("agent_id", "contas")
}

fn build(turns: impl IntoIterator<Item = GenericTurn>) -> Data {
    turns.into_iter().map(GenericTurn::build).collect()
}

/// Returns turns that give a message, a session and an id in every way there is.
fn varied_turns() -> Data {
    let faq = json!({"type": "RETRIEVER", "name": "faq", "output": "Multa de 2%"});
    let chat = json!([
        message("user", "old"),
        message("assistant", "x"),
        message("user", "E a multa?")
    ]);
    let late_tool = json!({
        "type": "TOOL",
        "name": "late",
        "output": "after midnight",
        "startTime": "2026-08-14T03:00:04.000Z",
    });
    let business_context = json!({"session_key": "d", "interaction_key": "call-d"});
    let generation = json!({
        "type": "GENERATION",
        "metadata": {"agent_id": "contas"},
        "input": [message("user", "só aqui")],
        "output": message("assistant", "ok"),
    });
    build([
        turn("a1", "13T03:00:00.000", "Olá, fatura?", "R$ 9,90")
            .session("a")
            .meta("intent", "bill")
            .meta("channel", "voice")
            .meta("message_id", "m\"1")
            .meta("ura_call_id", 77)
            .tool("bill", json!({"total": 9.9}))
            .observation(faq),
        turn(
            "a2",
            NOON,
            json!({"text": "Vence?"}),
            json!({"text": "Dia 5"}),
        )
        .session("a")
        .meta("intent", "bill"),
        turn("a3", "14T02:59:59.999", chat, message("assistant", "2%"))
            .session("a")
            .observation(late_tool),
        turn("b1", AFTERNOON, 42, "?").meta("session_id", 5511999990000_u64),
        turn("c1", AFTERNOON, "oi", "olá")
            .observation(json!({"metadata": {"conversation_key": "c"}})),
        turn("d1", AFTERNOON, "oi", "olá").meta("business_context", business_context),
        turn("e1", AFTERNOON, Value::Null, Value::Null)
            .session("e")
            .observation(generation),
        turn("e2", "13T13:00:01.000", "sem resposta", Value::Null).session("e"),
    ])
}

/// Returns every kind of trace that is not one of the agent's turns on that day.
fn traces_to_leave_out() -> Data {
    let trace = |id| turn(id, AFTERNOON, "x", "y");
    build([
        turn("yesterday", "13T02:59:59.999", "x", "y")
            .session("a")
            .observation(json!({"startTime": "2026-08-13T03:00:02.000Z"})),
        turn("tomorrow", "14T03:00:00.000", "x", "y").session("a"),
        trace("no-session"),
        trace("other").session("o").meta("agent_id", "sales"),
        trace("health").session("h").name("GET /health"),
        trace("audit").session("h").name("judge-job-billing"),
        trace("internal")
            .session("h")
            .environment("langfuse-llm-as-a-judge"),
        turn("cron", AFTERNOON, Value::Null, Value::Null).session("h"),
    ])
}

fn varied_day() -> Data {
    Data::from_iter([varied_turns(), traces_to_leave_out()])
}

#[test]
fn the_whole_file_is_the_same_from_both_versions() {
    for version in VERSIONS {
        let world = World::new(version, varied_day());
        world.agents(
            "[{agentId: billing, langfuse_agent_aliases: [contas], gcs_prefix: raw/contas}]",
        );
        let report = world.night("", 0);
        assert_eq!(world.file(&report), VARIED_FILE, "{version:?}");
        assert_eq!(
            report["collection"],
            varied_collection(&world),
            "{version:?}"
        );
        assert_varied_totals(&report);
        assert_one_file_named_in_local_time(&world, &report);
        assert_varied_prompts(&world);
        assert_eq!(world.files(".af-evaluator/work"), [""; 0]);
        assert_one_audit_trace(&world, &report);
    }
}

fn varied_collection(world: &World) -> Value {
    json!({
        "profile": "generic",
        "trace_link": format!("{}/project/stand-in/traces/", world.langfuse.url()),
        "traces_read": 14,
        "turns": 8,
        "native_sessions_read": 2,
        "metadata_sessions_recovered": 3,
        "traces_without_session": 1,
        "excluded": {
            "audit_trace": 1,
            "internal_environment": 1,
            "health_check": 1,
            "no_customer_message": 1,
            "other_agent": 1,
        },
        "agents_seen": {"contas": 9, "sales": 1},
    })
}

fn assert_varied_totals(report: &Value) {
    assert_eq!(report["status"], "COMPLETED");
    assert_eq!(report["total_items"], 8);
    assert_eq!(report["completed_items"], 8);
    assert_eq!(report["failed_items"], 0);
    assert_eq!(report["evaluations"], 7);
    assert_eq!(report["avg_score"], 0.8);
    assert_eq!(report["uploaded_to"], Value::Null);
    assert_eq!(report["summary"]["zero_filled_rows"], 0);
}

fn assert_one_file_named_in_local_time(world: &World, report: &Value) {
    let files = world.files("output");
    assert_eq!(files.len(), 1);
    let pattern = "raw/contas/AGENTE_billing_LLM_JUDGE_20260814_%H%M%S.TXT.GZ";
    let named = NaiveTime::parse_from_str(&files[0], pattern).unwrap();
    let started: DateTime<Utc> = text(&report["created_at"]).parse().unwrap();
    let gap = (started - TimeDelta::hours(3)).time() - named;
    assert!(
        gap.num_seconds().rem_euclid(86_400) < 600,
        "the name is in São Paulo time"
    );
}

fn assert_varied_prompts(world: &World) {
    let evidence_and_answer = "<tool_result>bill: {\"total\":9.9}</tool_result>\n\
        <retrieved_text>faq: Multa de 2%</retrieved_text>\n\
        <agent>R$ 9,90";
    assert_says(&world.prompt_for("Olá, fatura?"), &[evidence_and_answer]);
    assert_says(
        &world.prompt_for("E a multa?"),
        &["<agent>Dia 5</agent>", "late: after midnight"],
    );
    assert_eq!(world.llm.calls().len(), 7 + 5);
}

fn assert_one_audit_trace(world: &World, report: &Value) {
    let written = world.langfuse.written();
    assert_eq!(written.len(), 1);
    let audit = &written[0];
    assert_eq!(audit.name, "judge-job-billing");
    assert_eq!(audit.environment, "llm-judge");
    assert_eq!(audit.statuses, ["created", "completed"]);
    assert_eq!(audit.output["summary"], report["summary"]);
}

fn generation(prompt: &str, output: &str) -> Value {
    json!({"type": "GENERATION", "input": [message("user", prompt)], "output": output})
}

/// Returns a turn whose model wrote `draft`, and whose trace has this output.
fn drafted_turn(id: &str, output: Value) -> GenericTurn {
    turn(id, NOON, "oi", output)
        .session(id)
        .observation(generation("oi", "draft"))
}

#[test]
fn a_generation_is_the_answer_only_if_nothing_says_otherwise() {
    let grader = generation("Grade the reply to: oi", "{\"score\": 1}");
    let guardrail = json!({"type": "GUARDRAIL", "level": "ERROR"});
    let data = build([
        drafted_turn("a-graded", Value::Null).observation(grader),
        drafted_turn("b-guarded", Value::Null).observation(guardrail),
        drafted_turn("c-withheld", json!({"blocked": true})),
        drafted_turn("d-plain", json!("final")),
    ]);
    let world = World::new(Version::V3, data);
    world.night("", 0);
    let answers = world.sql(
        "SELECT COALESCE(SKIP_REASON, RAW_JSON ->> '$.answer.delivered')
        FROM @ITEM ORDER BY TRACE_ID",
    );
    assert_eq!(
        answers,
        ["draft", "output_blocked", "answer_not_found", "final"]
    );
}

/// Returns the nth turn of the session `s`.
fn nth_turn(n: u32, user: &str, answer: impl Into<Value>) -> GenericTurn {
    let clock = format!("13T12:00:0{n}.000");
    turn(&format!("t{n}"), &clock, user, answer).session("s")
}

#[test]
fn layout_v1_has_its_own_name_numbers_and_loop() {
    let tokens = json!({"type": "GENERATION", "usageDetails": {"input": 732}});
    let data = build([
        nth_turn(1, "Não", "ok").observation(tokens),
        nth_turn(2, "Não", "ok").meta("input_size", 41),
        nth_turn(3, "Não", "ok"),
    ]);
    let mut world = World::new(Version::V4, data);
    let report = world.set("EXPORT_LAYOUT", "v1").night("", 0);
    assert_eq!(
        report["output_file"],
        "output/billing/AGENTE_billing_LLM_JUDGE_20260814.TXT.GZ"
    );
    let rows = [
        "0.8,0.9,0.1,732,0,0.75,1,1,,,s,t1",
        "0.8,0.9,0.1,41,0,0.75,1,1,,,s,t2",
        "0.8,0.9,0.1,5,1,0.75,1,1,,,s,t3",
        "TOTAL,3",
    ];
    assert_eq!(world.lines(&report), rows);
}

#[test]
fn only_the_sampled_sessions_are_fetched_and_judged() {
    let mut world = World::with_sessions(10);
    world.agents("[{agentId: billing, percentage: 0.25}]");
    let report = world.set("BATCH_SIZE", "3").night("", 0);
    let sampled = [0, 2, 4];
    let mut expected = vec![HEADER.to_owned()];
    for n in sampled {
        for part in ["a", "b"] {
            expected.push(format!(
                "0.80,0.90,0.10,6,0,0.75,1,1,,,s{n},{DAY}-{n}{part}"
            ));
        }
    }
    expected.push("TOTAL,6".to_owned());
    assert_eq!(world.lines(&report), expected);

    let requests = world.langfuse.requests();
    let filters: String = requests
        .iter()
        .filter_map(|request| request.param("filter"))
        .collect();
    for n in 0..10 {
        let was_fetched = filters.contains(&format!("-{n}a"));
        assert_eq!(was_fetched, sampled.contains(&n), "s{n}");
    }
}

#[test]
fn a_turn_is_shown_its_earlier_turns_up_to_the_limit() {
    let turns = (1..=5).map(|n| nth_turn(n, &format!("q{n}"), "a"));
    let mut world = World::new(Version::V3, build(turns));
    world.set("CONTEXT_TURN_LIMIT", "2").night("", 0);
    let prompt = world.prompt_for("q4");
    assert_says(&prompt, &["q2", "q3"]);
    assert_omits(&prompt, &["q1", "q5"]);
}

#[test]
fn personal_data_is_in_no_prompt_file_or_log() {
    let cpf = "529.982.247-25";
    let bare_cpf = "52998224725";
    let phone = "5511976543210";
    let email = "cliente@example.com";
    let card = "4111 1111 1111 1111";
    let secrets = [cpf, bare_cpf, phone, email, card];
    let question = format!("CPF {cpf}, cartão {card}");
    let lookup = json!({"doc": bare_cpf, "phone": phone, "total": 249.9});
    let turn = turn("t", NOON, question, format!("Enviei para {email}"))
        .session("session-id")
        .meta("msisdn", phone)
        .meta("message_id", "message-id")
        .tool("lookup", lookup);
    let mut world = World::new(Version::V3, turn.build());

    // A run that fails keeps its handoff, so that can be searched too.
    world.set("LLM_API_KEY", "wrong");
    let failed = world.run(&format!("run-agents --date {DAY}"));
    assert_eq!(world.files(".af-evaluator/work").len(), 3);
    assert_omits(&failed.output(), &secrets);
    for secret in secrets {
        assert!(!world.has_stored(secret), "{secret} is stored");
    }

    world.llm.clear_calls();
    let report = world.set("LLM_API_KEY", llm::API_KEY).night("", 0);
    let prompt = world.prompt_for("CPF [CPF_1], cartão [CARD_1]");
    assert_says(
        &prompt,
        &[
            r#"{"doc":"[CPF_1]","phone":"[PHONE_1]","total":249.9}"#,
            "Enviei para [EMAIL_1]",
        ],
    );
    assert_omits(&prompt, &["session-id", "message-id"]);
    assert_says(
        &world.lines(&report)[1],
        &[",46,", "message-id,,session-id,message-id"],
    );

    world.llm.clear_calls();
    world.set("MASK_PII", "false").night("--force", 0);
    assert_says(&world.llm.calls()[0].user(), &secrets);
}

#[test]
fn an_upload_goes_through_a_local_copy_and_every_event_is_recorded() {
    let mut world = World::with_sessions(1);
    let url = format!("file://{}", world.path("bucket").display());
    world
        .set("EXPORT_URL", &url)
        .set("ENABLE_GCS_UPLOAD", "false");
    let report = world.night("", 0);
    let uploaded = &world.files("bucket")[0];
    assert_eq!(report["uploaded_to"], format!("{url}/{uploaded}"));
    assert_eq!(world.lines(&report).len(), 4);
    assert_eq!(world.files("output").len(), 0);
    assert_eq!(
        world.events(&report).join(" "),
        "RUN_CREATED LANGFUSE_JOB_AUDIT COLLECTING COLLECTED SAMPLED ITEMS_INSERTED \
         BATCH_STARTED ITEM_COMPLETED SESSION_JUDGE_COMPLETED COMPLETED \
         EXPORTED GCS_UPLOADED LOCAL_FILE_DELETED LANGFUSE_JOB_AUDIT"
    );
}
