//! The ledger in Oracle, and the framework's tables beside it.

use std::net::TcpListener;

use af_standins::langfuse::{Data, Version};
use af_standins::relay::Relay;

use super::*;

#[test]
fn the_old_tables_are_adopted_and_their_published_day_stays_published() {
    let days = Data::from_iter([chats(DAY, 1), chats("2026-08-12", 1)]);
    let mut world = World::new(Version::V3, days);
    let Some(oracle) = Oracle::attach(&mut world) else {
        return;
    };
    assert_says(
        &world.usage_error("run-agents"),
        &["ADB_TABLE_PREFIX", "init-db"],
    );
    // Some deployments' tables lack this column, which is then added empty.
    oracle.execute(&PYTHON_TABLES.replace("RETRY_COUNT NUMBER DEFAULT 0 NOT NULL,", ""));
    assert_says(&world.usage_error("runs"), &["init-db"]);
    for _ in 0..2 {
        world.run("init-db").exits(0);
    }

    assert_python_runs_are_shown_masked(&world);
    assert_only_force_replaces_the_python_file(&world);
    assert_python_can_still_write(&oracle);
    assert_python_sessions_are_purged_by_the_files_id(&world, &oracle);
    assert_purge_removes_python_texts(&world, &oracle);
}

fn assert_python_runs_are_shown_masked(world: &World) {
    let runs = world.run("runs --json").json(0);
    assert_eq!(texts_of(&runs, "run_id"), ["old", "stuck"]);
    assert_eq!(texts_of(&runs, "status"), ["COMPLETED", "FAILED"]);
    assert_eq!(runs[0]["total_items"], 1);
    assert_eq!(runs[1]["total_items"], 0);
    let shown = world.run("progress old --json").stdout + &world.run("progress stuck").stdout;
    assert_says(&shown, &["GCS_UPLOADED", "[CPF_1]"]);
    assert_omits(&shown, &["529.982"]);
}

fn assert_only_force_replaces_the_python_file(world: &World) {
    let report = world.night("", 0);
    assert_eq!(report["run_id"], "old");
    assert_eq!(report["action"], "published");
    assert_eq!(world.llm.calls().len(), 0);

    let unfinished_day = world.run("run-agents --date 2026-08-12 --json").json(0);
    assert_ne!(unfinished_day[0]["run_id"], "stuck");
    assert_eq!(
        world.night("--force", 0)["output_file"],
        "output/billing/AGENTE_billing_LLM_JUDGE_20260814_020015.TXT.GZ"
    );
}

/// Inserts the Python evaluator's rows again under other ids, and finds both sets.
fn assert_python_can_still_write(oracle: &Oracle) {
    let inserts = &PYTHON_TABLES[PYTHON_TABLES.find("INSERT").unwrap()..];
    oracle.execute(
        &inserts
            .replace("'old", "'again")
            .replace("'stuck", "'later"),
    );
    let runs =
        oracle.query("SELECT RUN_ID FROM @RESULT WHERE PROMPT_DIGEST IS NULL ORDER BY RUN_ID");
    assert_eq!(runs, ["again", "old"]);
}

fn assert_python_sessions_are_purged_by_the_files_id(world: &World, oracle: &Oracle) {
    oracle.execute(
        r#"UPDATE @ITEM SET SESSION_ID = 'other', RAW_JSON = '{"session_key": "in_file"}'
        WHERE RUN_ID = 'again'"#,
    );
    assert_eq!(
        world.run("purge --session in%file --json").json(0)["runs"],
        json!([])
    );
    let purged = world.run("purge --session in_file --json").json(0);
    assert_eq!(purged["runs"], json!(["again"]));
    for (table, column) in [
        ("@ITEM", "RAW_JSON"),
        ("@RESULT", "REASONING"),
        ("@PROGRESS_EVENT", "DETAILS_JSON"),
    ] {
        let query = format!("SELECT RUN_ID FROM {table} WHERE {column} LIKE '%529.982%'");
        assert_eq!(oracle.query(&query), ["old"], "{column}");
    }
}

fn assert_purge_removes_python_texts(world: &World, oracle: &Oracle) {
    world.run("purge --older-than 1").exits(0);
    for (table, column) in [
        ("@RUN", "ERROR_MESSAGE"),
        ("@ITEM", "RAW_JSON"),
        ("@RESULT", "RATIONALE"),
        ("@RESULT", "REASONING"),
        ("@PROGRESS_EVENT", "DETAILS_JSON"),
    ] {
        let query = format!("SELECT RUN_ID FROM {table} WHERE {column} LIKE '%529.982%'");
        assert_eq!(oracle.query(&query), [""; 0], "{column}");
    }
    let scores = oracle.query("SELECT JUDGE_SCORE FROM @RESULT WHERE RUN_ID = 'old'");
    assert_eq!(scores, ["0.5"]);
}

#[test]
fn a_night_outlives_its_connection_and_a_new_pod_repeats_no_verdict() {
    let mut world = World::with_sessions(6);
    let Some(oracle) = Oracle::attach(&mut world) else {
        return;
    };
    world.run("init-db").exits(0);
    let direct_dsn = world.env["ADB_DSN"].clone();
    let Some(relay) = Relay::to(&direct_dsn) else {
        return;
    };
    world
        .set("ADB_DSN", &relay.address)
        .set("BATCH_SIZE", "4")
        .set("DATA_DIR", "first-pod")
        .set("ORA_SDTZ", "Asia/Tokyo");
    world.llm.script(move |call| {
        if call.number % 5 == 0 {
            relay.cut();
        }
        judges(call, "ask 5b").then(quota_spent)
    });
    let failed = world.night("", 1);
    assert_says(text(&failed["error"]), &["quota is spent"]);
    let refused = world.calls_about("ask 5b").len();

    world.llm.script(|_| None);
    world
        .set("ADB_DSN", &direct_dsn)
        .set("DATA_DIR", "second-pod");
    let report = world.night("", 0);
    assert_eq!(report["run_id"], failed["run_id"]);
    assert_eq!(report["period_start"], "2026-08-13T03:00:00Z");
    assert_eq!(world.lines(&report).len(), 12 + 2);
    assert_eq!(world.llm.calls().len(), 18 + refused);
    let runs = oracle.query(
        "SELECT COUNT(*) FROM @RUN
        WHERE PERIOD_START = FROM_TZ(TIMESTAMP '2026-08-13 03:00:00', 'UTC')",
    );
    assert_eq!(runs, ["1"]);
}

#[test]
fn each_way_of_not_connecting_has_its_remedy() {
    let mut world = World::with_sessions(0);
    let Some(_oracle) = Oracle::attach(&mut world) else {
        return;
    };
    let Some(on_loopback) = world.env["ADB_DSN"].strip_prefix("127.0.0.1:") else {
        // A wrong password counts towards locking a real account.
        return;
    };
    let (port, service) = on_loopback.split_once('/').unwrap();
    let aliases = format!(
        "db_high = (description=(address=(protocol=tcp)(host=127.0.0.1)(port={port}))\
         (connect_data=(service_name={service})))"
    );
    world.write("wallet/tnsnames.ora", &aliases);
    world
        .set("OUTAGE_SECONDS", "0")
        .set("ADB_WALLET_DIR", "wallet")
        .set("ADB_DSN", "db_high");
    world.run("init-db").exits(0);
    world.unset("ADB_WALLET_DIR").set("ADB_TNSNAMES", &aliases);
    world.run("runs").exits(0);

    world.set("ADB_DSN", "db_low");
    assert_says(&world.usage_error("runs"), &["db_low", "tnsnames.ora"]);

    world.set("ADB_DSN", "127.0.0.1:1/none");
    assert_says(&world.run("runs").exits(1).stderr, &["Check ADB_DSN"]);

    world
        .set("ADB_DSN", "db_high")
        .set("ADB_PASSWORD", "hunter2");
    let refused = world.usage_error("runs");
    assert_says(&refused, &["ORA-01017", "ADB_PASSWORD"]);
    assert_omits(&refused, &["hunter2"]);
}

#[test]
fn a_login_that_is_never_answered_is_an_outage() {
    let mut world = World::with_sessions(0);
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    set_dummy_oracle(&mut world, &format!("{}/db", silent.local_addr().unwrap()));
    world
        .set("ADB_CALL_TIMEOUT_SECONDS", "1")
        .set("OUTAGE_SECONDS", "0");
    assert_says(
        &world.run("runs").exits(1).stderr,
        &["the login was not answered", "ADB_DSN"],
    );
}

#[test]
fn the_thick_driver_says_what_to_install() {
    let mut world = World::with_sessions(0);
    set_dummy_oracle(&mut world, "127.0.0.1:1/none");
    world.set("OUTAGE_SECONDS", "0").set("ADB_DRIVER", "thick");
    let ran = world.run("runs");
    if ran.code == 1 {
        // Instant Client is installed here, so the driver gets as far as finding no listener.
        assert_says(&ran.stderr, &["ORA-12541"]);
    } else {
        assert_says(&ran.stderr, &["Instant Client", "ADB_DRIVER=thin"]);
    }
}

const FRAMEWORK_TABLES: &str = "
    CREATE TABLE #AGENT_SESSION (SESSION_ID VARCHAR2(256) PRIMARY KEY, TENANT_ID VARCHAR2(128),
        AGENT_ID VARCHAR2(128), USER_ID VARCHAR2(256), CHANNEL VARCHAR2(64),
        CHANNEL_ID VARCHAR2(256));
    CREATE TABLE #AGENT_MESSAGE (ID NUMBER PRIMARY KEY, SESSION_ID VARCHAR2(256),
        MESSAGE_ID VARCHAR2(256), ROLE VARCHAR2(32), CONTENT CLOB, METADATA_JSON CLOB,
        CREATED_AT TIMESTAMP WITH TIME ZONE)";

/// Inserts one session of the agent `contas`, one without an id of its own, and another agent's.
fn insert_framework_rows(oracle: &Oracle) {
    let ours = "t:contas:a";
    let anonymous = "t:contas";
    let theirs = "t:sales:b";
    for (session, agent) in [(ours, "contas"), (anonymous, "contas"), (theirs, "sales")] {
        oracle.execute(&format!(
            "INSERT INTO #AGENT_SESSION
            VALUES ('{session}', 't', '{agent}', NULL, 'voice', '5511900000000')"
        ));
    }

    let asked = r#"{"business_context": {"session_key": "a", "interaction_key": "URA-1"}}"#;
    let billed = r#"{"intent": "bill"}"#;
    let blocked = r#"{"intent": "bill", "route": "blocked"}"#;
    let noon = "13 12:00:00";
    let messages = [
        (ours, "m0", "user", "ontem", asked, "13 02:59:59"),
        (ours, "m1", "user", "olá", asked, noon),
        (ours, "m2", "user", "fatura?", asked, noon),
        (ours, "assistant-m2", "assistant", "R$ 9", billed, noon),
        (ours, "assistant-m1", "assistant", "oi", billed, noon),
        (ours, "m3", "user", "falhou", asked, noon),
        (ours, "m4", "human", "tchau", asked, "14 02:59:59"),
        (ours, "assistant-m4", "ai", "até", blocked, "14 03:00:01"),
        (anonymous, "x", "user", "anônimo", "{}", noon),
        (theirs, "y", "user", "outro", "{}", noon),
    ];
    for ((session, id, role, content, metadata, at), row) in messages.into_iter().zip(7..) {
        oracle.execute(&format!(
            "INSERT INTO #AGENT_MESSAGE VALUES ({row}, '{session}', '{id}', '{role}', '{content}',
                '{metadata}', FROM_TZ(TIMESTAMP '2026-08-{at}', 'UTC'))"
        ));
    }
}

#[test]
fn the_frameworks_tables_give_one_row_a_turn() {
    let mut world = World::with_sessions(0);
    let Some(oracle) = Oracle::attach(&mut world) else {
        return;
    };
    oracle.execute(FRAMEWORK_TABLES);
    insert_framework_rows(&oracle);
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
        &["<unrecorded_result>tools", "<agent>oi</agent>"],
    );
    assert_eq!(report["collection"]["traces_without_session"], 1);
    assert_eq!(report["error"], Value::Null);
}
