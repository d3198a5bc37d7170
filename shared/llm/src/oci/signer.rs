//! OCI's request signature.

use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use reqwest::{Client, RequestBuilder};
use serde_json::Value;
use url::{Position, Url};

use super::keys::unusable;
use crate::provider::Failure;

pub struct Signer {
    pub key_id: String,
    pub key: RsaKeyPair,
}

impl Signer {
    /// A signed POST. The signature covers the time, so each attempt needs its own. The token service
    /// alone takes one that leaves the host out.
    pub fn post(
        &self,
        client: &Client,
        url: &Url,
        body: &Value,
        with_host: bool,
    ) -> Result<RequestBuilder, Failure> {
        const TARGET: &str = "(request-target)";
        let body = body.to_string();
        let mut signed = vec![
            (
                "date",
                chrono::Utc::now()
                    .format("%a, %d %b %Y %H:%M:%S GMT")
                    .to_string(),
            ),
            (
                TARGET,
                format!("post {}", &url[Position::BeforePath..Position::AfterQuery]),
            ),
            (
                "host",
                url[Position::BeforeHost..Position::AfterPort].to_owned(),
            ),
            ("content-length", body.len().to_string()),
            ("content-type", "application/json".to_owned()),
            (
                "x-content-sha256",
                BASE64_STANDARD.encode(digest(&SHA256, body.as_bytes())),
            ),
        ];
        signed.retain(|(name, _)| with_host || *name != "host");
        let lines: Vec<_> = signed
            .iter()
            .map(|(name, value)| format!("{name}: {value}"))
            .collect();
        let mut signature = vec![0; self.key.public_modulus_len()];
        let made = self.key.sign(
            &RSA_PKCS1_SHA256,
            &SystemRandom::new(),
            lines.join("\n").as_bytes(),
            &mut signature,
        );
        made.map_err(|_| unusable("the OCI key cannot sign"))?;

        let names: Vec<_> = signed.iter().map(|(name, _)| *name).collect();
        let authorization = format!(
            r#"Signature algorithm="rsa-sha256",headers="{}",keyId="{}",signature="{}",version="1""#,
            names.join(" "),
            self.key_id,
            BASE64_STANDARD.encode(signature)
        );
        // The HTTP client writes the host and the length itself, as they were signed.
        let headers = signed
            .into_iter()
            .filter(|(name, _)| ![TARGET, "host", "content-length"].contains(name));
        let request = client
            .post(url.clone())
            .header("authorization", authorization)
            .body(body);
        Ok(headers.fold(request, |request, (name, value)| {
            request.header(name, value)
        }))
    }
}
