//! Decides who gets an answer, and tells browsers what they may do with it.

use std::net::IpAddr;
use std::sync::Arc;

use af_config::MonitorSettings;
use af_model::fault::{FaultKind, Result};
use af_model::text::digest;
use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, HOST, WWW_AUTHENTICATE};
use axum::http::uri::Authority;
use axum::http::{HeaderName, HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use secrecy::ExposeSecret;

/// Pages show what customers wrote. These headers keep a browser from running that text, from
/// sending anything to another site, and from storing a page.
const SECURITY_HEADERS: [(&str, &str); 4] = [
    (
        "content-security-policy",
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; \
         connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "no-referrer"),
    ("cache-control", "no-store"),
];

/// This many hex digits are the whole of a SHA-256.
const DIGEST_DIGITS: usize = 64;

/// What a request needs in order to be answered.
pub struct AccessRules {
    /// Digests are compared, so that the time that this takes says nothing about the password.
    password_digest: Option<String>,
    /// Whether the `Host` header must name this machine. That prevents DNS rebinding, in which
    /// another site points its own name at 127.0.0.1 and then reads these pages as its own.
    requires_local_host: bool,
}

impl AccessRules {
    /// Returns the rules for a monitor that listens on `address`, or an error if they would let
    /// anyone on the network in.
    pub fn new(settings: &MonitorSettings, address: IpAddr) -> Result<Self> {
        let password = settings.password.as_ref();
        let has_sign_in = password.is_some() || settings.behind_auth_proxy;
        if !address.is_loopback() && !has_sign_in {
            return Err(FaultKind::Misconfigured.because(format!(
                "on {address} others could read the conversations. Set MONITOR_PASSWORD, or \
                 MONITOR_BEHIND_AUTH_PROXY=true if a proxy signs people in"
            )));
        }
        Ok(Self {
            password_digest: password.map(|password| digest_of(password.expose_secret())),
            requires_local_host: address.is_loopback() && !settings.behind_auth_proxy,
        })
    }

    fn accepts_host(&self, request: &Request) -> bool {
        !self.requires_local_host || header(request, HOST).is_some_and(|host| is_local_host(&host))
    }

    fn accepts_credentials(&self, request: &Request) -> bool {
        let Some(expected_digest) = &self.password_digest else {
            return true;
        };
        // A liveness probe has no password, and learns nothing about the ledger.
        if request.uri().path() == "/health" {
            return true;
        }
        let authorization = header(request, AUTHORIZATION).unwrap_or_default();
        match parse_password(&authorization) {
            Some(password) => digest_of(&password) == *expected_digest,
            None => false,
        }
    }
}

/// Refuses a request that breaks the rules, and adds the security headers to every response.
pub async fn check(
    State(rules): State<Arc<AccessRules>>,
    request: Request,
    next: Next,
) -> Response {
    let mut response = if !rules.accepts_host(&request) {
        refuse_host()
    } else if !rules.accepts_credentials(&request) {
        ask_for_password()
    } else {
        next.run(request).await
    };
    let headers = response.headers_mut();
    for (name, value) in SECURITY_HEADERS {
        headers.insert(name, HeaderValue::from_static(value));
    }
    response
}

fn refuse_host() -> Response {
    let message = "Open the monitor as localhost or 127.0.0.1.\n";
    (StatusCode::FORBIDDEN, message).into_response()
}

fn ask_for_password() -> Response {
    let challenge = r#"Basic realm="af-evaluator", charset="UTF-8""#;
    let headers = [(WWW_AUTHENTICATE, challenge)];
    let message = "Sign in with any user name and the monitor's password.\n";
    (StatusCode::UNAUTHORIZED, headers, message).into_response()
}

fn header(request: &Request, name: HeaderName) -> Option<String> {
    Some(decode(request.headers().get(name)?.as_bytes()))
}

/// HTTP names no encoding for credentials. curl and Prometheus send UTF-8, and Python and
/// JavaScript send Latin-1.
fn decode(bytes: &[u8]) -> String {
    match str::from_utf8(bytes) {
        Ok(text) => text.to_owned(),
        Err(_) => bytes.iter().copied().map(char::from).collect(),
    }
}

fn digest_of(password: &str) -> String {
    digest(&[password], DIGEST_DIGITS)
}

/// Returns whether a `Host` header is `localhost` or a loopback address, with any port.
fn is_local_host(host: &str) -> bool {
    let Ok(authority) = host.parse::<Authority>() else {
        return false;
    };
    let name = authority.host().trim_matches(['[', ']']);
    match name.parse::<IpAddr>() {
        Ok(address) => address.is_loopback(),
        Err(_) => name.eq_ignore_ascii_case("localhost"),
    }
}

/// Returns the password in an `Authorization` header, which is a bearer token or Basic credentials.
fn parse_password(authorization: &str) -> Option<String> {
    let (scheme, credentials) = authorization.split_once(' ')?;
    if scheme.eq_ignore_ascii_case("bearer") {
        return Some(credentials.to_owned());
    }
    let decoded = decode(&BASE64_STANDARD.decode(credentials).ok()?);
    let (_user, password) = decoded.split_once(':')?;
    Some(password.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_that_others_can_reach_needs_a_password_or_a_proxy() {
        for (address, password, behind_auth_proxy, is_allowed) in [
            ("127.0.0.1", None, false, true),
            ("0.0.0.0", None, false, false),
            ("0.0.0.0", Some("secret"), false, true),
            ("0.0.0.0", None, true, true),
        ] {
            let settings = MonitorSettings {
                password: password.map(Into::into),
                behind_auth_proxy,
            };
            let rules = AccessRules::new(&settings, address.parse().unwrap());
            assert_eq!(rules.is_ok(), is_allowed, "{address} with {settings:?}");
        }
    }
}
