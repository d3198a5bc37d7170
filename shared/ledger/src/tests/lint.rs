//! The emulator accepts SQL that Oracle refuses, so every statement is also checked by a lint.

use std::path::Path;

use af_db::ColumnType;
use af_db::lint::{Lint, oracle_dialect, string_literals};

use crate::purge::TEXT_COLUMNS;
use crate::schema::TABLES;

/// Returns every string in the crate's source but its tests, so that no statement is left out.
fn literals_under(folder: &Path) -> Vec<String> {
    let mut literals = Vec::new();
    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_file() {
            let source = std::fs::read_to_string(path).unwrap();
            literals.extend(string_literals(&source.replace("'\"'", "")));
        } else if !path.ends_with("tests") {
            literals.extend(literals_under(&path));
        }
    }
    literals
}

#[test]
fn no_statement_is_one_that_oracle_refuses() {
    let mut statements = literals_under(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"));
    statements.retain(|literal| literal.contains(['@', '$']) && literal.contains(' '));
    let mut long_columns = Vec::new();
    for table in TABLES {
        let names: Vec<_> = table.columns.iter().map(|(name, _)| *name).collect();
        statements.push(table.insert_template(&names).unwrap());
        statements.extend(table.definitions(oracle_dialect(), &[]));
        statements.extend(table.definitions(oracle_dialect(), &["CREATED_AT".into()]));
        for (name, column_type) in table.columns {
            assert!(!matches!(column_type, ColumnType::Text(4001..)), "{name}");
            if *column_type == ColumnType::LongText {
                long_columns.push(*name);
            }
        }
    }
    assert!(statements.len() > 150);
    let lint = Lint::new(&long_columns);
    for statement in statements {
        assert_eq!(lint.objections(&statement), [""; 0], "{statement}");
    }
}

#[test]
fn long_texts_are_each_tables_last_columns() {
    for table in TABLES {
        let is_long = table
            .columns
            .iter()
            .map(|(_, kind)| *kind == ColumnType::LongText);
        assert!(is_long.is_sorted(), "{}", table.name);
    }
}

/// A new long column either quotes conversations, and belongs in `TEXT_COLUMNS`, or is added here.
#[test]
fn a_purge_knows_every_long_column() {
    let purged_in_another_way = [
        "RUN.ERROR_MESSAGE",
        "PROGRESS_EVENT.DETAILS_JSON",
        "INSTRUCTION.CONTENT",
    ];
    let without_conversations = [
        "RUN.PLAN_JSON",
        "RUN.COLLECTION_JSON",
        "RUN.SUMMARY_JSON",
        "ITEM.MARGIN_TRACES",
        "METRIC.DIMENSIONS_JSON",
        "FINDING.DESCRIPTION",
    ];
    let mut known = [&purged_in_another_way[..], &without_conversations].concat();
    let mut purged = Vec::new();
    for text in &TEXT_COLUMNS {
        let names = text.columns.iter();
        purged.extend(names.map(|column| format!("{}.{column}", text.table.name)));
    }
    known.extend(purged.iter().map(String::as_str));
    for table in TABLES {
        for (column, column_type) in table.columns {
            let name = format!("{}.{column}", table.name);
            let is_long = *column_type == ColumnType::LongText;
            assert!(!is_long || known.contains(&&*name), "{name}");
        }
    }
}
