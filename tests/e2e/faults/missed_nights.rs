//! A week in which nights do not start, fail or are forced, while `daysBack` and the layout change.
//! After one clean night, each day since the first file has one file, and it is its own.

use fastrand::Rng;

use crate::missed_days::Fortnight;
use crate::world::*;

/// The history begins with the day this many days ago, which a night still reaches.
const FIRST_DAY: u64 = 6;

pub fn try_history(random: &mut Rng, log: &mut Vec<String>) {
    let mut days = Fortnight::new();
    draw_settings(random, &mut days.world, log);
    days.run_day(FIRST_DAY, "");
    for _ in 0..random.usize(2..7) {
        draw_settings(random, &mut days.world, log);
        let day = days.day(random.u64(1..=FIRST_DAY));
        let force = if random.bool() { "--force" } else { "" };
        let judge_fails = random.u8(..3) == 0;
        days.world
            .llm
            .script(move |_| judge_fails.then(quota_spent));
        let ran = days.world.run(&format!("run-agents --date {day} {force}"));
        log.push(format!("  {day} {force}: exit status {}", ran.code));
        assert!(ran.code == 0 || judge_fails, "{}", ran.output());
        let delivered = days.delivered();
        assert!(delivered.is_sorted_by(|a, b| a < b), "{delivered:?}");
    }

    days.world.llm.script(|_| None);
    days.world.agents("[{agentId: billing}]");
    days.night("");
    assert_eq!(days.delivered(), Vec::from_iter(1..=FIRST_DAY as usize));
}

fn draw_settings(random: &mut Rng, world: &mut World, log: &mut Vec<String>) {
    let days_back = random.u8(1..=3);
    let layout = random.choice(["v1", "v2"]).unwrap();
    world.agents(&format!("[{{agentId: billing, daysBack: {days_back}}}]"));
    world.set("EXPORT_LAYOUT", layout);
    log.push(format!("daysBack {days_back}, layout {layout}"));
}
