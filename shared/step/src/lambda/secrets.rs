//! Variables that are kept in Secrets Manager. Each secret is a JSON object of them.

use std::collections::{BTreeMap, BTreeSet};

use af_config::Variables;
use aws_sdk_secretsmanager::Client;
use serde_json::{Map, Value};

use crate::{FaultKind, Result, aws};

/// The variables from all the secrets, by name.
pub type SecretValues = BTreeMap<String, String>;

/// The secrets that `SECRET_IDS` lists.
pub struct Secrets {
    ids: BTreeSet<String>,
    /// With no secrets there is no client, so a function can run without AWS.
    client: Option<Client>,
}

impl Secrets {
    pub fn new(variables: &Variables) -> Result<Self> {
        let list = variables.text("SECRET_IDS").unwrap_or_default();
        let ids: BTreeSet<_> = list
            .split(',')
            .map(str::trim)
            .filter(|id| !id.is_empty())
            .map(str::to_owned)
            .collect();
        let client = if ids.is_empty() {
            None
        } else {
            Some(aws::client!(aws_sdk_secretsmanager, variables.aws()?))
        };
        Ok(Self { ids, client })
    }

    pub async fn read(&self) -> Result<SecretValues> {
        let mut values = SecretValues::new();
        let Some(client) = &self.client else {
            return Ok(values);
        };
        for id in &self.ids {
            for (name, value) in read_object(client, id).await? {
                match value {
                    Value::Null => continue,
                    Value::String(text) => values.insert(name, text),
                    other => values.insert(name, other.to_string()),
                };
            }
        }
        Ok(values)
    }
}

async fn read_object(client: &Client, id: &str) -> Result<Map<String, Value>> {
    let request = client.get_secret_value().secret_id(id);
    let secret = request
        .send()
        .await
        .map_err(|error| aws::fault(&format!("read the secret {id}"), &error))?;
    // The parser's message is dropped, because it could quote the secret.
    serde_json::from_str(secret.secret_string().unwrap_or_default()).map_err(|_| {
        FaultKind::Misconfigured.because(format!(
            r#"the secret {id} must be a JSON object, like {{"LLM_API_KEY": "..."}}"#
        ))
    })
}
