//! Days that have no file, and agents that have no run or are retired.

use af_model::run::Plan;
use af_model::text::pattern;

use super::fixture::{TestMonitor, assert_has, assert_in_order, assert_lacks};

/// Returns the signs of the first strip, with a dash for a day on which nothing was due.
fn strip(overview: &str) -> String {
    let days = pattern(r#"class="day [^>]*>(.?)<"#);
    let signs = days.captures_iter(overview).take(14);
    signs
        .map(|found| found[1].chars().next().unwrap_or('-'))
        .collect()
}

fn of_agent(agent_id: &str, plan: Plan) -> Plan {
    let agent_id = agent_id.to_owned();
    Plan { agent_id, ..plan }
}

#[tokio::test]
async fn a_later_file_hides_neither_a_failed_day_nor_one_that_never_started() {
    let monitor = TestMonitor::start().await;
    monitor.deliver("first", monitor.plan(4), &[0.5]).await;
    let failed = monitor.queue("failed", monitor.plan(2)).await;
    monitor.fail(&failed, "the judge is down").await;
    monitor.deliver("last", monitor.plan(1), &[0.5]).await;

    let overview = monitor.get("/ui").await;
    assert_eq!(strip(&overview), "----------✓✕✕✓");
    assert_lacks(&overview, &[">Delivered<"]);
    let [failed_day, missed_day] = [2, 3].map(|days_ago| monitor.plan(days_ago).day);
    let texts = [
        r#"bad">2 files missing<"#,
        &format!("The run for {failed_day} has failed"),
        "the judge is down",
        &format!("run-agents --agent-id billing --date {failed_day}<"),
        &format!("The file for {missed_day} is overdue"),
        &format!("run-agents --agent-id billing --date {missed_day}<"),
    ];
    assert_in_order(&overview, &texts);
    assert_eq!(monitor.gauge("missing_files").await, 2);

    monitor.finish(&failed, &[0.5]).await;
    let late = monitor.queue("late", monitor.plan(3)).await;
    assert_eq!(strip(&monitor.get("/ui").await), "----------✓…✓✓");
    assert_eq!(monitor.gauge("missing_files").await, 0);

    monitor.finish(&late, &[0.5]).await;
    let overview = monitor.get("/ui").await;
    assert_has(&overview, &[r#"good">Delivered<"#]);
    assert_lacks(&overview, &[r#"class="notice"#]);
}

#[tokio::test]
async fn a_night_that_has_not_started_is_a_warning_until_it_is_overdue() {
    let monitor = TestMonitor::start().await;
    monitor.deliver("before", monitor.plan(2), &[0.5]).await;
    let overview = monitor.get("/ui").await;
    assert_eq!(strip(&overview), "------------✓?");
    assert_has(&overview, &[r#"fair">Not started<"#, "has not started yet"]);
    assert_lacks(&overview, &[">Delivered<"]);

    // With this setting, that day is the one that is due.
    monitor.list_agents("[{agentId: billing, daysBack: 2}]");
    assert_has(&monitor.get("/ui").await, &[r#"good">Delivered<"#]);

    let monitor = TestMonitor::start().await;
    monitor.deliver("long-ago", monitor.plan(40), &[0.5]).await;
    let overview = monitor.get("/ui").await;
    assert_eq!(strip(&overview), "✕".repeat(14));
    assert_has(&overview, &[r#"bad">Overdue<"#, "<summary>12 more<"]);
    assert_eq!(monitor.gauge("missing_files").await, 13);
}

#[tokio::test]
async fn an_enabled_agent_has_a_card_before_it_has_a_run_or_the_ledger_has_tables() {
    let monitor = TestMonitor::start_without_tables([].into()).await;
    assert_lacks(&monitor.get("/ui").await, &["default"]);

    monitor.list_agents("[{agentId: billing}, {agentId: sales, enabled: false}]");
    let overview = monitor.get("/ui").await;
    assert_in_order(&overview, &["<h2>billing</h2>", "No run yet"]);
    assert_lacks(&overview, &["sales"]);

    monitor.ledger.create_schema().await.unwrap();
    monitor.queue("night", monitor.plan(1)).await;
    assert_lacks(&monitor.get("/ui").await, &["No run yet"]);
}

#[tokio::test]
async fn an_agent_that_is_disabled_or_removed_is_retired_and_raises_no_alert() {
    let monitor = TestMonitor::start().await;
    monitor.deliver("night", monitor.plan(5), &[0.5]).await;
    for agents in ["[{agentId: billing, enabled: false}]", "[{agentId: sales}]"] {
        monitor.list_agents(agents);
        let overview = monitor.get("/ui").await;
        assert_in_order(&overview, &["Retired", "/ui/agents/billing"]);
        assert_lacks(&overview, &["overdue"]);
        assert_lacks(&monitor.get("/metrics").await, &["billing"]);
    }

    // A mistake in the file must not end the alerts.
    monitor.list_agents("[{agentId: sales, colour: red}]");
    let overview = monitor.get("/ui").await;
    assert_has(&overview, &["The agents file cannot be read", "overdue"]);
    assert_eq!(monitor.gauge("missing_files").await, 3);
}

#[tokio::test]
async fn with_no_agents_file_an_agent_is_retired_once_others_have_long_run_without_it() {
    let monitor = TestMonitor::start().await;
    monitor.deliver("night", monitor.plan(20), &[0.5]).await;
    monitor
        .deliver("a", of_agent("sales", monitor.plan(7)), &[0.5])
        .await;
    assert_has(&monitor.get("/metrics").await, &["billing"]);

    monitor
        .deliver("b", of_agent("sales", monitor.plan(6)), &[0.5])
        .await;
    assert_lacks(&monitor.get("/metrics").await, &["billing"]);
    assert_in_order(
        &monitor.get("/ui").await,
        &["Retired", "/ui/agents/billing"],
    );

    monitor.list_agents("[{agentId: billing}, {agentId: sales}]");
    assert_has(&monitor.get("/metrics").await, &["billing"]);
}
