//! Decides which database holds the ledger.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use secrecy::{SecretSlice, SecretString};

use crate::parse::{self, Parsed};
use crate::raw::without_credentials;
use crate::{ConfigError, Result, Settings, Variables};

/// The files of a wallet that are text, each after the variable that can hold its content.
const WALLET_TEXT_FILES: [(&str, &str); 2] = [
    ("ADB_WALLET_PEM", "ewallet.pem"),
    ("ADB_TNSNAMES", "tnsnames.ora"),
];

af_model::spelled_enum! {
    /// The library that talks to Oracle.
    pub enum OracleDriver {
        /// The driver in pure Rust, which needs nothing installed.
        Thin = "thin",
        /// The driver that needs Oracle's Instant Client.
        Thick = "thick",
    }
}

/// The database that holds the ledger. It is displayed without any secret.
#[derive(Clone, Debug)]
pub enum Database {
    /// The embedded database, in this file.
    Sqlite(PathBuf),
    /// An Oracle database.
    Oracle(Box<OracleAccess>),
}

/// What a driver needs to log in to Oracle.
#[derive(Clone, Debug)]
pub struct OracleAccess {
    /// The library to use.
    pub driver: OracleDriver,
    /// A TNS alias, `host:port/service`, or a connect descriptor.
    pub dsn: String,
    /// The database user.
    pub user: String,
    /// That user's password.
    pub password: SecretString,
    /// The folder that the wallet is unzipped into.
    pub wallet: Option<PathBuf>,
    /// The password of the wallet's key.
    pub wallet_password: Option<SecretString>,
    /// The name and the content of each file of a wallet that came from a secret. If there are any,
    /// they take the place of `wallet`.
    pub wallet_files: Vec<(&'static str, SecretSlice<u8>)>,
    /// A private folder for files that a driver can read only from disk.
    pub scratch: PathBuf,
    /// How long one statement may take.
    pub call_timeout: Duration,
}

impl fmt::Display for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(file) => file.display().fmt(f),
            Self::Oracle(access) => {
                let dsn = without_credentials(&access.dsn);
                write!(f, "Oracle at {dsn}, as {}", access.user)
            }
        }
    }
}

impl Settings {
    /// Returns the database that holds the ledger. That is SQLite only if `APP_ENV` is `local` and
    /// nothing suggests that Oracle was meant.
    pub fn database(&self) -> Result<Database> {
        if let Some(dsn) = self.variables.text("ADB_DSN") {
            return Ok(Database::Oracle(Box::new(self.oracle_access(dsn)?)));
        }
        if !self.is_local() {
            return Err(missing_dsn(&format!("APP_ENV `{}`", self.app_env)));
        }
        if self.variables.text("ADB_USER").is_some() {
            return Err(missing_dsn("ADB_USER"));
        }
        Ok(Database::Sqlite(self.data_dir.join("ledger.sqlite")))
    }

    fn oracle_access(&self, dsn: String) -> Result<OracleAccess> {
        let variables = &self.variables;
        let wallet_files = wallet_files(variables)?;
        let parse_wallet = if wallet_files.is_empty() {
            parse_wallet_folder
        } else {
            // The folder is not used, so it need not exist.
            parse::path
        };
        Ok(OracleAccess {
            driver: variables.required("ADB_DRIVER", str::parse)?,
            dsn,
            user: variables.required("ADB_USER", parse::text)?,
            password: variables.required("ADB_PASSWORD", parse::text)?.into(),
            wallet: variables.optional("ADB_WALLET_LOCATION", parse_wallet)?,
            wallet_password: variables.text("ADB_WALLET_PASSWORD").map(Into::into),
            wallet_files,
            scratch: self.data_dir.join("oracle"),
            call_timeout: variables
                .required("ADB_CALL_TIMEOUT_SECONDS", parse::seconds(1.0..=3600.0))?,
        })
    }
}

fn missing_dsn(needed_by: &str) -> ConfigError {
    ConfigError::Missing(format!(
        "{needed_by} needs a database, and ADB_DSN is not set: \
         set it, or use APP_ENV=local and no ADB_USER for the embedded one"
    ))
}

/// Returns the files of a wallet whose contents are given in variables.
fn wallet_files(variables: &Variables) -> Result<Vec<(&'static str, SecretSlice<u8>)>> {
    let mut files = Vec::new();
    for (variable, file_name) in WALLET_TEXT_FILES {
        if let Some(content) = variables.text(variable) {
            files.push((file_name, format!("{content}\n").into_bytes().into()));
        }
    }
    if let Some(bytes) = variables.optional("ADB_WALLET_SSO", parse_sso_wallet)? {
        files.push(("cwallet.sso", bytes.into()));
    }
    Ok(files)
}

fn parse_sso_wallet(text: &str) -> Parsed<Vec<u8>> {
    BASE64_STANDARD
        .decode(text.replace(char::is_whitespace, ""))
        .map_err(|_| "give cwallet.sso in base64".to_owned())
}

fn parse_wallet_folder(text: &str) -> Parsed<PathBuf> {
    let folder = parse::expand_home(text);
    if !folder.is_dir() {
        return Err("name the folder that the wallet is unzipped into".to_owned());
    }
    Ok(folder)
}
