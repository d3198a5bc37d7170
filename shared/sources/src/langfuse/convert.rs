//! Makes traces and observations out of the items that the Langfuse client returns.

use af_langfuse::{ListItem, RawPayload};

use crate::json;
use crate::limits::estimated_memory;
use crate::trace::{Deployment, ModelUse, Observation, ObservationKind, Payload, Trace};

/// An item takes about this much besides its payloads, so very many empty ones count for something.
const EMPTY_ITEM_BYTES: usize = 1024;

/// Estimates the memory that an item takes once its payloads are parsed.
pub fn item_memory(item: &ListItem) -> usize {
    let payloads = [&item.input, &item.output, &item.metadata];
    let sizes = payloads.map(|payload| estimated_memory(payload.as_str().as_bytes()));
    EMPTY_ITEM_BYTES + sizes.iter().sum::<usize>()
}

pub fn into_trace(item: ListItem) -> Trace {
    Trace {
        id: item.id,
        at: item.at,
        name: item.name,
        environment: item.environment,
        session_id: item.session_id,
        user_id: item.user_id,
        tags: item.tags,
        deployment: Deployment {
            release: item.release,
            version: item.version,
        },
        input: parse(item.input),
        output: parse(item.output),
        metadata: parse(item.metadata),
    }
}

pub fn into_observation(item: ListItem) -> Observation {
    Observation {
        id: item.id,
        trace_id: item.trace_id,
        at: item.at,
        ended_at: item.ended_at,
        name: item.name.unwrap_or_default(),
        kind: ObservationKind::from_type(item.kind.as_deref()),
        failed: item.failed,
        status_message: item.status_message,
        parent_id: item.parent_id,
        is_root: item.is_root,
        environment: item.environment,
        session_id: item.session_id,
        user_id: item.user_id,
        tags: item.tags,
        deployment: Deployment {
            release: item.release,
            version: item.version,
        },
        trace_name: item.trace_name,
        input: parse(item.input),
        output: parse(item.output),
        metadata: parse(item.metadata),
        input_tokens: item.input_tokens,
        model_use: ModelUse {
            model: item.model,
            prompt_name: item.prompt_name,
            prompt_version: item.prompt_version,
        },
    }
}

fn parse(payload: RawPayload) -> Payload {
    match payload {
        RawPayload::Absent => Payload::default(),
        RawPayload::Json(raw) => json::parse(&raw).into(),
        RawPayload::Stored(raw) => json::decode(json::parse(&raw)).into(),
        RawPayload::TooLarge => Payload::TooLarge,
    }
}
