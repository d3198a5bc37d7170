use af_judge::{Judge, Request};
use serde::Deserialize;

#[derive(Deserialize)]
struct Event {
    #[serde(flatten)]
    request: Request,
    /// With these, the number of workers that may be calling the judge.
    agents: usize,
    agents_at_once: usize,
    batches_at_once: usize,
}

fn main() -> std::process::ExitCode {
    af_step::lambda::serve_warm(
        |context| Judge::new(&context.settings),
        async |judge, context, event: &Event, stop| {
            judge.share_ceilings_among(
                event.agents.min(event.agents_at_once) * event.batches_at_once,
            );
            judge.run(context, &event.request, stop).await
        },
    )
}
