//! A judge that needs no model, for rehearsals. It counts words and numbers and understands nothing.

use std::collections::HashSet;
use std::sync::LazyLock;

use af_model::text::pattern;
use af_model::verdict::{Level, Usage};
use async_trait::async_trait;
use regex::Regex;
use serde_json::json;

use crate::provider::{End, Failure, Provider, Reply, Request};

static BLOCK: LazyLock<Regex> = LazyLock::new(|| pattern(r"<([a-z_]+)>([^<]*)</"));
static NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"[1-9][0-9]*"));
const THANKS: [&str; 4] = ["obrigad", "valeu", "thank", "perfeito"];
const ANGER: [&str; 5] = ["absurdo", "reclamar", "ridiculous", "useless", "terrible"];

pub struct Mock;

#[async_trait]
impl Provider for Mock {
    async fn call(&self, request: &Request<'_>) -> Result<Reply, Failure> {
        let texts = |tags: &[&str]| -> Vec<String> {
            let blocks = BLOCK.captures_iter(request.user).filter(|block| tags.contains(&&block[1]));
            blocks.map(|block| block[2].to_lowercase()).collect()
        };
        let (known, replies) =
            (texts(&["customer", "tool_result", "retrieved_text"]).join(" "), texts(&["agent"]));
        let judged =
            if request.level == Level::Turn { &replies[replies.len().saturating_sub(1)..] } else { &replies };
        let invents = judged
            .iter()
            .flat_map(|reply| NUMBER.find_iter(reply))
            .any(|number| !known.contains(number.as_str()));
        let repeats = replies.iter().collect::<HashSet<_>>().len() < replies.len();
        let customer = texts(&["customer"]).join(" ");
        let says = |words: &[&str]| words.iter().any(|word| customer.contains(word));

        let (quality, reason) = match (invents, repeats || says(&ANGER)) {
            (true, _) => (0.25, "a number in the reply is in no tool result"),
            (_, true) => (0.4, "the agent repeats itself, or the customer complains"),
            _ => (if says(&THANKS) { 1.0 } else { 0.8 }, "nothing stood out"),
        };
        let (rationale, good) = (format!("Mock judge, not a real score: {reason}."), u8::from(quality > 0.5));
        let verdict = match request.level {
            Level::Turn => json!({
                "rationale": rationale,
                "judgeScore": quality,
                "accuracyScore": if invents { 0.25 } else { 1.0 },
                "alucinationScore": if invents { 0.75 } else { 0.0 },
            }),
            Level::Session => {
                json!({"rationale": rationale, "inferredCsiScore": quality, "resolution": good, "conversationPrecision": good})
            }
        };
        Ok(Reply {
            text: verdict.to_string(),
            end: End::Finished,
            usage: Usage { calls: 1, ..Usage::default() },
        })
    }
}
