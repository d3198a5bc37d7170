//! Judging a range of days, with their files or for the trends alone.

use af_standins::langfuse::{Data, Version};
use af_standins::llm::Answer;
use serde_json::Value;

use crate::world::*;

const DAYS: [&str; 3] = ["2026-08-11", "2026-08-12", "2026-08-13"];
const RANGE: &str = "--from 2026-08-11 --to 2026-08-13 --json";

fn three_days() -> World {
    World::new(Version::V3, Data::from_iter(DAYS.map(|day| chats(day, 3))))
}

fn files_of(world: &World, reports: &Value) -> Vec<String> {
    array(reports).iter().map(|it| world.file(it)).collect()
}

#[test]
fn a_backfill_delivers_each_day_that_lacks_its_file() {
    let world = three_days();
    let estimates = world.run(&format!("run-agents --dry-run {RANGE}")).json(0);
    assert_eq!(texts_of(&estimates, "day"), DAYS);
    world.run("run-agents --date 2026-08-12").exits(0);
    let reports = world.run(&format!("run-agents {RANGE}")).json(0);
    assert_eq!(texts_of(&reports, "day"), DAYS);
    assert_eq!(
        texts_of(&reports, "action"),
        ["judge", "published", "judge"]
    );
    assert_eq!(files_of(&world, &reports).len(), 3);

    for (range, words) in [
        ("--from 2026-08-13 --to 2026-08-11", "is after"),
        ("--from 2016-08-11 --to 2026-08-13", "366 days"),
        ("--from 2026-08-11 --to 2999-01-01", "not over yet"),
    ] {
        assert_says(&world.usage_error(&format!("run-agents {range}")), &[words]);
    }
}

#[test]
fn ledger_only_changes_the_trends_and_no_file_or_score_in_langfuse() {
    let mut world = three_days();
    world.set("PUBLISH_LANGFUSE_SCORES", "true");
    let delivered = world.run(&format!("run-agents {RANGE}")).json(0);
    let files = files_of(&world, &delivered);
    let scores = world.langfuse.scores();
    let traces = world.langfuse.written().len();

    world.set("LLM_MODEL", "stricter");
    world.llm.script(|call| {
        let verdict = r#"{"judgeScore": 0.25, "accuracyScore": 1, "alucinationScore": 0}"#;
        call.judged_turn().map(|_| Answer::text(verdict))
    });
    let rejudged = world
        .run(&format!("run-agents --ledger-only {RANGE}"))
        .json(0);
    assert!(
        array(&rejudged)
            .iter()
            .all(|it| it["output_file"].is_null())
    );
    assert_eq!(files_of(&world, &delivered), files);
    assert_eq!(world.langfuse.scores(), scores);
    assert_eq!(world.langfuse.written().len(), traces);

    let day = world.stdout("report --date 2026-08-12 --json");
    assert_says(&day, &[run_id(&rejudged[1]), "0.25"]);
    let again = world.run(&format!("run-agents {RANGE}")).json(0);
    assert_eq!(texts_of(&again, "action"), ["published"; 3]);

    world.set("LLM_PROVIDER", "mock");
    let refused = world.usage_error(&format!("run-agents --ledger-only {RANGE}"));
    assert_says(&refused, &["a real judge"]);
}

#[test]
fn a_range_of_days_refuses_chats_that_have_no_time() {
    let world = three_days();
    let chat = |time: &str| format!(r#"{{{time}"question": "Why?", "answer": "Because."}}"#);
    let dated = DAYS.map(|day| chat(&format!(r#""timestamp": "{day}T12:00:00Z", "#)));
    world.write("dated.jsonl", &dated.join("\n"));
    world.write("mixed.jsonl", &[dated.join("\n"), chat("")].join("\n"));

    let refused = world.run(&format!("run-agents --input mixed.jsonl {RANGE}"));
    for report in array(&refused.json(1)) {
        assert_says(&report.to_string(), &["no time in 1 chat,", "--date"]);
    }
    assert!(world.llm.calls().is_empty());

    let reports = world.run(&format!("run-agents --input dated.jsonl {RANGE}"));
    for report in array(&reports.json(0)) {
        assert_eq!(report["total_items"], 1);
    }
}
