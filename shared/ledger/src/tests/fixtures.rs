//! Databases and rows for the contract.

use std::collections::BTreeMap;

use af_config::{Settings, Variables};
use af_db::DbOptions;
use af_model::analysis::Analysis;
use af_model::collection::Collection;
use af_model::conversation::{Answer, Dimension, Level, NoAnswer, TraceRef, Turn};
use af_model::ids::{BatchId, RunId};
use af_model::judging::{Diagnosis, Judgement, Metric, Outcome, Unscored, Verdict};
use af_model::run::{Plan, Run, RunKind, SourceKind, StoredRun};
use af_model::time::{Time, Window};
use tempfile::TempDir;

use crate::{Ledger, NewResult, schema};

pub const OWNER: &str = "runner";

/// Tables of a test's own, to which it can open several connections.
pub struct TestDatabase {
    variables: BTreeMap<String, String>,
    _folder: TempDir,
}

impl TestDatabase {
    pub async fn new(mut variables: BTreeMap<String, String>) -> Self {
        let folder = TempDir::new().unwrap();
        variables.insert("DATA_DIR".into(), folder.path().display().to_string());
        let database = Self {
            variables,
            _folder: folder,
        };
        database.connect().create_schema().await.unwrap();
        database
    }

    pub fn connect(&self) -> Ledger {
        Ledger::new(self.options(&[]))
    }

    /// Returns the options for a connection, with some variables changed.
    pub fn options(&self, changes: &[(&str, &str)]) -> DbOptions {
        let mut variables = self.variables.clone();
        for (name, value) in changes {
            variables.insert(name.to_string(), value.to_string());
        }
        let settings = Settings::new(Variables::default().under("test", variables)).unwrap();
        DbOptions::from_settings(&settings).unwrap()
    }

    pub async fn remove(self) {
        self.connect().db.call(schema::drop_all).await.unwrap();
    }
}

pub fn time(text: &str) -> Time {
    text.parse().unwrap()
}

pub fn run_id() -> RunId {
    "r".into()
}

pub fn batch() -> BatchId {
    run_id().batch(1)
}

pub fn plan() -> Plan {
    let window = Window {
        start: time("2026-08-13T03:00:00Z"),
        end: time("2026-08-14T03:00:00Z"),
    };
    Plan {
        kind: RunKind::Nightly,
        ..Plan::new(
            "billing",
            SourceKind::Langfuse,
            "2026-08-13".parse().unwrap(),
            window,
        )
    }
}

pub fn trace(trace_id: &str, session_id: &str) -> TraceRef {
    TraceRef::new(trace_id, session_id, time("2026-08-13T12:00:00.123Z"))
}

/// Returns a turn that is too long for a VARCHAR2, and has a dimension without a column.
pub fn answered(trace: &TraceRef) -> Turn {
    let mut turn = Turn {
        user: "ação ".repeat(20_000),
        answer: Answer::Delivered(String::new()),
        ..Turn::unread(trace)
    };
    turn.dimensions
        .set(Dimension::named("release"), Some("r1".into()));
    turn
}

pub async fn load(ledger: &Ledger) -> Run {
    ledger
        .run(&run_id())
        .await
        .unwrap()
        .and_then(StoredRun::into_ours)
        .unwrap()
}

pub async fn new_run(ledger: &Ledger) -> Run {
    ledger.create_run(&run_id(), &plan(), OWNER).await.unwrap();
    load(ledger).await
}

/// Returns two turns of session `b`, the second unanswered, and then one of session `a`.
pub fn turns() -> Vec<Turn> {
    let instructed = |turn| Turn {
        instructions: Some("Never promise a refund.".into()),
        ..turn
    };
    vec![
        instructed(answered(&trace("b1", "b"))),
        Turn {
            answer: Answer::Missing(NoAnswer::AgentError),
            ..Turn::unread(&trace("b2", "b"))
        },
        instructed(answered(&trace("a1", "a"))),
    ]
}

/// Makes a run whose one batch holds [`turns`].
pub async fn fetched_run(ledger: &Ledger) -> Run {
    let run = new_run(ledger).await;
    let traces = vec![trace("b1", "b"), trace("b2", "b"), trace("a1", "a")];
    let frozen = ledger
        .freeze_sample(&run, Collection::default(), vec![traces.clone()])
        .await;
    assert_eq!(frozen, Ok(true));
    assert_eq!(ledger.unfetched_traces(&batch()).await, Ok(traces));
    assert_eq!(ledger.store_turns(&batch(), turns().into()).await, Ok(true));
    load(ledger).await
}

/// Returns a result in which every built-in metric has `score`, or an unscored one.
pub fn result(level: Level, position: usize, prompt: &str, score: Option<f64>) -> NewResult {
    let outcome = match score {
        Some(score) => Outcome::Scored(Verdict {
            categories: Default::default(),
            scores: Metric::built_in_at(level)
                .map(|metric| (metric.name.clone(), score))
                .collect(),
            rationale: String::new(),
            diagnosis: Diagnosis::default(),
        }),
        None => Outcome::Unscored {
            reason: Unscored::BadReply,
            detail: "é".repeat(2000),
        },
    };
    NewResult {
        origin: crate::Origin::NotReusable,
        id: batch().item(position).result(level),
        trace_id: "t".into(),
        session_id: "s".into(),
        dimensions: [(Dimension::INTENT, "ação".to_owned())]
            .into_iter()
            .collect(),
        model: "m".into(),
        judge_digest: prompt.into(),
        is_blind: false,
        prompt_digest: prompt.into(),
        judgement: Judgement::new(outcome),
    }
}

pub async fn analyse(ledger: &Ledger) -> Analysis {
    let start = || {
        Analysis::new(
            &[Dimension::INTENT, Dimension::named("release")],
            Vec::new(),
        )
    };
    ledger
        .fold_sessions(&run_id(), start, Analysis::add)
        .await
        .unwrap()
}
