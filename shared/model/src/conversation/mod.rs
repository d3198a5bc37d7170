//! What a customer and an agent said to each other: turns, and what is measured on them without a
//! model.

mod closing;
mod dimension;
mod grounding;
mod instructions;
mod loops;
mod masking;
mod prepare;
mod size;
mod trace_ref;
mod turn;

pub use closing::ClosingVocabulary;
pub use dimension::{Dimension, DimensionValues};
pub use instructions::DistinctInstructions;
pub use prepare::{Preparation, prepare};
pub use size::memory_of_each;
pub use trace_ref::{Placement, TraceProfile, TraceRef};
pub use turn::{
    Answer, Evidence, EvidenceKind, INTERACTION_KEY, Level, MAX_TURN_BYTES, NoAnswer, Provenance,
    SESSION_KEY, Turn, exported_session_id, text_bytes, with_earlier,
};
