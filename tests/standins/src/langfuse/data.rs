//! The rows a stand-in serves.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use flate2::read::MultiGzDecoder;
use serde_json::Value;

/// Rows in the shape of v3's API. The server fills in the keys that a row leaves out.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Data {
    pub traces: Vec<Value>,
    pub observations: Vec<Value>,
}

impl Data {
    /// Reads `traces.jsonl[.gz]` and, if it is there, `observations.jsonl[.gz]`.
    pub fn from_dir(dir: impl AsRef<Path>) -> io::Result<Self> {
        let dir = dir.as_ref();
        let traces = read_rows(dir, "traces")?.ok_or_else(|| {
            io::Error::new(
                io::ErrorKind::NotFound,
                format!("no traces.jsonl[.gz] in {}", dir.display()),
            )
        })?;
        Ok(Self {
            traces,
            observations: read_rows(dir, "observations")?.unwrap_or_default(),
        })
    }

    pub fn extend(&mut self, more: Data) {
        self.traces.extend(more.traces);
        self.observations.extend(more.observations);
    }
}

impl FromIterator<Data> for Data {
    fn from_iter<I: IntoIterator<Item = Data>>(parts: I) -> Self {
        let mut all = Self::default();
        for part in parts {
            all.extend(part);
        }
        all
    }
}

fn read_rows(dir: &Path, table: &str) -> io::Result<Option<Vec<Value>>> {
    let plain = dir.join(format!("{table}.jsonl"));
    let packed = dir.join(format!("{table}.jsonl.gz"));
    let file: Box<dyn Read> = if plain.exists() {
        Box::new(File::open(plain)?)
    } else if packed.exists() {
        Box::new(MultiGzDecoder::new(File::open(packed)?))
    } else {
        return Ok(None);
    };
    let mut rows = Vec::new();
    for (index, line) in BufReader::new(file).lines().enumerate() {
        let line = line?;
        if line.trim().is_empty() {
            continue;
        }
        let row = serde_json::from_str(&line)
            .map_err(|error| io::Error::other(format!("{table}, line {}: {error}", index + 1)))?;
        rows.push(row);
    }
    Ok(Some(rows))
}
