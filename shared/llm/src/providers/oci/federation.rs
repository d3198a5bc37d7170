//! Trades the identity that a platform gives its machines for an OCI token.

use std::path::Path;
use std::time::Duration;

use af_config::SecretSource;
use af_remote::excerpt;
use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use reqwest::{Certificate, Client, ClientBuilder, RequestBuilder, redirect};
use secrecy::ExposeSecret;
use serde_json::{Value, json};
use url::Url;
use x509_cert::der::Decode;

use super::keys::{self, PemBlock, SessionKey};
use super::misconfigured;
use super::signer::{HostHeader, Signer};
use crate::http::{read_body, transport_failure};
use crate::provider::Failure;

/// A service on the same machine or in the same cluster answers at once or not at all.
const LOCAL_TIMEOUT: Duration = Duration::from_secs(20);
/// The short codes that instance metadata can give in place of a region's name.
const REGIONS: [(&str, &str); 7] = [
    ("iad", "us-ashburn-1"),
    ("phx", "us-phoenix-1"),
    ("ord", "us-chicago-1"),
    ("gru", "sa-saopaulo-1"),
    ("vcp", "sa-vinhedo-1"),
    ("fra", "eu-frankfurt-1"),
    ("lhr", "uk-london-1"),
];

/// A service that takes part in signing in, as error messages describe it.
struct SignInService {
    name: &'static str,
    remedy: &'static str,
}

const INSTANCE_METADATA: SignInService = SignInService {
    name: "the instance's metadata",
    remedy: "Is this an OCI instance?",
};
const OCI_TOKEN_SERVICE: SignInService = SignInService {
    name: "OCI's token service",
    remedy: "Check the instance's dynamic group",
};
const CLUSTER_TOKEN_SERVICE: SignInService = SignInService {
    name: "the cluster's token service",
    remedy: "Workload identity needs an enhanced cluster and an IAM policy",
};

impl SignInService {
    /// Sends a request to the service, and returns the text of its reply.
    async fn fetch(&self, request: RequestBuilder) -> Result<String, Failure> {
        let response = match request.send().await {
            Ok(response) => response,
            Err(error) => {
                return Err(match transport_failure(error) {
                    Failure::Failed { problem, .. } => self.unavailable(&problem),
                    fatal => fatal,
                });
            }
        };
        match response.status().as_u16() {
            200..=299 => Ok(String::from_utf8_lossy(&read_body(response).await?).into_owned()),
            status @ (429 | 500..) => Err(self.unavailable(&format!("HTTP {status}"))),
            status => Err(misconfigured(format!(
                "{} answered HTTP {status}. {}",
                self.name, self.remedy
            ))),
        }
    }

    fn unavailable(&self, problem: &str) -> Failure {
        Failure::Failed {
            wait: None,
            problem: format!("signing in, {}: {problem}", self.name),
        }
    }
}

/// Trades a compute instance's certificate for a token. Certificates are rotated, so they are
/// fetched for each token.
pub async fn sign_in_instance(
    client: &Client,
    metadata_url: &Url,
    token_url: Option<&Url>,
) -> Result<Signer, Failure> {
    let metadata = InstanceMetadata {
        client: no_proxy_client().build().map_err(transport_failure)?,
        url: metadata_url,
    };
    let leaf = metadata.certificate("identity/cert.pem").await?;
    let intermediate = metadata.certificate("identity/intermediate.pem").await?;
    let token_url = match token_url {
        Some(url) => url.clone(),
        None => regional_token_url(metadata.get("instance/region").await?.trim())?,
    };
    let instance = Signer {
        key_id: format!("{}/fed-x509/{}", tenancy_of(&leaf)?, fingerprint_of(&leaf)),
        key: keys::parse(&metadata.get("identity/key.pem").await?, None)?,
    };

    let session_key = SessionKey::generate()?;
    let body = json!({
        "certificate": BASE64_STANDARD.encode(leaf),
        "publicKey": session_key.public_base64,
        "intermediateCertificates": [BASE64_STANDARD.encode(intermediate)],
    });
    let request = instance.post(client, &token_url, &body, HostHeader::Unsigned)?;
    let reply = OCI_TOKEN_SERVICE.fetch(request).await?;
    let token = token_in(reply.as_bytes())?;
    Ok(Signer::for_token(&token, session_key.pair))
}

/// Trades a pod's service account token for an OCI one.
pub async fn sign_in_workload(
    token_url: &Url,
    service_account: &SecretSource,
    authority: &Path,
) -> Result<Signer, Failure> {
    let mut builder = no_proxy_client();
    if token_url.scheme() == "https" {
        builder = builder.tls_certs_only(read_certificates(authority)?);
    }
    let client = builder.build().map_err(misconfigured)?;
    let account_token = service_account.read().map_err(misconfigured)?;

    let session_key = SessionKey::generate()?;
    let request = client
        .post(token_url.clone())
        .json(&json!({"podKey": session_key.public_base64}))
        .bearer_auth(account_token.expose_secret());
    let reply = CLUSTER_TOKEN_SERVICE.fetch(request).await?;
    // This service wraps its JSON in base64, and that in quotes.
    let json = BASE64_STANDARD.decode(reply.trim().trim_matches('"'));
    let token = token_in(&json.unwrap_or_default())?;
    Ok(Signer::for_token(&token, session_key.pair))
}

struct InstanceMetadata<'a> {
    client: Client,
    url: &'a Url,
}

impl InstanceMetadata<'_> {
    async fn get(&self, path: &str) -> Result<String, Failure> {
        let url = format!("{}/{path}", self.url.as_str().trim_end_matches('/'));
        // The service demands this fixed header, which is not a secret.
        let request = self.client.get(url).bearer_auth("Oracle");
        INSTANCE_METADATA.fetch(request).await
    }

    /// Returns a certificate in DER form.
    async fn certificate(&self, path: &str) -> Result<Vec<u8>, Failure> {
        match PemBlock::first_in(&self.get(path).await?) {
            Some(block) => Ok(block.der),
            None => Err(misconfigured(format!("the instance's {path} is not PEM"))),
        }
    }
}

fn tenancy_of(certificate: &[u8]) -> Result<String, Failure> {
    let subject = x509_cert::Certificate::from_der(certificate)
        .map(|parsed| parsed.tbs_certificate().subject().to_string())
        .unwrap_or_default();
    for part in subject.split([',', '+', '=']) {
        for prefix in ["opc-tenant:", "opc-identity:"] {
            if let Some(tenancy) = part.strip_prefix(prefix) {
                return Ok(tenancy.to_owned());
            }
        }
    }
    Err(misconfigured("the instance's certificate names no tenancy"))
}

fn fingerprint_of(certificate: &[u8]) -> String {
    let hash = digest(&SHA1_FOR_LEGACY_USE_ONLY, certificate);
    let bytes = hash.as_ref().iter();
    let hex_bytes: Vec<_> = bytes.map(|byte| format!("{byte:02X}")).collect();
    hex_bytes.join(":")
}

fn regional_token_url(region: &str) -> Result<Url, Failure> {
    let name = REGIONS
        .iter()
        .find(|(code, _)| code.eq_ignore_ascii_case(region))
        .map_or(region, |(_, name)| name);
    // The name becomes part of a host, so it must not be able to change the domain.
    let is_region_name =
        name.contains('-') && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    match Url::parse(&format!("https://auth.{name}.oraclecloud.com/v1/x509")) {
        Ok(url) if is_region_name => Ok(url),
        _ => Err(misconfigured(format!(
            "the region `{}` is not known. Set OCI_TOKEN_URL",
            excerpt(region, "")
        ))),
    }
}

fn read_certificates(path: &Path) -> Result<Vec<Certificate>, Failure> {
    let file = SecretSource::File(path.to_owned());
    let pem = file.read().map_err(misconfigured)?;
    Certificate::from_pem_bundle(pem.expose_secret().as_bytes()).map_err(misconfigured)
}

/// Starts a client for an address on this machine or in its cluster, which no proxy can reach.
fn no_proxy_client() -> ClientBuilder {
    Client::builder()
        .no_proxy()
        .timeout(LOCAL_TIMEOUT)
        .redirect(redirect::Policy::none())
}

fn token_in(reply: &[u8]) -> Result<String, Failure> {
    let reply: Value = serde_json::from_slice(reply).unwrap_or_default();
    match reply["token"].as_str() {
        Some(token) => Ok(token.to_owned()),
        None => Err(misconfigured(
            "the token service's reply holds no token. Check OCI_TOKEN_URL",
        )),
    }
}
