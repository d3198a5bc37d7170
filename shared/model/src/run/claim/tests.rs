use super::Reason::{CatchUp, Forced, Requested};
use super::*;
use crate::export::Layout;
use crate::run::state::tests::{finished, nightly};
use crate::run::{AuditStage, Delivery, Failure, SourceKind};

/// Makes the day's current run from the words that describe the day.
fn current_run(facts: &[&str]) -> Option<Run> {
    let mut run = nightly("old");
    for fact in facts {
        match *fact {
            "no-run" => return None,
            "failed" => run.failure = Some(Failure::resumable("")),
            "abandoned" => run.failure = Some(Failure::permanent("")),
            "finished" => run = finished(run),
            "audited" => run.audit.stage = Some(AuditStage::Completed),
            "same-request" => run.id = "new".into(),
            "other-settings" => run.plan.fingerprint = "other".into(),
            "other-source" => run.plan.source = SourceKind::File,
            "forced" => {
                run.plan.delivery = Some(Delivery {
                    folder: String::new(),
                    file_name: "forced.gz".into(),
                    layout: Layout::V2,
                    replace: true,
                });
            }
            "running" | "held" | "ungrouped" | "named" | "python" => {}
            unknown => panic!("{unknown} is not a fact about a day"),
        }
    }
    Some(run)
}

fn describe(decision: Decision) -> String {
    let assignment = match decision {
        Decision::Skip => return "skip".to_owned(),
        Decision::Published(run_id) => return format!("published by {run_id}"),
        Decision::Busy(run_id) => return format!("busy with {run_id}"),
        Decision::Take(assignment) => assignment,
    };
    let work = if assignment.is_audit_only {
        "audit"
    } else {
        "judge"
    };
    let mut words = format!("{work} {}", assignment.run_id);
    if assignment.replace {
        words += ", replacing";
    }
    if let Some(name) = assignment.file_name {
        words += &format!(", as {name}");
    }
    words
}

#[track_caller]
fn check(facts: &str, reason: Reason, expected: &str) {
    let facts: Vec<_> = facts.split(' ').collect();
    let current = current_run(&facts);
    let upload = PythonUpload {
        run_id: "python".into(),
        file_name: Some("python.gz".into()),
    };
    let day = DayState {
        has_pending_problems: facts.contains(&"ungrouped"),
        current: current.as_ref(),
        is_held_by_another: facts.contains(&"held"),
        file_name: facts.contains(&"named").then_some("named.gz"),
        python_upload: facts.contains(&"python").then_some(&upload),
    };
    let claim = Claim {
        reason,
        plan: &nightly("new").plan,
        new_run_id: &"new".into(),
    };
    assert_eq!(describe(decide(&day, &claim)), expected);
}

#[test]
fn an_unfinished_day_is_resumed_unless_its_run_cannot_go_on() {
    check("no-run", Requested, "judge new");
    check("running", Requested, "judge old");
    check("failed", Requested, "judge old");
    check("failed named", Requested, "judge old, as named.gz");
    check("failed other-settings", Requested, "judge new");
    check("abandoned", Requested, "judge new");
    check("abandoned same-request", Requested, "judge new");
}

#[test]
fn a_published_day_is_left_alone_unless_it_is_forced() {
    check("finished audited", Requested, "published by old");
    check(
        "finished audited other-settings",
        Requested,
        "published by old",
    );
    check("finished", Requested, "audit old");
    check("finished audited ungrouped", Requested, "audit old");
    check(
        "finished audited ungrouped held",
        Requested,
        "published by old",
    );
    check(
        "finished audited named",
        Forced,
        "judge new, replacing, as named.gz",
    );
    check("finished audited same-request", Forced, "published by new");
    check("failed", Forced, "judge old, replacing");
    check(
        "failed forced",
        Requested,
        "judge old, replacing, as forced.gz",
    );
    check(
        "abandoned forced",
        Requested,
        "judge new, replacing, as forced.gz",
    );
}

#[test]
fn a_day_that_another_runner_holds_is_busy_until_it_is_audited() {
    check("running held", Requested, "busy with old");
    check("running held other-settings", Forced, "busy with old");
    check("finished held", Requested, "busy with old");
    check("finished audited held", Requested, "published by old");
    check("finished audited held", Forced, "judge new, replacing");
}

#[test]
fn an_earlier_day_is_taken_only_if_that_can_help() {
    check("failed", CatchUp, "judge old");
    check("finished", CatchUp, "audit old");
    check("abandoned", CatchUp, "skip");
    check("abandoned other-settings", CatchUp, "judge new");
    check("failed other-settings other-source", CatchUp, "skip");
}

#[test]
fn the_python_evaluators_file_counts_until_it_is_replaced() {
    check("no-run python", Requested, "published by python");
    check("failed python", CatchUp, "skip");
    check(
        "no-run python",
        Forced,
        "judge new, replacing, as python.gz",
    );
    check(
        "failed forced python",
        Requested,
        "judge old, replacing, as forced.gz",
    );
    check("finished audited python", Requested, "published by old");
}
