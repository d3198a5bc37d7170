use super::{assert_says, with};
use crate::{Location, Settings};

#[test]
fn the_bucket_follows_the_environment() {
    let storage = (
        "STORAGE_CONFIG_PATH",
        "@storage: {buckets: {fqa: test, prd: old, prod: live}}",
    );
    let bucket = |env| {
        with(&[storage, ("APP_ENV", env)], |s| {
            Ok(s.bucket()?.map(|bucket| bucket.text))
        })
        .unwrap()
    };
    assert_eq!(
        [bucket("HML"), bucket("prod"), bucket("dev")],
        [Some("test".into()), Some("live".into()), None]
    );
    assert_says(
        with(&[storage, ("APP_ENV", "dev")], Settings::destination),
        &["no bucket for APP_ENV `dev`"],
    );
}

#[test]
fn a_cloud_store_needs_its_keys() {
    assert_says(
        with(&[("EXPORT_URL", "s3://b/f")], Settings::destination),
        &["AWS_ACCESS_KEY_ID is not set"],
    );
    assert_says(
        with(&[("JUDGE_GCS_BUCKET", "b")], Settings::destination),
        &["GOOGLE_APPLICATION_CREDENTIALS"],
    );
}

#[test]
fn an_address_names_a_folder_in_its_store() {
    let keys = [
        ("AWS_ACCESS_KEY_ID", "id"),
        ("AWS_SECRET_ACCESS_KEY", "secret"),
        ("AWS_DEFAULT_REGION", "sa-east-1"),
    ];
    let input = |address| with(&keys, |settings| settings.input(address));
    for (address, shown) in [
        ("s3://bucket/a/b/", "s3://bucket/a/b"),
        ("s3://bucket", "s3://bucket"),
        ("file:///data/a%20b", "/data/a b"),
        ("file://data/day", "data/day"),
        ("data/day", "data/day"),
    ] {
        assert_eq!(
            input(address).as_ref().map(Location::to_string).unwrap(),
            shown
        );
    }
    assert_says(input("ftp://host/day"), &["--input", "use gs://"]);
    assert_says(input("s3://bucket/../up"), &["--input", "`..`"]);
}
