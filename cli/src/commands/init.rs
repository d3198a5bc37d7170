//! `init`: writes a commented starter configuration into the current folder. It replaces nothing.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use af_config::{ConfigFile, Variables};
use af_step::{FaultKind, Result};
use serde::Serialize;

use crate::output::Output;

const ENV_EXAMPLE: &str = include_str!("../../../.env.example");
/// The other files are rarely changed, and their built-in copies improve with each release.
const CONFIG_FILES: [ConfigFile; 5] = [
    ConfigFile::AGENTS,
    ConfigFile::LLM_PROFILES,
    ConfigFile::TRACE_PROMPT,
    ConfigFile::SESSION_PROMPT,
    ConfigFile::METRICS,
];

struct StarterFile {
    path: String,
    text: &'static str,
    /// Whether only this user may read it, because it will hold keys.
    is_private: bool,
}

#[derive(Default, Serialize)]
struct Initialised {
    written: Vec<String>,
    kept: Vec<String>,
}

pub fn run(output: &Output) -> Result<()> {
    let mut done = Initialised::default();
    for file in starter_files() {
        match create(&file) {
            Ok(()) => done.written.push(file.path),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => done.kept.push(file.path),
            Err(error) => {
                return Err(FaultKind::Misconfigured.because(format!(
                    "{} cannot be written: {error}. Run this in a writable folder",
                    file.path
                )));
            }
        }
    }
    output.result(&done, || describe(&done));
    Ok(())
}

fn starter_files() -> Vec<StarterFile> {
    let mut files = vec![StarterFile {
        path: ".env".to_owned(),
        text: ENV_EXAMPLE,
        is_private: true,
    }];
    let defaults = Variables::default();
    for file in CONFIG_FILES {
        if let (Some(path), Some(text)) = (defaults.text(file.variable), file.built_in) {
            files.push(StarterFile {
                path,
                text,
                is_private: false,
            });
        }
    }
    files
}

fn create(file: &StarterFile) -> io::Result<()> {
    let path = Path::new(&file.path);
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    let mut options = File::options();
    #[cfg(unix)]
    if file.is_private {
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    }
    options
        .write(true)
        .create_new(true)
        .open(path)?
        .write_all(file.text.as_bytes())
}

fn describe(done: &Initialised) -> String {
    let mut text = String::new();
    for path in &done.written {
        text += &format!("wrote {path}\n");
    }
    for path in &done.kept {
        text += &format!("kept your {path}\n");
    }
    text + "\nFill in .env, then run `af-evaluator doctor`."
}
