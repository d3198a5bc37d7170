//! The Oracle database that tests may use.

use std::collections::BTreeMap;

/// The `ADB_*` settings that the `AF_TEST_ADB_*` variables give, with a table prefix that nobody else has.
pub fn settings() -> Option<BTreeMap<String, String>> {
    let given = std::env::vars().filter_map(|(name, value)| {
        Some((format!("ADB_{}", name.strip_prefix("AF_TEST_ADB_")?), value))
    });
    let mut settings: BTreeMap<_, _> = given.collect();
    if !settings.contains_key("ADB_DSN") {
        crate::skip_unless_ci(
            "there is no Oracle database or emulator; `tests/run` starts one where PostgreSQL 16 can be had",
        );
        return None;
    }
    settings.insert(
        "ADB_TABLE_PREFIX".into(),
        format!("T{:08X}", fastrand::u32(..)),
    );
    Some(settings)
}
