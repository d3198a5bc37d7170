//! The list of a run's results: its filters, its order and its pages.

use af_db::params;
use af_ledger::MAX_EXAMINED;
use af_model::conversation::{Answer, Dimension, Level, NoAnswer};
use af_model::judging::metric::HALLUCINATION;
use af_model::judging::{Metric, Outcome, Scale};
use af_model::run::RunKind;
use serde_json::Value;

use super::fixture::*;

const RESULTS: &str = "/ui/runs/night/results";

pub async fn monitor_with_three_turns() -> TestMonitor {
    let monitor = TestMonitor::start().await;
    let scores = [0.9, 0.2, 0.4];
    monitor.deliver("night", monitor.plan(1), &scores).await;
    monitor
}

#[tokio::test]
async fn every_built_in_dimension_filters_results_and_splits_trends() {
    let monitor = monitor_with_three_turns().await;
    for dimension in Dimension::BUILT_IN {
        let value = dimension_value(dimension, 1);
        let other_value = dimension_value(dimension, 2);
        let query = format!("level=turn&{dimension}={value}");

        let json = monitor
            .get(&format!("/api/runs/night/results?{query}"))
            .await;
        let results: Vec<Value> = serde_json::from_str(&json).unwrap();
        assert_eq!(results.len(), 1, "{query}");
        assert_eq!(results[0][dimension.name()], value);

        let page = monitor
            .get(&format!("/ui/runs/night/results?{query}"))
            .await;
        let list = format!(r#"<select name="{dimension}">"#);
        let selected = format!(r#"<option value="{value}" selected>"#);
        let offered = format!(r#"<option value="{other_value}">"#);
        let listed = format!("· {value}");
        assert_has(&page, &["question 1", &list, &selected, &offered, &listed]);
        assert_lacks(&page, &["question 0", "question 2"]);

        let heading = format!("By {}", dimension.name().replace('_', " "));
        let path = format!("/ui/agents/billing?by={dimension}&value={value}");
        let page = monitor.get(&path).await;
        assert_has(&page, &[&heading, "<b>0.20</b>"]);
        assert_lacks(&page, &["<b>0.50</b>"]);
    }
}

/// Returns the numbers of the questions that a page lists, in its order.
fn listed(page: &str) -> Vec<usize> {
    let after_each = page.split("question ").skip(1);
    let number = |text: &str| text.split(' ').next().unwrap().parse().unwrap();
    after_each.map(number).collect()
}

#[tokio::test]
async fn pages_keep_their_filters_and_have_a_total_and_a_way_back() {
    let monitor = monitor_with_three_turns().await;
    let first_url = format!("{RESULTS}?limit=2&intent=");
    let first = monitor.get(&first_url).await;
    assert_eq!(listed(&first), [1, 2]);
    assert_has(&first, &["1–2 of 3"]);
    assert_lacks(&first, &["Previous page"]);

    let second_url = link(&first_url, &first, "Next page");
    let second = monitor.get(&second_url).await;
    assert_eq!(listed(&second), [0]);
    assert_has(&second, &["3–3 of 3"]);
    assert_lacks(&second, &["Next page"]);
    assert_eq!(
        listed(&monitor.follow(&second_url, "Previous page").await),
        [1, 2]
    );

    let past_the_end = format!("{RESULTS}?limit=2&page=4000000000");
    assert_eq!(
        listed(&monitor.follow(&past_the_end, "Previous page").await),
        [0]
    );
}

#[tokio::test]
async fn the_list_of_runs_has_a_total_and_a_way_back() {
    let monitor = TestMonitor::start().await;
    for days_ago in [3, 2, 1] {
        monitor
            .queue(&format!("run-{days_ago}"), monitor.plan(days_ago))
            .await;
    }
    let last = monitor
        .follow("/ui/runs?agent_id=billing&limit=2", "Next page")
        .await;
    assert_has(&last, &["3–3 of 3", "/run-3", "Previous page"]);
    assert_lacks(&last, &["/run-2", "Next page"]);
}

#[tokio::test]
async fn skipped_turns_follow_the_unscored_and_one_that_is_gone_still_has_a_link() {
    let monitor = TestMonitor::start().await;
    let run = monitor.queue("night", monitor.plan(1)).await;
    let mut turns: Vec<_> = (0..4).map(turn).collect();
    turns[0].answer = Answer::Missing(NoAnswer::AgentError);
    turns[3].answer = Answer::Missing(NoAnswer::TraceGone);
    turns[3].user.clear();
    monitor.fetch(&run, &turns).await;
    let mut verdicts = results(&run, &turns, &[0.5; 4]);
    verdicts[0].judgement = bad_reply();
    monitor.record(&run, verdicts).await;
    monitor.publish(&run, &[]).await;

    assert_eq!(listed(&monitor.get(RESULTS).await), [2, 1, 0]);
    let only_unscored = format!("{RESULTS}?unscored=true");
    let page = monitor.get(&only_unscored).await;
    assert_eq!(listed(&page), [1, 0]);
    let reasons = [
        "of 3",
        "Unscored: bad reply",
        "Skipped: agent error",
        "Skipped: trace gone",
    ];
    assert_in_order(&page, &reasons);
    let gone = monitor.follow(&only_unscored, "Session session-3").await;
    assert_has(&gone, &["No message is on record", "has no turn to judge"]);

    let filtered = monitor
        .get(&format!("{only_unscored}&intent=intent-0"))
        .await;
    assert_eq!(listed(&filtered), [0]);
    assert_has(&filtered, &["1–1 of 1"]);
    let second_page = monitor.get(&format!("{RESULTS}?limit=1&page=3")).await;
    assert_eq!(listed(&second_page), [0]);
}

#[tokio::test]
async fn filters_offer_every_value_and_none_for_each_dimension_that_has_a_value() {
    let monitor = TestMonitor::start().await;
    let mut plan = monitor.plan(1);
    plan.metadata_dimensions.push(Dimension::named("page"));
    let run = monitor.queue("night", plan).await;
    let mut turns: Vec<_> = (0..60).map(turn).collect();
    for turn in &mut turns {
        set(turn, "channel", None);
        set(turn, "release", None);
    }
    set(&mut turns[0], "intent", None);
    set(&mut turns[1], "release", Some("r\"1"));
    // This one has the name of another parameter.
    set(&mut turns[2], "page", Some("release"));
    monitor.finish_with(&run, &turns, &[0.5; 60]).await;

    let page = monitor.get(RESULTS).await;
    for position in 1..60 {
        assert_has(&page, &[&format!(r#"<option value="intent-{position}">"#)]);
    }
    assert_in_order(
        &page,
        &[r#"name="intent""#, "(none)", r#"name="dimension.page""#],
    );
    assert_lacks(&page, &[r#"name="channel""#]);

    let all_but_one: Vec<_> = (0..60).filter(|position| *position != 1).collect();
    for (query, expected) in [
        ("intent=(none)", &[0][..]),
        ("release=r%221", &[1]),
        ("release=(none)", &all_but_one),
        ("dimension.page=release&release=(none)", &[2]),
    ] {
        let query = format!("results?level=turn&limit=99&{query}");
        let page = monitor.get(&format!("/ui/runs/night/{query}")).await;
        assert_eq!(listed(&page), expected, "{query}");
        let json = monitor.get(&format!("/api/runs/night/{query}")).await;
        assert_eq!(json.matches("result_id").count(), expected.len(), "{query}");
    }
}

#[tokio::test]
async fn results_are_sorted_worst_first_by_a_built_in_metric_or_a_teams_own() {
    let monitor = TestMonitor::start().await;
    let mut plan = monitor.plan(1);
    plan.own_metrics.push(Metric {
        name: "warmth".into(),
        level: Level::Turn,
        scale: Scale::Score,
        higher_is_worse: false,
    });
    let run = monitor.queue("night", plan).await;
    let turns: Vec<_> = (0..4).map(turn).collect();
    monitor.fetch(&run, &turns).await;
    let mut verdicts = results(&run, &turns, &[0.1, 0.5, 0.9, 0.0]);
    let of_turns = verdicts.iter_mut().filter(|it| it.id.level == Level::Turn);
    for (result, (hallucination, warmth)) in of_turns.zip([(0.2, 0.5), (0.1, 0.1), (0.3, 0.9)]) {
        if let Outcome::Scored(verdict) = &mut result.judgement.outcome {
            verdict.scores.insert(HALLUCINATION.into(), hallucination);
            verdict.scores.insert("warmth".into(), warmth);
        }
    }
    verdicts[6].judgement = bad_reply();
    monitor.record(&run, verdicts).await;
    monitor.publish(&run, &[]).await;

    for (sort, expected) in [
        ("", [0, 1, 2, 3]),
        (HALLUCINATION, [2, 0, 1, 3]),
        ("warmth", [1, 0, 2, 3]),
        ("inferredCsiScore", [3, 0, 1, 2]),
    ] {
        let page = monitor.get(&format!("{RESULTS}?sort={sort}")).await;
        assert_eq!(listed(&page), expected, "{sort}");
    }
    assert_lacks(&monitor.get(RESULTS).await, &["answerRate"]);
    let sessions = monitor
        .follow(&format!("{RESULTS}?sort=warmth"), "Sessions")
        .await;
    assert_has(&sessions, &["Sessions, worst first"]);
}

#[tokio::test]
async fn an_unfinished_run_has_filters_and_pages_that_new_verdicts_do_not_shift() {
    let monitor = TestMonitor::start().await;
    let run = monitor.queue("night", monitor.plan(1)).await;
    let turns: Vec<_> = (0..5).map(turn).collect();
    monitor.fetch(&run, &turns).await;
    let mut verdicts = results(&run, &turns, &[0.5, 0.6, 0.7, 0.8, 0.1]);
    let late = verdicts.split_off(8);
    monitor.record(&run, verdicts).await;

    let first_url = format!("{RESULTS}?limit=2");
    let first = monitor.get(&first_url).await;
    assert_eq!(listed(&first), [0, 1]);
    assert_has(&first, &[r#"<option value="intent-4">"#]);

    monitor.record(&run, late).await;
    let second_url = link(&first_url, &first, "Next page");
    let second = monitor.get(&second_url).await;
    assert_eq!(listed(&second), [2, 3]);
    assert_has(&second, &["3–4 of 4", "leaves out what was judged after"]);
    let latest = monitor
        .follow(&second_url, "Start again with the latest")
        .await;
    assert_eq!(listed(&latest), [4, 0]);
}

#[tokio::test]
async fn results_and_conversations_say_if_their_run_is_unfinished_a_trial_or_purged() {
    let monitor = TestMonitor::start().await;
    let mut plan = monitor.plan(1);
    plan.kind = RunKind::Trial;
    let run = monitor.queue("night", plan).await;
    let session = format!("/ui/runs/night/sessions/{}", run.id.batch(1).item(0));
    let assert_both_say = async |has: &[&str], lacks: &[&str]| {
        for path in [RESULTS, &session] {
            let page = monitor.get(path).await;
            assert_has(&page, has);
            assert_lacks(&page, lacks);
        }
    };

    let turns = [turn(0)];
    monitor.fetch(&run, &turns).await;
    assert_both_say(&["is not finished", "is a trial"], &["purged"]).await;
    monitor.fail(&run, "the judge is down").await;
    assert_both_say(&["has stopped before its end"], &["is not finished"]).await;
    monitor.record(&run, results(&run, &turns, &[0.5])).await;
    monitor.publish(&run, &[]).await;
    monitor.purge(&run).await;
    assert_both_say(&["has been purged", "session-0"], &["has stopped"]).await;
}

#[tokio::test]
async fn a_large_run_says_that_only_its_worst_results_are_listed() {
    let monitor = monitor_with_three_turns().await;
    let copy_the_best = "WITH RECURSIVE n(i) AS
            (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < $copies)
        INSERT INTO @RESULT (RESULT_ID, RUN_ID, SESSION_ID, RANK_KEY)
        SELECT printf('night-0000002-%07d-T', i), 'night', 's',
            printf('T0950-0000002-%07d', i) FROM n";
    monitor
        .execute(copy_the_best, params![copies = MAX_EXAMINED - 3])
        .await;
    let page = monitor.get(RESULTS).await;
    assert_has(&page, &["1–50 of 10,000"]);
    assert_lacks(&page, &["This run is large"]);

    let one_more = "INSERT INTO @RESULT (RESULT_ID, RUN_ID, SESSION_ID, RANK_KEY)
        VALUES ('night-0000003-0000000-T', 'night', 's', 'T0999-0000003-0000000')";
    monitor.execute(one_more, params![]).await;
    monitor
        .execute("UPDATE @RUN SET TOTAL_ITEMS = 10001", params![])
        .await;
    let page = monitor.get(RESULTS).await;
    assert_has(&page, &["1–50 of 10,000", "This run is large", "<datalist"]);
    // The index serves this filter, so it finds its results wherever they rank.
    let filtered = monitor.get(&format!("{RESULTS}?intent=intent-0")).await;
    assert_lacks(&filtered, &["This run is large"]);
}
