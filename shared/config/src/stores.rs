//! Decides where the file goes, and where the steps hand work to each other.

use std::fmt;
use std::path::PathBuf;

use secrecy::SecretString;
use url::Url;

use crate::files::read_text;
use crate::parse::{self, Parsed};
use crate::raw::RawValue;
use crate::yaml::Document;
use crate::{AwsAccess, ConfigError, ConfigFile, Network, Result, Settings, Variables};

/// The fields without which a JSON file is not a Google service account's key.
const SERVICE_ACCOUNT_FIELDS: [&str; 3] = ["private_key", "private_key_id", "client_email"];

/// A folder in some store.
///
/// A cloud location cannot be made without its keys, so no client falls back to asking a metadata
/// address for them.
#[derive(Clone, Debug)]
pub enum Location {
    /// A folder on this machine.
    Local(PathBuf),
    /// A folder in Amazon S3.
    S3 {
        /// The bucket's name.
        bucket: String,
        /// The path inside the bucket, which may be empty.
        folder: String,
        /// The keys for AWS.
        access: Box<AwsAccess>,
    },
    /// A folder in Google Cloud Storage.
    Gcs {
        /// The bucket's name.
        bucket: String,
        /// The path inside the bucket, which may be empty.
        folder: String,
        /// The service account's key, as JSON.
        service_account: SecretString,
        /// An address that replaces the service's own, such as an emulator's.
        endpoint: Option<Box<Url>>,
        /// The proxies and certificate authorities.
        network: Box<Network>,
    },
}

impl Location {
    /// Splits a cloud location into its whole bucket and the path inside that. A local one is
    /// returned as it is, with an empty path.
    pub fn split(mut self) -> (Self, String) {
        let path = match &mut self {
            Self::Local(_) => String::new(),
            Self::S3 { folder, .. } | Self::Gcs { folder, .. } => std::mem::take(folder),
        };
        (self, path)
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let url = match self {
            Self::Local(path) => return path.display().fmt(f),
            Self::S3 { bucket, folder, .. } => format!("s3://{bucket}/{folder}"),
            Self::Gcs { bucket, folder, .. } => format!("gs://{bucket}/{folder}"),
        };
        f.write_str(url.trim_end_matches('/'))
    }
}

/// Where the file is delivered.
#[derive(Clone, Debug)]
pub enum Destination {
    /// Nothing is configured, so the file stays in `OUTPUT_DIR`.
    OutputDir,
    /// The file is uploaded to this location.
    Upload(Location),
}

impl Settings {
    /// Returns the location of the handoff, through which the steps pass work to each other.
    pub fn work_location(&self) -> Result<Location> {
        match self.variables.raw("WORK_URL") {
            Some(url) => location(&url, &self.variables),
            None => Ok(Location::Local(self.data_dir.join("work"))),
        }
    }

    /// Returns the location that `--input` names, which is a path or a store's address.
    pub fn input(&self, text: &str) -> Result<Location> {
        if !text.contains("://") {
            return Ok(Location::Local(parse::expand_home(text)));
        }
        let url = RawValue {
            text: text.to_owned(),
            origin: "--input".to_owned(),
            is_secret: false,
        };
        location(&url, &self.variables)
    }

    /// Fails if uploads are switched off, because a night that delivers nothing has failed.
    pub fn check_delivery_is_on(&self) -> Result<()> {
        if self.gcs_upload_flag()? == Some(false) && self.variables.raw("EXPORT_URL").is_none() {
            return Err(ConfigError::Missing(
                "ENABLE_GCS_UPLOAD is false, so the file could not be delivered: set it to true, \
                 or set EXPORT_URL. With APP_ENV=local, removing it keeps the file in OUTPUT_DIR"
                    .to_owned(),
            ));
        }
        Ok(())
    }

    /// Returns where the file is delivered: to `EXPORT_URL`, or else to the deployment's bucket.
    pub fn destination(&self) -> Result<Destination> {
        self.check_delivery_is_on()?;
        if let Some(url) = self.variables.raw("EXPORT_URL") {
            return location(&url, &self.variables).map(Destination::Upload);
        }
        if let Some(bucket) = self.bucket()? {
            let url = RawValue {
                text: format!("gs://{}", bucket.text.trim_start_matches("gs://")),
                ..bucket
            };
            return location(&url, &self.variables).map(Destination::Upload);
        }
        if self.is_local() && self.gcs_upload_flag()?.is_none() {
            return Ok(Destination::OutputDir);
        }
        Err(ConfigError::Missing(format!(
            "there is no bucket for APP_ENV `{}`: add it under storage.buckets in {}, \
             or set JUDGE_GCS_BUCKET or EXPORT_URL",
            self.app_env,
            ConfigFile::STORAGE.expected_path(&self.variables)
        )))
    }

    fn gcs_upload_flag(&self) -> Result<Option<bool>> {
        self.variables.optional("ENABLE_GCS_UPLOAD", parse::flag)
    }

    /// Returns `JUDGE_GCS_BUCKET`, or else the bucket that `storage.yaml` has for `APP_ENV`.
    pub(crate) fn bucket(&self) -> Result<Option<RawValue>> {
        let variables = &self.variables;
        if let Some(bucket) = variables.raw("JUDGE_GCS_BUCKET") {
            return Ok(Some(bucket));
        }
        let cached = &self.files.storage;
        let document = cached.get_or_read(|| Document::load(ConfigFile::STORAGE, variables))?;
        let storage = document.root(variables).section("storage")?;
        let buckets = storage.section("buckets")?.entries()?;
        for wanted in [&self.app_env, fallback_environment(&self.app_env)] {
            for (environment, bucket) in &buckets {
                if environment.eq_ignore_ascii_case(wanted) {
                    return bucket.raw().map(Some);
                }
            }
        }
        Ok(None)
    }
}

/// Returns the other name under which `storage.yaml` may list a deployment.
fn fallback_environment(app_env: &str) -> &str {
    match app_env {
        "hml" => "fqa",
        "prod" => "prd",
        same => same,
    }
}

/// A store's address, before the keys for it have been found.
enum StoreUrl {
    File(PathBuf),
    S3(BucketPath),
    Gcs(BucketPath),
}

struct BucketPath {
    bucket: String,
    folder: String,
}

/// Parses a store's address, and adds the keys that the store needs.
fn location(url: &RawValue, variables: &Variables) -> Result<Location> {
    let explain = |scheme: &str, error: ConfigError| {
        error.prefixed(&format!("{} is a {scheme}:// address, and ", url.origin))
    };
    match url.parse(parse_store_url)? {
        StoreUrl::File(path) => Ok(Location::Local(path)),
        StoreUrl::S3(BucketPath { bucket, folder }) => {
            let access = variables.aws().map_err(|error| explain("s3", error))?;
            Ok(Location::S3 {
                bucket,
                folder,
                access: Box::new(access),
            })
        }
        StoreUrl::Gcs(BucketPath { bucket, folder }) => {
            let key = service_account_key(variables).map_err(|error| explain("gs", error))?;
            let endpoint = variables.optional("STORAGE_EMULATOR_HOST", parse::http_url)?;
            Ok(Location::Gcs {
                bucket,
                folder,
                service_account: key,
                endpoint: endpoint.map(Box::new),
                network: Box::new(variables.network()?),
            })
        }
    }
}

fn parse_store_url(text: &str) -> Parsed<StoreUrl> {
    match text.split_once("://") {
        Some(("file", path)) if !path.is_empty() => Ok(StoreUrl::File(file_path(text, path))),
        Some(("s3", path)) if !path.is_empty() => parse_bucket_path(path).map(StoreUrl::S3),
        Some(("gs", path)) if !path.is_empty() => parse_bucket_path(path).map(StoreUrl::Gcs),
        _ => Err("use gs://bucket/folder, s3://bucket/folder or file:///folder".to_owned()),
    }
}

/// Returns the path in a `file://` address. People also write a relative path after the scheme,
/// which a URL parser would take for a host.
fn file_path(url: &str, after_scheme: &str) -> PathBuf {
    if after_scheme.starts_with('/')
        && let Ok(url) = Url::parse(url)
        && let Ok(path) = url.to_file_path()
    {
        return path;
    }
    parse::expand_home(after_scheme)
}

fn parse_bucket_path(text: &str) -> Parsed<BucketPath> {
    let path = parse::folder(text)?;
    let (bucket, folder) = path.split_once('/').unwrap_or((&path, ""));
    Ok(BucketPath {
        bucket: parse::name(bucket)?,
        folder: folder.to_owned(),
    })
}

/// Returns Google's key from `GOOGLE_CREDENTIALS_JSON`, or else from its file.
fn service_account_key(variables: &Variables) -> Result<SecretString> {
    if let Some(key) = variables.raw("GOOGLE_CREDENTIALS_JSON") {
        return check_service_account_key(key.text, &key.origin);
    }
    let path = variables.required("GOOGLE_APPLICATION_CREDENTIALS", parse::path)?;
    let key = read_text(&path)
        .map_err(|error| error.prefixed("GOOGLE_APPLICATION_CREDENTIALS names a file: "))?;
    check_service_account_key(key, &path.display().to_string())
}

/// Checks the key's shape here, because the storage library's own error could quote the key.
fn check_service_account_key(key: String, origin: &str) -> Result<SecretString> {
    let json: serde_json::Value = serde_json::from_str(&key).unwrap_or_default();
    let has_field = |field: &&str| json[field].is_string();
    if !SERVICE_ACCOUNT_FIELDS.iter().all(has_field) {
        return Err(ConfigError::Invalid(format!(
            "{origin} is not a service account's JSON key: download one from Google Cloud"
        )));
    }
    Ok(key.into())
}
