//! A night on generic traces: the file, the sample, the prompts, and what is left out.

use af_standins::days::GenericTurn;
use af_standins::langfuse::{Data, Version};
use serde_json::json;

use crate::world::*;

fn turn(
    id: &str,
    clock: &str,
    user: impl Into<serde_json::Value>,
    answer: impl Into<serde_json::Value>,
) -> GenericTurn {
    GenericTurn::new(id, &format!("2026-08-{clock}Z"), user, answer).meta("agent_id", "contas")
}

/// Every way of giving a message, a session and an id, and every kind of trace that is not a turn.
fn varied_day() -> Data {
    let chat = json!([{"role": "user", "content": "old"}, {"role": "assistant", "content": "x"}, {"role": "user", "content": "E a multa?"}]);
    let model = json!({"type": "GENERATION", "metadata": {"agent_id": "contas"}, "input": [{"role": "user", "content": "só aqui"}], "output": {"role": "assistant", "content": "ok"}});
    [
        turn("a1", "13T03:00:00.000", "Olá, fatura?", "R$ 9,90")
            .session("a")
            .meta("intent", "bill")
            .meta("channel", "voice")
            .meta("message_id", "m\"1")
            .meta("ura_call_id", 77)
            .tool("bill", json!({"total": 9.9}))
            .observation(json!({"type": "RETRIEVER", "name": "faq", "output": "Multa de 2%"})),
        turn("a2", "13T12:00:00.000", json!({"text": "Vence?"}), json!({"text": "Dia 5"})).session("a").meta("intent", "bill"),
        turn("a3", "14T02:59:59.999", chat, json!({"role": "assistant", "content": "2%"}))
            .session("a")
            .observation(json!({"type": "TOOL", "name": "late", "output": "after midnight", "startTime": "2026-08-14T03:00:04.000Z"})),
        turn("b1", "13T13:00:00.000", 42, "?").meta("session_id", 5511999990000_u64),
        turn("c1", "13T13:00:00.000", "oi", "olá").observation(json!({"metadata": {"conversation_key": "c"}})),
        turn("d1", "13T13:00:00.000", "oi", "olá").meta("business_context", json!({"session_key": "d", "interaction_key": "call-d"})),
        turn("e1", "13T13:00:00.000", json!(null), json!(null)).session("e").observation(model),
        turn("e2", "13T13:00:01.000", "sem resposta", json!(null)).session("e"),
        turn("yesterday", "13T02:59:59.999", "x", "y").session("a").observation(json!({"startTime": "2026-08-13T03:00:02.000Z"})),
        turn("tomorrow", "14T03:00:00.000", "x", "y").session("a"),
        turn("no-session", "13T13:00:00.000", "x", "y"),
        turn("other", "13T13:00:00.000", "x", "y").session("o").meta("agent_id", "sales"),
        turn("health", "13T13:00:00.000", "x", "y").session("h").name("GET /health"),
        turn("audit", "13T13:00:00.000", "x", "y").session("h").name("judge-job-billing"),
        turn("internal", "13T13:00:00.000", "x", "y").session("h").environment("langfuse-llm-as-a-judge"),
        turn("cron", "13T13:00:00.000", json!(null), json!(null)).session("h"),
    ]
    .into_iter()
    .map(GenericTurn::build)
    .collect()
}

#[test]
fn the_whole_file_is_the_same_from_both_versions() {
    for version in VERSIONS {
        let world = World::new(version, varied_day());
        world.agents(
            "[{agentId: billing, langfuse_agent_aliases: [contas], gcs_prefix: raw/contas}]",
        );
        let report = world.night("", 0);
        assert_eq!(
            world.file(&report),
            r#""judgeScore"|;"accuracyScore"|;"alucinationScore"|;"promptLength"|;"loop"|;"inferredCsiScore"|;"resolution"|;"conversationPrecision"|;"uraCallId"|;"channelId"|;"sessionId"|;"messageId"
"0.80"|;"0.90"|;"0.10"|;"2"|;"0"|;"0.75"|;"1"|;"1"|;""|;""|;"5511999990000"|;"b1"
"0.80"|;"0.90"|;"0.10"|;"12"|;"2"|;"0.75"|;"1"|;"1"|;"77"|;"voice"|;"a"|;"m""1"
"0.80"|;"0.90"|;"0.10"|;"17"|;"2"|;"0.75"|;"1"|;"1"|;""|;""|;"a"|;"a2"
"0.80"|;"0.90"|;"0.10"|;"107"|;"2"|;"0.75"|;"1"|;"1"|;""|;""|;"a"|;"a3"
"0.80"|;"0.90"|;"0.10"|;"2"|;"0"|;"0.75"|;"1"|;"1"|;""|;""|;"c"|;"c1"
"0.80"|;"0.90"|;"0.10"|;"2"|;"0"|;"0.75"|;"1"|;"1"|;"call-d"|;""|;"d"|;"d1"
"0.80"|;"0.90"|;"0.10"|;"37"|;"0"|;"0.75"|;"1"|;"1"|;""|;""|;"e"|;"e1"
"0.00"|;"0.00"|;"0.00"|;"12"|;"0"|;"0.75"|;"1"|;"1"|;""|;""|;"e"|;"e2"
"TOTAL"|;"8"
"#,
            "{version:?}"
        );
        assert_eq!(
            report["collection"],
            json!({
                "profile": "generic",
                "trace_link": format!("{}/trace/", world.langfuse.url()),
                "traces_read": 14,
                "turns": 8,
                "native_sessions_read": 2,
                "metadata_sessions_recovered": 3,
                "traces_without_session": 1,
                "excluded": {"audit_trace": 1, "internal_environment": 1, "health_check": 1, "no_customer_message": 1, "other_agent": 1},
                "agents_seen": {"contas": 9, "sales": 1},
            }),
            "{version:?}"
        );
        let totals = [
            "status",
            "total_items",
            "completed_items",
            "failed_items",
            "evaluations",
            "avg_score",
            "uploaded_to",
        ];
        assert_eq!(
            json!(totals.map(|key| &report[key])),
            json!(["COMPLETED", 8, 8, 0, 7, 0.8, null])
        );
        assert_eq!(report["summary"]["zero_filled_rows"], 1);

        let [file] = &world.files("output")[..] else {
            panic!("one file")
        };
        let clock = file
            .strip_prefix("raw/contas/AGENTE_billing_LLM_JUDGE_20260814_")
            .unwrap();
        let started: chrono::DateTime<chrono::Utc> = text(&report["created_at"]).parse().unwrap();
        let named = chrono::NaiveTime::parse_from_str(clock, "%H%M%S.TXT.GZ").unwrap();
        let gap = (started - chrono::TimeDelta::hours(3)).time() - named;
        assert!(
            gap.num_seconds().rem_euclid(86_400) < 600,
            "the name is in São Paulo time"
        );

        let first = "<tool_result>bill: {\"total\":9.9}</tool_result>\n<retrieved_text>faq: Multa de 2%</retrieved_text>\n<agent>R$ 9,90";
        assert_says(&world.prompt_for("Olá, fatura?"), &[first]);
        assert_says(
            &world.prompt_for("E a multa?"),
            &["<agent>Dia 5</agent>", "late: after midnight"],
        );
        assert_eq!(world.llm.calls().len(), 7 + 5);
        assert_eq!(world.files(".af-evaluator/work"), [""; 0]);

        let [audit] = &world.langfuse.written()[..] else {
            panic!("one audit trace")
        };
        assert_eq!(
            (&*audit.name, &*audit.environment),
            ("judge-job-billing", "llm-judge")
        );
        assert_eq!(audit.statuses, ["created", "completed"]);
        assert_eq!(audit.output["summary"], report["summary"]);
    }
}

#[test]
fn a_generation_is_the_answer_only_if_nothing_says_otherwise() {
    let generation = |asked: &str, wrote: &str| json!({"type": "GENERATION", "input": [{"role": "user", "content": asked}], "output": wrote});
    let silent = |id: &str, output| {
        turn(id, "13T12:00:00.000", "oi", output)
            .session(id)
            .observation(generation("oi", "draft"))
    };
    let data = [
        silent("a-graded", json!(null))
            .observation(generation("Grade the reply to: oi", "{\"score\": 1}")),
        silent("b-guarded", json!(null))
            .observation(json!({"type": "GUARDRAIL", "level": "ERROR"})),
        silent("c-withheld", json!({"blocked": true})),
        silent("d-plain", json!("final")),
    ];
    let world = World::new(
        Version::V3,
        data.into_iter().map(GenericTurn::build).collect(),
    );
    world.night("", 0);
    let answers = world
        .sql("SELECT COALESCE(SKIP_REASON, RAW_JSON ->> '$.answer.delivered') FROM @ITEM ORDER BY TRACE_ID");
    assert_eq!(
        answers,
        ["draft", "output_blocked", "answer_not_found", "final"]
    );
}

#[test]
fn layout_v1_has_its_own_name_numbers_and_loop() {
    let again =
        |n: u32| turn(&format!("t{n}"), &format!("13T12:00:0{n}.000"), "Não", "ok").session("s");
    let tokens = json!({"type": "GENERATION", "usageDetails": {"input": 732}});
    let data = [
        again(1).observation(tokens),
        again(2).meta("input_size", 41),
        again(3),
    ];
    let mut world = World::new(
        Version::V4,
        data.into_iter().map(GenericTurn::build).collect(),
    );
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
    let sampled = ["s0", "s2", "s4"];
    let row = |session: &str, part| {
        format!(
            "0.80,0.90,0.10,6,0,0.75,1,1,,,{session},{DAY}-{}{part}",
            &session[1..]
        )
    };
    let rows = sampled
        .iter()
        .flat_map(|session| [row(session, "a"), row(session, "b")]);
    assert_eq!(
        world.lines(&report),
        [
            vec![HEADER.to_owned()],
            rows.collect(),
            vec!["TOTAL,6".to_owned()]
        ]
        .concat()
    );

    let asked_for: String = world
        .langfuse
        .requests()
        .iter()
        .filter_map(|request| request.param("filter"))
        .collect();
    for n in 0..10 {
        assert_eq!(
            asked_for.contains(&format!("-{n}a")),
            sampled.contains(&&*format!("s{n}")),
            "s{n}"
        );
    }
}

#[test]
fn a_turn_is_shown_its_earlier_turns_up_to_the_limit() {
    let data = (1..=5).map(|n| {
        turn(
            &format!("t{n}"),
            &format!("13T12:00:0{n}.000"),
            format!("q{n}"),
            "a",
        )
        .session("s")
        .build()
    });
    let mut world = World::new(Version::V3, data.collect());
    world.set("CONTEXT_TURN_LIMIT", "2").night("", 0);
    let prompt = world.prompt_for("q4");
    assert_eq!(
        ["q1", "q2", "q3", "q5"].map(|message| prompt.contains(message)),
        [false, true, true, false]
    );
}

#[test]
fn personal_data_is_in_no_prompt_file_or_log() {
    let secrets = [
        "529.982.247-25",
        "52998224725",
        "5511976543210",
        "cliente@example.com",
        "4111 1111 1111 1111",
    ];
    let data = turn(
        "t",
        "13T12:00:00.000",
        format!("CPF {}, cartão {}", secrets[0], secrets[4]),
        format!("Enviei para {}", secrets[3]),
    )
    .session("session-id")
    .meta("msisdn", secrets[2])
    .meta("message_id", "message-id")
    .tool(
        "lookup",
        json!({"doc": secrets[1], "phone": secrets[2], "total": 249.9}),
    );
    let mut world = World::new(Version::V3, data.build());
    // A run that fails keeps its handoff, so that can be searched too.
    let failed = world
        .set("LLM_API_KEY", "wrong")
        .run(&format!("run-agents --date {DAY}"));
    assert_eq!(world.files(".af-evaluator/work").len(), 3);
    let stored = world
        .files(".af-evaluator")
        .into_iter()
        .map(|file| std::fs::read(world.path(".af-evaluator").join(file)).unwrap());
    let mut written: String = stored
        .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
        .collect();
    written += &(failed.stdout + &failed.stderr);

    world.llm.clear_calls();
    let report = world
        .set("LLM_API_KEY", af_standins::llm::API_KEY)
        .night("", 0);
    let prompt = world.prompt_for("CPF [CPF_1], cartão [CARD_1]");
    assert_says(
        &prompt,
        &[
            r#"{"doc":"[CPF_1]","phone":"[PHONE_1]","total":249.9}"#,
            "Enviei para [EMAIL_1]",
        ],
    );
    assert!(!prompt.contains("session-id") && !prompt.contains("message-id"));
    assert!(secrets.iter().all(|secret| !written.contains(secret)));
    assert_says(
        &world.lines(&report)[1],
        &[",46,", "message-id,,session-id,message-id"],
    );

    world.llm.clear_calls();
    world.set("MASK_PII", "false").night("--force", 0);
    assert_says(&world.llm.calls()[0].user(), &secrets);
}

#[test]
fn one_agents_failure_does_not_stop_the_others() {
    let world = World::with_sessions(1);
    world
        .agents("[{agentId: no-keys}, {agentId: bad-keys}, {agentId: good}, {agentId: off, enabled: false}]");
    world.write("secret", af_standins::langfuse::SECRET_KEY);
    world.write(
        "configs/langfuse/langfuse_credentials.yaml",
        "langfuse:\n  agents:\n  - {agentId: good, hostEnv: LANGFUSE_HOST, publicKey: '${LANGFUSE_PUBLIC_KEY}', secretKeyFile: secret}\n  \
         - {agentId: bad-keys, hostEnv: LANGFUSE_HOST, publicKey: pk, secretKey: sk-hunter2}",
    );
    let ran = Ran::of(world.start_night(""));
    let reports = ran.json(1);
    assert_eq!(
        json!([0, 1, 2, 3].map(|n| &reports[n]["status"])),
        json!(["FAILED", "FAILED", "COMPLETED", null])
    );
    assert_says(
        text(&reports[0]["error"]),
        &["No Langfuse credentials configured for agent no-keys"],
    );
    assert_says(
        text(&reports[1]["error"]),
        &["HTTP 401", "Check the public and secret key"],
    );
    assert!(!(ran.stdout + &ran.stderr).contains("hunter2"));
    assert_eq!(world.files("output").len(), 1);
}

#[test]
fn an_empty_day_fails_with_what_was_seen_unless_it_is_allowed() {
    let world = World::new(Version::V4, varied_day());
    world.agents("[{agentId: billing, aliases: [typo]}]");
    let report = world.night("", 1);
    assert_says(
        text(&report["error"]),
        &[
            "no session of billing on 2026-08-13",
            "contas 9, sales 1",
            "allow_empty",
        ],
    );
    assert_eq!(world.langfuse.written()[0].statuses, ["created", "failed"]);
    assert_eq!(
        (world.files("output").len(), world.llm.calls().len()),
        (0, 0)
    );

    world.agents("[{agentId: billing, aliases: [typo], allow_empty: true}]");
    let report = world.night("", 0);
    assert_eq!(
        (world.lines(&report), &report["avg_score"]),
        (vec![HEADER.to_owned(), "TOTAL,0".to_owned()], &json!(null))
    );
}

#[test]
fn a_day_that_was_empty_is_read_again() {
    let world = World::with_sessions(0);
    world.night("", 1);
    world.langfuse.add(chats(DAY, 1));
    assert_eq!(world.night("", 0)["total_items"], 2);
}

#[test]
fn a_day_of_turns_without_answers_blames_the_profile() {
    let data = (1..=3).map(|n| {
        turn(
            &format!("t{n}"),
            "13T12:00:00.000",
            "oi",
            json!({"status": "ok"}),
        )
        .session("s")
        .build()
    });
    let world = World::new(Version::V3, data.collect());
    let report = world.night("", 1);
    assert_says(
        text(&report["error"]),
        &["3 of 3 turns have no answer", "trace_profile"],
    );

    world.write("configs/trace_profiles.yaml", "generic: {answer: [status]}");
    assert_eq!(world.night("", 0)["evaluations"], 3);
}

#[test]
fn an_upload_goes_through_a_local_copy_and_every_event_is_recorded() {
    let mut world = World::with_sessions(1);
    let url = format!("file://{}", world.path("bucket").display());
    let report = world
        .set("EXPORT_URL", &url)
        .set("ENABLE_GCS_UPLOAD", "false")
        .night("", 0);
    assert_eq!(
        text(&report["uploaded_to"]),
        format!("{url}/{}", world.files("bucket")[0])
    );
    assert_eq!(
        (world.lines(&report).len(), world.files("output").len()),
        (4, 0)
    );
    assert_eq!(
        world.events(&report).join(" "),
        "RUN_CREATED LANGFUSE_JOB_AUDIT COLLECTING COLLECTED SAMPLED ITEMS_INSERTED BATCH_STARTED ITEM_COMPLETED \
         SESSION_JUDGE_COMPLETED COMPLETED EXPORTED GCS_UPLOADED LOCAL_FILE_DELETED LANGFUSE_JOB_AUDIT"
    );
}

#[test]
fn with_uploads_off_the_night_fails_before_any_judge_call() {
    let mut world = World::with_sessions(1);
    let report = world.set("ENABLE_GCS_UPLOAD", "false").night("", 1);
    assert_says(text(&report["error"]), &["ENABLE_GCS_UPLOAD is false"]);
    assert_eq!(
        (text(&report["status"]), world.llm.calls().len()),
        ("FAILED", 0)
    );
}
