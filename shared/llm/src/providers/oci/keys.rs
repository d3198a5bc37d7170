//! Reads RSA keys and certificates in the forms that OCI hands out, and makes new keys.

use af_config::{PrivateKey, SecretSource};
use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::KeySize;
use aws_lc_rs::signature::{KeyPair, RsaKeyPair};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use pkcs8::EncryptedPrivateKeyInfoRef;
use secrecy::ExposeSecret;

use super::misconfigured;
use crate::provider::Failure;

/// One block of a PEM file.
pub struct PemBlock<'a> {
    /// What follows `BEGIN`, such as `PRIVATE KEY`.
    pub label: &'a str,
    pub der: Vec<u8>,
}

impl<'a> PemBlock<'a> {
    /// Returns the first block in `text`. OCI's console writes a line after a key, for which a
    /// strict PEM reader would refuse the file.
    pub fn first_in(text: &'a str) -> Option<Self> {
        let (_, block) = text.split_once("-----BEGIN ")?;
        let (label, rest) = block.split_once("-----")?;
        let (base64, _) = rest.split_once("-----END")?;
        let base64 = base64.replace(char::is_whitespace, "");
        let der = BASE64_STANDARD.decode(base64).ok()?;
        Some(Self { label, der })
    }
}

/// A new key, for which a token service is asked to issue a token.
pub struct SessionKey {
    pub pair: RsaKeyPair,
    /// The public half, in the form that the token services take.
    pub public_base64: String,
}

impl SessionKey {
    pub fn generate() -> Result<Self, Failure> {
        let failed = |_| misconfigured("an RSA key cannot be made");
        let pair = RsaKeyPair::generate(KeySize::Rsa2048).map_err(failed)?;
        let public = pair.public_key().as_der().map_err(failed)?;
        let public_base64 = BASE64_STANDARD.encode(public.as_ref());
        Ok(Self {
            pair,
            public_base64,
        })
    }
}

/// Reads a key from where the settings say that it is.
pub fn read(key: &PrivateKey) -> Result<RsaKeyPair, Failure> {
    let passphrase = key.passphrase.as_ref().map(SecretSource::read);
    let passphrase = passphrase.transpose().map_err(misconfigured)?;
    let pem = key.pem.read().map_err(misconfigured)?;
    parse(
        pem.expose_secret(),
        passphrase.as_ref().map(ExposeSecret::expose_secret),
    )
}

/// Parses a private key in PKCS #1, PKCS #8 or encrypted PKCS #8 form.
pub fn parse(pem: &str, passphrase: Option<&str>) -> Result<RsaKeyPair, Failure> {
    if pem.contains("DEK-Info") {
        return Err(misconfigured(
            "the OCI key has an old kind of encryption. \
             Convert it with `openssl pkcs8 -topk8 -v2 aes-256-cbc`",
        ));
    }
    let block = PemBlock::first_in(pem).ok_or_else(not_a_key)?;
    let key = match block.label {
        "PRIVATE KEY" => RsaKeyPair::from_pkcs8(&block.der),
        "RSA PRIVATE KEY" => RsaKeyPair::from_der(&block.der),
        "ENCRYPTED PRIVATE KEY" => {
            let decrypted = decrypt(&block.der, passphrase.unwrap_or_default())?;
            RsaKeyPair::from_pkcs8(decrypted.as_bytes())
        }
        _ => return Err(not_a_key()),
    };
    key.map_err(|_| not_a_key())
}

fn decrypt(der: &[u8], passphrase: &str) -> Result<pkcs8::SecretDocument, Failure> {
    EncryptedPrivateKeyInfoRef::try_from(der)
        .and_then(|encrypted| encrypted.decrypt(passphrase))
        .map_err(|_| misconfigured("the OCI key cannot be decrypted. Check its pass_phrase"))
}

fn not_a_key() -> Failure {
    misconfigured(
        "the OCI key is not a private RSA key of at least 2048 bits in PEM form. \
         Check key_file or OCI_PRIVATE_KEY",
    )
}
