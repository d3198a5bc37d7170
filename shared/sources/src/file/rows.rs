//! Streams the rows of a file: a JSON list, JSON Lines or CSV, gzipped or not.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};

use af_langfuse::ExportRow;
use serde::Deserializer as _;
use serde::de::{SeqAccess, Visitor};
use serde_json::value::RawValue;

const LONGEST_ROW: u64 = 64 << 20;
/// Real exports shrink about twentyfold.
const MOST_EXPANSION: u64 = 500;

pub type Each<'a> = &'a mut dyn FnMut(ExportRow) -> Result<(), String>;

/// An error names the row, counted from 1, and quotes nothing of it.
pub fn read(file: File, each: Each) -> Result<(), String> {
    let failed = |error: io::Error| error.to_string();
    let most = file.metadata().map_err(failed)?.len() * MOST_EXPANSION + LONGEST_ROW;
    let mut file = BufReader::new(file);
    let is_gzip = file.fill_buf().map_err(failed)?.starts_with(&[0x1f, 0x8b]);
    let bytes: Box<dyn Read> =
        if is_gzip { Box::new(flate2::bufread::MultiGzDecoder::new(file)) } else { Box::new(file) };
    let (in_row, number) = (Cell::new(0), Cell::new(1_u64));
    let text = encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).build(bytes);
    let mut text = BufReader::with_capacity(1 << 16, Bounded { text, left: most, in_row: &in_row });
    let mut counted = |row| {
        in_row.set(0);
        each(row).map(|()| number.set(number.get() + 1))
    };
    let start = text.fill_buf().map_err(failed)?.trim_ascii_start();
    let outcome = match start.first() {
        None => Ok(()),
        Some(b'[') => {
            let mut list = serde_json::Deserializer::from_reader(text);
            list.deserialize_seq(List(&mut counted))
                .and_then(|inner| list.end().map(|()| inner))
                .map_err(broken)
                .flatten()
        }
        Some(b'{') => serde_json::Deserializer::from_reader(text)
            .into_iter::<Box<RawValue>>()
            .try_for_each(|row| counted(object(&row.map_err(broken)?)?)),
        Some(_) => {
            let separator = start.iter().copied().find(|byte| b",;\t".contains(byte));
            table(text, separator.unwrap_or(b','), &mut counted)
        }
    };
    outcome.map_err(|problem| format!("row {}: {problem}", number.get()))
}

fn table(text: impl Read, separator: u8, each: Each) -> Result<(), String> {
    let failed = |error: csv::Error| format!("it is not whole CSV in UTF-8 ({error}). Export it again");
    let mut reader = csv::ReaderBuilder::new().delimiter(separator).from_reader(text);
    let header = reader.headers().map_err(failed)?.clone();
    for record in reader.records() {
        let record = record.map_err(failed)?;
        if record.iter().any(|cell| !cell.is_empty()) {
            each(ExportRow::new(
                header.iter().zip(&record).map(|(key, cell)| (key.to_owned(), cell.into())),
            ))?;
        }
    }
    Ok(())
}

fn object(row: &RawValue) -> Result<ExportRow, String> {
    ExportRow::from_json(row).ok_or_else(|| "it is not a JSON object".to_owned())
}

fn broken(error: serde_json::Error) -> String {
    if error.is_io() {
        error.to_string()
    } else {
        format!("it is not whole JSON, at line {}. Export it again", error.line())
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

struct Bounded<'a, R> {
    text: R,
    left: u64,
    in_row: &'a Cell<u64>,
}

impl<R: Read> Read for Bounded<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.text.read(buffer)?;
        self.in_row.set(self.in_row.get() + length as u64);
        self.left = self
            .left
            .checked_sub(length as u64)
            .ok_or_else(|| io::Error::other("it unpacks to over 500 times its size"))?;
        if self.in_row.get() > LONGEST_ROW {
            Err(io::Error::other("it is over 64 MiB. Take it out"))
        } else {
            Ok(length)
        }
    }
}
