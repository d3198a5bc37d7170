//! The emulator accepts SQL that Oracle refuses, so every statement is also checked against Oracle's known objections.

use af_model::text::pattern;

use super::*;
use crate::db::render;
use crate::schema::{TABLES, definitions};

const RESERVED: &str = "ACCESS|AUDIT|CHECK|COMMENT|CURRENT|DATE|DESC|FILE|FROM|GROUP|LEVEL|MODE|NUMBER|OPTION|ORDER|RESOURCE|ROW|ROWS|\
                        SESSION|SIZE|START|TABLE|TO|UID|USER";

fn objections(sql: &str) -> Vec<&'static str> {
    let columns = TABLES.iter().flat_map(|table| table.columns);
    let long: Vec<_> = columns
        .filter(|(_, kind)| matches!(kind, Type::LongText))
        .map(|(name, _)| *name)
        .collect();
    let long = format!("(?:{}|CONTENT|METADATA_JSON)", long.join("|"));
    let rules = [
        ("a trailing semicolon", r";\s*$".to_owned()),
        ("LIMIT", r"\bLIMIT\b".into()),
        (
            "an upsert",
            r"ON CONFLICT|OR REPLACE|OR IGNORE|\bMERGE\b".into(),
        ),
        (
            "AS before a table's alias",
            r"\b(?:FROM|JOIN) \w+ AS |\) AS \w+ (?:ON|WHERE|JOIN)".into(),
        ),
        ("IF EXISTS", r"\bIF (?:NOT )?EXISTS".into()),
        (
            "a type that 19c lacks",
            r"\b(?:BOOLEAN|TEXT|BIGINT|TRUE|FALSE)\b".into(),
        ),
        ("VARCHAR2 without a length", "VARCHAR2[^(]".into()),
        ("NOT NULL before DEFAULT", "NOT NULL DEFAULT".into()),
        ("several rows in VALUES", r"VALUES \(.*\), \(".into()),
        ("FETCH with FOR UPDATE", "FETCH .*FOR UPDATE".into()),
        (
            "a function that Oracle lacks",
            r"\b(?:NOW|IFNULL|IIF|GROUP_CONCAT|TOTAL)\(|::|->".into(),
        ),
        ("an empty string, which is NULL", "''".into()),
        ("a bind by name", r":[A-Za-z]".into()),
        (
            "a reserved word as a column",
            format!(r"[(,] ?(?:{RESERVED}) (?:VARCHAR2|NUMBER|CLOB|TIMESTAMP)"),
        ),
        ("a name over 128 bytes", r"\w{129}".into()),
        (
            "a CLOB that is compared",
            format!(r"\bWHERE\b.*\b{long} *(?:[=<>]|IN\b)"),
        ),
        (
            "a CLOB that is sorted or grouped",
            format!(r"(?:ORDER BY|GROUP BY|DISTINCT)[\w., ]*\b{long}\b"),
        ),
        (
            "a short bind after a long one",
            format!(r"^INSERT[^)]*\b{long}, (?:\w+_(?:ID|AT)|STATUS)\b"),
        ),
        (
            "over 1000 items in a list",
            r"IN \((?:[^,()]*,){1000}".into(),
        ),
    ];
    let sql = sql.split_whitespace().collect::<Vec<_>>().join(" ");
    let no_from = sql.starts_with("SELECT") && !sql.contains(" FROM ");
    let broken = rules
        .into_iter()
        .filter(|(_, rule)| pattern(rule).is_match(&sql))
        .map(|(name, _)| name);
    broken
        .chain(no_from.then_some("SELECT without FROM"))
        .collect()
}

/// Every string in the catalogue's source, so that none can be left off a list.
fn catalogue() -> Vec<String> {
    let strings = pattern(r#"(?s)"([^"]*)""#);
    strings
        .captures_iter(include_str!("../sql.rs"))
        .map(|found| render(&found[1], &"P".repeat(64), &DIALECT))
        .collect()
}

#[test]
fn no_statement_is_one_that_oracle_refuses() {
    let name = |short: &str| format!("{}_EVALUATION_{short}", "P".repeat(64));
    let mut statements = catalogue();
    for table in &TABLES {
        statements.extend(
            [
                definitions(name, &DIALECT, table, &[]),
                definitions(name, &DIALECT, table, &["CREATED_AT".into()]),
            ]
            .concat(),
        );
        assert!(
            table
                .columns
                .iter()
                .all(|(_, kind)| !matches!(kind, Type::Text(4001..))),
            "{}",
            table.name
        );
    }
    assert!(statements.len() > 100);
    for sql in statements {
        assert_eq!(objections(&sql), [""; 0], "{sql}");
    }
}

#[test]
fn the_rules_catch_what_they_name() {
    for sql in [
        "SELECT 1",
        "SELECT A FROM T;",
        "SELECT A FROM T LIMIT 1",
        "SELECT A FROM T AS t",
        "SELECT A FROM T WHERE RAW_JSON = :1",
        "SELECT A FROM T ORDER BY A, RATIONALE",
        "SELECT A FROM T WHERE A = ''",
        "SELECT A FROM T WHERE A = :level",
        "SELECT A FROM T FETCH FIRST 1 ROWS ONLY FOR UPDATE",
        "INSERT INTO T (A) VALUES (1), (2)",
        "INSERT INTO T (A) VALUES (NOW())",
        "INSERT INTO T (RAW_JSON, RUN_ID) VALUES (:1, :2)",
        "CREATE TABLE IF NOT EXISTS T (A NUMBER)",
        "CREATE TABLE T (A VARCHAR2, B NUMBER)",
        "CREATE TABLE T (A BIGINT)",
        "CREATE TABLE T (LEVEL NUMBER)",
        "CREATE TABLE T (A NUMBER NOT NULL DEFAULT 0)",
    ] {
        assert_eq!(objections(sql).len(), 1, "{sql}");
    }
}
