//! RSA keys and certificates, in the forms that OCI hands out.

use af_config::PrivateKey;
use af_model::fault::FaultKind;
use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::KeySize;
use aws_lc_rs::signature::{KeyPair, RsaKeyPair};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use pkcs8::EncryptedPrivateKeyInfoRef;
use secrecy::ExposeSecret;

use crate::provider::Failure;

pub fn unusable(problem: impl ToString) -> Failure {
    Failure::Fatal(FaultKind::Misconfigured.because(problem.to_string()))
}

/// The label and the bytes of the first PEM block. OCI's console writes a line after it, which strict readers refuse.
pub fn pem_block(text: &str) -> Option<(&str, Vec<u8>)> {
    let (label, rest) = text.split_once("-----BEGIN ")?.1.split_once("-----")?;
    Some((
        label,
        BASE64_STANDARD
            .decode(
                rest.split_once("-----END")?
                    .0
                    .replace(char::is_whitespace, ""),
            )
            .ok()?,
    ))
}

pub fn read(key: &PrivateKey) -> Result<RsaKeyPair, Failure> {
    let passphrase = key
        .passphrase
        .as_ref()
        .map(|passphrase| passphrase.read())
        .transpose()
        .map_err(unusable)?;
    parse(
        key.pem.read().map_err(unusable)?.expose_secret(),
        passphrase.as_ref().map(ExposeSecret::expose_secret),
    )
}

pub fn parse(pem: &str, passphrase: Option<&str>) -> Result<RsaKeyPair, Failure> {
    if pem.contains("DEK-Info") {
        return Err(unusable(
            "the OCI key has an old kind of encryption. Convert it with `openssl pkcs8 -topk8 -v2 aes-256-cbc`",
        ));
    }
    let key = match pem_block(pem) {
        Some(("PRIVATE KEY", bytes)) => RsaKeyPair::from_pkcs8(&bytes).ok(),
        Some(("RSA PRIVATE KEY", bytes)) => RsaKeyPair::from_der(&bytes).ok(),
        Some(("ENCRYPTED PRIVATE KEY", bytes)) => {
            let plain = EncryptedPrivateKeyInfoRef::try_from(&bytes[..])
                .and_then(|sealed| sealed.decrypt(passphrase.unwrap_or_default()));
            let plain = plain
                .map_err(|_| unusable("the OCI key cannot be decrypted. Check its pass_phrase"))?;
            RsaKeyPair::from_pkcs8(plain.as_bytes()).ok()
        }
        _ => None,
    };
    key.ok_or_else(|| unusable("the OCI key is not a private RSA key of at least 2048 bits in PEM form. Check key_file or OCI_PRIVATE_KEY"))
}

/// A key for one token, and its public half as the token services take it.
pub fn generate() -> Result<(RsaKeyPair, String), Failure> {
    let made = RsaKeyPair::generate(KeySize::Rsa2048).and_then(|key| {
        Ok((
            BASE64_STANDARD.encode(key.public_key().as_der()?.as_ref()),
            key,
        ))
    });
    made.map(|(public, key)| (key, public))
        .map_err(|_| unusable("an RSA key cannot be made"))
}
