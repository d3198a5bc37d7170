//! A team's own `.env`, files and tables, with only the addresses and keys changed.

use af_standins::days::{Shape, seeded_day};
use af_standins::langfuse::{Data, PUBLIC_KEY, SECRET_KEY, Version};
use chrono::{Days, NaiveDate, NaiveTime, TimeDelta, Utc};

use super::*;

const TEAM_ENV: &str = "\
APP_ENV=dev
ADB_WALLET_LOCATION=wallet
ADB_WALLET_PASSWORD=unused
ENABLE_LANGFUSE=true
LANGFUSE_CREDENTIALS_CONFIG_PATH=configs/langfuse/langfuse_credentials.yaml
LLM_PROVIDER=oci_sdk
LLM_PROFILE=judge
OCI_AUTH_MODE=config_file
OCI_CONFIG_FILE=~/oci/config
OCI_REGION=sa-saopaulo-1
OCI_COMPARTMENT_ID=ocid1.compartment.oc1..c
OCI_GENAI_ENDPOINT_ID=ocid1.generativeaiendpoint.oc1..e
CONTEXT_TURN_LIMIT=6
BATCH_SIZE=50
MAX_ATTEMPTS=3
ENABLE_GCS_UPLOAD=true
STORAGE_CONFIG_PATH=configs/judge/storage.yaml
";

/// These variables aim at the stand-ins. Those that the world has are added to the team's `.env`.
const STAND_IN_VARIABLES: [&str; 11] = [
    "ADB_USER",
    "ADB_PASSWORD",
    "ADB_DSN",
    "ADB_WALLET_LOCATION",
    "ADB_WALLET_PASSWORD",
    "ADB_TABLE_PREFIX",
    "OCI_PROFILE",
    "OCI_GENAI_BASE_URL",
    "OCI_METADATA_BASE_URL",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "STORAGE_EMULATOR_HOST",
];

const AGENTS: &str = "\
agents:
  - agentId: billing
    enabled: true
    daysBack: 1
    percentage: 1.0
    langfuse_agent_aliases:
      - telecom_contas
    gcs_prefix: contas";

const STORAGE: &str = "\
storage:
  buckets:
    dev: raw-dev
    fqa: raw-fqa
    prd: raw-prd";

const LLM_PROFILES: &str = "\
profiles:
  judge:
    temperature: 0
    max_tokens: 900";

#[test]
fn an_existing_deployment_gets_its_file_from_the_new_program() {
    let mut world = World::new(Version::V3, yesterday_and_today());
    let Some(oracle) = Oracle::attach(&mut world) else {
        return;
    };
    let Some(_oci) = start_oci(&mut world) else {
        return;
    };
    let gcs = start_gcs(&mut world);
    oracle.execute(PYTHON_TABLES);
    let dsn = world.env["ADB_DSN"].clone();
    move_settings_into_the_teams_files(&mut world);

    let config = world.run("show-config --json").json(0);
    assert_eq!(config["adb_dsn"], dsn);
    assert_eq!(config["llm_provider"], "oci_sdk");
    assert_eq!(config["missing"], json!([]));
    world.run("doctor").exits(0);
    let trials = world
        .run("run-agents --agent-id billing --limit 5 --json")
        .json(0);
    assert_eq!(trials[0]["summary"]["scored_sessions"], 5);
    assert_eq!(trials[0]["evaluations"], trials[0]["total_items"]);

    let report = world.run("run-agents --source langfuse --json").json(0)[0].take();
    assert_one_well_named_object(&gcs, &report);
    assert_every_turn_has_its_row(&gcs, &report);
    let events = world.events(&report).join(" ");
    let ending = "COMPLETED EXPORTED GCS_UPLOADED LOCAL_FILE_DELETED LANGFUSE_JOB_AUDIT";
    assert!(events.ends_with(ending), "{events}");
    assert_omits(&events, &["FAILED"]);
    assert_eq!(world.files("output"), [""; 0]);
    let audit = &world.langfuse.written()[1];
    assert_eq!(audit.statuses, ["created", "completed"]);
    for call in oci_calls(&world) {
        assert_eq!(call["servingMode"]["servingType"], "DEDICATED");
        assert_eq!(call["chatRequest"]["maxTokens"], 900);
    }
}

/// Invents yesterday, and today too in case midnight passes in São Paulo during the test.
fn yesterday_and_today() -> Data {
    let today = (Utc::now() - TimeDelta::hours(3)).date_naive();
    let mut data = Data::default();
    for back in [0, 1] {
        let date = (today - Days::new(back)).to_string();
        data.extend(seeded_day(back, &date, "telecom_contas", 8, Shape::Verbose));
    }
    data
}

/// Writes the team's files, and leaves nothing but `HOME` in the environment.
fn move_settings_into_the_teams_files(world: &mut World) {
    let mut env = TEAM_ENV.to_owned();
    for name in STAND_IN_VARIABLES {
        if let Some(value) = world.env.get(name) {
            env += &format!("{name}={value}\n");
        }
    }
    let host = world.langfuse.url();
    let credentials = format!(
        "\
langfuse:
  agents:
    - agentId: billing
      host: {host}
      publicKey: {PUBLIC_KEY}
      secretKey: {SECRET_KEY}"
    );
    world.write(".env", &env);
    world.write("wallet/tnsnames.ora", "");
    world.write("configs/judge/agents.yaml", AGENTS);
    world.write("configs/judge/storage.yaml", STORAGE);
    world.write("configs/llm_profiles/llm_profiles.yaml", LLM_PROFILES);
    world.write("configs/langfuse/langfuse_credentials.yaml", &credentials);

    let home = world.path("").display().to_string();
    world.env.clear();
    world.set("HOME", &home);
}

fn assert_one_well_named_object(gcs: &Gcs, report: &Value) {
    let day: NaiveDate = text(&report["day"]).parse().unwrap();
    let night = (day + Days::new(1)).format("%Y%m%d");
    let start = format!("raw-dev/contas/AGENTE_billing_LLM_JUDGE_{night}_");
    let clock = uploaded_object(report).strip_prefix(&start).unwrap();
    NaiveTime::parse_from_str(clock, "%H%M%S.TXT.GZ").unwrap();

    let mut objects = gcs.buckets().objects.clone();
    objects.retain(|name, _| name.starts_with("raw-dev/contas/"));
    assert_eq!(objects.len(), 1);
}

fn assert_every_turn_has_its_row(gcs: &Gcs, report: &Value) {
    let file = unzipped(&gcs.buckets().objects[uploaded_object(report)]);
    let file = file.replace("\"|;\"", ",").replace('"', "");
    let lines: Vec<_> = file.lines().collect();
    let [header, rows @ .., total] = &lines[..] else {
        panic!("the file lacks its header or its total: {file}");
    };
    assert_eq!(*header, HEADER);
    assert_eq!(*total, format!("TOTAL,{}", report["collection"]["turns"]));
    for row in rows {
        assert!(row.starts_with("0.80,0.90,0.10,"), "{row}");
        assert_says(row, &[",0.75,1,1,"]);
        assert_omits(row, &[",,"]);
    }
}
