//! Signs requests as OCI requires: with RSA-SHA256, over the main headers and a hash of the body.

use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use chrono::Utc;
use reqwest::{Client, RequestBuilder};
use serde_json::Value;
use url::{Position, Url};

use super::misconfigured;
use crate::provider::Failure;

/// The key id of a request that is signed for a token is this, followed by the token.
const TOKEN_PREFIX: &str = "ST$";
/// This stands for the method and the path. It is signed like a header, but is not one.
const REQUEST_TARGET: &str = "(request-target)";
/// These are signed but not set, because the HTTP client writes them itself.
const WRITTEN_BY_CLIENT: [&str; 3] = [REQUEST_TARGET, "host", "content-length"];

/// A key, and the id under which OCI knows it.
pub struct Signer {
    pub key_id: String,
    pub key: RsaKeyPair,
}

/// Whether a signature covers the host. Only the token service takes one that does not.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HostHeader {
    Signed,
    Unsigned,
}

impl Signer {
    /// Makes a signer from a token and the key that it was issued for.
    pub fn for_token(token: &str, key: RsaKeyPair) -> Self {
        Self {
            key_id: format!("{TOKEN_PREFIX}{}", token.trim_start_matches(TOKEN_PREFIX)),
            key,
        }
    }

    /// Returns the token that this signs for, if it is not an API key.
    pub fn token(&self) -> Option<&str> {
        self.key_id.strip_prefix(TOKEN_PREFIX)
    }

    /// Builds a signed POST. The signature covers the time, so each attempt needs a new one.
    pub fn post(
        &self,
        client: &Client,
        url: &Url,
        body: &Value,
        host: HostHeader,
    ) -> Result<RequestBuilder, Failure> {
        let body = body.to_string();
        let headers = headers_to_sign(url, &body, host);
        let mut request = client
            .post(url.clone())
            .header("authorization", self.authorization(&headers)?)
            .body(body);
        for (name, value) in headers {
            if !WRITTEN_BY_CLIENT.contains(&name) {
                request = request.header(name, value);
            }
        }
        Ok(request)
    }

    fn authorization(&self, headers: &[(&str, String)]) -> Result<String, Failure> {
        let names: Vec<_> = headers.iter().map(|(name, _)| *name).collect();
        let lines: Vec<_> = headers
            .iter()
            .map(|(name, value)| format!("{name}: {value}"))
            .collect();
        let signature = self.sign(&lines.join("\n"))?;
        Ok(format!(
            "Signature algorithm=\"rsa-sha256\",headers=\"{}\",keyId=\"{}\",\
             signature=\"{signature}\",version=\"1\"",
            names.join(" "),
            self.key_id
        ))
    }

    /// Returns the signature of `text`, in base64.
    fn sign(&self, text: &str) -> Result<String, Failure> {
        let random = SystemRandom::new();
        let mut signature = vec![0; self.key.public_modulus_len()];
        self.key
            .sign(&RSA_PKCS1_SHA256, &random, text.as_bytes(), &mut signature)
            .map_err(|_| misconfigured("the OCI key cannot sign"))?;
        Ok(BASE64_STANDARD.encode(signature))
    }
}

fn headers_to_sign(url: &Url, body: &str, host: HostHeader) -> Vec<(&'static str, String)> {
    let date = Utc::now().format("%a, %d %b %Y %H:%M:%S GMT");
    let path = &url[Position::BeforePath..Position::AfterQuery];
    let mut headers = vec![
        ("date", date.to_string()),
        (REQUEST_TARGET, format!("post {path}")),
    ];
    if host == HostHeader::Signed {
        let host_and_port = &url[Position::BeforeHost..Position::AfterPort];
        headers.push(("host", host_and_port.to_owned()));
    }
    let body_hash = digest(&SHA256, body.as_bytes());
    headers.extend([
        ("content-length", body.len().to_string()),
        ("content-type", "application/json".to_owned()),
        ("x-content-sha256", BASE64_STANDARD.encode(body_hash)),
    ]);
    headers
}
