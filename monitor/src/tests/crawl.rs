//! Follows the links of every kind of page, on both databases.

use std::collections::{BTreeMap, BTreeSet};

use af_db::params;
use af_model::conversation::{Answer, NoAnswer};
use af_model::text::pattern;

use super::categories::deliver_with_categories;
use super::conversation::full_session;
use super::fixture::*;
use super::trends::deliver_night;

/// These are reached through forms, or have more on them than the first page of their kind.
const MORE_ADDRESSES: [&str; 10] = [
    "/ui/runs/sorted/results?topic=topic-1",
    "/ui/runs/n2",
    "/ui/search?q=trace-0",
    "/ui/search?q=call-1",
    "/ui/runs?limit=2",
    "/ui/runs/open/results?limit=1&unscored=true&release=r7&channel=web",
    "/ui/runs/n2/results?release=(none)&channel=(none)",
    "/ui/runs/n2/results?release=r2&sort=alucinationScore",
    "/api/runs/open/results?unscored=true&release=r7",
    "/metrics",
];

async fn fill(monitor: &TestMonitor) {
    monitor.ledger.create_schema().await.unwrap();
    deliver_with_categories(monitor, 4).await;
    monitor.queue("superseded", monitor.plan(3)).await;
    deliver_night(monitor, 3, "r1", 0.8).await;
    deliver_night(monitor, 2, "r2", 0.2).await;

    let run = monitor.queue("open", monitor.plan(1)).await;
    let mut turns = full_session();
    turns[1].answer = Answer::Missing(NoAnswer::AgentError);
    monitor.fetch(&run, &turns).await;
    let mut verdicts = results(&run, &turns, &[0.5; 3]);
    verdicts[0].judgement = bad_reply();
    monitor.record(&run, verdicts).await;
    monitor.ledger.reopen(&run, RUNNER).await.unwrap();
    // A slow crawl must not see the run go silent.
    let update = "UPDATE @RUN SET LAST_HEARTBEAT_AT = $at:time";
    monitor
        .execute(update, params![at = monitor.plan(0).window.end])
        .await;
}

/// Returns an address without its values, so that one page of each kind is enough.
fn kind_of(url: &str) -> String {
    pattern(r"#.*|=[^&]*|-\d{7}")
        .replace_all(url, "")
        .into_owned()
}

/// Returns one page of each kind that the overview or `starts` lead to, by its address.
pub async fn crawl_from(monitor: &TestMonitor, starts: Vec<String>) -> BTreeMap<String, String> {
    let mut pending = starts;
    pending.push("/ui".to_owned());
    let mut kinds: BTreeSet<_> = pending.iter().map(|url| kind_of(url)).collect();
    let mut pages = BTreeMap::new();
    while let Some(url) = pending.pop() {
        let page = monitor.get(&url).await;
        for anchor in anchors(&url, &page) {
            assert_ne!(anchor.text, "", "a link to {} on {url}", anchor.url);
            if kinds.insert(kind_of(&anchor.url)) {
                pending.push(anchor.url);
            }
        }
        if url.starts_with("/ui") {
            assert_has(&page, &[r#"action="/ui/search""#]);
        }
        pages.insert(url, page);
    }
    pages
}

/// Fills a new ledger and returns its pages, without the times in them.
async fn crawl_new(variables: BTreeMap<String, String>) -> BTreeMap<String, String> {
    let monitor = TestMonitor::start_without_tables(variables).await;
    fill(&monitor).await;
    let times = pattern(r"\d\d:\d\d(:\d\d)?|as_of=[^&\x22]*|\d{10}");
    let without_times = |text: &str| times.replace_all(text, "").into_owned();
    let mut pages = BTreeMap::new();
    for (url, page) in crawl_from(&monitor, MORE_ADDRESSES.map(str::to_owned).into()).await {
        pages.insert(without_times(&url), without_times(&page));
    }
    pages
}

#[tokio::test]
async fn every_link_leads_to_a_page_that_calls_metrics_by_their_titles() {
    let pages = crawl_new(BTreeMap::new()).await;
    let urls: Vec<_> = pages.keys().cloned().collect();
    let kinds = [
        "/ui/agents/",
        "/ui/compare?",
        "/sessions/",
        "/problems/",
        "&by=",
        "page=2",
        "?run=",
    ];
    assert_has(&urls.join(" "), &kinds);

    let tags = pattern("<[^>]*>");
    for (_, page) in pages.iter().filter(|(url, _)| url.starts_with("/ui")) {
        let keys = [
            "judgeScore",
            "alucinationScore",
            "inferredCsiScore",
            "answerRate",
        ];
        assert_lacks(&tags.replace_all(page, ""), &keys);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn every_page_is_the_same_on_oracle() {
    let Some(variables) = af_standins::oracle::settings() else {
        return;
    };
    let on_oracle = crawl_new(variables).await;
    let on_sqlite = crawl_new(BTreeMap::new()).await;
    assert_eq!(
        Vec::from_iter(on_oracle.keys()),
        Vec::from_iter(on_sqlite.keys())
    );
    for (url, page) in on_oracle {
        assert_eq!(page, on_sqlite[&url], "{url}");
    }
}
