//! Finds the host and the keys of each agent's Langfuse project.

use af_model::run::{MANUAL_AGENT, Plan, RunKind};
use af_model::text::digest;
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use crate::files::read_text;
use crate::raw::{RawValue, Shown};
use crate::yaml::{Document, Fields, Node};
use crate::{ConfigError, ConfigFile, Network, Result, Settings, Variables, parse};

/// The keys of an entry in the credentials file.
const KEYS: [&str; 10] = [
    "agentId",
    "host",
    "hostEnv",
    "hostFile",
    "publicKey",
    "publicKeyEnv",
    "publicKeyFile",
    "secretKey",
    "secretKeyEnv",
    "secretKeyFile",
];
const GLOBAL_VARIABLES: [&str; 3] = [
    "LANGFUSE_HOST",
    "LANGFUSE_PUBLIC_KEY",
    "LANGFUSE_SECRET_KEY",
];

/// What a client needs to call one Langfuse project.
#[derive(Clone, Debug)]
pub struct LangfuseAccess {
    /// The server's address.
    pub host: Url,
    /// The project's public key.
    pub public_key: SecretString,
    /// The project's secret key.
    pub secret_key: SecretString,
    /// The proxies and certificate authorities.
    pub network: Network,
    /// The three values and their origins, for `show-config`.
    pub shown: Vec<Shown>,
}

impl LangfuseAccess {
    fn new(
        host: RawValue,
        mut public_key: RawValue,
        mut secret_key: RawValue,
        network: Network,
    ) -> Result<Self> {
        public_key.is_secret = true;
        secret_key.is_secret = true;
        Ok(Self {
            host: host.parse(parse::http_url)?,
            public_key: public_key.parse(parse::secret_token)?,
            secret_key: secret_key.parse(parse::secret_token)?,
            network,
            shown: vec![
                host.show("host"),
                public_key.show("publicKey"),
                secret_key.show("secretKey"),
            ],
        })
    }
}

impl LangfuseAccess {
    /// Returns a digest that is equal for two agents with the same host and keys.
    pub fn project_digest(&self) -> String {
        let keys = [&self.public_key, &self.secret_key].map(ExposeSecret::expose_secret);
        digest(&[self.host.as_str(), keys[0], keys[1]], 32)
    }
}

impl Settings {
    /// Returns the project that a run reads from and writes to.
    pub fn langfuse_of(&self, plan: &Plan) -> Result<LangfuseAccess> {
        if plan.kind == RunKind::Manual && plan.agent_id == MANUAL_AGENT {
            self.global_langfuse()
        } else {
            self.langfuse_for(&plan.agent_id)
        }
    }

    /// Returns the project in an agent's entry of the credentials file.
    ///
    /// The global variables stand in only if there is no such file. An agent that is missing from
    /// the file must not be judged on another project's traces.
    pub fn langfuse_for(&self, agent_id: &str) -> Result<LangfuseAccess> {
        let variables = &self.variables;
        let problem = format!("No Langfuse credentials configured for agent {agent_id}");
        let Some(document) = self.credentials_file()? else {
            let path = ConfigFile::CREDENTIALS.expected_path(variables);
            let prefix = format!("{problem}, and there is no {path}. For one project, ");
            return self
                .global_langfuse()
                .map_err(|error| error.prefixed(&prefix));
        };
        let Some(entry) = find_entry(&document.root(variables), agent_id)? else {
            return Err(ConfigError::Missing(format!(
                "{problem}: add an entry with that agentId to {}",
                document.name
            )));
        };
        LangfuseAccess::new(
            read_credential(&entry, "host", variables)?,
            read_credential(&entry, "publicKey", variables)?,
            read_credential(&entry, "secretKey", variables)?,
            variables.network()?,
        )
    }

    /// Returns the project that the `LANGFUSE_*` variables name. A manual run reads that one.
    pub fn global_langfuse(&self) -> Result<LangfuseAccess> {
        let values = GLOBAL_VARIABLES.map(|name| self.variables.raw(name));
        if let [Some(host), Some(public_key), Some(secret_key)] = values {
            return LangfuseAccess::new(host, public_key, secret_key, self.variables.network()?);
        }
        let mut unset = GLOBAL_VARIABLES.to_vec();
        unset.retain(|name| self.variables.raw(name).is_none());
        Err(ConfigError::Missing(format!(
            "set {} in .env or the environment",
            unset.join(", ")
        )))
    }

    fn credentials_file(&self) -> Result<Option<&Document>> {
        let document = self.files.credentials.get_or_read(|| {
            let file = ConfigFile::CREDENTIALS.read(&self.variables)?;
            file.as_ref().map(Document::parse).transpose()
        })?;
        Ok(document.as_ref())
    }
}

fn find_entry<'a>(root: &Node<'a>, agent_id: &str) -> Result<Option<Fields<'a>>> {
    let langfuse = root.section("langfuse")?.fields(&["agents"])?;
    let mut found = None;
    for node in langfuse.require("agents")?.items() {
        let entry = node.fields(&KEYS)?;
        if entry.require("agentId")?.parse(parse::name)? != agent_id {
            continue;
        }
        if found.is_some() {
            return Err(node.error(format!("agentId `{agent_id}` has two entries; keep one")));
        }
        found = Some(entry);
    }
    Ok(found)
}

/// Reads the value of `key` itself, or else of the variable that `<key>Env` names, or else of the
/// file that `<key>File` names.
fn read_credential(entry: &Fields, key: &str, variables: &Variables) -> Result<RawValue> {
    if let Some(node) = entry.get(key) {
        return node.raw();
    }

    let env_key = format!("{key}Env");
    let variable = entry.optional(&env_key, parse::text)?;
    if let Some(name) = &variable
        && let Some(value) = variables.raw(name)
    {
        // A host may be shown. The caller hides the two keys.
        return Ok(RawValue {
            is_secret: false,
            ..value
        });
    }

    let file_key = format!("{key}File");
    if let Some(node) = entry.get(&file_key) {
        return read_credential_file(&node, key);
    }

    // People paste the key itself where its variable's name belongs, so only a name is quoted.
    let problem = match variable {
        Some(name) if is_variable_name(&name) => {
            format!("{env_key} names {name}, which is not set; set it")
        }
        Some(_) => format!(
            "{env_key} does not name a variable that is set; for the value itself use `{key}`"
        ),
        None => format!("add `{key}`, `{env_key}` or `{file_key}`"),
    };
    Err(entry.error(problem))
}

fn read_credential_file(node: &Node, key: &str) -> Result<RawValue> {
    let path = node.text()?;
    let content = read_text(&parse::expand_home(&path)).map_err(|cause| node.error(cause))?;
    let text = content.trim();
    if text.is_empty() {
        return Err(node.error(format!("{path} is empty; put the {key} in it")));
    }
    Ok(RawValue {
        text: text.to_owned(),
        origin: format!("the file {path}"),
        is_secret: false,
    })
}

fn is_variable_name(text: &str) -> bool {
    text.bytes()
        .all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_')
}
