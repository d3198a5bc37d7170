//! Catches documentation that has fallen behind the program.

use crate::world::*;

pub fn page(name: &str) -> String {
    std::fs::read_to_string(project(name)).unwrap()
}

#[test]
fn every_variable_is_documented_with_its_default() {
    let (page, world) = (page("docs/configuration.md"), World::with_sessions(0));
    for variable in world.run("show-config --json").json(0)["sections"]["variables"]
        .as_array()
        .unwrap()
    {
        let name = format!("`{}`", text(&variable["name"]));
        let default = if variable["origin"] == "default" {
            format!("`{}`", text(&variable["value"]))
        } else {
            String::new()
        };
        assert!(
            page.lines()
                .any(|line| line.contains(&name) && line.contains(&default)),
            "{name} {default}"
        );
    }
}

#[test]
fn every_crate_is_on_the_code_map() {
    let page = page("docs/architecture.md");
    for folder in ["functions", "shared"] {
        for entry in std::fs::read_dir(project(folder)).unwrap() {
            assert_says(
                &page,
                &[&format!(
                    "`{folder}/{}`",
                    entry.unwrap().file_name().display()
                )],
            );
        }
    }
}
