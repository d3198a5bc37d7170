//! Reads one value from text, the same way for a variable and for a YAML key. An error is the remedy.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use icu_normalizer::ComposingNormalizerBorrowed;
use url::Url;

pub type Parsed<T> = Result<T, String>;

pub fn flag(text: &str) -> Parsed<bool> {
    match text.to_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Ok(true),
        "false" | "no" | "off" | "0" => Ok(false),
        _ => Err("use true or false".to_owned()),
    }
}

pub fn whole(range: RangeInclusive<usize>) -> impl Fn(&str) -> Parsed<usize> {
    move |text| {
        let number = text.parse().ok().filter(|number| range.contains(number));
        number.ok_or_else(|| {
            format!(
                "use a whole number from {} to {}",
                range.start(),
                range.end()
            )
        })
    }
}

pub fn number(range: RangeInclusive<f64>) -> impl Fn(&str) -> Parsed<f64> {
    move |text| {
        let number = text
            .replace(',', ".")
            .parse()
            .ok()
            .filter(|number| range.contains(number));
        number.ok_or_else(|| format!("use a number from {} to {}", range.start(), range.end()))
    }
}

/// From 0 to 1, or with a percent sign. A bare 10 is refused: it could mean 10% or be a slip for 1.0.
pub fn fraction(text: &str) -> Parsed<f64> {
    let fraction = match text.strip_suffix('%') {
        Some(percent) => number(0.0..=100.0)(percent.trim()).map(|percent| percent / 100.0),
        None => number(0.0..=1.0)(text),
    };
    fraction.map_err(|_| "use a fraction from 0.0 to 1.0, so 0.1 for 10%".to_owned())
}

pub fn path(text: &str) -> PathBuf {
    match text.strip_prefix("~/").zip(std::env::home_dir()) {
        Some((rest, home)) => home.join(rest),
        None => text.into(),
    }
}

pub fn http_url(text: &str) -> Parsed<Url> {
    let url = Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or("use an address that starts with https:// or http://")?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err(
            "take the user and password out of the address; keys have their own settings"
                .to_owned(),
        );
    }
    Ok(url)
}

/// A key that is sent in a header.
pub fn token(text: &str) -> Parsed<String> {
    let fits = text.bytes().all(|byte| byte.is_ascii_graphic());
    fits.then(|| text.to_owned())
        .ok_or_else(|| "it holds a space, a line break or an accent; copy it again".to_owned())
}

/// A name that goes into a file name. macOS can write an accent apart from its letter, which looks the same.
pub fn name(text: &str) -> Parsed<String> {
    let text = &*ComposingNormalizerBorrowed::new_nfc().normalize(text);
    let allowed = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-' | '.');
    let fits =
        text.len() <= 128 && text.starts_with(char::is_alphanumeric) && text.chars().all(allowed);
    fits.then(|| text.to_owned()).ok_or_else(|| {
        "use up to 128 letters, digits, `_`, `-` and `.`, starting with a letter or digit"
            .to_owned()
    })
}

/// A folder that stays inside the destination.
pub fn folder(text: &str) -> Parsed<String> {
    let folder = text.trim_matches('/');
    let is_plain = |part: &str| {
        !matches!(part, "" | "." | "..") && !part.contains(|c: char| c.is_control() || c == '\\')
    };
    folder
        .split('/')
        .all(is_plain)
        .then(|| folder.to_owned())
        .ok_or_else(|| {
            "use folder names joined by `/`, with no `.`, `..`, backslash or empty name".to_owned()
        })
}

/// A value as it may be shown: an address or a connect string loses its password and its query.
pub fn without_credentials(text: &str) -> String {
    let (scheme, rest) = text
        .split_once("://")
        .map_or((String::new(), text), |(s, rest)| (format!("{s}://"), rest));
    let rest = rest
        .rsplit_once('@')
        .map_or_else(|| rest.to_owned(), |(_, host)| format!("***@{host}"));
    scheme
        + &rest
            .split_once('?')
            .map_or_else(|| rest.clone(), |(address, _)| format!("{address}?***"))
}
