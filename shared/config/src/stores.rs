//! Where the file goes, and where the steps hand work to each other.

use std::fmt;
use std::path::PathBuf;

use secrecy::SecretString;
use url::Url;

use crate::aws::AwsAccess;
use crate::files::{ConfigFile, read_text};
use crate::variables::Given;
use crate::yaml::Document;
use crate::{ConfigError, Result, Settings, values};

/// A folder in some store. A cloud one cannot be made without its keys, so no client ever falls back to
/// asking a metadata address for them.
#[derive(Clone, Debug)]
pub enum Location {
    Local(PathBuf),
    S3 {
        bucket: String,
        folder: String,
        access: Box<AwsAccess>,
    },
    Gcs {
        bucket: String,
        folder: String,
        service_account: SecretString,
        endpoint: Option<Box<Url>>,
    },
}

impl Location {
    /// A cloud location as its whole bucket, and the path inside that.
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
        let (scheme, bucket, folder) = match self {
            Self::Local(path) => return path.display().fmt(f),
            Self::S3 { bucket, folder, .. } => ("s3", bucket, folder),
            Self::Gcs { bucket, folder, .. } => ("gs", bucket, folder),
        };
        f.write_str(format!("{scheme}://{bucket}/{folder}").trim_end_matches('/'))
    }
}

#[derive(Clone, Debug)]
pub enum Destination {
    /// Nothing is configured, so the file stays in `OUTPUT_DIR`.
    OutputDir,
    Upload(Location),
}

impl Settings {
    pub fn work_location(&self) -> Result<Location> {
        match self.variables.given("WORK_URL") {
            Some(url) => self.location(&url),
            None => Ok(Location::Local(self.data_dir.join("work"))),
        }
    }

    /// What `--input` names.
    pub fn input(&self, text: &str) -> Result<Location> {
        if !text.contains("://") {
            return Ok(Location::Local(values::path(text)));
        }
        self.location(&Given {
            text: text.to_owned(),
            origin: "--input".to_owned(),
            secret: false,
        })
    }

    /// Fails if uploads are switched off, since a night that delivers nothing has failed.
    pub fn check_delivery_is_on(&self) -> Result<()> {
        if self.gcs_upload()? == Some(false) && self.variables.given("EXPORT_URL").is_none() {
            return Err(ConfigError::Missing(
                "ENABLE_GCS_UPLOAD is false, so the file could not be delivered: set it to true, or set EXPORT_URL. \
                 With APP_ENV=local, removing it keeps the file in OUTPUT_DIR"
                    .to_owned(),
            ));
        }
        Ok(())
    }

    pub fn destination(&self) -> Result<Destination> {
        self.check_delivery_is_on()?;
        if let Some(url) = self.variables.given("EXPORT_URL") {
            return self.location(&url).map(Destination::Upload);
        }
        match self.bucket()? {
            Some(bucket) => {
                let text = format!("gs://{}", bucket.text.trim_start_matches("gs://"));
                self.location(&Given { text, ..bucket })
                    .map(Destination::Upload)
            }
            None if self.is_local() && self.gcs_upload()?.is_none() => Ok(Destination::OutputDir),
            None => Err(ConfigError::Missing(format!(
                "there is no bucket for APP_ENV `{}`: add it under storage.buckets in {}, or set JUDGE_GCS_BUCKET or EXPORT_URL",
                self.app_env,
                self.variables
                    .text(ConfigFile::STORAGE.variable)
                    .unwrap_or_default()
            ))),
        }
    }

    fn gcs_upload(&self) -> Result<Option<bool>> {
        self.variables.optional("ENABLE_GCS_UPLOAD", values::flag)
    }

    pub(crate) fn bucket(&self) -> Result<Option<Given>> {
        if let Some(bucket) = self.variables.given("JUDGE_GCS_BUCKET") {
            return Ok(Some(bucket));
        }
        let document = Document::load(ConfigFile::STORAGE, &self.variables)?;
        let buckets = document
            .section("storage")?
            .fields(&["buckets"])?
            .get("buckets");
        let buckets = buckets.map_or(Ok(Vec::new()), |node| node.entries())?;
        let fallback = match self.app_env.as_str() {
            "hml" => "fqa",
            "prod" => "prd",
            same => same,
        };
        let named = |env: &str| {
            buckets
                .iter()
                .find(|(name, _)| name.eq_ignore_ascii_case(env))
        };
        named(&self.app_env)
            .or_else(|| named(fallback))
            .map(|(_, node)| node.given())
            .transpose()
    }

    fn location(&self, url: &Given) -> Result<Location> {
        let (scheme, rest) = url.parse(|text| match text.split_once("://") {
            Some((scheme @ ("gs" | "s3" | "file"), rest)) if !rest.is_empty() => {
                Ok((scheme.to_owned(), rest.to_owned()))
            }
            _ => Err("use gs://bucket/folder, s3://bucket/folder or file:///folder".to_owned()),
        })?;
        if scheme == "file" {
            let absolute = Url::parse(&url.text)
                .ok()
                .and_then(|url| url.to_file_path().ok())
                .filter(|_| rest.starts_with('/'));
            return Ok(Location::Local(
                absolute.unwrap_or_else(|| values::path(&rest)),
            ));
        }
        let (bucket, folder) = url.parse(|_| {
            let path = values::folder(&rest)?;
            let (bucket, folder) = path.split_once('/').unwrap_or((&path, ""));
            Ok((values::name(bucket)?, folder.to_owned()))
        })?;
        let needed = |error: ConfigError| {
            error.after(&format!("{} is a {scheme}:// address, and ", url.origin))
        };
        Ok(match scheme.as_str() {
            "s3" => Location::S3 {
                bucket,
                folder,
                access: self.variables.aws().map_err(needed)?.into(),
            },
            _ => Location::Gcs {
                bucket,
                folder,
                service_account: self.gcs_key().map_err(needed)?,
                endpoint: self
                    .variables
                    .optional("STORAGE_EMULATOR_HOST", values::http_url)?
                    .map(Box::new),
            },
        })
    }

    fn gcs_key(&self) -> Result<SecretString> {
        let (key, origin) = match self.variables.given("GOOGLE_CREDENTIALS_JSON") {
            Some(given) => (given.text, given.origin),
            None => {
                let file = self
                    .variables
                    .required("GOOGLE_APPLICATION_CREDENTIALS", |text| {
                        Ok(values::path(text))
                    })?;
                (
                    read_text(&file).map_err(|error| {
                        error.after("GOOGLE_APPLICATION_CREDENTIALS names a file: ")
                    })?,
                    file.display().to_string(),
                )
            }
        };
        // Checked here, because the storage library's own complaint could quote the key.
        let fields: serde_json::Value = serde_json::from_str(&key).unwrap_or_default();
        if !["private_key", "private_key_id", "client_email"]
            .iter()
            .all(|field| fields[field].is_string())
        {
            return Err(ConfigError::Invalid(format!(
                "{origin} is not a service account's JSON key: download one from Google Cloud"
            )));
        }
        Ok(key.into())
    }
}
