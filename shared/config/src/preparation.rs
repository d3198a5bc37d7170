//! Reads the settings that decide how turns are prepared for the judge.

use std::sync::Arc;

use af_model::conversation::{ClosingVocabulary, Preparation};

use crate::yaml::Document;
use crate::{ConfigError, ConfigFile, Result, Settings, parse};

const CLOSING_KEYS: [&str; 2] = ["phrases", "whole_messages"];

impl Settings {
    /// Returns everything that preparing turns needs.
    pub fn preparation(&self) -> Result<Preparation<'_>> {
        let closings = self.files.closings.get_or_read(|| self.read_closings())?;
        Ok(Preparation {
            masking: self.masking()?,
            closings: closings.clone(),
            policy: self.policy()?,
        })
    }

    /// Returns the business rules that the judge holds the agent to, if a file gives any.
    pub fn policy(&self) -> Result<Option<Arc<str>>> {
        let cached = &self.files.policy;
        cached.get_or_read(|| self.read_policy()).cloned()
    }

    fn read_policy(&self) -> Result<Option<Arc<str>>> {
        let Some(file) = ConfigFile::POLICY.read(&self.variables)? else {
            return Ok(None);
        };
        if file.text.trim().is_empty() {
            return Err(ConfigError::Invalid(format!(
                "{} is empty: write the agent's business rules in it, or remove {}",
                file.name, file.named_by
            )));
        }
        Ok(Some(file.text.trim().into()))
    }

    fn read_closings(&self) -> Result<ClosingVocabulary> {
        let document = Document::load(ConfigFile::CLOSING_MESSAGES, &self.variables)?;
        let section = document.root(&self.variables).section("closing_messages")?;
        let fields = section.fields(&CLOSING_KEYS)?;
        Ok(ClosingVocabulary::new(
            &fields.list("phrases", parse::text)?,
            &fields.list("whole_messages", parse::text)?,
        ))
    }
}
