//! Streams the objects of a JSON list or of JSON Lines, one at a time and within the size limit.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};
use std::fmt::Display;
use std::io::BufRead;

use af_langfuse::{TrimmedJson, repair_surrogates};
use af_model::text::fold_key;
use serde_json::value::RawValue;

use crate::file::error::RowError;
use crate::file::row::{Field, FileRow};
use crate::json::Trimmer;
use crate::table::TableError;

/// A reader of rows that are JSON objects.
pub struct JsonRows<R> {
    text: R,
    layout: Layout,
    /// The text of the row that was returned last, which that row borrows.
    row_text: String,
    /// The number of line feeds that have been read.
    line_feeds: u64,
}

/// How the rows are laid out, as far as that has been seen.
#[derive(Clone, Copy)]
enum Layout {
    /// Nothing has been read yet.
    Unknown,
    /// The rows follow each other, with nothing but spaces between them.
    Lines,
    /// The rows are in a list, and one has just been read.
    InList,
    /// The list has ended.
    AfterList,
}

impl<R: BufRead> JsonRows<R> {
    pub fn new(text: R) -> Self {
        Self {
            text,
            layout: Layout::Unknown,
            row_text: String::new(),
            line_feeds: 0,
        }
    }

    /// Returns the next row with the number of its first line, or `None` at the end of the text.
    pub fn next_row(&mut self) -> Result<Option<(FileRow<'_>, u64)>, RowError> {
        // The previous row can be large, so it is freed before the next one is read.
        self.row_text = String::new();
        if !self.advance_to_row()? {
            return Ok(None);
        }
        self.peek()?;
        let line = self.line_feeds + 1;
        let TrimmedJson { bytes, dropped } = self.read_object()?;
        self.line_feeds += count_line_feeds(&bytes);
        self.row_text = String::from_utf8(bytes).map_err(not_json)?;
        if let Cow::Owned(repaired) = repair_surrogates(&self.row_text) {
            self.row_text = repaired;
        }

        // The values stay unparsed, so the parser's message has none of them to quote.
        let fields: BTreeMap<String, &RawValue> = serde_json::from_str(&self.row_text)
            .map_err(|error| not_json(format!("{error} of the row")))?;
        let dropped_keys: HashSet<_> = dropped.into_iter().map(|field| field.key).collect();
        let mut row = FileRow::default();
        for (key, value) in fields {
            let field = if dropped_keys.contains(&key) {
                Field::TooLarge
            } else {
                Field::Unparsed(value)
            };
            row.add(fold_key(&key), key, field);
        }
        Ok(Some((row, line)))
    }

    /// Skips what stands between two rows. Returns whether a row should follow.
    fn advance_to_row(&mut self) -> Result<bool, RowError> {
        loop {
            match (self.layout, self.peek()?) {
                (Layout::Unknown, Some(b'[')) => {
                    self.text.consume(1);
                    self.layout = Layout::InList;
                    if self.peek()? != Some(b']') {
                        return Ok(true);
                    }
                }
                (Layout::Unknown | Layout::Lines, next) => {
                    self.layout = Layout::Lines;
                    return Ok(next.is_some());
                }
                (Layout::InList, Some(b',')) => {
                    self.text.consume(1);
                    return Ok(true);
                }
                (Layout::InList, Some(b']')) => {
                    self.text.consume(1);
                    self.layout = Layout::AfterList;
                }
                (Layout::InList, _) => return Err(not_json("the list lacks a `,` or its `]`")),
                (Layout::AfterList, None) => return Ok(false),
                (Layout::AfterList, Some(_)) => return Err(not_json("more follows the list")),
            }
        }
    }

    /// Reads one object, less any field that is too large. If the text ends first, what there is of
    /// the object is returned, and the parser says what is wrong with it.
    fn read_object(&mut self) -> Result<TrimmedJson, RowError> {
        if self.peek()? == Some(b'[') {
            return Err(RowError::broken(
                r#"it is a list, not a JSON object. Write each chat as {"messages": [...]}"#,
            ));
        }
        if self.peek()?.is_some_and(|first| first != b'{') {
            return Err(RowError::broken("it is not a JSON object"));
        }
        let mut trimmer = Trimmer::for_row();
        loop {
            let chunk = self.text.fill_buf().map_err(RowError::broken)?;
            if chunk.is_empty() && trimmer.is_in_string() {
                return Err(RowError::broken(TableError::UnclosedQuote));
            }
            let length = chunk.len();
            let closed_after = trimmer.push_until_closed(chunk);
            self.text.consume(closed_after.unwrap_or(length));
            if closed_after.is_some() || length == 0 {
                return Ok(trimmer.into_trimmed());
            }
            if trimmer.has_too_many_fields() {
                return Err(RowError::broken(TableError::TooManyCells));
            }
        }
    }

    /// Skips spaces, and returns the byte after them without taking it.
    fn peek(&mut self) -> Result<Option<u8>, RowError> {
        loop {
            let chunk = self.text.fill_buf().map_err(RowError::broken)?;
            let spaces = chunk.len() - chunk.trim_ascii_start().len();
            if spaces == 0 {
                return Ok(chunk.first().copied());
            }
            self.line_feeds += count_line_feeds(&chunk[..spaces]);
            self.text.consume(spaces);
        }
    }
}

fn count_line_feeds(bytes: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', bytes).count() as u64
}

fn not_json(cause: impl Display) -> RowError {
    RowError::Broken(format!(
        "it is not whole JSON in UTF-8: {cause}. Fix that, or export it again"
    ))
}
