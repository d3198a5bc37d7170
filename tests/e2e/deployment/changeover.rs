//! A team's own `.env`, files and tables, with only the addresses and keys changed.

use af_standins::days::{Shape, seeded_day};
use af_standins::langfuse::{PUBLIC_KEY, SECRET_KEY, Version};
use chrono::{Days, Utc};

use super::*;

#[test]
fn an_existing_deployment_gets_its_file_from_the_new_program() {
    // A day on either side too, in case midnight passes in São Paulo during the test.
    let today = (Utc::now() - chrono::TimeDelta::hours(3)).date_naive();
    let day = |back: u64| {
        seeded_day(
            back,
            &(today - Days::new(back)).to_string(),
            "telecom_contas",
            8,
            Shape::Verbose,
        )
    };
    let mut world = World::new(Version::V3, [day(0), day(1)].into_iter().collect());
    let (Some(oracle), Some(_oci)) = (Oracle::attach(&mut world), start_oci(&mut world)) else {
        return;
    };
    let gcs = start_gcs(&mut world);
    oracle.execute(PYTHON_TABLES);

    let own = std::mem::take(&mut world.env);
    let given = |name: &str| {
        own.get(name)
            .map_or(String::new(), |value| format!("{name}={value}"))
    };
    world.write("wallet/tnsnames.ora", "");
    let env = [
        "APP_ENV=dev",
        &given("ADB_USER"),
        &given("ADB_PASSWORD"),
        &given("ADB_DSN"),
        "ADB_WALLET_LOCATION=wallet",
        "ADB_WALLET_PASSWORD=unused",
        &given("ADB_WALLET_LOCATION"),
        &given("ADB_WALLET_PASSWORD"),
        &given("ADB_TABLE_PREFIX"),
        "ENABLE_LANGFUSE=true",
        "LANGFUSE_CREDENTIALS_CONFIG_PATH=configs/langfuse/langfuse_credentials.yaml",
        "LLM_PROVIDER=oci_sdk",
        "LLM_PROFILE=judge",
        "OCI_AUTH_MODE=config_file",
        "OCI_CONFIG_FILE=~/oci/config",
        &given("OCI_PROFILE"),
        "OCI_REGION=sa-saopaulo-1",
        "OCI_COMPARTMENT_ID=ocid1.compartment.oc1..c",
        &given("OCI_GENAI_BASE_URL"),
        "OCI_GENAI_ENDPOINT_ID=ocid1.generativeaiendpoint.oc1..e",
        "CONTEXT_TURN_LIMIT=6",
        "BATCH_SIZE=50",
        "MAX_ATTEMPTS=3",
        "ENABLE_GCS_UPLOAD=true",
        "STORAGE_CONFIG_PATH=configs/judge/storage.yaml",
        &given("GOOGLE_APPLICATION_CREDENTIALS"),
        &given("STORAGE_EMULATOR_HOST"),
        &given("OCI_METADATA_BASE_URL"),
    ];
    world.write(".env", &env.join("\n"));
    let home = world.path("").display().to_string();
    world.set("HOME", &home);
    world.agents("\n  - agentId: billing\n    enabled: true\n    daysBack: 1\n    percentage: 1.0\n    langfuse_agent_aliases:\n      - telecom_contas\n    gcs_prefix: contas");
    world.write(
        "configs/judge/storage.yaml",
        "storage:\n  buckets:\n    dev: raw-dev\n    fqa: raw-fqa\n    prd: raw-prd",
    );
    world.write(
        "configs/llm_profiles/llm_profiles.yaml",
        "profiles:\n  judge:\n    temperature: 0\n    max_tokens: 900",
    );
    let entry = format!(
        "agentId: billing\n      host: {}\n      publicKey: {PUBLIC_KEY}\n      secretKey: {SECRET_KEY}",
        world.langfuse.url()
    );
    world.write(
        "configs/langfuse/langfuse_credentials.yaml",
        &format!("langfuse:\n  agents:\n    - {entry}"),
    );

    let config = world.run("show-config --json").json(0);
    assert_eq!(
        json!([config["adb_dsn"], config["llm_provider"], config["missing"]]),
        json!([own["ADB_DSN"], "oci_sdk", []])
    );
    world.run("doctor").exits(0);
    let trial = world
        .run("run-agents --agent-id billing --limit 5 --json")
        .json(0)[0]
        .take();
    assert_eq!(
        (&trial["summary"]["scored_sessions"], &trial["evaluations"]),
        (&json!(5), &trial["total_items"])
    );

    let report = world.run("run-agents --source langfuse --json").json(0)[0].take();
    let object = text(&report["uploaded_to"]).trim_start_matches("gs://");
    let next_day = text(&report["day"]).parse::<chrono::NaiveDate>().unwrap() + Days::new(1);
    let clock = object
        .strip_prefix(&format!(
            "raw-dev/contas/AGENTE_billing_LLM_JUDGE_{}_",
            next_day.format("%Y%m%d")
        ))
        .unwrap();
    chrono::NaiveTime::parse_from_str(clock, "%H%M%S.TXT.GZ").unwrap();
    let file = unzipped(&gcs.buckets().objects[object])
        .replace("\"|;\"", ",")
        .replace('"', "");
    let lines: Vec<_> = file.lines().collect();
    assert_eq!(
        (lines[0], lines[lines.len() - 1]),
        (HEADER, &*format!("TOTAL,{}", report["collection"]["turns"]))
    );
    assert!(
        lines[1..lines.len() - 1]
            .iter()
            .all(|row| row.starts_with("0.80,0.90,0.10,")
                && row.contains(",0.75,1,1,")
                && !row.contains(",,"))
    );
    assert_eq!(
        gcs.buckets()
            .objects
            .keys()
            .filter(|name| name.starts_with("raw-dev/contas/"))
            .count(),
        1
    );

    let events = world.events(&report).join(" ");
    assert!(
        events.ends_with("COMPLETED EXPORTED GCS_UPLOADED LOCAL_FILE_DELETED LANGFUSE_JOB_AUDIT")
            && !events.contains("FAILED"),
        "{events}"
    );
    assert_eq!(world.files("output"), [""; 0]);
    assert_eq!(
        world.langfuse.written()[1].statuses,
        ["created", "completed"]
    );
    assert!(
        oci_calls(&world)
            .iter()
            .all(|call| call["servingMode"]["servingType"] == "DEDICATED"
                && call["chatRequest"]["maxTokens"] == 900)
    );
}
