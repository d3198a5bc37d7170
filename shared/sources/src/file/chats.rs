//! Makes traces out of chats, whether they come whole or one message to a row.

use std::collections::{HashMap, HashSet};

use af_langfuse::{ExportRow, LARGEST_ROW, LARGEST_TRACE, Trace, too_large, weight};
use af_model::text::{digest, fold_key};
use af_model::window::Time;
use chrono_tz::Tz;
use serde_json::{Value, json};

use super::spool::{Place, Record, Spool, no_room};
use crate::read::messages;

// The names that each thing goes by, folded. The first that is there counts.
pub const MESSAGES: [&str; 2] = ["messages", "conversations"];
pub const ROLE: [&str; 5] = ["role", "speaker", "sender", "author", "from"];
const CONTENT: [&str; 4] = ["content", "text", "message", "value"];
const SESSION: [&str; 6] = [
    "sessionid",
    "conversationid",
    "threadid",
    "chatid",
    "session",
    "conversation",
];
const TIME: [&str; 5] = ["timestamp", "createdat", "starttime", "datetime", "date"];
/// What else a message can have that is sure not to name its session.
const ASIDES: [&str; 3] = ["toolcalls", "toolcallid", "refusal"];

type TimedPlace = (Option<Time>, Place);

/// Ids come from what a chat holds and not from where it stands, so they outlast a change elsewhere in the files.
pub struct Chats {
    /// For a time that names none.
    zone: Tz,
    /// A chat with no time belongs to whichever window is asked for.
    default_time: Time,
    /// Messages that came one to a row, by session, with what the first row says of the chat.
    loose: HashMap<String, (Value, Vec<TimedPlace>)>,
    turns_by_session: HashMap<String, u64>,
    /// Digests of the whole chats that name their session, and how often each of the others has come.
    seen: HashSet<String>,
    nameless: HashMap<String, u64>,
}

impl Chats {
    pub fn new(zone: Tz, default_time: Time) -> Self {
        let (loose, turns_by_session, seen, nameless) = Default::default();
        Self {
            zone,
            default_time,
            loose,
            turns_by_session,
            seen,
            nameless,
        }
    }

    pub fn add_whole(&mut self, mut row: ExportRow, spool: &mut Spool) -> Result<(), String> {
        let messages = match row
            .first_of(&MESSAGES)
            .map(|key| row.take(key))
            .unwrap_or_default()
        {
            Value::Array(messages) => messages
                .into_iter()
                .map(respelled)
                .collect::<Result<_, _>>()?,
            Value::Null => Vec::new(),
            cut if cut == too_large() => vec![json!({"role": "user", "content": cut})],
            _ => {
                return Err(
                    r#"its `messages` is not a list like [{"role": "user", "content": "..."}]"#
                        .to_owned(),
                );
            }
        };
        let (named, time) = (
            SESSION
                .into_iter()
                .chain(["id"])
                .find_map(|key| row.text(key)),
            self.time(&mut row)?,
        );
        let content = digest(&[&json!([named, time, messages]).to_string()], 16);
        let session_id = match named {
            Some(_) if !self.seen.insert(content.clone()) => return Ok(()),
            Some(named) => named,
            // Two customers can say the very same.
            None => format!("chat-{content}-{}", next(&mut self.nameless, &content)),
        };
        self.add_turns(
            &session_id,
            time,
            &repeatable(metadata(&mut row), messages.len()),
            &messages,
            spool,
        )
    }

    /// Where no row names a session, the file is one.
    pub fn add_message(
        &mut self,
        mut row: ExportRow,
        file: &str,
        spool: &mut Spool,
    ) -> Result<(), String> {
        let said = row
            .first_of(&CONTENT)
            .ok_or("it has a `role` but no `content`. Put what was said under that name")?;
        let role = row
            .first_of(&ROLE)
            .and_then(|key| row.text(key))
            .unwrap_or_default();
        let message =
            respelled(json!({"role": role, "name": row.text("name"), "content": row.take(said)}))?;
        let (time, metadata) = (self.time(&mut row)?, metadata(&mut row));
        let session_id =
            match row.first_of(&SESSION) {
                Some(key) => row.text(key).ok_or("its session id is empty. Give it on every row")?,
                None if row.keys().all(|key| key.is_empty() || ASIDES.contains(&key)) => {
                    format!("chat-{}", digest(&[file], 16))
                }
                None => return Err(
                    "it has no `session_id`. Give that name to the column that tells one chat from another"
                        .to_owned(),
                ),
            };
        let place = spool.put(&message).map_err(no_room)?;
        self.loose
            .entry(session_id)
            .or_insert((metadata, Vec::new()))
            .1
            .push((time, place));
        Ok(())
    }

    pub fn finish(&mut self, spool: &mut Spool) -> Result<(), String> {
        for (session_id, (metadata, mut places)) in std::mem::take(&mut self.loose) {
            if places.iter().all(|(time, _)| time.is_some()) {
                // In a file that has the newest first, those that share a time are backwards too.
                if places.first().map(|(time, _)| time) > places.last().map(|(time, _)| time) {
                    places.reverse();
                }
                places.sort_by_key(|(time, _)| *time);
            }
            let metadata = repeatable(metadata, places.len());
            let began = places.iter().find_map(|(time, _)| *time);
            // One session id can cover a whole file, so only a turn of it is held.
            let (mut messages, mut held) = (Vec::new(), 0);
            for (_, place) in places {
                let (mut message, weight) = spool.get(place).map_err(no_room)?;
                if messages::ends_turn(&messages, &message) {
                    self.add_turns(
                        &session_id,
                        began,
                        &metadata,
                        &std::mem::take(&mut messages),
                        spool,
                    )?;
                    held = 0;
                }
                held += weight;
                if held > LARGEST_ROW {
                    message["content"] = too_large().into();
                }
                messages.push(message);
            }
            self.add_turns(&session_id, began, &metadata, &messages, spool)?;
        }
        Ok(())
    }

    fn time(&self, row: &mut ExportRow) -> Result<Option<Time>, String> {
        row.first_of(&TIME)
            .map_or(Ok(None), |key| row.time(key, self.zone))
    }

    /// A trace for each time that the customer spoke.
    fn add_turns(
        &mut self,
        session_id: &str,
        began: Option<Time>,
        metadata: &Value,
        messages: &[Value],
        spool: &mut Spool,
    ) -> Result<(), String> {
        for (said, following) in messages::turns(messages) {
            let trace = Trace {
                id: format!(
                    "{session_id}-{:04}",
                    next(&mut self.turns_by_session, session_id)
                ),
                at: began.unwrap_or(self.default_time),
                session_id: Some(session_id.to_owned()),
                input: said.into(),
                output: following.into(),
                metadata: metadata.clone(),
                ..Trace::default()
            };
            spool.keep(&Record::Trace(trace)).map_err(no_room)?;
        }
        Ok(())
    }
}

fn next(counts: &mut HashMap<String, u64>, key: &str) -> u64 {
    *counts
        .entry(key.to_owned())
        .and_modify(|count| *count += 1)
        .or_insert(1)
}

fn metadata(row: &mut ExportRow) -> Value {
    let mut metadata = match row.metadata() {
        cut if cut == too_large() => return cut,
        fields @ Value::Object(_) => fields,
        _ => json!({}),
    };
    for (key, known) in [
        ("agentid", "agent_id"),
        ("intent", "intent"),
        ("channel", "channel"),
    ] {
        row.text(key)
            .into_iter()
            .for_each(|value| metadata[known] = value.into());
    }
    metadata
}

/// Each turn gets a copy of its chat's metadata, so a small row could otherwise fill the disk.
fn repeatable(metadata: Value, messages: usize) -> Value {
    if weight(metadata.to_string().as_bytes()) * messages > LARGEST_TRACE {
        too_large().into()
    } else {
        metadata
    }
}

/// The message with a `role` and a `content`. Passing over one of an unknown role would give its turn to a neighbour.
fn respelled(mut message: Value) -> Result<Value, String> {
    if let Some(fields) = message.as_object_mut() {
        for names in [&ROLE[..], &CONTENT] {
            let key = names
                .iter()
                .find_map(|name| fields.keys().find(|key| fold_key(key) == *name))
                .cloned();
            let value = key.and_then(|key| fields.shift_remove(&key));
            fields.extend(value.map(|value| (names[0].to_owned(), value)));
        }
    }
    if messages::has_unknown_role(&message) {
        return Err(
            "it has a `role` that is not known. Write user, assistant, tool or system".to_owned(),
        );
    }
    Ok(message)
}
