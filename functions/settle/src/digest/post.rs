//! Sends a message to a webhook. The address is a secret, so no error holds it, or the reply, which
//! can repeat it.

use std::time::Duration;

use af_remote::with_causes;
use af_step::{Fault, FaultKind, Result};
use reqwest::{Client, StatusCode, redirect};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

/// A chat answers within seconds, and the night's end should not wait much longer.
const TIMEOUT: Duration = Duration::from_secs(10);
/// Slack and Google Chat take one message a second, so a short wait is enough for a throttle.
const RETRY_WAITS: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(3)];

/// Posts `body`. It tries again after a throttle, a server's error or a failure to connect.
pub async fn post(url: &SecretString, body: &Value) -> Result<()> {
    let client = Client::builder()
        .timeout(TIMEOUT)
        .redirect(redirect::Policy::none())
        .build()
        .map_err(unreachable_webhook)?;
    let mut waits = RETRY_WAITS.into_iter();
    loop {
        let sent = client.post(url.expose_secret()).json(body).send().await;
        let fault = match sent.map(|response| response.status()) {
            Ok(status) if status.is_success() => return Ok(()),
            Ok(status) if is_transient(status) => refused(status),
            Ok(status) => return Err(refused(status)),
            Err(error) if error.is_connect() => unreachable_webhook(error),
            // The message may have arrived, and must not come twice.
            Err(error) => return Err(unreachable_webhook(error)),
        };
        match waits.next() {
            Some(wait) => tokio::time::sleep(wait).await,
            None => return Err(fault),
        }
    }
}

fn is_transient(status: StatusCode) -> bool {
    status == StatusCode::TOO_MANY_REQUESTS || status.is_server_error()
}

fn refused(status: StatusCode) -> Fault {
    FaultKind::Outage.because(format!(
        "the webhook answered HTTP {status}. Check NOTIFY_URL and NOTIFY_FORMAT"
    ))
}

fn unreachable_webhook(error: reqwest::Error) -> Fault {
    let cause = with_causes(&error.without_url());
    FaultKind::Outage.because(format!("{cause}. Check NOTIFY_URL"))
}
