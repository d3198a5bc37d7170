//! `identity.yaml`: where a turn's identity keys are found.

use serde::Serialize;

use crate::files::ConfigFile;
use crate::yaml::Document;
use crate::{Result, Settings, values};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct IdentityKey {
    pub name: String,
    /// Paths, in order of preference.
    pub sources: Vec<String>,
    /// Turns that lack it are counted in an event. They are judged all the same.
    #[serde(skip)]
    pub required: bool,
}

impl Settings {
    pub fn identity(&self) -> Result<Vec<IdentityKey>> {
        let document = Document::load(ConfigFile::IDENTITY, &self.variables)?;
        let identity = document.section("identity")?.fields(&[
            "version",
            "description",
            "required",
            "keys",
        ])?;
        let required = identity.texts("required")?;
        let mut keys = Vec::new();
        for (name, node) in identity.require("keys")?.entries()? {
            let fields = node.fields(&["sources", "description", "required"])?;
            keys.push(IdentityKey {
                name: name.to_lowercase(),
                sources: fields.require("sources")?.texts()?,
                required: fields
                    .parse("required", values::flag)?
                    .unwrap_or_else(|| required.iter().any(|key| key == name)),
            });
        }
        Ok(keys)
    }
}
