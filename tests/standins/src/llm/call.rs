//! A request as the stand-in received it, in any of its wire formats.

use std::collections::BTreeMap;

use serde_json::Value;

use super::Format;

/// The keys with which a block of text marks itself for the cache.
const MARK_KEYS: [&str; 2] = ["cache_control", "prompt_cache_breakpoint"];

#[derive(Clone, Debug)]
pub struct Call {
    /// Calls are counted from 1, and the count is never reset.
    pub number: usize,
    pub format: Format,
    pub path: String,
    /// The headers' names are in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Value,
}

/// A part of a message.
#[derive(Clone, Copy, Debug)]
pub struct Block<'a> {
    pub text: &'a str,
    /// Whether the prompt is to be cached up to the end of this block.
    pub is_marked: bool,
}

impl Call {
    /// Returns a header's value, which is empty if there is none.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    /// Returns the system (or developer) message, which is empty if there is none.
    pub fn system(&self) -> &str {
        self.system_blocks().first().map_or("", |block| block.text)
    }

    /// Returns the text of the user's messages.
    pub fn user(&self) -> String {
        let blocks = self.blocks_of(&["user"]);
        blocks.iter().map(|block| block.text).collect()
    }

    /// Returns the blocks of the whole prompt, in order.
    pub fn blocks(&self) -> Vec<Block<'_>> {
        [self.system_blocks(), self.blocks_of(&["user"])].concat()
    }

    /// Says whether a whole session is being judged, rather than a turn.
    pub fn is_session(&self) -> bool {
        self.system().contains("inferredCsiScore")
    }

    /// Says whether bad verdicts are being grouped into problems.
    pub fn is_grouping(&self) -> bool {
        self.user().starts_with("<known_problems>")
    }

    /// Returns the text of the turn that is being judged alone, without its own tags.
    pub fn judged_turn(&self) -> Option<String> {
        let user = self.user();
        let (conversation, _) = user.split_once("</turn>\n</conversation>\n<turn_to_judge>")?;
        let (_, last_turn) = conversation.rsplit_once("<turn")?;
        Some(last_turn.split_once('\n')?.1.to_owned())
    }

    /// Counts the turns that are to be scored together.
    pub fn numbered_turns(&self) -> usize {
        self.user().matches("<turn_to_judge number=").count()
    }

    /// Returns the limit on the reply's tokens.
    pub fn max_tokens(&self) -> Option<u64> {
        let names = ["max_tokens", "max_completion_tokens", "maxTokens"];
        let mut limits = names.into_iter().map(|name| &self.parameters()[name]);
        limits.find_map(Value::as_u64)
    }

    /// Returns the temperature, if one was sent.
    pub fn temperature(&self) -> Option<f64> {
        self.parameters()["temperature"].as_f64()
    }

    /// Returns the JSON Schema that the reply must follow, if one was sent.
    pub fn schema(&self) -> Option<Value> {
        let path = match self.format {
            Format::OpenAi => "/response_format/json_schema/schema",
            Format::Anthropic => "/output_config/format/schema",
            Format::Bedrock => "/outputConfig/textFormat/structure/jsonSchema/schema",
            Format::Oci => "/chatRequest/responseFormat/jsonSchema/schema",
        };
        let schema = self.body.pointer(path)?;
        if self.format == Format::Bedrock {
            return serde_json::from_str(schema.as_str()?).ok();
        }
        Some(schema.clone())
    }

    /// Says whether the call asks for the flex tier.
    pub fn is_flex(&self) -> bool {
        self.body["service_tier"] == "flex" || self.body["serviceTier"]["type"] == "flex"
    }

    /// Returns the object that holds the messages.
    pub(super) fn chat(&self) -> &Value {
        match self.format {
            Format::Oci => &self.body["chatRequest"],
            Format::OpenAi | Format::Anthropic | Format::Bedrock => &self.body,
        }
    }

    fn parameters(&self) -> &Value {
        match self.format {
            Format::Bedrock => &self.body["inferenceConfig"],
            Format::OpenAi | Format::Anthropic | Format::Oci => self.chat(),
        }
    }

    fn system_blocks(&self) -> Vec<Block<'_>> {
        match self.format {
            Format::Anthropic | Format::Bedrock => blocks_in(&self.body["system"]),
            Format::OpenAi | Format::Oci => self.blocks_of(&["system", "developer"]),
        }
    }

    fn blocks_of(&self, roles: &[&str]) -> Vec<Block<'_>> {
        let mut blocks = Vec::new();
        for message in self.chat()["messages"].as_array().into_iter().flatten() {
            let role = message["role"].as_str().unwrap_or_default();
            if roles.iter().any(|known| known.eq_ignore_ascii_case(role)) {
                blocks.extend(blocks_in(&message["content"]));
            }
        }
        blocks
    }
}

/// Returns the blocks of a message's content, which is one text or a list of parts.
fn blocks_in(content: &Value) -> Vec<Block<'_>> {
    if let Some(text) = content.as_str() {
        let is_marked = false;
        return vec![Block { text, is_marked }];
    }
    let mut blocks: Vec<Block> = Vec::new();
    for part in content.as_array().into_iter().flatten() {
        if let Some(text) = part["text"].as_str() {
            let is_marked = MARK_KEYS.iter().any(|key| part[key].is_object());
            blocks.push(Block { text, is_marked });
        } else if part["cachePoint"].is_object()
            && let Some(previous) = blocks.last_mut()
        {
            previous.is_marked = true;
        }
    }
    blocks
}
