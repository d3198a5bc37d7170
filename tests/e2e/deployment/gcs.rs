//! Uploads to Google Cloud Storage.

use af_standins::gcs::Fault;

use super::*;

fn world(fault: Option<Fault>) -> (World, Gcs) {
    let mut world = World::with_sessions(2);
    let gcs = start_gcs(
        world
            .set("JUDGE_GCS_BUCKET", "raw")
            .set("OUTAGE_SECONDS", "1"),
    );
    gcs.buckets().fault = fault;
    (world, gcs)
}

#[test]
fn a_failed_upload_keeps_the_local_copy_and_a_rerun_sends_the_same_bytes_without_the_judge() {
    for (fault, words) in [
        (Fault::Forbidden, "Check the key and its permissions"),
        (Fault::Forgetful, "does not hold what was uploaded"),
    ] {
        let (mut world, gcs) = world(Some(fault));
        let failed = world.night("", 1);
        assert_says(text(&failed["error"]), &["gs://raw/billing/AGENTE_", words]);
        let kept = std::fs::read(world.path("output").join(&world.files("output")[0])).unwrap();

        gcs.buckets().fault = None;
        let key = read(&world, "gcp.json");
        let report = world
            .unset("GOOGLE_APPLICATION_CREDENTIALS")
            .set("GOOGLE_CREDENTIALS_JSON", &key)
            .night("", 0);
        let buckets = gcs.buckets();
        assert_eq!(
            buckets.objects[text(&report["uploaded_to"]).trim_start_matches("gs://")],
            kept
        );
        assert_eq!(
            (
                buckets.objects.len(),
                world.files("output").len(),
                world.llm.calls().len()
            ),
            (1, 0, 6)
        );
    }
}

#[test]
fn an_upload_whose_answer_is_lost_is_recognised_and_only_force_replaces() {
    let (world, gcs) = world(Some(Fault::LostAnswer));
    world.night("", 0);
    assert_eq!(gcs.buckets().uploads.len(), 2);

    gcs.buckets().fault = None;
    world.langfuse.add(chats(DAY, 3));
    world.night("--force", 0);
    let files: Vec<_> = gcs
        .buckets()
        .objects
        .values()
        .map(|bytes| unzipped(bytes).lines().count())
        .collect();
    assert_eq!(files, [8]);
}

#[test]
fn a_key_that_may_only_create_is_enough() {
    let (world, gcs) = world(Some(Fault::WriteOnly));
    world.night("", 0);
    assert_eq!(gcs.buckets().objects.len(), 1);
}

#[test]
fn a_bad_key_file_is_refused_before_any_judge_call() {
    let (world, _gcs) = world(None);
    world.write(
        "gcp.json",
        r#"{"type": "authorized_user", "refresh_token": "hunter2"}"#,
    );
    let said = Ran::of(world.start_night("")).exits(2).stderr.clone();
    assert!(
        said.contains("gcp.json is not a service account's JSON key") && !said.contains("hunter2"),
        "{said}"
    );
    assert_eq!(world.llm.calls().len(), 0);
}
