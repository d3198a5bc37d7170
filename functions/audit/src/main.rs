use af_audit::Request;
use af_step::executions::readable_cause;

fn main() -> std::process::ExitCode {
    af_step::lambda::serve_warm(
        |_| Ok(()),
        async |(), context, request: &Request, stop| {
            // The state machine passes on what it caught, as JSON.
            let request = Request {
                error: request.error.as_deref().and_then(readable_cause),
                ..request.clone()
            };
            af_audit::run(context, &request, stop).await
        },
    )
}
