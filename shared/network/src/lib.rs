//! Makes HTTP clients that use the deployment's proxy and certificate authorities, and recognises
//! the failures that only a change to those settings can fix.

#![warn(missing_docs)]

use af_config::Network;
use af_model::fault::{Fault, FaultKind, Result};
use af_remote::with_causes;
use reqwest::{Certificate, Client, ClientBuilder, NoProxy, Proxy};
use secrecy::ExposeSecret;

/// What the HTTP library says when a proxy answers a request for a tunnel with HTTP 407.
pub const PROXY_LOGIN_PROBLEM: &str = "proxy authorization required";
/// The remedy for a proxy that answers HTTP 407.
pub const PROXY_LOGIN_REMEDY: &str = "Put the proxy's user and password in HTTPS_PROXY or \
    HTTP_PROXY, as in http://user:password@proxy:3128, or list the host in NO_PROXY";

/// Pairs of what a connection's error says, and its remedy. The first that matches wins. The errors
/// are known by their text, because the libraries keep their types private.
const REMEDIES: [(&str, &str); 4] = [
    (
        "certificate not valid for name",
        "Use the host name that the server's certificate is for",
    ),
    (
        "certificate expired",
        "Check this machine's clock, or have the server's certificate renewed",
    ),
    (
        "invalid peer certificate",
        "If a private authority or a proxy signed it, set SSL_CERT_FILE to a PEM file with that \
         authority's certificate",
    ),
    (PROXY_LOGIN_PROBLEM, PROXY_LOGIN_REMEDY),
];

/// Finishes a client, so that it uses the proxies and authorities of `network`.
pub fn build_client(builder: ClientBuilder, network: &Network) -> Result<Client> {
    // The process's own variables are part of `network`, so the library must not read them again.
    let mut builder = builder.no_proxy();
    let exceptions = NoProxy::from_string(&network.no_proxy);
    if let Some(address) = &network.https_proxy {
        let proxy = Proxy::https(address.expose_secret()).map_err(unusable)?;
        builder = builder.proxy(proxy.no_proxy(exceptions.clone()));
    }
    if let Some(address) = &network.http_proxy {
        let proxy = Proxy::http(address.expose_secret()).map_err(unusable)?;
        builder = builder.proxy(proxy.no_proxy(exceptions));
    }
    if let Some(pem) = &network.authorities {
        let certificates = Certificate::from_pem_bundle(pem.as_bytes()).map_err(unusable)?;
        builder = builder.tls_certs_merge(certificates);
    }
    builder.build().map_err(unusable)
}

/// Returns the remedy for a connection's error, if no retry can fix it. `problem` is the error with
/// its causes.
pub fn remedy_for(problem: &str) -> Option<&'static str> {
    let (_, remedy) = REMEDIES.iter().find(|(text, _)| problem.contains(text))?;
    Some(remedy)
}

fn unusable(error: reqwest::Error) -> Fault {
    let cause = with_causes(&error.without_url());
    FaultKind::Misconfigured.because(format!(
        "HTTPS cannot be set up: {cause}. Check SSL_CERT_FILE and HTTPS_PROXY"
    ))
}
