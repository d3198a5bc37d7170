//! Builders of invented traces, from one turn to a whole day.

mod framework;
mod generic;
mod recorder;
mod rows;
mod seeded;
mod workflow;

pub use framework::{FrameworkTurn, Outcome, framework_noise};
pub use generic::GenericTurn;
pub use seeded::{Shape, seeded_day, seeded_sessions};
