//! An agent's `include` and `exclude` settings, which choose among its traces.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

/// Which rules a trace matches is kept in the bits of one number.
pub const MAX_FILTER_RULES: usize = u32::BITS as usize;
const METADATA_PREFIX: &str = "metadata.";

/// Something about a trace that a rule can test.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Attribute {
    /// Its environment.
    Environment,
    /// Any of its tags.
    Tag,
    /// Its name.
    Name,
    /// The release of the application that wrote it.
    Release,
    /// Its user's id.
    User,
    /// The value at this path in its metadata.
    Metadata(String),
}

impl fmt::Display for Attribute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Environment => f.write_str("environment"),
            Self::Tag => f.write_str("tag"),
            Self::Name => f.write_str("name"),
            Self::Release => f.write_str("release"),
            Self::User => f.write_str("user"),
            Self::Metadata(path) => write!(f, "{METADATA_PREFIX}{path}"),
        }
    }
}

impl FromStr for Attribute {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Some(path) = text.strip_prefix(METADATA_PREFIX)
            && !path.is_empty()
        {
            return Ok(Self::Metadata(path.to_owned()));
        }
        match text.to_lowercase().trim_end_matches('s') {
            "environment" => Ok(Self::Environment),
            "tag" => Ok(Self::Tag),
            "name" => Ok(Self::Name),
            "release" => Ok(Self::Release),
            "user" => Ok(Self::User),
            _ => Err("use environment, tag, name, release, user or metadata.<key>".to_owned()),
        }
    }
}

/// A rule that a trace matches if its attribute has any of the values.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FilterRule {
    /// What is tested.
    pub attribute: Attribute,
    /// The values. Their case does not matter.
    pub values: Vec<String>,
}

impl FilterRule {
    /// Writes rules as the settings file has them, like `{tag: [a, b]}`.
    pub fn describe_all(rules: &[Self]) -> String {
        let describe = |rule: &Self| format!("{}: [{}]", rule.attribute, rule.values.join(", "));
        let described: Vec<_> = rules.iter().map(describe).collect();
        format!("{{{}}}", described.join(", "))
    }

    /// Returns whether `value` is among the rule's values.
    pub fn lists(&self, value: &str) -> bool {
        let value = value.trim().to_lowercase();
        self.values.iter().any(|own| own.to_lowercase() == value)
    }
}

/// The rules of a filter that a trace matches, with one bit for each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RuleMatches(pub u32);

/// The traces that an agent's settings ask for. The default asks for all of them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TraceFilter {
    /// A trace must match every one of these.
    pub include: Vec<FilterRule>,
    /// A trace must match none of these.
    pub exclude: Vec<FilterRule>,
}

/// The text is part of the fingerprint that is stored with each run.
impl fmt::Display for TraceFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let include = FilterRule::describe_all(&self.include);
        let exclude = FilterRule::describe_all(&self.exclude);
        write!(f, "include: {include}, exclude: {exclude}")
    }
}

impl TraceFilter {
    /// Returns a filter with every rule of `filters`, unless those are too many. It serves to test a
    /// trace against all of them at once, and not to choose traces.
    pub fn union<'a>(filters: impl Iterator<Item = &'a Self>) -> Option<Self> {
        let rules: BTreeSet<_> = filters.flat_map(Self::rules).collect();
        (rules.len() <= MAX_FILTER_RULES).then(|| Self {
            include: rules.into_iter().cloned().collect(),
            exclude: Vec::new(),
        })
    }

    /// Converts the matches of a `wider` filter, which has all of this one's rules, to its own.
    pub fn matches_from(&self, wider: &Self, matches: RuleMatches) -> RuleMatches {
        self.matches(|rule| {
            let position = wider.rules().position(|other| other == rule);
            position.is_some_and(|position| matches.0 & (1 << position) != 0)
        })
    }

    /// Iterates over all the rules.
    pub fn rules(&self) -> impl Iterator<Item = &FilterRule> {
        self.include.iter().chain(&self.exclude)
    }

    /// Returns whether there is no rule.
    pub fn is_empty(&self) -> bool {
        self.rules().next().is_none()
    }

    /// Returns whether any rule needs a trace's metadata.
    pub fn reads_metadata(&self) -> bool {
        let mut rules = self.rules();
        rules.any(|rule| matches!(rule.attribute, Attribute::Metadata(_)))
    }

    /// Returns whether the environments are chosen by name, which overrules the defaults.
    pub fn names_environments(&self) -> bool {
        let mut rules = self.include.iter();
        rules.any(|rule| rule.attribute == Attribute::Environment)
    }

    /// Tests a trace against each rule.
    pub fn matches(&self, is_match: impl Fn(&FilterRule) -> bool) -> RuleMatches {
        let mut bits = 0;
        for (position, rule) in self.rules().take(MAX_FILTER_RULES).enumerate() {
            bits |= u32::from(is_match(rule)) << position;
        }
        RuleMatches(bits)
    }

    /// Returns the setting that leaves a trace out, such as `exclude.tag`, if one does.
    pub fn objection(&self, matches: RuleMatches) -> Option<String> {
        for (position, rule) in self.rules().take(MAX_FILTER_RULES).enumerate() {
            let is_match = matches.0 & (1 << position) != 0;
            match (position < self.include.len(), is_match) {
                (true, false) => return Some(format!("include.{}", rule.attribute)),
                (false, true) => return Some(format!("exclude.{}", rule.attribute)),
                _ => {}
            }
        }
        None
    }
}
