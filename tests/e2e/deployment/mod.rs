//! What an existing deployment brings: Oracle, OCI Generative AI and Google Cloud Storage.

mod changeover;
mod doctor;
mod gcs;
mod oci;
mod oracle;
mod scores;
mod wallet;

use std::collections::BTreeMap;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use af_standins::gcs::Gcs;
use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::{KeyPair, KeySize};
use base64::prelude::{BASE64_STANDARD, Engine};
use oracledb::{BindParameters, Config, Connection, OracleTimestamp, ToDbValue};
use serde_json::{Value, json};

use crate::world::*;

/// These are the Python evaluator's tables, with a day that it uploaded and one that it did not.
pub const PYTHON_TABLES: &str = include_str!("python-evaluator.sql");

/// These are all the tables that a test may create, with children before their parents.
const TABLES: [&str; 12] = [
    "@INSTRUCTION",
    "@SPEND",
    "@FINDING",
    "@METRIC",
    "@RESULT",
    "@ITEM",
    "@PROGRESS_EVENT",
    "@DAY",
    "@RUN",
    "@SCHEMA",
    "#AGENT_MESSAGE",
    "#AGENT_SESSION",
];

/// The test database, with tables that are the world's own and are dropped with it.
///
/// In its statements, `@` stands for the evaluator's prefix and `#` for the framework's.
pub struct Oracle {
    connection: Connection,
    prefix: String,
}

impl Oracle {
    /// Points the world at the database. Returns `None` if there is none, to skip the test.
    pub fn attach(world: &mut World) -> Option<Self> {
        let settings = af_standins::oracle::settings()?;
        let oracle = Self {
            connection: connect(&settings),
            prefix: settings["ADB_TABLE_PREFIX"].clone(),
        };
        world.env.extend(settings);
        Some(oracle)
    }

    /// Executes statements that are separated by semicolons.
    pub fn execute(&self, script: &str) {
        for statement in script.split(';') {
            if statement.trim().is_empty() {
                continue;
            }
            self.connection
                .execute(&self.with_prefixes(statement), &[])
                .unwrap_or_else(|error| panic!("{statement}: {error}"));
        }
        self.connection.commit().unwrap();
    }

    /// Executes one statement for each row of values, as one batch.
    pub fn execute_for_each(&self, statement: &str, rows: &[Vec<Box<dyn ToDbValue>>]) {
        let rows: Vec<Vec<&dyn ToDbValue>> = rows
            .iter()
            .map(|row| row.iter().map(Box::as_ref).collect())
            .collect();
        let rows: Vec<_> = rows.iter().map(Vec::as_slice).collect();
        self.connection
            .execute_batch(&self.with_prefixes(statement), BindParameters::Slice(&rows))
            .unwrap_or_else(|error| panic!("{statement}: {error}"));
        self.connection.commit().unwrap();
    }

    /// Returns the first column of a query, as text.
    pub fn query(&self, sql: &str) -> Vec<String> {
        let rows = self
            .connection
            .query(&self.with_prefixes(sql), &[])
            .unwrap();
        let column = rows.map(|row| row.unwrap().get(0).unwrap()).collect();
        self.connection.commit().unwrap();
        column
    }

    /// Returns every time in a table as its instant, by the row's first two columns and its own.
    pub fn instants(&self, table: &str) -> BTreeMap<String, String> {
        let select = self.with_prefixes(&format!("SELECT * FROM @{table}"));
        let mut instants = BTreeMap::new();
        for row in self.connection.query(&select, &[]).unwrap() {
            let row = row.unwrap();
            let first: String = row.get(0).unwrap();
            let second = row.get::<String>(1).unwrap_or_default();
            for (position, column) in row.columns().iter().enumerate() {
                if column.db_type().is_date_type()
                    && let Some(time) = row.get::<Option<OracleTimestamp>>(position).unwrap()
                {
                    let cell = format!("{table} {first} {second} {}", column.name());
                    instants.insert(cell, time.to_string());
                }
            }
        }
        self.connection.commit().unwrap();
        instants
    }

    /// Reads every time in some tables with the Python evaluator's driver, which prints their
    /// number. Returns `None` if that driver is not installed.
    pub fn read_with_python(&self, world: &World, tables: &[&str]) -> Option<Ran> {
        let mut command = world.program(&tool("clients/bin/python")?);
        command.arg(project("tests/e2e/deployment/python_driver.py"));
        for table in tables {
            command.arg(self.with_prefixes(&format!("@{table}")));
        }
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        Some(Ran::of(command.spawn().unwrap()))
    }

    fn with_prefixes(&self, sql: &str) -> String {
        sql.trim()
            .replace('@', "#EVALUATION_")
            .replace('#', &format!("{}_", self.prefix))
    }
}

impl Drop for Oracle {
    fn drop(&mut self) {
        for table in TABLES {
            let statement = self.with_prefixes(&format!("DROP TABLE {table}"));
            let _ = self.connection.execute(&statement, &[]);
        }
    }
}

fn connect(settings: &BTreeMap<String, String>) -> Connection {
    let mut config =
        Config::default().set_credentials(&settings["ADB_USER"], &settings["ADB_PASSWORD"]);
    if let Some(wallet) = settings.get("ADB_WALLET_LOCATION")
        && let Some(password) = settings.get("ADB_WALLET_PASSWORD")
    {
        config = config
            .set_config_dir(wallet)
            .set_wallet_location(wallet)
            .set_wallet_password(password);
    }
    let config = config.set_connect_string(&settings["ADB_DSN"]).unwrap();
    oracledb::connect(config).unwrap()
}

/// Points the world at an Oracle address, with a login that is never accepted there.
fn set_dummy_oracle(world: &mut World, dsn: &str) {
    world
        .set("ADB_DSN", dsn)
        .set("ADB_USER", "u")
        .set("ADB_PASSWORD", "password");
}

/// Starts the OCI stand-in and aims every OCI address of the world at it.
fn start_oci(world: &mut World) -> Option<Service> {
    let python = tool("oracle/bin/python")?;
    let folder = world.path("oci");
    std::fs::create_dir(&folder).unwrap();
    let service = Service::start(|port| {
        let mut command = Command::new(python);
        command
            .arg(project("tests/standins/oci_service.py"))
            .arg(&folder)
            .arg(port.to_string());
        command
    });
    let url = service.url();
    world
        .unset("LLM_BASE_URL")
        .unset("LLM_MODEL")
        .unset("LLM_API_KEY")
        .set("OCI_GENAI_BASE_URL", &url)
        .set("OCI_METADATA_BASE_URL", &format!("{url}/opc/v2"))
        .set("OCI_TOKEN_URL", &format!("{url}/v1/x509"))
        .set("OCI_CONFIG_FILE", "oci/config")
        .set("OCI_PROFILE", "key");
    Some(service)
}

/// Returns the calls that the OCI stand-in has logged. It has no log before the first.
fn oci_calls(world: &World) -> Vec<Value> {
    let log = std::fs::read_to_string(world.path("oci/calls.jsonl"));
    parse_lines(&log.unwrap_or_default())
}

/// An RSA key in PEM form, which is made once for all the tests.
pub static PRIVATE_KEY: LazyLock<String> = LazyLock::new(generate_pem_key);

/// Starts the storage stand-in, and writes a service account's key that is made for the test.
pub fn start_gcs(world: &mut World) -> Gcs {
    let account = json!({
        "type": "service_account",
        "private_key": *PRIVATE_KEY,
        "private_key_id": "1",
        "client_email": "job@example.com",
    });
    world.write("gcp.json", &account.to_string());
    let gcs = Gcs::start();
    world
        .set("GOOGLE_APPLICATION_CREDENTIALS", "gcp.json")
        .set("STORAGE_EMULATOR_HOST", &gcs.url());
    gcs
}

fn generate_pem_key() -> String {
    let key = KeyPair::generate(KeySize::Rsa2048).unwrap();
    let encoded = BASE64_STANDARD.encode(key.as_der().unwrap().as_ref());
    format!("-----BEGIN PRIVATE KEY-----\n{encoded}\n-----END PRIVATE KEY-----\n")
}

/// Returns the `bucket/name` of the object that a run uploaded.
fn uploaded_object(report: &Value) -> &str {
    text(&report["uploaded_to"]).trim_start_matches("gs://")
}
