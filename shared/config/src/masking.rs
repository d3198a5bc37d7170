//! Reads `masking.yaml`, in which a team adds its own keys and patterns to the built-in masking.

use af_model::mask::{Kind, MaskRules, Treatment};
use af_model::text::{fold_key, one_line};
use regex::Regex;

use crate::parse::Parsed;
use crate::yaml::{Document, Node};
use crate::{ConfigFile, Result, Settings};

const SECTION_KEYS: [&str; 3] = ["keys", "patterns", "keep"];
const KEEP_KEYS: [&str; 2] = ["keys", "patterns"];

/// A team's own rules, as its file lists them.
#[derive(Default)]
struct OwnRules {
    keys: Vec<(String, Treatment)>,
    patterns: Vec<(Regex, Treatment)>,
}

/// What `masking.yaml` holds, if it holds any rule.
pub(crate) struct OwnMasking {
    rules: MaskRules,
    description: Vec<String>,
}

impl Settings {
    /// Returns the rules by which personal data is masked, or `None` if `MASK_PII` is off.
    pub fn masking(&self) -> Result<Option<&MaskRules>> {
        if !self.mask_pii {
            return Ok(None);
        }
        Ok(Some(match self.own_masking()? {
            Some(own) => &own.rules,
            None => MaskRules::built_in(),
        }))
    }

    /// Returns a line for each of the team's own masking rules that is in force. A run's fingerprint
    /// holds these, so the lines for given rules must not change.
    pub fn own_masking_rules(&self) -> Result<&[String]> {
        if !self.mask_pii {
            return Ok(&[]);
        }
        Ok(self.own_masking()?.map_or(&[], |own| &own.description))
    }

    fn own_masking(&self) -> Result<Option<&OwnMasking>> {
        let read = || Ok(self.read_own_rules()?.into_masking());
        Ok(self.files.masking.get_or_read(read)?.as_ref())
    }

    fn read_own_rules(&self) -> Result<OwnRules> {
        let document = Document::load(ConfigFile::MASKING, &self.variables)?;
        let section = document.root(&self.variables).section("masking")?;
        let masking = section.fields(&SECTION_KEYS)?;

        let mut own = OwnRules::default();
        for (list, kind) in by_kind(masking.get("keys"))? {
            own.add_keys(&list, Treatment::Mask(kind))?;
        }
        for (list, kind) in by_kind(masking.get("patterns"))? {
            own.add_patterns(&list, Treatment::Mask(kind))?;
        }
        if let Some(keep) = masking.get("keep") {
            let keep = keep.fields(&KEEP_KEYS)?;
            if let Some(list) = keep.get("keys") {
                own.add_keys(&list, Treatment::Keep)?;
            }
            if let Some(list) = keep.get("patterns") {
                own.add_patterns(&list, Treatment::Keep)?;
            }
        }
        Ok(own)
    }
}

impl OwnRules {
    fn add_keys(&mut self, list: &Node, treatment: Treatment) -> Result<()> {
        for key in list.parse_each(parse_key)? {
            let is_same = |(other, _): &(String, Treatment)| fold_key(other) == fold_key(&key);
            if self.keys.iter().any(is_same) {
                return Err(list.error(format!("`{}` is listed twice; keep one", one_line(&key))));
            }
            self.keys.push((key, treatment));
        }
        Ok(())
    }

    fn add_patterns(&mut self, list: &Node, treatment: Treatment) -> Result<()> {
        for pattern in list.parse_each(parse_pattern)? {
            self.patterns.push((pattern, treatment));
        }
        Ok(())
    }

    fn into_masking(self) -> Option<OwnMasking> {
        if self.keys.is_empty() && self.patterns.is_empty() {
            return None;
        }
        let mut rules = MaskRules::built_in().clone();
        let mut description = Vec::new();
        for (key, treatment) in self.keys {
            description.push(format!("{} key {key}", name_of(treatment)));
            rules.add_key(&key, treatment);
        }
        for (pattern, treatment) in self.patterns {
            description.push(format!("{} pattern {pattern}", name_of(treatment)));
            rules.add_pattern(pattern, treatment);
        }
        Some(OwnMasking { rules, description })
    }
}

fn name_of(treatment: Treatment) -> &'static str {
    match treatment {
        Treatment::Mask(kind) => kind.as_str(),
        Treatment::Keep => "keep",
    }
}

/// Reads a mapping from each kind of placeholder to a list.
fn by_kind(node: Option<Node>) -> Result<Vec<(Node, Kind)>> {
    let Some(node) = node else {
        return Ok(Vec::new());
    };
    let Ok(entries) = node.entries() else {
        return Err(node.error("put the list under a kind of placeholder, as in `id: [...]`"));
    };
    let mut lists = Vec::new();
    for (kind, list) in entries {
        let kind = kind.parse().map_err(|kinds| list.error(kinds))?;
        lists.push((list, kind));
    }
    Ok(lists)
}

fn parse_key(text: &str) -> Parsed<String> {
    if !text.contains(char::is_alphabetic) {
        return Err("a key needs a letter".to_owned());
    }
    if text.contains('.') {
        return Err("give the last key alone, and not its path".to_owned());
    }
    Ok(text.to_owned())
}

fn parse_pattern(text: &str) -> Parsed<Regex> {
    let pattern = Regex::new(text).map_err(|error| {
        let message = error.to_string();
        let problem = message.lines().last().unwrap_or_default();
        format!("correct the regular expression, and put it in single quotes ({problem})")
    })?;
    if pattern.is_match("") {
        return Err("it matches empty text; make it match at least one character".to_owned());
    }
    Ok(pattern)
}
