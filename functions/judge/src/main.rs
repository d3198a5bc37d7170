use af_judge::{Judges, Request};
use serde::Deserialize;

/// The step's request, with what the state machine knows of the other workers.
#[derive(Deserialize)]
struct Event {
    #[serde(flatten)]
    request: Request,
    agents: usize,
    agents_at_once: usize,
    batches_at_once: usize,
}

impl Event {
    /// Returns the number of functions that may be calling the judge at one time.
    fn workers(&self) -> usize {
        self.agents.min(self.agents_at_once) * self.batches_at_once
    }
}

fn main() -> std::process::ExitCode {
    af_step::lambda::serve_warm(
        |_| Ok(Judges::default()),
        async |judges, context, event: &Event, stop| {
            judges
                .run(context, &event.request, event.workers(), stop)
                .await
        },
    )
}
