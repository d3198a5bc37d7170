//! A verdict with what it cost, in `RESULT.RESULT_JSON`.
//!
//! It is there for people who query the ledger. The program reads scores from their columns.

use af_model::judging::{JudgeMode, Judgement, Outcome, Scores, Unscored};
use serde::Serialize;

use crate::{FormatVersion, ToStored};

#[derive(Serialize)]
struct StoredJudgement<'a> {
    format_version: FormatVersion,
    #[serde(flatten)]
    outcome: StoredOutcome<'a>,
    usage: StoredUsage,
    cut_chars: usize,
    mode: JudgeMode,
}

#[derive(Serialize)]
#[serde(untagged)]
enum StoredOutcome<'a> {
    /// The scores have an object of their own, so that a metric can have any name. Version 1 has
    /// them beside the other keys.
    Scored {
        scores: &'a Scores,
        rationale: &'a str,
    },
    Unscored {
        unscored: Unscored,
        detail: &'a str,
    },
}

#[derive(Serialize)]
struct StoredUsage {
    calls: u64,
    prompt_tokens: u64,
    cached_tokens: u64,
    completion_tokens: u64,
    flex_calls: u64,
    cache_write_tokens: u64,
}

impl ToStored for Judgement {
    fn to_stored(&self) -> impl Serialize {
        StoredJudgement {
            format_version: FormatVersion,
            outcome: match &self.outcome {
                Outcome::Scored(verdict) => StoredOutcome::Scored {
                    scores: &verdict.scores,
                    rationale: &verdict.rationale,
                },
                Outcome::Unscored { reason, detail } => StoredOutcome::Unscored {
                    unscored: *reason,
                    detail,
                },
            },
            usage: StoredUsage {
                calls: self.usage.calls,
                prompt_tokens: self.usage.prompt_tokens,
                cached_tokens: self.usage.cached_tokens,
                completion_tokens: self.usage.completion_tokens,
                flex_calls: self.usage.flex_calls,
                cache_write_tokens: self.usage.cache_write_tokens,
            },
            cut_chars: self.cut_chars,
            mode: self.mode,
        }
    }
}
