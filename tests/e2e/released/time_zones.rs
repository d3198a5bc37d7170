//! The release stored its times on Oracle with the named zone `UTC`, which an upgrade converts.

use std::collections::BTreeMap;

use af_standins::relay::{NetworkFault, Relay};

use super::fixture;
use super::oracle::{TABLES, Tables, move_ledger};
use crate::deployment::Oracle;
use crate::world::*;

/// These are the Python evaluator's runs in the released ledger.
const PYTHON_ROWS: &str = "RUN_ID LIKE 'python-%'";
/// These are the columns in which it writes times.
const PYTHON_COLUMNS: [(&str, &str); 8] = [
    ("RUN", "PERIOD_START"),
    ("RUN", "PERIOD_END"),
    ("RUN", "CREATED_AT"),
    ("RUN", "UPDATED_AT"),
    ("PROGRESS_EVENT", "CREATED_AT"),
    ("ITEM", "CREATED_AT"),
    ("ITEM", "UPDATED_AT"),
    ("RESULT", "CREATED_AT"),
];

/// Moves the released ledger to Oracle, with the Python evaluator's times as it writes them in São
/// Paulo. The release has purged one of its runs.
fn shared_ledger(world: &mut World) -> Option<Oracle> {
    let oracle = move_ledger(world, Tables::Adopted)?;
    for (table, column) in PYTHON_COLUMNS {
        oracle.execute(&format!(
            "UPDATE @{table} SET {column} = FROM_TZ(CAST({column} AS TIMESTAMP), '-03:00')
            WHERE {PYTHON_ROWS}"
        ));
    }
    oracle.execute(
        "UPDATE @RUN SET PURGED_AT = FROM_TZ(TIMESTAMP '2026-09-01 12:00:00.123456', 'UTC')
        WHERE RUN_ID = 'python-failed'",
    );
    Some(oracle)
}

fn all_instants(oracle: &Oracle) -> BTreeMap<String, String> {
    let tables = TABLES.into_iter();
    tables.flat_map(|table| oracle.instants(table)).collect()
}

#[test]
fn an_upgrade_keeps_every_instant_and_lets_the_python_evaluator_read_them() {
    let mut world = fixture::open();
    let Some(oracle) = shared_ledger(&mut world) else {
        return;
    };
    let Some(unreadable) = oracle.read_with_python(&world, &TABLES) else {
        return;
    };
    assert_says(&unreadable.exits(1).stderr, &["DPY-3022"]);
    let before = all_instants(&oracle);

    // The upgrade must not depend on its host's zone.
    world.set("ORA_SDTZ", "Asia/Tokyo").run("init-db").exits(0);
    let mut after = all_instants(&oracle);
    let read = oracle.read_with_python(&world, &TABLES).unwrap();
    assert_eq!(read.exits(0).stdout.trim(), after.len().to_string());
    after.retain(|cell, _| !cell.starts_with("SCHEMA 2"));
    assert_eq!(after, before);
    for (table, column) in PYTHON_COLUMNS {
        let zones =
            format!("SELECT DISTINCT TO_CHAR({column}, 'TZR') FROM @{table} WHERE {PYTHON_ROWS}");
        assert_eq!(oracle.query(&zones), ["-03:00"], "{table} {column}");
    }

    // These write to every table, and to the Python evaluator's runs.
    world.run("run-agents --date 2026-08-08").exits(0);
    world.run("purge --older-than 1").exits(0);
    oracle.read_with_python(&world, &TABLES).unwrap().exits(0);
}

#[test]
fn an_upgrade_that_was_interrupted_goes_on() {
    let mut world = fixture::open();
    let Some(oracle) = shared_ledger(&mut world) else {
        return;
    };
    let before = all_instants(&oracle);
    let Some(relay) = Relay::to(&world.env["ADB_DSN"]) else {
        return;
    };
    world.set("ADB_DSN", &relay.address);
    // A run has six tables, each with a statement and a commit, so this is within the third run.
    const FATAL_REQUEST: usize = 28;
    let mut requests = 0;
    relay.script(move |request| {
        let is_first = String::from_utf8_lossy(request).contains("_EVENT SET CREATED_AT");
        requests += usize::from(is_first || requests > 0);
        (requests == FATAL_REQUEST).then_some(NetworkFault::DropReply)
    });
    assert_says(
        &world.run("init-db").exits(0).stderr,
        &["times of 14 runs", "trying again", "times of 12 runs"],
    );

    let mut after = all_instants(&oracle);
    after.retain(|cell, _| !cell.starts_with("SCHEMA 2"));
    assert_eq!(after, before);
    for table in TABLES {
        let named =
            format!("SELECT COUNT(*) FROM @{table} WHERE TO_CHAR(CREATED_AT, 'TZR') = 'UTC'");
        assert_eq!(oracle.query(&named), ["0"], "{table}");
    }
}
