//! Reads a CSV table as people and spreadsheets save it.
//!
//! The header may stand below title rows or Excel's `sep=;` line. Cells may be separated by `,`,
//! `;`, tabs or `|`, and lines may end in LF, CRLF or a lone CR. The table is streamed, and a cell
//! that would take its row past the size limit is dropped as it arrives.

mod header;
mod records;

use std::io::{self, BufReader, Chain, Cursor, Read};

use af_model::text::fold_key;

use self::records::Records;

/// The header is looked for in this much of the text, which is far more than any title takes.
const HEADER_SEARCH_BYTES: u64 = 64 << 10;

/// A table whose header has been read.
pub struct Table<R> {
    records: Records<BufReader<Chain<Cursor<Vec<u8>>, R>>>,
    columns: Vec<String>,
    written_names: Vec<String>,
}

/// A row below the header.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TableRow {
    /// The row's number as a spreadsheet shows it, which counts titles, the header and blank rows.
    pub number: usize,
    /// The cells, from left to right. There can be more or fewer than the header has.
    pub cells: Vec<Cell>,
}

/// One cell of a row.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cell {
    /// The cell's text, without its quotes but with any spaces around it.
    Text(String),
    /// The cell would have taken its row past the size limit, and was dropped.
    TooLarge,
}

/// Why a table cannot be read. The message has the remedy, but names neither the file nor the row.
#[derive(Debug, thiserror::Error)]
pub enum TableError {
    /// No line near the start is a header.
    #[error("it has no header row")]
    NoHeader,
    /// A cell is not UTF-8. To accept such cells, decode the bytes lossily first.
    #[error("it is not UTF-8. Save it as `CSV UTF-8`")]
    NotUtf8,
    /// The text ends inside a quoted cell.
    #[error("a quote is never closed. Close it, or export the file again")]
    UnclosedQuote,
    /// The row is far past the size limit even without its large cells.
    #[error("it has far too many fields. Take it out")]
    TooManyCells,
    /// The text could not be read.
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl<R: Read> Table<R> {
    /// Finds the header, which is the first line whose columns `is_header` accepts. It is given
    /// their names [folded](fold_key), as each separator in turn would split them.
    pub fn open(mut text: R, is_header: impl Fn(&[String]) -> bool) -> Result<Self, TableError> {
        let mut start = Vec::new();
        let mut searched = text.by_ref().take(HEADER_SEARCH_BYTES);
        searched.read_to_end(&mut start)?;
        let header = header::find(&start, is_header).ok_or(TableError::NoHeader)?;

        let from_header = Cursor::new(start.split_off(header.offset)).chain(text);
        let mut records = Records::new(BufReader::new(from_header), header.separator);
        records.row_number = header.rows_above;
        let names = records.next_row()?.ok_or(TableError::NoHeader)?.cells;
        let written = |name: &Cell| name.text().unwrap_or_default().trim().to_owned();
        let written_names: Vec<_> = names.iter().map(written).collect();
        Ok(Self {
            records,
            columns: written_names.iter().map(|name| fold_key(name)).collect(),
            written_names,
        })
    }

    /// Returns the [folded](fold_key) name of each column. One that has no name is an empty text.
    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    /// Returns each column's name as it is written.
    pub fn written_names(&self) -> &[String] {
        &self.written_names
    }

    /// Returns the number of the row that was read last, or at which an error arose.
    pub fn row_number(&self) -> usize {
        self.records.row_number
    }

    /// Returns the next row that is not blank, or `None` at the end of the table.
    pub fn next_row(&mut self) -> Result<Option<TableRow>, TableError> {
        loop {
            match self.records.next_row()? {
                Some(row) if row.width() == 0 => {}
                row => return Ok(row),
            }
        }
    }
}

impl TableRow {
    /// Returns the number of cells up to the last one that is not blank. A row that is wider than
    /// its header usually has a separator in a cell that lacks quotes.
    pub fn width(&self) -> usize {
        let last_filled = self.cells.iter().rposition(|cell| !cell.is_blank());
        last_filled.map_or(0, |position| position + 1)
    }
}

impl Cell {
    /// Returns the cell's text, unless it was too large.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            Self::TooLarge => None,
        }
    }

    /// Returns whether the cell holds nothing but spaces.
    pub fn is_blank(&self) -> bool {
        self.text().is_some_and(|text| text.trim().is_empty())
    }
}

#[cfg(test)]
mod tests;
