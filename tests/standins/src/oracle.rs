//! The Oracle database that tests may use.

use std::collections::BTreeMap;

/// Returns the `ADB_*` settings that the `AF_TEST_ADB_*` variables give, with a random table
/// prefix. Returns `None` if there is no database, so that the test is skipped.
pub fn settings() -> Option<BTreeMap<String, String>> {
    let mut settings = BTreeMap::new();
    for (name, value) in std::env::vars() {
        if let Some(rest) = name.strip_prefix("AF_TEST_ADB_") {
            settings.insert(format!("ADB_{rest}"), value);
        }
    }
    if !settings.contains_key("ADB_DSN") {
        crate::skip_unless_ci(
            "there is no Oracle database or emulator; \
             `tests/run` starts one where PostgreSQL 16 can be had",
        );
        return None;
    }
    let prefix = format!("T{:08X}", fastrand::u32(..));
    settings.insert("ADB_TABLE_PREFIX".into(), prefix);
    Some(settings)
}
