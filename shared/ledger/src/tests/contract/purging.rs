//! What a purge removes, and what it keeps.

use super::*;

on_every_database!(
    a_conversation_keeps_its_verdicts_when_it_is_purged,
    a_purged_session_takes_only_its_own_text_and_instructions,
);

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
