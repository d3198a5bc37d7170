//! Takes the parts of a chat out of a row, under any of the names that people give them.

use af_model::text::fold_key;
use af_model::time::Time;
use chrono_tz::Tz;
use serde_json::{Map, Value, json};

use super::turns::ChatMessage;
use crate::file::error::RowError;
use crate::file::row::FileRow;
use crate::read::messages;
use crate::trace::Payload;

// These are the folded names that each part goes by. The first one that a row has counts.
const MESSAGES: [&str; 2] = ["messages", "conversations"];
const ROLE: [&str; 5] = ["role", "speaker", "sender", "author", "from"];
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

/// These fields of a row are copied into its chat's metadata, where the generic profile finds them.
const METADATA_FIELDS: [&str; 3] = ["agent_id", "intent", "channel"];
/// A message can have these keys too, and none of them can be the name of its session.
const NEVER_A_SESSION: [&str; 4] = ["", "toolcalls", "toolcallid", "refusal"];

/// Returns whether the row holds a whole chat.
pub fn is_whole_chat(row: &FileRow) -> bool {
    row.first_of(&MESSAGES).is_some()
}

/// Returns whether the row holds one message of a chat.
pub fn is_message(row: &FileRow) -> bool {
    row.first_of(&ROLE).is_some()
}

/// Returns whether a column of this folded name shows that its table holds chats.
pub fn is_telling_key(name: &str) -> bool {
    MESSAGES.contains(&name) || ROLE.contains(&name)
}

/// Takes the messages of a whole chat. If they were too large, one customer's message stands for
/// them, so that the chat is counted as a turn that was skipped.
pub(super) fn take_messages(row: &mut FileRow) -> Result<Vec<ChatMessage>, RowError> {
    let key = row.first_of(&MESSAGES);
    match key.map(|key| row.take_payload(key)).unwrap_or_default() {
        Payload::Json(Value::Array(messages)) => messages.into_iter().map(normalise).collect(),
        Payload::Json(Value::Null) => Ok(Vec::new()),
        Payload::Json(_) => Err(RowError::broken(
            r#"its `messages` is not a list like [{"role": "user", "content": "..."}]"#,
        )),
        Payload::TooLarge => Ok(vec![ChatMessage {
            json: json!({"role": "user"}),
            is_too_large: true,
        }]),
    }
}

/// Takes the message of a row that holds only one.
pub(super) fn take_message(row: &mut FileRow) -> Result<ChatMessage, RowError> {
    let Some(content_key) = row.first_of(&CONTENT) else {
        return Err(RowError::broken(
            "it has a `role` but no `content`. Put what was said under that name",
        ));
    };
    let role = row.first_of(&ROLE).and_then(|key| row.take_text(key));
    let mut json = json!({"name": row.take_text("name"), "role": role.unwrap_or_default()});
    let mut is_too_large = false;
    match row.take_payload(content_key) {
        Payload::Json(content) => json["content"] = content,
        Payload::TooLarge => is_too_large = true,
    }
    check_role(&json)?;
    Ok(ChatMessage { json, is_too_large })
}

/// Takes the session of a whole chat. If it has none, its own id serves.
pub(super) fn take_session_or_id(row: &mut FileRow) -> Option<String> {
    let mut keys = SESSION.into_iter().chain(["id"]);
    keys.find_map(|key| row.take_text(key))
}

/// Takes the session of a single message, after everything else has been taken. Returns `None` only
/// if nothing is left that could tell one chat from another.
pub(super) fn take_session(row: &mut FileRow) -> Result<Option<String>, RowError> {
    if let Some(key) = row.first_of(&SESSION) {
        return match row.take_text(key) {
            Some(session_id) => Ok(Some(session_id)),
            None => Err(RowError::broken(
                "its session id is empty. Give it on every row",
            )),
        };
    }
    if row.keys().all(|key| NEVER_A_SESSION.contains(&key)) {
        return Ok(None);
    }
    Err(RowError::broken(
        "it has no `session_id`. Give that name to the column that tells one chat from another",
    ))
}

pub(super) fn take_time(row: &mut FileRow, zone: Tz) -> Result<Option<Time>, RowError> {
    match row.first_of(&TIME) {
        Some(key) => row.take_time(key, zone),
        None => Ok(None),
    }
}

/// Takes the row's `metadata`, and adds the fields that belong with it.
pub(super) fn take_metadata(row: &mut FileRow) -> Payload {
    let mut fields = match row.take_metadata() {
        Payload::Json(Value::Object(fields)) => fields,
        Payload::Json(_) => Map::new(),
        Payload::TooLarge => return Payload::TooLarge,
    };
    for name in METADATA_FIELDS {
        if let Some(value) = row.take_text(&fold_key(name)) {
            fields.insert(name.to_owned(), value.into());
        }
    }
    Value::Object(fields).into()
}

/// Gives a message's role and content their usual keys.
fn normalise(mut json: Value) -> Result<ChatMessage, RowError> {
    if let Value::Object(fields) = &mut json {
        rename_first_of(fields, &ROLE, "role");
        rename_first_of(fields, &CONTENT, "content");
    }
    check_role(&json)?;
    Ok(ChatMessage {
        json,
        is_too_large: false,
    })
}

/// Moves the field to the end of the object. A chat's digest depends on the order of its keys.
fn rename_first_of(fields: &mut Map<String, Value>, folded_names: &[&str], new_key: &str) {
    let key_named = |name: &&str| fields.keys().find(|key| fold_key(key) == *name);
    if let Some(key) = folded_names.iter().find_map(key_named).cloned()
        && let Some(value) = fields.shift_remove(&key)
    {
        fields.insert(new_key.to_owned(), value);
    }
}

/// Refuses a message of an unknown role. Leaving it out would give its turn to a neighbour.
fn check_role(message: &Value) -> Result<(), RowError> {
    if messages::has_unknown_role(message) {
        return Err(RowError::broken(
            "it has a `role` that is not known. Write user, assistant, tool or system",
        ));
    }
    Ok(())
}
