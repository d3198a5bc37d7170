//! Recording verdicts, and which of them stand.

use super::*;

on_every_database!(
    the_newest_verdict_from_before_a_run_is_reusable_until_it_is_purged,
    scored_verdicts_are_counted_by_the_model_that_answered,
    a_score_stands_until_its_prompt_changes,
    only_this_attempts_unscored_turns_are_counted,
    workers_that_record_the_same_verdict_at_once_agree,
);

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
