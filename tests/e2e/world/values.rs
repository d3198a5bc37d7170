//! Reads JSON and gzip in a way that fails the test on anything unexpected.

use std::io::Write;

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::de::DeserializeOwned;
use serde_json::Value;

#[track_caller]
pub fn text(value: &Value) -> &str {
    match value.as_str() {
        Some(text) => text,
        None => panic!("{value} is not text"),
    }
}

#[track_caller]
pub fn number(value: &Value) -> f64 {
    match value.as_f64() {
        Some(number) => number,
        None => panic!("{value} is not a number"),
    }
}

#[track_caller]
pub fn array(value: &Value) -> &[Value] {
    match value.as_array() {
        Some(items) => items,
        None => panic!("{value} is not an array"),
    }
}

/// Returns the text under `key` in each object of an array.
#[track_caller]
pub fn texts_of<'a>(objects: &'a Value, key: &str) -> Vec<&'a str> {
    array(objects).iter().map(|item| text(&item[key])).collect()
}

#[track_caller]
pub fn run_id(report: &Value) -> &str {
    text(&report["run_id"])
}

/// Parses JSON Lines.
pub fn parse_lines<T: DeserializeOwned>(lines: &str) -> Vec<T> {
    lines
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// Writes JSON Lines, with no line break after the last.
pub fn to_lines(values: &[Value]) -> String {
    let lines: Vec<_> = values.iter().map(Value::to_string).collect();
    lines.join("\n")
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn unzipped(bytes: &[u8]) -> String {
    std::io::read_to_string(GzDecoder::new(bytes)).unwrap()
}

/// Asserts that each of the phrases is in what was said.
#[track_caller]
pub fn assert_says(said: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(said.contains(phrase), "`{phrase}` is not in: {said}");
    }
}

/// Asserts that none of the phrases is in what was said.
#[track_caller]
pub fn assert_omits(said: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(!said.contains(phrase), "`{phrase}` is in: {said}");
    }
}
