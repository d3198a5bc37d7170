//! Reads a sheet of labels, however a spreadsheet saved it.

use af_model::judging::{Metric, Scale, Scores};
use af_model::text::{clip, fold_key, one_line};
use af_sources::table::{Table, TableError, TableRow};

use super::scored_run::{Labels, Subject};
use crate::spreadsheet::prefixed_score_column;

const ID_COLUMN: &str = "id";
const TRACE_COLUMN: &str = "traceid";
const SESSION_COLUMN: &str = "sessionid";
const KEY_COLUMNS: [&str; 3] = [ID_COLUMN, TRACE_COLUMN, SESSION_COLUMN];
const MAX_ID_BYTES_QUOTED: usize = 80;
const NOT_LABELLED: [&str; 3] = ["-", "n/a", "na"];
const YES: [&str; 6] = ["yes", "y", "sim", "s", "true", "verdadeiro"];
/// The last is `não` in a file that is not UTF-8.
const NO: [&str; 7] = ["no", "n", "nao", "não", "false", "falso", "n\u{fffd}o"];
const MAX_CELL_BYTES_QUOTED: usize = 40;

/// A row of the sheet that has an id.
#[derive(Debug, PartialEq)]
pub struct SheetRow {
    /// The row's number, as a spreadsheet shows it.
    pub number: usize,
    cells: Vec<SheetCell>,
}

#[derive(Debug, PartialEq)]
struct SheetCell {
    /// The folded name of the cell's column.
    column: String,
    text: String,
}

impl SheetRow {
    /// Returns what the row is about. A team's own sheet can use `id` for anything.
    pub fn subject(&self) -> Result<Subject, String> {
        let id = self.text_in(ID_COLUMN).unwrap_or_default();
        if let Ok(item_id) = id.to_lowercase().parse() {
            Ok(Subject::Item(item_id))
        } else if let Some(trace_id) = self.text_in(TRACE_COLUMN) {
            Ok(Subject::Trace(trace_id.to_owned()))
        } else if let Some(session_id) = self.text_in(SESSION_COLUMN) {
            Ok(Subject::Session(session_id.to_owned()))
        } else {
            Err(self.unknown_item())
        }
    }

    /// Says that the row's `id` names nothing.
    pub fn unknown_item(&self) -> String {
        let id = self.text_in(ID_COLUMN).unwrap_or_default();
        format!(
            "row {}: `{}` is no item of this sheet's run in this ledger. Leave the id column as it \
             was written, or name a column of trace ids `trace_id`",
            self.number,
            one_line(clip(id, MAX_ID_BYTES_QUOTED))
        )
    }

    /// Returns the row's labels for `metrics`.
    pub fn labels(&self, subject: Subject, metrics: &[Metric]) -> Result<Labels, String> {
        let mut values = Scores::new();
        for metric in metrics {
            if let Some(value) = self.label(metric)? {
                values.insert(metric.name.clone(), value);
            }
        }
        Ok(Labels {
            subject,
            values,
            row_number: Some(self.number),
        })
    }

    fn text_in(&self, column: &str) -> Option<&str> {
        let mut cells = self.cells.iter();
        let cell = cells.find(|cell| cell.column == column && !cell.text.is_empty())?;
        Some(&cell.text)
    }

    fn label(&self, metric: &Metric) -> Result<Option<f64>, String> {
        let Some(text) = self.text_for(metric)? else {
            return Ok(None);
        };
        let folded = text.to_lowercase();
        if NOT_LABELLED.contains(&&*folded) {
            return Ok(None);
        }
        match parse_label(&folded, metric.scale) {
            Some(value) if metric.scale.holds(value) => Ok(Some(value)),
            _ => {
                let expected = match metric.scale {
                    Scale::Flag => "0 or 1",
                    Scale::Score => "a number from 0 to 1",
                };
                Err(format!(
                    "row {}, {}: `{}` is not {expected}. Correct it, or empty it",
                    self.number,
                    metric.name,
                    one_line(clip(text, MAX_CELL_BYTES_QUOTED))
                ))
            }
        }
    }

    /// Returns the text in a metric's column. That has a prefix if another column took its name.
    fn text_for(&self, metric: &Metric) -> Result<Option<&str>, String> {
        let prefixed = fold_key(&prefixed_score_column(&metric.name));
        let has_prefixed = self.cells.iter().any(|cell| cell.column == prefixed);
        let column = if has_prefixed {
            prefixed
        } else {
            fold_key(&metric.name)
        };
        let mut texts = self
            .cells
            .iter()
            .filter(|cell| cell.column == column && !cell.text.is_empty())
            .map(|cell| &*cell.text);
        let first = texts.next();
        if texts.any(|other| Some(other) != first) {
            return Err(format!(
                "row {} has two columns named {}. Keep one",
                self.number, metric.name
            ));
        }
        Ok(first)
    }
}

/// Reads a label from text in lower case.
pub fn parse_label(text: &str, scale: Scale) -> Option<f64> {
    if scale == Scale::Flag && YES.contains(&text) {
        return Some(1.0);
    }
    if scale == Scale::Flag && NO.contains(&text) {
        return Some(0.0);
    }
    let parse = |digits: &str| digits.trim().replace(',', ".").parse::<f64>().ok();
    match text.strip_suffix('%') {
        Some(percent) => Some(parse(percent)? / 100.0),
        None => parse(text),
    }
}

/// Reads the rows that have an id.
pub fn read(text: &str) -> Result<Vec<SheetRow>, String> {
    let is_header = |columns: &[String]| {
        columns.len() > 1 && columns.iter().any(|name| KEY_COLUMNS.contains(&&**name))
    };
    let mut table = Table::open(text.as_bytes(), is_header).map_err(|error| match error {
        TableError::NoHeader => "it has no header row with a column named `id`, `trace_id` or \
                                 `session_id`. Save it as CSV, with each value in its own column"
            .to_owned(),
        other => other.to_string(),
    })?;
    let mut rows = Vec::new();
    loop {
        match table.next_row() {
            Ok(Some(row)) => rows.extend(to_sheet_row(&row, table.columns())?),
            Ok(None) => return Ok(rows),
            Err(error) => return Err(format!("row {}: {error}", table.row_number())),
        }
    }
}

fn to_sheet_row(row: &TableRow, columns: &[String]) -> Result<Option<SheetRow>, String> {
    let number = row.number;
    if row.width() > columns.len() {
        return Err(format!(
            "row {number} has more cells than the header, perhaps from a decimal comma. Save it \
             with `;` between cells"
        ));
    }
    let mut cells = Vec::new();
    for (position, column) in columns.iter().enumerate() {
        let text = row.cells.get(position).and_then(|cell| cell.text());
        cells.push(SheetCell {
            column: column.clone(),
            text: text.unwrap_or_default().trim().to_owned(),
        });
    }
    let row = SheetRow { number, cells };
    let has_id = KEY_COLUMNS.iter().any(|key| row.text_in(key).is_some());
    Ok(has_id.then_some(row))
}

#[cfg(test)]
mod tests {
    use af_model::judging::metric::{JUDGE_SCORE, RESOLUTION};

    use super::*;

    fn labels(text: &str) -> Result<Vec<[Option<f64>; 2]>, String> {
        let [score, flag] = [JUDGE_SCORE, RESOLUTION].map(|name| Metric::built_in(name).unwrap());
        read(text)?
            .iter()
            .map(|row| Ok([row.label(score)?, row.label(flag)?]))
            .collect()
    }

    #[test]
    fn a_metric_with_the_name_of_a_text_column_is_read_from_its_own() {
        let notes = Metric {
            name: "notes".into(),
            ..Metric::built_in(JUDGE_SCORE).unwrap().clone()
        };
        let rows = read("id,score:notes,notes\na,0.5,rude\nb,,0.9").unwrap();
        assert_eq!(rows[0].label(&notes), Ok(Some(0.5)));
        assert_eq!(rows[1].label(&notes), Ok(None));
    }

    #[test]
    fn american_and_brazilian_sheets_read_alike() {
        for text in [
            "id,agent,judgeScore,resolution\na,\"x,\ny\",0.75,1\nb,z,,0\n",
            "ID;Agent;Judge Score;Resolution;;\r\na;x, y;0,75;Sim;;\r\n;;;;;\r\nb;z;-;n\u{fffd}o;;\r\n",
            "sep=;\nLabels, by the night team\n\nid;judge_score;resolution\na;75%;VERDADEIRO\nb;;0,00\n;0,75;0,5",
            "resolution\tjudgeScore\tid\n1\t .75 \ta\n0\t\tb",
            "id,judgeScore,resolution\ra,\"0,75\",yes\rb,,no",
        ] {
            assert_eq!(
                labels(text),
                Ok(vec![[Some(0.75), Some(1.0)], [None, Some(0.0)]]),
                "{text}"
            );
        }
    }

    #[test]
    fn a_cell_that_could_mean_something_else_is_refused_by_its_row() {
        for (text, words) in [
            (
                "id,judgeScore\na,1\nb,4",
                "row 3, judgeScore: `4` is not a number from 0 to 1",
            ),
            ("id,resolution\na,0.5", "not 0 or 1"),
            ("id,judgeScore\na,0,75", "decimal comma"),
            ("id,judgeScore,judgeScore\na,0,1", "two columns"),
            ("judgeScore\n1", "no header row"),
        ] {
            assert!(labels(text).unwrap_err().contains(words), "{text}");
        }
    }
}
