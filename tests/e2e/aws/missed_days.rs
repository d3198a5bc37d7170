//! Nights that the schedule never started.

use af_standins::langfuse::Version;
use serde_json::json;

use super::walker::Walker;
use super::*;

/// This is the most that Step Functions lets a state pass on.
const MAX_PAYLOAD_BYTES: usize = 256 * 1024;

/// Runs the night that the schedule starts at 02:00 in São Paulo on a day of August.
fn scheduled_night(walker: &Walker, date: u32) -> Value {
    let input = json!({"scheduled_time": format!("2026-08-{date}T05:00:00Z")});
    walker.night(&format!("night-{date}"), input).unwrap()
}

#[test]
fn a_night_makes_up_for_missed_ones_and_for_a_change_of_days_back() {
    // Each day has as many sessions as it is days after the 9th.
    let days = (10..=14).map(|day| chats(&format!("2026-08-{day}"), day - 9));
    let mut world = World::new(Version::V4, days.collect());
    world.agents("[{agentId: billing, daysBack: 2}]");
    let walker = Walker::new(&mut world);
    assert_eq!(
        texts_of(&scheduled_night(&walker, 12), "day"),
        ["2026-08-10"]
    );

    // The functions read their settings when they start.
    world.agents("[{agentId: billing, daysBack: 1}]");
    let walker = Walker::new(&mut world);
    let reports = scheduled_night(&walker, 15);
    let mut files = Vec::new();
    for report in array(&reports) {
        let name = text(&report["output_file"])
            .rsplit("JUDGE_")
            .next()
            .unwrap();
        let total = world.lines(report).pop().unwrap();
        files.push(format!("{} {name} {total}", text(&report["day"])));
    }
    assert_eq!(
        files,
        [
            "2026-08-14 20260815_020000.TXT.GZ TOTAL,10",
            "2026-08-11 20260812_020001.TXT.GZ TOTAL,4",
            "2026-08-12 20260813_020000.TXT.GZ TOTAL,6",
            "2026-08-13 20260814_020000.TXT.GZ TOTAL,8",
        ]
    );
    assert_eq!(world.files("output").len(), 5);
}

#[test]
fn a_backlog_that_does_not_fit_in_a_payload_is_left_for_the_next_night() {
    const AGENTS: usize = 45;
    let mut world = World::with_sessions(0);
    let agents: Vec<_> = (0..AGENTS)
        .map(|n| json!({"agentId": format!("{n:064}"), "allow_empty": true}))
        .collect();
    world.agents(&json!(agents).to_string());
    world.run("run-agents --date 2026-08-01").exits(0);

    let walker = Walker::new(&mut world);
    let stack = "s".repeat(60);
    let event = json!({
        "input": {},
        "execution": format!("{MACHINES}:{stack}-run:{}", "e".repeat(80)),
        "started": "2026-08-14T05:00:00Z",
        "agent_machine": format!("{MACHINES}:{stack}-agent"),
    });
    let planned = walker.invoke("Plan", "plan", &event).unwrap();
    assert!(planned.to_string().len() < MAX_PAYLOAD_BYTES);
    let days = texts_of(&planned["Payload"]["agents"], "day");
    assert_eq!(days.len(), 300);
    assert_eq!(days[..AGENTS], [DAY; AGENTS]);
    assert_eq!(days[AGENTS..2 * AGENTS], ["2026-08-06"; AGENTS]);
}
