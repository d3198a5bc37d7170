//! A judge that needs no model, for rehearsals. It counts words and numbers and understands nothing.

use std::collections::HashSet;
use std::sync::LazyLock;

use af_model::form::Scope;
use af_model::spend::Usage;
use af_model::text::pattern;
use af_model::verdict::{ACCURACY, Metric, Scale};
use async_trait::async_trait;
use regex::Regex;
use serde_json::{Value, json};

use crate::provider::{End, Failure, Provider, Reply, Request};

static BLOCK: LazyLock<Regex> = LazyLock::new(|| pattern(r"<([a-z_]+)>([^<]*)</"));
static NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"[1-9][0-9]*"));
const THANKS: [&str; 4] = ["obrigad", "valeu", "thank", "perfeito"];
const ANGER: [&str; 5] = ["absurdo", "reclamar", "ridiculous", "useless", "terrible"];

pub struct Mock;

#[async_trait]
impl Provider for Mock {
    async fn call(&self, request: &Request<'_>) -> Result<Reply, Failure> {
        let (form, conversation) = (request.form, request.user);
        let mut reply = verdict(conversation, form.metrics(), form.scope == Scope::Turn);
        if form.scope == Scope::Together {
            let entry = |((end, _), number): ((usize, &str), u32)| {
                let mut entry = verdict(&conversation[..end], &form.turn_metrics, true);
                entry["turn"] = number.into();
                entry
            };
            reply["turns"] = conversation
                .match_indices("</turn_to_judge>")
                .zip(1..)
                .map(entry)
                .collect();
        }
        Ok(Reply {
            text: reply.to_string(),
            end: End::Finished,
            usage: Usage {
                calls: 1,
                ..Usage::default()
            },
        })
    }
}

fn verdict(conversation: &str, metrics: &[Metric], only_the_last_reply: bool) -> Value {
    let texts = |tags: &[&str]| -> Vec<String> {
        let blocks = BLOCK
            .captures_iter(conversation)
            .filter(|block| tags.contains(&&block[1]));
        blocks.map(|block| block[2].to_lowercase()).collect()
    };
    let (known, replies) = (
        texts(&["customer", "tool_result", "retrieved_text"]).join(" "),
        texts(&["agent"]),
    );
    let judged = if only_the_last_reply {
        &replies[replies.len().saturating_sub(1)..]
    } else {
        &replies
    };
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
    let mut verdict = json!({"rationale": format!("Mock judge, not a real score: {reason}.")});
    for metric in metrics {
        let is_about_facts = metric.name == ACCURACY || metric.higher_is_worse;
        let goodness = if is_about_facts && !invents {
            1.0
        } else {
            quality
        };
        let score = metric.goodness(goodness);
        verdict[&*metric.name] = if metric.scale == Scale::Flag {
            score.round()
        } else {
            score
        }
        .into();
    }
    verdict
}
