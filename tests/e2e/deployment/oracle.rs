//! The ledger in Oracle, and the framework's tables beside it.

use af_standins::llm::Answer;
use af_standins::relay::Relay;

use super::*;

#[test]
fn the_old_tables_are_adopted_and_their_published_day_stays_published() {
    let mut world = World::new(
        VERSIONS[0],
        [chats(DAY, 1), chats("2026-08-12", 1)]
            .into_iter()
            .collect(),
    );
    let Some(oracle) = Oracle::attach(&mut world) else {
        return;
    };
    assert_says(
        &world.run("run-agents").exits(2).stderr,
        &["ADB_TABLE_PREFIX", "init-db"],
    );
    oracle.execute(PYTHON_TABLES);
    assert_says(&world.run("runs").exits(2).stderr, &["init-db"]);
    for _ in 0..2 {
        world.run("init-db").exits(0);
    }

    let runs = world.run("runs --json").json(0);
    assert_eq!(
        json!([0, 1].map(|n| [
            &runs[n]["run_id"],
            &runs[n]["status"],
            &runs[n]["total_items"]
        ])),
        json!([["old", "COMPLETED", 1], ["stuck", "FAILED", 0]])
    );
    let shown = world.run("progress old --json").stdout + &world.run("progress stuck").stdout;
    assert_says(&shown, &["GCS_UPLOADED", "[CPF_1]"]);
    assert!(!shown.contains("529.982"), "{shown}");

    let report = world.night("", 0);
    assert_eq!(
        (
            json!([report["run_id"], report["action"]]),
            world.llm.calls().len()
        ),
        (json!(["old", "published"]), 0)
    );
    assert_ne!(
        world.run("run-agents --date 2026-08-12 --json").json(0)[0]["run_id"],
        "stuck"
    );
    assert_eq!(
        world.night("--force", 0)["output_file"],
        "output/billing/AGENTE_billing_LLM_JUDGE_20260814_020015.TXT.GZ"
    );

    // Its rows are all there, and it can still write its own.
    oracle.execute(
        &PYTHON_TABLES[PYTHON_TABLES.find("INSERT").unwrap()..]
            .replace("'old", "'again")
            .replace("'stuck", "'later"),
    );
    assert_eq!(
        oracle.query("SELECT RUN_ID FROM @RESULT WHERE PROMPT_DIGEST IS NULL ORDER BY RUN_ID"),
        ["again", "old"]
    );

    world.run("purge --older-than 1").exits(0);
    let texts = "@RUN.ERROR_MESSAGE @ITEM.RAW_JSON @RESULT.RATIONALE @RESULT.REASONING @PROGRESS_EVENT.DETAILS_JSON";
    for (table, column) in texts.split(' ').filter_map(|place| place.split_once('.')) {
        assert_eq!(
            oracle.query(&format!(
                "SELECT RUN_ID FROM {table} WHERE {column} LIKE '%529.982%'"
            )),
            [""; 0],
            "{column}"
        );
    }
    assert_eq!(
        oracle.query("SELECT JUDGE_SCORE FROM @RESULT WHERE RUN_ID = 'old'"),
        ["0.5"]
    );
}

#[test]
fn a_night_outlives_its_connection_and_a_new_pod_repeats_no_verdict() {
    let mut world = World::with_sessions(6);
    let Some(oracle) = Oracle::attach(&mut world) else {
        return;
    };
    world.run("init-db").exits(0);
    let Some(link) = Relay::to(&world.env["ADB_DSN"]) else {
        return;
    };
    world
        .set("ADB_DSN", &link.address)
        .set("BATCH_SIZE", "4")
        .set("DATA_DIR", "first-pod")
        .set("ORA_SDTZ", "Asia/Tokyo");
    world.llm.script(move |call| {
        (call.number % 5 == 0).then(|| link.cut());
        judges(call, "ask 5b").then(|| Answer::error(402, json!({})))
    });
    let failed = world.night("", 1);
    assert_says(text(&failed["error"]), &["quota is spent"]);

    world.env.extend(
        af_standins::oracle::settings()
            .unwrap()
            .into_iter()
            .filter(|(name, _)| name == "ADB_DSN"),
    );
    world.llm.script(|_| None);
    let report = world.set("DATA_DIR", "second-pod").night("", 0);
    assert_eq!(
        (&report["run_id"], &report["period_start"]),
        (&failed["run_id"], &json!("2026-08-13T03:00:00Z"))
    );
    assert_eq!(
        (world.lines(&report).len(), world.llm.calls().len()),
        (12 + 2, 18 + 1)
    );
    assert_eq!(
        oracle.query(
            "SELECT COUNT(*) FROM @RUN WHERE PERIOD_START = FROM_TZ(TIMESTAMP '2026-08-13 03:00:00', 'UTC')"
        ),
        ["1"]
    );
}

#[test]
fn each_way_of_not_connecting_has_its_remedy() {
    let mut world = World::with_sessions(0);
    let Some(_oracle) = Oracle::attach(&mut world) else {
        return;
    };
    if !world.env["ADB_DSN"].starts_with("127.0.0.1:") {
        // A wrong password counts towards locking a real account.
        return;
    }
    let (server, service) = world.env["ADB_DSN"]
        .split_once('/')
        .map(|(a, b)| (a.replace("127.0.0.1:", ""), b.to_owned()))
        .unwrap();
    let aliases = format!(
        "db_high = (description=(address=(protocol=tcp)(host=127.0.0.1)(port={server}))(connect_data=(service_name={service})))"
    );
    world.write("wallet/tnsnames.ora", &aliases);
    world
        .set("OUTAGE_SECONDS", "0")
        .set("ADB_WALLET_DIR", "wallet")
        .set("ADB_DSN", "db_high")
        .run("init-db")
        .exits(0);
    world
        .unset("ADB_WALLET_DIR")
        .set("ADB_TNSNAMES", &aliases)
        .run("runs")
        .exits(0);

    assert_says(
        &world.set("ADB_DSN", "db_low").run("runs").exits(2).stderr,
        &["db_low", "tnsnames.ora"],
    );
    assert_says(
        &world
            .set("ADB_DSN", "127.0.0.1:1/none")
            .run("runs")
            .exits(1)
            .stderr,
        &["Check ADB_DSN"],
    );
    let refused = world
        .set("ADB_DSN", "db_high")
        .set("ADB_PASSWORD", "hunter2")
        .run("runs")
        .exits(2)
        .stderr
        .clone();
    assert!(
        refused.contains("ORA-01017")
            && refused.contains("ADB_PASSWORD")
            && !refused.contains("hunter2"),
        "{refused}"
    );
}

#[test]
fn a_login_that_is_never_answered_is_an_outage() {
    let (mut world, silent) = (
        World::with_sessions(0),
        std::net::TcpListener::bind("127.0.0.1:0").unwrap(),
    );
    world
        .set("ADB_DSN", &format!("{}/db", silent.local_addr().unwrap()))
        .set("ADB_USER", "u")
        .set("ADB_PASSWORD", "password");
    let ran = world
        .set("ADB_CALL_TIMEOUT_SECONDS", "1")
        .set("OUTAGE_SECONDS", "0")
        .run("runs");
    assert_says(
        &ran.exits(1).stderr,
        &["the login was not answered", "ADB_DSN"],
    );
}

#[test]
fn the_thick_driver_says_what_to_install() {
    let mut world = World::with_sessions(0);
    world
        .set("ADB_DSN", "127.0.0.1:1/none")
        .set("ADB_USER", "u")
        .set("ADB_PASSWORD", "password")
        .set("OUTAGE_SECONDS", "0");
    let ran = world.set("ADB_DRIVER", "thick").run("runs");
    // Where Instant Client is installed, it gets as far as finding nobody there.
    assert_says(
        &ran.stderr,
        if ran.code == 1 {
            &["ORA-12541"]
        } else {
            &["Instant Client", "ADB_DRIVER=thin"]
        },
    );
}

#[test]
fn the_frameworks_tables_give_one_row_a_turn() {
    let mut world = World::with_sessions(0);
    let Some(oracle) = Oracle::attach(&mut world) else {
        return;
    };
    oracle.execute(
        "CREATE TABLE #AGENT_SESSION (SESSION_ID VARCHAR2(256) PRIMARY KEY, TENANT_ID VARCHAR2(128), AGENT_ID VARCHAR2(128),
            USER_ID VARCHAR2(256), CHANNEL VARCHAR2(64), CHANNEL_ID VARCHAR2(256));
        CREATE TABLE #AGENT_MESSAGE (ID NUMBER PRIMARY KEY, SESSION_ID VARCHAR2(256), MESSAGE_ID VARCHAR2(256), ROLE VARCHAR2(32),
            CONTENT CLOB, METADATA_JSON CLOB, CREATED_AT TIMESTAMP WITH TIME ZONE)",
    );
    for (session, agent) in [
        ("t:contas:a", "contas"),
        ("t:contas", "contas"),
        ("t:sales:b", "sales"),
    ] {
        oracle.execute(&format!(
            "INSERT INTO #AGENT_SESSION VALUES ('{session}', 't', '{agent}', NULL, 'voice', '5511900000000')"
        ));
    }
    let asked = r#"{"business_context": {"session_key": "a", "interaction_key": "URA-1"}}"#;
    let messages = [
        ("t:contas:a", "m0", "user", "ontem", asked, "13 02:59:59"),
        ("t:contas:a", "m1", "user", "olá", asked, "13 12:00:00"),
        ("t:contas:a", "m2", "user", "fatura?", asked, "13 12:00:00"),
        (
            "t:contas:a",
            "assistant-m2",
            "assistant",
            "R$ 9",
            r#"{"intent": "bill"}"#,
            "13 12:00:00",
        ),
        (
            "t:contas:a",
            "assistant-m1",
            "assistant",
            "oi",
            r#"{"intent": "bill"}"#,
            "13 12:00:00",
        ),
        ("t:contas:a", "m3", "user", "falhou", asked, "13 12:00:00"),
        ("t:contas:a", "m4", "human", "tchau", asked, "14 02:59:59"),
        (
            "t:contas:a",
            "assistant-m4",
            "ai",
            "até",
            r#"{"intent": "bill", "route": "blocked"}"#,
            "14 03:00:01",
        ),
        ("t:contas", "x", "user", "anônimo", "{}", "13 12:00:00"),
        ("t:sales:b", "y", "user", "outro", "{}", "13 12:00:00"),
    ];
    for ((session, id, role, content, metadata, at), row) in messages.into_iter().zip(7..) {
        let at = format!("FROM_TZ(TIMESTAMP '2026-08-{at}', 'UTC')");
        oracle.execute(&format!("INSERT INTO #AGENT_MESSAGE VALUES ({row}, '{session}', '{id}', '{role}', '{content}', '{metadata}', {at})"));
    }
    world.agents("[{agentId: billing, aliases: [contas]}]");
    world.unset("LANGFUSE_HOST").run("init-db").exits(0);
    let report = world.night("--source agent_framework", 0);
    let rows = [
        "0.80,0.90,0.10,3,2,0.75,1,1,URA-1,voice,a,m1",
        "0.80,0.90,0.10,7,2,0.75,1,1,URA-1,voice,a,m2",
        "0.00,0.00,0.00,6,2,0.75,1,1,URA-1,voice,a,m3",
        "0.80,0.90,0.10,5,2,0.75,1,1,URA-1,voice,a,m4",
        "TOTAL,4",
    ];
    assert_eq!(world.lines(&report)[1..], rows);
    assert_says(
        &world.prompt_for("olá"),
        &["[results not recorded]", "<agent>oi</agent>"],
    );
    assert_eq!(
        json!([
            report["collection"]["traces_without_session"],
            report["error"]
        ]),
        json!([1, null])
    );
}
