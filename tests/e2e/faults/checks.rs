//! What must hold after any run, and after the last.

use serde_json::Value;

use super::RunFaults;
use super::scenario::{PromptCounts, Scenario};
use super::service_fault::Dependency;
use crate::world::*;

const JUDGE_SCORE_COLUMN: usize = 0;
const CSI_SCORE_COLUMN: usize = 5;
const MESSAGE_ID_COLUMN: usize = 11;

pub fn assert_exit_status(ran: &Ran, faults: &RunFaults) {
    let is_allowed = match ran.code {
        0 => true,
        1 => faults.process.may_fail_the_run() || !faults.services.is_empty(),
        -1 => faults.process.sends_a_signal(),
        _ => false,
    };
    assert!(is_allowed, "{}\n{}", ran.stdout, ran.stderr);
}

/// Asserts that at most one file is published, that it is the clean night's, and that a run that
/// reports success has published it.
pub fn assert_only_the_right_file(scenario: &Scenario, ran: &Ran) {
    let published = scenario.published();
    assert!(published.len() <= 1, "{published:?}");
    for file in &published {
        assert_eq!(file.text, scenario.clean_file, "{}", file.address);
    }
    if ran.code == 0 {
        assert_eq!(published.len(), 1, "it reported success with no file");
    }
}

/// Asserts that no recorded verdict was lost or asked for again. Unless the faults excuse it, every
/// verdict that was asked for must be recorded too.
pub fn assert_verdicts_are_kept(
    scenario: &Scenario,
    ran: &Ran,
    faults: &RunFaults,
    recorded_before: &PromptCounts,
) {
    let may_waste_calls = faults.process.may_lose_calls()
        || faults.services.contains_key(&Dependency::Judge)
        || faults.services.contains_key(&Dependency::Ledger);
    let asked_prompts = scenario.asked_prompts();
    let shortened = scenario.shortened_prompts();
    let recorded_after = scenario.recorded_prompts();
    for (prompt, &needed) in &scenario.clean_prompts {
        let count_in = |counts: &PromptCounts| counts.get(prompt).copied().unwrap_or(0);
        let before = count_in(recorded_before);
        let asked = count_in(&asked_prompts);
        let after = count_in(&recorded_after);
        assert!(after >= before, "a recorded verdict is gone");
        if before >= needed {
            assert_eq!(asked, 0, "a recorded verdict was asked for again");
        }
        // A verdict on a part of a conversation counts only once the whole has been refused again.
        // A run that is stopped in between must drop it.
        let is_unconfirmed = ran.code != 0 && count_in(&shortened) == 1;
        if !may_waste_calls && !is_unconfirmed {
            assert_eq!(before + asked, after, "a call was wasted");
        }
    }
}

/// Asserts that the day has exactly the clean night's file, and a ledger that agrees with it.
pub fn assert_finished(scenario: &Scenario, report: &Value) {
    let address = text(&report["output_file"]);
    let published = scenario.published();
    assert_eq!(published.len(), 1, "{published:?}");
    assert_eq!(published[0].address, address);
    assert_eq!(published[0].text, scenario.clean_file);
    for name in scenario.world.files("output") {
        assert!(!name.contains("/."), "a partial file is left");
    }

    let in_file = scores_in_file(&scenario.clean_file);
    assert_eq!(scores_in_ledger(scenario), in_file);
    let runs = scenario.sql(
        "SELECT STATUS || ' ' || TOTAL_ITEMS || ' ' || PROCESSED_ITEMS || ' ' || OUTPUT_FILE
        FROM @RUN",
    );
    let turns = in_file.len();
    let status = final_status(scenario);
    let processed = turns - usize::from(scenario.limits.refusal.is_some());
    assert_eq!(runs, [format!("{status} {turns} {processed} {address}")]);
    let unscored = scenario.sql("SELECT RESULT_ID FROM @RESULT WHERE UNSCORED_REASON IS NOT NULL");
    assert_eq!(unscored.len(), scenario.limits.unscored());
}

fn final_status(scenario: &Scenario) -> &'static str {
    match scenario.limits.unscored() {
        0 => "COMPLETED",
        _ => "PARTIAL",
    }
}

/// Asserts that Langfuse has the run's last audit trace, and each of its scores once.
pub fn assert_langfuse_is_told(scenario: &Scenario, report: &Value) {
    assert_eq!(report["error"], Value::Null);
    let world = &scenario.world;
    let mut audits = world.langfuse.written();
    audits.retain(|audit| audit.output["output"]["file"] == report["output_file"]);
    assert_eq!(audits.last().unwrap().output["status"], "completed");

    let results = scenario.sql("SELECT RESULT_ID FROM @RESULT WHERE UNSCORED_REASON IS NULL");
    let sends_scores = world.env.contains_key("PUBLISH_LANGFUSE_SCORES");
    let scores_per_result = if sends_scores { 3 } else { 0 };
    assert_eq!(
        world.langfuse.scores().len(),
        results.len() * scores_per_result
    );
}

/// Lists each row's message id, with one score of its turn and one of its session, sorted.
fn scores_in_file(file: &str) -> Vec<String> {
    let mut scores = Vec::new();
    for line in file.lines().skip(1) {
        let cells: Vec<_> = line.trim_matches('"').split("\"|;\"").collect();
        if cells[0] != "TOTAL" {
            let columns = [MESSAGE_ID_COLUMN, JUDGE_SCORE_COLUMN, CSI_SCORE_COLUMN];
            scores.push(columns.map(|column| cells[column]).join(" "));
        }
    }
    scores.sort();
    scores
}

/// Lists what [`scores_in_file`] lists, from the ledger.
fn scores_in_ledger(scenario: &Scenario) -> Vec<String> {
    let rows = scenario.sql(
        "SELECT i.MESSAGE_ID || ' ' || COALESCE(t.JUDGE_SCORE, 0) || ' '
            || COALESCE(s.INFERRED_CSI_SCORE, 0)
        FROM @ITEM i
        LEFT JOIN @RESULT t ON t.ITEM_ID = i.ITEM_ID AND t.JUDGE_TYPE = 'TRACE'
        JOIN @RESULT s ON s.SESSION_ID = i.SESSION_ID AND s.JUDGE_TYPE = 'SESSION'",
    );
    let mut scores = Vec::new();
    for row in rows {
        let cells: Vec<_> = row.split(' ').collect();
        let turn_score: f64 = cells[1].parse().unwrap();
        let session_score: f64 = cells[2].parse().unwrap();
        scores.push(format!("{} {turn_score:.2} {session_score:.2}", cells[0]));
    }
    scores.sort();
    scores
}
