//! The pure core: what a turn, a sample, a prompt, a verdict and a row of the file are.
//! Nothing here reads a clock, a file or a socket.

pub mod analysis;
pub mod backoff;
pub mod export;
pub mod fault;
pub mod form;
pub mod grounding;
pub mod index;
pub mod mask;
pub mod prompt;
pub mod question;
pub mod reply;
pub mod run;
pub mod sampling;
pub mod spend;
pub mod stats;
pub mod summary;
pub mod text;
pub mod turn;
pub mod verdict;
pub mod window;

/// Property tests draw the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(7),
        failure_persistence: None,
        ..Default::default()
    }
}
