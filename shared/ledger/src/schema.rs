//! The tables, as data, so that setting them up can add what an existing table lacks.

use crate::db::{Db, values};
use crate::driver::Type::{self, Identity, LongText, Number, Text, Time, Whole};
use crate::driver::{Error, Result};
use crate::sql;

const VERSION: u64 = 1;
const ID: Type = Text(64);

struct Table {
    name: &'static str,
    /// Empty where the database counts the key up.
    key: &'static str,
    columns: &'static [(&'static str, Type)],
    indexes: &'static [(&'static str, &'static str)],
}

/// Parents come before their children. Long texts come last, where reading the other columns skips them.
#[rustfmt::skip]
const TABLES: [Table; 8] = [
    Table {
        name: "RUN",
        key: "RUN_ID",
        columns: &[
            ("RUN_ID", ID), ("AGENT_ID", Text(128)), ("SOURCE", Text(64)), ("PERIOD_START", Time), ("PERIOD_END", Time),
            ("STATUS", Text(32)), ("TOTAL_ITEMS", Whole), ("PROCESSED_ITEMS", Whole), ("FAILED_ITEMS", Whole),
            ("RETRY_COUNT", Whole), ("LAST_HEARTBEAT_AT", Time), ("CREATED_AT", Time), ("UPDATED_AT", Time),
            ("TOTAL_SESSIONS", Whole), ("TOTAL_BATCHES", Whole), ("ABANDONED", Whole), ("FINISHED_AT", Time),
            ("AUDIT_STAGE", Text(32)), ("AUDIT_ROUND", Whole), ("OUTPUT_FILE", Text(2000)), ("UPLOADED_TO", Text(2000)),
            ("ERROR_MESSAGE", LongText), ("PLAN_JSON", LongText), ("COLLECTION_JSON", LongText), ("SUMMARY_JSON", LongText),
        ],
        indexes: &[("RUN_IX", "CREATED_AT")],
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
            ("INTENT_STREAK", Whole), ("IS_REPEAT", Whole), ("SKIP_REASON", Text(32)),
            ("ERROR_MESSAGE", LongText), ("RAW_JSON", LongText),
        ],
        indexes: &[("ITEM_IX", "RUN_ID, STATUS")],
    },
    Table {
        name: "RESULT",
        key: "RESULT_ID",
        columns: &[
            ("RESULT_ID", ID), ("RUN_ID", ID), ("ITEM_ID", ID), ("TRACE_ID", Text(256)), ("SESSION_ID", Text(256)),
            ("AGENT_ID", Text(128)), ("JUDGE_NAME", Text(128)), ("JUDGE_TYPE", Text(32)), ("JUDGE_SCORE", Number),
            ("ACCURACY_SCORE", Number), ("ALUCINATION_SCORE", Number), ("INFERRED_CSI_SCORE", Number), ("RESOLUTION", Number),
            ("CONVERSATION_PRECISION", Number), ("CREATED_AT", Time), ("UNSCORED_REASON", Text(32)), ("JUDGE_MODEL", Text(512)),
            ("JUDGE_DIGEST", ID), ("PROMPT_DIGEST", ID), ("RUN_ATTEMPT", Whole), ("RATIONALE", LongText), ("RESULT_JSON", LongText),
        ],
        indexes: &[("RESULT_IX", "RUN_ID, JUDGE_TYPE")],
    },
    Table {
        name: "METRIC",
        key: "METRIC_ID",
        columns: &[
            ("METRIC_ID", ID), ("RUN_ID", ID), ("ITEM_ID", ID), ("METRIC_NAME", Text(128)), ("METRIC_VALUE", Number),
            ("CREATED_AT", Time), ("DIMENSIONS_JSON", LongText),
        ],
        indexes: &[("METRIC_IX", "RUN_ID")],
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

/// Whether the tables are ready. Those of a newer version are refused, since writing to them could do harm.
pub fn is_current(db: &mut Db) -> Result<bool> {
    if columns(db, "SCHEMA")?.is_empty() {
        return Ok(false);
    }
    match db.one(sql::SCHEMA_VERSION, values![], |mut row| Ok(row.whole()))?.unwrap_or(0) {
        newer if newer > VERSION => Err(Error::Refused(format!(
            "its schema has version {newer}, and this program knows up to {VERSION}. Upgrade af-evaluator"
        ))),
        version => Ok(version == VERSION),
    }
}

pub fn create(db: &mut Db) -> Result<()> {
    db.transaction(|db| {
        for table in &TABLES {
            create_table(db, table)?;
        }
        if !is_current(db)? {
            db.execute(sql::INSERT_SCHEMA_VERSION, values![VERSION, chrono::Utc::now()])?;
        }
        Ok(())
    })
}

pub fn drop_all(db: &mut Db) -> Result<()> {
    db.transaction(|db| {
        for table in TABLES.iter().rev() {
            if !columns(db, table.name)?.is_empty() {
                define(db, format!("DROP TABLE {}", db.name(table.name)))?;
            }
        }
        Ok(())
    })
}

fn create_table(db: &mut Db, table: &Table) -> Result<()> {
    let (name, existing) = (db.name(table.name), columns(db, table.name)?);
    let column_type = db.driver.dialect().column_type;
    let missing = table.columns.iter().filter(|(column, _)| !existing.iter().any(|has| has == column));
    let mut definitions: Vec<_> =
        missing.map(|(column, kind)| format!("{column} {}", column_type(*kind))).collect();
    if !existing.is_empty() {
        return definitions
            .iter()
            .try_for_each(|column| define(db, format!("ALTER TABLE {name} ADD {column}")));
    }
    definitions.extend((!table.key.is_empty()).then(|| format!("PRIMARY KEY ({})", table.key)));
    define(db, format!("CREATE TABLE {name} ({})", definitions.join(", ")))?;
    for (index, columns) in table.indexes {
        define(db, format!("CREATE INDEX {} ON {name} ({columns})", db.name(index)))?;
    }
    Ok(())
}

fn define(db: &mut Db, statement: String) -> Result<()> {
    db.driver.execute(&statement, &[]).map(drop)
}

fn columns(db: &mut Db, table: &str) -> Result<Vec<String>> {
    let (mut columns, name) = (Vec::new(), db.name(table));
    let listing = db.driver.dialect().columns;
    db.driver.query(listing, &[(&name).into()], &mut |mut row| {
        columns.push(row.text());
        Ok(())
    })?;
    Ok(columns)
}
