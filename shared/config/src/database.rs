//! Which database holds the ledger.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use base64::Engine;
use secrecy::{SecretSlice, SecretString};

use crate::values::{self, without_credentials};
use crate::{ConfigError, Result, Settings};

af_model::spelled_enum! {
    pub enum OracleDriver {
        /// Pure Rust.
        Thin = "thin",
        /// Over Oracle's Instant Client.
        Thick = "thick",
    }
}

#[derive(Clone, Debug)]
pub enum Database {
    Sqlite(PathBuf),
    Oracle(Box<OracleAccess>),
}

#[derive(Clone, Debug)]
pub struct OracleAccess {
    pub driver: OracleDriver,
    pub dsn: String,
    pub user: String,
    pub password: SecretString,
    pub wallet: Option<PathBuf>,
    pub wallet_password: Option<SecretString>,
    /// A wallet that came from a secret, by file name. It takes the place of `wallet`.
    pub wallet_files: Vec<(&'static str, SecretSlice<u8>)>,
    /// A private folder for files that a driver can read only from disk.
    pub scratch: PathBuf,
    pub call_timeout: Duration,
}

impl fmt::Display for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(file) => file.display().fmt(f),
            Self::Oracle(access) => {
                write!(
                    f,
                    "Oracle at {}, as {}",
                    without_credentials(&access.dsn),
                    access.user
                )
            }
        }
    }
}

impl Settings {
    pub fn database(&self) -> Result<Database> {
        let v = &self.variables;
        let Some(dsn) = v.text("ADB_DSN") else {
            if self.is_local() && v.text("ADB_USER").is_none() {
                return Ok(Database::Sqlite(self.data_dir.join("ledger.sqlite")));
            }
            let asker = if self.is_local() {
                "ADB_USER".to_owned()
            } else {
                format!("APP_ENV `{}`", self.app_env)
            };
            return Err(ConfigError::Missing(format!(
                "{asker} needs a database, and ADB_DSN is not set: set it, or use APP_ENV=local and no ADB_USER for the embedded one"
            )));
        };
        let text = |text: &str| Ok(text.to_owned());
        let mut wallet_files = Vec::new();
        for (variable, file) in [
            ("ADB_WALLET_PEM", "ewallet.pem"),
            ("ADB_TNSNAMES", "tnsnames.ora"),
        ] {
            wallet_files.extend(
                v.text(variable)
                    .map(|content| (file, format!("{content}\n").into_bytes().into())),
            );
        }
        let decode = |text: &str| {
            let bytes =
                base64::prelude::BASE64_STANDARD.decode(text.replace(char::is_whitespace, ""));
            bytes.map_err(|_| "give cwallet.sso in base64".to_owned())
        };
        wallet_files.extend(
            v.optional("ADB_WALLET_SSO", decode)?
                .map(|bytes| ("cwallet.sso", bytes.into())),
        );
        let folder = |text: &str| {
            let exists = values::path(text).is_dir() || !wallet_files.is_empty();
            exists
                .then(|| values::path(text))
                .ok_or_else(|| "name the folder that the wallet is unzipped into".to_owned())
        };
        Ok(Database::Oracle(Box::new(OracleAccess {
            driver: v.required("ADB_DRIVER", str::parse)?,
            dsn,
            user: v.required("ADB_USER", text)?,
            password: v.required("ADB_PASSWORD", text)?.into(),
            wallet: v.optional("ADB_WALLET_LOCATION", folder)?,
            wallet_password: v.text("ADB_WALLET_PASSWORD").map(Into::into),
            wallet_files,
            scratch: self.data_dir.join("oracle"),
            call_timeout: Duration::from_secs_f64(
                v.required("ADB_CALL_TIMEOUT_SECONDS", values::number(1.0..=3600.0))?,
            ),
        })))
    }
}
