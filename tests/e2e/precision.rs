//! A sample that is sized by `precision` or capped by `max_sessions`.

use serde_json::Value;

use crate::alarms::sessions;
use crate::world::*;

fn dry_run(world: &World, day: u32) -> Value {
    let command = format!("run-agents --dry-run --json --date 2026-08-{day}");
    world.run(&command).json(0)[0].clone()
}

fn run_day(world: &World, day: u32) -> Value {
    let command = format!("run-agents --json --date 2026-08-{day}");
    world.run(&command).json(0)[0].clone()
}

#[test]
fn a_precision_sizes_the_sample_from_recent_nights_whatever_the_days_size() {
    let mut data = sessions(10, "billing", 200);
    data.extend(sessions(11, "billing", 50));
    data.extend(sessions(12, "billing", 500));
    let world = World::new(VERSIONS[0], data);
    world.agents("[{agentId: billing, precision: 0.1}]");

    // With no history, a metric is taken to be yes or no, half of the time.
    let first = dry_run(&world, 10);
    let first_size = first["sampled_sessions"].as_u64().unwrap();
    assert!((90..=100).contains(&first_size), "{first_size}");
    assert!(!world.path(LEDGER).exists());
    assert_eq!(run_day(&world, 10)["summary"]["sessions"], first_size);

    let planned = dry_run(&world, 11);
    assert!(planned["sampled_sessions"].as_u64().unwrap() < 50);
    for day in [11, 12] {
        let summary = &run_day(&world, day)["summary"];
        assert_eq!(summary["sessions"], planned["sampled_sessions"]);
        for (name, found) in summary["metrics"].as_object().unwrap() {
            let width = found["high"].as_f64().unwrap() - found["low"].as_f64().unwrap();
            let forecast = planned["forecast"][name]["half_width"].as_f64().unwrap();
            assert!(width / 2.0 <= 0.1, "{name}: {width}");
            assert!((width / 2.0 - forecast).abs() < 0.01, "{name}: {forecast}");
        }
    }
    assert_says(
        &world.stdout("run-agents --dry-run --date 2026-08-12"),
        &["DETECTABLE DROP", "±0.0"],
    );
}

#[test]
fn every_way_to_size_a_sample_ranks_the_sessions_alike_and_a_cap_is_no_trial() {
    let world = World::new(VERSIONS[0], sessions(10, "billing", 100));
    let sample_with = |keys: &str| {
        world.agents(&format!("[{{agentId: billing, {keys}}}]"));
        dry_run(&world, 10)["sessions"].clone()
    };
    let tenth = sample_with("percentage: 0.1");
    assert_eq!(sample_with("percentage: 0.1, max_sessions: 50"), tenth);
    assert_eq!(sample_with("percentage: 0.5, max_sessions: 10"), tenth);
    assert_eq!(sample_with("precision: 0.02, max_sessions: 10"), tenth);

    let night = run_day(&world, 10);
    assert_eq!(night["summary"]["sessions"], 10);
    assert_eq!(night["trial"], false);

    let whole_period = "run 2026-08-10 2026-08-11 --agent-id billing --json";
    assert_eq!(world.run(whole_period).json(0)["summary"]["sessions"], 100);
}
