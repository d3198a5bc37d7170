//! A window's rows, found again by trace. An export is in no useful order and can outgrow memory, so the rows
//! wait in a file that has no name, and that ends with the process.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};

use af_langfuse::{ExportRow, Observation, Trace};
use af_model::window::Window;
use chrono::TimeDelta;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::read::messages;

/// A trace that crosses the window's edge is kept whole.
const MARGIN: TimeDelta = TimeDelta::hours(1);

#[derive(Serialize, Deserialize)]
enum Record {
    Trace(Trace),
    Observation(Observation),
}

pub struct Spool {
    window: Window,
    file: BufWriter<File>,
    length: u64,
    places: HashMap<Box<str>, Vec<(u64, usize)>>,
    /// Messages that came one to a row, by session, with the row that began each.
    loose: HashMap<String, (ExportRow, Vec<Value>)>,
    /// Traces, observations and chats, in the window or not.
    pub rows: u64,
}

impl Spool {
    pub fn new(window: Window) -> io::Result<Self> {
        Ok(Self {
            window,
            file: BufWriter::new(tempfile::tempfile()?),
            length: 0,
            places: HashMap::new(),
            loose: HashMap::new(),
            rows: 0,
        })
    }

    /// Rows of other kinds, such as scores and manifests, are passed over.
    pub fn add(&mut self, mut row: ExportRow) -> Result<(), String> {
        if row.has("starttime") {
            return self.keep(Record::Observation(row.into_observation()?));
        }
        if let Value::Array(messages) = row.take("messages") {
            let session_id = session_of(&mut row)
                .or_else(|| row.text("id"))
                .unwrap_or_else(|| format!("chat-{}", self.rows + 1));
            return self.add_chat(&session_id, row, messages);
        }
        if let Some(role) = row.text("role") {
            let message = json!({"role": role, "name": row.text("name"), "content": row.take("content")});
            self.loose
                .entry(session_of(&mut row).unwrap_or_else(|| "chat".to_owned()))
                .or_insert((row, Vec::new()))
                .1
                .push(message);
            return Ok(());
        }
        // One trace, as its page downloads it.
        let observations = row.take("observations").as_array_mut().map(std::mem::take).unwrap_or_default();
        for nested in observations.into_iter().chain([row.take("trace")]) {
            if let Value::Object(fields) = nested {
                self.add(ExportRow::new(fields))?;
            }
        }
        if row.has("timestamp") && !row.has("traceid") {
            self.keep(Record::Trace(row.into_trace()?))
        } else {
            Ok(())
        }
    }

    pub fn finish(&mut self) -> Result<(), String> {
        for (session_id, (row, messages)) in std::mem::take(&mut self.loose) {
            self.add_chat(&session_id, row, messages)?;
        }
        self.file.flush().map_err(no_room)
    }

    pub fn trace_ids(&self) -> Vec<Box<str>> {
        self.places.keys().cloned().collect()
    }

    /// The trace and its observations, oldest first. Exports overlap, so a row can have come twice.
    pub fn load(&mut self, trace_id: &str) -> io::Result<Option<(Trace, Vec<Observation>)>> {
        let (mut trace, mut observations, file) = (None, HashMap::new(), self.file.get_mut());
        for (start, length) in self.places.get(trace_id).into_iter().flatten() {
            let mut bytes = vec![0; *length];
            file.seek(SeekFrom::Start(*start)).and_then(|_| file.read_exact(&mut bytes))?;
            match serde_json::from_slice(&bytes) {
                Ok(Record::Trace(row)) => trace = Some(row),
                Ok(Record::Observation(row)) => drop(observations.insert(row.id.clone(), row)),
                // It was nested to the parser's very limit.
                Err(_) => {}
            }
        }
        let mut observations: Vec<_> = observations.into_values().collect();
        observations.sort_by(|a, b| (a.at, &a.id).cmp(&(b.at, &b.id)));
        Ok(trace.or_else(|| Trace::of(&observations)).map(|trace| (trace, observations)))
    }

    /// A trace for each time that the customer spoke. A chat with no time belongs to whichever window is asked for.
    fn add_chat(&mut self, session_id: &str, mut row: ExportRow, messages: Vec<Value>) -> Result<(), String> {
        let (began, mut metadata) = (row.time("timestamp")?.unwrap_or(self.window.start), row.metadata());
        if !metadata.is_object() {
            metadata = json!({});
        }
        for (key, known) in [("agentid", "agent_id"), ("intent", "intent"), ("channel", "channel")] {
            row.text(key).into_iter().for_each(|value| metadata[known] = value.into());
        }
        for (said, following) in messages::turns(&messages) {
            self.keep(Record::Trace(Trace {
                id: format!("{session_id}-{:09}", self.rows + 1),
                at: began,
                session_id: Some(session_id.to_owned()),
                input: said.into(),
                output: following.into(),
                metadata: metadata.clone(),
                ..Trace::default()
            }))?;
        }
        Ok(())
    }

    fn keep(&mut self, record: Record) -> Result<(), String> {
        self.rows += 1;
        let (trace_id, at) = match &record {
            Record::Trace(trace) => (&trace.id, trace.at),
            Record::Observation(observation) => (&observation.trace_id, observation.at),
        };
        if self.window.widened(MARGIN, MARGIN).contains(at) {
            let bytes = serde_json::to_vec(&record).map_err(|error| error.to_string())?;
            self.file.write_all(&bytes).map_err(no_room)?;
            self.places.entry(trace_id.as_str().into()).or_default().push((self.length, bytes.len()));
            self.length += bytes.len() as u64;
        }
        Ok(())
    }
}

fn session_of(row: &mut ExportRow) -> Option<String> {
    ["sessionid", "conversationid", "threadid"].into_iter().find_map(|key| row.text(key))
}

pub fn no_room(error: io::Error) -> String {
    format!("the temporary file cannot be used: {error}. Set TMPDIR to a folder with room")
}
