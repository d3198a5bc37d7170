//! The page that compares two runs, or two values of a dimension.

use af_db::params;

use super::fixture::*;

/// Starts a monitor with two runs of the same 40 sessions, in which the second scores 0.3 less.
async fn monitor_with_a_drop(second_judge: &str) -> TestMonitor {
    let monitor = TestMonitor::start().await;
    for (run_id, days_ago, level, judge) in
        [("before", 2, 0.7, "judge"), ("after", 1, 0.4, second_judge)]
    {
        let run = monitor.queue(run_id, monitor.plan(days_ago)).await;
        let turns = turns_with(40, "release", run_id);
        let scores: Vec<_> = (0..40).map(|n| level + f64::from(n % 3) / 10.0).collect();
        monitor.fetch(&run, &turns).await;
        let mut verdicts = results(&run, &turns, &scores);
        for verdict in &mut verdicts {
            verdict.judge_digest = judge.into();
        }
        monitor.record(&run, verdicts).await;
        monitor.publish(&run, &[]).await;
    }
    monitor
}

#[tokio::test]
async fn a_run_is_compared_with_the_day_before_and_their_sessions_are_paired() {
    let monitor = monitor_with_a_drop("judge").await;
    let page = monitor.follow("/ui/runs/after", "Compare").await;
    let texts = [
        r#""before" selected"#,
        r#""after" selected"#,
        "Quality",
        "clearly worse",
        "-0.30",
        "Both runs hold 40 sessions",
        "Quality -0.30",
        "/ui/runs/before/sessions/",
    ];
    assert_in_order(&page, &texts);

    let reversed = monitor.get("/ui/compare?a=after&b=before").await;
    assert_in_order(&reversed, &["Quality", ">better<", "+0.30"]);
    let first = monitor.follow("/ui/runs/before", "Compare").await;
    assert_has(&first, &["No earlier day has scores"]);
}

#[tokio::test]
async fn large_runs_are_not_paired_and_the_page_says_so() {
    let monitor = monitor_with_a_drop("judge").await;
    monitor
        .execute("UPDATE @RUN SET TOTAL_ITEMS = 100000", params![])
        .await;
    let page = monitor.get("/ui/compare?a=before&b=after").await;
    assert_has(
        &page,
        &[
            "-0.30",
            "too large",
            "<pre>af-evaluator compare before after<",
        ],
    );
    assert_lacks(&page, &["Both runs hold"]);
}

#[tokio::test]
async fn the_latest_two_values_of_a_dimension_are_compared_unless_others_are_named() {
    let monitor = monitor_with_a_drop("judge").await;
    let path = "/ui/compare?agent_id=billing&by=release";
    let page = monitor.get(path).await;
    assert_in_order(&page, &["Quality", "clearly worse", "-0.30"]);

    let unknown = monitor.get(&format!("{path}&a=%3Cb%3E")).await;
    assert_has(
        &unknown,
        &["cannot be compared", "Choose from: after, before"],
    );
    assert_lacks(&unknown, &["<b>"]);
    let one_day = monitor.get(&format!("{path}&days=1")).await;
    assert_has(&one_day, &["fewer than two values of release"]);
}

#[tokio::test]
async fn sides_that_cannot_be_compared_get_no_outcome() {
    let monitor = monitor_with_a_drop("another judge").await;
    let page = monitor.get("/ui/compare?a=before&b=after").await;
    assert_has(
        &page,
        &[
            "Different judges scored the turns and sessions",
            "not comparable",
        ],
    );
    assert_lacks(&page, &[">clearly worse<"]);

    monitor.queue("open", monitor.plan(0)).await;
    let page = monitor.get("/ui/compare?a=before&b=open").await;
    assert_has(&page, &["run open has no metrics"]);
    monitor
        .get_with_status("/ui/compare?a=before&b=nothing", 404)
        .await;
}
