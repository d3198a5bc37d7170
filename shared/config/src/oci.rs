//! How to sign in to OCI.

use std::collections::BTreeMap;
use std::path::PathBuf;

use secrecy::{ExposeSecret, SecretString};
use url::Url;

use crate::files::read_text;
use crate::{ConfigError, Result, Variables, values};

af_model::spelled_enum! {
    pub enum AuthMode {
        ConfigFile = "config_file",
        InstancePrincipal = "instance_principal",
        ResourcePrincipal = "resource_principal",
        OkeWorkloadIdentity = "oke_workload_identity",
        WorkloadIdentity = "workload_identity",
    }
}

/// A key or a token. One in a file is read each time that it is needed, since the platform replaces it.
#[derive(Clone, Debug)]
pub enum Material {
    Inline(SecretString),
    File(PathBuf),
}

impl Material {
    pub fn read(&self) -> Result<SecretString> {
        Ok(match self {
            // A key that was put on one line has its line breaks written out.
            Self::Inline(text) => text.expose_secret().replace("\\n", "\n").into(),
            Self::File(path) => read_text(path)?.trim().into(),
        })
    }

    /// A resource principal's variables hold either the value or an absolute path.
    fn value_or_path(text: &str) -> Self {
        if text.starts_with('/') {
            Self::File(text.into())
        } else {
            Self::Inline(text.into())
        }
    }
}

#[derive(Clone, Debug)]
pub struct PrivateKey {
    pub pem: Material,
    pub passphrase: Option<Material>,
}

#[derive(Clone, Debug)]
pub enum OciAuth {
    ApiKey {
        key_id: String,
        key: PrivateKey,
    },
    /// A command-line session, or a resource principal.
    Token {
        token: Material,
        key: PrivateKey,
    },
    /// `token_url` replaces the address that the instance's region gives.
    Instance {
        metadata: Url,
        token_url: Option<Url>,
    },
    Workload {
        token_url: Url,
        service_account: Material,
        authority: PathBuf,
    },
}

impl Variables {
    /// The way to sign in, and the region if it names one.
    pub(crate) fn oci_auth(&self) -> Result<(OciAuth, Option<String>)> {
        let path = |name| self.required(name, |text| Ok(values::path(text)));
        let token_url = self.optional("OCI_TOKEN_URL", values::http_url)?;
        let auth = match self.required("OCI_AUTH_MODE", str::parse)? {
            AuthMode::ConfigFile => return self.api_key(),
            AuthMode::InstancePrincipal => OciAuth::Instance {
                metadata: self.required("OCI_METADATA_BASE_URL", values::http_url)?,
                token_url,
            },
            AuthMode::ResourcePrincipal => self.resource_principal()?,
            AuthMode::OkeWorkloadIdentity | AuthMode::WorkloadIdentity => OciAuth::Workload {
                token_url: match token_url {
                    Some(url) => url,
                    None => self.required("KUBERNETES_SERVICE_HOST", |host| {
                        let host = if host.contains(':') {
                            format!("[{host}]")
                        } else {
                            host.to_owned()
                        };
                        values::http_url(&format!(
                            "https://{host}:12250/resourcePrincipalSessionTokens"
                        ))
                    })?,
                },
                service_account: Material::File(path("OCI_KUBERNETES_SERVICE_ACCOUNT_TOKEN_PATH")?),
                authority: path("OCI_KUBERNETES_SERVICE_ACCOUNT_CERT_PATH")?,
            },
        };
        Ok((auth, self.text("OCI_RESOURCE_PRINCIPAL_REGION")))
    }

    fn resource_principal(&self) -> Result<OciAuth> {
        let only_2_2 = |version: &str| {
            if version == "2.2" {
                Ok(())
            } else {
                Err("only version 2.2 is supported".to_owned())
            }
        };
        self.required("OCI_RESOURCE_PRINCIPAL_VERSION", only_2_2)?;
        let material = |name| self.required(name, |text| Ok(Material::value_or_path(text)));
        let pem = material("OCI_RESOURCE_PRINCIPAL_PRIVATE_PEM")?;
        let passphrase = self
            .text("OCI_RESOURCE_PRINCIPAL_PRIVATE_PEM_PASSPHRASE")
            .map(|text| match pem {
                Material::File(_) => Material::File(text.into()),
                Material::Inline(_) => Material::Inline(text.into()),
            });
        Ok(OciAuth::Token {
            token: material("OCI_RESOURCE_PRINCIPAL_RPST")?,
            key: PrivateKey { pem, passphrase },
        })
    }

    /// From variables if they hold a key, as on Lambda, and else from OCI's own configuration file.
    fn api_key(&self) -> Result<(OciAuth, Option<String>)> {
        let inline = |text: String| Material::Inline(text.into());
        if let Some(pem) = self.text("OCI_PRIVATE_KEY") {
            let parts = ["OCI_TENANCY", "OCI_USER", "OCI_FINGERPRINT"]
                .map(|name| self.required(name, values::token));
            let key = PrivateKey {
                pem: inline(pem),
                passphrase: self.text("OCI_PASSPHRASE").map(inline),
            };
            return Ok((
                OciAuth::ApiKey {
                    key_id: parts.into_iter().collect::<Result<Vec<_>>>()?.join("/"),
                    key,
                },
                None,
            ));
        }
        let (file, name) = (
            self.text("OCI_CONFIG_FILE").unwrap_or_default(),
            self.text("OCI_PROFILE").unwrap_or_default(),
        );
        let text = read_text(&values::path(&file)).map_err(|error| {
            ConfigError::Missing(format!(
                "{error}. Set OCI_CONFIG_FILE, or OCI_PRIVATE_KEY, or another OCI_AUTH_MODE"
            ))
        })?;
        let profile = ini_profile(&text, &name).ok_or_else(|| {
            ConfigError::Invalid(format!(
                "{file} has no profile [{name}]: add it, or correct OCI_PROFILE"
            ))
        })?;
        let get = |key: &str| {
            profile.get(key).cloned().ok_or_else(|| {
                ConfigError::Invalid(format!("profile [{name}] in {file} has no `{key}`; add it"))
            })
        };
        let key = PrivateKey {
            pem: Material::File(values::path(&get("key_file")?)),
            passphrase: get("pass_phrase").ok().map(inline),
        };
        let auth = match get("security_token_file") {
            Ok(token) => OciAuth::Token {
                token: Material::File(values::path(&token)),
                key,
            },
            _ => OciAuth::ApiKey {
                key_id: [get("tenancy")?, get("user")?, get("fingerprint")?].join("/"),
                key,
            },
        };
        Ok((auth, get("region").ok()))
    }
}

/// A profile's keys over those of `[DEFAULT]`. Only a whole line can be a comment, so a `#` stays in a value.
fn ini_profile(text: &str, name: &str) -> Option<BTreeMap<String, String>> {
    let mut sections = BTreeMap::<&str, BTreeMap<_, _>>::new();
    let mut section = "";
    for line in text
        .lines()
        .map(str::trim)
        .filter(|line| !line.starts_with(['#', ';']))
    {
        if let Some(header) = line
            .strip_prefix('[')
            .and_then(|rest| rest.strip_suffix(']'))
        {
            section = header;
            sections.entry(section).or_default();
        } else if let Some((key, value)) = line.split_once(['=', ':']) {
            sections
                .entry(section)
                .or_default()
                .insert(key.trim().to_lowercase(), value.trim().to_owned());
        }
    }
    let own = sections.get(name)?.clone();
    // A profile with its own user signs with an API key, whatever session the default one has.
    let inherits =
        |(key, _): &(String, String)| key != "security_token_file" || !own.contains_key("user");
    Some(
        sections
            .remove("DEFAULT")
            .into_iter()
            .flatten()
            .filter(inherits)
            .chain(own.clone())
            .collect(),
    )
}
