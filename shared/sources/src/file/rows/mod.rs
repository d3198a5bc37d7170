//! Streams the rows of a file, which is a JSON list, JSON Lines or a table, gzipped or not.

mod gzip;
mod json;

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use self::gzip::BoundedGzip;
use self::json::JsonRows;
use super::chats;
use super::error::RowError;
use super::row::{Field, FileRow};
use crate::shapes::{Lexicon, describe_keys};
use crate::table::{Cell, Table, TableError};

/// The format is told from the first character that is not a space, within this much of the text.
const FORMAT_SEARCH_BYTES: u64 = 64 << 10;

/// A file's text, as UTF-8.
type Text = Box<dyn Read>;

/// A reader of one file's rows.
pub enum RowReader {
    Json(JsonRows<BufReader<Text>>),
    Table(Table<Text>),
}

impl RowReader {
    /// Tells the file's format by its contents. An error says what is wrong, and gives the remedy.
    pub fn open(file: File, lexicon: &Lexicon) -> Result<Self, String> {
        let mut text = decode(file).map_err(|error| error.to_string())?;
        let mut start = Vec::new();
        let mut searched = text.by_ref().take(FORMAT_SEARCH_BYTES);
        searched
            .read_to_end(&mut start)
            .map_err(|error| error.to_string())?;
        let first_character = start.trim_ascii_start().first().copied();
        let first_line = start.split(|byte| matches!(byte, b'\r' | b'\n')).next();
        let first_line = String::from_utf8_lossy(first_line.unwrap_or_default()).into_owned();
        let text: Text = Box::new(Cursor::new(start).chain(text));

        if let None | Some(b'[' | b'{') = first_character {
            return Ok(Self::Json(JsonRows::new(BufReader::new(text))));
        }
        match Table::open(text, |columns| chats::is_telling_header(columns, lexicon)) {
            Ok(table) => Ok(Self::Table(table)),
            Err(TableError::NoHeader) => Err(unknown_format(&first_line)),
            Err(error) => Err(format!("its header row: {error}")),
        }
    }

    /// Returns the next row with the number of its first line, or `None` at the end of the file.
    pub fn next_row(&mut self) -> Result<Option<(FileRow<'_>, u64)>, RowError> {
        match self {
            Self::Json(rows) => rows.next_row(),
            Self::Table(table) => next_table_row(table),
        }
    }
}

/// Unpacks the file if it is gzipped, and transcodes it if it has a byte-order mark.
fn decode(file: File) -> io::Result<Text> {
    let mut file = BufReader::new(file);
    let bytes: Box<dyn Read> = if file.fill_buf()?.starts_with(&gzip::MAGIC_NUMBER) {
        Box::new(BoundedGzip::new(file))
    } else {
        Box::new(file)
    };
    let text = DecodeReaderBytesBuilder::new().strip_bom(true).build(bytes);
    Ok(Box::new(text))
}

fn unknown_format(first_line: &str) -> String {
    let cells = first_line.split([',', ';', '|', '\t']);
    // A file with no header begins with what someone said, which has spaces as few names do.
    let names = cells.map(|cell| cell.trim().trim_matches('"'));
    let names = describe_keys(names.filter(|name| !name.contains(' ')));
    format!(
        "it does not start as JSON does, and is no table with a column named `id`, `role` or \
         `messages`. Its first line has {names}. Give it a header row, list its names under \
         `vocabulary.role` and `content` in trace_profiles.yaml, or take it out"
    )
}

fn next_table_row(table: &mut Table<Text>) -> Result<Option<(FileRow<'_>, u64)>, RowError> {
    let Some(table_row) = table.next_row().map_err(RowError::broken)? else {
        return Ok(None);
    };
    let columns = table.columns();
    let last_named = columns.iter().rposition(|name| !name.is_empty());
    let header_width = last_named.map_or(0, |position| position + 1);
    let cell_count = table_row.cells.len();
    if cell_count < header_width || table_row.width() > header_width {
        return Err(RowError::Broken(format!(
            "it has {cell_count} cells, and the header has {header_width}. Put quotes around a \
             cell that holds a separator, or export it again"
        )));
    }

    let mut row = FileRow::default();
    let names = columns.iter().zip(table.written_names());
    for ((folded, written), cell) in names.zip(table_row.cells) {
        let field = match cell {
            Cell::Text(text) => Field::Parsed(text.into()),
            Cell::TooLarge => Field::TooLarge,
        };
        row.add(folded, written, field);
    }
    Ok(Some((row, table_row.number as u64)))
}
