//! `init`: a commented starter configuration in the current folder. It replaces nothing.

use std::io::{self, ErrorKind, Write};
use std::path::Path;

use af_config::{ConfigFile, Variables};
use af_step::{FaultKind, Result};
use serde_json::json;

use crate::output::Output;

const ENV: &str = include_str!("../../../.env.example");
/// The rest are rarely changed, and their built-in copies improve with each release.
const FILES: [ConfigFile; 5] = [
    ConfigFile::AGENTS,
    ConfigFile::LLM_PROFILES,
    ConfigFile::TRACE_PROMPT,
    ConfigFile::SESSION_PROMPT,
    ConfigFile::METRICS,
];

pub fn run(output: &Output) -> Result<()> {
    let usual = |file: ConfigFile| Variables::default().text(file.variable).zip(file.built_in);
    let (mut written, mut kept) = (Vec::new(), Vec::new());
    for (path, text) in [(".env".to_owned(), ENV)]
        .into_iter()
        .chain(FILES.into_iter().filter_map(usual))
    {
        match create(Path::new(&path), text) {
            Ok(()) => written.push(path),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => kept.push(path),
            Err(error) => {
                return Err(FaultKind::Misconfigured.because(format!(
                    "{path} cannot be written: {error}. Run this in a writable folder"
                )));
            }
        }
    }
    output.result(&json!({"written": written, "kept": kept}), || {
        let lines = written
            .iter()
            .map(|path| format!("wrote {path}\n"))
            .chain(kept.iter().map(|path| format!("kept your {path}\n")));
        lines.collect::<String>() + "\nFill in .env, then run `af-evaluator doctor`."
    });
    Ok(())
}

fn create(path: &Path, text: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
    let mut options = std::fs::File::options();
    // It is about to hold keys.
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, if text == ENV { 0o600 } else { 0o666 });
    options
        .write(true)
        .create_new(true)
        .open(path)?
        .write_all(text.as_bytes())
}
