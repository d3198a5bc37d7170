//! A folder on disk, in S3 or in Google Cloud Storage, with errors named for the caller's next move.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{ErrorKind, Seek, Write};
use std::path::{Path as LocalPath, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use af_config::{AwsAccess, Location};
use af_model::fault::{Fault, FaultKind, Result};
use af_model::text::excerpt;
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt};
use object_store::aws::AmazonS3Builder;
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{ClientOptions, Error, ObjectStore, ObjectStoreExt, PutMode, RetryConfig};
use secrecy::ExposeSecret;

const TRANSFER_TIMEOUT: Duration = Duration::from_secs(180);

pub struct Store {
    objects: Arc<dyn ObjectStore>,
    name: String,
    /// The folder, if it is a destination on disk.
    destination: Option<PathBuf>,
}

impl Store {
    /// A destination on disk is written with [more care](crate::disk::publish), at some cost in speed.
    /// `patience` is how long a cloud request is retried.
    pub fn open(location: &Location, is_destination: bool, patience: Duration) -> Result<Self> {
        let name = location.to_string();
        let retry = RetryConfig {
            retry_timeout: patience,
            max_retries: 30,
            ..RetryConfig::default()
        };
        // Plain HTTP is used only where a setting names such an address.
        let client = ClientOptions::new()
            .with_allow_http(true)
            .with_timeout(TRANSFER_TIMEOUT);
        let objects = match location {
            Location::Local(folder) => {
                std::fs::create_dir_all(folder).map_err(|error| cannot_create(folder, &error))?;
                let disk = LocalFileSystem::new_with_prefix(folder);
                // Removing a folder as it empties would race with a neighbour's write, if it were a destination.
                disk.map(|disk| Arc::new(disk.with_automatic_cleanup(!is_destination)) as _)
            }
            Location::S3 {
                bucket,
                folder,
                access,
            } => s3(bucket, access)
                .with_client_options(client)
                .with_retry(retry)
                .build()
                .and_then(|s3| inside(s3, folder)),
            Location::Gcs {
                bucket,
                folder,
                service_account,
                endpoint,
            } => {
                let mut gcs = GoogleCloudStorageBuilder::new()
                    .with_bucket_name(bucket)
                    .with_service_account_key(service_account.expose_secret());
                if let Some(endpoint) = endpoint {
                    gcs = gcs.with_base_url(endpoint.as_str().trim_end_matches('/'));
                }
                gcs.with_client_options(client)
                    .with_retry(retry)
                    .with_disable_bulk_delete(true)
                    .build()
                    .and_then(|gcs| inside(gcs, folder))
            }
        };
        let objects = objects.map_err(|error| {
            FaultKind::Misconfigured.because(format!("{name} cannot be opened: {error}"))
        })?;
        let destination = match location {
            Location::Local(folder) if is_destination => Some(folder.clone()),
            _ => None,
        };
        Ok(Self {
            objects,
            name,
            destination,
        })
    }

    /// Where `path` is, as people would write it.
    pub fn address(&self, path: &str) -> String {
        format!("{}/{path}", self.name.trim_end_matches('/'))
    }

    /// As `address`, but always with a scheme.
    pub fn uri(&self, path: &str) -> String {
        let address = self.address(path);
        if address.contains("://") {
            return address;
        }
        format!(
            "file://{}",
            std::path::absolute(&address).map_or(address, |file| file.display().to_string())
        )
    }

    pub async fn get(&self, path: &str) -> Result<Option<Bytes>> {
        let read = async { self.objects.get(&Path::parse(path)?).await?.bytes().await };
        self.unless_absent(path, read.await)
    }

    pub async fn exists(&self, path: &str) -> Result<bool> {
        let head = async { self.objects.head(&Path::parse(path)?).await };
        Ok(self.unless_absent(path, head.await)?.is_some())
    }

    /// The names directly in `folder`. A key that may not list sees none.
    pub async fn names(&self, folder: &str) -> Result<Vec<String>> {
        match async {
            self.objects
                .list_with_delimiter(Some(&Path::parse(folder)?))
                .await
        }
        .await
        {
            Ok(listed) => Ok(listed
                .objects
                .iter()
                .filter_map(|object| Some(object.location.filename()?.to_owned()))
                .collect()),
            // Listing reports a refusal as a generic error, with its status only in the text.
            Err(error) if error.to_string().contains("403 Forbidden") => Ok(Vec::new()),
            Err(error) => Err(self.fault(folder, &error)),
        }
    }

    /// `path` if it is an object, and else every object under it, in order.
    pub async fn paths_at(&self, path: &str) -> Result<Vec<String>> {
        if !path.is_empty() && self.exists(path).await? {
            return Ok(vec![path.to_owned()]);
        }
        let listed = self
            .objects
            .list(Some(&path.into()))
            .map_ok(|object| object.location.to_string());
        listed
            .try_collect::<BTreeSet<_>>()
            .await
            .map(Vec::from_iter)
            .map_err(|error| self.fault(path, &error))
    }

    /// Copies an object of any size into `file`, and returns that ready to be read.
    pub async fn download(&self, path: &str, mut file: File) -> Result<File> {
        let no_room = |error| Error::Generic {
            store: "TMPDIR",
            source: Box::new(error),
        };
        let copy = async {
            let mut chunks = self.objects.get(&Path::parse(path)?).await?.into_stream();
            while let Some(chunk) = chunks.try_next().await? {
                file.write_all(&chunk).map_err(no_room)?;
            }
            file.rewind().map_err(no_room)
        };
        copy.await
            .map(|()| file)
            .map_err(|error| self.fault(path, &error))
    }

    pub async fn replace(&self, path: &str, bytes: Bytes) -> Result<()> {
        self.put(path, bytes, PutMode::Overwrite)
            .await
            .map_err(|error| self.fault(path, &error))
    }

    /// Writes only if nothing is there. Says whether `path` now holds these bytes.
    pub async fn create(&self, path: &str, bytes: Bytes) -> Result<bool> {
        match self.put(path, bytes.clone(), PutMode::Create).await {
            Ok(()) => Ok(true),
            Err(Error::AlreadyExists { .. }) => Ok(self.get(path).await? == Some(bytes)),
            Err(error) => Err(self.fault(path, &error)),
        }
    }

    /// Reads `path` back. A key that may write but not read has only the store's word for it.
    pub async fn verify(&self, path: &str, bytes: &Bytes) -> Result<()> {
        match async { self.objects.get(&Path::parse(path)?).await?.bytes().await }.await {
            Ok(stored) if stored == bytes => Ok(()),
            Err(Error::PermissionDenied { .. }) => Ok(()),
            Ok(_) | Err(Error::NotFound { .. }) => Err(FaultKind::Outage.because(format!(
                "{} does not hold what was uploaded. Run the day again, with --force if the file is there",
                self.address(path)
            ))),
            Err(error) => Err(self.fault(path, &error)),
        }
    }

    pub async fn delete(&self, path: &str) -> Result<()> {
        let delete = async { self.objects.delete(&Path::parse(path)?).await };
        self.unless_absent(path, delete.await).map(drop)
    }

    pub async fn delete_folder(&self, folder: &str) -> Result<()> {
        let paths = self
            .objects
            .list(Some(&folder.into()))
            .map_ok(|object| object.location)
            .boxed();
        let mut deleted = self.objects.delete_stream(paths);
        while let Some(result) = deleted.next().await {
            self.unless_absent(folder, result)?;
        }
        Ok(())
    }

    async fn put(&self, path: &str, bytes: Bytes, mode: PutMode) -> object_store::Result<()> {
        let path = Path::parse(path)?;
        let Some(file) = self
            .destination
            .as_ref()
            .map(|folder| folder.join(path.as_ref()))
        else {
            return self
                .objects
                .put_opts(&path, bytes.into(), mode.into())
                .await
                .map(drop);
        };
        let publish = move || crate::disk::publish(&file, &bytes, mode == PutMode::Overwrite);
        tokio::task::spawn_blocking(publish)
            .await?
            .map_err(|error| match error.kind() {
                ErrorKind::AlreadyExists => Error::AlreadyExists {
                    path: path.into(),
                    source: error.into(),
                },
                _ => Error::Generic {
                    store: "disk",
                    source: error.into(),
                },
            })
    }

    fn unless_absent<T>(&self, path: &str, result: object_store::Result<T>) -> Result<Option<T>> {
        match result {
            Ok(value) => Ok(Some(value)),
            Err(Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(self.fault(path, &error)),
        }
    }

    fn fault(&self, path: &str, error: &Error) -> Fault {
        let (kind, remedy) = match error {
            Error::PermissionDenied { .. } | Error::Unauthenticated { .. } => (
                FaultKind::Misconfigured,
                "Check the key and its permissions",
            ),
            Error::NotFound { .. } | Error::InvalidPath { .. } => {
                (FaultKind::Misconfigured, "Check the bucket and the folder")
            }
            _ => (FaultKind::Outage, "Run again once the store can be used"),
        };
        kind.because(format!(
            "{} cannot be used: {}. {remedy}",
            self.address(path),
            excerpt(&error.to_string(), "")
        ))
    }
}

/// Creates `folder` so that only this user can enter it. One that exists is left as it is.
pub fn create_private_dir(folder: &LocalPath) -> Result<()> {
    let mut builder = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder
        .recursive(true)
        .create(folder)
        .map_err(|error| cannot_create(folder, &error))
}

fn cannot_create(folder: &LocalPath, error: &std::io::Error) -> Fault {
    FaultKind::Misconfigured.because(format!(
        "the folder {} cannot be created: {error}. Choose a writable one",
        folder.display()
    ))
}

fn inside(store: impl ObjectStore, folder: &str) -> object_store::Result<Arc<dyn ObjectStore>> {
    Ok(Arc::new(PrefixStore::new(store, Path::parse(folder)?)))
}

fn s3(bucket: &str, access: &AwsAccess) -> AmazonS3Builder {
    let mut builder = AmazonS3Builder::new()
        .with_bucket_name(bucket)
        .with_region(&access.region)
        .with_access_key_id(access.key_id.expose_secret())
        .with_secret_access_key(access.secret_key.expose_secret());
    if let Some(token) = &access.session_token {
        builder = builder.with_token(token.expose_secret());
    }
    if let Some(endpoint) = &access.endpoint {
        builder = builder.with_endpoint(endpoint.as_str().trim_end_matches('/'));
    }
    builder
}
