//! Catches documentation that has fallen behind the program.

use crate::world::*;

#[test]
fn every_variable_is_documented_with_its_default() {
    let page = read_project("docs/configuration.md");
    let config = World::with_sessions(0).run("show-config --json").json(0);
    for variable in array(&config["sections"]["variables"]) {
        let name = format!("`{}`", text(&variable["name"]));
        let default = if variable["origin"] == "default" {
            format!("`{}`", text(&variable["value"]))
        } else {
            String::new()
        };
        let documents_it = |line: &str| line.contains(&name) && line.contains(&default);
        assert!(page.lines().any(documents_it), "{name} {default}");
    }
}

#[test]
fn every_crate_is_on_the_code_map() {
    let page = read_project("docs/architecture.md");
    for folder in ["functions", "shared"] {
        for entry in std::fs::read_dir(project(folder)).unwrap() {
            let name = entry.unwrap().file_name();
            assert_says(&page, &[&format!("`{folder}/{}`", name.display())]);
        }
    }
}
