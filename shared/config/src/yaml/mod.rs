//! Reads values out of a YAML file, so that every error names the file and the key.
//!
//! A [`Document`] is a parsed file, a [`Node`] is a position in it, and [`Fields`] is a mapping
//! whose keys have been checked.
//!
//! The files are read by hand, because a derived `Deserialize` cannot do what they promise: keys
//! match in any case, `${NAME}` is expanded only in the entries that are used, values read exactly
//! as variables do, and no error quotes a secret.

mod keys;
mod tree;

use std::fmt::Display;

use af_model::text::one_line;

use self::tree::Tree;
use crate::files::{ConfigFile, FileText};
use crate::parse::Parsed;
use crate::raw::RawValue;
use crate::variables::dotenv;
use crate::{ConfigError, Result, Variables};

/// A parsed YAML file.
pub struct Document {
    /// The name that messages call it by.
    pub name: String,
    root: Tree,
}

impl Document {
    /// Reads and parses a file that has a built-in copy, so that there is always something to read.
    pub fn load(file: ConfigFile, variables: &Variables) -> Result<Self> {
        Self::parse(&file.read(variables)?.unwrap_or_default())
    }

    /// Parses the text of a file.
    pub fn parse(file: &FileText) -> Result<Self> {
        match Tree::parse(&file.text) {
            Ok(root) => Ok(Self {
                name: file.name.clone(),
                root,
            }),
            Err(problem) => Err(ConfigError::Invalid(format!(
                "{} is not valid YAML: {}. {}",
                file.name,
                one_line(&problem),
                syntax_remedy(&file.text)
            ))),
        }
    }

    /// Returns the top of the document. A `${NAME}` anywhere below it is looked up in `variables`.
    pub fn root<'a>(&'a self, variables: &'a Variables) -> Node<'a> {
        Node {
            file_name: &self.name,
            path: String::new(),
            value: &self.root,
            variables,
        }
    }
}

fn syntax_remedy(text: &str) -> String {
    match text.lines().position(|line| line.contains('\u{a0}')) {
        Some(index) => format!(
            "Line {} has a no-break space, as text from a web page can. Type a plain one",
            index + 1
        ),
        None => "Indent with spaces, give each key once, and quote a value that holds `: ` or `#`"
            .to_owned(),
    }
}

/// A value in a document, together with its position.
#[derive(Clone)]
pub struct Node<'a> {
    file_name: &'a str,
    /// The keys and indexes that lead to it, such as `agents[0].percentage`.
    path: String,
    value: &'a Tree,
    variables: &'a Variables,
}

impl<'a> Node<'a> {
    /// Makes an error that names this position.
    pub fn error(&self, problem: impl Display) -> ConfigError {
        ConfigError::Invalid(format!("{}: {problem}", self.origin()))
    }

    /// Returns the value under `key`, which is the only key allowed here. If it is absent, the
    /// value is empty.
    pub fn section(&self, key: &'a str) -> Result<Self> {
        match self.fields(&[key])?.get(key) {
            Some(node) => Ok(node),
            None => Ok(self.child(key, &Tree::Null)),
        }
    }

    /// Reads a mapping that may have any keys. An empty value is an empty mapping.
    pub fn entries(&self) -> Result<Vec<(&'a str, Self)>> {
        match self.value {
            Tree::Map(entries) => Ok(entries
                .iter()
                .map(|(key, value)| (key.as_str(), self.child(key, value)))
                .collect()),
            Tree::Null => Ok(Vec::new()),
            Tree::Text(_) | Tree::List(_) => Err(self.error("expected `key: value` lines here")),
        }
    }

    /// Reads a mapping that may have only the `known` keys, each once and in any spelling.
    pub fn fields(&self, known: &[&'a str]) -> Result<Fields<'a>> {
        let mut found = Vec::<(&str, Node)>::new();
        for (written, node) in self.entries()? {
            let Some(key) = keys::find(written, known) else {
                return Err(self.error(keys::describe_unknown(written, known)));
            };
            if found.iter().any(|(seen, _)| *seen == key) {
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

    /// Reads a list. An empty value is an empty list, and any other lone value is a list of one.
    pub fn items(&self) -> Vec<Self> {
        match self.value {
            Tree::List(values) => values
                .iter()
                .enumerate()
                .map(|(index, value)| self.at(format!("{}[{index}]", self.path), value))
                .collect(),
            Tree::Null => Vec::new(),
            Tree::Text(_) | Tree::Map(_) => vec![self.clone()],
        }
    }

    /// Reads a list, and parses each of its values.
    pub fn parse_each<T>(&self, parser: impl Fn(&str) -> Parsed<T>) -> Result<Vec<T>> {
        let items = self.items();
        items.iter().map(|item| item.parse(&parser)).collect()
    }

    /// Reads one value, and parses it.
    pub fn parse<T>(&self, parser: impl FnOnce(&str) -> Parsed<T>) -> Result<T> {
        self.raw()?.parse(parser)
    }

    /// Reads one value as text.
    pub fn text(&self) -> Result<String> {
        Ok(self.raw()?.text)
    }

    /// Reads one value, with each `${NAME}` in it expanded.
    pub fn raw(&self) -> Result<RawValue> {
        let Tree::Text(written) = self.value else {
            return Err(self.error("expected one value here"));
        };
        let text = dotenv::expand(written, |name| self.variables.text(name))
            .map_err(|problem| self.error(problem))?;
        Ok(RawValue {
            text: text.trim().to_owned(),
            origin: self.origin(),
            is_secret: false,
        })
    }

    fn is_blank(&self) -> bool {
        match self.value {
            Tree::Null => true,
            Tree::Text(text) => text.is_empty(),
            Tree::List(_) | Tree::Map(_) => false,
        }
    }

    fn child(&self, key: &str, value: &'a Tree) -> Self {
        if self.path.is_empty() {
            self.at(key.to_owned(), value)
        } else {
            self.at(format!("{}.{key}", self.path), value)
        }
    }

    fn at(&self, path: String, value: &'a Tree) -> Self {
        Self {
            file_name: self.file_name,
            path,
            value,
            variables: self.variables,
        }
    }

    fn origin(&self) -> String {
        if self.path.is_empty() {
            self.file_name.to_owned()
        } else {
            format!("{} in {}", self.path, self.file_name)
        }
    }
}

/// A mapping whose keys are all known. A key that is left blank counts as absent.
pub struct Fields<'a> {
    parent: Node<'a>,
    /// Each value is under the main spelling of its key.
    found: Vec<(&'a str, Node<'a>)>,
}

impl<'a> Fields<'a> {
    /// Makes an error that names the mapping's position.
    pub fn error(&self, problem: impl Display) -> ConfigError {
        self.parent.error(problem)
    }

    /// Returns the value of a key that may be absent.
    pub fn get(&self, key: &str) -> Option<Node<'a>> {
        self.found
            .iter()
            .find(|(found, node)| *found == key && !node.is_blank())
            .map(|(_, node)| node.clone())
    }

    /// Returns the value of a key that must be present.
    pub fn require(&self, key: &str) -> Result<Node<'a>> {
        self.get(key)
            .ok_or_else(|| self.error(format!("`{key}` is missing; add it")))
    }

    /// Parses the value of a key that may be absent.
    pub fn optional<T>(
        &self,
        key: &str,
        parser: impl FnOnce(&str) -> Parsed<T>,
    ) -> Result<Option<T>> {
        self.get(key).map(|node| node.parse(parser)).transpose()
    }

    /// Parses each value in the list under a key. An absent key is an empty list.
    pub fn list<T>(&self, key: &str, parser: impl Fn(&str) -> Parsed<T>) -> Result<Vec<T>> {
        match self.get(key) {
            Some(node) => node.parse_each(parser),
            None => Ok(Vec::new()),
        }
    }
}
