//! What the judge is asked for, and what became of asking.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

pub const JUDGE_SCORE: &str = "judgeScore";
pub const ACCURACY: &str = "accuracyScore";
pub const HALLUCINATION: &str = "alucinationScore";
pub const SATISFACTION: &str = "inferredCsiScore";
pub const RESOLUTION: &str = "resolution";
pub const PRECISION: &str = "conversationPrecision";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scale {
    /// Any number from 0 to 1.
    Score,
    /// 0 or 1.
    Flag,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Metric {
    pub name: &'static str,
    pub scale: Scale,
}

/// The turn's metrics, then the session's: the order of the ledger's columns and of the file's.
pub const METRICS: [Metric; 6] = [
    Metric { name: JUDGE_SCORE, scale: Scale::Score },
    Metric { name: ACCURACY, scale: Scale::Score },
    Metric { name: HALLUCINATION, scale: Scale::Score },
    Metric { name: SATISFACTION, scale: Scale::Score },
    Metric { name: RESOLUTION, scale: Scale::Flag },
    Metric { name: PRECISION, scale: Scale::Flag },
];

crate::spelled_enum! {
    /// What a verdict is about.
    pub enum Level {
        Turn = "TRACE",
        Session = "SESSION",
    }
}

impl Level {
    pub fn metrics(self) -> &'static [Metric] {
        match self {
            Self::Turn => &METRICS[..3],
            Self::Session => &METRICS[3..],
        }
    }

    /// The key of its rubric in a prompt file, and its name in the ledger.
    pub fn judge_name(self) -> &'static str {
        match self {
            Self::Turn => "trace_metrics",
            Self::Session => "session_metrics",
        }
    }

    /// The JSON Schema of a reply. It has no bounds, which strict modes refuse or ignore; the reader checks them.
    pub fn schema(self) -> Value {
        let mut properties = Map::from_iter([("rationale".to_owned(), json!({"type": "string"}))]);
        for metric in self.metrics() {
            let schema = match metric.scale {
                Scale::Score => json!({"type": "number"}),
                Scale::Flag => json!({"type": "integer", "enum": [0, 1]}),
            };
            properties.insert(metric.name.to_owned(), schema);
        }
        let required: Vec<_> = properties.keys().collect();
        json!({"type": "object", "required": required, "properties": properties, "additionalProperties": false})
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    #[serde(flatten)]
    pub scores: BTreeMap<String, f64>,
    pub rationale: String,
}

crate::spelled_enum! {
    /// Why the judge gave no usable verdict.
    pub enum Unscored {
        BadReply = "bad_reply",
        Truncated = "reply_truncated",
        TooLong = "context_overflow",
        Filtered = "content_filtered",
        CallFailed = "call_failed",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Outcome {
    Scored(Verdict),
    Unscored {
        #[serde(rename = "unscored")]
        reason: Unscored,
        detail: String,
    },
}

/// What the calls for one verdict used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    pub calls: u64,
    pub prompt_tokens: u64,
    pub cached_tokens: u64,
    pub completion_tokens: u64,
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.calls += other.calls;
        self.prompt_tokens += other.prompt_tokens;
        self.cached_tokens += other.cached_tokens;
        self.completion_tokens += other.completion_tokens;
    }
}

/// An outcome, with what it took to get it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Judgement {
    #[serde(flatten)]
    pub outcome: Outcome,
    pub usage: Usage,
    /// Characters of the conversation that the judge did not see.
    pub cut_chars: usize,
}

impl Judgement {
    pub fn verdict(self) -> Option<Verdict> {
        if let Outcome::Scored(verdict) = self.outcome { Some(verdict) } else { None }
    }
}
