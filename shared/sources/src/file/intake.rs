//! Tells what each row of a file is, and spools it as traces and observations.

use std::collections::HashMap;

use af_langfuse::{ExportRow, Trace, too_large};
use af_model::window::{Time, Window};
use chrono_tz::Tz;
use serde_json::{Value, json};

use super::spool::{Place, Record, Spool, no_room};
use crate::read::messages;

pub struct Intake<'a> {
    pub spool: Spool,
    window: Window,
    /// For a chat's time that names none.
    zone: Tz,
    /// The name of the framework's anchor observation, and whether the window holds one.
    anchor: &'a str,
    pub saw_anchor: bool,
    /// Traces, observations, chats and messages, in the window or not.
    pub rows: u64,
    /// Messages that came one to a row, by session.
    loose: HashMap<String, (Chat, Vec<Place>)>,
    /// A turn's id is its number in its session, so that every process that reads the files gives it the same one.
    turns: HashMap<String, u64>,
}

/// What a chat's first row says of all of it.
struct Chat {
    began: Time,
    metadata: Value,
}

impl<'a> Intake<'a> {
    pub fn new(spool: Spool, window: Window, zone: Tz, anchor: &'a str) -> Self {
        let (loose, turns) = Default::default();
        Self { spool, window, zone, anchor, saw_anchor: false, rows: 0, loose, turns }
    }

    /// Rows of other kinds, such as scores and manifests, are passed over.
    pub fn add(&mut self, mut row: ExportRow) -> Result<(), String> {
        if row.has("starttime") {
            let observation = row.into_observation()?;
            self.saw_anchor |= observation.name == self.anchor && self.window.contains(observation.at);
            return self.keep(&Record::Observation(observation));
        }
        if row.has("messages") {
            return self.add_whole_chat(row);
        }
        if row.has("role") {
            return self.add_message(row);
        }
        // One trace, as its page downloads it.
        let (mut trace, mut observations) = (row.take("trace"), row.take("observations"));
        if observations == too_large() && trace.is_object() {
            trace["input"] = observations.take();
        }
        for nested in observations.as_array_mut().map(std::mem::take).into_iter().flatten().chain([trace]) {
            if let Value::Object(fields) = nested {
                self.add(ExportRow::new(fields))?;
            }
        }
        if row.has("timestamp") && !row.has("traceid") {
            self.keep(&Record::Trace(row.into_trace()?))
        } else {
            Ok(())
        }
    }

    pub fn finish(&mut self) -> Result<(), String> {
        for (session_id, (chat, places)) in std::mem::take(&mut self.loose) {
            let messages = places.into_iter().filter_map(|place| self.spool.get(place).transpose());
            let messages = messages.collect::<Result<Vec<_>, _>>().map_err(no_room)?;
            self.add_turns(&session_id, &chat, &messages)?;
        }
        Ok(())
    }

    fn add_whole_chat(&mut self, mut row: ExportRow) -> Result<(), String> {
        let messages = match row.take("messages") {
            Value::Array(messages) => messages,
            Value::Null => Vec::new(),
            cut if cut == too_large() => vec![json!({"role": "user", "content": cut})],
            _ => {
                return Err(
                    r#"its `messages` is not a list like [{"role": "user", "content": "..."}]"#.to_owned()
                );
            }
        };
        messages.iter().try_for_each(check_role)?;
        self.rows += 1;
        let session_id = session_of(&mut row)
            .or_else(|| row.text("id"))
            .unwrap_or_else(|| format!("chat-{}", self.turns.len() + 1));
        let chat = self.chat(row)?;
        self.add_turns(&session_id, &chat, &messages)
    }

    fn add_message(&mut self, mut row: ExportRow) -> Result<(), String> {
        let key = ["content", "text", "message"].into_iter().find(|key| row.has(key));
        let content =
            row.take(key.ok_or("it has a `role` but no `content`. Put what was said under that name")?);
        let role = row.text("role").unwrap_or_default();
        let message = json!({"role": role, "name": row.text("name"), "content": content});
        check_role(&message)?;
        let place = self.spool.put(&message).map_err(no_room)?;
        self.rows += 1;
        let session_id = session_of(&mut row).unwrap_or_else(|| "chat".to_owned());
        match self.loose.get_mut(&session_id) {
            Some((_, places)) => places.push(place),
            None => drop(self.loose.insert(session_id, (self.chat(row)?, vec![place]))),
        }
        Ok(())
    }

    /// A chat with no time belongs to whichever window is asked for.
    fn chat(&self, mut row: ExportRow) -> Result<Chat, String> {
        let mut metadata = Some(row.metadata()).filter(Value::is_object).unwrap_or_else(|| json!({}));
        for (key, known) in [("agentid", "agent_id"), ("intent", "intent"), ("channel", "channel")] {
            row.text(key).into_iter().for_each(|value| metadata[known] = value.into());
        }
        Ok(Chat { began: row.time("timestamp", self.zone)?.unwrap_or(self.window.start), metadata })
    }

    /// A trace for each time that the customer spoke.
    fn add_turns(&mut self, session_id: &str, chat: &Chat, messages: &[Value]) -> Result<(), String> {
        let number = self.turns.entry(session_id.to_owned()).or_default();
        for (said, following) in messages::turns(messages) {
            *number += 1;
            let trace = Trace {
                id: format!("{session_id}-{number:04}"),
                at: chat.began,
                session_id: Some(session_id.to_owned()),
                input: said.into(),
                output: following.into(),
                metadata: chat.metadata.clone(),
                ..Trace::default()
            };
            self.spool.keep(&Record::Trace(trace)).map_err(no_room)?;
        }
        Ok(())
    }

    fn keep(&mut self, record: &Record) -> Result<(), String> {
        self.rows += 1;
        self.spool.keep(record).map_err(no_room)
    }
}

/// Passing over such a message would give its turn to a neighbour.
fn check_role(message: &Value) -> Result<(), String> {
    if messages::has_unknown_role(message) {
        return Err("it has a `role` that is not known. Write user, assistant, tool or system".to_owned());
    }
    Ok(())
}

fn session_of(row: &mut ExportRow) -> Option<String> {
    let keys = ["sessionid", "conversationid", "threadid", "chatid", "session", "conversation"];
    keys.into_iter().find_map(|key| row.text(key))
}
