//! Walks a YAML file so that every complaint names the file and the key.

use af_model::text::{fold_key, one_line};
use serde_json::Value;

use crate::files::ConfigFile;
use crate::tree::Tree;
use crate::values::Parsed;
use crate::variables::{Given, Variables};
use crate::{ConfigError, Result, dotenv};

/// Other names for a key. Case, `_` and `-` never matter, so `agent_id` needs no entry.
const ALIASES: [(&str, &str); 1] = [("aliases", "langfuse_agent_aliases")];

pub struct Document<'a> {
    pub name: String,
    root: Value,
    variables: &'a Variables,
}

impl<'a> Document<'a> {
    /// A file that has a built-in copy, so that there is always something to read.
    pub fn load(file: ConfigFile, variables: &'a Variables) -> Result<Self> {
        let (name, text) = file.read(variables)?.unwrap_or_default();
        Self::parse(name, &text, variables)
    }

    pub fn parse(name: String, text: &str, variables: &'a Variables) -> Result<Self> {
        // A snippet would quote the lines around the mistake, and they may hold a key.
        let options = serde_saphyr::options! { with_snippet: false, strict_booleans: true };
        match serde_saphyr::from_str_with_options::<Option<Tree>>(text, options) {
            Ok(root) => Ok(Self {
                name,
                root: root
                    .map(|root| root.as_written(text, ""))
                    .unwrap_or_default(),
                variables,
            }),
            Err(error) => {
                let remedy = match text.lines().position(|line| line.contains('\u{a0}')) {
                    Some(n) => format!(
                        "Line {} has a no-break space, as text from a web page can. Type a plain one",
                        n + 1
                    ),
                    None => {
                        "Indent with spaces, give each key once, and quote a value that holds `: ` or `#`"
                            .to_owned()
                    }
                };
                let problem =
                    one_line(&error.render_with_formatter(&serde_saphyr::UserMessageFormatter));
                Err(ConfigError::Invalid(format!(
                    "{name} is not valid YAML: {problem}. {remedy}"
                )))
            }
        }
    }

    /// The value under the file's one top-level key.
    pub fn section(&self, key: &'static str) -> Result<Node<'_>> {
        let fields = self.root().fields(&[key])?;
        Ok(fields
            .get(key)
            .unwrap_or_else(|| self.root().child(key, &Value::Null)))
    }

    pub fn root(&self) -> Node<'_> {
        Node {
            document: self,
            path: String::new(),
            value: &self.root,
        }
    }
}

#[derive(Clone)]
pub struct Node<'a> {
    document: &'a Document<'a>,
    path: String,
    value: &'a Value,
}

impl<'a> Node<'a> {
    pub fn error(&self, problem: impl std::fmt::Display) -> ConfigError {
        ConfigError::Invalid(format!("{}: {problem}", self.place()))
    }

    /// A mapping with any keys. Nothing at all is an empty one.
    pub fn entries(&self) -> Result<Vec<(&'a str, Node<'a>)>> {
        match self.value {
            Value::Object(map) => Ok(map
                .iter()
                .map(|(key, value)| (key.as_str(), self.child(key, value)))
                .collect()),
            Value::Null => Ok(Vec::new()),
            _ => Err(self.error("expected `key: value` lines here")),
        }
    }

    /// A mapping with no keys but `known`.
    pub fn fields(&self, known: &[&'static str]) -> Result<Fields<'a>> {
        let mut found = Vec::<(&str, Node)>::new();
        for (written, node) in self.entries()? {
            let folded = fold_key(written);
            let alias = ALIASES
                .iter()
                .find(|(alias, _)| *alias == folded)
                .map(|(_, key)| *key);
            let Some(key) = known
                .iter()
                .find(|key| fold_key(key) == folded || Some(**key) == alias)
            else {
                let nearest = known
                    .iter()
                    .min_by_key(|key| strsim::damerau_levenshtein(&fold_key(key), &folded));
                // With no space after the colon, a whole `key:secret` line can end up as a key.
                let written = one_line(written.split([':', '=']).next().unwrap_or_default());
                return Err(self.error(format!(
                    "unknown key `{written}`; did you mean `{}`? The keys here are {}",
                    nearest.unwrap_or(&""),
                    known.join(", ")
                )));
            };
            if found.iter().any(|(seen, _)| seen == key) {
                return Err(self.error(format!(
                    "`{key}` is given twice, once as `{written}`; keep one"
                )));
            }
            found.push((key, node));
        }
        Ok(Fields {
            parent: self.clone(),
            found,
        })
    }

    /// A list. A lone value is a list of one.
    pub fn items(&self) -> Vec<Node<'a>> {
        let item = |(n, value)| Node {
            document: self.document,
            path: format!("{}[{n}]", self.path),
            value,
        };
        match self.value {
            Value::Array(values) => values.iter().enumerate().map(item).collect(),
            Value::Null => Vec::new(),
            _ => vec![self.clone()],
        }
    }

    pub fn texts(&self) -> Result<Vec<String>> {
        self.items().iter().map(Node::text).collect()
    }

    pub fn text(&self) -> Result<String> {
        Ok(self.given()?.text)
    }

    pub fn parse<T>(&self, parse: impl FnOnce(&str) -> Parsed<T>) -> Result<T> {
        self.given()?.parse(parse)
    }

    /// One value, with each `${VARIABLE}` filled in.
    pub fn given(&self) -> Result<Given> {
        let written = match self.value {
            Value::String(text) => text.clone(),
            _ => return Err(self.error("expected one value here")),
        };
        let text = dotenv::expand(&written, |name| self.document.variables.text(name))
            .map_err(|e| self.error(e))?;
        Ok(Given {
            text: text.trim().to_owned(),
            origin: self.place(),
            secret: false,
        })
    }

    fn child(&self, key: &str, value: &'a Value) -> Self {
        let path = if self.path.is_empty() {
            key.to_owned()
        } else {
            format!("{}.{key}", self.path)
        };
        Self {
            document: self.document,
            path,
            value,
        }
    }

    fn place(&self) -> String {
        if self.path.is_empty() {
            self.document.name.clone()
        } else {
            format!("{} in {}", self.path, self.document.name)
        }
    }
}

pub struct Fields<'a> {
    parent: Node<'a>,
    found: Vec<(&'static str, Node<'a>)>,
}

impl<'a> Fields<'a> {
    /// A key that is left blank counts as absent.
    pub fn get(&self, key: &str) -> Option<Node<'a>> {
        let node = self
            .found
            .iter()
            .find(|(found, _)| *found == key)
            .map(|(_, node)| node);
        node.filter(|node| !node.value.is_null() && node.value.as_str() != Some(""))
            .cloned()
    }

    pub fn require(&self, key: &str) -> Result<Node<'a>> {
        self.get(key)
            .ok_or_else(|| self.parent.error(format!("`{key}` is missing; add it")))
    }

    pub fn parse<T>(&self, key: &str, parse: impl FnOnce(&str) -> Parsed<T>) -> Result<Option<T>> {
        self.get(key).map(|node| node.parse(parse)).transpose()
    }

    pub fn texts(&self, key: &str) -> Result<Vec<String>> {
        self.get(key).map_or(Ok(Vec::new()), |node| node.texts())
    }
}
