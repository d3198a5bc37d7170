//! How the file source stops, and what it goes on from.

use std::collections::BTreeMap;

use af_config::AwsAccess;
use af_model::fault::FaultKind;
use af_standins::http::{Incoming, Reply, Server};
use tokio::sync::Notify;

use super::*;
use crate::testing::{NOON, dialogue, finish_day, plan, trace_ref};

const LAST_WEEK: &str = "2026-08-06T12:00:00Z";

fn trace(id: &str, at: &str) -> Value {
    json!({"id": id, "timestamp": at, "sessionId": "s", "input": id, "output": "ok"})
}

/// A stand-in for S3, with a folder `in` of JSON Lines files.
struct Bucket {
    server: Server,
    state: Arc<BucketState>,
}

#[derive(Default)]
struct BucketState {
    files: BTreeMap<&'static str, String>,
    /// The name of each file that has been asked for.
    downloads: std::sync::Mutex<Vec<String>>,
    /// A request for this file is never answered.
    hanging_file: std::sync::Mutex<Option<&'static str>>,
    is_hanging: Notify,
}

impl BucketState {
    async fn answer(self: Arc<Self>, request: Incoming) -> Reply {
        if request.uri.path() == "/bucket" {
            return self.listing();
        }
        let name = request.uri.path().trim_start_matches("/bucket/in/");
        let Some(contents) = self.files.get(name) else {
            return Reply::new(404, "application/xml", "");
        };
        if *self.hanging_file.lock().unwrap() == Some(name) {
            self.is_hanging.notify_one();
            return std::future::pending().await;
        }
        self.downloads.lock().unwrap().push(name.to_owned());
        Reply::new(200, "application/json", contents.clone())
    }

    fn listing(&self) -> Reply {
        let entry = |name| {
            format!(
                "<Contents><Key>in/{name}</Key><Size>1</Size>\
                 <LastModified>{NOON}</LastModified></Contents>"
            )
        };
        let entries: String = self.files.keys().map(entry).collect();
        let body = format!("<ListBucketResult>{entries}</ListBucketResult>");
        Reply::new(200, "application/xml", body)
    }
}

impl Bucket {
    /// Starts with two files that the day does not need, around two that it does.
    fn start() -> Self {
        let files = [
            ("1-old.jsonl", trace("old", LAST_WEEK)),
            ("2-day.jsonl", trace("a", NOON)),
            ("3-scores.jsonl", json!({"name": "score", "value": 1})),
            ("4-day.jsonl", trace("b", NOON)),
        ];
        let state = Arc::new(BucketState {
            files: files.map(|(name, row)| (name, row.to_string())).into(),
            ..BucketState::default()
        });
        let shared = Arc::clone(&state);
        let server = Server::start(0, move |request| Arc::clone(&shared).answer(request)).unwrap();
        Self { server, state }
    }

    /// Opens the folder, as a new process would.
    fn open(&self) -> Arc<dyn Source> {
        open(Location::S3 {
            bucket: "bucket".into(),
            folder: "in".into(),
            access: Box::new(AwsAccess {
                key_id: "dummy".into(),
                secret_key: "dummy".into(),
                session_token: None,
                region: "us-east-1".into(),
                endpoint: Some(self.server.url().parse().unwrap()),
                network: Default::default(),
            }),
        })
    }

    /// Scans until the source asks for `file`, and drops the scan there.
    async fn scan_up_to(&self, file: &'static str, source: &dyn Source, saved: &mut ScanProgress) {
        *self.state.hanging_file.lock().unwrap() = Some(file);
        let plan = plan();
        let mut index = DayIndex::default();
        tokio::select! {
            ended = source.scan(&plan, saved, &mut index) => panic!("the scan ended: {ended:?}"),
            () = self.state.is_hanging.notified() => {}
        }
        *self.state.hanging_file.lock().unwrap() = None;
    }

    fn take_downloads(&self) -> Vec<String> {
        std::mem::take(&mut self.state.downloads.lock().unwrap())
    }
}

#[tokio::test]
async fn the_same_process_reads_no_file_twice() {
    let bucket = Bucket::start();
    let source = bucket.open();
    let mut saved = ScanProgress::default();
    bucket.scan_up_to("4-day.jsonl", &*source, &mut saved).await;
    assert_eq!(bucket.take_downloads().len(), 3);

    let turns = finish_day(&*source, saved, DayIndex::default()).await;
    assert_eq!(dialogue(&turns.unwrap()), ["a > ok", "b > ok"]);
    assert_eq!(bucket.take_downloads(), ["4-day.jsonl"]);
}

#[tokio::test]
async fn another_process_reads_again_only_the_files_that_the_day_needs() {
    let bucket = Bucket::start();
    let mut saved = ScanProgress::default();
    let first = bucket.open();
    bucket.scan_up_to("4-day.jsonl", &*first, &mut saved).await;
    bucket.take_downloads();

    let turns = finish_day(&*bucket.open(), saved.clone(), DayIndex::default()).await;
    let turns = turns.unwrap();
    assert_eq!(dialogue(&turns), ["a > ok", "b > ok"]);
    assert_eq!(bucket.take_downloads(), ["2-day.jsonl", "4-day.jsonl"]);

    // So does a process that only fetches, however many batches it has at once.
    let fetcher = bucket.open();
    fetcher.reuse_scan(&saved);
    let plan = plan();
    let traces: Vec<_> = turns.iter().map(trace_ref).collect();
    let fetch = |batch| fetcher.read(&plan, batch);
    let fetched = tokio::try_join!(fetch(&traces[..1]), fetch(&traces[1..])).unwrap();
    assert_eq!([fetched.0, fetched.1].concat(), turns);
    assert_eq!(bucket.take_downloads(), ["2-day.jsonl", "4-day.jsonl"]);
}

#[tokio::test]
async fn attempts_that_keep_starting_over_end_in_a_clear_failure() {
    let bucket = Bucket::start();
    let mut saved = ScanProgress::default();
    let mut attempt = async |stop_at| {
        let source = bucket.open();
        bucket.scan_up_to(stop_at, &*source, &mut saved).await;
        source.check_not_stalled(&saved)
    };
    for _ in 0..3 {
        assert_eq!(attempt("3-scores.jsonl").await, Ok(()));
    }
    let fault = attempt("3-scores.jsonl").await.unwrap_err();
    assert_eq!(fault.kind, FaultKind::Misconfigured);
    let words = "3 attempts in a row got no further than row 1 of s3://bucket/in/2-day.jsonl";
    assert!(fault.message.contains(words), "{fault}");

    // The failure does not bar an attempt that has more time.
    assert_eq!(attempt("4-day.jsonl").await, Ok(()));
}

/// The test's runtime has one thread, so its timer can fire only if the parsing is on another.
#[tokio::test]
async fn a_scan_that_keeps_being_dropped_gets_through_one_large_file() {
    const CHATS: usize = 3000;
    let mut rows = Vec::new();
    for number in 0..CHATS {
        for role in ["user", "ai"] {
            rows.push(json!({"session_id": number, "role": role, "content": number}));
        }
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, json_lines(&rows)).unwrap();
    let source = open_path(file.path());

    let plan = plan();
    let mut saved = ScanProgress::default();
    let mut index = DayIndex::default();
    let mut stops_inside_the_file = 0;
    loop {
        let scan = source.scan(&plan, &mut saved, &mut index);
        let _ = tokio::time::timeout(Duration::from_millis(2), scan).await;
        let rows_read = json!(saved)["furthest"]["rows"].as_u64().unwrap() as usize;
        if rows_read == rows.len() {
            break;
        }
        stops_inside_the_file += usize::from(rows_read > 0);
    }
    assert!(stops_inside_the_file > 0);

    // Nothing is read from the start again, and no row is lost or doubled.
    drop(file);
    let turns = finish_day(&*source, saved, index).await.unwrap();
    assert_eq!(turns.len(), CHATS);
    let is_whole = |turn: &Turn| turn.user == turn.session_id && turn.answer.shown() == turn.user;
    assert!(turns.iter().all(is_whole));
}

#[tokio::test]
async fn a_job_learns_that_its_caller_has_left() {
    let worker = Worker::<bool>::start().unwrap();
    let until_left = worker.run(|has_stopped, caller| {
        while !caller.has_left() {
            std::thread::sleep(Duration::from_millis(1));
        }
        *has_stopped = true;
        Ok(())
    });
    let outcome = tokio::time::timeout(Duration::from_millis(5), until_left).await;
    assert!(outcome.is_err());
    assert_eq!(
        worker.run(|has_stopped, _| Ok(*has_stopped)).await,
        Ok(true)
    );
}

#[tokio::test]
async fn a_broken_row_is_refused_again_until_it_is_fixed() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let rows = |time| json_lines(&[trace("a", NOON), trace("b", time), trace("c", NOON)]);
    std::fs::write(&file, rows("noon")).unwrap();
    let source = open_path(file.path());
    for _ in 0..2 {
        let fault = read_day(&*source).await.unwrap_err();
        assert!(fault.message.contains("row 2"), "{fault}");
    }
    std::fs::write(&file, rows(NOON)).unwrap();
    assert_eq!(read_day(&*source).await.unwrap().len(), 3);
}

#[tokio::test]
async fn a_file_that_was_not_needed_is_read_again_once_it_changes() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, trace("old", LAST_WEEK).to_string()).unwrap();
    let mut saved = ScanProgress::default();
    let mut index = DayIndex::default();
    let source = open_path(file.path());
    source.scan(&plan(), &mut saved, &mut index).await.unwrap();

    // The day is empty, which is not the same as a file that holds no traces.
    let turns = finish_day(&*open_path(file.path()), saved.clone(), DayIndex::default()).await;
    assert_eq!(turns, Ok(Vec::new()));

    std::fs::write(&file, trace("today", NOON).to_string()).unwrap();
    let turns = finish_day(&*open_path(file.path()), saved, DayIndex::default()).await;
    assert_eq!(dialogue(&turns.unwrap()), ["today > ok"]);
}

#[tokio::test]
async fn a_scan_that_the_first_release_saved_starts_from_the_first_file() {
    let saved = r#"{"passes_done":0,"cursor":{"before":null,"token":null,"slice_ms":null,
        "limit":null},"saw_anchor":false,"last_row":0}"#;
    let bucket = Bucket::start();
    let progress = serde_json::from_str(saved).unwrap();
    let turns = finish_day(&*bucket.open(), progress, DayIndex::default()).await;
    assert_eq!(dialogue(&turns.unwrap()), ["a > ok", "b > ok"]);
}
