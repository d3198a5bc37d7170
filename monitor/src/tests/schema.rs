//! What the monitor does with tables that are missing, outdated or newer than it knows.

use std::collections::BTreeMap;

use af_db::params;
use af_ledger::SchemaState;

use super::fixture::{RUNNER, TestMonitor, assert_has, assert_lacks};
use crate::reader::LedgerReader;

async fn set_schema_version(monitor: &TestMonitor, version: u64) {
    let update = "UPDATE @SCHEMA SET SCHEMA_VERSION = $version";
    monitor.execute(update, params![version = version]).await;
}

#[tokio::test]
async fn missing_tables_are_not_created_and_are_found_once_they_exist() {
    let monitor = TestMonitor::start_without_tables(BTreeMap::new()).await;
    assert_has(&monitor.get("/ui").await, &["No runs yet"]);
    assert_eq!(monitor.get("/runs").await, "[]");
    monitor.get_with_status("/runs/night", 404).await;
    assert_eq!(monitor.ledger.schema_state().await, Ok(SchemaState::Absent));

    monitor.ledger.create_schema().await.unwrap();
    monitor.queue("night", monitor.plan(1)).await;
    assert_has(&monitor.get("/ui").await, &["/ui/runs/night"]);
}

#[tokio::test]
async fn an_outdated_sqlite_file_is_upgraded_by_the_first_requests() {
    let monitor = TestMonitor::start().await;
    monitor.deliver("night", monitor.plan(1), &[0.5]).await;
    let drop_column = "ALTER TABLE @RESULT DROP COLUMN OTHER_DIMENSIONS";
    monitor.execute(drop_column, params![]).await;
    set_schema_version(&monitor, 1).await;

    let (overview, runs) = tokio::join!(monitor.get("/ui"), monitor.get("/runs"));
    assert_has(&overview, &["Delivered"]);
    assert_has(&runs, &["night.TXT.GZ"]);
    assert_eq!(
        monitor.ledger.schema_state().await,
        Ok(SchemaState::Current)
    );
}

#[tokio::test]
async fn the_connection_refuses_writes_even_after_an_upgrade() {
    let monitor = TestMonitor::start().await;
    let run = monitor.queue("night", monitor.plan(1)).await;
    set_schema_version(&monitor, 1).await;

    let reader = LedgerReader::new(monitor.options.clone());
    let ledger = reader.ledger().await.unwrap().unwrap();
    let refusal = ledger.heartbeat(&run.id, RUNNER).await.unwrap_err();
    assert_has(&refusal.message, &["open only for reading"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn outdated_oracle_tables_are_left_for_init_db() {
    let Some(variables) = af_standins::oracle::settings() else {
        return;
    };
    let monitor = TestMonitor::start_without_tables(variables).await;
    monitor.ledger.create_schema().await.unwrap();
    monitor.deliver("night", monitor.plan(1), &[0.5]).await;
    set_schema_version(&monitor, 1).await;

    let page = monitor.get_with_status("/ui", 503).await;
    assert_has(&page, &["Run af-evaluator init-db"]);
    let state = monitor.ledger.schema_state().await;
    assert_eq!(state, Ok(SchemaState::Outdated));

    monitor.ledger.create_schema().await.unwrap();
    assert_has(&monitor.get("/ui").await, &["Delivered"]);
    assert_has(
        &monitor.get("/ui/runs/night/results").await,
        &["question 0"],
    );
}

#[tokio::test]
async fn the_cause_of_an_unreadable_ledger_is_kept_from_the_visitor() {
    let monitor = TestMonitor::start().await;
    set_schema_version(&monitor, 999).await;

    let body = monitor.get_with_status("/runs", 503).await;
    assert_has(&body, &["The ledger cannot be read"]);
    assert_lacks(&body, &["999"]);
    monitor.get("/health").await;
}
