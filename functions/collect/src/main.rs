use af_collect::Collect;

fn main() -> std::process::ExitCode {
    af_step::lambda::serve_warm(Collect::new, Collect::run)
}
