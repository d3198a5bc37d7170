//! The commands that the monitor shows for a night that failed on Step Functions.

use af_standins::langfuse::Data;
use serde_json::json;

use super::functions::broken_and_sound;
use super::walker::Walker;
use super::*;
use crate::monitor::serve;
use crate::monitor_commands::{paste, shown_command};

#[test]
fn the_redrive_names_its_night_even_after_a_later_one() {
    let mut world = broken_and_sound();
    let walker = Walker::new(&mut world);
    walker.night("first", json!({"date": DAY})).unwrap_err();
    let only_sound = json!({"date": DAY, "agents": ["sound"]});
    walker.night("later", only_sound).unwrap();
    world.llm.script(|_| None);

    let command = shown_command(&serve(&world), "/ui");
    assert_says(&command, &["sfn redrive", &walker.arn_of("first")]);
    paste(&world, &command);
    walker.resume(&walker.arn_of("broken")).unwrap();
    assert_eq!(world.files("output/broken").len(), 1);
}

#[test]
fn a_night_that_a_redrive_cannot_help_is_started_again() {
    let mut world = World::new(VERSIONS[0], Data::default());
    let walker = Walker::new(&mut world);
    walker.night("empty", json!({"date": DAY})).unwrap_err();
    world.langfuse.add(chats(DAY, 2));

    let command = shown_command(&serve(&world), "/ui");
    assert_says(&command, &["sfn start"]);
    paste(&world, &command);
    walker.resume(&walker.arn_of("manual")).unwrap();
    assert_eq!(world.files("output/billing").len(), 1);
}
