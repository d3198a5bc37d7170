//! A folder on disk, in S3 or in Google Cloud Storage. Each error says what to do about it.

#![warn(missing_docs)]

mod backend;
mod connector;
mod disk;

use std::fs::File;
use std::io::{self, ErrorKind, Seek, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use af_config::Location;
use af_model::fault::{Fault, FaultKind, Result};
use af_remote::excerpt;
use bytes::Bytes;
pub use disk::create_private_dir;
use futures_util::{StreamExt, TryStreamExt};
use object_store::path::Path;
use object_store::{Error, GetResult, ObjectStore, ObjectStoreExt, PutMode};

/// A folder of objects. Every path is relative to it, and has `/` between its parts.
pub struct Store {
    objects: Arc<dyn ObjectStore>,
    /// The folder's address, as people would write it.
    address: String,
    /// The folder, if it is a destination on disk.
    destination_on_disk: Option<PathBuf>,
}

/// Who reads a store's objects.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    /// Only this program does.
    Working,
    /// Other programs load them as soon as they appear.
    Destination,
}

impl Store {
    /// Opens a folder of inputs, or of working files that can be made again. A cloud request is
    /// retried for `retry_timeout`.
    pub fn open(location: &Location, retry_timeout: Duration) -> Result<Self> {
        Self::open_for(Purpose::Working, location, retry_timeout)
    }

    /// Opens a folder that other programs load files from. On disk, a file has a hidden name until
    /// it is whole, and is synced so that it survives a power cut, which makes a write slower.
    pub fn open_destination(location: &Location, retry_timeout: Duration) -> Result<Self> {
        Self::open_for(Purpose::Destination, location, retry_timeout)
    }

    fn open_for(purpose: Purpose, location: &Location, retry_timeout: Duration) -> Result<Self> {
        let mut destination_on_disk = None;
        if let Location::Local(folder) = location {
            disk::create_dir(folder)?;
            if purpose == Purpose::Destination {
                destination_on_disk = Some(folder.clone());
            }
        }
        let objects = backend::connect(location, purpose, retry_timeout).map_err(|error| {
            FaultKind::Misconfigured.because(format!("{location} cannot be opened: {error}"))
        })?;
        Ok(Self {
            objects,
            address: location.to_string(),
            destination_on_disk,
        })
    }

    /// Returns where `path` is, as people would write it.
    pub fn address(&self, path: &str) -> String {
        format!("{}/{path}", self.address.trim_end_matches('/'))
    }

    /// Returns where `path` is, as a URI. A file on disk gets the scheme `file`.
    pub fn uri(&self, path: &str) -> String {
        let address = self.address(path);
        if address.contains("://") {
            return address;
        }
        match std::path::absolute(&address) {
            Ok(file) => format!("file://{}", file.display()),
            Err(_) => format!("file://{address}"),
        }
    }

    /// Returns an object's bytes, or `None` if there is no such object.
    pub async fn get(&self, path: &str) -> Result<Option<Bytes>> {
        self.none_if_absent(path, self.read_whole(path).await)
    }

    /// Returns whether there is an object at `path`.
    pub async fn exists(&self, path: &str) -> Result<bool> {
        let head = async { self.objects.head(&Path::parse(path)?).await };
        Ok(self.none_if_absent(path, head.await)?.is_some())
    }

    /// Returns the names of the objects directly in `folder`. A key that may not list sees none.
    pub async fn names(&self, folder: &str) -> Result<Vec<String>> {
        let list = async {
            let prefix = Path::parse(folder)?;
            self.objects.list_with_delimiter(Some(&prefix)).await
        };
        let objects = match list.await {
            Ok(listing) => listing.objects,
            Err(Error::PermissionDenied { .. }) => Vec::new(),
            Err(error) => return Err(self.fault(folder, &error)),
        };
        let names = objects
            .iter()
            .filter_map(|object| object.location.filename());
        Ok(names.map(str::to_owned).collect())
    }

    /// Returns `path` if it is an object, and otherwise the path of every object under it, sorted.
    pub async fn paths_at(&self, path: &str) -> Result<Vec<String>> {
        if !path.is_empty() && self.exists(path).await? {
            return Ok(vec![path.to_owned()]);
        }
        let listing = self.objects.list(Some(&path.into()));
        let mut paths: Vec<_> = listing
            .map_ok(|object| object.location.to_string())
            .try_collect()
            .await
            .map_err(|error| self.fault(path, &error))?;
        paths.sort_unstable();
        Ok(paths)
    }

    /// Copies an object of any size into `file`, and returns that file, ready to be read.
    pub async fn download(&self, path: &str, mut file: File) -> Result<File> {
        match self.copy_into(path, &mut file).await {
            Ok(()) => Ok(file),
            Err(error) => Err(self.fault(path, &error)),
        }
    }

    /// Writes an object, whether or not there is one already.
    pub async fn replace(&self, path: &str, bytes: Bytes) -> Result<()> {
        self.put(path, bytes, PutMode::Overwrite)
            .await
            .map_err(|error| self.fault(path, &error))
    }

    /// Writes an object unless there is one already. Returns whether `path` holds these bytes
    /// afterwards.
    pub async fn create(&self, path: &str, bytes: Bytes) -> Result<bool> {
        match self.put(path, bytes.clone(), PutMode::Create).await {
            Ok(()) => Ok(true),
            Err(Error::AlreadyExists { .. }) => self.holds(path, &bytes).await,
            Err(error) => Err(self.fault(path, &error)),
        }
    }

    /// Reads `path` back, and fails unless it holds `bytes`. A key that may write but not read
    /// passes, since it has only the store's word for the upload.
    pub async fn verify(&self, path: &str, bytes: &Bytes) -> Result<()> {
        match self.read_whole(path).await {
            Ok(stored) if stored == bytes => Ok(()),
            Err(Error::PermissionDenied { .. }) => Ok(()),
            Ok(_) | Err(Error::NotFound { .. }) => Err(FaultKind::Outage.because(format!(
                "{} does not hold what was uploaded. Run the day again, with --force if the file \
                 is there",
                self.address(path)
            ))),
            Err(error) => Err(self.fault(path, &error)),
        }
    }

    /// Deletes an object, if it exists.
    pub async fn delete(&self, path: &str) -> Result<()> {
        let delete = async { self.objects.delete(&Path::parse(path)?).await };
        self.none_if_absent(path, delete.await)?;
        Ok(())
    }

    /// Deletes every object under `folder`.
    pub async fn delete_folder(&self, folder: &str) -> Result<()> {
        let listing = self.objects.list(Some(&folder.into()));
        let paths = listing.map_ok(|object| object.location).boxed();
        let mut deletions = self.objects.delete_stream(paths);
        while let Some(deletion) = deletions.next().await {
            self.none_if_absent(folder, deletion)?;
        }
        Ok(())
    }

    /// Returns whether an object that exists has these bytes.
    async fn holds(&self, path: &str, bytes: &Bytes) -> Result<bool> {
        match self.read_whole(path).await {
            Err(Error::PermissionDenied { .. }) => Err(FaultKind::Misconfigured.because(format!(
                "{} exists already, perhaps from an upload whose answer was lost, and the key may \
                 not read it to check. Grant the key storage.objects.get, or s3:GetObject on S3, \
                 and run the day again",
                self.address(path)
            ))),
            stored => Ok(self.none_if_absent(path, stored)?.as_ref() == Some(bytes)),
        }
    }

    async fn start_reading(&self, path: &str) -> object_store::Result<GetResult> {
        self.objects.get(&Path::parse(path)?).await
    }

    async fn read_whole(&self, path: &str) -> object_store::Result<Bytes> {
        self.start_reading(path).await?.bytes().await
    }

    async fn copy_into(&self, path: &str, file: &mut File) -> object_store::Result<()> {
        let cannot_write = |error| io_error("TMPDIR", error);
        let mut chunks = self.start_reading(path).await?.into_stream();
        while let Some(chunk) = chunks.try_next().await? {
            file.write_all(&chunk).map_err(cannot_write)?;
        }
        file.rewind().map_err(cannot_write)
    }

    async fn put(&self, path: &str, bytes: Bytes, mode: PutMode) -> object_store::Result<()> {
        let path = Path::parse(path)?;
        let Some(folder) = &self.destination_on_disk else {
            let options = mode.into();
            self.objects.put_opts(&path, bytes.into(), options).await?;
            return Ok(());
        };
        let file = folder.join(path.as_ref());
        let publish = tokio::task::spawn_blocking(move || disk::publish(&file, &bytes, &mode));
        publish.await?.map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists => Error::AlreadyExists {
                path: path.into(),
                source: error.into(),
            },
            _ => io_error("disk", error),
        })
    }

    fn none_if_absent<T>(&self, path: &str, result: object_store::Result<T>) -> Result<Option<T>> {
        match result {
            Ok(value) => Ok(Some(value)),
            Err(Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(self.fault(path, &error)),
        }
    }

    fn fault(&self, path: &str, error: &Error) -> Fault {
        let address = self.address(path);
        let problem = error.to_string();
        let cause = excerpt(&problem, "");
        let message = |remedy| format!("{address} cannot be used: {cause}. {remedy}");
        if let Some(remedy) = af_network::remedy_for(&problem) {
            return FaultKind::Misconfigured.because(message(remedy));
        }
        match error {
            Error::PermissionDenied { .. } | Error::Unauthenticated { .. } => {
                FaultKind::Misconfigured.because(message("Check the key and its permissions"))
            }
            Error::NotFound { .. } | Error::InvalidPath { .. } => {
                FaultKind::Misconfigured.because(message("Check the bucket and the folder"))
            }
            _ => FaultKind::Outage.because(message("Run again once the store can be used")),
        }
    }
}

/// Wraps an error from the local disk. `store` names the disk in the message.
fn io_error(store: &'static str, error: io::Error) -> Error {
    Error::Generic {
        store,
        source: error.into(),
    }
}

#[cfg(test)]
mod tests;
