//! Reads `.env` as Python's tools do, because deployments bring such files along.
//!
//! The Rust crates for `.env` follow the shell's rules, which would cut a password at a `$` and
//! refuse a connect string that holds spaces.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use af_model::text::pattern;
use regex::{Captures, Regex};

use crate::parse::Parsed;
use crate::{ConfigError, Result};

static SPACE_OR_COMMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"\A(?:\s+|#[^\n]*)"));
/// Matches `NAME=value`. The value is bare, or in single or double quotes that may span lines.
static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?xs) \A (?:export[\ \t]+)? (?<name>[A-Za-z_][\w.-]*) [\ \t]* =
        (?: [\ \t]* (?: '(?<single>[^']*)' | "(?<double>(?:\\.|[^"\\])*)" ) [\ \t]* (?:\#[^\n]*)?
          | (?<bare>[\ \t]* (?:[^'"\s][^\n]*)?) )
        (?:\n|\z)"#,
    )
});
static TRAILING_COMMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"\s#.*"));
/// Matches the escapes that double quotes allow: `\\`, `\"` and `\n`.
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\\([\\"n])"#));
/// Matches `${NAME}` and `${NAME:-default}`.
static REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\$\{(?<name>[A-Za-z_]\w*)(?::-(?<default>[^}]*))?\}"));

/// Returns the variables that `text` sets. If it sets one twice, the last value wins.
///
/// A `${NAME}` is looked up in `environment`, and then among the earlier lines.
pub fn parse(
    file_name: &str,
    text: &str,
    environment: &BTreeMap<String, String>,
) -> Result<BTreeMap<String, String>> {
    // The line itself is never quoted, because it may hold a secret.
    let error_at = |offset: usize, problem: &str| {
        let line = text[..offset].matches('\n').count() + 1;
        ConfigError::Invalid(format!("{file_name}, line {line}: {problem}"))
    };

    let mut values = BTreeMap::<String, String>::new();
    let mut offset = 0;
    while offset < text.len() {
        let rest = &text[offset..];
        if let Some(skipped) = SPACE_OR_COMMENT.find(rest) {
            offset += skipped.end();
            continue;
        }
        let Some(assignment) = ASSIGNMENT.captures(rest) else {
            let remedy = "write NAME=value, close any quote, and start a comment with #";
            return Err(error_at(offset, remedy));
        };
        let lookup = |name: &str| environment.get(name).or(values.get(name)).cloned();
        let value = value_of(&assignment, lookup).map_err(|problem| error_at(offset, &problem))?;
        values.insert(assignment["name"].to_owned(), value);
        offset += assignment[0].len();
    }
    Ok(values)
}

fn value_of(assignment: &Captures, lookup: impl Fn(&str) -> Option<String>) -> Parsed<String> {
    if let Some(literal) = assignment.name("single") {
        return Ok(literal.as_str().to_owned());
    }
    if let Some(quoted) = assignment.name("double") {
        return expand(&ESCAPE.replace_all(quoted.as_str(), unescape), lookup);
    }
    let bare = TRAILING_COMMENT.replace(&assignment["bare"], "");
    expand(bare.trim(), lookup)
}

fn unescape(escape: &Captures) -> String {
    match &escape[1] {
        "n" => "\n".to_owned(),
        itself => itself.to_owned(),
    }
}

/// Replaces each `${NAME}` and `${NAME:-default}`. An unset name with no default is an error.
pub fn expand(text: &str, lookup: impl Fn(&str) -> Option<String>) -> Parsed<String> {
    let mut expanded = String::new();
    let mut copied_to = 0;
    for reference in REFERENCE.captures_iter(text) {
        let name = &reference["name"];
        let default = reference.name("default").map(|text| text.as_str());
        let Some(value) = lookup(name).or(default.map(str::to_owned)) else {
            return Err(format!(
                "${{{name}}} is not set: set {name}, or write the value itself"
            ));
        };
        let span = reference.get_match();
        expanded.push_str(&text[copied_to..span.start()]);
        expanded.push_str(&value);
        copied_to = span.end();
    }
    expanded.push_str(&text[copied_to..]);
    Ok(expanded)
}
