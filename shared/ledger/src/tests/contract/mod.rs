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

mod batches;
mod days;
mod problems;
mod purging;
mod reading;
mod runs;
mod verdicts;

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
