//! Streams the rows of a file: a JSON list, JSON Lines or CSV, gzipped or not.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read, Take};

use af_langfuse::{ExportRow, Syntax, Trimmer};
use af_model::text::fold_key;
use flate2::bufread::MultiGzDecoder;
use serde::Deserializer as _;
use serde::de::{SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::chats;

/// Real exports shrink about twentyfold. A small file may unpack to `ALWAYS_UNPACKED`, whatever its size.
const MOST_EXPANSION: u64 = 500;
const ALWAYS_UNPACKED: u64 = 64 << 20;
/// A table's header is looked for in so much of the file.
const OPENING: u64 = 1 << 16;

pub type Each<'a> = &'a mut dyn FnMut(ExportRow) -> Result<(), String>;

/// An error names the row, counted from 1, and quotes nothing of it.
pub fn read(file: File, each: Each) -> Result<(), String> {
    let (opening, rest) = open(file).map_err(|error| error.to_string())?;
    let start = opening.trim_ascii_start();
    let text = |start, syntax| BufReader::new(Trimmed::new(Cursor::new(start).chain(rest), syntax));
    let mut number = 1_u64;
    let mut counted = |row| each(row).map(|()| number += 1);
    let outcome = match start.first() {
        None => Ok(()),
        Some(b'[') => list(text(start, Syntax::Json { field_depth: 2 }), &mut counted),
        Some(b'{') => {
            serde_json::Deserializer::from_reader(text(start, Syntax::Json { field_depth: 1 }))
                .into_iter::<Box<RawValue>>()
                .try_for_each(|row| counted(object(&row.map_err(broken)?)?))
        }
        Some(_) => {
            let (start, separator) = header(start).ok_or(
                "it does not start as JSON does, and is no table with a column named `id`, `role` or `messages`. Give it a header row, or take it out",
            )?;
            table(
                text(start, Syntax::Csv { separator }),
                separator,
                &mut counted,
            )
        }
    };
    outcome.map_err(|problem| format!("row {number}: {problem}"))
}

/// The start of the file's text, and the rest of it.
fn open(file: File) -> io::Result<(Vec<u8>, impl Read)> {
    let mut file = BufReader::new(file);
    let bytes: Box<dyn Read> = if file.fill_buf()?.starts_with(&[0x1f, 0x8b]) {
        Box::new(Unpacked {
            bytes: MultiGzDecoder::new(file.take(u64::MAX)),
            given: 0,
        })
    } else {
        Box::new(file)
    };
    let mut text = encoding_rs_io::DecodeReaderBytesBuilder::new()
        .strip_bom(true)
        .build(bytes);
    let mut opening = Vec::new();
    text.by_ref().take(OPENING).read_to_end(&mut opening)?;
    Ok((opening, text))
}

/// The text from its header on, past any title, and the separator that the header uses.
fn header(mut text: &[u8]) -> Option<(&[u8], u8)> {
    loop {
        let line = text.split_inclusive(|byte| b"\r\n".contains(byte)).next()?;
        let is_key = |cell| {
            let name = fold_key(&String::from_utf8_lossy(cell));
            ["id"]
                .iter()
                .chain(&chats::ROLE)
                .chain(&chats::MESSAGES)
                .any(|key| *key == name.trim_matches('"'))
        };
        let splits = |separator: &u8| line.split(|byte| byte == separator).any(is_key);
        match b",;\t|".iter().copied().find(splits) {
            Some(separator) => return Some((text, separator)),
            None => text = &text[line.len()..],
        }
    }
}

fn table(text: impl Read, separator: u8, each: Each) -> Result<(), String> {
    let failed = |error: csv::Error| match error.kind() {
        csv::ErrorKind::Utf8 { .. } => "it is not UTF-8. Save it as `CSV UTF-8`".to_owned(),
        _ => error.to_string(),
    };
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(separator)
        .flexible(true)
        .from_reader(text);
    let header = reader.headers().map_err(failed)?.clone();
    let filled = |record: &csv::StringRecord| {
        record.len()
            - record
                .iter()
                .rev()
                .take_while(|cell| cell.trim().is_empty())
                .count()
    };
    for record in reader.records() {
        let record = record.map_err(failed)?;
        if filled(&record) == 0 {
            continue;
        }
        if record.len() < filled(&header) || filled(&record) > filled(&header) {
            return Err(format!(
                "it has {} cells, and the header has {}. Put quotes around a cell that holds a separator, or export it again",
                record.len(),
                filled(&header)
            ));
        }
        each(ExportRow::new(
            header
                .iter()
                .zip(&record)
                .map(|(key, cell)| (key.to_owned(), cell.into())),
        ))?;
    }
    Ok(())
}

fn list(text: impl Read, each: Each) -> Result<(), String> {
    let mut list = serde_json::Deserializer::from_reader(text);
    list.deserialize_seq(List(each))
        .and_then(|inner| list.end().map(|()| inner))
        .map_err(broken)
        .flatten()
}

fn object(row: &RawValue) -> Result<ExportRow, String> {
    ExportRow::from_json(row).ok_or_else(|| "it is not a JSON object".to_owned())
}

fn broken(error: serde_json::Error) -> String {
    if error.is_io() {
        error.to_string()
    } else {
        // A row is taken as it is written, so the parser has no value to quote.
        format!("it is not whole JSON in UTF-8: {error}. Mend that, or export it again")
    }
}

struct List<'a>(Each<'a>);

impl<'de> Visitor<'de> for List<'_> {
    type Value = Result<(), String>;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut rows: A) -> Result<Self::Value, A::Error> {
        let mut outcome = Ok(());
        while let Some(row) = rows.next_element::<Box<RawValue>>()? {
            outcome = outcome.and_then(|()| self.0(object(&row)?));
        }
        Ok(outcome)
    }
}

struct Unpacked {
    /// `Take` counts the packed bytes.
    bytes: MultiGzDecoder<Take<BufReader<File>>>,
    given: u64,
}

impl Read for Unpacked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let failed =
            |error| io::Error::other(format!("its gzip is damaged ({error}). Copy it again"));
        let length = self.bytes.read(buffer).map_err(failed)?;
        self.given += length as u64;
        let packed = u64::MAX - self.bytes.get_ref().limit();
        if self.given > packed * MOST_EXPANSION + ALWAYS_UNPACKED {
            return Err(io::Error::other(format!(
                "it unpacks to over {MOST_EXPANSION} times its size. If that is right, unpack it first"
            )));
        }
        Ok(length)
    }
}

/// The text, less any field that is too large.
struct Trimmed<R> {
    text: BufReader<R>,
    trimmer: Trimmer,
    ready: Cursor<Vec<u8>>,
}

impl<R: Read> Trimmed<R> {
    fn new(text: R, syntax: Syntax) -> Self {
        Self {
            text: BufReader::new(text),
            trimmer: Trimmer::new(syntax),
            ready: Cursor::default(),
        }
    }
}

impl<R: Read> Read for Trimmed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut is_end = false;
        while self.ready.fill_buf()?.is_empty() && !is_end {
            let chunk = self.text.fill_buf()?;
            let length = chunk.len();
            self.trimmer.push(chunk);
            self.text.consume(length);
            if self.trimmer.is_overrun() {
                return Err(io::Error::other("it has far too many fields. Take it out"));
            }
            is_end = length == 0;
            if is_end && self.trimmer.is_in_quotes() {
                return Err(io::Error::other(
                    "a quote is never closed. Close it, or export the file again",
                ));
            }
            self.ready = Cursor::new(self.trimmer.take(is_end));
        }
        self.ready.read(buffer)
    }
}
