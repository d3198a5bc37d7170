//! What supports a finding, in `FINDING.EVIDENCE_JSON`.

use af_model::analysis::history::{DimensionChange, ValueChange};
use af_model::analysis::{FindingEvidence, Measure, Quote};
use af_model::conversation::Dimension;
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
        /// Version 1 has none, and tested each night alone.
        span: Option<usize>,
        intent: Option<String>,
        metric: String,
        intents: Vec<StoredCause>,
        #[serde(default)]
        changes: Vec<StoredDimensionChange>,
    },
    JudgeModel(StoredValueChange),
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
pub(crate) struct StoredValueChange {
    from: String,
    to: String,
}

#[derive(Serialize, Deserialize)]
struct StoredDimensionChange {
    dimension: String,
    #[serde(flatten)]
    change: StoredValueChange,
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
                changes,
            } => Self::Regression {
                mean: regression.mean,
                usual: regression.usual,
                change: regression.change,
                threshold: regression.threshold,
                nights: regression.nights,
                span: Some(regression.span),
                intent: regression.intent,
                metric,
                intents: intents.into_iter().map(StoredCause::from).collect(),
                changes: changes
                    .into_iter()
                    .map(StoredDimensionChange::from)
                    .collect(),
            },
            Measure::JudgeModel(change) => Self::JudgeModel(change.into()),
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
                span,
                intent,
                metric,
                intents,
                changes,
            } => Self::Regression {
                regression: Regression {
                    mean,
                    usual,
                    change,
                    threshold,
                    nights,
                    span: span.unwrap_or(1),
                    intent,
                },
                metric,
                intents: intents.into_iter().map(Cause::from).collect(),
                changes: changes.into_iter().map(DimensionChange::from).collect(),
            },
            StoredMeasure::JudgeModel(change) => Self::JudgeModel(change.into()),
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

impl From<ValueChange> for StoredValueChange {
    fn from(change: ValueChange) -> Self {
        Self {
            from: change.from,
            to: change.to,
        }
    }
}

impl From<StoredValueChange> for ValueChange {
    fn from(stored: StoredValueChange) -> Self {
        Self {
            from: stored.from,
            to: stored.to,
        }
    }
}

impl From<DimensionChange> for StoredDimensionChange {
    fn from(found: DimensionChange) -> Self {
        Self {
            dimension: found.dimension.name().to_owned(),
            change: found.change.into(),
        }
    }
}

impl From<StoredDimensionChange> for DimensionChange {
    fn from(stored: StoredDimensionChange) -> Self {
        Self {
            dimension: Dimension::named(&stored.dimension),
            change: stored.change.into(),
        }
    }
}
