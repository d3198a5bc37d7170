//! Checks SQL against what Oracle is known to refuse. Tests need this because the emulator that
//! they run on accepts more than Oracle does.

use af_model::text::pattern;

use crate::Dialect;
use crate::oracle::DIALECT;
use crate::statement::Statement;

const RESERVED_WORDS: &str = "ACCESS|AUDIT|CHECK|COMMENT|CURRENT|DATE|DESC|FILE|FROM|GROUP|LEVEL|\
                              MODE|NUMBER|OPTION|ORDER|RESOURCE|ROW|ROWS|SESSION|SIZE|START|TABLE|\
                              TO|UID|USER";

/// Each rule's name, and a pattern that breaks it. `<long>` stands for the name of a CLOB column.
const RULES: [(&str, &str); 20] = [
    ("a trailing semicolon", r";\s*$"),
    ("LIMIT", r"\bLIMIT\b"),
    ("an upsert", r"ON CONFLICT|OR REPLACE|OR IGNORE|\bMERGE\b"),
    (
        "AS before a table's alias",
        r"\b(?:FROM|JOIN) \w+ AS |\) AS \w+ (?:ON|WHERE|JOIN)",
    ),
    ("IF EXISTS", r"\bIF (?:NOT )?EXISTS"),
    (
        "a type that 19c lacks",
        r"\b(?:BOOLEAN|TEXT|BIGINT|TRUE|FALSE)\b",
    ),
    ("VARCHAR2 without a length", "VARCHAR2[^(]"),
    ("NOT NULL before DEFAULT", "NOT NULL DEFAULT"),
    ("several rows in VALUES", r"VALUES \(.*\), \("),
    ("FETCH with FOR UPDATE", "FETCH .*FOR UPDATE"),
    (
        "a function that Oracle lacks",
        r"\b(?:NOW|IFNULL|IIF|GROUP_CONCAT|TOTAL)\(|::|->",
    ),
    ("an empty string, which is NULL", "''"),
    (
        "a named time zone, which other drivers cannot read",
        r"(?:TIMESTAMP\), |TIME ZONE )'[A-Za-z]",
    ),
    ("a bind by name", r":[A-Za-z]"),
    (
        "a reserved word as a column",
        r"(?:[(,] ?|ADD )<reserved> (?:VARCHAR2|NUMBER|CLOB|TIMESTAMP)|\bAS <reserved>(?:,| FROM)",
    ),
    ("a name over 128 bytes", r"\w{129}"),
    (
        "a CLOB that is compared",
        r"\bWHERE\b.*\b<long> *(?:[=<>]|IN\b)",
    ),
    (
        "a CLOB that is sorted or grouped",
        r"(?:ORDER BY|GROUP BY|DISTINCT)[\w., ]*\b<long>\b",
    ),
    (
        "a short bind after a long one",
        r"^INSERT[^)]*\b<long>, (?:\w+_(?:ID|AT)|STATUS)\b",
    ),
    ("over 1000 items in a list", r"IN \((?:[^,()]*,){1000}"),
];

/// Returns Oracle's dialect.
pub fn oracle_dialect() -> &'static Dialect {
    &DIALECT
}

/// Returns the string literals in Rust source code, so that no statement can be left off a list.
pub fn string_literals(source: &str) -> Vec<String> {
    pattern(r#"(?s)"((?:[^"\\]|\\.)*)""#)
        .captures_iter(source)
        .map(|found| found[1].to_owned())
        .collect()
}

/// Oracle's objections, ready to be checked against many statements.
pub struct Lint(Vec<(&'static str, regex::Regex)>);

impl Lint {
    /// Compiles the rules for tables in which `long_columns` are CLOBs.
    pub fn new(long_columns: &[&str]) -> Self {
        let long = format!("(?:{})", long_columns.join("|"));
        let reserved = format!("(?:{RESERVED_WORDS})");
        let compile = |rule: &str| {
            pattern(
                &rule
                    .replace("<long>", &long)
                    .replace("<reserved>", &reserved),
            )
        };
        Self(RULES.map(|(name, rule)| (name, compile(rule))).into())
    }

    /// Returns the name of each rule that a template breaks under the longest table prefix.
    pub fn objections(&self, template: &str) -> Vec<&'static str> {
        let rendered = Statement::render(template, &"P".repeat(64), &DIALECT).sql;
        let sql = rendered.split_whitespace().collect::<Vec<_>>().join(" ");
        let broken = self.0.iter().filter(|(_, rule)| rule.is_match(&sql));
        let mut objections: Vec<_> = broken.map(|(name, _)| *name).collect();
        if sql.starts_with("SELECT") && !sql.contains(" FROM ") {
            objections.push("SELECT without FROM");
        }
        objections
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rules_catch_what_they_name() {
        let lint = Lint::new(&["RAW_JSON", "RATIONALE"]);
        for sql in [
            "SELECT 1",
            "SELECT A FROM T;",
            "SELECT A FROM T LIMIT 1",
            "SELECT A FROM T AS t",
            "SELECT A AS LEVEL FROM T",
            "SELECT A FROM T WHERE RAW_JSON = :1",
            "SELECT A FROM T ORDER BY A, RATIONALE",
            "SELECT A FROM T WHERE A = ''",
            "SELECT A FROM T WHERE A = :level",
            "SELECT A FROM T FETCH FIRST 1 ROWS ONLY FOR UPDATE",
            "INSERT INTO T (A) VALUES (1), (2)",
            "INSERT INTO T (A) VALUES (NOW())",
            "INSERT INTO T (RAW_JSON, RUN_ID) VALUES (:1, :2)",
            "UPDATE T SET A = FROM_TZ(CAST(:1 AS TIMESTAMP), 'UTC')",
            "UPDATE T SET A = A AT TIME ZONE 'UTC'",
            "CREATE TABLE IF NOT EXISTS T (A NUMBER)",
            "CREATE TABLE T (A VARCHAR2, B NUMBER)",
            "CREATE TABLE T (A BIGINT)",
            "CREATE TABLE T (LEVEL NUMBER)",
            "CREATE TABLE T (A NUMBER NOT NULL DEFAULT 0)",
        ] {
            assert_eq!(lint.objections(sql).len(), 1, "{sql}");
        }
        let with_a_time = "SELECT A FROM @T WHERE A < $now:time $limit:rows";
        assert_eq!(lint.objections(with_a_time), [""; 0]);
    }
}
