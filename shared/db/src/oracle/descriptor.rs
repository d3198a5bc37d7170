//! Adjusts connect descriptors.

use std::borrow::Cow;
use std::sync::LazyLock;

use af_model::text::pattern;
use regex::Regex;

static RETRY_SETTING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i-u)\(\s*(retry_count|retry_delay)\s*=\s*\w+\s*\)"));

/// Turns off the retries that the descriptors in `text` ask for.
///
/// Those of an Autonomous Database's wallet repeat any failed connection for a minute, even after a
/// wrong wallet password, so the login would time out before its error was known. [`crate::Db`]
/// retries the errors that can pass.
pub fn without_retries(text: &str) -> Cow<'_, str> {
    RETRY_SETTING.replace_all(text, "(${1}=0)")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retries_are_turned_off_however_they_are_spelled() {
        assert_eq!(
            without_retries("a = (description= (retry_count=20)( RETRY_DELAY = 3 )(sdu=512))"),
            "a = (description= (retry_count=0)(RETRY_DELAY=0)(sdu=512))"
        );
        assert!(matches!(without_retries("host:1521/db"), Cow::Borrowed(_)));
    }
}
