//! No day is lost: not when a night never starts, and not to another day's file.

use af_standins::langfuse::Version;
use chrono::{Days, NaiveDate, TimeDelta, Timelike, Utc};
use serde_json::Value;

use crate::deployment::{Oracle, PYTHON_TABLES};
use crate::world::*;

/// A world in which the day `n` days ago has `n` sessions, and so a file of `2 * n` rows.
pub struct Fortnight {
    pub world: World,
    today: NaiveDate,
}

impl Fortnight {
    pub fn new() -> Self {
        // In this zone it is about noon now, so the date cannot change during the test.
        let now = Utc::now();
        let hours_west = i64::from(now.hour()) - 12;
        let today = (now - TimeDelta::hours(hours_west)).date_naive();
        let days = (1..=14).map(|n| chats(&(today - Days::new(n)).to_string(), n as usize));
        let mut world = World::new(Version::V3, days.collect());
        world.set("EVALUATOR_TIMEZONE", &format!("Etc/GMT{hours_west:+}"));
        Self { world, today }
    }

    pub fn day(&self, days_ago: u64) -> NaiveDate {
        self.today - Days::new(days_ago)
    }

    #[track_caller]
    pub fn run_day(&self, days_ago: u64, more: &str) -> Value {
        let arguments = format!("run-agents --json --date {} {more}", self.day(days_ago));
        self.world.run(&arguments).json(0)[0].take()
    }

    /// Runs the usual night, and returns how many days ago each day that it reports on was.
    #[track_caller]
    pub fn night(&self, more: &str) -> Vec<i64> {
        let reports = self.world.run(&format!("run-agents --json {more}")).json(0);
        let age = |day: &&str| (self.today - day.parse::<NaiveDate>().unwrap()).num_days();
        texts_of(&reports, "day").iter().map(age).collect()
    }

    /// Returns how many days ago the day of each delivered file was, in order.
    pub fn delivered(&self) -> Vec<usize> {
        let mut ages = Vec::new();
        for name in self.world.files("output/billing") {
            let path = self.world.path("output/billing").join(name);
            let file = unzipped(&std::fs::read(path).unwrap());
            // Only a row has a dash, in its message's id.
            let rows = file.lines().filter(|line| line.contains('-')).count();
            ages.push(rows / 2);
        }
        ages.sort_unstable();
        ages
    }
}

#[test]
fn a_night_delivers_the_days_that_never_started_since_the_first_file() {
    let days = Fortnight::new();
    days.run_day(5, "");
    days.run_day(3, "");
    assert_eq!(days.night("--limit 1"), [1]);
    assert_eq!(days.night(""), [1, 4, 2]);
    assert_eq!(days.delivered(), [1, 2, 3, 4, 5]);

    days.world.llm.clear_calls();
    assert_eq!(days.night(""), [1]);
    assert_eq!(days.world.llm.calls().len(), 0);
}

#[test]
fn a_new_agent_starts_with_tonights_day() {
    let days = Fortnight::new();
    days.run_day(5, "--trial");
    assert_eq!(days.night(""), [1]);
    assert_eq!(days.night(""), [1]);
    assert_eq!(days.delivered(), [1]);
}

#[test]
fn days_that_are_too_old_are_named() {
    let days = Fortnight::new();
    days.run_day(12, "");
    let gap = format!("no file from {} to {}", days.day(11), days.day(9));
    let ran = days.world.run("run-agents");
    assert_says(&ran.exits(0).stderr, &[&gap, "--date"]);
    assert_eq!(days.delivered(), [1, 2, 3, 4, 5, 6, 7, 8, 12]);
}

#[test]
fn a_night_that_reads_an_input_names_the_days_that_it_leaves() {
    let days = Fortnight::new();
    days.run_day(4, "");
    let mut chat = one_turn_chat("hello");
    chat["timestamp"] = format!("{}T12:00:00", days.day(1)).into();
    days.world.write("chats.jsonl", &chat.to_string());
    let ran = days.world.run("run-agents --input chats.jsonl");
    let left = format!("unfinished days: {}, {}.", days.day(3), days.day(2));
    assert_says(&ran.exits(0).stderr, &[&left, "--date"]);
    assert_eq!(days.world.files("output/billing").len(), 2);
}

#[test]
fn force_replaces_only_its_own_days_file_after_days_back_changes() {
    let mut days = Fortnight::new();
    days.world.set("EXPORT_LAYOUT", "v1");
    days.world.agents("[{agentId: billing, daysBack: 2}]");
    let first = days.run_day(3, "");

    days.world.agents("[{agentId: billing, daysBack: 1}]");
    assert_eq!(days.night(""), [1, 2]);
    assert_eq!(days.delivered(), [1, 2, 3]);
    let between = days.run_day(2, "--force");
    assert!(text(&between["output_file"]).ends_with("_000000.TXT.GZ"));
    assert_eq!(
        days.run_day(3, "--force")["output_file"],
        first["output_file"]
    );
    assert_eq!(days.delivered(), [1, 2, 3]);
}

/// The last release gave both days one name, and `--force` then replaced the first one's file.
#[test]
fn a_day_whose_file_was_replaced_by_anothers_can_be_delivered_again() {
    let mut days = Fortnight::new();
    days.world.set("EXPORT_LAYOUT", "v1");
    days.world.agents("[{agentId: billing, daysBack: 2}]");
    days.run_day(3, "");
    let hide = "UPDATE AGENTFW_EVALUATION_DAY SET AGENT_ID = 'hidden';
        UPDATE AGENTFW_EVALUATION_RUN SET AGENT_ID = 'hidden'";
    days.world.open_ledger().execute_batch(hide).unwrap();
    days.world.agents("[{agentId: billing, daysBack: 1}]");
    days.run_day(2, "--force");
    let show = hide.replace("hidden", "billing");
    days.world.open_ledger().execute_batch(&show).unwrap();
    assert_eq!(days.delivered(), [2]);

    days.run_day(2, "--force");
    assert_eq!(days.delivered(), [2]);
    days.run_day(3, "--force");
    assert_eq!(days.delivered(), [2, 3]);
}

#[test]
fn taking_over_from_the_python_evaluator_loses_no_day_and_keeps_its_late_file() {
    let mut days = Fortnight::new();
    let Some(oracle) = Oracle::attach(&mut days.world) else {
        return;
    };
    // It judged the day four days ago a night late, so its file has the next day's date.
    let late_date = days.day(2).format("%Y%m%d").to_string();
    let zone: chrono_tz::Tz = days.world.env["EVALUATOR_TIMEZONE"].parse().unwrap();
    let midnight = af_model::time::Window::of_day(days.day(4), zone).start;
    oracle.execute("ALTER SESSION SET TIME_ZONE = '+00:00'");
    oracle.execute(
        &PYTHON_TABLES
            .replace("2026-08-13 00:00:00", &midnight.format("%F %T").to_string())
            .replace("20260814", &late_date),
    );
    let its_file = format!("output/billing/AGENTE_billing_LLM_JUDGE_{late_date}_020015.TXT.GZ");
    days.world.write(&its_file, "its own");

    assert_eq!(days.night(""), [1, 3, 2]);
    days.run_day(3, "--force");
    assert_eq!(days.world.read(&its_file), "its own");
    assert_eq!(days.world.files("output").len(), 4);
}
