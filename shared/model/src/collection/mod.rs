//! What a source held on a day, and which of its sessions are judged.

mod counts;
mod filter;
mod index;
mod sampling;
mod selection;

pub use counts::{Collection, Exclusion, LeftOut};
pub use filter::{Attribute, FilterRule, MAX_FILTER_RULES, RuleMatches, TraceFilter};
pub use index::{
    DayIndex, Environment, IncompleteTrace, IndexEntry, Located, ObservedAgents, Origin, Silence,
    Traffic,
};
pub use sampling::{SamplingRule, Share, batches};
pub use selection::{IndexedDay, MAX_EARLIER_TURNS, Scope};

pub use crate::conversation::TraceProfile;

#[cfg(test)]
mod tests;
