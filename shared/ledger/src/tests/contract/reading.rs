//! What the file, the reports and the monitor read.

use super::*;

on_every_database!(
    the_file_joins_each_turn_to_its_session,
    results_are_listed_worst_first_and_filtered_by_any_dimension,
    a_metric_with_any_name_is_read_back,
    metrics_findings_and_the_bill_are_read_back,
);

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
    let release_as_intent = ledger
        .dimension_history("billing", plan().window.start, &Dimension::INTENT, "r1")
        .await;
    assert!(release_as_intent.unwrap().is_empty());
}
