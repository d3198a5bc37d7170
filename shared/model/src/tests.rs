//! Checks the order of the modules, and holds what their tests share.

use std::path::{Path, PathBuf};

use proptest::test_runner::{Config, RngSeed};

use crate::text::pattern;

/// Returns settings under which a property test draws the same cases on every run.
pub fn seeded() -> Config {
    Config {
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    }
}

fn files_under(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = std::fs::read_dir(path) else {
        return vec![path.with_extension("rs")];
    };
    entries
        .flat_map(|entry| files_under(&entry.unwrap().path()))
        .collect()
}

#[test]
fn a_module_uses_only_those_listed_before_it() {
    let modules: Vec<_> = pattern(r"pub mod (\w+);")
        .captures_iter(include_str!("lib.rs"))
        .map(|found| found[1].to_owned())
        .collect();
    assert!(modules.len() > 10);
    let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for (position, module) in modules.iter().enumerate() {
        for file in files_under(&sources.join(module)) {
            let code = std::fs::read_to_string(&file).unwrap();
            for later in &modules[position + 1..] {
                let import = format!("crate::{later}");
                assert!(!code.contains(&import), "{} uses {later}", file.display());
            }
        }
    }
}
