//! Names the pictures, recordings and files in a message. They are part of what was said, although
//! the judge cannot be shown them.

use std::borrow::Cow;
use std::sync::LazyLock;

use af_model::text::pattern;
use regex::{Captures, Regex};
use serde_json::Value;

/// This matches Langfuse's reference to an upload, or a data URL, and captures the kind of media.
static EMBEDDED_MEDIA: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"@@@langfuseMedia:type=([a-z]+)[^@]*@@@",
        r"|data:([a-z]+)/[A-Za-z0-9.+=;-]+;base64,[A-Za-z0-9+/=]*",
    ))
});

/// Returns a label such as `[image]` if this part of a message is media.
pub fn label(part: &Value) -> Option<String> {
    let part_type = part["type"].as_str().unwrap_or_default();
    for kind in ["image", "audio", "video", "file", "document"] {
        if part_type.contains(kind) {
            return Some(format!("[{kind}]"));
        }
    }
    let attachment_keys = ["inline_data", "inlineData", "file_data", "fileData"];
    let is_attachment = attachment_keys.iter().any(|key| part[key].is_object());
    is_attachment.then(|| "[file]".to_owned())
}

/// Replaces the media that is embedded in a text with labels.
pub fn replace_with_labels(text: &str) -> Cow<'_, str> {
    EMBEDDED_MEDIA.replace_all(text, |found: &Captures| {
        match found.get(1).or(found.get(2)).map(|kind| kind.as_str()) {
            Some(kind @ ("image" | "audio" | "video")) => format!("[{kind}]"),
            _ => "[file]".to_owned(),
        }
    })
}
