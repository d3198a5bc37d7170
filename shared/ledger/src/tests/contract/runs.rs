//! A run's row, its phases and the schema.

use super::*;

on_every_database!(
    a_run_comes_back_as_it_was_planned_and_setting_up_again_keeps_it,
    a_newer_schema_is_refused,
    a_run_goes_through_its_phases,
    a_row_that_does_not_fit_is_an_error_that_names_its_column,
    a_failure_can_be_resumed_but_cannot_undo_a_finish,
);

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
