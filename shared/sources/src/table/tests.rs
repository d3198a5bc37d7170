use super::*;
use crate::testing::too_large_json;

/// A label sheet's header has several columns, and one is `id`.
fn open(text: &[u8]) -> Result<Table<&[u8]>, TableError> {
    Table::open(text, |columns| {
        columns.len() > 1 && columns.iter().any(|name| name == "id")
    })
}

fn rows(text: &[u8]) -> Result<Vec<TableRow>, TableError> {
    let mut table = open(text)?;
    std::iter::from_fn(|| table.next_row().transpose()).collect()
}

fn texts(row: &TableRow) -> Vec<&str> {
    row.cells.iter().map(|cell| cell.text().unwrap()).collect()
}

#[test]
fn a_sheet_reads_alike_however_it_was_saved() {
    for text in [
        "id,judgeScore\na,\"0,75\"\nb,\n",
        "\u{feff}\"ID\";\"Judge Score\";;\r\na;0,75;;\r\n;;;\r\nb;;;\r\n",
        "sep=;\nLabels, by the \"night team\n\nid;judge_score\na;0,75\nb;",
        "\"Scores, id, notes\"\nid\tjudgeScore\na\t0,75\nb\t",
        "id|judge-score\ra|0,75\rb|",
    ] {
        let table = open(text.as_bytes()).unwrap();
        assert_eq!(table.columns()[..2], ["id", "judgescore"], "{text}");
        let rows = rows(text.as_bytes()).unwrap();
        let cells: Vec<_> = rows.iter().map(|row| texts(row)[..2].to_vec()).collect();
        assert_eq!(cells, [["a", "0,75"], ["b", ""]], "{text}");
    }
}

#[test]
fn rows_are_numbered_as_a_spreadsheet_shows_them() {
    for (text, expected) in [
        ("id,x\na,1\nb,4", [2, 3]),
        ("id,x\r\n\r\na,\"1\r\n2\"\r\n,\r\nb,4\r\n", [3, 5]),
        ("id,x\r\ra,1\rb,4", [3, 4]),
        ("\"A title\nof two lines\"\n\nid,x\na,1\nb,4", [4, 5]),
        ("sep=;\r\nid;x\r\na;1\r\nb;4", [2, 3]),
    ] {
        let rows = rows(text.as_bytes()).unwrap();
        let numbers: Vec<_> = rows.iter().map(|row| row.number).collect();
        assert_eq!(numbers, expected, "{text}");
    }
}

#[test]
fn a_row_is_as_wide_as_its_last_cell_that_holds_something() {
    let rows = rows(b"id,score\na,0,75\nb,1, ,\nc").unwrap();
    let widths: Vec<_> = rows.iter().map(TableRow::width).collect();
    assert_eq!(widths, [3, 2, 1]);
}

#[test]
fn a_broken_table_is_refused_with_its_cause() {
    assert!(matches!(rows(b"score\n1"), Err(TableError::NoHeader)));
    assert!(matches!(rows(b""), Err(TableError::NoHeader)));

    let mut table = open(b"id,x\na,1\nb,\"2\nc,3").unwrap();
    table.next_row().unwrap();
    assert!(matches!(table.next_row(), Err(TableError::UnclosedQuote)));
    assert_eq!(table.row_number(), 3);

    let endless = format!("id;x\n{}", ";".repeat(2 << 20));
    let outcome = rows(endless.as_bytes());
    assert!(matches!(outcome, Err(TableError::TooManyCells)));
}

#[test]
fn another_encoding_is_refused_unless_it_was_decoded_lossily() {
    let latin1 = b"Avalia\xe7\xe3o\nid;ok\na;n\xe3o";
    assert!(matches!(rows(latin1), Err(TableError::NotUtf8)));
    let rows = rows(String::from_utf8_lossy(latin1).as_bytes()).unwrap();
    assert_eq!(texts(&rows[0]), ["a", "n\u{fffd}o"]);
}

#[test]
fn only_the_cell_that_is_too_large_is_dropped() {
    let huge = too_large_json();
    let text = format!("size in \",id,y\n5\" disk,\"a\"\"\n{huge}\",c\r\nd,e,\"{huge}\"");
    let rows = rows(text.as_bytes()).unwrap();
    let cells: Vec<_> = rows.iter().flat_map(|row| &row.cells).collect();
    let texts: Vec<_> = cells.into_iter().map(Cell::text).collect();
    let expected = [
        Some("5\" disk"),
        None,
        Some("c"),
        Some("d"),
        Some("e"),
        None,
    ];
    assert_eq!(texts, expected);
}

#[test]
fn any_text_is_split_as_the_csv_crate_splits_it() {
    let mut random = fastrand::Rng::with_seed(5);
    let mut compared = 0;
    for _ in 0..300 {
        let body = (0..30).filter_map(|_| random.choice([',', '"', '\r', '\n', 'a', 'é', ' ']));
        let text = format!("id,x\n{}", String::from_iter(body));
        let rows = match rows(text.as_bytes()) {
            Err(TableError::UnclosedQuote) => continue,
            outcome => outcome.unwrap(),
        };
        let mut builder = csv::ReaderBuilder::new();
        let reader = builder.flexible(true).from_reader(text.as_bytes());
        let mut expected: Vec<_> = reader.into_records().map(Result::unwrap).collect();
        expected.retain(|record| record.iter().any(|cell| !cell.trim().is_empty()));
        assert_eq!(expected, rows.iter().map(texts).collect::<Vec<_>>());
        compared += 1;
    }
    assert!(compared > 100);
}
