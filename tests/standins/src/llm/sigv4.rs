//! Checks a request's AWS Signature Version 4, without the SDK that made it.

use aws_lc_rs::{digest, hmac};

use crate::http::Incoming;

pub const AWS_KEY_ID: &str = "stand-in-key-id";
pub const AWS_SECRET_KEY: &str = "stand-in-secret-key";
const ALGORITHM: &str = "AWS4-HMAC-SHA256";

/// Returns whether a request with no query is signed for `service` with the stand-in's key.
pub(super) fn is_valid(incoming: &Incoming, service: &str) -> bool {
    let authorization = incoming.header("authorization").unwrap_or_default();
    let field = |name: &str| {
        let mut parts = authorization.split([' ', ',']);
        let value = parts.find_map(|part| part.strip_prefix(name));
        value.unwrap_or_default()
    };
    let (key_id, scope) = field("Credential=").split_once('/').unwrap_or_default();
    if key_id != AWS_KEY_ID || !scope.ends_with(&format!("/{service}/aws4_request")) {
        return false;
    }

    let canonical = canonical_request(incoming, field("SignedHeaders="));
    let date = incoming.header("x-amz-date").unwrap_or_default();
    let signed_text = format!("{ALGORITHM}\n{date}\n{scope}\n{}", sha256(canonical));
    let mut key = format!("AWS4{AWS_SECRET_KEY}").into_bytes();
    for part in scope.split('/') {
        key = sign(&key, part);
    }
    hex::encode(sign(&key, &signed_text)) == field("Signature=")
}

fn canonical_request(incoming: &Incoming, signed_headers: &str) -> String {
    // Every service but S3 has the path encoded a second time.
    let path = incoming.uri.path().replace('%', "%25");
    let mut headers = String::new();
    for name in signed_headers.split(';') {
        headers += &format!("{name}:{}\n", incoming.header(name).unwrap_or_default());
    }
    let method = &incoming.method;
    let body = sha256(&incoming.body);
    format!("{method}\n{path}\n\n{headers}\n{signed_headers}\n{body}")
}

fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(digest::digest(&digest::SHA256, bytes.as_ref()))
}

fn sign(key: &[u8], text: &str) -> Vec<u8> {
    let key = hmac::Key::new(hmac::HMAC_SHA256, key);
    hmac::sign(&key, text.as_bytes()).as_ref().to_vec()
}
