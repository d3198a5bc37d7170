//! Personal data stays out of prompts, events and pages, and text is erased when it is asked to be.

use std::process::Command;

use af_standins::days::GenericTurn;
use af_standins::langfuse::{Data, Version};
use af_standins::llm::Answer;
use serde_json::{Value, json};

use crate::captured::sample_data;
use crate::monitor::{get, serve};
use crate::world::*;

const PHONE_SESSION: &str = "whatsapp:+5511987654321";

/// Returns a turn of its own session, in which the customer says `message`.
fn session(day: &str, id: &str, message: &str) -> GenericTurn {
    let at = format!("{day}T12:00:00Z");
    GenericTurn::new(&format!("{day}-{message}"), &at, message, "reply").session(id)
}

/// Makes a world whose judge quotes the customer, and finds every answer invented.
fn quoting_world(data: Data) -> World {
    let world = World::new(Version::V3, data);
    world.llm.script(|call| {
        let quote = call.user().replace(['<', '>'], " ");
        let verdict = json!({
            "rationale": quote, "kind": "invented_fact", "problem": quote,
            "judgeScore": 0.5, "accuracyScore": 0, "alucinationScore": 1,
            "inferredCsiScore": 0.5, "resolution": 1, "conversationPrecision": 1,
        });
        Some(Answer::text(&verdict.to_string()))
    });
    world
}

#[test]
fn a_session_is_purged_from_every_run_by_either_id_and_keeps_its_scores() {
    let world = quoting_world(Data::from_iter([
        session(DAY, "a", "aardvark").build(),
        session("2026-08-12", "a", "antelope").build(),
        session(DAY, "b", "buffalo")
            .meta("session_key", "b-in-file")
            .build(),
        session(DAY, "c", "cheetah").build(),
    ]));
    world.run("run-agents --date 2026-08-12").exits(0);
    world.night("", 0);
    let scores = "SELECT SUM(SCORE) FROM @RESULT";
    let scores_before = world.sql(scores);
    let quotes = "SELECT COUNT(*) FROM @FINDING WHERE EVIDENCE_JSON LIKE '%customer%'";
    assert_eq!(world.sql(quotes), ["4"]);
    let sentences = "SELECT COUNT(*) FROM @RESULT WHERE PROBLEM LIKE '%aardvark%'";
    assert_ne!(world.sql(sentences), ["0"]);

    let purged = world
        .run("purge --session a --session b-in-file --session z --json")
        .json(0);
    assert_eq!(purged["purged_sessions"], 2);
    assert_eq!(array(&purged["runs"]).len(), 2);
    assert_eq!(purged["not_found"], json!(["z"]));
    // A trace's id, which stays, ends with the same word.
    for message in ["aardvark", "antelope", "buffalo", "cheetah"] {
        let is_stored =
            world.has_stored(&format!("\"{message}")) || world.has_stored(&format!(" {message}"));
        assert_eq!(is_stored, message == "cheetah", "{message}");
    }
    assert_eq!(world.sql(quotes), ["1"]);
    assert_eq!(world.sql(scores), scores_before);
    assert_eq!(world.night("", 0)["action"], "published");
    assert_says(&world.usage_error("purge"), &["--older-than", "--session"]);
}

#[test]
fn a_session_is_purged_from_an_unfinished_run_and_its_handoff() {
    let world = World::with_sessions(2);
    world.llm.script(|_| Some(quota_spent()));
    let failed = world.night("", 1);
    assert!(!world.files(".af-evaluator/work").is_empty());

    let set_status = |status: &str| {
        let update = format!("UPDATE AGENTFW_EVALUATION_RUN SET STATUS = '{status}'");
        world.open_ledger().execute(&update, []).unwrap();
    };
    set_status("RUNNING");
    assert_says(
        &world.run("purge --session s0").exits(1).stderr,
        &["is at work"],
    );
    set_status("FAILED");
    world.run("purge --session s0").exits(0);
    assert!(!world.has_stored("ask 0a"));
    assert!(world.has_stored("ask 1a"));
    assert_eq!(world.files(".af-evaluator/work"), [""; 0]);

    world.llm.script(|_| None);
    assert_ne!(world.night("", 0)["run_id"], failed["run_id"]);
}

#[test]
fn a_purge_erases_what_an_interrupted_one_left_in_the_file() {
    let world = World::with_sessions(40);
    world.night("", 0);
    let interrupted = "UPDATE AGENTFW_EVALUATION_ITEM SET RAW_JSON = NULL;
        UPDATE AGENTFW_EVALUATION_RUN SET PURGED_AT = CREATED_AT";
    world.open_ledger().execute_batch(interrupted).unwrap();
    assert!(world.has_stored(r#""user":"ask"#));
    let purged = world.run("purge --older-than 0 --json").json(0);
    assert_eq!(purged["purged_runs"], json!([]));
    assert!(!world.has_stored(r#""user":"ask"#));
}

#[test]
fn a_reset_leaves_no_text_in_the_file_while_the_monitor_has_it_open() {
    let world = World::with_sessions(40);
    world.night("", 0);
    let monitor = serve(&world);
    get(&monitor, "/ui", 200);
    world.run("reset-db --yes").exits(0);
    assert!(!world.has_stored("ask "));
}

#[test]
fn a_night_purges_old_text_but_not_what_it_needs_to_be_resumed() {
    let days = [chats("2026-08-12", 1), session(DAY, "b", "buffalo").build()];
    let mut world = World::new(Version::V3, Data::from_iter(days));
    world.run("run-agents --date 2026-08-12").exits(0);
    world
        .set("RETAIN_TEXT_DAYS", "36500")
        .run("run-agents --date 2026-08-12")
        .exits(0);
    assert!(world.has_stored("ask 0a"));

    world.llm.script(|_| Some(quota_spent()));
    let failed = world.set("RETAIN_TEXT_DAYS", "0").night("", 1);
    assert!(!world.has_stored("ask 0a"));
    world.llm.script(|_| None);
    let resumed = world.night("", 0);
    assert_eq!(resumed["run_id"], failed["run_id"]);
    assert_eq!(world.lines(&resumed).len(), 1 + 2);
    assert!(!world.has_stored("\"buffalo"));
}

#[test]
fn a_phone_number_as_a_sessions_id_is_whole_only_in_the_ledger_and_the_file() {
    let mut world = quoting_world(Data::default());
    let messages = [message("user", "oi"), message("assistant", "ok")];
    let chat = json!({"session_id": PHONE_SESSION, "messages": messages});
    world.write("chats.jsonl", &chat.to_string());
    let from_file = "--source file --input chats.jsonl";
    let report = world.night(from_file, 0);
    assert_says(&world.file(&report), &[PHONE_SESSION]);
    assert_eq!(world.sql("SELECT SESSION_ID FROM @ITEM"), [PHONE_SESSION]);

    let run = run_id(&report);
    let item = &world.sql("SELECT ITEM_ID FROM @ITEM")[0];
    let mut shown = world.sql("SELECT DETAILS_JSON FROM @PROGRESS_EVENT WHERE STAGE = 'SAMPLED'");
    shown.extend(world.sql("SELECT EVIDENCE_JSON FROM @FINDING"));
    for command in [
        format!("progress {run} --events 100 --json"),
        format!("report {run} --all"),
        format!("report {run} --json"),
        format!("report {run} --results csv"),
        format!("run-agents --dry-run --date {DAY} {from_file}"),
        format!("inspect --input chats.jsonl --session {PHONE_SESSION} --json"),
        "inspect --input chats.jsonl".to_owned(),
    ] {
        shown.push(world.run(&command).exits(0).output());
    }
    let monitor = serve(world.set("MASK_PII", "false"));
    for path in [
        format!("/ui/runs/{run}/results"),
        format!("/ui/runs/{run}/sessions/{item}"),
        format!("/runs/{run}/results"),
    ] {
        shown.push(get(&monitor, &path, 200).text);
    }
    for text in shown {
        assert_says(&text, &["whatsapp:[PHONE_"]);
        assert_omits(&text, &["987654321"]);
    }

    let inspected = world.run("inspect --input chats.jsonl --json").json(0);
    let shown_id = text(&inspected["turns"][0]["trace_id"]);
    world
        .run(&format!("inspect --input chats.jsonl {shown_id}"))
        .exits(0);
}

#[test]
fn a_teams_rules_reach_the_prompt_and_a_change_to_them_starts_a_new_run() {
    let turn = session(DAY, "a", "oi").tool("lookup", json!({"cracha": "azul-7"}));
    let world = World::new(Version::V3, turn.build());
    world.llm.script(|_| Some(quota_spent()));
    let failed = world.night("", 1);

    world.write("configs/masking.yaml", "masking: {keys: {id: [crachá]}}");
    world.llm.script(|_| None);
    world.llm.clear_calls();
    assert_ne!(world.night("", 0)["run_id"], failed["run_id"]);
    assert_says(&world.prompt_for("oi"), &[r#"{"cracha":"[ID_1]"}"#]);

    world.write("configs/masking.yaml", "masking: {patterns: {id: ['(']}}");
    for command in ["run-agents", "show-config"] {
        assert_says(
            &world.usage_error(command),
            &["patterns.id[0]", "masking.yaml"],
        );
    }
}

#[cfg(unix)]
#[test]
fn only_its_user_can_read_a_label_sheet() {
    use std::os::unix::fs::PermissionsExt;

    let world = World::with_sessions(1);
    let report = world.night("", 0);
    world
        .run(&format!("label {} --output sheet.csv", run_id(&report)))
        .exits(0);
    let sheet = std::fs::metadata(world.path("sheet.csv")).unwrap();
    assert_eq!(sheet.permissions().mode() & 0o777, 0o600);
}

#[test]
fn no_surname_address_or_birth_date_of_the_airline_chats_reaches_a_prompt() {
    let Some(folder) = sample_data("tau-airline") else {
        return;
    };
    let chats = unzipped(&std::fs::read(folder.join("chats.jsonl.gz")).unwrap());
    let world = World::with_sessions(0);
    let field = af_model::text::pattern(r#""(?:last_name|address1|dob)": "([^"]+)""#);
    let mut values_seen = 0;
    for line in chats.lines() {
        world.write("chat.jsonl", line);
        let inspected = world.run("inspect --input chat.jsonl --json").json(0);
        let prompts = texts_of(&inspected["prompts"], "user").concat();
        let chat: Value = serde_json::from_str(line).unwrap();
        let results = array(&chat["messages"])
            .iter()
            .filter(|message| message["role"] == "tool");
        for found in results.flat_map(|result| field.captures_iter(text(&result["content"]))) {
            let word = af_model::text::pattern(&format!(r"(?i)(?:\b|_){}(?:\b|_)", &found[1]));
            assert!(!word.is_match(&prompts), "{}", &found[0]);
            values_seen += 1;
        }
    }
    assert!(values_seen > 500);
}

#[test]
fn masking_does_no_worse_on_the_annotated_chats() {
    for (set, max_leaked, max_masked) in [("first", 17, 7), ("second", 11, 0), ("third", 23, 6)] {
        let output = Command::new("python3")
            .arg(project("tests/masking/score.py"))
            .arg(binary("af-evaluator"))
            .arg(project(&format!("tests/masking/{set}.txt")))
            .arg("--list")
            .env_remove("MASK_PII")
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        let report = String::from_utf8(output.stdout).unwrap();
        let count = |measure: &str| -> u32 {
            let line = af_model::text::pattern(&format!(r"(?m)^{measure} +(\d+) of"));
            line.captures(&report).unwrap()[1].parse().unwrap()
        };
        assert!(count("personal values leaked") <= max_leaked, "{report}");
        assert!(count("needed values masked") <= max_masked, "{report}");
    }
}
