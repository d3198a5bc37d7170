//! Each agent's Langfuse project: its host and its keys.

use af_model::run::{Kind, Plan};
use secrecy::SecretString;
use url::Url;

use crate::files::{ConfigFile, read_text};
use crate::variables::{Given, Shown};
use crate::yaml::{Document, Node};
use crate::{ConfigError, Result, Settings, values};

/// For each of the three values: the keys that give it directly, by variable and by file.
const KEYS: [[&str; 3]; 3] = [
    ["host", "hostEnv", "hostFile"],
    ["publicKey", "publicKeyEnv", "publicKeyFile"],
    ["secretKey", "secretKeyEnv", "secretKeyFile"],
];
const GLOBALS: [&str; 3] = [
    "LANGFUSE_HOST",
    "LANGFUSE_PUBLIC_KEY",
    "LANGFUSE_SECRET_KEY",
];

#[derive(Clone, Debug)]
pub struct LangfuseAccess {
    pub host: Url,
    pub public_key: SecretString,
    pub secret_key: SecretString,
    pub shown: Vec<Shown>,
}

impl LangfuseAccess {
    fn new([host, mut public_key, mut secret_key]: [Given; 3]) -> Result<Self> {
        (public_key.secret, secret_key.secret) = (true, true);
        Ok(Self {
            shown: vec![
                host.show("host"),
                public_key.show("publicKey"),
                secret_key.show("secretKey"),
            ],
            host: host.parse(values::http_url)?,
            public_key: public_key.parse(values::token)?.into(),
            secret_key: secret_key.parse(values::token)?.into(),
        })
    }
}

impl Settings {
    /// The agent's entry in the credentials file. Only where there is no such file do the global variables
    /// stand in: an agent missing from it must not be judged on another project's traces.
    pub fn langfuse_for(&self, agent_id: &str) -> Result<LangfuseAccess> {
        let Some((name, text)) = ConfigFile::CREDENTIALS.read(&self.variables)? else {
            let file = self
                .variables
                .text(ConfigFile::CREDENTIALS.variable)
                .unwrap_or_default();
            let context = format!(
                "No Langfuse credentials configured for agent {agent_id}. Create {file}, or: "
            );
            return self
                .global_langfuse()
                .map_err(|error| error.after(&context));
        };
        let document = Document::parse(name, &text, &self.variables)?;
        let entries = document
            .section("langfuse")?
            .fields(&["agents"])?
            .require("agents")?;
        let known = [&["agentId"], KEYS.as_flattened()].concat();
        let mut matching = Vec::new();
        for entry in entries.items() {
            if entry
                .fields(&known)?
                .require("agentId")?
                .parse(values::name)?
                == agent_id
            {
                matching.push(entry);
            }
        }
        match &matching[..] {
            [entry] => {
                let [host, public, secret] = KEYS.map(|keys| self.credential(entry, &known, keys));
                LangfuseAccess::new([host?, public?, secret?])
            }
            [] => Err(ConfigError::Missing(format!(
                "No Langfuse credentials configured for agent {agent_id}: add an entry with that agentId to {}",
                document.name
            ))),
            [_, second, ..] => {
                Err(second.error(format!("agentId `{agent_id}` has two entries; keep one")))
            }
        }
    }

    /// The project that a run reads and writes to.
    pub fn langfuse_of(&self, plan: &Plan) -> Result<LangfuseAccess> {
        if plan.kind == Kind::Manual {
            self.global_langfuse()
        } else {
            self.langfuse_for(&plan.agent_id)
        }
    }

    /// The project that a manual run reads.
    pub fn global_langfuse(&self) -> Result<LangfuseAccess> {
        match GLOBALS.map(|name| self.variables.given(name)) {
            [Some(host), Some(public), Some(secret)] => LangfuseAccess::new([host, public, secret]),
            _ => {
                let unset: Vec<_> = GLOBALS
                    .into_iter()
                    .filter(|name| self.variables.given(name).is_none())
                    .collect();
                Err(ConfigError::Missing(format!(
                    "set {} in .env or the environment",
                    unset.join(", ")
                )))
            }
        }
    }

    /// The value itself, else the named variable's, else the named file's.
    fn credential(
        &self,
        entry: &Node,
        known: &[&'static str],
        [key, by_variable, by_file]: [&str; 3],
    ) -> Result<Given> {
        let fields = entry.fields(known)?;
        if let Some(node) = fields.get(key) {
            return node.given();
        }
        let variable = fields
            .get(by_variable)
            .map(|node| node.text())
            .transpose()?;
        if let Some(given) = variable
            .as_ref()
            .and_then(|name| self.variables.given(name))
        {
            return Ok(Given {
                secret: false,
                ..given
            });
        }
        if let Some(node) = fields.get(by_file) {
            let file = node.text()?;
            let text = read_text(&values::path(&file))
                .map_err(|cause| node.error(cause))?
                .trim()
                .to_owned();
            if text.is_empty() {
                return Err(node.error(format!("{file} is empty; put the {key} in it")));
            }
            return Ok(Given {
                text,
                origin: format!("the file {file}"),
                secret: false,
            });
        }
        // People paste the key itself where its variable's name belongs, so only a name is quoted back.
        let is_name = |name: &String| {
            name.bytes()
                .all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_')
        };
        Err(entry.error(match variable {
            Some(name) if is_name(&name) => format!("{by_variable} names {name}, which is not set; set it"),
            Some(_) => format!(
                "{by_variable} does not name a variable that is set; for the value itself use `{key}`"
            ),
            None => format!("add `{key}`, `{by_variable}` or `{by_file}`"),
        }))
    }
}
