//! Reads `.env` as Python's tools do, since deployments bring theirs along. The shell's rules, which
//! the Rust crates follow, would cut a password at a `$` and refuse a connect string with spaces.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use af_model::text::pattern;
use regex::{Captures, Regex};

use crate::{ConfigError, Result};

static BLANK: LazyLock<Regex> = LazyLock::new(|| pattern(r"\A(?:\s+|#[^\n]*)"));
static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?xs) \A (?:export[\ \t]+)? (?<name>[A-Za-z_][\w.-]*) [\ \t]* =
        (?: [\ \t]* (?: '(?<single>[^']*)' | "(?<double>(?:\\.|[^"\\])*)" ) [\ \t]* (?:\#[^\n]*)?
          | (?<bare>[\ \t]* (?:[^'"\s][^\n]*)?) )
        (?:\n|\z)"#,
    )
});
static COMMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"\s#.*"));
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\\([\\"n])"#));
static REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\$\{([A-Za-z_]\w*)(?::-([^}]*))?\}"));

/// The file's variables; the last of two equal names wins. `outer` is the process's environment.
pub fn parse(
    file: &str,
    text: &str,
    outer: &BTreeMap<String, String>,
) -> Result<BTreeMap<String, String>> {
    let mut values = BTreeMap::<String, String>::new();
    let mut rest = text;
    while !rest.is_empty() {
        if let Some(blank) = BLANK.find(rest) {
            rest = &rest[blank.end()..];
            continue;
        }
        // The line itself is never quoted back, as it may hold a secret.
        let error = |problem: &str| {
            let line = text[..text.len() - rest.len()].matches('\n').count() + 1;
            ConfigError::Invalid(format!("{file}, line {line}: {problem}"))
        };
        let found = ASSIGNMENT.captures(rest).ok_or_else(|| {
            error("write NAME=value, close any quote, and start a comment with #")
        })?;
        let expand = |value: &str| {
            expand(value, |name| outer.get(name).or(values.get(name)).cloned())
                .map_err(|problem| error(&problem))
        };
        let value = match (found.name("single"), found.name("double")) {
            (Some(single), _) => single.as_str().to_owned(),
            (_, Some(double)) => expand(
                &ESCAPE.replace_all(double.as_str(), |c: &Captures| c[1].replace('n', "\n")),
            )?,
            _ => expand(COMMENT.replace(&found["bare"], "").trim())?,
        };
        values.insert(found["name"].to_owned(), value);
        rest = &rest[found[0].len()..];
    }
    Ok(values)
}

/// Replaces each `${NAME}` and `${NAME:-default}`. An unset name with no default is an error.
pub fn expand(
    text: &str,
    lookup: impl Fn(&str) -> Option<String>,
) -> std::result::Result<String, String> {
    let mut unset = None;
    let expanded = REFERENCE.replace_all(text, |reference: &Captures| {
        let value = lookup(&reference[1])
            .or_else(|| reference.get(2).map(|default| default.as_str().to_owned()));
        value.unwrap_or_else(|| unset.insert(reference[1].to_owned()).clone())
    });
    match unset {
        Some(name) => Err(format!(
            "${{{name}}} is not set: set {name}, or write the value itself"
        )),
        None => Ok(expanded.into_owned()),
    }
}
