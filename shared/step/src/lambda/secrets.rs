//! Variables that are kept in Secrets Manager, each secret being a JSON object of them.

use std::collections::{BTreeMap, BTreeSet};

use af_config::Variables;
use serde_json::{Map, Value};

use crate::{FaultKind, Result, aws};

pub type Values = BTreeMap<String, String>;

pub struct Secrets(Option<(aws_sdk_secretsmanager::Client, BTreeSet<String>)>);

impl Secrets {
    pub fn new(variables: &Variables) -> Result<Self> {
        let ids = variables.text("SECRET_IDS").unwrap_or_default();
        let ids: BTreeSet<_> = ids
            .split(',')
            .map(str::trim)
            .filter(|id| !id.is_empty())
            .map(str::to_owned)
            .collect();
        Ok(Self(if ids.is_empty() {
            None
        } else {
            Some((aws::client!(aws_sdk_secretsmanager, variables.aws()?), ids))
        }))
    }

    pub async fn read(&self) -> Result<Values> {
        let mut values = Values::new();
        let Some((client, ids)) = &self.0 else {
            return Ok(values);
        };
        for id in ids {
            let secret = client.get_secret_value().secret_id(id).send().await;
            let secret =
                secret.map_err(|error| aws::fault(&format!("read the secret {id}"), &error))?;
            // The parser's message could quote the secret.
            let object: Map<_, _> =
                serde_json::from_str(secret.secret_string().unwrap_or_default()).map_err(|_| {
                    FaultKind::Misconfigured.because(format!(
                        r#"the secret {id} must be a JSON object, like {{"LLM_API_KEY": "..."}}"#
                    ))
                })?;
            values.extend(
                object
                    .into_iter()
                    .filter(|(_, value)| !value.is_null())
                    .map(|(name, value)| match value {
                        Value::String(text) => (name, text),
                        other => (name, other.to_string()),
                    }),
            );
        }
        Ok(values)
    }
}
