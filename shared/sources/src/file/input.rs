//! Lists and opens the files of an input, on disk or in a bucket.

use std::fmt::Display;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use af_config::Location;
use af_model::fault::{Fault, FaultKind, Result};
use af_store::Store;

use super::spool::temporary_file_fault;
use super::worker::crashed;

const DATA_EXTENSIONS: [&str; 5] = [".json", ".jsonl", ".ndjson", ".csv", ".tsv"];

/// A file or a folder of files.
pub enum Input {
    Disk(PathBuf),
    Bucket { store: Store, path: String },
}

/// One file of an input.
#[derive(Clone)]
pub struct InputFile {
    /// Its address, as messages show it.
    pub name: String,
    /// A text that changes when the file does. A bucket's exports are taken not to change.
    pub stamp: String,
    /// Its path on disk, or within its bucket.
    path: PathBuf,
}

impl Input {
    pub fn new(location: Location, retry_timeout: Duration) -> Result<Self> {
        match location.split() {
            (Location::Local(path), _) => Ok(Self::Disk(path)),
            (bucket, path) => {
                let store = Store::open(&bucket, retry_timeout)?;
                Ok(Self::Bucket { store, path })
            }
        }
    }

    /// Returns the input itself if it is a file, and otherwise the data files under it, in order.
    pub async fn list(&self) -> Result<Vec<InputFile>> {
        match self {
            Self::Disk(path) => {
                let path = path.clone();
                let listing = tokio::task::spawn_blocking(move || list_on_disk(&path));
                listing.await.map_err(|_| crashed())?
            }
            Self::Bucket { store, path } => list_in_bucket(store, path).await,
        }
    }

    /// Opens a file. One in a bucket is first downloaded into a temporary file.
    pub async fn open(&self, file: &InputFile) -> Result<File> {
        match self {
            Self::Disk(_) => match tokio::fs::File::open(&file.path).await {
                Ok(opened) => Ok(opened.into_std().await),
                Err(error) => Err(bad_input(&file.name, error)),
            },
            Self::Bucket { store, .. } => {
                let copy = tempfile::tempfile().map_err(temporary_file_fault)?;
                store.download(&file.path.to_string_lossy(), copy).await
            }
        }
    }
}

/// Returns a text that changes when a local input does. A bucket's exports are taken not to change.
pub fn input_stamp(input: &Location) -> Result<String> {
    let Location::Local(path) = input else {
        return Ok(String::new());
    };
    let files = data_files(path).map_err(|error| bad_input(path.display(), error))?;
    let stamps: Vec<_> = files.iter().map(|file| file_stamp(file)).collect();
    Ok(format!("{stamps:?}"))
}

/// Returns a file's path, length and time of change. Stored runs' fingerprints include this value
/// as `Debug` writes it.
fn file_stamp(file: &Path) -> Option<(&Path, u64, Option<SystemTime>)> {
    let metadata = file.metadata().ok()?;
    Some((file, metadata.len(), metadata.modified().ok()))
}

/// Returns the fault for an input that the user has to fix.
pub fn bad_input(name: impl Display, problem: impl Display) -> Fault {
    FaultKind::Misconfigured.because(format!("{name}: {problem}"))
}

fn list_on_disk(path: &Path) -> Result<Vec<InputFile>> {
    let paths = data_files(path).map_err(|error| bad_input(path.display(), error))?;
    let describe = |path: PathBuf| InputFile {
        name: path.display().to_string(),
        stamp: format!("{:?}", file_stamp(&path)),
        path,
    };
    Ok(paths.into_iter().map(describe).collect())
}

async fn list_in_bucket(store: &Store, path: &str) -> Result<Vec<InputFile>> {
    let mut objects = store.paths_at(path).await?;
    objects.retain(|object| object == path || is_data_file(object));
    let describe = |object: String| InputFile {
        name: store.address(&object),
        stamp: String::new(),
        path: object.into(),
    };
    Ok(objects.into_iter().map(describe).collect())
}

/// Returns a file itself, or the data files under a folder, sorted. Links to other folders are not
/// followed.
fn data_files(path: &Path) -> io::Result<Vec<PathBuf>> {
    if !path.metadata()?.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = Vec::new();
    for entry in path.read_dir()? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            files.extend(data_files(&entry.path())?);
        } else if is_data_file(&entry.file_name().to_string_lossy()) {
            files.push(entry.path());
        }
    }
    files.sort();
    Ok(files)
}

/// Hidden files are not data, because macOS puts a `._` twin beside each file that it copies.
fn is_data_file(name: &str) -> bool {
    let name = name.to_lowercase();
    let unpacked_name = name.trim_end_matches(".gz");
    let has_extension = |extension: &&str| unpacked_name.ends_with(extension);
    !name.starts_with('.') && DATA_EXTENSIONS.iter().any(has_extension)
}
