//! Prometheus's own `promtool` checks the alert rules, and the gauges that they are about.

use std::fs::{self, File};
use std::process::Command;

use af_model::text::pattern;

use crate::monitor::{get, serve};
use crate::world::*;

const PROMTOOL: &str = "prometheus/promtool";
const RULES: &str = "infra/prometheus-alerts.yaml";
const RULE_TESTS: &str = "tests/prometheus-alerts.yaml";

#[track_caller]
fn assert_passes(promtool: &mut Command) {
    let output = promtool.output().unwrap();
    let said = [output.stdout, output.stderr].concat();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&said)
    );
}

fn read(path: &str) -> String {
    fs::read_to_string(project(path)).unwrap()
}

#[test]
fn each_rule_is_valid_and_fires_only_when_it_should() {
    let Some(promtool) = tool(PROMTOOL) else {
        return;
    };
    for (action, path) in [("check", RULES), ("test", RULE_TESTS)] {
        let mut command = Command::new(&promtool);
        assert_passes(command.args([action, "rules"]).arg(project(path)));
    }
    let rule_tests = read(RULE_TESTS);
    for rule in pattern(r"- alert: (\w+)").captures_iter(&read(RULES)) {
        assert_says(&rule_tests, &[&format!("alertname: {}", &rule[1])]);
    }
}

#[test]
fn the_monitor_serves_every_gauge_of_the_rules_in_a_form_that_prometheus_reads() {
    let Some(promtool) = tool(PROMTOOL) else {
        return;
    };
    let world = World::with_sessions(2);
    world.night("", 0);
    let gauges = get(&serve(&world), "/metrics", 200).text;
    for name in pattern(r"af_evaluator_\w+").find_iter(&read(RULES)) {
        assert_says(&gauges, &[&format!("{}{{agent=", name.as_str())]);
    }

    world.write("gauges.txt", &gauges);
    let scraped = File::open(world.path("gauges.txt")).unwrap();
    let mut command = Command::new(promtool);
    assert_passes(command.args(["check", "metrics"]).stdin(scraped));
}
