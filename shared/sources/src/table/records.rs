//! Splits CSV text into rows and cells, in bounded memory.
//!
//! `csv_core` does the parsing. The `csv` crate above it would hold each row whole, whatever its
//! size, and would report neither an empty line nor a quote that is never closed.

use std::io::BufRead;

use csv_core::{ReadFieldResult, ReaderBuilder};

use super::{Cell, TableError, TableRow};
use crate::limits::RowSize;

/// A cell is copied out of the parser in pieces of this size.
const PIECE_BYTES: usize = 8 << 10;

/// A reader of rows, which knows nothing of headers.
pub struct Records<R> {
    text: R,
    parser: Box<csv_core::Reader>,
    piece: Vec<u8>,
    /// The last byte that was read, by which CRLF is counted as one line end.
    last_byte: u8,
    /// The number of the row that is being read, or that was read last.
    pub row_number: usize,
}

/// What follows a cell.
#[derive(PartialEq)]
enum After {
    AnotherCell,
    EndOfRow,
}

impl<R: BufRead> Records<R> {
    /// Makes a reader that is at the start of a row.
    pub fn new(text: R, separator: u8) -> Self {
        Self {
            text,
            parser: Box::new(ReaderBuilder::new().delimiter(separator).build()),
            piece: vec![0; PIECE_BYTES],
            last_byte: 0,
            row_number: 0,
        }
    }

    /// Returns the next row that is not an empty line, or `None` at the end of the text.
    pub fn next_row(&mut self) -> Result<Option<TableRow>, TableError> {
        if !self.advance_to_row()? {
            return Ok(None);
        }
        self.row_number += 1;
        let mut size = RowSize::default();
        let mut cells = Vec::new();
        loop {
            let mut bytes = Vec::new();
            let after = self.read_cell(&mut bytes, &mut size)?;
            cells.push(if size.is_field_too_large() {
                Cell::TooLarge
            } else {
                Cell::Text(String::from_utf8(bytes).map_err(|_| TableError::NotUtf8)?)
            });
            // A cell takes the same memory whichever separator follows it.
            size.end_field(b',');
            if size.has_too_many_fields() {
                return Err(TableError::TooManyCells);
            }
            if after == After::EndOfRow {
                let number = self.row_number;
                return Ok(Some(TableRow { number, cells }));
            }
        }
    }

    /// Counts and skips empty lines. Returns whether a row follows them.
    fn advance_to_row(&mut self) -> Result<bool, TableError> {
        while let Some(&byte) = self.text.fill_buf()?.first() {
            match byte {
                b'\n' if self.last_byte == b'\r' => {}
                b'\n' | b'\r' => self.row_number += 1,
                _ => return Ok(true),
            }
            self.last_byte = byte;
            self.text.consume(1);
        }
        Ok(false)
    }

    /// Reads one cell into `bytes`, but no further than `size` allows.
    fn read_cell(&mut self, bytes: &mut Vec<u8>, size: &mut RowSize) -> Result<After, TableError> {
        loop {
            let input = self.text.fill_buf()?;
            if input.is_empty() {
                return self.end_last_row();
            }
            let (outcome, read, written) = self.parser.read_field(input, &mut self.piece);
            if let Some(&byte) = input[..read].last() {
                self.last_byte = byte;
            }
            self.text.consume(read);

            let piece = &self.piece[..written];
            size.extend_field(piece);
            if !size.is_field_too_large() {
                bytes.extend_from_slice(piece);
            }
            match outcome {
                ReadFieldResult::InputEmpty | ReadFieldResult::OutputFull => {}
                ReadFieldResult::Field { record_end: false } => return Ok(After::AnotherCell),
                ReadFieldResult::Field { record_end: true } | ReadFieldResult::End => {
                    return Ok(After::EndOfRow);
                }
            }
        }
    }

    /// Gives the parser the line end that the text lacks. Only an open quote can swallow that.
    fn end_last_row(&mut self) -> Result<After, TableError> {
        match self.parser.read_field(b"\n", &mut self.piece) {
            (ReadFieldResult::Field { .. }, ..) => Ok(After::EndOfRow),
            _ => Err(TableError::UnclosedQuote),
        }
    }
}
