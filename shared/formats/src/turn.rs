//! A masked turn, in `ITEM.RAW_JSON` and in the handoff's batches. Its instructions are stored
//! apart, once for all the turns that share them.

use std::borrow::Cow;
use std::collections::BTreeMap;

use af_model::conversation::{
    Answer, Dimension, DimensionValues, Evidence, EvidenceKind, NoAnswer, Turn,
};
use af_model::time::Time;
use serde::{Deserialize, Serialize};

use crate::{FormatVersion, FromStored, ToStored};

#[derive(Serialize, Deserialize)]
pub struct StoredTurn<'a> {
    #[serde(default)]
    format_version: FormatVersion,
    trace_id: Cow<'a, str>,
    session_id: Cow<'a, str>,
    at: Time,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    time_is_unknown: bool,
    environment: Option<Cow<'a, str>>,
    message_id: Option<Cow<'a, str>>,
    channel: Option<Cow<'a, str>>,
    intent: Option<Cow<'a, str>>,
    /// Every dimension but the two above, by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    other_dimensions: BTreeMap<Cow<'a, str>, Cow<'a, str>>,
    identity: Cow<'a, BTreeMap<String, String>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    earlier: Vec<StoredTurn<'a>>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    continues: bool,
    user: Cow<'a, str>,
    answer: StoredAnswer<'a>,
    evidence: Vec<StoredEvidence<'a>>,
    input_chars: u64,
    prompt_size: u64,
    intent_streak: u64,
    repeated: bool,
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    ungrounded: Cow<'a, [String]>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredAnswer<'a> {
    Delivered(Cow<'a, str>),
    Missing(NoAnswer),
}

#[derive(Serialize, Deserialize)]
struct StoredEvidence<'a> {
    kind: EvidenceKind,
    name: Cow<'a, str>,
    #[serde(default, skip_serializing_if = "str::is_empty")]
    arguments: Cow<'a, str>,
    text: Cow<'a, str>,
}

impl ToStored for Turn {
    fn to_stored(&self) -> impl Serialize {
        StoredTurn::from(self)
    }
}

impl<'a> From<&'a Turn> for StoredTurn<'a> {
    fn from(turn: &'a Turn) -> Self {
        let mut dimensions: BTreeMap<_, _> = turn
            .dimensions
            .iter()
            .map(|(dimension, value)| (Cow::from(dimension.name()), Cow::from(value)))
            .collect();
        Self {
            format_version: FormatVersion,
            trace_id: Cow::from(&turn.trace_id),
            session_id: Cow::from(&turn.session_id),
            at: turn.at,
            time_is_unknown: !turn.time_is_known,
            earlier: turn.earlier.iter().map(Self::from).collect(),
            continues: turn.continues,
            environment: turn.environment.as_ref().map(Cow::from),
            message_id: turn.message_id.as_ref().map(Cow::from),
            channel: dimensions.remove(Dimension::CHANNEL.name()),
            intent: dimensions.remove(Dimension::INTENT.name()),
            other_dimensions: dimensions,
            identity: Cow::Borrowed(&turn.identity),
            user: Cow::from(&turn.user),
            answer: match &turn.answer {
                Answer::Delivered(text) => StoredAnswer::Delivered(text.into()),
                Answer::Missing(reason) => StoredAnswer::Missing(*reason),
            },
            evidence: turn.evidence.iter().map(StoredEvidence::from).collect(),
            input_chars: turn.input_chars,
            prompt_size: turn.prompt_size,
            intent_streak: turn.intent_streak,
            repeated: turn.repeated,
            ungrounded: Cow::from(&turn.ungrounded),
        }
    }
}

impl FromStored for Turn {
    type Stored = StoredTurn<'static>;

    fn from_stored(stored: Self::Stored) -> Option<Self> {
        let mut dimensions: DimensionValues = stored
            .other_dimensions
            .into_iter()
            .map(|(name, value)| (Dimension::named(&name), value.into_owned()))
            .collect();
        dimensions.set(Dimension::CHANNEL, stored.channel.map(Cow::into_owned));
        dimensions.set(Dimension::INTENT, stored.intent.map(Cow::into_owned));
        let earlier = stored.earlier.into_iter().map(Self::from_stored);
        Some(Self {
            trace_id: stored.trace_id.into_owned(),
            session_id: stored.session_id.into_owned(),
            at: stored.at,
            time_is_known: !stored.time_is_unknown,
            instructions: None,
            earlier: earlier.collect::<Option<_>>()?,
            continues: stored.continues,
            environment: stored.environment.map(Cow::into_owned),
            message_id: stored.message_id.map(Cow::into_owned),
            dimensions,
            identity: stored.identity.into_owned(),
            user: stored.user.into_owned(),
            answer: match stored.answer {
                StoredAnswer::Delivered(text) => Answer::Delivered(text.into_owned()),
                StoredAnswer::Missing(reason) => Answer::Missing(reason),
            },
            evidence: stored.evidence.into_iter().map(Evidence::from).collect(),
            input_chars: stored.input_chars,
            prompt_size: stored.prompt_size,
            intent_streak: stored.intent_streak,
            repeated: stored.repeated,
            ungrounded: stored.ungrounded.into_owned(),
            read_from: Vec::new(),
        })
    }
}

impl<'a> From<&'a Evidence> for StoredEvidence<'a> {
    fn from(evidence: &'a Evidence) -> Self {
        Self {
            kind: evidence.kind,
            name: Cow::from(&evidence.name),
            arguments: Cow::from(&evidence.arguments),
            text: Cow::from(&evidence.text),
        }
    }
}

impl From<StoredEvidence<'_>> for Evidence {
    fn from(stored: StoredEvidence) -> Self {
        Self {
            kind: stored.kind,
            name: stored.name.into_owned(),
            arguments: stored.arguments.into_owned(),
            text: stored.text.into_owned(),
        }
    }
}
