//! Finds an error's own message and codes in a JSON body.
//!
//! Services nest these in many ways, and a gateway wraps the error of the service behind it. But
//! they use few names for them, and other names for whatever they quote from the request.

use af_model::text::fold_key;
use serde_json::Value;

/// The keys of a message, or of a further error that holds one. All keys here are folded.
const MESSAGE_KEYS: &[&str] = &[
    "error",
    "errors",
    "message",
    "errormessage",
    "errormsg",
    "msg",
    "statusmsg",
    "detail",
    "title",
    "raw",
];
/// The keys of objects that hold more of the error.
const CONTAINER_KEYS: &[&str] = &[
    "details",
    "metadata",
    "innererror",
    "violations",
    "baseresp",
    "choices",
    "chatresponse",
];
/// The keys of a code, which can be a name or an HTTP status.
const CODE_KEYS: &[&str] = &[
    "code",
    "type",
    "status",
    "statuscode",
    "reason",
    "errorcode",
    "errortype",
    "quotaid",
    "limitsource",
    "finishreason",
];
/// The keys under which an error names the part of the request that it rejects.
const PARAMETER_KEYS: &[&str] = &["param", "loc"];
/// A moderation's error quotes the prompt under this key, so the key itself is its code.
const FLAGGED_KEY: &str = "flaggedinput";

/// What an error says of itself.
#[derive(Default)]
pub struct ErrorFields {
    pub messages: Vec<String>,
    /// The codes that are names, in lower case.
    pub codes: Vec<String>,
    /// The first code that is an HTTP status of failure.
    pub status: Option<u16>,
    pub parameters: Vec<String>,
}

impl ErrorFields {
    pub fn read(body: &Value) -> Self {
        let mut fields = Self::default();
        fields.add_message(body);
        fields
    }

    fn add_message(&mut self, value: &Value) {
        match value {
            Value::String(text) => match serde_json::from_str(text) {
                Ok(relayed @ (Value::Object(_) | Value::Array(_))) => self.add_message(&relayed),
                _ => self.messages.push(text.clone()),
            },
            Value::Array(items) => items.iter().for_each(|item| self.add_message(item)),
            Value::Object(entries) => {
                for (key, value) in entries {
                    self.add_entry(&fold_key(key), value);
                }
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }

    fn add_entry(&mut self, key: &str, value: &Value) {
        if MESSAGE_KEYS.contains(&key) || (CONTAINER_KEYS.contains(&key) && !value.is_string()) {
            self.add_message(value);
        } else if CODE_KEYS.contains(&key) {
            self.add_code(value);
        } else if PARAMETER_KEYS.contains(&key) && !value.is_null() {
            self.parameters.push(value.to_string());
        } else if key == FLAGGED_KEY {
            self.codes.push("flagged_input".to_owned());
        }
    }

    fn add_code(&mut self, value: &Value) {
        let code = match value {
            Value::String(text) => text.to_lowercase(),
            Value::Number(number) => number.to_string(),
            _ => return,
        };
        match code.parse() {
            Ok(status @ 400..=599) => {
                self.status.get_or_insert(status);
            }
            Ok(_) => {}
            Err(_) => self.codes.push(code),
        }
    }
}
