//! Reads `identity.yaml`, which says where a turn's identity keys are found.

use serde::Serialize;

use crate::yaml::Document;
use crate::{ConfigFile, Result, Settings, parse};

/// `version` and `description` are allowed for people's sake, and nothing reads them.
const SECTION_KEYS: [&str; 4] = ["version", "description", "required", "keys"];
const ENTRY_KEYS: [&str; 3] = ["sources", "description", "required"];

/// A business identifier that a turn can carry, such as a customer's or a call's.
///
/// Its JSON is part of the fingerprint that is stored with each run. If that JSON changes, no
/// unfinished run can be resumed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct IdentityKey {
    /// The key's name, in lower case.
    pub name: String,
    /// The paths at which its value is looked for, in order of preference.
    pub sources: Vec<String>,
    /// Whether the turns that lack it are counted in an event. They are judged all the same.
    #[serde(skip)]
    pub required: bool,
}

impl Settings {
    /// Returns the identity keys, in the order of the file.
    pub fn identity(&self) -> Result<Vec<IdentityKey>> {
        let cached = &self.files.identity;
        cached.get_or_read(|| self.read_identity()).cloned()
    }

    fn read_identity(&self) -> Result<Vec<IdentityKey>> {
        let document = Document::load(ConfigFile::IDENTITY, &self.variables)?;
        let section = document.root(&self.variables).section("identity")?;
        let identity = section.fields(&SECTION_KEYS)?;
        let required_names = identity.list("required", parse::text)?;

        let mut keys = Vec::new();
        for (name, node) in identity.require("keys")?.entries()? {
            let entry = node.fields(&ENTRY_KEYS)?;
            let sources = entry.require("sources")?.parse_each(parse::text)?;
            let own_flag = entry.optional("required", parse::flag)?;
            let is_listed = required_names.iter().any(|required| required == name);
            keys.push(IdentityKey {
                name: name.to_lowercase(),
                sources,
                required: own_flag.unwrap_or(is_listed),
            });
        }
        Ok(keys)
    }
}
