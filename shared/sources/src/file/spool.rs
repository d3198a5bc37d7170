//! Holds a window's rows on disk, and finds them again by trace.
//!
//! An export is in no useful order and can outgrow memory. So its rows wait in a temporary file
//! that has no name, and that is gone once the spool is dropped or the process ends.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};

use af_model::fault::{Fault, FaultKind};
use af_model::time::{Time, Window};
use chrono::TimeDelta;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::limits::{ByteBudget, MAX_TRACE_BYTES, Measured, estimated_memory};
use crate::trace::{Observation, Payload, Trace, WholeTrace};

/// Rows this far beyond the window are kept, so that a trace that crosses its edge is whole.
const MARGIN: TimeDelta = TimeDelta::hours(1);

/// A row in the spool.
#[derive(Serialize, Deserialize)]
pub enum SpooledRow {
    Trace(Trace),
    Observation(Observation),
}

/// The rows of one window.
pub struct Spool {
    /// The file, in which other values can wait too.
    pub file: SpoolFile,
    covered: Window,
    rows_by_trace: HashMap<Box<str>, Vec<Extent>>,
}

impl Spool {
    pub fn new(window: Window) -> io::Result<Self> {
        Ok(Self {
            file: SpoolFile::new()?,
            covered: window.widened(MARGIN, MARGIN),
            rows_by_trace: HashMap::new(),
        })
    }

    /// Returns whether a row with this time belongs in the spool.
    pub fn covers(&self, at: Time) -> bool {
        self.covered.contains(at)
    }

    /// Returns whether it holds no trace or observation.
    pub fn is_empty(&self) -> bool {
        self.rows_by_trace.is_empty()
    }

    pub fn add(&mut self, row: &SpooledRow) -> io::Result<()> {
        let trace_id = match row {
            SpooledRow::Trace(trace) => trace.id.as_str(),
            SpooledRow::Observation(observation) => observation.trace_id.as_str(),
        };
        let extent = self.file.write(row)?;
        match self.rows_by_trace.get_mut(trace_id) {
            Some(extents) => extents.push(extent),
            // Many traces have only one row, so the list starts with no spare capacity.
            None => {
                self.rows_by_trace.insert(trace_id.into(), vec![extent]);
            }
        }
        Ok(())
    }

    /// Returns the trace with this id, if the spool has any row of it.
    pub fn get(&mut self, trace_id: &str) -> io::Result<Option<WholeTrace>> {
        match self.rows_by_trace.get(trace_id) {
            Some(extents) => assemble(&mut self.file, extents),
            None => Ok(None),
        }
    }

    /// Iterates over the traces, in no order.
    pub fn traces(&mut self) -> impl Iterator<Item = io::Result<WholeTrace>> {
        let all_extents = self.rows_by_trace.values();
        all_extents.filter_map(|extents| assemble(&mut self.file, extents).transpose())
    }
}

/// Puts a trace together from its rows. Exports overlap, so a row can have come twice, and its last
/// copy is the one that counts, unless that is only a stub.
fn assemble(file: &mut SpoolFile, extents: &[Extent]) -> io::Result<Option<WholeTrace>> {
    let mut trace = None;
    let mut by_id = HashMap::<_, Observation>::new();
    let mut size = ByteBudget::new(MAX_TRACE_BYTES);
    for extent in extents.iter().rev() {
        let Measured { value: row, memory } = file.read(*extent)?;
        match row {
            SpooledRow::Trace(row) => {
                let is_stub = |copy: &Trace| copy.input.is_null() && copy.output.is_null();
                if trace
                    .as_ref()
                    .is_none_or(|later| is_stub(later) && !is_stub(&row))
                {
                    trace = Some(row);
                }
            }
            SpooledRow::Observation(mut observation) => {
                let later_copy = by_id.get(&observation.id);
                let is_replaced =
                    later_copy.is_some_and(|copy| !is_stub(copy) || is_stub(&observation));
                if size.is_exceeded() || is_replaced {
                    continue;
                }
                size.spend(memory);
                if size.is_exceeded() {
                    observation.input = Payload::TooLarge;
                }
                by_id.insert(observation.id.clone(), observation);
            }
        }
    }

    let mut observations: Vec<_> = by_id.into_values().collect();
    observations.sort_by(|a, b| (a.at, &a.id).cmp(&(b.at, &b.id)));
    Ok(match trace {
        Some(trace) => Some(WholeTrace {
            trace,
            observations,
        }),
        None => WholeTrace::from_observations(observations),
    })
}

/// A list of a trace's observations can repeat each of them without its input and output.
fn is_stub(observation: &Observation) -> bool {
    observation.input.is_null() && observation.output.is_null()
}

/// Where a value is in a [`SpoolFile`].
#[derive(Clone, Copy)]
pub struct Extent {
    start: u64,
    length: usize,
}

/// A temporary file of values as JSON, to which more can be added between reads.
pub struct SpoolFile {
    writer: BufWriter<File>,
    length: u64,
    is_at_end: bool,
}

impl SpoolFile {
    fn new() -> io::Result<Self> {
        Ok(Self {
            writer: BufWriter::new(tempfile::tempfile()?),
            length: 0,
            is_at_end: true,
        })
    }

    /// Adds a value, and returns where it is.
    pub fn write(&mut self, value: &impl Serialize) -> io::Result<Extent> {
        let bytes = serde_json::to_vec(value)?;
        let extent = Extent {
            start: self.length,
            length: bytes.len(),
        };
        if !self.is_at_end {
            self.writer.seek(SeekFrom::Start(self.length))?;
            self.is_at_end = true;
        }
        self.writer.write_all(&bytes)?;
        self.length += bytes.len() as u64;
        Ok(extent)
    }

    /// Returns a value that was added, and an estimate of the memory that it holds.
    pub fn read<T: DeserializeOwned>(&mut self, extent: Extent) -> io::Result<Measured<T>> {
        let mut bytes = vec![0; extent.length];
        self.is_at_end = false;
        self.writer.seek(SeekFrom::Start(extent.start))?;
        self.writer.get_mut().read_exact(&mut bytes)?;

        // The value was held to the parser's limit on nesting when it was first read, and has
        // gained only a few levels since.
        let mut parser = serde_json::Deserializer::from_slice(&bytes);
        parser.disable_recursion_limit();
        Ok(Measured {
            value: T::deserialize(&mut parser)?,
            memory: estimated_memory(&bytes),
        })
    }
}

/// Returns the fault for a temporary file that cannot be made, written or read.
pub fn temporary_file_fault(error: io::Error) -> Fault {
    FaultKind::Misconfigured.because(format!(
        "the temporary file cannot be used: {error}. Set TMPDIR to a folder with room"
    ))
}
