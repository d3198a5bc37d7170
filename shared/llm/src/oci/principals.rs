//! Who signs: an API key, or a token that is fetched and then renewed before it ends.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use af_config::{Material, OciAuth};
use af_model::text::excerpt;
use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use aws_lc_rs::signature::RsaKeyPair;
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use reqwest::{Certificate, Client, ClientBuilder, RequestBuilder, redirect};
use secrecy::ExposeSecret;
use serde_json::{Value, json};
use tokio::sync::Mutex;
use url::Url;
use x509_cert::der::Decode;

use super::keys::{self, unusable};
use super::signer::Signer;
use crate::chat::{body_of, lost};
use crate::provider::Failure;

/// A token that is nearly over when it comes is still used this long, so that each call does not fetch one.
const SHORTEST_USE: i64 = 1;
const REGIONS: [(&str, &str); 7] = [
    ("iad", "us-ashburn-1"),
    ("phx", "us-phoenix-1"),
    ("ord", "us-chicago-1"),
    ("gru", "sa-saopaulo-1"),
    ("vcp", "sa-vinhedo-1"),
    ("fra", "eu-frankfurt-1"),
    ("lhr", "uk-london-1"),
];

pub struct Principal {
    auth: OciAuth,
    current: Mutex<Option<SignedIn>>,
    /// The last sign-in was the answer to a 401, and no call has worked since.
    retried: AtomicBool,
}

struct SignedIn {
    signer: Arc<Signer>,
    at: Instant,
    /// In Unix seconds.
    renew_at: Option<i64>,
}

impl Principal {
    pub fn new(auth: OciAuth) -> Self {
        Self {
            auth,
            current: Mutex::new(None),
            retried: false.into(),
        }
    }

    pub async fn signer(&self, client: &Client) -> Result<Arc<Signer>, Failure> {
        let mut current = self.current.lock().await;
        let now = chrono::Utc::now().timestamp();
        if let Some(valid) = current
            .as_ref()
            .filter(|current| current.renew_at.is_none_or(|at| now < at))
        {
            return Ok(Arc::clone(&valid.signer));
        }
        let (key_id, key) = self.sign_in(client).await?;
        let renew_at = key_id
            .strip_prefix("ST$")
            .and_then(halfway)
            .map(|at| at.max(now + SHORTEST_USE));
        Ok(Arc::clone(
            &current
                .insert(SignedIn {
                    signer: Arc::new(Signer { key_id, key }),
                    at: Instant::now(),
                    renew_at,
                })
                .signer,
        ))
    }

    pub fn worked(&self) {
        self.retried.store(false, Ordering::Relaxed);
    }

    /// After a 401 for a call made at `sent`: says whether the next would be signed differently.
    pub async fn forget(&self, sent: Instant) -> bool {
        let mut current = self.current.lock().await;
        if current.as_ref().is_none_or(|current| current.at > sent) {
            return true;
        }
        let may_help = !matches!(self.auth, OciAuth::ApiKey { .. })
            && !self.retried.swap(true, Ordering::Relaxed);
        current.take_if(|_| may_help).is_some()
    }

    async fn sign_in(&self, client: &Client) -> Result<(String, RsaKeyPair), Failure> {
        let (token, key) = match &self.auth {
            OciAuth::ApiKey { key_id, key } => return Ok((key_id.clone(), keys::read(key)?)),
            OciAuth::Token { token, key } => (
                token.read().map_err(unusable)?.expose_secret().to_owned(),
                keys::read(key)?,
            ),
            OciAuth::Instance {
                metadata,
                token_url,
            } => instance(client, metadata, token_url.as_ref()).await?,
            OciAuth::Workload {
                token_url,
                service_account,
                authority,
            } => workload(token_url, service_account, authority).await?,
        };
        Ok((format!("ST${}", token.trim_start_matches("ST$")), key))
    }
}

/// The middle of a token's life, or a minute before its end if that is sooner or its start is not given.
fn halfway(token: &str) -> Option<i64> {
    let claims: Value = serde_json::from_slice(
        &BASE64_URL_SAFE_NO_PAD
            .decode(token.split('.').nth(1)?.trim_end_matches('='))
            .ok()?,
    )
    .ok()?;
    let ends = claims["exp"].as_i64()?;
    Some(
        claims["iat"]
            .as_i64()
            .map_or(ends, |began| began.midpoint(ends))
            .min(ends - 60),
    )
}

/// Trades the instance's certificate for a token. Certificates rotate, so they are fetched each time.
async fn instance(
    client: &Client,
    metadata: &Url,
    token_url: Option<&Url>,
) -> Result<(String, RsaKeyPair), Failure> {
    let local = nearby().build().map_err(lost)?;
    let get = async |path: &str| {
        let request = local
            .get(format!(
                "{}/{path}",
                metadata.as_str().trim_end_matches('/')
            ))
            .bearer_auth("Oracle");
        fetch(
            request,
            "the instance's metadata",
            "Is this an OCI instance?",
        )
        .await
    };
    let certificate = async |path| {
        keys::pem_block(&get(path).await?)
            .map(|(_, bytes)| bytes)
            .ok_or_else(|| unusable(format!("the instance's {path} is not PEM")))
    };
    let (leaf, intermediate) = (
        certificate("identity/cert.pem").await?,
        certificate("identity/intermediate.pem").await?,
    );
    let url = match token_url {
        Some(url) => url.clone(),
        None => token_service(get("instance/region").await?.trim())?,
    };

    let subject = x509_cert::Certificate::from_der(&leaf)
        .map(|leaf| leaf.tbs_certificate().subject().to_string())
        .unwrap_or_default();
    let tenancy = subject.split([',', '+', '=']).find_map(|value| {
        value
            .strip_prefix("opc-tenant:")
            .or(value.strip_prefix("opc-identity:"))
    });
    let tenancy = tenancy.ok_or_else(|| unusable("the instance's certificate names no tenancy"))?;
    let fingerprint: Vec<_> = digest(&SHA1_FOR_LEGACY_USE_ONLY, &leaf)
        .as_ref()
        .iter()
        .map(|byte| format!("{byte:02X}"))
        .collect();
    let signer = Signer {
        key_id: format!("{tenancy}/fed-x509/{}", fingerprint.join(":")),
        key: keys::parse(&get("identity/key.pem").await?, None)?,
    };

    let (key, public) = keys::generate()?;
    let body = json!({
        "certificate": BASE64_STANDARD.encode(leaf),
        "publicKey": public,
        "intermediateCertificates": [BASE64_STANDARD.encode(intermediate)],
    });
    let reply = fetch(
        signer.post(client, &url, &body, false)?,
        "OCI's token service",
        "Check the instance's dynamic group",
    )
    .await?;
    Ok((token_in(reply.as_bytes())?, key))
}

fn token_service(region: &str) -> Result<Url, Failure> {
    let name = REGIONS
        .iter()
        .find(|(code, _)| code.eq_ignore_ascii_case(region))
        .map_or(region, |(_, name)| name);
    let is_a_name = name.contains('-')
        && name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    let url = format!("https://auth.{name}.oraclecloud.com/v1/x509")
        .parse()
        .ok()
        .filter(|_| is_a_name);
    url.ok_or_else(|| {
        unusable(format!(
            "the region `{}` is not known. Set OCI_TOKEN_URL",
            excerpt(region, "")
        ))
    })
}

/// Trades the pod's service account for a token.
async fn workload(
    url: &Url,
    service_account: &Material,
    authority: &Path,
) -> Result<(String, RsaKeyPair), Failure> {
    let mut client = nearby();
    if url.scheme() == "https" {
        let pem = Material::File(authority.to_owned())
            .read()
            .map_err(unusable)?;
        client = client.tls_certs_only(
            Certificate::from_pem_bundle(pem.expose_secret().as_bytes()).map_err(unusable)?,
        );
    }
    let (key, public) = keys::generate()?;
    let request = client
        .build()
        .map_err(unusable)?
        .post(url.clone())
        .json(&json!({"podKey": public}));
    let request = request.bearer_auth(service_account.read().map_err(unusable)?.expose_secret());
    let reply = fetch(
        request,
        "the cluster's token service",
        "Workload identity needs an enhanced cluster and an IAM policy",
    )
    .await?;
    Ok((
        token_in(
            &BASE64_STANDARD
                .decode(reply.trim().trim_matches('"'))
                .unwrap_or_default(),
        )?,
        key,
    ))
}

/// For an address on this machine or in its cluster, which no proxy can reach.
fn nearby() -> ClientBuilder {
    Client::builder()
        .no_proxy()
        .timeout(Duration::from_secs(20))
        .redirect(redirect::Policy::none())
}

async fn fetch(request: RequestBuilder, from: &str, remedy: &str) -> Result<String, Failure> {
    let failed = |problem: String| Failure::Failed {
        wait: None,
        problem: format!("signing in, {from}: {problem}"),
    };
    let unreached =
        |error: reqwest::Error| failed(af_model::text::with_causes(&error.without_url()));
    let response = request.send().await.map_err(unreached)?;
    match response.status().as_u16() {
        200..=299 => Ok(String::from_utf8_lossy(&body_of(response).await?).into_owned()),
        status @ (429 | 500..) => Err(failed(format!("HTTP {status}"))),
        status => Err(unusable(format!("{from} answered HTTP {status}. {remedy}"))),
    }
}

fn token_in(reply: &[u8]) -> Result<String, Failure> {
    let reply: Value = serde_json::from_slice(reply).unwrap_or_default();
    reply["token"]
        .as_str()
        .map(str::to_owned)
        .ok_or_else(|| unusable("the token service's reply holds no token. Check OCI_TOKEN_URL"))
}
