//! Parsers for one value. A variable and a YAML key use the same ones, so they read alike.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::LazyLock;
use std::time::Duration;

use af_model::text::pattern;
use icu_normalizer::ComposingNormalizerBorrowed;
use regex::Regex;
use secrecy::SecretString;
use url::Url;

/// A parsed value, or the remedy for text that is not one. The remedy must not quote the text,
/// which may be a secret.
pub type Parsed<T> = Result<T, String>;

/// A name is only part of a file name, which most file systems limit to 255 bytes.
const MAX_NAME_BYTES: usize = 128;

/// Matches a number such as `1,000`, whose comma could be a decimal one or separate thousands.
static AMBIGUOUS_COMMA: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\A\+?[1-9][0-9]{0,2},[0-9]{3}\z"));

/// Accepts any text.
pub fn text(text: &str) -> Parsed<String> {
    Ok(text.to_owned())
}

/// Parses a yes or a no, in any of the usual spellings.
pub fn flag(text: &str) -> Parsed<bool> {
    match text.to_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Ok(true),
        "false" | "no" | "off" | "0" => Ok(false),
        _ => Err("use true or false".to_owned()),
    }
}

/// Returns a parser for a whole number within `range`.
pub fn integer<T>(range: RangeInclusive<T>) -> impl Fn(&str) -> Parsed<T>
where
    T: FromStr + PartialOrd + Display,
{
    move |text| match text.parse() {
        Ok(number) if range.contains(&number) => Ok(number),
        _ => Err(format!(
            "use a whole number from {} to {}",
            range.start(),
            range.end()
        )),
    }
}

/// Returns a parser for a number within `range`, written with a decimal point or a decimal comma.
///
/// It refuses `1,000`, which is one to some people and a thousand to others, unless the range is so
/// small that nobody could mean thousands.
pub fn number(range: RangeInclusive<f64>) -> impl Fn(&str) -> Parsed<f64> {
    move |text| {
        if *range.end() >= 1000.0 && AMBIGUOUS_COMMA.is_match(text) {
            let remedy = "its comma could separate thousands or mark decimals. \
                          Write thousands with no separator, and decimals with a point";
            return Err(remedy.to_owned());
        }
        match text.replace(',', ".").parse() {
            Ok(number) if range.contains(&number) => Ok(number),
            _ => Err(format!(
                "use a number from {} to {}",
                range.start(),
                range.end()
            )),
        }
    }
}

/// Returns a parser for a number of seconds within `range`.
pub fn seconds(range: RangeInclusive<f64>) -> impl Fn(&str) -> Parsed<Duration> {
    let parse_number = number(range);
    move |text| parse_number(text).map(Duration::from_secs_f64)
}

/// Parses a fraction from 0 to 1, or a percentage with its sign. A bare 10 is refused, because it
/// could mean 10% or be a typing mistake for 1.0.
pub fn fraction(text: &str) -> Parsed<f64> {
    let fraction = match text.strip_suffix('%') {
        Some(percent) => number(0.0..=100.0)(percent.trim()).map(|percent| percent / 100.0),
        None => number(0.0..=1.0)(text),
    };
    fraction.map_err(|_| "use a fraction from 0.0 to 1.0, so 0.1 for 10%".to_owned())
}

/// Accepts any path, and expands it as [`expand_home`] does.
pub fn path(text: &str) -> Parsed<PathBuf> {
    Ok(expand_home(text))
}

/// Replaces a leading `~/` with the user's home folder.
pub fn expand_home(path: &str) -> PathBuf {
    if let Some(rest) = path.strip_prefix("~/")
        && let Some(home) = std::env::home_dir()
    {
        return home.join(rest);
    }
    path.into()
}

/// Parses an HTTP or HTTPS address that holds no user or password.
pub fn http_url(text: &str) -> Parsed<Url> {
    let url = match Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => url,
        _ => return Err("use an address that starts with https:// or http://".to_owned()),
    };
    if !url.username().is_empty() || url.password().is_some() {
        let remedy = "take the user and password out of the address; keys have their own settings";
        return Err(remedy.to_owned());
    }
    Ok(url)
}

/// Accepts a key or an id that can be sent in an HTTP header.
pub fn token(text: &str) -> Parsed<String> {
    if !text.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err("it holds a space, a line break or an accent; copy it again".to_owned());
    }
    Ok(text.to_owned())
}

/// Accepts what [`token`] does, and keeps it out of debug output.
pub fn secret_token(text: &str) -> Parsed<SecretString> {
    token(text).map(SecretString::from)
}

/// Parses the name of an HTTP header, and returns it in lower case.
pub fn header_name(text: &str) -> Parsed<String> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.');
    if text.is_empty() || !text.chars().all(is_allowed) {
        return Err("use a header's name, such as api-key".to_owned());
    }
    Ok(text.to_ascii_lowercase())
}

/// Accepts the value of an HTTP header, and keeps it out of debug output.
pub fn header_value(text: &str) -> Parsed<SecretString> {
    if !text.chars().all(|c| c.is_ascii_graphic() || c == ' ') {
        return Err("a header cannot hold a line break or an accent".to_owned());
    }
    Ok(text.into())
}

/// Parses a name that can be part of a file name.
///
/// The name is normalised to NFC, because macOS can store an accent apart from its letter, and the
/// two forms look the same.
pub fn name(text: &str) -> Parsed<String> {
    let name = ComposingNormalizerBorrowed::new_nfc().normalize(text);
    let is_allowed = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-' | '.');
    let is_valid = name.len() <= MAX_NAME_BYTES
        && name.starts_with(char::is_alphanumeric)
        && name.chars().all(is_allowed);
    if !is_valid {
        return Err(format!(
            "use up to {MAX_NAME_BYTES} letters, digits, `_`, `-` and `.`, \
             starting with a letter or digit"
        ));
    }
    Ok(name.into_owned())
}

/// Returns whether `text` is an ASCII letter followed by ASCII letters, digits and `_`, and is at
/// most `max_length` long.
pub fn is_identifier(text: &str, max_length: usize) -> bool {
    text.len() <= max_length
        && text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Parses a folder that cannot lead out of the destination. Slashes at either end are dropped.
pub fn folder(text: &str) -> Parsed<String> {
    let folder = text.trim_matches('/');
    if !folder.split('/').all(is_folder_name) {
        let remedy = "use folder names joined by `/`, with no `.`, `..`, backslash or empty name";
        return Err(remedy.to_owned());
    }
    Ok(folder.to_owned())
}

fn is_folder_name(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && !name.contains(|c: char| c.is_control() || c == '\\')
}
