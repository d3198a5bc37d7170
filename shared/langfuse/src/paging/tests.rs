use std::collections::BTreeSet;
use std::time::Duration;

use af_config::LangfuseAccess;
use af_model::fault::FaultKind;
use af_standins::days::GenericTurn;
use af_standins::http::{Incoming, Reply, Server};
use af_standins::langfuse::{self as stand_in, Data, Faults, Version};
use serde_json::{Value, json};

use super::*;
use crate::query::iso;
use crate::{Detail, ReadOn};

const NOON: &str = "2026-08-13T12:00:00.000Z";
/// Each list that can be walked, with the version that has it.
const LISTS: [(Version, List); 3] = [
    (Version::V3, List::Traces),
    (Version::V3, List::Observations),
    (Version::V4, List::Observations),
];

fn day() -> Window {
    Window {
        start: "2026-08-13T00:00:00Z".parse().unwrap(),
        end: "2026-08-14T00:00:00Z".parse().unwrap(),
    }
}

fn client(url: &str) -> Langfuse {
    let access = LangfuseAccess {
        host: url.parse().unwrap(),
        public_key: stand_in::PUBLIC_KEY.into(),
        secret_key: stand_in::SECRET_KEY.into(),
        network: Default::default(),
        shown: Vec::new(),
    };
    Langfuse::new(access, Duration::ZERO).unwrap()
}

/// Returns the traces `t0`, `t1` and so on, each with one observation at its own time.
fn traces_at(times: impl IntoIterator<Item = Time>) -> Data {
    let trace = |(number, time)| {
        let time = iso(time);
        GenericTurn::new(&format!("t{number}"), &time, "oi", "olá")
            .observation(json!({"startTime": time}))
            .build()
    };
    times.into_iter().enumerate().map(trace).collect()
}

/// Returns times on the day, of which some come alone and some in crowds that share a millisecond.
fn crowded_times(seed: u64) -> Vec<Time> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut times = vec![day().start, day().end - MILLISECOND];
    for crowd in [1, 1, 1, 2, 30, 70, 99, 100, 130] {
        let time = day().start + TimeDelta::milliseconds(random.i64(0..86_400_000));
        times.extend(vec![time; crowd]);
    }
    times
}

fn first_ids(count: usize) -> BTreeSet<String> {
    (0..count).map(|number| format!("t{number}")).collect()
}

struct Walk {
    trace_ids: BTreeSet<String>,
    cursor: Cursor,
}

/// Walks through the day. The cursor is saved and loaded between pages, as a restart would do.
async fn walk(url: &str, list: List) -> Result<Walk, Fault> {
    let client = client(url);
    let query = Query::all(day(), Detail::Light);
    let mut trace_ids = BTreeSet::new();
    let mut cursor = Cursor::default();
    let mut visit =
        |items: Vec<ListItem>| trace_ids.extend(items.into_iter().map(|item| item.trace_id));
    while client
        .next_page(list, &query, &mut cursor, &mut visit)
        .await?
    {
        cursor = serde_json::from_value(json!(cursor)).unwrap();
    }
    Ok(Walk { trace_ids, cursor })
}

/// Checks that each list gives every trace of the day and no other. Returns how many requests the
/// servers refused as too large.
async fn check_walks(seed: u64, set_faults: impl Fn(&mut Faults)) -> usize {
    let times = crowded_times(seed);
    let outside = [day().start - MILLISECOND, day().end];
    let data = traces_at(times.iter().copied().chain(outside));
    let mut refusals = 0;
    for (version, list) in LISTS {
        let server = stand_in::Langfuse::start(version, data.clone());
        server.faults(&set_faults);
        let walk = walk(&server.url(), list).await.unwrap();
        assert_eq!(walk.trace_ids, first_ids(times.len()), "{version:?}");
        assert_eq!(walk.cursor.missed_rows(), 0);
        let requests = server.requests();
        refusals += requests.iter().filter(|sent| sent.status == 422).count();
    }
    refusals
}

#[tokio::test]
async fn rows_that_share_a_millisecond_all_arrive() {
    for seed in 0..3 {
        check_walks(seed, |faults| faults.count_overshoot = 250).await;
    }
}

#[tokio::test]
async fn a_query_that_times_out_is_narrowed() {
    let hour = Duration::from_secs(3600);
    assert!(check_walks(3, |faults| faults.max_window = Some(hour)).await > 0);
}

#[tokio::test]
async fn a_page_that_is_too_large_is_shortened() {
    assert!(check_walks(4, |faults| faults.max_limit = Some(60)).await > 0);
}

#[tokio::test]
async fn a_server_that_refuses_even_one_row_is_an_outage() {
    let server = stand_in::Langfuse::start(Version::V3, traces_at([day().start]));
    server.faults(|faults| faults.max_limit = Some(0));
    let fault = walk(&server.url(), List::Traces).await.err().unwrap();
    assert_eq!(fault.kind, FaultKind::Outage);
    assert!(
        fault.message.contains("even the smallest request"),
        "{fault}"
    );
}

#[tokio::test]
async fn distinct_times_need_no_offset_and_one_request_for_each_page() {
    let times = (0..450).map(|second| day().start + TimeDelta::seconds(second));
    let server = stand_in::Langfuse::start(Version::V3, traces_at(times));
    let walk = walk(&server.url(), List::Traces).await.unwrap();
    assert_eq!(walk.trace_ids, first_ids(450));

    let requests = server.requests();
    assert!(requests.iter().all(|sent| sent.param("page").is_none()));
    let version_probes = 2;
    assert_eq!(requests.len(), version_probes + 5);
}

/// Starts a server that pages through `rows` by offset, and ignores every other parameter.
fn server_of(rows: Vec<Value>) -> Server {
    let answer = move |request: Incoming| {
        let number = |name: &str| {
            let mut pairs = request.uri.query()?.split('&');
            pairs.find_map(|pair| pair.strip_prefix(name)?.parse::<usize>().ok())
        };
        let mut pages = rows.chunks(number("limit=").unwrap());
        let page = pages.nth(number("page=").unwrap_or(1) - 1);
        let body = json!({"data": page.unwrap_or_default()});
        std::future::ready(Reply::json(200, body))
    };
    Server::start(0, answer).unwrap()
}

#[tokio::test]
async fn a_server_that_ignores_the_window_is_read_by_offsets() {
    let row = |number| {
        let time = if number < 150 {
            NOON
        } else {
            "2026-08-12T12:00:00Z"
        };
        json!({"id": format!("t{number}"), "timestamp": time})
    };
    let server = server_of((0..220).rev().map(row).collect());
    let walk = walk(&server.url(), List::Traces).await.unwrap();
    assert_eq!(walk.trace_ids, first_ids(150));
}

#[tokio::test]
async fn rows_that_the_server_counts_but_never_sends_are_counted_as_missed() {
    // The last three places of the list always hold rows that earlier pages had.
    let row = |number| json!({"id": format!("t{}", number % 120), "timestamp": NOON});
    let server = server_of((0..123).map(row).collect());
    let client = client(&server.url());
    let noon = NOON.parse().unwrap();
    let millisecond = Window {
        start: noon,
        end: noon + MILLISECOND,
    };
    let query = Query::all(millisecond, Detail::Light);

    let mut cursor = Cursor::default();
    let mut page_lengths = Vec::new();
    let visit = |items: Vec<ListItem>| page_lengths.push(items.len());
    let read = client.next_page(List::Traces, &query, &mut cursor, visit);
    assert!(read.await.unwrap());
    assert_eq!(page_lengths[..2], [100, 20]);
    assert_eq!(page_lengths.iter().sum::<usize>(), 120);
    assert_eq!(cursor.missed_rows(), 3);
}

#[tokio::test]
async fn half_an_emoji_in_a_name_or_a_payload_is_repaired() {
    let body = r#"{"data": [{"id": "t", "timestamp": "2026-08-13T12:00:00Z",
                            "name": "a\ud83d", "input": "b\ud83d"}]}"#;
    let answer = move |_| std::future::ready(Reply::new(200, "application/json", body));
    let server = Server::start(0, answer).unwrap();
    let query = Query::all(day(), Detail::Full);
    let client = client(&server.url());

    let mut cursor = Cursor::default();
    let mut items = Vec::new();
    let read = client.next_page(List::Traces, &query, &mut cursor, |page| items.extend(page));
    assert!(read.await.unwrap());
    let item = items.remove(0);
    assert_eq!(item.name.as_deref(), Some("a\u{fffd}"));
    assert_eq!(item.input.as_str(), r#""b\ufffd""#);
}

#[tokio::test]
async fn chosen_traces_arrive_however_the_server_treats_their_ids() {
    let data = traces_at((0..700).map(|second| day().start + TimeDelta::seconds(second)));
    type SetFaults = fn(&mut Faults);
    let cases: [(usize, SetFaults); 4] = [
        (250, |_| {}),
        (60, |faults| faults.max_ids = Some(20)),
        (60, |faults| faults.ignore_filter = true),
        (2, |faults| faults.ignore_filter = true),
    ];
    for (version, list) in LISTS {
        let server = stand_in::Langfuse::start(version, data.clone());
        for (count, set_faults) in cases {
            server.faults(|faults| *faults = Faults::default());
            server.faults(set_faults);
            let trace_ids = Vec::from_iter(first_ids(count));
            let query = Query {
                trace_ids: &trace_ids,
                ..Query::all(day(), Detail::Full)
            };
            let mut seen = BTreeSet::new();
            let visit = |item: ListItem| {
                seen.insert(item.trace_id);
                ReadOn::Everything
            };
            let client = client(&server.url());
            client.read_by_ids(list, query, visit).await.unwrap();
            assert_eq!(seen, first_ids(count), "{version:?} {list:?}");
        }
    }
}

#[tokio::test]
async fn a_crowded_millisecond_is_not_read_past_what_is_wanted() {
    let trace = |id: &str, observations| {
        let turn = GenericTurn::new(id, NOON, "oi", "olá");
        let add = |turn: GenericTurn, _| turn.observation(json!({"startTime": NOON}));
        (0..observations).fold(turn, add).build()
    };
    let data = Data::from_iter([trace("huge", 2000), trace("small", 30)]);
    let trace_ids = ["huge", "small"].map(str::to_owned);
    let query = Query {
        trace_ids: &trace_ids,
        ..Query::all(day(), Detail::Full)
    };
    for after_huge in [ReadOn::Nothing, ReadOn::OtherTraces] {
        let server = stand_in::Langfuse::start(Version::V3, data.clone());
        let mut of_small = BTreeSet::new();
        let visit = |item: ListItem| {
            if item.trace_id == "huge" {
                return after_huge;
            }
            of_small.insert(item.id);
            ReadOn::Everything
        };
        let client = client(&server.url());
        let read = client.read_by_ids(List::Observations, query, visit);
        read.await.unwrap();
        assert!(server.requests().len() <= 5, "{after_huge:?}");
        if after_huge == ReadOn::OtherTraces {
            assert_eq!(of_small.len(), 30);
        }
    }
}
