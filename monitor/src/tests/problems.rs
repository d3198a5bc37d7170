//! Problems on the overview, on a run's page and on their own pages.

use af_model::analysis::{Category, Finding, FindingEvidence, Severity};
use af_model::judging::{Diagnosis, Outcome};
use af_model::problems::Assignments;
use af_model::run::Run;
use af_model::text::pattern;

use super::fixture::*;

const SESSIONS: usize = 100;
const FINE: &str = "Invents a <b>fine</b>";
const SHOWN_FINE: &str = "Invents a &#60;b&#62;fine&#60;/b&#62;";
const USUAL: [(&str, usize); 4] = [
    ("Loops", 20),
    ("Is rude", 18),
    ("Is vague", 16),
    ("Is slow", 2),
];

/// Delivers a night in which each sentence is said of that many sessions, and each has a finding.
async fn deliver(monitor: &TestMonitor, days_ago: u64, faults: &[(&str, usize)]) -> Run {
    let run_id = format!("n{days_ago}");
    let run = monitor.queue(&run_id, monitor.plan(days_ago)).await;
    let mut sentences = Vec::new();
    for (sentence, sessions) in faults {
        sentences.extend(vec![*sentence; *sessions]);
    }
    let mut scores = vec![0.1; sentences.len()];
    scores.resize(SESSIONS, 0.9);

    let turns = turns_with(SESSIONS, "intent", "plans");
    let mut verdicts = results(&run, &turns, &scores);
    let mut findings = Vec::new();
    for (of_session, sentence) in verdicts.chunks_mut(2).zip(sentences) {
        for verdict in of_session.iter_mut() {
            if let Outcome::Scored(scored) = &mut verdict.judgement.outcome {
                scored.diagnosis = Diagnosis::new("invented_fact", sentence);
            }
        }
        findings.push(Finding {
            category: Category::Hallucination,
            severity: Severity::High,
            title: "Likely hallucination".to_owned(),
            description: "It is invented.".to_owned(),
            item_id: Some(of_session[0].id.item.clone()),
            evidence: FindingEvidence::default(),
        });
    }
    monitor.fetch(&run, &turns).await;
    monitor.record(&run, verdicts).await;
    monitor.publish(&run, &findings).await;
    run
}

/// Makes four usual nights, and then `n1`, in which a fine is also invented in 12 sessions.
async fn monitor_with_incident() -> TestMonitor {
    let monitor = TestMonitor::start().await;
    for days_ago in (2..=5).rev() {
        let run = deliver(&monitor, days_ago, &USUAL).await;
        monitor.group(&run).await;
    }
    let faults = [&USUAL[..], &[(FINE, 12)]].concat();
    let run = deliver(&monitor, 1, &faults).await;
    monitor.group(&run).await;
    monitor
}

/// Returns the position and the height of each bar in the sparkline that follows `title`.
fn bars(page: &str, title: &str) -> Vec<String> {
    let (_, rest) = page.split_once(title).expect(page);
    let (sparkline, _) = rest.split_once("</svg>").unwrap();
    let bar = pattern(r#"x="(\d+)\.25".*?height="(\d+)""#);
    let found = bar.captures_iter(sparkline);
    found.map(|it| format!("{}:{}", &it[1], &it[2])).collect()
}

#[tokio::test]
async fn a_card_leads_with_the_largest_problems_and_those_that_are_new() {
    let monitor = monitor_with_incident().await;
    let overview = monitor.get("/ui").await;
    let texts = [
        "Loops",
        ">steady<",
        "20 sessions",
        "20% (13 to 29)",
        "Is rude",
        "Is vague",
        SHOWN_FINE,
        r#"bad">new on"#,
        "12 sessions",
        "Quality",
        "All 5 problems",
    ];
    assert_in_order(&overview, &texts);
    assert_lacks(&overview, &["Likely hallucination", "Is slow", FINE]);
    let expected = ["9:5", "10:5", "11:5", "12:5", "13:100"];
    assert_eq!(bars(&overview, SHOWN_FINE), expected);

    let run_page = monitor.follow("/ui", "All 5 problems").await;
    assert_in_order(&run_page, &[SHOWN_FINE, "Is slow", "Likely hallucination"]);
}

#[tokio::test]
async fn a_run_that_is_not_grouped_names_each_kind_of_finding_once() {
    let monitor = TestMonitor::start().await;
    deliver(&monitor, 1, &USUAL).await;
    let overview = monitor.get("/ui").await;
    assert_eq!(overview.matches("Likely hallucination").count(), 1);
    monitor.get_with_status("/ui/runs/n1/problems/0", 404).await;
}

#[tokio::test]
async fn a_problems_page_has_its_history_and_its_conversations_in_pages() {
    let monitor = monitor_with_incident().await;
    let url = link("/ui", &monitor.get("/ui").await, SHOWN_FINE);
    let first_page = format!("{url}?limit=10");
    let page = monitor.get(&first_page).await;
    let texts = [
        &format!("first seen on {}", monitor.plan(1).day),
        "12 sessions",
        "12% (7 to 20)",
        &format!("{}: not found", monitor.plan(5).day),
        r#"class="regressed""#,
        "question",
        "&#60;i&#62;answer",
        "1–10 of 12",
    ];
    assert_in_order(&page, &texts);
    assert_lacks(&page, &[FINE]);

    let second_page = monitor.follow(&first_page, "Next page").await;
    let both = format!("{page}{second_page}");
    for position in 56..68 {
        assert_eq!(both.matches(&format!("question {position} ")).count(), 1);
    }
    let conversation = monitor.follow(&url, "question 56").await;
    assert_has(&conversation, &["session-56", SHOWN_FINE]);

    for path in [url.replace("/n1/", "/n2/"), format!("{url}0")] {
        monitor.get_with_status(&path, 404).await;
    }
}

#[tokio::test]
async fn a_night_without_the_model_is_a_gap_and_not_a_night_without_the_problem() {
    let monitor = TestMonitor::start().await;
    let run = deliver(&monitor, 3, &USUAL).await;
    monitor.group(&run).await;
    let run = deliver(&monitor, 2, &USUAL).await;
    let survey = monitor.ledger.survey(&run.id).await.unwrap();
    let by_kind = Assignments::none(&survey, "it is down");
    monitor.group_with(&run, |_| by_kind).await;
    let texts = ["Invents a fact (plans)", "not by the model: it is down"];
    assert_in_order(&monitor.get("/ui/runs/n2").await, &texts);

    let run = deliver(&monitor, 1, &[("Loops", 10)]).await;
    monitor.group(&run).await;
    assert_eq!(
        bars(&monitor.get("/ui").await, "Loops"),
        ["11:100", "13:50"]
    );
    assert_lacks(&monitor.follow("/ui", "Loops").await, &["not found"]);
}

#[tokio::test]
async fn a_purged_problem_keeps_its_figures_and_its_links() {
    let monitor = TestMonitor::start().await;
    let run = deliver(&monitor, 1, &[("Loops", 2)]).await;
    monitor.group(&run).await;
    monitor.purge(&run).await;
    let page = monitor.follow("/ui", "Invents a fact").await;
    assert_has(&page, &["2 sessions", "been purged", "Session session-0"]);
    assert_lacks(&page, &["Loops", "question"]);
}
