//! A monitor with a ledger of its own, and the means to put runs into that ledger.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use af_config::{Settings, Variables};
use af_db::{DbOptions, Params};
use af_ledger::{DayClaim, Ledger, NewResult, Purpose};
use af_model::collection::Collection;
use af_model::conversation::{Dimension, Level, TraceRef, Turn};
use af_model::ids::RunId;
use af_model::judging::{Judgement, Metric, Outcome, Verdict};
use af_model::run::{Failure, Plan, PublishedFile, Run, RunKind, SourceKind, StoredRun};
use af_model::time::Window;
use chrono::{Days, NaiveDate, Utc};
use chrono_tz::UTC;
use tempfile::TempDir;

use crate::Monitor;

pub const AGENT: &str = "billing";
/// The process that owns every run.
pub const RUNNER: &str = "runner";

pub struct TestMonitor {
    /// A connection of the test's own, which can write.
    pub ledger: Ledger,
    pub options: DbOptions,
    today: NaiveDate,
    address: SocketAddr,
    _folder: TempDir,
}

impl TestMonitor {
    /// Starts a monitor on an SQLite ledger that has tables and no runs.
    pub async fn start() -> Self {
        let monitor = Self::start_without_tables(BTreeMap::new()).await;
        let opened = Ledger::open(monitor.options.clone(), Purpose::Run).await;
        opened.unwrap();
        monitor
    }

    /// Starts a monitor on the database that `variables` name, or else on a new SQLite file.
    pub async fn start_without_tables(mut variables: BTreeMap<String, String>) -> Self {
        let folder = TempDir::new().unwrap();
        variables.insert("DATA_DIR".into(), folder.path().display().to_string());
        let settings = Settings::new(Variables::default().under("test", variables)).unwrap();
        let options = DbOptions::from_settings(&settings).unwrap();
        let access = settings.monitor().unwrap();
        let monitor = Monitor::bind(options.clone(), access, UTC, "127.0.0.1", 0).await;
        let monitor = monitor.unwrap();
        let address = monitor.address;
        tokio::spawn(monitor.serve());
        Self {
            ledger: Ledger::new(options.clone()),
            options,
            today: Utc::now().date_naive(),
            address,
            _folder: folder,
        }
    }

    /// Returns the body at `path`, and asserts that it came with status 200.
    pub async fn get(&self, path: &str) -> String {
        self.get_with_status(path, 200).await
    }

    pub async fn get_with_status(&self, path: &str, expected_status: u16) -> String {
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        let url = format!("http://{}{path}", self.address);
        let response = client.get(url).send().await.unwrap();
        let status = response.status();
        let body = response.text().await.unwrap();
        assert_eq!(status, expected_status, "{path}: {body}");
        body
    }

    /// Returns the value of one of the agent's gauges that has no other label.
    pub async fn gauge(&self, name: &str) -> i64 {
        let gauges = self.get("/metrics").await;
        let prefix = format!("af_evaluator_{name}{{agent=\"{AGENT}\"}} ");
        let value = gauges.lines().find_map(|line| line.strip_prefix(&prefix));
        value.expect(&gauges).parse().unwrap()
    }

    pub async fn execute(&self, statement: &'static str, params: Params) {
        let db = self.ledger.db();
        let outcome = db.call(move |connection| connection.execute(statement, &params));
        outcome.await.unwrap();
    }

    /// Returns the plan of the agent's nightly run for a day.
    pub fn plan(&self, days_ago: u64) -> Plan {
        let day = self.today - Days::new(days_ago);
        Plan {
            kind: RunKind::Nightly,
            ..Plan::new(AGENT, SourceKind::Langfuse, day, Window::of_day(day, UTC))
        }
    }

    /// Creates a run, which is then queued. A nightly one takes its day, as with `--force`.
    pub async fn queue(&self, run_id: &str, plan: Plan) -> Run {
        let run_id = RunId::from(run_id);
        if plan.is_nightly() {
            let claim = DayClaim {
                seen: self.ledger.day(&plan.agent_id, plan.day).await.unwrap(),
                run_id: run_id.clone(),
                plan,
                owner: RUNNER.to_owned(),
                started_at: Utc::now(),
            };
            assert_eq!(self.ledger.claim_day(claim).await, Ok(true));
        } else {
            let created = self.ledger.create_run(&run_id, &plan, RUNNER).await;
            created.unwrap();
        }
        let stored = self.ledger.run(&run_id).await.unwrap();
        stored.and_then(StoredRun::into_ours).unwrap()
    }

    /// Takes a run off the queue, as a step does when it begins to work on it.
    pub async fn begin(&self, run: &Run) {
        self.ledger.heartbeat(&run.id, RUNNER).await.unwrap();
    }

    pub async fn fail(&self, run: &Run, message: &str) {
        let failure = Failure::resumable(message);
        self.ledger.fail(&run.id, failure).await.unwrap();
    }

    /// Creates a run and takes it to its end, as [`TestMonitor::finish`] does.
    pub async fn deliver(&self, run_id: &str, plan: Plan, scores: &[f64]) -> Run {
        let run = self.queue(run_id, plan).await;
        self.finish(&run, scores).await;
        run
    }

    /// Judges and publishes a run that has one [`turn`] for each of `scores`.
    pub async fn finish(&self, run: &Run, scores: &[f64]) {
        let ledger = &self.ledger;
        let batch = run.id.batch(1);
        let turns: Vec<_> = (0..scores.len()).map(turn).collect();
        let traces = vec![turns.iter().map(trace_of).collect()];
        let frozen = ledger.freeze_sample(run, Collection::default(), traces);
        assert_eq!(frozen.await, Ok(true));
        let stored = ledger.store_turns(&batch, turns.clone().into());
        assert_eq!(stored.await, Ok(true));

        let mut results = Vec::new();
        for (position, turn) in turns.iter().enumerate() {
            for level in Level::ALL {
                results.push(NewResult {
                    origin: af_ledger::Origin::NotReusable,
                    id: batch.item(position).result(level),
                    trace_id: turn.trace_id.clone(),
                    session_id: turn.session_id.clone(),
                    dimensions: turn.dimensions.clone(),
                    model: "model".into(),
                    judge_digest: "judge".into(),
                    is_blind: false,
                    prompt_digest: "prompt".into(),
                    judgement: judgement(level, scores[position]),
                });
            }
        }
        ledger.record(run, results).await.unwrap();

        let analysis = af_views::analyse_so_far(ledger, run).await.unwrap();
        let summary = analysis.summary();
        let by_dimension = analysis.dimension_metrics();
        let stored = ledger.store_metrics(&run.id, &summary, &by_dimension);
        stored.await.unwrap();
        let file = PublishedFile {
            file: format!("{}.TXT.GZ", run.id),
            uploaded_to: None,
        };
        ledger.finish(&run.id, &summary, Some(&file)).await.unwrap();
    }
}

/// Returns the value that the turn at `position` has for a dimension.
pub fn dimension_value(dimension: &Dimension, position: usize) -> String {
    format!("{dimension}-{position}")
}

/// Returns a turn that is a whole session, and has values of its own for every dimension.
fn turn(position: usize) -> Turn {
    let mut turn = Turn::example(&format!("question {position}"), "<i>answer</i>");
    turn.trace_id = format!("trace-{position}");
    turn.session_id = format!("session-{position}");
    for dimension in Dimension::BUILT_IN {
        let value = dimension_value(dimension, position);
        turn.dimensions.set(dimension.clone(), Some(value));
    }
    turn
}

fn trace_of(turn: &Turn) -> TraceRef {
    TraceRef::new(turn.trace_id.clone(), turn.session_id.clone(), turn.at)
}

/// Returns a judgement in which every metric of the level is as good as `score`.
fn judgement(level: Level, score: f64) -> Judgement {
    let scores = Metric::built_in_at(level)
        .map(|metric| (metric.name.clone(), metric.goodness(score)))
        .collect();
    let rationale = "The judge's reasons.".to_owned();
    Judgement::new(Outcome::Scored(Verdict {
        scores,
        rationale,
        diagnosis: Default::default(),
    }))
}

#[track_caller]
pub fn assert_has(page: &str, texts: &[&str]) {
    for text in texts {
        assert!(page.contains(text), "`{text}` is not in: {page}");
    }
}

#[track_caller]
pub fn assert_lacks(page: &str, texts: &[&str]) {
    for text in texts {
        assert!(!page.contains(text), "`{text}` is in: {page}");
    }
}
