//! What supports a finding, in `FINDING.EVIDENCE_JSON`.

use af_model::analysis::{FindingEvidence, Measure, Quote};
use af_model::stats::regression::{Cause, Regression};
use serde::{Deserialize, Serialize};

use crate::{FormatVersion, FromStored, ToStored};

#[derive(Serialize, Deserialize)]
pub struct StoredFindingEvidence {
    #[serde(default)]
    format_version: FormatVersion,
    #[serde(flatten)]
    measure: Option<StoredMeasure>,
    #[serde(flatten)]
    quote: Option<StoredQuote>,
}

/// The variants are told apart by their keys.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum StoredMeasure {
    Regression {
        mean: f64,
        usual: f64,
        change: f64,
        threshold: f64,
        nights: usize,
        metric: String,
        intents: Vec<StoredCause>,
    },
    Volume {
        sessions: u64,
        least: u64,
        most: u64,
        nights: usize,
    },
    Unanswered {
        unanswered_turns: u64,
        turns: u64,
    },
    Hallucination {
        #[serde(rename = "alucinationScore")]
        score: f64,
    },
    Unresolved {
        #[serde(rename = "inferredCsiScore")]
        satisfaction: f64,
    },
    Ungrounded {
        values: String,
    },
    Loop {
        intent_streak: u64,
    },
}

#[derive(Serialize, Deserialize)]
struct StoredCause {
    intent: String,
    mean: f64,
    usual: Option<f64>,
    share: f64,
}

#[derive(Serialize, Deserialize)]
struct StoredQuote {
    trace_id: String,
    session_id: String,
    customer: String,
    agent: Option<String>,
    rationale: Option<String>,
}

impl ToStored for FindingEvidence {
    fn to_stored(&self) -> impl Serialize {
        StoredFindingEvidence {
            format_version: FormatVersion,
            measure: self.measure.clone().map(StoredMeasure::from),
            quote: self.quote.clone().map(|quote| StoredQuote {
                trace_id: quote.trace_id,
                session_id: quote.session_id,
                customer: quote.customer,
                agent: quote.agent,
                rationale: quote.rationale,
            }),
        }
    }
}

impl FromStored for FindingEvidence {
    type Stored = StoredFindingEvidence;

    fn from_stored(stored: StoredFindingEvidence) -> Option<Self> {
        Some(Self {
            measure: stored.measure.map(Measure::from),
            quote: stored.quote.map(|quote| Quote {
                trace_id: quote.trace_id,
                session_id: quote.session_id,
                customer: quote.customer,
                agent: quote.agent,
                rationale: quote.rationale,
            }),
        })
    }
}

impl From<Measure> for StoredMeasure {
    fn from(measure: Measure) -> Self {
        match measure {
            Measure::Regression {
                regression,
                metric,
                intents,
            } => Self::Regression {
                mean: regression.mean,
                usual: regression.usual,
                change: regression.change,
                threshold: regression.threshold,
                nights: regression.nights,
                metric,
                intents: intents.into_iter().map(StoredCause::from).collect(),
            },
            Measure::Volume {
                sessions,
                least,
                most,
                nights,
            } => Self::Volume {
                sessions,
                least,
                most,
                nights,
            },
            Measure::Unanswered {
                unanswered_turns,
                turns,
            } => Self::Unanswered {
                unanswered_turns,
                turns,
            },
            Measure::Hallucination { score } => Self::Hallucination { score },
            Measure::Unresolved { satisfaction } => Self::Unresolved { satisfaction },
            Measure::Ungrounded { values } => Self::Ungrounded { values },
            Measure::Loop { intent_streak } => Self::Loop { intent_streak },
        }
    }
}

impl From<StoredMeasure> for Measure {
    fn from(stored: StoredMeasure) -> Self {
        match stored {
            StoredMeasure::Regression {
                mean,
                usual,
                change,
                threshold,
                nights,
                metric,
                intents,
            } => Self::Regression {
                regression: Regression {
                    mean,
                    usual,
                    change,
                    threshold,
                    nights,
                },
                metric,
                intents: intents.into_iter().map(Cause::from).collect(),
            },
            StoredMeasure::Volume {
                sessions,
                least,
                most,
                nights,
            } => Self::Volume {
                sessions,
                least,
                most,
                nights,
            },
            StoredMeasure::Unanswered {
                unanswered_turns,
                turns,
            } => Self::Unanswered {
                unanswered_turns,
                turns,
            },
            StoredMeasure::Hallucination { score } => Self::Hallucination { score },
            StoredMeasure::Unresolved { satisfaction } => Self::Unresolved { satisfaction },
            StoredMeasure::Ungrounded { values } => Self::Ungrounded { values },
            StoredMeasure::Loop { intent_streak } => Self::Loop { intent_streak },
        }
    }
}

impl From<Cause> for StoredCause {
    fn from(cause: Cause) -> Self {
        Self {
            intent: cause.intent,
            mean: cause.mean,
            usual: cause.usual,
            share: cause.share,
        }
    }
}

impl From<StoredCause> for Cause {
    fn from(stored: StoredCause) -> Self {
        Self {
            intent: stored.intent,
            mean: stored.mean,
            usual: stored.usual,
            share: stored.share,
        }
    }
}
