//! Reads how to reach other hosts: through which proxy, and trusting which authorities.
//!
//! HTTP libraries read these variables from the process's environment only. Reading them here lets
//! them come from `.env` or a secret too.

use secrecy::SecretString;
use url::Url;

use crate::files::read_text;
use crate::parse::{self, Parsed};
use crate::{Result, Variables};

/// The proxies and certificate authorities of every HTTP client. The default connects directly,
/// and trusts the system's authorities.
#[derive(Clone, Debug, Default)]
pub struct Network {
    /// The address of the proxy for `https://` addresses. It may hold a password.
    pub https_proxy: Option<SecretString>,
    /// The address of the proxy for `http://` addresses. It may hold a password.
    pub http_proxy: Option<SecretString>,
    /// The hosts that are reached without a proxy, separated by commas.
    pub no_proxy: String,
    /// The certificates of further authorities to trust, in PEM form.
    pub authorities: Option<String>,
}

impl Variables {
    /// Returns the proxies and certificate authorities that are set.
    pub(crate) fn network(&self) -> Result<Network> {
        let for_all = self.optional("ALL_PROXY", parse_proxy)?;
        let for_https = self.optional("HTTPS_PROXY", parse_proxy)?;
        let for_http = self.optional("HTTP_PROXY", parse_proxy)?;
        Ok(Network {
            https_proxy: for_https.or(for_all.clone()),
            http_proxy: for_http.or(for_all),
            no_proxy: self.text("NO_PROXY").unwrap_or_default(),
            authorities: self.optional("SSL_CERT_FILE", read_authorities)?,
        })
    }
}

/// Parses a proxy's address. As in curl, one without a scheme is reached by HTTP.
fn parse_proxy(text: &str) -> Parsed<SecretString> {
    let address = if text.contains("://") {
        text.to_owned()
    } else {
        format!("http://{text}")
    };
    match Url::parse(&address) {
        Ok(_) => Ok(address.into()),
        Err(_) => Err(
            "use http://host:port, or http://user:password@host:port with any \
                       `#`, `/` or `?` in the password percent-encoded"
                .to_owned(),
        ),
    }
}

fn read_authorities(path: &str) -> Parsed<String> {
    let pem = read_text(&parse::expand_home(path)).map_err(|error| error.to_string())?;
    if !pem.contains("-----BEGIN CERTIFICATE-----") {
        let remedy = "the file holds no certificate in PEM form. \
                      Convert one with `openssl x509 -inform der`";
        return Err(remedy.to_owned());
    }
    Ok(pem)
}
