//! What the ledger promises, on every database.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use af_db::{Connection, DbOptions, params};
use af_model::analysis::{NoVerdict, Summary};
use af_model::collection::Collection;
use af_model::conversation::Level::{Session, Turn as TurnLevel};
use af_model::conversation::{Dimension, NoAnswer};
use af_model::conversation::{Placement, TraceProfile, TraceRef};
use af_model::export::FileRow;
use af_model::ids::RunId;
use af_model::judging::{Outcome, Spend, Unscored, Usage, metric};
use af_model::run::{EventKind, Failure, LEASE, Phase, RunStatus, StoredRun};
use chrono::{TimeDelta, Utc};
use serde_json::json;

use super::fixtures::*;
use crate::tables::event;
use crate::{AttemptCounts, DayClaim, DayRecord, Ledger, NewResult, RecordedVerdict, ResultFilter};

/// Makes a test of each promise for each database.
macro_rules! on_every_database {
    ($($promise:ident),+ $(,)?) => {
        mod sqlite {
            $(#[tokio::test(flavor = "multi_thread")]
            async fn $promise() {
                super::$promise(&super::TestDatabase::new([].into()).await).await;
            })+
        }

        mod oracle {
            $(#[tokio::test(flavor = "multi_thread")]
            async fn $promise() {
                let Some(settings) = af_standins::oracle::settings() else { return };
                let database = super::TestDatabase::new(settings).await;
                super::$promise(&database).await;
                database.remove().await;
            })+
        }
    };
}

on_every_database!(
    a_run_comes_back_as_it_was_planned_and_setting_up_again_keeps_it,
    a_newer_schema_is_refused,
    a_run_goes_through_its_phases,
    a_row_that_does_not_fit_is_an_error_that_names_its_column,
    one_of_several_racing_runners_gets_the_day,
    days_that_race_for_a_file_name_each_get_their_own,
    a_lease_is_renewed_once_and_released_only_by_its_owner,
    a_heartbeat_counts_for_the_runs_that_its_owner_has_queued,
    a_frozen_sample_and_its_turns_never_change,
    a_batchs_items_become_its_turns,
    a_large_batch_is_read_in_parts_of_whole_sessions,
    the_newest_verdict_from_before_a_run_is_reusable_until_it_is_purged,
    a_score_stands_until_its_prompt_changes,
    scored_verdicts_are_counted_by_the_model_that_answered,
    only_this_attempts_unscored_turns_are_counted,
    the_file_joins_each_turn_to_its_session,
    a_failure_can_be_resumed_but_cannot_undo_a_finish,
    results_are_listed_worst_first_and_filtered_by_any_dimension,
    a_metric_with_any_name_is_read_back,
    metrics_findings_and_the_bill_are_read_back,
    a_conversation_keeps_its_verdicts_when_it_is_purged,
    a_purged_session_takes_only_its_own_text_and_instructions,
    a_sample_of_many_arrays_is_frozen_once_by_racing_workers,
    workers_that_record_the_same_verdict_at_once_agree,
);

fn claim(seen: Option<DayRecord>, id: &str) -> DayClaim {
    DayClaim {
        seen,
        run_id: id.into(),
        plan: plan(),
        owner: id.to_owned(),
        started_at: Utc::now(),
    }
}

async fn day(ledger: &Ledger) -> Option<DayRecord> {
    ledger.day("billing", plan().day).await.unwrap()
}

async fn execute(ledger: &Ledger, statement: &'static str) {
    ledger.execute(statement, params![]).await.unwrap();
}

async fn a_run_comes_back_as_it_was_planned_and_setting_up_again_keeps_it(database: &TestDatabase) {
    let ledger = database.connect();
    for _ in 0..2 {
        new_run(&ledger).await;
        ledger.create_schema().await.unwrap();
    }
    let runs = database
        .connect()
        .recent_runs(None, None, 10)
        .await
        .unwrap();
    assert_eq!(runs.len(), 1);
    assert_eq!(runs[0].ours().unwrap().plan, plan());
    assert!((Utc::now() - runs[0].created_at()).abs() < TimeDelta::minutes(10));
    assert_eq!(ledger.events(&runs[0], 10).await.unwrap().len(), 1);
    assert_eq!(
        ledger
            .recent_runs(Some("billing"), Some(&runs[0]), 10)
            .await,
        Ok(Vec::new())
    );
    assert_eq!(
        ledger.runs_in(Some("billing"), plan().window).await,
        Ok(runs)
    );
    let agents = ledger.agents().await.unwrap();
    assert_eq!(agents[0].agent_id, "billing");
    assert_eq!(agents[0].latest_period_start, plan().window.start);

    ledger.reset_schema().await.unwrap();
    assert_eq!(ledger.recent_runs(None, None, 10).await, Ok(Vec::new()));
}

async fn a_newer_schema_is_refused(database: &TestDatabase) {
    let ledger = database.connect();
    execute(&ledger, "INSERT INTO @SCHEMA (SCHEMA_VERSION) VALUES (99)").await;
    let refusal = ledger.create_schema().await.unwrap_err();
    assert!(refusal.message.contains("Upgrade af-evaluator"));
}

async fn a_run_goes_through_its_phases(database: &TestDatabase) {
    let ledger = database.connect();
    let summary = Summary::default();
    assert_eq!(new_run(&ledger).await.phase, Phase::Indexing);
    assert!(matches!(
        fetched_run(&ledger).await.phase,
        Phase::Judging { .. }
    ));
    ledger.set_summary(&run_id(), Some(&summary)).await.unwrap();
    assert!(matches!(load(&ledger).await.phase, Phase::Judged { .. }));
    ledger.set_summary(&run_id(), None).await.unwrap();
    assert!(matches!(load(&ledger).await.phase, Phase::Judging { .. }));
    ledger.finish(&run_id(), &summary, None).await.unwrap();
    assert_eq!(load(&ledger).await.finished().unwrap().summary, summary);
}

async fn a_row_that_does_not_fit_is_an_error_that_names_its_column(database: &TestDatabase) {
    let ledger = database.connect();
    new_run(&ledger).await;
    execute(&ledger, "UPDATE @RUN SET RETRY_COUNT = NULL").await;
    let problem = ledger.run(&run_id()).await.unwrap_err().message;
    assert!(problem.contains("RETRY_COUNT holds NULL"), "{problem}");
}

async fn one_of_several_racing_runners_gets_the_day(database: &TestDatabase) {
    for round in ["first", "takeover"] {
        let mut racers = tokio::task::JoinSet::new();
        let seen = day(&database.connect()).await;
        for number in 0..4 {
            let ledger = database.connect();
            let claim = claim(seen.clone(), &format!("{round}{number}"));
            racers.spawn(async move { ledger.claim_day(claim).await.unwrap() });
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
    let failures: Vec<_> = runs
        .iter()
        .map(|run| run.ours().unwrap().failure.clone())
        .collect();
    assert_eq!(failures, [None, Some(Failure::superseded_by(runs[0].id()))]);
}

async fn days_that_race_for_a_file_name_each_get_their_own(database: &TestDatabase) {
    const PLANNED: &str = "AGENTE_a_LLM_JUDGE_20260814_020000.TXT.GZ";
    let mut contenders = Vec::new();
    for days_later in 0..4 {
        let ledger = database.connect();
        let mut claim = claim(None, &format!("r{days_later}"));
        claim.plan.day += TimeDelta::days(days_later);
        let run_id = claim.run_id.clone();
        assert_eq!(ledger.claim_day(claim).await, Ok(true));
        let run = ledger.run(&run_id).await.unwrap().unwrap();
        contenders.push((ledger, run.into_ours().unwrap()));
    }
    let mut race = tokio::task::JoinSet::new();
    for (ledger, run) in contenders {
        race.spawn(async move {
            let name = ledger.reserve_file_name(&run, PLANNED, Vec::new()).await;
            let again = ledger.reserve_file_name(&run, PLANNED, Vec::new()).await;
            assert_eq!(again, name);
            name.unwrap()
        });
    }
    let mut names = race.join_all().await;
    names.sort();
    let times = ["020000", "020001", "020002", "020003"];
    assert_eq!(names, times.map(|time| PLANNED.replace("020000", time)));
}

async fn a_lease_is_renewed_once_and_released_only_by_its_owner(database: &TestDatabase) {
    let ledger = database.connect();
    let later = time("2030-01-01T00:00:00Z");
    assert_eq!(ledger.claim_day(claim(None, "one")).await, Ok(true));
    let seen = day(&ledger).await.unwrap();
    assert_eq!(
        ledger.renew_lease(&seen, &plan(), "two", later).await,
        Ok(true)
    );
    assert_eq!(
        ledger.renew_lease(&seen, &plan(), "three", later).await,
        Ok(false)
    );

    ledger.release_day(&plan(), "one").await.unwrap();
    assert_eq!(day(&ledger).await.unwrap().lease_until, Some(later + LEASE));
    ledger.release_day(&plan(), "two").await.unwrap();
    assert_eq!(day(&ledger).await.unwrap().lease_until, None);
}

async fn a_heartbeat_counts_for_the_runs_that_its_owner_has_queued(database: &TestDatabase) {
    let ledger = database.connect();
    for (id, owner) in [("working", OWNER), ("queued", OWNER), ("orphaned", "dead")] {
        ledger.create_run(&id.into(), &plan(), owner).await.unwrap();
    }
    let age = "UPDATE @RUN SET LAST_HEARTBEAT_AT = $long_ago:time";
    ledger
        .execute(age, params![long_ago = Utc::now() - LEASE * 2])
        .await
        .unwrap();
    ledger.heartbeat(&"working".into(), OWNER).await.unwrap();

    for (id, is_queued, is_stalled) in [
        ("working", false, false),
        ("queued", true, false),
        ("orphaned", true, true),
    ] {
        let run = ledger.run(&id.into()).await.unwrap().unwrap();
        assert_eq!(run.ours().unwrap().is_queued, is_queued, "{id}");
        assert_eq!(run.is_stalled(Utc::now()), is_stalled, "{id}");
    }
}

async fn a_frozen_sample_and_its_turns_never_change(database: &TestDatabase) {
    let ledger = database.connect();
    let run = fetched_run(&ledger).await;
    let other = trace("x", "x");
    let frozen = ledger
        .freeze_sample(&run, Collection::default(), vec![vec![other.clone()]])
        .await;
    assert_eq!(frozen, Ok(false));
    assert_eq!(
        ledger
            .store_turns(&batch(), [answered(&other)].into())
            .await,
        Ok(false)
    );

    let sample = run.sample().unwrap();
    assert_eq!(run.counts.total, 3);
    assert_eq!(sample.sessions, 2);
    assert_eq!(sample.batches, 1);
    assert_eq!(ledger.unfetched_traces(&batch()).await, Ok(Vec::new()));
    assert_eq!(ledger.turns(&batch(), 0..3).await, Ok(Some(turns())));
}

async fn a_batchs_items_become_its_turns(database: &TestDatabase) {
    let ledger = database.connect();
    ledger
        .create_run(&run_id(), &plan(), "owner")
        .await
        .unwrap();
    let load = async || {
        ledger
            .run(&run_id())
            .await
            .unwrap()
            .unwrap()
            .into_ours()
            .unwrap()
    };
    let earlier = TraceRef {
        placement: Placement::Before,
        profile: TraceProfile::Generic,
        ..trace("earlier", "b")
    };
    let growing = vec![trace("one", "a"), earlier, trace("call", "b")];
    let shrinking = vec![trace("title", "c"), trace("tags", "d")];
    let batches = vec![growing.clone(), shrinking];
    let frozen = ledger
        .freeze_sample(&load().await, Collection::default(), batches)
        .await;
    assert_eq!(frozen, Ok(true));
    assert_eq!(load().await.counts.total, 4);
    assert_eq!(ledger.unfetched_traces(&batch()).await, Ok(growing.clone()));

    let turns = [0, 2, 2, 2].map(|position| answered(&growing[position]));
    for (number, turns) in [(1, &turns[..]), (2, &[])] {
        let batch = run_id().batch(number);
        assert_eq!(ledger.store_turns(&batch, turns.into()).await, Ok(true));
        assert_eq!(ledger.store_turns(&batch, turns.into()).await, Ok(false));
        assert_eq!(ledger.turns(&batch, 0..9).await, Ok(Some(turns.to_vec())));
    }
    let run = load().await;
    assert_eq!([run.counts.total, run.sample().unwrap().sessions], [4, 2]);
    let first_items = [0, 1].map(|position| batch().item(position));
    assert_eq!(
        ledger.first_items(&run_id()).await,
        Ok(first_items.to_vec())
    );
}

async fn the_newest_verdict_from_before_a_run_is_reusable_until_it_is_purged(
    database: &TestDatabase,
) {
    let ledger = database.connect();
    let run = fetched_run(&ledger).await;
    let reusable = |position, score| NewResult {
        origin: crate::Origin::Reusable("key".to_owned()),
        ..result(TurnLevel, position, "prompt", Some(score))
    };
    let newest = reusable(2, 1.0);
    ledger.record(&run, vec![reusable(0, 0.0)]).await.unwrap();
    tokio::time::sleep(std::time::Duration::from_millis(5)).await;
    ledger.record(&run, vec![newest.clone()]).await.unwrap();

    let mut keys: Vec<_> = (0..100).map(|n| format!("unknown {n}")).collect();
    keys.push("key".to_owned());
    assert!(
        ledger
            .reusable(&run, keys.clone())
            .await
            .unwrap()
            .is_empty()
    );
    let mut later_run = run.clone();
    later_run.created_at = Utc::now() + chrono::TimeDelta::seconds(1);
    let found = ledger.reusable(&later_run, keys.clone()).await.unwrap();
    assert_eq!(found.len(), 1);
    let scores = |outcome: &af_model::judging::Outcome| outcome.verdict().unwrap().scores.clone();
    assert_eq!(
        scores(&found["key"].outcome),
        scores(&newest.judgement.outcome)
    );
    assert_eq!(ledger.reuse(&run.id).await, Ok(crate::Reuse::default()));

    ledger.purge_run(&run.id).await.unwrap();
    assert!(ledger.reusable(&later_run, keys).await.unwrap().is_empty());
}

async fn a_large_batch_is_read_in_parts_of_whole_sessions(database: &TestDatabase) {
    let ledger = database.connect();
    fetched_run(&ledger).await;
    let parts = async |max_bytes| {
        ledger
            .batch_parts(&batch(), max_bytes)
            .await
            .unwrap()
            .unwrap()
    };
    assert_eq!(parts(1).await, [0..2, 2..3]);
    // Each session has 100,000 characters in 140,000 bytes.
    assert_eq!(parts(250_000).await, [0..2, 2..3]);
    assert_eq!(parts(300_000).await.pop(), Some(0..3));
    assert_eq!(
        ledger.turns(&batch(), 2..3).await,
        Ok(Some(turns().split_off(2)))
    );
}

async fn scored_verdicts_are_counted_by_the_model_that_answered(database: &TestDatabase) {
    let ledger = database.connect();
    let run = fetched_run(&ledger).await;
    let mut results = Vec::new();
    for (level, position, score, model) in [
        (TurnLevel, 0, Some(0.8), Some("a")),
        (TurnLevel, 1, None, Some("b")),
        (TurnLevel, 2, Some(0.8), Some("a")),
        (Session, 0, Some(1.0), None),
        (Session, 2, Some(1.0), Some("c")),
    ] {
        let mut verdict = result(level, position, "p", score);
        verdict.judgement.reply_model = model.map(str::to_owned);
        results.push(verdict);
    }
    ledger.record(&run, results).await.unwrap();
    let expected = [("a".to_owned(), 2), ("c".to_owned(), 1)];
    assert_eq!(ledger.judge_models(&run.id).await, Ok(expected.into()));
}

async fn a_score_stands_until_its_prompt_changes(database: &TestDatabase) {
    let ledger = database.connect();
    let run = fetched_run(&ledger).await;
    // Returns the mean, and the numbers of scored and unscored turns.
    let record = async |results| {
        ledger.record(&run, results).await.unwrap();
        let summary = analyse(&ledger).await.summary();
        (
            summary.mean(metric::JUDGE_SCORE),
            summary.scored_turns,
            summary.unscored_turns,
        )
    };
    let turn = |position, prompt, score| result(TurnLevel, position, prompt, score);
    assert_eq!(record(vec![turn(0, "p", None)]).await, (None, 0, 1));
    assert_eq!(
        record(vec![turn(0, "p", Some(0.8))]).await,
        (Some(0.8), 1, 0)
    );
    assert_eq!(
        record(vec![turn(0, "p", None), turn(2, "p", Some(0.6))]).await,
        (Some(0.7), 2, 0)
    );
    assert!(ledger.judge_digests(&run.id).await.unwrap().is_some());
    assert_eq!(
        record(vec![turn(0, "new", Some(0.2))]).await,
        (Some(0.4), 2, 0)
    );
    assert_eq!(ledger.judge_digests(&run.id).await, Ok(None));

    let recorded = ledger.recorded(&batch()).await.unwrap();
    let key = batch().item(2).result(TurnLevel);
    let expected = RecordedVerdict {
        is_reused: false,
        judge_digest: "p".into(),
        prompt_digest: "p".into(),
        is_scored: true,
        attempt: 0,
    };
    assert_eq!(recorded[&key], expected);
    assert_eq!(recorded.len(), 2);
    assert!(ledger.recorded(&run.id.batch(2)).await.unwrap().is_empty());
}

async fn only_this_attempts_unscored_turns_are_counted(database: &TestDatabase) {
    let ledger = database.connect();
    let run = fetched_run(&ledger).await;
    let results = vec![
        result(TurnLevel, 0, "p", None),
        result(Session, 0, "p", None),
        result(TurnLevel, 2, "p", Some(1.0)),
    ];
    ledger.record(&run, results).await.unwrap();
    assert_eq!(
        ledger.count_attempt(&run).await,
        Ok(AttemptCounts {
            scored: 1,
            unscored: 1
        })
    );
    ledger.reopen(&run, OWNER).await.unwrap();
    let resumed = load(&ledger).await;
    assert_eq!(
        ledger.count_attempt(&resumed).await,
        Ok(AttemptCounts {
            scored: 1,
            unscored: 0
        })
    );
}

async fn the_file_joins_each_turn_to_its_session(database: &TestDatabase) {
    let ledger = database.connect();
    let run = fetched_run(&ledger).await;
    let results = vec![
        result(TurnLevel, 0, "p", Some(0.8)),
        result(Session, 0, "p", Some(1.0)),
        result(TurnLevel, 2, "p", Some(0.1)),
        result(Session, 2, "p", None),
    ];
    ledger.record(&run, results).await.unwrap();

    let describe = |lines: &mut Vec<String>, row: &FileRow| {
        let scores: Vec<_> = row.scores.values().collect();
        lines.push(format!("{} {} {scores:?}", row.session_id, row.message_id));
        Ok(())
    };
    // The scores are in the order of their metrics' names.
    assert_eq!(
        ledger
            .fold_file_rows(&run.id, || Ok(Vec::new()), describe)
            .await
            .unwrap(),
        [
            "a a1 [0.1, 0.1, 0.1]",
            "b b1 [0.8, 0.8, 1.0, 1.0, 0.8, 1.0]",
            "b b2 [1.0, 1.0, 1.0]"
        ]
    );
    let summary = analyse(&ledger).await.summary();
    assert_eq!(summary.zero_filled_rows, 2);
    assert_eq!(summary.scored_sessions, 1);
    assert_eq!(summary.unscored_sessions, 1);
    let reasons = [
        (NoVerdict::Unscored(Unscored::BadReply), 1),
        (NoVerdict::Skipped(NoAnswer::AgentError), 1),
    ];
    assert_eq!(summary.reasons, reasons.into());
}

async fn a_failure_can_be_resumed_but_cannot_undo_a_finish(database: &TestDatabase) {
    let ledger = database.connect();
    let run = fetched_run(&ledger).await;
    let state = async || {
        let run = load(&ledger).await;
        (run.status(), run.attempt, run.problem().map(str::to_owned))
    };
    for message in ["down", "still down"] {
        ledger
            .fail(&run.id, Failure::resumable(message))
            .await
            .unwrap();
    }
    assert_eq!(state().await, (RunStatus::Failed, 0, Some("down".into())));
    for _ in 0..2 {
        ledger.reopen(&run, OWNER).await.unwrap();
    }
    assert_eq!(state().await, (RunStatus::Running, 1, None));
    ledger
        .finish(&run.id, &Summary::default(), None)
        .await
        .unwrap();
    ledger
        .fail(&run.id, Failure::permanent("late"))
        .await
        .unwrap();
    assert_eq!(state().await, (RunStatus::Completed, 1, None));

    let events = ledger.events(&run.into(), 2).await.unwrap();
    let kinds: Vec<_> = events.iter().map(|event| &event.stage).collect();
    assert_eq!(
        kinds,
        [EventKind::Failed.as_str(), EventKind::RunResumed.as_str()]
    );
}

async fn results_are_listed_worst_first_and_filtered_by_any_dimension(database: &TestDatabase) {
    let ledger = database.connect();
    let run = fetched_run(&ledger).await;
    let release = Dimension::named("release");
    let mut results = vec![
        result(TurnLevel, 0, "p", Some(0.9)),
        result(TurnLevel, 2, "p", Some(0.1)),
        result(Session, 0, "p", None),
    ];
    results[0]
        .dimensions
        .set(release.clone(), Some("r\"1".into()));
    results[1]
        .dimensions
        .set(release.clone(), Some("r\"10".into()));
    ledger.record(&run, results.clone()).await.unwrap();

    let run = StoredRun::from(run);
    let mut filter = ResultFilter {
        level: Some(TurnLevel),
        ..ResultFilter::default()
    };
    filter
        .dimensions
        .set(Dimension::INTENT, Some("ação".into()));
    let first = ledger.results(&run, &filter, None, 1).await.unwrap();
    let rest = ledger
        .results(&run, &filter, Some(&first[0].cursor), 9)
        .await
        .unwrap();
    assert_eq!(first[0].scores[metric::JUDGE_SCORE], 0.1);
    assert_eq!(rest.len(), 1);
    assert_eq!(rest[0].scores[metric::JUDGE_SCORE], 0.9);
    assert_eq!(rest[0].dimensions, results[0].dimensions);

    filter.dimensions.set(release, Some("r\"1".into()));
    assert_eq!(ledger.results(&run, &filter, None, 9).await, Ok(rest));
}

async fn a_metric_with_any_name_is_read_back(database: &TestDatabase) {
    let ledger = database.connect();
    let run = fetched_run(&ledger).await;
    let mut new = result(TurnLevel, 0, "p", Some(0.5));
    let Outcome::Scored(verdict) = &mut new.judgement.outcome else {
        panic!("it has scores");
    };
    verdict
        .scores
        .extend(["usage", "mode", "cut_chars"].map(|name| (name.into(), 0.25)));
    let verdict = verdict.clone();
    ledger.record(&run, vec![new]).await.unwrap();
    assert_eq!(
        ledger.scored_results(&run.id, None, 9).await.unwrap()[0].verdict,
        verdict
    );
}

async fn metrics_findings_and_the_bill_are_read_back(database: &TestDatabase) {
    let ledger = database.connect();
    let run = fetched_run(&ledger).await;
    ledger
        .record(&run, vec![result(TurnLevel, 0, "p", Some(0.9))])
        .await
        .unwrap();
    assert_eq!(ledger.spend(&run.id).await, Ok(Spend::default()));
    let spend = Spend {
        usage: Usage {
            calls: 3,
            prompt_tokens: 5_000_000_000,
            flex_calls: 1,
            cache_write_tokens: 3,
            ..Usage::default()
        },
        cost: Some(0.25),
    };
    ledger.add_spend(&batch(), spend).await.unwrap();
    assert_eq!(ledger.spend(&run.id).await, Ok(spend));

    let analysis = analyse(&ledger).await;
    let by_dimension = analysis.dimension_metrics();
    let findings: Vec<_> = analysis.candidates().worst().collect();
    assert_eq!(findings.len(), 1);
    for _ in 0..2 {
        ledger
            .store_metrics(&run.id, &analysis.summary(), &by_dimension)
            .await
            .unwrap();
        ledger.store_findings(&run.id, &findings).await.unwrap();
    }
    assert_eq!(ledger.dimension_metrics(&run.id).await, Ok(by_dimension));
    assert_eq!(ledger.findings(&run.id).await, Ok(findings));
    for (dimension, value) in [
        (Dimension::INTENT, "(none)"),
        (Dimension::named("release"), "r1"),
    ] {
        let history = ledger
            .dimension_history("billing", plan().window.start, &dimension, value)
            .await;
        assert_eq!(history.unwrap()[&run.id].len(), 4);
    }
}

async fn a_conversation_keeps_its_verdicts_when_it_is_purged(database: &TestDatabase) {
    let ledger = database.connect();
    let run = fetched_run(&ledger).await;
    let results = vec![
        result(TurnLevel, 0, "p", Some(0.9)),
        result(Session, 2, "p", None),
    ];
    ledger.record(&run, results).await.unwrap();
    assert_eq!(
        ledger.first_items(&run.id).await,
        Ok(vec![batch().item(0), batch().item(2)])
    );

    let session = async || {
        ledger
            .conversation(&batch().item(1))
            .await
            .unwrap()
            .unwrap()
    };
    let stored: Vec<_> = session()
        .await
        .turns
        .into_iter()
        .flat_map(|judged| judged.turn)
        .collect();
    assert_eq!(stored, turns()[..2]);
    assert_eq!(session().await.verdict, None);

    ledger
        .finish(&run.id, &Summary::default(), None)
        .await
        .unwrap();
    let due = async |cutoff| ledger.runs_to_purge(cutoff).await.unwrap();
    assert_eq!(due(plan().window.start).await, []);
    ledger.purge_run(&run.id).await.unwrap();
    assert_eq!(due(plan().window.end).await, [run_id()]);
    ledger.mark_purged(&run.id).await.unwrap();
    assert_eq!(due(plan().window.end).await, []);
    let first = session().await.turns.remove(0);
    assert_eq!(first.turn, None);
    assert!(first.verdict.is_some());

    let reader = Ledger::new(DbOptions {
        read_only: true,
        ..database.options(&[])
    });
    let refusal = reader.heartbeat(&run.id, OWNER).await.unwrap_err();
    assert!(refusal.message.contains("only for reading"));
}

async fn a_purged_session_takes_only_its_own_text_and_instructions(database: &TestDatabase) {
    let ledger = database.connect();
    let run = new_run(&ledger).await;
    let traces = vec![trace("a1", "a"), trace("b1", "b"), trace("c1", "c")];
    let mut turns: Vec<_> = traces.iter().map(answered).collect();
    for (turn, instructions) in turns.iter_mut().zip(["Shared.", "Shared.", "For c."]) {
        turn.instructions = Some(instructions.into());
    }
    turns[2]
        .identity
        .insert("session_key".into(), "c-in-file".into());
    let frozen = ledger.freeze_sample(&run, Collection::default(), vec![traces]);
    frozen.await.unwrap();
    ledger
        .store_turns(&batch(), turns.clone().into())
        .await
        .unwrap();
    let results = (0..3).map(|position| NewResult {
        session_id: turns[position].session_id.clone(),
        ..result(TurnLevel, position, "p", None)
    });
    ledger.record(&run, results.collect()).await.unwrap();

    let ids = ["a", "c-in-file", "nobody"].map(String::from);
    let found = ledger.find_sessions(&ids).await.unwrap();
    assert_eq!(found.unknown_ids, ["nobody"]);
    assert_eq!(found.runs[0].session_ids, ["a".into(), "c".into()].into());
    assert!(found.runs[0].is_at_work);
    ledger.purge_sessions(&found.runs[0]).await.unwrap();

    let texts = async |select: &'static str| {
        let read = |row: &af_db::Row| row.get::<String>("TEXT_LEFT");
        ledger.query(select, params![], read).await.unwrap()
    };
    let instructions = "SELECT CONTENT AS TEXT_LEFT FROM @INSTRUCTION";
    assert_eq!(texts(instructions).await, ["Shared."]);
    let results = "SELECT SESSION_ID AS TEXT_LEFT FROM @RESULT WHERE RESULT_JSON IS NOT NULL";
    assert_eq!(texts(results).await, ["b"]);
    let events = "SELECT DETAILS_JSON AS TEXT_LEFT FROM @PROGRESS_EVENT
        WHERE STAGE = 'ITEM_FAILED' AND MESSAGE <> STAGE";
    assert_eq!(
        texts(events).await,
        [r#"{"trace_id":"t","session_id":"b"}"#]
    );
    assert_eq!(ledger.turn(&batch().item(0)).await, Ok(None));
    assert_eq!(
        ledger.turn(&batch().item(1)).await,
        Ok(Some(turns[1].clone()))
    );
    assert!(load(&ledger).await.is_abandoned());
}

async fn a_sample_of_many_arrays_is_frozen_once_by_racing_workers(database: &TestDatabase) {
    let ledger = database.connect();
    let run = new_run(&ledger).await;
    let traces_of = |batch: u32| {
        let numbered = |n: u32| {
            trace(
                &format!("{batch}-{n}"),
                &format!("sessão {batch}-{}", n / 4),
            )
        };
        (0..200).map(numbered).collect::<Vec<_>>()
    };
    let freeze = async || {
        let batches = (1..=3).map(traces_of).collect();
        database
            .connect()
            .freeze_sample(&run, Collection::default(), batches)
            .await
            .unwrap()
    };
    let (one, other) = tokio::join!(freeze(), freeze());
    assert_ne!(one, other);
    assert_eq!(ledger.count_items(&run.id).await.unwrap().total, 600);
    assert_eq!(
        ledger.unfetched_traces(&run.id.batch(3)).await,
        Ok(traces_of(3))
    );
}

async fn workers_that_record_the_same_verdict_at_once_agree(database: &TestDatabase) {
    let ledger = database.connect();
    let run = fetched_run(&ledger).await;
    let record = async |score| {
        let results = [0, 2].map(|position| result(TurnLevel, position, "p", Some(score)));
        database
            .connect()
            .record(&run, results.into())
            .await
            .unwrap();
    };
    tokio::join!(record(0.25), record(0.75));
    let first = ledger.scored_results(&run.id, None, 1).await.unwrap();
    let rest = ledger
        .scored_results(&run.id, Some(&first[0].id), 10)
        .await
        .unwrap();
    assert_eq!(first.len(), 1);
    assert_eq!(rest.len(), 1);
    assert_eq!(first[0].at, time("2026-08-13T12:00:00.123Z"));
    assert_eq!(analyse(&ledger).await.summary().scored_turns, 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_connection_that_is_lost_or_falls_silent_is_replaced() {
    let Some(settings) = af_standins::oracle::settings() else {
        return;
    };
    let Some(relay) = af_standins::relay::Relay::to(&settings["ADB_DSN"]) else {
        return;
    };
    let database = TestDatabase::new(settings).await;
    let through_relay = [
        ("ADB_DSN", &*relay.address),
        ("ADB_CALL_TIMEOUT_SECONDS", "3"),
    ];
    let ledger = Ledger::new(database.options(&through_relay));
    let run = fetched_run(&ledger).await;
    relay.cut();
    ledger
        .record(&run, vec![result(TurnLevel, 0, "p", Some(0.5))])
        .await
        .unwrap();
    relay.go_silent();
    assert_eq!(ledger.count_attempt(&run).await.unwrap().scored, 1);

    // If it is lost between two statements of a transaction, the first must not be kept, and the
    // second must not be sent alone.
    let is_first_try = AtomicBool::new(true);
    let relay = Arc::new(relay);
    let cutter = Arc::clone(&relay);
    let log = |connection: &mut Connection, message| {
        event::insert(
            connection,
            &RunId::from("r"),
            EventKind::Sampled,
            message,
            &json!({}),
        )
    };
    let log_two = move |connection: &mut Connection| {
        log(connection, "one")?;
        if is_first_try.swap(false, Ordering::Relaxed) {
            cutter.cut();
        }
        log(connection, "two")
    };
    ledger
        .db
        .call(move |connection| connection.transaction(&log_two))
        .await
        .unwrap();
    let events = ledger.events(&run.into(), 10).await.unwrap();
    let messages: Vec<_> = events.iter().skip(1).map(|event| &event.message).collect();
    assert_eq!(messages, ["one", "two"]);
    database.remove().await;
}
