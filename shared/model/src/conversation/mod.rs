//! What a customer and an agent said to each other: turns, and what is measured on them without a
//! model.

mod closing;
mod dimension;
mod grounding;
mod instructions;
mod loops;
mod prepare;
mod turn;

pub use closing::ClosingVocabulary;
pub use dimension::{Dimension, DimensionValues};
pub use instructions::DistinctInstructions;
pub use prepare::{Preparation, prepare};
pub use turn::{
    Answer, Evidence, EvidenceKind, INTERACTION_KEY, Level, NoAnswer, Provenance, SESSION_KEY,
    TraceRef, Turn, exported_session_id, text_bytes, with_earlier,
};
