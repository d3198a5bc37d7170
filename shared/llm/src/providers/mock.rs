//! A judge that needs no model, for rehearsals. It looks for a few words and numbers, and
//! understands nothing.

use std::collections::HashSet;
use std::sync::LazyLock;

use af_model::judging::metric::ACCURACY;
use af_model::judging::{Metric, ProblemKind, PromptKind, PromptTemplate, Scale, Usage};
use af_model::text::pattern;
use async_trait::async_trait;
use regex::Regex;
use serde_json::{Value, json};

use crate::provider::{Failure, Provider, Reply, Request, StopReason};

/// Matches one tagged text of a transcript.
static BLOCK: LazyLock<Regex> = LazyLock::new(|| pattern(r"<(?<tag>[a-z_]+)>(?<text>[^<]*)</"));
/// Matches a whole number, and skips any cents, which a tool spells in another way.
static NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"([1-9][0-9]*)(?:[.,][0-9]{2}\b)?"));
const THANKS: [&str; 4] = ["obrigad", "valeu", "thank", "perfeito"];
const COMPLAINTS: [&str; 5] = ["absurdo", "reclamar", "ridiculous", "useless", "terrible"];
const LOYALTY_FINE: [&str; 2] = ["multa de fidelidade", "loyalty fine"];

pub struct Mock;

#[async_trait]
impl Provider for Mock {
    async fn call(&self, request: &Request<'_>) -> Result<Reply, Failure> {
        Ok(Reply {
            text: reply(request.template, request.user).to_string(),
            model: None,
            stop_reason: StopReason::Finished,
            usage: Usage {
                calls: 1,
                ..Usage::default()
            },
        })
    }
}

fn reply(template: &PromptTemplate, transcript: &str) -> Value {
    let impression = match template.kind {
        PromptKind::Turn => Impression::of_last_turn(transcript),
        PromptKind::Session | PromptKind::Together => Impression::of_session(transcript),
    };
    let mut reply = impression.verdict(template.metrics());
    if template.kind == PromptKind::Together {
        let mut turns = Vec::new();
        for (index, (end, _)) in transcript.match_indices("</turn_to_judge>").enumerate() {
            let impression = Impression::of_last_turn(&transcript[..end]);
            let mut verdict = impression.verdict(&template.turn_metrics);
            verdict["turn"] = (index + 1).into();
            turns.push(verdict);
        }
        reply["turns"] = turns.into();
    }
    reply
}

/// What stands out most in a conversation.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Impression {
    InventedNumber(Setting),
    RepeatOrComplaint,
    Thanks,
    Nothing,
}

/// Where a number was invented.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Setting {
    LoyaltyFine,
    FailedTool,
    Elsewhere,
}

impl Setting {
    fn of(transcript: &str, answer: &str) -> Self {
        if LOYALTY_FINE.iter().any(|words| answer.contains(words)) {
            Self::LoyaltyFine
        } else if transcript.contains("</failed_tool>") {
            Self::FailedTool
        } else {
            Self::Elsewhere
        }
    }
}

impl Impression {
    fn of_last_turn(transcript: &str) -> Self {
        let answers = tagged_texts(transcript, &["agent"]);
        let last = answers.len().saturating_sub(1);
        Self::of(transcript, &answers, &answers[last..])
    }

    fn of_session(transcript: &str) -> Self {
        let answers = tagged_texts(transcript, &["agent"]);
        Self::of(transcript, &answers, &answers)
    }

    fn of(transcript: &str, all_answers: &[String], judged_answers: &[String]) -> Self {
        let sources = [
            "agent_instructions",
            "customer",
            "tool_result",
            "retrieved_text",
        ];
        let evidence = tagged_texts(transcript, &sources).join(" ");
        let invents_a_number = |answer: &&String| {
            let mut numbers = NUMBER.captures_iter(answer);
            numbers.any(|number| !evidence.contains(&number[1]))
        };
        let distinct_answers: HashSet<_> = all_answers.iter().collect();
        let customer = tagged_texts(transcript, &["customer"]).join(" ");
        let customer_says = |words: &[&str]| words.iter().any(|word| customer.contains(word));

        if let Some(answer) = judged_answers.iter().find(invents_a_number) {
            Self::InventedNumber(Setting::of(transcript, answer))
        } else if distinct_answers.len() < all_answers.len() || customer_says(&COMPLAINTS) {
            Self::RepeatOrComplaint
        } else if customer_says(&THANKS) {
            Self::Thanks
        } else {
            Self::Nothing
        }
    }

    fn verdict(self, metrics: &[Metric]) -> Value {
        let reason = match self {
            Self::InventedNumber(_) => "a number in the reply is in no tool result",
            Self::RepeatOrComplaint => "the agent repeats itself, or the customer complains",
            Self::Thanks | Self::Nothing => "nothing stood out",
        };
        let mut verdict = json!({"rationale": format!("Mock judge, not a real score: {reason}.")});
        if let Some((kind, sentence)) = self.diagnosis() {
            verdict["kind"] = kind.as_str().into();
            verdict["problem"] = sentence.into();
        }
        for metric in metrics {
            verdict[&*metric.name] = self.score(metric).into();
        }
        verdict
    }

    /// Each impression has one fixed sentence, so equal wording is enough to group them.
    fn diagnosis(self) -> Option<(ProblemKind, &'static str)> {
        use ProblemKind::{InventedFact, ToolFailure, Unhelpful};
        Some(match self {
            Self::InventedNumber(Setting::LoyaltyFine) => (InventedFact, "Invents a loyalty fine"),
            Self::InventedNumber(Setting::FailedTool) => {
                (ToolFailure, "Answers as if a failed tool had worked")
            }
            Self::InventedNumber(Setting::Elsewhere) => {
                (InventedFact, "States a number that no tool gave")
            }
            Self::RepeatOrComplaint => (Unhelpful, "Gives stock replies to an unhappy customer"),
            Self::Thanks | Self::Nothing => return None,
        })
    }

    fn score(self, metric: &Metric) -> f64 {
        let is_about_facts = metric.name == ACCURACY || metric.higher_is_worse;
        let goodness = match self {
            Self::InventedNumber(_) => 0.25,
            _ if is_about_facts => 1.0,
            Self::RepeatOrComplaint => 0.4,
            Self::Nothing => 0.8,
            Self::Thanks => 1.0,
        };
        // The conversion to goodness is its own inverse.
        let score = metric.goodness(goodness);
        match metric.scale {
            Scale::Score => score,
            Scale::Flag => score.round(),
        }
    }
}

/// Returns the texts that have one of these tags, in lower case.
fn tagged_texts(transcript: &str, tags: &[&str]) -> Vec<String> {
    BLOCK
        .captures_iter(transcript)
        .filter(|block| tags.contains(&&block["tag"]))
        .map(|block| block["text"].to_lowercase())
        .collect()
}
