//! Keeps a valid signer. An API key is read once, and a token is renewed before it expires.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use af_config::OciAuth;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use reqwest::Client;
use secrecy::ExposeSecret;
use serde_json::Value;
use tokio::sync::Mutex;

use super::signer::Signer;
use super::{federation, keys, misconfigured};
use crate::provider::Failure;

/// A token that has nearly expired when it arrives is still used for this long, so that not every
/// call fetches one.
const MIN_TOKEN_USE_SECONDS: i64 = 1;
/// A token is renewed at least this long before it expires, because clocks differ.
const EXPIRY_MARGIN_SECONDS: i64 = 60;

/// The identity under which calls are made, which OCI calls a principal.
pub struct Principal {
    auth: OciAuth,
    /// The lock is held while signing in, so that concurrent calls share one sign-in.
    current: Mutex<Option<SignedIn>>,
    /// Whether the last sign-in was in answer to a 401, and no call has been accepted since.
    renewed_after_refusal: AtomicBool,
}

struct SignedIn {
    signer: Arc<Signer>,
    at: Instant,
    /// When to sign in again, in Unix seconds.
    renew_at: Option<i64>,
}

impl Principal {
    pub fn new(auth: OciAuth) -> Self {
        Self {
            auth,
            current: Mutex::new(None),
            renewed_after_refusal: AtomicBool::new(false),
        }
    }

    /// Returns the present signer, after signing in if there is none or it is due for renewal.
    pub async fn signer(&self, client: &Client) -> Result<Arc<Signer>, Failure> {
        let mut current = self.current.lock().await;
        let now = chrono::Utc::now().timestamp();
        if let Some(signed_in) = &*current
            && signed_in.renew_at.is_none_or(|renew_at| now < renew_at)
        {
            return Ok(Arc::clone(&signed_in.signer));
        }
        let signer = Arc::new(self.sign_in(client).await?);
        let renew_at = signer.token().and_then(renewal_time);
        *current = Some(SignedIn {
            signer: Arc::clone(&signer),
            at: Instant::now(),
            renew_at: renew_at.map(|time| time.max(now + MIN_TOKEN_USE_SECONDS)),
        });
        Ok(signer)
    }

    /// Notes that the service has accepted a signature.
    pub fn note_accepted(&self) {
        self.renewed_after_refusal.store(false, Ordering::Relaxed);
    }

    /// Handles a 401 for a call that was sent at `sent_at`. Returns whether the next call will be
    /// signed differently, and so is worth making.
    pub async fn discard_refused_signer(&self, sent_at: Instant) -> bool {
        let mut current = self.current.lock().await;
        let is_already_replaced = current.as_ref().is_none_or(|newest| newest.at > sent_at);
        if is_already_replaced {
            return true;
        }
        if matches!(self.auth, OciAuth::ApiKey { .. }) {
            return false;
        }
        // If a new token has been refused too, a third would not help.
        let has_been_tried = self.renewed_after_refusal.swap(true, Ordering::Relaxed);
        if has_been_tried {
            return false;
        }
        *current = None;
        true
    }

    async fn sign_in(&self, client: &Client) -> Result<Signer, Failure> {
        match &self.auth {
            OciAuth::ApiKey { key_id, key } => Ok(Signer {
                key_id: key_id.clone(),
                key: keys::read(key)?,
            }),
            OciAuth::Token { token, key } => {
                let token = token.read().map_err(misconfigured)?;
                Ok(Signer::for_token(token.expose_secret(), keys::read(key)?))
            }
            OciAuth::Instance {
                metadata,
                token_url,
            } => federation::sign_in_instance(client, metadata, token_url.as_ref()).await,
            OciAuth::Workload {
                token_url,
                service_account,
                authority,
            } => federation::sign_in_workload(token_url, service_account, authority).await,
        }
    }
}

/// Returns when to renew a JSON Web Token: halfway through its life, and never later than the
/// margin before it expires. Returns `None` if it does not say when it expires.
fn renewal_time(token: &str) -> Option<i64> {
    let payload = token.split('.').nth(1)?.trim_end_matches('=');
    let payload = BASE64_URL_SAFE_NO_PAD.decode(payload).ok()?;
    let claims: Value = serde_json::from_slice(&payload).ok()?;
    let expires_at = claims["exp"].as_i64()?;
    let latest = expires_at - EXPIRY_MARGIN_SECONDS;
    match claims["iat"].as_i64() {
        Some(issued_at) => Some(issued_at.midpoint(expires_at).min(latest)),
        None => Some(latest),
    }
}
