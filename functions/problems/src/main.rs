fn main() -> std::process::ExitCode {
    af_step::lambda::serve_warm(
        |_| Ok(()),
        async |(), context, run, stop| af_problems::run(context, run, None, stop).await,
    )
}
