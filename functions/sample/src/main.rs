fn main() -> std::process::ExitCode {
    af_step::lambda::serve(af_sample::run)
}
