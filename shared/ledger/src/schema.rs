//! The tables, as data, so that setting them up can add what an existing table lacks.

use crate::db::{Db, values};
use crate::driver::Type::{self, Identity, LongText, Number, Text, Time, Whole};
use crate::driver::{Dialect, Error, Result};
use crate::sql;

const VERSION: u64 = 1;
const ID: Type = Text(64);

pub(crate) struct Table {
    pub name: &'static str,
    /// Empty where the database counts the key up.
    key: &'static str,
    pub columns: &'static [(&'static str, Type)],
    indexes: &'static [(&'static str, &'static str)],
}

/// Parents come before their children. Long texts come last, where reading the other columns skips them.
#[rustfmt::skip]
pub(crate) const TABLES: [Table; 9] = [
    Table {
        name: "RUN",
        key: "RUN_ID",
        columns: &[
            ("RUN_ID", ID), ("AGENT_ID", Text(128)), ("SOURCE", Text(64)), ("PERIOD_START", Time), ("PERIOD_END", Time),
            ("STATUS", Text(32)), ("TOTAL_ITEMS", Whole), ("PROCESSED_ITEMS", Whole), ("FAILED_ITEMS", Whole),
            ("RETRY_COUNT", Whole), ("LAST_HEARTBEAT_AT", Time), ("CREATED_AT", Time), ("UPDATED_AT", Time),
            ("TOTAL_SESSIONS", Whole), ("TOTAL_BATCHES", Whole), ("ABANDONED", Whole), ("FINISHED_AT", Time),
            ("AUDIT_STAGE", Text(32)), ("AUDIT_ROUND", Whole), ("SCORES_SENT_TO", ID), ("PURGED_AT", Time),
            ("OUTPUT_FILE", Text(2000)), ("UPLOADED_TO", Text(2000)),
            ("ERROR_MESSAGE", LongText), ("PLAN_JSON", LongText), ("COLLECTION_JSON", LongText), ("SUMMARY_JSON", LongText),
        ],
        indexes: &[("RUN_IX", "CREATED_AT"), ("RUN_DAY_IX", "PERIOD_START, AGENT_ID")],
    },
    Table {
        name: "DAY",
        key: "AGENT_ID, RUN_DAY",
        columns: &[
            ("AGENT_ID", Text(128)), ("RUN_DAY", Text(10)), ("RUN_ID", ID), ("FILE_NAME", Text(256)), ("OWNER_ID", Text(512)),
            ("LEASE_UNTIL", Time), ("REVISION", Whole), ("CREATED_AT", Time),
        ],
        indexes: &[],
    },
    Table {
        name: "PROGRESS_EVENT",
        key: "",
        columns: &[
            ("ID", Identity), ("RUN_ID", ID), ("STAGE", Text(64)), ("MESSAGE", Text(1000)), ("CREATED_AT", Time),
            ("DETAILS_JSON", LongText),
        ],
        indexes: &[("EVENT_IX", "RUN_ID, ID")],
    },
    Table {
        name: "ITEM",
        key: "ITEM_ID",
        columns: &[
            ("ITEM_ID", ID), ("RUN_ID", ID), ("TRACE_ID", Text(256)), ("SESSION_ID", Text(256)), ("MESSAGE_ID", Text(256)),
            ("AGENT_ID", Text(128)), ("CHANNEL", Text(64)), ("STATUS", Text(32)), ("ATTEMPT_COUNT", Whole),
            ("CREATED_AT", Time), ("UPDATED_AT", Time), ("FIRST_ITEM_ID", ID), ("TURN_AT", Time), ("INTENT", Text(256)),
            ("CALL_ID", Text(1000)), ("SESSION_KEY", Text(1000)), ("INPUT_CHARS", Whole), ("PROMPT_SIZE", Whole),
            ("INTENT_STREAK", Whole), ("IS_REPEAT", Whole), ("SKIP_REASON", Text(32)), ("ENVIRONMENT", Text(64)),
            ("UNGROUNDED", Text(256)), ("ERROR_MESSAGE", LongText), ("RAW_JSON", LongText),
        ],
        indexes: &[("ITEM_IX", "RUN_ID, STATUS")],
    },
    Table {
        name: "RESULT",
        key: "RESULT_ID",
        columns: &[
            ("RESULT_ID", ID), ("RUN_ID", ID), ("ITEM_ID", ID), ("TRACE_ID", Text(256)), ("SESSION_ID", Text(256)),
            ("AGENT_ID", Text(128)), ("JUDGE_NAME", Text(128)), ("JUDGE_TYPE", Text(32)), ("SCORE", Number), ("JUDGE_SCORE", Number),
            ("ACCURACY_SCORE", Number), ("ALUCINATION_SCORE", Number), ("INFERRED_CSI_SCORE", Number), ("RESOLUTION", Number),
            ("CONVERSATION_PRECISION", Number), ("CREATED_AT", Time), ("UNSCORED_REASON", Text(32)), ("JUDGE_MODEL", Text(512)),
            ("JUDGE_DIGEST", ID), ("PROMPT_DIGEST", ID), ("RUN_ATTEMPT", Whole), ("JUDGE_MODE", Text(16)),
            ("RANK_KEY", Text(32)), ("INTENT", Text(256)), ("CHANNEL", Text(64)), ("OWN_SCORES", Text(1000)),
            ("RATIONALE", LongText), ("RESULT_JSON", LongText),
        ],
        indexes: &[("RESULT_RANK_IX", "RUN_ID, RANK_KEY, INTENT, CHANNEL")],
    },
    Table {
        name: "SPEND",
        key: "SPEND_ID",
        columns: &[
            ("SPEND_ID", ID), ("RUN_ID", ID), ("CALLS", Whole), ("PROMPT_TOKENS", Whole), ("CACHED_TOKENS", Whole),
            ("COMPLETION_TOKENS", Whole), ("COST", Number), ("CREATED_AT", Time),
        ],
        indexes: &[],
    },
    Table {
        name: "METRIC",
        key: "METRIC_ID",
        columns: &[
            ("METRIC_ID", ID), ("RUN_ID", ID), ("ITEM_ID", ID), ("METRIC_NAME", Text(128)), ("METRIC_VALUE", Number),
            ("CREATED_AT", Time), ("DIMENSION_NAME", Text(32)), ("DIMENSION_VALUE", Text(256)), ("INTERVAL_LOW", Number),
            ("INTERVAL_HIGH", Number), ("SCORES", Whole), ("SESSIONS", Whole), ("COVERAGE", Number), ("STD_ERROR", Number),
            ("DIMENSIONS_JSON", LongText),
        ],
        indexes: &[("METRIC_PART_IX", "RUN_ID, DIMENSION_VALUE")],
    },
    Table {
        name: "FINDING",
        key: "FINDING_ID",
        columns: &[
            ("FINDING_ID", ID), ("RUN_ID", ID), ("ITEM_ID", ID), ("SEVERITY", Text(32)), ("CATEGORY", Text(128)),
            ("TITLE", Text(512)), ("CREATED_AT", Time), ("DESCRIPTION", LongText), ("EVIDENCE_JSON", LongText),
        ],
        indexes: &[("FINDING_IX", "RUN_ID")],
    },
    Table { name: "SCHEMA", key: "SCHEMA_VERSION", columns: &[("SCHEMA_VERSION", Whole), ("CREATED_AT", Time)], indexes: &[] },
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SchemaState {
    Absent,
    /// The Python evaluator's tables, or an earlier version's.
    Outdated,
    Current,
}

/// The tables of a newer version are refused, since writing to them could do harm.
pub fn state(db: &mut Db) -> Result<SchemaState> {
    if columns(db, "SCHEMA")?.is_empty() {
        return Ok(if columns(db, "RUN")?.is_empty() {
            SchemaState::Absent
        } else {
            SchemaState::Outdated
        });
    }
    match db
        .one(sql::SCHEMA_VERSION, values![], |mut row| Ok(row.whole()))?
        .unwrap_or(0)
    {
        VERSION => Ok(SchemaState::Current),
        ..VERSION => Ok(SchemaState::Outdated),
        newer => Err(Error::Refused(format!(
            "its schema has version {newer}, and this program knows up to {VERSION}. Upgrade af-evaluator"
        ))),
    }
}

/// Only adds, and every added column may be NULL, so the Python evaluator can go on using the tables.
/// Oracle commits each definition by itself, so the version is written last, and two can do this at once.
pub fn create(db: &mut Db) -> Result<()> {
    let before = state(db)?;
    TABLES
        .iter()
        .try_for_each(|table| create_table(db, table))?;
    match before {
        SchemaState::Current => Ok(()),
        _ => unless_there(db.execute(
            sql::INSERT_SCHEMA_VERSION,
            values![VERSION, chrono::Utc::now()],
        )),
    }
}

pub fn drop_all(db: &mut Db) -> Result<()> {
    for table in TABLES.iter().rev() {
        if !columns(db, table.name)?.is_empty() {
            define(db, &format!("DROP TABLE {}", db.name(table.name)))?;
        }
    }
    Ok(())
}

fn create_table(db: &mut Db, table: &Table) -> Result<()> {
    let existing = columns(db, table.name)?;
    let statements = definitions(
        |short| db.name(short),
        db.driver.dialect(),
        table,
        &existing,
    );
    statements
        .iter()
        .try_for_each(|statement| define(db, statement))
}

/// The statements that a table with the `existing` columns needs.
pub(crate) fn definitions(
    full_name: impl Fn(&str) -> String,
    dialect: &Dialect,
    table: &Table,
    existing: &[String],
) -> Vec<String> {
    let (name, column_type) = (full_name(table.name), dialect.column_type);
    let missing = table
        .columns
        .iter()
        .filter(|(column, _)| !existing.iter().any(|has| has == column));
    let columns = missing.map(|(column, kind)| format!("{column} {}", column_type(*kind)));
    let mut statements: Vec<_> = if existing.is_empty() {
        let key = (!table.key.is_empty()).then(|| format!("PRIMARY KEY ({})", table.key));
        vec![format!(
            "CREATE TABLE {name} ({})",
            columns.chain(key).collect::<Vec<_>>().join(", ")
        )]
    } else {
        columns
            .map(|column| format!("ALTER TABLE {name} ADD {column}"))
            .collect()
    };
    statements.extend(table.indexes.iter().map(|(index, columns)| {
        format!("CREATE INDEX {} ON {name} ({columns})", full_name(index))
    }));
    statements
}

fn define(db: &mut Db, statement: &str) -> Result<()> {
    unless_there(db.writer()?.execute(statement, &[]))
}

fn unless_there(result: Result<u64>) -> Result<()> {
    match result {
        Ok(_) | Err(Error::Duplicate) => Ok(()),
        Err(error) => Err(error),
    }
}

pub fn columns(db: &mut Db, table: &str) -> Result<Vec<String>> {
    let (mut columns, name) = (Vec::new(), db.name(table));
    let listing = db.driver.dialect().columns;
    db.driver
        .query(listing, &[(&name).into()], &mut |mut row| {
            columns.push(row.text());
            Ok(())
        })?;
    Ok(columns)
}
