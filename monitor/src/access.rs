//! Who may look, and what a browser may do with what it gets.

use std::net::IpAddr;
use std::sync::Arc;

use af_config::Settings;
use af_model::text::digest;
use af_step::{FaultKind, Result};
use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, HOST, WWW_AUTHENTICATE};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::Engine;
use secrecy::ExposeSecret;

const HEADERS: [(&str, &str); 4] = [
    (
        "content-security-policy",
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; form-action 'self'; \
         base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "no-referrer"),
    ("cache-control", "no-store"),
];

pub struct Access {
    /// Digests are compared, so the time that takes says nothing about the password.
    password_digest: Option<String>,
    only_local_names: bool,
}

impl Access {
    pub fn new(settings: &Settings, address: IpAddr) -> Result<Self> {
        let (password, behind_proxy) = settings.monitor_access()?;
        if !address.is_loopback() && password.is_none() && !behind_proxy {
            return Err(FaultKind::Misconfigured.because(format!(
                "on {address} others could read the conversations. Set MONITOR_PASSWORD, or MONITOR_BEHIND_AUTH_PROXY=true if a proxy signs people in"
            )));
        }
        let password_digest = password.map(|password| digest(&[password.expose_secret()], 64));
        Ok(Self {
            password_digest,
            only_local_names: address.is_loopback() && !behind_proxy,
        })
    }

    fn refusal(&self, request: &Request) -> Option<Response> {
        let header = |name| {
            request
                .headers()
                .get(name)
                .and_then(|value| value.to_str().ok())
                .unwrap_or_default()
        };
        // Another site can point its own name at 127.0.0.1, and then read these pages as its own.
        if self.only_local_names && !is_local(header(HOST)) {
            return Some(
                (
                    StatusCode::FORBIDDEN,
                    "Open the monitor as localhost or 127.0.0.1.\n",
                )
                    .into_response(),
            );
        }
        let wanted = self
            .password_digest
            .as_ref()
            .filter(|_| request.uri().path() != "/health")?;
        let challenge = [(
            WWW_AUTHENTICATE,
            r#"Basic realm="af-evaluator", charset="UTF-8""#,
        )];
        (password(header(AUTHORIZATION))
            .map(|given| digest(&[&given], 64))
            .as_ref()
            != Some(wanted))
        .then(|| {
            (
                StatusCode::UNAUTHORIZED,
                challenge,
                "Sign in with any user name and the monitor's password.\n",
            )
                .into_response()
        })
    }
}

pub async fn guard(State(access): State<Arc<Access>>, request: Request, next: Next) -> Response {
    let mut response = match access.refusal(&request) {
        Some(refusal) => refusal,
        None => next.run(request).await,
    };
    for (name, value) in HEADERS {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    response
}

fn is_local(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost")
            || name
                .parse::<IpAddr>()
                .is_ok_and(|address| address.is_loopback())
    })
}

fn password(authorization: &str) -> Option<String> {
    let (scheme, credentials) = authorization.split_once(' ')?;
    if scheme.eq_ignore_ascii_case("bearer") {
        return Some(credentials.to_owned());
    }
    let pair =
        String::from_utf8(base64::prelude::BASE64_STANDARD.decode(credentials).ok()?).ok()?;
    Some(pair.split_once(':')?.1.to_owned())
}
