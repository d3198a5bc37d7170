//! Uploads to Google Cloud Storage.

use af_standins::gcs::Fault;
use af_standins::relay::{NetworkFault, Relay};

use super::*;

/// Starts the storage stand-in with this fault, and makes its bucket `raw` the destination.
fn start_bucket(world: &mut World, fault: Option<Fault>) -> Gcs {
    world
        .set("JUDGE_GCS_BUCKET", "raw")
        .set("OUTAGE_SECONDS", "1");
    let gcs = start_gcs(world);
    gcs.buckets().fault = fault;
    gcs
}

#[test]
fn a_failed_upload_keeps_the_local_copy_and_a_rerun_sends_the_same_bytes_without_the_judge() {
    for (fault, phrase) in [
        (Fault::Forbidden, "Check the key and its permissions"),
        (Fault::Forgetful, "does not hold what was uploaded"),
    ] {
        let mut world = World::with_sessions(2);
        let gcs = start_bucket(&mut world, Some(fault));
        assert_says(
            &world.night_error(""),
            &["gs://raw/billing/AGENTE_", phrase],
        );
        let local_copy = world.path("output").join(&world.files("output")[0]);
        let kept = std::fs::read(local_copy).unwrap();

        gcs.buckets().fault = None;
        let key = world.read("gcp.json");
        world
            .unset("GOOGLE_APPLICATION_CREDENTIALS")
            .set("GOOGLE_CREDENTIALS_JSON", &key);
        let report = world.night("", 0);
        let objects = gcs.buckets().objects.clone();
        assert_eq!(objects[uploaded_object(&report)], kept);
        assert_eq!(objects.len(), 1);
        assert_eq!(world.files("output").len(), 0);
        assert_eq!(world.llm.calls().len(), 6);
    }
}

#[test]
fn an_upload_whose_answer_is_lost_is_recognised_and_only_force_replaces() {
    let mut world = World::with_sessions(2);
    let gcs = start_bucket(&mut world, Some(Fault::LostAnswer));
    world.night("", 0);
    assert_eq!(gcs.buckets().uploads.len(), 2);

    gcs.buckets().fault = None;
    world.langfuse.add(chats(DAY, 3));
    world.night("--force", 0);
    let objects = gcs.buckets().objects.clone();
    let line_counts: Vec<_> = objects
        .values()
        .map(|bytes| unzipped(bytes).lines().count())
        .collect();
    assert_eq!(line_counts, [8]);
}

#[test]
fn a_key_that_may_only_create_is_enough() {
    let mut world = World::with_sessions(2);
    let gcs = start_bucket(&mut world, Some(Fault::WriteOnly));
    world.night("", 0);
    assert_eq!(gcs.buckets().objects.len(), 1);
}

#[test]
fn a_key_that_may_only_create_is_told_that_the_file_is_there() {
    let mut world = World::with_sessions(2);
    let gcs = start_bucket(&mut world, Some(Fault::WriteOnly));
    let relay = Relay::to(&gcs.url()).unwrap();
    world.set("STORAGE_EMULATOR_HOST", &relay.address);
    relay.script(|request| {
        request
            .starts_with(b"PUT")
            .then_some(NetworkFault::DropReply)
    });
    world.night("", 1);

    relay.script(|_| None);
    assert_says(
        &world.night_error(""),
        &["exists already", "storage.objects.get"],
    );
    gcs.buckets().fault = None;
    world.night("", 0);
    assert_eq!(gcs.buckets().objects.len(), 1);
    assert_eq!(world.llm.calls().len(), 6);
}

#[test]
fn a_bad_key_file_is_refused_before_any_judge_call() {
    let mut world = World::with_sessions(2);
    let _gcs = start_bucket(&mut world, None);
    world.write(
        "gcp.json",
        r#"{"type": "authorized_user", "refresh_token": "hunter2"}"#,
    );
    let said = world.usage_error(&format!("run-agents --json --date {DAY}"));
    assert_says(&said, &["gcp.json is not a service account's JSON key"]);
    assert_omits(&said, &["hunter2"]);
    assert_eq!(world.llm.calls().len(), 0);
}
