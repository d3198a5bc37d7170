use af_audit::Request;
use af_step::executions::readable_cause;

fn main() -> std::process::ExitCode {
    af_step::lambda::serve(async |context, request: &Request| {
        // The state machine passes on what it caught, as JSON.
        let error = request.error.as_deref().and_then(readable_cause);
        af_audit::run(
            context,
            &Request {
                error,
                ..request.clone()
            },
        )
        .await
    })
}
