//! A monitor with a ledger of its own, and the means to put runs into that ledger.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use af_config::{ConfigFile, Settings, Variables};
use af_db::{DbOptions, Params};
use af_ledger::{DayClaim, Finality, Ledger, NewResult, Purpose};
use af_model::analysis::{Analysis, Finding, Measure};
use af_model::collection::Collection;
use af_model::conversation::{Dimension, Level, TraceRef, Turn};
use af_model::ids::RunId;
use af_model::judging::{Judgement, Metric, Outcome, Unscored, Verdict};
use af_model::problems::{Assignments, History, Naming, count};
use af_model::run::{Failure, Plan, PublishedFile, Run, RunKind, SourceKind, StoredRun};
use af_model::text::pattern;
use af_model::time::Window;
use chrono::{Days, NaiveDate, Utc};
use chrono_tz::UTC;
use tempfile::TempDir;

use crate::Monitor;

pub const AGENT: &str = "billing";
/// The process that owns every run.
pub const RUNNER: &str = "runner";
const AGENTS_FILE: &str = "agents.yaml";

pub struct TestMonitor {
    /// A connection of the test's own, which can write.
    pub ledger: Ledger,
    pub options: DbOptions,
    today: NaiveDate,
    pub address: SocketAddr,
    pub folder: TempDir,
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
        let agents_file = folder.path().join(AGENTS_FILE);
        std::fs::write(&agents_file, ConfigFile::AGENTS.built_in.unwrap()).unwrap();
        variables.insert(
            "AGENTS_CONFIG_PATH".into(),
            agents_file.display().to_string(),
        );
        let zone = variables.entry("EVALUATOR_TIMEZONE".into());
        zone.or_insert_with(|| "UTC".into());
        let settings = Settings::new(Variables::default().under("test", variables)).unwrap();
        let options = DbOptions::from_settings(&settings).unwrap();
        let monitor = Monitor::bind(&settings, "127.0.0.1", 0).await;
        let monitor = monitor.unwrap();
        let address = monitor.address;
        tokio::spawn(monitor.serve());
        Self {
            ledger: Ledger::new(options.clone()),
            options,
            today: Utc::now().date_naive(),
            address,
            folder,
        }
    }

    /// Replaces the agents file, which is at first the unedited one, given its list in YAML.
    pub fn list_agents(&self, list: &str) {
        let path = self.folder.path().join(AGENTS_FILE);
        std::fs::write(path, format!("agents: {list}")).unwrap();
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
        // Templates break their lines anywhere, which a browser does not show.
        if path.starts_with("/ui") {
            return body.split_whitespace().collect::<Vec<_>>().join(" ");
        }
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

    /// Returns the page that the link with this text leads to, from the page at `path`.
    pub async fn follow(&self, path: &str, text: &str) -> String {
        self.get(&link(path, &self.get(path).await, text)).await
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
        self.load(&run_id).await
    }

    pub async fn load(&self, run_id: &RunId) -> Run {
        let stored = self.ledger.run(run_id).await.unwrap();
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

    /// Groups a finished run's problems by their wording, as the mock judge's are.
    pub async fn group(&self, run: &Run) {
        self.group_with(run, |naming| naming.by_wording()).await;
    }

    /// Counts a finished run's problems, with its sentences assigned as `assign` says.
    pub async fn group_with(&self, run: &Run, assign: impl FnOnce(Naming) -> Assignments) {
        let ledger = &self.ledger;
        let run = self.load(&run.id).await;
        let runs = ledger.runs_in(Some(AGENT), Window::ALL_TIME).await.unwrap();
        let found = ledger.problems_in(AGENT, Window::ALL_TIME, None).await;
        let history = History::new(&run, runs, found.unwrap(), UTC);
        let survey = ledger.survey(&run.id).await.unwrap();
        let assignments = assign(Naming::new(AGENT, &survey, &history));
        let counted = count(&run, &survey, &assignments, &history);
        let stored = ledger.store_problems(&run.id, counted, Finality::Final);
        stored.await.unwrap();
    }

    pub async fn purge(&self, run: &Run) {
        self.ledger.purge_run(&run.id).await.unwrap();
        self.ledger.mark_purged(&run.id).await.unwrap();
    }

    /// Creates a run and takes it to its end, as [`TestMonitor::finish`] does.
    pub async fn deliver(&self, run_id: &str, plan: Plan, scores: &[f64]) -> Run {
        let run = self.queue(run_id, plan).await;
        self.finish(&run, scores).await;
        run
    }

    /// Judges and publishes a run that has one [`turn`] for each of `scores`.
    pub async fn finish(&self, run: &Run, scores: &[f64]) {
        let turns: Vec<_> = (0..scores.len()).map(turn).collect();
        self.finish_with(run, &turns, scores).await;
    }

    /// Judges and publishes a run that has these turns, with a score for each.
    pub async fn finish_with(&self, run: &Run, turns: &[Turn], scores: &[f64]) {
        self.fetch(run, turns).await;
        self.record(run, results(run, turns, scores)).await;
        self.publish(run, &[]).await;
    }

    /// Stores a run's turns, as one batch.
    pub async fn fetch(&self, run: &Run, turns: &[Turn]) {
        self.fetch_from(run, turns, Collection::default()).await;
    }

    /// Stores a run's turns, with what their day held.
    pub async fn fetch_from(&self, run: &Run, turns: &[Turn], collection: Collection) {
        let traces = vec![turns.iter().map(trace_of).collect()];
        let frozen = self.ledger.freeze_sample(run, collection, traces);
        assert_eq!(frozen.await, Ok(true));
        let batch = run.id.batch(1);
        assert_eq!(
            self.ledger.store_turns(&batch, turns.into()).await,
            Ok(true)
        );
    }

    pub async fn record(&self, run: &Run, results: Vec<NewResult>) {
        self.ledger.record(run, results).await.unwrap();
    }

    /// Sums a run up, and finishes it with these findings.
    pub async fn publish(&self, run: &Run, findings: &[Finding]) {
        let ledger = &self.ledger;
        let dimensions = run.plan.dimensions();
        let own_metrics = run.plan.own_metrics.clone();
        let start = move || Analysis::new(&dimensions, own_metrics.clone());
        let analysis = ledger.fold_sessions(&run.id, start, Analysis::add).await;
        let analysis = analysis.unwrap();

        let mut summary = analysis.summary();
        summary.set_judges(ledger.judge_digests(&run.id).await.unwrap().unwrap());
        for finding in findings {
            if let Some(Measure::Regression { metric, .. }) = &finding.evidence.measure {
                summary.regressed.push(metric.clone());
            }
        }
        let by_dimension = analysis.dimension_metrics();
        let stored = ledger.store_metrics(&run.id, &summary, &by_dimension);
        stored.await.unwrap();
        ledger.store_findings(&run.id, findings).await.unwrap();
        let file = PublishedFile {
            file: format!("{}.TXT.GZ", run.id),
            uploaded_to: None,
        };
        let file = Some(&file).filter(|_| run.plan.kind.delivers());
        ledger.finish(&run.id, &summary, file).await.unwrap();
    }
}

/// Returns a verdict for each turn that has an answer, and for its session if it is the first.
pub fn results(run: &Run, turns: &[Turn], scores: &[f64]) -> Vec<NewResult> {
    let mut results = Vec::new();
    for (position, turn) in turns.iter().enumerate() {
        let is_first = position == 0 || !turn.same_session(&turns[position - 1]);
        for level in Level::ALL {
            if turn.answer.text().is_none() || (level == Level::Session && !is_first) {
                continue;
            }
            results.push(NewResult {
                origin: af_ledger::Origin::NotReusable,
                id: run.id.batch(1).item(position).result(level),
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
    results
}

/// Returns the judgement of a reply that could not be used.
pub fn bad_reply() -> Judgement {
    Judgement::new(Outcome::Unscored {
        reason: Unscored::BadReply,
        detail: "no JSON".to_owned(),
    })
}

/// Returns `count` turns that all have one value of a dimension.
pub fn turns_with(count: usize, dimension: &str, value: &str) -> Vec<Turn> {
    let mut turns: Vec<_> = (0..count).map(turn).collect();
    for turn in &mut turns {
        set(turn, dimension, Some(value));
    }
    turns
}

pub fn set(turn: &mut Turn, dimension: &str, value: Option<&str>) {
    let value = value.map(str::to_owned);
    turn.dimensions.set(Dimension::named(dimension), value);
}

/// Returns the value that the turn at `position` has for a dimension.
pub fn dimension_value(dimension: &Dimension, position: usize) -> String {
    format!("{dimension}-{position}")
}

/// Returns a turn that is a whole session, and has values of its own for every dimension.
pub fn turn(position: usize) -> Turn {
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
        categories: Default::default(),
        scores,
        rationale,
        diagnosis: Default::default(),
    }))
}

/// A link of a page.
pub struct Anchor {
    /// Its address, from the root.
    pub url: String,
    /// The HTML inside it.
    pub text: String,
}

/// Returns every link that leaves the page at `path`.
pub fn anchors(path: &str, page: &str) -> Vec<Anchor> {
    let (without_query, _) = path.split_once('?').unwrap_or((path, ""));
    let mut anchors = Vec::new();
    for found in pattern(r#"<a [^>]*?href="([^"]*)"[^>]*>(.*?)</a>"#).captures_iter(page) {
        let mut url = found[1].replace("&#38;", "&");
        if url.starts_with('#') {
            continue;
        }
        if url.starts_with('?') {
            url.insert_str(0, without_query);
        }
        let text = found[2].trim().to_owned();
        anchors.push(Anchor { url, text });
    }
    anchors
}

/// Returns the address of the first link with this text, on the page at `path`.
#[track_caller]
pub fn link(path: &str, page: &str, text: &str) -> String {
    let found = anchors(path, page).into_iter().find(|it| it.text == text);
    found.expect(page).url
}

#[track_caller]
pub fn assert_in_order(page: &str, texts: &[&str]) {
    let mut rest = page;
    for text in texts {
        assert!(rest.contains(text), "`{text}` is not in: {rest}");
        rest = rest.split_once(text).unwrap().1;
    }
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
