use af_step::executions::Executions;

fn main() -> std::process::ExitCode {
    af_step::lambda::serve_warm(
        |context| Ok(Executions::new(&context.settings.variables)),
        async |executions, context, request, _| {
            af_settle::execution::run(context, executions, request).await
        },
    )
}
