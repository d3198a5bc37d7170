//! Publishes into a folder on disk that others load files from.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

/// The file appears whole or not at all, and survives a power cut. Until then it has a hidden name, which loaders
/// pass over. What a killed process left of it is removed.
pub fn publish(file: &Path, bytes: &[u8], replace: bool) -> io::Result<()> {
    let folder = file.parent().unwrap_or(Path::new("."));
    let hidden = format!(".{}.", file.file_name().unwrap_or_default().display());
    fs::create_dir_all(folder)?;
    let mut partial = tempfile::Builder::new()
        .prefix(&hidden)
        .make_in(folder, |path| File::create_new(path))?;
    partial.write_all(bytes)?;
    partial.as_file().sync_all()?;
    let renamed = if replace {
        partial.persist(file)
    } else {
        partial.persist_noclobber(file)
    };
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(&hidden) {
            let _ = fs::remove_file(entry.path());
        }
    }
    match renamed.map_err(io::Error::from) {
        // Another process has published it meanwhile, and cleared ours away.
        Err(error) if error.kind() == io::ErrorKind::NotFound && file.exists() => {
            if replace {
                Ok(())
            } else {
                Err(io::ErrorKind::AlreadyExists.into())
            }
        }
        // Not every system can sync a folder.
        renamed => renamed.map(|_| drop(File::open(folder).and_then(|folder| folder.sync_all()))),
    }
}
