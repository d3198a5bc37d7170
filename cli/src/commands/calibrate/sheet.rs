//! Reads the label sheet back, however a spreadsheet saved it.

use af_model::text::{clip, fold_key, one_line};
use af_model::verdict::{Metric, Scale};

/// Title rows above the header.
const MOST_ROWS_ABOVE: usize = 20;

/// A row that has an id.
#[derive(Debug, PartialEq)]
pub struct Row {
    /// As a spreadsheet counts.
    pub number: usize,
    pub item_id: String,
    /// The cells that hold something, by their column's folded name.
    cells: Vec<(String, String)>,
}

impl Row {
    pub fn label(&self, metric: &Metric) -> Result<Option<f64>, String> {
        let mut cells = self
            .cells
            .iter()
            .filter(|(column, _)| *column == fold_key(&metric.name));
        let Some((_, cell)) = cells.next() else {
            return Ok(None);
        };
        if cells.any(|(_, other)| other != cell) {
            return Err(format!(
                "row {} has two columns named {}. Keep one",
                self.number, metric.name
            ));
        }
        let is_flag = metric.scale == Scale::Flag;
        let value = match &*cell.to_lowercase() {
            "-" | "n/a" | "na" => return Ok(None),
            "yes" | "y" | "sim" | "s" | "true" | "verdadeiro" if is_flag => Some(1.0),
            // The last is `não` in a file that is not UTF-8.
            "no" | "n" | "nao" | "não" | "false" | "falso" | "n\u{fffd}o" if is_flag => Some(0.0),
            text => {
                let (digits, unit) = text
                    .strip_suffix('%')
                    .map_or((text, 1.0), |percent| (percent, 100.0));
                digits
                    .trim()
                    .replace(',', ".")
                    .parse::<f64>()
                    .ok()
                    .map(|value| value / unit)
            }
        };
        let remedy = if is_flag {
            "0 or 1"
        } else {
            "a number from 0 to 1"
        };
        let wrong = || {
            format!(
                "row {}, {}: `{}` is not {remedy}. Correct it, or empty it",
                self.number,
                metric.name,
                one_line(clip(cell, 40))
            )
        };
        value
            .filter(|value| metric.scale.holds(*value))
            .map(Some)
            .ok_or_else(wrong)
    }
}

pub fn read(text: &str) -> Result<Vec<Row>, String> {
    let records = |separator| {
        let reader = csv::ReaderBuilder::new()
            .delimiter(separator)
            .has_headers(false)
            .flexible(true)
            .from_reader(text.as_bytes());
        reader.into_records().map_while(Result::ok)
    };
    let header = |separator| {
        let columns = records(separator)
            .take(MOST_ROWS_ABOVE)
            .map(|record| record.iter().map(fold_key).collect::<Vec<_>>());
        let (above, columns) = columns
            .enumerate()
            .find(|(_, columns)| columns.len() > 1 && columns.iter().any(|name| name == "id"))?;
        Some((separator, above, columns))
    };
    let (separator, above, columns) = [b',', b';', b'\t'].into_iter().find_map(header).ok_or(
        "it has no header row with a column named `id`. Save the sheet that `af-evaluator label` wrote as CSV, with each value in its own column",
    )?;
    let mut rows = Vec::new();
    for (record, number) in records(separator).zip(1..).skip(above + 1) {
        if record
            .iter()
            .skip(columns.len())
            .any(|cell| !cell.trim().is_empty())
        {
            return Err(format!(
                "row {number} has more cells than the header, perhaps from a decimal comma. Save it with `;` between cells"
            ));
        }
        let filled = columns
            .iter()
            .zip(&record)
            .map(|(column, cell)| (column.clone(), cell.trim().to_owned()));
        let cells: Vec<_> = filled.filter(|(_, cell)| !cell.is_empty()).collect();
        let item_id = cells
            .iter()
            .find(|(column, _)| column == "id")
            .map(|(_, id)| id.to_lowercase());
        rows.extend(item_id.map(|item_id| Row {
            number,
            item_id,
            cells,
        }));
    }
    Ok(rows)
}

#[cfg(test)]
mod tests {
    use af_model::verdict::METRICS;

    use super::*;

    fn labels(text: &str) -> Result<Vec<[Option<f64>; 2]>, String> {
        read(text)?
            .iter()
            .map(|row| Ok([row.label(&METRICS[0])?, row.label(&METRICS[4])?]))
            .collect()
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
