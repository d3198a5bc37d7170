//! Files and folders on the local disk.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use af_model::fault::{Fault, FaultKind, Result};
use object_store::PutMode;

/// Creates `folder` so that only this user can enter it. One that exists is left as it is.
pub fn create_private_dir(folder: &Path) -> Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder
        .recursive(true)
        .create(folder)
        .map_err(|error| cannot_create(folder, &error))
}

/// Creates `folder` with the usual permissions, unless it exists.
pub(crate) fn create_dir(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder).map_err(|error| cannot_create(folder, &error))
}

fn cannot_create(folder: &Path, error: &io::Error) -> Fault {
    FaultKind::Misconfigured.because(format!(
        "the folder {} cannot be created: {error}. Choose a writable one",
        folder.display()
    ))
}

/// Writes a file into a folder that other programs load files from.
///
/// The file appears whole or not at all, and survives a power cut. Until it is whole it has a
/// hidden name, which loaders ignore.
pub(crate) fn publish(file: &Path, bytes: &[u8], mode: &PutMode) -> io::Result<()> {
    let folder = file.parent().unwrap_or(Path::new("."));
    let hidden_prefix = format!(".{}.", file.file_name().unwrap_or_default().display());
    fs::create_dir_all(folder)?;
    let mut partial = tempfile::Builder::new()
        .prefix(&hidden_prefix)
        .make_in(folder, |path| File::create_new(path))?;
    partial.write_all(bytes)?;
    partial.as_file().sync_all()?;

    let may_overwrite = *mode == PutMode::Overwrite;
    let renamed = if may_overwrite {
        partial.persist(file)
    } else {
        partial.persist_noclobber(file)
    };
    remove_partial_files(folder, &hidden_prefix);

    match renamed.map_err(io::Error::from) {
        Ok(_) => {
            // Not every system can sync a folder.
            let _ = File::open(folder).and_then(|folder| folder.sync_all());
            Ok(())
        }
        // Another process has published the file meanwhile, and has removed our partial one.
        Err(error) if error.kind() == ErrorKind::NotFound && file.exists() => {
            if may_overwrite {
                Ok(())
            } else {
                Err(ErrorKind::AlreadyExists.into())
            }
        }
        Err(error) => Err(error),
    }
}

/// Removes what killed processes left of a file. A leftover does no harm, so errors are ignored.
fn remove_partial_files(folder: &Path, hidden_prefix: &str) {
    let Ok(entries) = fs::read_dir(folder) else {
        return;
    };
    for entry in entries.flatten() {
        let name = entry.file_name();
        if name.to_string_lossy().starts_with(hidden_prefix) {
            let _ = fs::remove_file(entry.path());
        }
    }
}
