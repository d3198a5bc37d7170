//! Each command that the monitor shows is run as it stands, and must clear what it was shown for.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use af_standins::langfuse::Version;
use af_standins::llm::API_KEY;
use chrono::{Days, Utc};
use serde_json::json;

use crate::monitor::{get, serve};
use crate::world::*;

/// Returns the first command on a page, as a browser shows it.
#[track_caller]
pub fn shown_command(monitor: &Service, path: &str) -> String {
    let page = get(monitor, path, 200).text;
    let opening = r#"class="command"><pre>"#;
    assert_says(&page, &[opening]);
    let (_, rest) = page.split_once(opening).unwrap();
    rest[..rest.find("</pre>").unwrap()].replace("&#39;", "'")
}

/// Gives a command to a shell, and expects it to succeed.
#[track_caller]
pub fn paste(world: &World, command: &str) -> Ran {
    let shell = world
        .program(Path::new("/bin/sh"))
        .args(["-c", command])
        .env("PATH", binary("af-evaluator").parent().unwrap())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn();
    let ran = Ran::of(shell.unwrap());
    ran.exits(0);
    ran
}

/// Runs the overview's first command, and asserts that no stopped run is left. Returns the command.
#[track_caller]
fn assert_command_clears(world: &World) -> String {
    let monitor = serve(world);
    let command = shown_command(&monitor, "/ui");
    paste(world, &command);
    let overview = get(&monitor, "/ui", 200).text;
    assert_omits(&overview, &["has failed", "has stalled"]);
    command
}

#[test]
fn a_failed_night_rerun_trial_or_manual_run_is_finished() {
    let night = format!("run-agents --date {DAY}");
    let mut world = World::with_sessions(2);
    for (arguments, ending) in [
        (format!("{night} --limit 1"), "--limit 1 --trial"),
        (night.clone(), DAY),
        (format!("{night} --force --fresh"), "--force"),
    ] {
        world.set("LLM_API_KEY", "wrong").run(&arguments).exits(1);
        let command = assert_command_clears(world.set("LLM_API_KEY", API_KEY));
        assert!(command.ends_with(ending), "{command}");
    }

    let mut world = World::with_sessions(0);
    let chat = json!({"messages": [
        {"role": "user", "content": "Hi?"},
        {"role": "assistant", "content": "Hi."},
    ]});
    world.write("it's.jsonl", &chat.to_string());
    world.set("LLM_API_KEY", "wrong");
    world.run("run --input it's.jsonl").exits(1);
    assert_command_clears(world.set("LLM_API_KEY", API_KEY));
    assert_eq!(world.sql("SELECT STATUS FROM @RUN"), ["COMPLETED"]);
}

#[test]
fn a_run_that_met_another_file_is_given_force() {
    let world = World::with_sessions(2);
    let other_file = "output/billing/AGENTE_billing_LLM_JUDGE_20260814_020000.TXT.GZ";
    world.write(other_file, "other contents");
    assert_says(&world.night_error(""), &["exists already"]);
    assert!(assert_command_clears(&world).ends_with("--force"));
}

#[test]
fn a_killed_runner_is_seen_at_once_and_its_run_is_finished() {
    let world = World::with_sessions(2);
    world.llm.delay(Duration::from_secs(60));
    let monitor = serve(&world);
    // The second runner resumes the run, and must not be taken for the first.
    for _ in 0..2 {
        world.llm.clear_calls();
        let mut night = world.start_night("");
        wait_until("it is judging", || !world.llm.calls().is_empty());
        assert_says(&get(&monitor, "/ui", 200).text, &[">Running<"]);
        kill(&mut night);
        let overview = get(&monitor, "/ui", 200).text;
        assert_says(&overview, &[">Stalled<", "Its process has ended"]);
    }
    let gauges = get(&monitor, "/metrics", 200).text;
    assert_says(&gauges, &["last_run_failed{agent=\"billing\"} 1"]);

    world.llm.delay(Duration::ZERO);
    assert_command_clears(&world);
}

#[test]
fn a_day_that_never_started_is_delivered() {
    let days = [3, 2, 1].map(|back| (Utc::now().date_naive() - Days::new(back)).to_string());
    let mut world = World::new(Version::V3, days.iter().map(|day| chats(day, 1)).collect());
    world.set("EVALUATOR_TIMEZONE", "UTC");
    for day in [&days[0], &days[2]] {
        world.run(&format!("run-agents --date {day}")).exits(0);
    }
    assert!(assert_command_clears(&world).ends_with(&days[1]));
    assert_says(&get(&serve(&world), "/ui", 200).text, &[">Delivered<"]);
}
