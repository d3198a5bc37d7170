//! The digests from which a chat that names no session gets its id.
//!
//! Ledgers hold those ids, and the sample is drawn by them. So what goes into a digest is a stored
//! format, and does not follow the vocabulary.

use af_model::text::{digest, fold_key};
use af_model::time::Time;
use serde::{Serialize, Serializer};
use serde_json::Value;

/// This many hex digits keep the chats of any input apart.
const DIGITS: usize = 16;
/// A message is digested with the first of each of these keys renamed, and moved to its end.
const ROLE_KEYS: [&str; 5] = ["role", "speaker", "sender", "author", "from"];
const CONTENT_KEYS: [&str; 4] = ["content", "text", "message", "value"];

/// Returns the digest of a whole chat.
pub fn of_chat(session_id: Option<&str>, time: Option<Time>, messages: &[Value]) -> String {
    let messages: Vec<_> = messages.iter().map(Normalised).collect();
    // Writing JSON values into a text cannot fail.
    let text = serde_json::to_string(&(session_id, time, messages)).unwrap_or_default();
    digest(&[&text], DIGITS)
}

/// Returns the digest of a file that is one chat.
pub fn of_file(file_name: &str) -> String {
    digest(&[file_name], DIGITS)
}

/// A message as it is digested.
struct Normalised<'a>(&'a Value);

impl Serialize for Normalised<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Value::Object(object) = self.0 else {
            return self.0.serialize(serializer);
        };
        let mut fields: Vec<_> = object.iter().map(|(key, value)| (&**key, value)).collect();
        for (names, new_key) in [(&ROLE_KEYS[..], "role"), (&CONTENT_KEYS[..], "content")] {
            let is_named = |key: &str, name: &str| key == name || fold_key(key) == name;
            let position_of = |name: &&str| fields.iter().position(|(key, _)| is_named(key, name));
            if let Some(position) = names.iter().find_map(position_of) {
                let (_, value) = fields.remove(position);
                fields.push((new_key, value));
            }
        }
        serializer.collect_map(fields)
    }
}
