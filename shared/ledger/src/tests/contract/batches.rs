//! The frozen sample, and the turns of its batches.

use super::*;

on_every_database!(
    a_frozen_sample_and_its_turns_never_change,
    a_batchs_items_become_its_turns,
    a_large_batch_is_read_in_parts_of_whole_sessions,
    a_sample_of_many_arrays_is_frozen_once_by_racing_workers,
);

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
