//! What the ledger promises, on SQLite and on whichever Oracle the `AF_TEST_ADB_*` variables name.

use std::collections::BTreeMap;

use af_config::Variables;
use af_model::export::Layout;
use af_model::fault::FaultKind;
use af_model::index::{Collection, TraceRef};
use af_model::question::Slot;
use af_model::run::{Kind, Plan, Profile, Source, Stage, Status};
use af_model::sampling::Share;
use af_model::turn::{Answer, Turn};
use af_model::verdict::{Judgement, Level, Outcome, Unscored, Verdict};
use af_model::window::{Time, Window};
use chrono::{TimeDelta, Utc};
use tempfile::TempDir;

use super::*;
use crate::db::values;

/// Tables of its own, to which a test can open several connections.
struct Database {
    variables: BTreeMap<String, String>,
    _folder: TempDir,
}

impl Database {
    async fn new(mut variables: BTreeMap<String, String>) -> Self {
        let folder = TempDir::new().unwrap();
        variables.insert("DATA_DIR".into(), folder.path().display().to_string());
        let database = Self {
            variables,
            _folder: folder,
        };
        database.connect().create_schema().await.unwrap();
        database
    }

    fn connect(&self) -> Ledger {
        self.connect_with(&[])
    }

    fn connect_with(&self, changes: &[(&str, &str)]) -> Ledger {
        let changes = changes
            .iter()
            .map(|(name, value)| (name.to_string(), value.to_string()));
        Ledger::new(
            &Settings::new(
                Variables::default()
                    .under("test", self.variables.clone())
                    .under("test", changes),
            )
            .unwrap(),
        )
        .unwrap()
    }

    async fn remove(self) {
        self.connect().call(schema::drop_all).await.unwrap();
    }
}

/// Makes a test of each promise for each database.
macro_rules! on_every_database {
    ($($promise:ident),+ $(,)?) => {
        mod sqlite {
            $(#[tokio::test(flavor = "multi_thread")]
            async fn $promise() {
                super::$promise(&super::Database::new([].into()).await).await;
            })+
        }

        mod oracle {
            $(#[tokio::test(flavor = "multi_thread")]
            async fn $promise() {
                let Some(settings) = af_standins::oracle::settings() else { return };
                let database = super::Database::new(settings).await;
                super::$promise(&database).await;
                database.remove().await;
            })+
        }
    };
}

on_every_database!(
    a_run_comes_back_as_it_was_planned_and_setting_up_again_keeps_it,
    a_newer_schema_is_refused,
    one_of_several_racing_runners_gets_the_day,
    a_lease_keeps_others_out_until_it_ends_or_is_released,
    a_frozen_sample_and_its_turns_never_change,
    a_score_stands_until_its_prompt_changes,
    the_file_joins_each_turn_to_its_session,
    a_failure_can_be_resumed_but_cannot_undo_a_finish,
    what_is_stored_is_read_back_worst_first_until_it_is_purged,
    a_sample_of_many_arrays_is_frozen_once_by_racing_workers,
    workers_that_record_the_same_verdict_at_once_agree,
);

fn time(text: &str) -> Time {
    text.parse().unwrap()
}

fn plan() -> Plan {
    Plan {
        agent_id: "billing".into(),
        kind: Kind::Nightly,
        input: None,
        days_back: 1,
        own_metrics: Vec::new(),
        source: Source::Langfuse,
        day: "2026-08-13".parse().unwrap(),
        window: Window {
            start: time("2026-08-13T03:00:00Z"),
            end: time("2026-08-14T03:00:00Z"),
        },
        aliases: Vec::new(),
        profile: Profile::Auto,
        share: Share::ALL,
        limit: None,
        allow_empty: false,
        mock_judge: false,
        fingerprint: "f".into(),
        delivery: None,
    }
}

fn trace(trace_id: &str, session_id: &str) -> TraceRef {
    TraceRef {
        trace_id: trace_id.into(),
        session_id: session_id.into(),
        at: time("2026-08-13T12:00:00.123Z"),
    }
}

fn answered(trace: &TraceRef) -> Turn {
    Turn {
        user: "ação ".repeat(20_000),
        answer: Answer::Delivered(String::new()),
        ..Turn::unread(trace)
    }
}

/// A run with one batch: two turns of session `b`, the second unanswered, then one of session `a`.
async fn collected_run(ledger: &Ledger) -> (Run, Vec<Turn>) {
    ledger.create_run("r", &plan()).await.unwrap();
    let traces = vec![trace("b1", "b"), trace("b2", "b"), trace("a1", "a")];
    let run = ledger.run("r").await.unwrap().unwrap();
    assert!(
        ledger
            .freeze_sample(&run, &Collection::default(), vec![traces.clone()])
            .await
            .unwrap()
    );
    assert_eq!(ledger.unread_traces("r", 1).await.unwrap(), traces);
    let turns = vec![
        answered(&traces[0]),
        Turn::unread(&traces[1]),
        answered(&traces[2]),
    ];
    ledger
        .store_turns("r", 1, turns.clone().into())
        .await
        .unwrap();
    (ledger.run("r").await.unwrap().unwrap(), turns)
}

fn result(level: Level, position: usize, prompt: &str, score: Option<f64>) -> NewResult {
    let scores = |score| {
        level
            .metrics()
            .iter()
            .map(|metric| (metric.name.to_string(), score))
            .collect()
    };
    let outcome = match score {
        Some(score) => Outcome::Scored(Verdict {
            scores: scores(score),
            rationale: String::new(),
        }),
        None => Outcome::Unscored {
            reason: Unscored::BadReply,
            detail: "é".repeat(2000),
        },
    };
    NewResult {
        slot: Slot { level, position },
        trace_id: "t".into(),
        session_id: "s".into(),
        intent: Some("ação".into()),
        channel: None,
        model: "m".into(),
        judge_digest: prompt.into(),
        prompt_digest: prompt.into(),
        judgement: Judgement::new(outcome),
    }
}

async fn a_run_comes_back_as_it_was_planned_and_setting_up_again_keeps_it(database: &Database) {
    let ledger = database.connect();
    for _ in 0..2 {
        ledger.create_run("r", &plan()).await.unwrap();
        ledger.create_schema().await.unwrap();
    }
    let runs = database
        .connect()
        .recent_runs(None, None, 10)
        .await
        .unwrap();
    assert_eq!(runs.len(), 1);
    assert_eq!(
        (runs[0].period_start, runs[0].plan.clone()),
        (plan().window.start, Some(plan()))
    );
    assert!((Utc::now() - runs[0].created_at).abs() < TimeDelta::minutes(10));
    assert_eq!(ledger.events("r", 10).await.unwrap().len(), 1);

    ledger.reset_schema().await.unwrap();
    assert_eq!(ledger.recent_runs(None, None, 10).await.unwrap(), []);
}

async fn a_newer_schema_is_refused(database: &Database) {
    let ledger = database.connect();
    ledger
        .change(sql::INSERT_SCHEMA_VERSION, values![99, Utc::now()])
        .await
        .unwrap();
    assert!(
        ledger
            .create_schema()
            .await
            .unwrap_err()
            .message
            .contains("Upgrade af-evaluator")
    );
}

async fn one_of_several_racing_runners_gets_the_day(database: &Database) {
    for round in ["first", "takeover"] {
        let mut racers = tokio::task::JoinSet::new();
        let seen = database.connect().day("billing", plan().day).await.unwrap();
        for n in 0..4 {
            let (ledger, seen, id) = (database.connect(), seen.clone(), format!("{round}{n}"));
            racers.spawn(async move {
                ledger
                    .claim(seen.as_ref(), &id, &plan(), &id, Utc::now())
                    .await
                    .unwrap()
            });
        }
        assert_eq!(
            racers.join_all().await.iter().filter(|won| **won).count(),
            1
        );
    }
    let runs = database
        .connect()
        .recent_runs(None, None, 10)
        .await
        .unwrap();
    let states: Vec<_> = runs.iter().map(|run| (run.status, run.abandoned)).collect();
    assert_eq!(states, [(Status::Running, false), (Status::Failed, true)]);
}

async fn a_lease_keeps_others_out_until_it_ends_or_is_released(database: &Database) {
    let (ledger, now) = (database.connect(), Utc::now());
    let hold = async |run, owner, now| {
        ledger
            .hold(run, &plan(), owner, now)
            .await
            .map_err(|fault| fault.kind)
    };
    assert!(ledger.claim(None, "r", &plan(), "one", now).await.unwrap());
    assert_eq!(hold("r", "one", now + LEASE / 2).await, Ok(()));
    assert_eq!(hold("r", "two", now + LEASE).await, Err(FaultKind::Busy));
    assert_eq!(hold("r", "two", now + LEASE * 2).await, Ok(()));
    assert_eq!(hold("older", "two", now).await, Err(FaultKind::Superseded));

    ledger.release(&plan(), "one").await.unwrap();
    assert_eq!(hold("r", "one", now).await, Err(FaultKind::Busy));
    ledger.release(&plan(), "two").await.unwrap();
    assert_eq!(hold("r", "one", now).await, Ok(()));

    let _alive = ledger.announce("one").unwrap();
    assert_eq!(
        hold("r", "two", now + LEASE * 9).await,
        Err(FaultKind::Busy)
    );
}

async fn a_frozen_sample_and_its_turns_never_change(database: &Database) {
    let ledger = database.connect();
    let (run, turns) = collected_run(&ledger).await;
    assert!(
        !ledger
            .freeze_sample(&run, &Collection::default(), vec![vec![trace("x", "x")]])
            .await
            .unwrap()
    );
    ledger
        .store_turns("r", 1, [answered(&trace("x", "x"))].into())
        .await
        .unwrap();

    assert_eq!(
        (run.counts.total, run.sessions, run.batches),
        (3, 2, Some(1))
    );
    assert_eq!(ledger.unread_traces("r", 1).await.unwrap(), []);
    assert_eq!(ledger.turns("r", 1).await.unwrap(), Some(turns));
}

async fn a_score_stands_until_its_prompt_changes(database: &Database) {
    let ledger = database.connect();
    let (run, _) = collected_run(&ledger).await;
    let record = async |results| {
        ledger.record(&run, 1, results).await.unwrap();
        let summary = ledger.analyse(&run.id).await.unwrap().summary();
        (
            summary.mean("judgeScore"),
            summary.scored_turns,
            summary.unscored_turns,
        )
    };
    let turn = |position, prompt, score| result(Level::Turn, position, prompt, score);
    assert_eq!(record(vec![turn(0, "p", None)]).await, (None, 0, 1));
    assert_eq!(
        record(vec![turn(0, "p", Some(0.8))]).await,
        (Some(0.8), 1, 0)
    );
    assert_eq!(
        record(vec![turn(0, "p", None), turn(2, "p", Some(0.6))]).await,
        (Some(0.7), 2, 0)
    );
    assert!(ledger.judge_digest("r").await.unwrap().is_some());
    assert_eq!(
        record(vec![turn(0, "new", Some(0.2))]).await,
        (Some(0.4), 2, 0)
    );
    assert_eq!(ledger.judge_digest("r").await.unwrap(), None);

    let recorded = ledger.recorded("r", 1).await.unwrap();
    assert_eq!(
        recorded[&Slot {
            level: Level::Turn,
            position: 2
        }],
        Recorded {
            prompt_digest: "p".into(),
            scored: true,
            attempt: 0
        }
    );
    assert_eq!(
        (recorded.len(), ledger.recorded("r", 2).await.unwrap().len()),
        (2, 0)
    );
}

async fn the_file_joins_each_turn_to_its_session(database: &Database) {
    let ledger = database.connect();
    let (run, _) = collected_run(&ledger).await;
    let results = vec![
        result(Level::Turn, 0, "p", Some(0.8)),
        result(Level::Session, 0, "p", Some(1.0)),
        result(Level::Turn, 2, "p", Some(0.1)),
        result(Level::Session, 2, "p", None),
    ];
    ledger.record(&run, 1, results).await.unwrap();

    let (file, rows) = ledger.build_file("r", Layout::V1).await.unwrap();
    let text = std::io::read_to_string(flate2::read::GzDecoder::new(&file[..])).unwrap();
    assert_eq!(
        text.replace("\"|;\"", ",").replace('"', ""),
        "0.1,0.1,0.1,0,0,0,0,0,,,a,a1\n0.8,0.8,0.8,0,0,1,1,1,,,b,b1\n0,0,0,0,0,1,1,1,,,b,b2\nTOTAL,3\n"
    );
    let summary = ledger.analyse(&run.id).await.unwrap().summary();
    assert_eq!(
        (
            rows,
            summary.zero_filled_rows,
            summary.scored_sessions,
            summary.unscored_sessions
        ),
        (3, 2, 1, 1)
    );
    assert_eq!(
        summary.reasons,
        [("bad_reply".into(), 1), ("trace_gone".into(), 1)].into()
    );
}

async fn what_is_stored_is_read_back_worst_first_until_it_is_purged(database: &Database) {
    use af_model::analysis::Dimension;
    use af_model::spend::{Spend, Usage};

    let ledger = database.connect();
    let (run, turns) = collected_run(&ledger).await;
    let results = vec![
        result(Level::Turn, 0, "p", Some(0.9)),
        result(Level::Turn, 2, "p", Some(0.1)),
        result(Level::Session, 0, "p", None),
    ];
    ledger.record(&run, 1, results).await.unwrap();
    let spend = Spend {
        usage: Usage {
            calls: 3,
            prompt_tokens: 5_000_000_000,
            ..Usage::default()
        },
        cost: Some(0.25),
    };
    ledger.add_spend("r", 1, spend).await.unwrap();
    assert_eq!(ledger.spend("r").await.unwrap(), spend);

    let filter = crate::Filter {
        level: Some(Level::Turn),
        intent: Some("ação".into()),
        ..Default::default()
    };
    let first = ledger.results(&run, &filter, None, 1).await.unwrap();
    let rest = ledger
        .results(&run, &filter, Some(&first[0].key), 9)
        .await
        .unwrap();
    assert_eq!(
        (
            first[0].scores["judgeScore"],
            rest.len(),
            rest[0].scores["judgeScore"]
        ),
        (0.1, 1, 0.9)
    );
    let analysis = ledger.analyse("r").await.unwrap();
    let (parts, findings) = (
        analysis.parts(),
        analysis.suspects.worst().collect::<Vec<_>>(),
    );
    for _ in 0..2 {
        ledger
            .store_analysis("r", &analysis.summary(), &parts, &findings)
            .await
            .unwrap();
    }
    assert_eq!(
        (
            ledger.parts("r").await.unwrap(),
            ledger.findings("r").await.unwrap().len()
        ),
        (parts, 1)
    );
    let window = plan().window;
    assert_eq!(
        ledger
            .part_over_time("billing", window.start, Dimension::Intent, "(none)")
            .await
            .unwrap()["r"]
            .len(),
        3
    );
    assert_eq!(
        ledger.agents().await.unwrap(),
        [("billing".to_owned(), window.start)]
    );
    assert_eq!(
        ledger
            .runs_between(Some("billing"), window.start, window.end)
            .await
            .unwrap()
            .len(),
        1
    );
    assert_eq!(ledger.session_items("r").await.unwrap().len(), 2);

    let session = async || {
        ledger
            .conversation("r", "r-0000001-0000001")
            .await
            .unwrap()
            .unwrap()
            .turns
    };
    assert_eq!(
        session()
            .await
            .into_iter()
            .flat_map(|exchange| exchange.turn)
            .collect::<Vec<_>>(),
        turns[..2]
    );
    ledger.finish("r", Status::Partial, None).await.unwrap();
    assert_eq!(
        (
            ledger.purge(window.start).await.unwrap().len(),
            ledger.purge(window.end).await.unwrap().len()
        ),
        (0, 1)
    );
    assert!(matches!(
        &session().await[0],
        crate::Exchange {
            turn: None,
            verdict: Some(_),
            ..
        }
    ));
    assert!(
        ledger
            .read_only()
            .heartbeat("r")
            .await
            .unwrap_err()
            .message
            .contains("only for reading")
    );
}

async fn a_failure_can_be_resumed_but_cannot_undo_a_finish(database: &Database) {
    let ledger = database.connect();
    let (run, _) = collected_run(&ledger).await;
    let state = async || {
        ledger
            .run("r")
            .await
            .unwrap()
            .map(|run| (run.status, run.attempt, run.error))
            .unwrap()
    };
    for message in ["down", "still down"] {
        ledger.fail("r", message, false).await.unwrap();
    }
    assert_eq!(state().await, (Status::Failed, 0, Some("down".into())));
    for _ in 0..2 {
        ledger.reopen(&run).await.unwrap();
    }
    assert_eq!(state().await, (Status::Running, 1, None));
    ledger.finish("r", Status::Partial, None).await.unwrap();
    ledger.fail("r", "late", true).await.unwrap();
    assert_eq!(state().await, (Status::Partial, 1, None));

    let stages: Vec<_> = ledger
        .events("r", 2)
        .await
        .unwrap()
        .into_iter()
        .map(|event| event.stage)
        .collect();
    assert_eq!(stages, [Stage::Failed.as_str(), Stage::RunResumed.as_str()]);
}

async fn a_sample_of_many_arrays_is_frozen_once_by_racing_workers(database: &Database) {
    let ledger = database.connect();
    ledger.create_run("r", &plan()).await.unwrap();
    let run = ledger.run("r").await.unwrap().unwrap();
    let batches: Vec<Vec<_>> = (0..3)
        .map(|b| {
            (0..200)
                .map(|n| trace(&format!("{b}-{n}"), &format!("sessão {b}-{}", n / 4)))
                .collect()
        })
        .collect();
    let freeze = async || {
        database
            .connect()
            .freeze_sample(&run, &Collection::default(), batches.clone())
            .await
            .unwrap()
    };
    let (one, other) = tokio::join!(freeze(), freeze());
    assert_ne!(one, other);
    assert_eq!(
        (
            ledger.counts(&run).await.unwrap().total,
            ledger.unread_traces("r", 3).await.unwrap()
        ),
        (600, batches[2].clone())
    );
}

async fn workers_that_record_the_same_verdict_at_once_agree(database: &Database) {
    let (run, _) = collected_run(&database.connect()).await;
    let record = async |score| {
        database
            .connect()
            .record(
                &run,
                1,
                [0, 2]
                    .map(|n| result(Level::Turn, n, "p", Some(score)))
                    .into(),
            )
            .await
            .unwrap()
    };
    tokio::join!(record(0.25), record(0.75));
    let scored = database.connect().scored("r", None, 1).await.unwrap();
    let rest = database
        .connect()
        .scored("r", Some(&scored[0].result_id), 10)
        .await
        .unwrap();
    assert_eq!(
        (scored.len(), rest.len(), scored[0].at),
        (1, 1, time("2026-08-13T12:00:00.123Z"))
    );
    assert_eq!(
        database
            .connect()
            .analyse(&run.id)
            .await
            .unwrap()
            .summary()
            .scored_turns,
        2
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_connection_that_is_lost_or_falls_silent_is_replaced() {
    let Some(settings) = af_standins::oracle::settings() else {
        return;
    };
    let Some(link) = af_standins::relay::Relay::to(&settings["ADB_DSN"]) else {
        return;
    };
    let database = Database::new(settings).await;
    let ledger = database.connect_with(&[
        ("ADB_DSN", &link.address),
        ("ADB_CALL_TIMEOUT_SECONDS", "3"),
    ]);
    let (run, _) = collected_run(&ledger).await;
    link.cut();
    ledger
        .record(&run, 1, vec![result(Level::Turn, 0, "p", Some(0.5))])
        .await
        .unwrap();
    link.go_silent();
    assert_eq!(
        ledger
            .analyse(&run.id)
            .await
            .unwrap()
            .summary()
            .scored_turns,
        1
    );

    // Lost between two statements of a transaction, the first must not be kept, nor the second sent alone.
    let first_try = std::sync::atomic::AtomicBool::new(true);
    let link = std::sync::Arc::new(link);
    let cutter = std::sync::Arc::clone(&link);
    let note = move |db: &mut Db| {
        events::insert(db, "t", Stage::Sampled, "one", &serde_json::json!({}))?;
        if first_try.swap(false, std::sync::atomic::Ordering::Relaxed) {
            cutter.cut();
        }
        events::insert(db, "t", Stage::Sampled, "two", &serde_json::json!({}))
    };
    ledger.call(move |db| db.transaction(&note)).await.unwrap();
    assert_eq!(ledger.events("t", 10).await.unwrap().len(), 2);
    database.remove().await;
}
