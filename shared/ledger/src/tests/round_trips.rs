//! How much one round trip to Oracle carries.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use af_db::{Connection, params};
use af_standins::relay::Relay;

use super::fixtures::*;
use crate::Ledger;

const ROWS: usize = 50;

#[tokio::test(flavor = "multi_thread")]
async fn a_batchs_turns_are_fetched_a_few_at_a_time() {
    let Some(settings) = af_standins::oracle::settings() else {
        return;
    };
    let Some(relay) = Relay::to(&settings["ADB_DSN"]) else {
        return;
    };
    let database = TestDatabase::new(settings).await;
    let ledger = Ledger::new(database.options(&[("ADB_DSN", &relay.address)]));
    let batch = fetched_run(&ledger).await.id.batch(2);
    let copy = "INSERT INTO @ITEM (ITEM_ID, RAW_JSON)
        SELECT $item_id, RAW_JSON FROM @ITEM WHERE ITEM_ID = $original";
    let original = batch.run.batch(1).item(0);
    let rows: Vec<_> = (0..ROWS)
        .map(|position| params![item_id = &batch.item(position), original = &original])
        .collect();
    let insert = move |connection: &mut Connection| connection.execute_many(copy, rows.clone());
    ledger.db.call(insert).await.unwrap();

    let requests = Arc::new(AtomicUsize::new(0));
    let counted = Arc::clone(&requests);
    relay.script(move |_| {
        counted.fetch_add(1, Ordering::Relaxed);
        None
    });
    let turns = ledger.turns(&batch, 0..ROWS).await.unwrap().unwrap();
    assert_eq!(turns.len(), ROWS);
    assert!(requests.load(Ordering::Relaxed) >= ROWS / 10);
    database.remove().await;
}
