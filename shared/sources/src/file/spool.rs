//! A window's rows, found again by trace. An export is in no useful order and can outgrow memory, so the rows
//! wait in a file that has no name, and that ends with the process.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};

use af_langfuse::{LARGEST_TRACE, Observation, Trace, too_large, weight};
use af_model::window::Window;
use chrono::TimeDelta;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// A trace that crosses the window's edge is kept whole.
const MARGIN: TimeDelta = TimeDelta::hours(1);

#[derive(Serialize, Deserialize)]
pub enum Record {
    Trace(Trace),
    Observation(Observation),
}

/// Where a value starts in the file, and its length.
#[derive(Clone, Copy)]
pub struct Place(u64, usize);

pub struct Spool {
    window: Window,
    file: BufWriter<File>,
    length: u64,
    /// Whether the file's position has left its end.
    was_read: bool,
    traces: HashMap<Box<str>, Vec<Place>>,
}

impl Spool {
    pub fn new(window: Window) -> io::Result<Self> {
        let (window, file) = (
            window.widened(MARGIN, MARGIN),
            BufWriter::new(tempfile::tempfile()?),
        );
        Ok(Self {
            window,
            file,
            length: 0,
            was_read: false,
            traces: HashMap::new(),
        })
    }

    pub fn keep(&mut self, record: &Record) -> io::Result<()> {
        let (trace_id, at) = match record {
            Record::Trace(trace) => (&trace.id, trace.at),
            Record::Observation(observation) => (&observation.trace_id, observation.at),
        };
        if self.window.contains(at) {
            let place = self.put(record)?;
            self.traces
                .entry(trace_id.as_str().into())
                .or_default()
                .push(place);
        }
        Ok(())
    }

    pub fn trace_ids(&self) -> Vec<Box<str>> {
        self.traces.keys().cloned().collect()
    }

    /// The trace and its observations, oldest first. Exports overlap, so a row can have come twice.
    pub fn load(&mut self, trace_id: &str) -> io::Result<Option<(Trace, Vec<Observation>)>> {
        let (mut trace, mut observations, mut total) = (None, HashMap::new(), 0);
        // From the last, which is the one that counts.
        for place in self
            .traces
            .get(trace_id)
            .cloned()
            .unwrap_or_default()
            .into_iter()
            .rev()
        {
            let (record, weight) = self.get(place)?;
            match record {
                Record::Trace(row) => trace = trace.or(Some(row)),
                Record::Observation(row)
                    if total <= LARGEST_TRACE && !observations.contains_key(&row.id) =>
                {
                    total += weight;
                    let row = if total > LARGEST_TRACE {
                        Observation {
                            input: too_large().into(),
                            ..row
                        }
                    } else {
                        row
                    };
                    observations.insert(row.id.clone(), row);
                }
                Record::Observation(_) => {}
            }
        }
        let mut observations: Vec<_> = observations.into_values().collect();
        observations.sort_by(|a, b| (a.at, &a.id).cmp(&(b.at, &b.id)));
        Ok(trace
            .or_else(|| Trace::of(&observations))
            .map(|trace| (trace, observations)))
    }

    pub fn put(&mut self, value: &impl Serialize) -> io::Result<Place> {
        let (bytes, start) = (serde_json::to_vec(value)?, self.length);
        if std::mem::take(&mut self.was_read) {
            self.file.seek(SeekFrom::Start(start))?;
        }
        self.file.write_all(&bytes)?;
        self.length += bytes.len() as u64;
        Ok(Place(start, bytes.len()))
    }

    /// With its weight.
    pub fn get<T: DeserializeOwned>(
        &mut self,
        Place(start, length): Place,
    ) -> io::Result<(T, usize)> {
        let mut bytes = vec![0; length];
        self.was_read = true;
        self.file.seek(SeekFrom::Start(start))?;
        self.file.get_mut().read_exact(&mut bytes)?;
        Ok((parse(&bytes)?, weight(&bytes)))
    }
}

/// What was written had been held to the parser's limit on nesting, and has gained only a few levels since.
fn parse<T: DeserializeOwned>(bytes: &[u8]) -> io::Result<T> {
    let mut parser = serde_json::Deserializer::from_slice(bytes);
    parser.disable_recursion_limit();
    Ok(T::deserialize(&mut parser)?)
}

pub fn no_room(error: io::Error) -> String {
    format!("the temporary file cannot be used: {error}. Set TMPDIR to a folder with room")
}
