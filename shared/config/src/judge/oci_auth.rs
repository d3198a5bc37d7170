//! Reads how to sign in to OCI, from the variables and from OCI's own configuration file.

use std::collections::BTreeMap;
use std::path::PathBuf;

use secrecy::{ExposeSecret, SecretString};
use url::Url;

use crate::files::read_text;
use crate::parse::{self, Parsed};
use crate::{ConfigError, Result, Variables};

af_model::spelled_enum! {
    /// The values of `OCI_AUTH_MODE`. The last two mean the same.
    pub enum AuthMode {
        ConfigFile = "config_file",
        InstancePrincipal = "instance_principal",
        ResourcePrincipal = "resource_principal",
        OkeWorkloadIdentity = "oke_workload_identity",
        WorkloadIdentity = "workload_identity",
    }
}

/// Where a key or a token is kept.
#[derive(Clone, Debug)]
pub enum SecretSource {
    /// It was given as a value.
    Inline(SecretString),
    /// It is in this file, which the platform can replace at any time.
    File(PathBuf),
}

impl SecretSource {
    /// Returns the secret. A file is read again on every call.
    pub fn read(&self) -> Result<SecretString> {
        match self {
            // A key that was put on one line has its line breaks written as `\n`.
            Self::Inline(text) => Ok(text.expose_secret().replace("\\n", "\n").into()),
            Self::File(path) => Ok(read_text(path)?.trim().into()),
        }
    }

    fn inline(text: &str) -> Self {
        Self::Inline(text.into())
    }

    fn file(path: &str) -> Self {
        Self::File(parse::expand_home(path))
    }
}

/// An RSA key that signs requests.
#[derive(Clone, Debug)]
pub struct PrivateKey {
    /// The key, in PEM form.
    pub pem: SecretSource,
    /// The passphrase, if the key is encrypted.
    pub passphrase: Option<SecretSource>,
}

/// A way to sign requests to OCI.
#[derive(Clone, Debug)]
pub enum OciAuth {
    /// A user's API key signs.
    ApiKey {
        /// The key's id, as `tenancy/user/fingerprint`.
        key_id: String,
        /// The key itself.
        key: PrivateKey,
    },
    /// A token that has already been issued signs: a command-line session's, or a resource
    /// principal's.
    Token {
        /// The token.
        token: SecretSource,
        /// The key that it was issued for.
        key: PrivateKey,
    },
    /// A compute instance trades its certificate for a token.
    Instance {
        /// The address of the instance's metadata service.
        metadata: Url,
        /// An address that replaces that of the token service in the instance's region.
        token_url: Option<Url>,
    },
    /// A Kubernetes pod trades its service account's token for an OCI one.
    Workload {
        /// The address of the cluster's token service.
        token_url: Url,
        /// The service account's token.
        service_account: SecretSource,
        /// The file that holds the certificate of the cluster's authority.
        authority: PathBuf,
    },
}

/// A way to sign in, and the region that came with it, if any.
pub(super) struct SignIn {
    pub auth: OciAuth,
    pub region: Option<String>,
}

/// Reads the way to sign in that `OCI_AUTH_MODE` chooses.
pub(super) fn read(variables: &Variables) -> Result<SignIn> {
    let token_url = variables.optional("OCI_TOKEN_URL", parse::http_url)?;
    let auth = match variables.required("OCI_AUTH_MODE", str::parse)? {
        AuthMode::ConfigFile => return user_sign_in(variables),
        AuthMode::InstancePrincipal => OciAuth::Instance {
            metadata: variables.required("OCI_METADATA_BASE_URL", parse::http_url)?,
            token_url,
        },
        AuthMode::ResourcePrincipal => resource_principal(variables)?,
        AuthMode::OkeWorkloadIdentity | AuthMode::WorkloadIdentity => {
            workload_identity(variables, token_url)?
        }
    };
    Ok(SignIn {
        auth,
        region: variables.text("OCI_RESOURCE_PRINCIPAL_REGION"),
    })
}

fn workload_identity(variables: &Variables, token_url: Option<Url>) -> Result<OciAuth> {
    let token_url = match token_url {
        Some(url) => url,
        None => variables.required("KUBERNETES_SERVICE_HOST", cluster_token_url)?,
    };
    let token_file =
        variables.required("OCI_KUBERNETES_SERVICE_ACCOUNT_TOKEN_PATH", parse::path)?;
    Ok(OciAuth::Workload {
        token_url,
        service_account: SecretSource::File(token_file),
        authority: variables.required("OCI_KUBERNETES_SERVICE_ACCOUNT_CERT_PATH", parse::path)?,
    })
}

fn cluster_token_url(host: &str) -> Parsed<Url> {
    let is_ipv6 = host.contains(':');
    let host = if is_ipv6 {
        format!("[{host}]")
    } else {
        host.to_owned()
    };
    parse::http_url(&format!(
        "https://{host}:12250/resourcePrincipalSessionTokens"
    ))
}

fn resource_principal(variables: &Variables) -> Result<OciAuth> {
    variables.required("OCI_RESOURCE_PRINCIPAL_VERSION", check_principal_version)?;
    let pem = variables.required("OCI_RESOURCE_PRINCIPAL_PRIVATE_PEM", parse_value_or_path)?;
    // The passphrase is given in the same way as its key, whatever it looks like.
    let passphrase = variables.text("OCI_RESOURCE_PRINCIPAL_PRIVATE_PEM_PASSPHRASE");
    let passphrase = passphrase.map(|text| match pem {
        SecretSource::File(_) => SecretSource::File(text.into()),
        SecretSource::Inline(_) => SecretSource::inline(&text),
    });
    Ok(OciAuth::Token {
        token: variables.required("OCI_RESOURCE_PRINCIPAL_RPST", parse_value_or_path)?,
        key: PrivateKey { pem, passphrase },
    })
}

fn check_principal_version(version: &str) -> Parsed<()> {
    if version != "2.2" {
        return Err("only version 2.2 is supported".to_owned());
    }
    Ok(())
}

/// Parses a resource principal's variable, which holds either a value or an absolute path.
fn parse_value_or_path(text: &str) -> Parsed<SecretSource> {
    if text.starts_with('/') {
        Ok(SecretSource::file(text))
    } else {
        Ok(SecretSource::inline(text))
    }
}

/// Reads a user's key from the variables, as on Lambda, or else from OCI's configuration file.
fn user_sign_in(variables: &Variables) -> Result<SignIn> {
    let Some(pem) = variables.text("OCI_PRIVATE_KEY") else {
        return FileProfile::load(variables)?.sign_in();
    };
    let tenancy = variables.required("OCI_TENANCY", parse::token)?;
    let user = variables.required("OCI_USER", parse::token)?;
    let fingerprint = variables.required("OCI_FINGERPRINT", parse::token)?;
    let passphrase = variables.text("OCI_PASSPHRASE");
    let auth = OciAuth::ApiKey {
        key_id: format!("{tenancy}/{user}/{fingerprint}"),
        key: PrivateKey {
            pem: SecretSource::inline(&pem),
            passphrase: passphrase.as_deref().map(SecretSource::inline),
        },
    };
    Ok(SignIn { auth, region: None })
}

type IniSection = BTreeMap<String, String>;

/// One profile of OCI's configuration file, with what it inherits from `[DEFAULT]`.
struct FileProfile {
    path: String,
    name: String,
    values: IniSection,
}

impl FileProfile {
    fn load(variables: &Variables) -> Result<Self> {
        let path = variables.required("OCI_CONFIG_FILE", parse::text)?;
        let name = variables.required("OCI_PROFILE", parse::text)?;
        let text = read_text(&parse::expand_home(&path)).map_err(|error| {
            ConfigError::Missing(format!(
                "{error}. Set OCI_CONFIG_FILE, or OCI_PRIVATE_KEY, or another OCI_AUTH_MODE"
            ))
        })?;
        let mut sections = parse_ini(&text);
        let Some(own) = sections.remove(name.as_str()) else {
            return Err(ConfigError::Invalid(format!(
                "{path} has no profile [{name}]: add it, or correct OCI_PROFILE"
            )));
        };
        let mut values = sections.remove("DEFAULT").unwrap_or_default();
        // A profile with its own user signs with an API key, whatever session the default one has.
        if own.contains_key("user") {
            values.remove("security_token_file");
        }
        values.extend(own);
        Ok(Self { path, name, values })
    }

    fn sign_in(&self) -> Result<SignIn> {
        let key = PrivateKey {
            pem: SecretSource::file(self.require("key_file")?),
            passphrase: self.get("pass_phrase").map(SecretSource::inline),
        };
        let auth = match self.get("security_token_file") {
            Some(path) => OciAuth::Token {
                token: SecretSource::file(path),
                key,
            },
            None => OciAuth::ApiKey {
                key_id: self.key_id()?,
                key,
            },
        };
        Ok(SignIn {
            auth,
            region: self.get("region").map(str::to_owned),
        })
    }

    fn key_id(&self) -> Result<String> {
        let tenancy = self.require("tenancy")?;
        let user = self.require("user")?;
        let fingerprint = self.require("fingerprint")?;
        Ok(format!("{tenancy}/{user}/{fingerprint}"))
    }

    fn get(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(String::as_str)
    }

    fn require(&self, key: &str) -> Result<&str> {
        self.get(key).ok_or_else(|| {
            ConfigError::Invalid(format!(
                "profile [{}] in {} has no `{key}`; add it",
                self.name, self.path
            ))
        })
    }
}

/// Returns the sections of an INI file by name. Only a whole line can be a comment, so a `#` stays
/// in a value.
fn parse_ini(text: &str) -> BTreeMap<&str, IniSection> {
    let mut sections = BTreeMap::<&str, IniSection>::new();
    let mut current = "";
    for line in text.lines().map(str::trim) {
        if line.starts_with(['#', ';']) {
            continue;
        }
        if let Some(rest) = line.strip_prefix('[')
            && let Some(name) = rest.strip_suffix(']')
        {
            current = name;
            sections.entry(current).or_default();
        } else if let Some((key, value)) = line.split_once(['=', ':']) {
            let section = sections.entry(current).or_default();
            section.insert(key.trim().to_lowercase(), value.trim().to_owned());
        }
    }
    sections
}
