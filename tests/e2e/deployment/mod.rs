//! What an existing deployment brings: Oracle, OCI Generative AI and Google Cloud Storage.

mod changeover;
mod doctor;
mod gcs;
mod oci;
mod oracle;
mod scores;

use std::process::Command;
use std::sync::LazyLock;

use af_standins::gcs::Gcs;
use oracledb::{BindParameters, ToDbValue};
use serde_json::{Value, json};

use crate::world::*;

/// The Python evaluator's tables, with a day that it uploaded and one that it left unfinished.
pub const PYTHON_TABLES: &str = include_str!("python-evaluator.sql");

/// The test database, with tables that are the world's own and are dropped with it.
pub struct Oracle {
    connection: oracledb::Connection,
    prefix: String,
}

impl Oracle {
    pub fn attach(world: &mut World) -> Option<Self> {
        let settings = af_standins::oracle::settings()?;
        let mut config = oracledb::Config::default()
            .set_credentials(&settings["ADB_USER"], &settings["ADB_PASSWORD"]);
        if let (Some(wallet), Some(password)) = (
            settings.get("ADB_WALLET_LOCATION"),
            settings.get("ADB_WALLET_PASSWORD"),
        ) {
            config = config
                .set_config_dir(wallet)
                .set_wallet_location(wallet)
                .set_wallet_password(password);
        }
        let connection =
            oracledb::connect(config.set_connect_string(&settings["ADB_DSN"]).unwrap()).unwrap();
        world.env.extend(settings.clone());
        Some(Self {
            connection,
            prefix: settings["ADB_TABLE_PREFIX"].clone(),
        })
    }

    /// Statements separated by semicolons. `@` stands for the evaluator's prefix and `#` for the framework's.
    pub fn execute(&self, script: &str) {
        for statement in script
            .split(';')
            .filter(|statement| !statement.trim().is_empty())
        {
            self.connection
                .execute(&self.named(statement), &[])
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
            .execute_batch(&self.named(statement), BindParameters::Slice(&rows))
            .unwrap_or_else(|error| panic!("{statement}: {error}"));
        self.connection.commit().unwrap();
    }

    /// The first column, as text.
    pub fn query(&self, sql: &str) -> Vec<String> {
        let rows = self
            .connection
            .query(&self.named(sql), &[])
            .unwrap()
            .map(|row| row.unwrap().get(0).unwrap())
            .collect();
        self.connection.commit().unwrap();
        rows
    }

    fn named(&self, sql: &str) -> String {
        sql.trim()
            .replace('@', "#EVALUATION_")
            .replace('#', &format!("{}_", self.prefix))
    }
}

impl Drop for Oracle {
    fn drop(&mut self) {
        let tables = "@SPEND @FINDING @METRIC @RESULT @ITEM @PROGRESS_EVENT @DAY @RUN @SCHEMA #AGENT_MESSAGE #AGENT_SESSION";
        for table in tables.split(' ') {
            let _ = self
                .connection
                .execute(&self.named(&format!("DROP TABLE {table}")), &[]);
        }
    }
}

/// Starts the OCI stand-in and aims every OCI address of the world at it.
pub fn start_oci(world: &mut World) -> Option<Service> {
    let (python, folder) = (tool("oracle/bin/python")?, world.path("oci"));
    std::fs::create_dir(&folder).unwrap();
    let service = Service::start(|port| {
        let mut command = Command::new(python);
        command
            .arg(project("tests/standins/oci_service.py"))
            .arg(&folder)
            .arg(port.to_string());
        command
    });
    let url = format!("http://127.0.0.1:{}", service.port);
    world
        .unset("LLM_BASE_URL")
        .unset("LLM_MODEL")
        .unset("LLM_API_KEY")
        .set("OCI_GENAI_BASE_URL", &url);
    world
        .set("OCI_METADATA_BASE_URL", &format!("{url}/opc/v2"))
        .set("OCI_TOKEN_URL", &format!("{url}/v1/x509"));
    world
        .set("OCI_CONFIG_FILE", "oci/config")
        .set("OCI_PROFILE", "key");
    Some(service)
}

pub fn read(world: &World, relative: &str) -> String {
    std::fs::read_to_string(world.path(relative)).unwrap_or_default()
}

pub fn oci_calls(world: &World) -> Vec<Value> {
    read(world, "oci/calls.jsonl")
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// Starts the storage stand-in, and writes a service account's key that is made for the test.
pub fn start_gcs(world: &mut World) -> Gcs {
    use aws_lc_rs::encoding::AsDer;
    use base64::Engine;

    static KEY: LazyLock<String> = LazyLock::new(|| {
        let key = aws_lc_rs::rsa::KeyPair::generate(aws_lc_rs::rsa::KeySize::Rsa2048).unwrap();
        base64::prelude::BASE64_STANDARD.encode(key.as_der().unwrap().as_ref())
    });
    let pem = format!(
        "-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----\n",
        *KEY
    );
    let account = json!({"type": "service_account", "private_key": pem, "private_key_id": "1", "client_email": "job@example.com"});
    world.write("gcp.json", &account.to_string());
    let gcs = Gcs::start();
    world
        .set("GOOGLE_APPLICATION_CREDENTIALS", "gcp.json")
        .set("STORAGE_EMULATOR_HOST", &gcs.url());
    gcs
}

pub fn unzipped(bytes: &[u8]) -> String {
    std::io::read_to_string(flate2::read::GzDecoder::new(bytes)).unwrap()
}
