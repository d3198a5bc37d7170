use af_step::Fault;
use af_step::executions::Executions;

fn main() -> std::process::ExitCode {
    af_step::lambda::serve_warm(
        |context| {
            let access = context.settings.variables.aws();
            Ok(access.map(Executions::new).map_err(Fault::from))
        },
        async |executions, context, request, _| {
            af_settle::execution::run(context, executions, request).await
        },
    )
}
